//! People's side of the queue: hearing of requests, answering them, and reading the audit.

mod answers;
mod audit;
mod follow;
mod grants;
mod kinds;
mod notify;
mod prune;
mod pushes;
mod racing_grant;
mod retention;
mod showing;
mod summary;
mod unattended;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Allows `ls` and the docs tools, denies `rm`, and asks about the rest.
fn policy() -> Value {
    json!({ "version": 1, "default": "ask", "rules": [
        { "id": "no-rm", "effect": "deny", "command": "rm" },
        { "id": "listing", "effect": "allow", "command": "ls" },
        { "id": "docs", "effect": "allow", "tool": "mcp__docs__*" },
        { "id": "project", "effect": "allow", "path": "./**" },
    ] })
}

fn policy_with(key: &str, value: Value) -> Value {
    let mut policy = policy();
    policy[key] = value;
    policy
}

/// Presents a call, and leaves an ask in the queue with nobody waiting.
fn present(sandbox: &Sandbox, event: &Value) -> String {
    sandbox.hook(&["--ask", "dialog"], event).decision()
}

fn run(sandbox: &Sandbox, id: &str, command: &str) -> String {
    present(sandbox, &sandbox.bash(id, command))
}

/// The `tool_use_id` of each record that a command prints.
fn ids(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    sandbox.records(args).iter().map(|record| record["tool_use_id"].as_str().unwrap().to_owned()).collect()
}

fn database(sandbox: &Sandbox) -> rusqlite::Connection {
    rusqlite::Connection::open(sandbox.db()).unwrap()
}

/// The first column of each row.
fn select(sandbox: &Sandbox, query: &str) -> Vec<String> {
    let db = database(sandbox);
    db.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
