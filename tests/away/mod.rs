//! Being away: how a person is told, what is parked meanwhile, and how they go on afterwards.

mod desktop;
mod ntfy;
mod parking;
mod phone;
mod resume;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::{Output, Running, Sandbox};

/// Asks about everything but `ls`. A request for `hasty` runs out at once, and any other would wait for an hour.
fn sandbox() -> Sandbox {
    Sandbox::with_policy(json!({ "version": 1, "default": "ask", "expires_after": "1h", "rules": [
        { "id": "listing", "effect": "allow", "command": "ls" },
        { "id": "hasty", "effect": "ask", "command": "hasty", "expires_after": "50ms" },
    ] }))
}

fn away() -> Sandbox {
    let sandbox = sandbox();
    sandbox.run(&["away"]).ok();
    sandbox
}

/// With the standard policy, and a repository that has one commit.
fn away_in_repository() -> Sandbox {
    let sandbox = Sandbox::new();
    git(&sandbox, "init -qb main");
    git(&sandbox, "commit -q --allow-empty -m first");
    sandbox.run(&["away"]).ok();
    sandbox
}

fn git(sandbox: &Sandbox, words: &str) {
    let mut git = sandbox.program(askgate_common::files::program("git").unwrap());
    git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(words.split(' '));
    Running::start(&mut git, "").finish().ok();
}

/// A shell call with an id of its own, as a model sends one each time.
fn call(sandbox: &Sandbox, line: &str) -> Value {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    sandbox.bash(&format!("toolu_{}", NEXT.fetch_add(1, Ordering::Relaxed)), line)
}

fn with(mut event: Value, field: &str, value: impl Into<Value>) -> Value {
    event[field] = value.into();
    event
}

fn send(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.hook(&[], &call(sandbox, line))
}

/// Sends a call that gets parked, and gives the id that the model is told.
#[track_caller]
fn park(sandbox: &Sandbox, line: &str) -> String {
    parked_as(&send(sandbox, line))
}

#[track_caller]
fn parked_as(reply: &Output) -> String {
    let reason = reply.reason();
    let (_, rest) = reason.split_once("It is parked as ").unwrap_or_else(|| panic!("{reason}"));
    rest.split(',').next().unwrap().to_owned()
}

fn parked(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .records(&["pending", "--parked"])
        .iter()
        .map(|one| one["id"].as_str().unwrap().to_owned())
        .collect()
}

/// Moves every request and answer that many hours into the past.
fn age(sandbox: &Sandbox, hours: i64) {
    let by = hours * 3_600_000;
    let sql = format!(
        "UPDATE requests SET created_at = created_at - {by}, parked_until = parked_until - {by};
         UPDATE away SET until = until - {by}"
    );
    rusqlite::Connection::open(sandbox.db()).unwrap().execute_batch(&sql).unwrap();
}

/// Writes a program that records its folder and its arguments in the home folder, each ended by a NUL.
fn recorder(sandbox: &Sandbox, path: impl AsRef<std::path::Path>, status: u8) {
    let script = format!("#!/bin/sh\nprintf '%s\\0' \"$PWD\" \"$@\" > \"$HOME/recorded\"\nexit {status}\n");
    fs::set_permissions(sandbox.write(path, script), Permissions::from_mode(0o755)).unwrap();
}

fn recorded(sandbox: &Sandbox) -> Option<Vec<String>> {
    let text = fs::read_to_string(sandbox.home.join("recorded")).ok()?;
    Some(text.strip_suffix('\0')?.split('\0').map(Into::into).collect())
}
