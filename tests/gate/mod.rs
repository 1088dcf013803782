//! The hook, the queue and the installer, as a client and a person meet them.

mod answering;
mod bad_input;
mod cures;
mod database;
mod doctor;
mod files;
mod install;
#[cfg(target_os = "linux")]
mod own_request;
mod pins;
mod privacy;
mod replies;
mod same_verdict;
mod waiting;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// With `examples/policy.json`.
fn sandbox() -> Sandbox {
    Sandbox::with_policy(serde_json::from_str(include_str!("../../examples/policy.json")).unwrap())
}

/// A call that the example policy asks about.
fn pull_request(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.event("PreToolUse", id, "mcp__github__create_pull_request", json!({ "base": "main" }))
}

/// A call that it allows.
fn search(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.event("PreToolUse", id, "mcp__docs__search", json!({ "query": "hooks" }))
}

fn with(mut event: Value, field: &str, value: impl Into<Value>) -> Value {
    event[field] = value.into();
    event
}

/// The named fields of a record, as a list.
fn fields(record: &Value, names: &str) -> Value {
    names.split(' ').map(|name| record[name].clone()).collect()
}
