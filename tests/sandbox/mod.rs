//! The sandbox, as `install` sets it up and the hook relies on it.

mod deciding;
mod harmless;
mod install;
mod leaving;
mod openings;
mod running;
mod walls;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::{Output, Running, Sandbox};

const ORIGIN: &str = "[remote \"origin\"]\n\turl = git@example.com:shop.git\n";

fn program(world: &Sandbox, name: &str, script: &str) {
    let file = world.write(world.root.join("bin").join(name), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

/// A repository with a remote, on a machine whose trial has found all the walls.
fn machine() -> Sandbox {
    let world = Sandbox::new();
    set_level(&world, "namespaces");
    world.write(".git/config", ORIGIN);
    world.write(".git/HEAD", "ref: refs/heads/work\n");
    world
}

fn standard(rules: Value) -> Value {
    json!({ "version": 1, "default": "ask", "include": ["standard"], "sandbox": {}, "rules": rules })
}

fn confined(policy: Value) -> Sandbox {
    let world = machine();
    world.set_policy(policy);
    world
}

fn state(world: &Sandbox) -> PathBuf {
    world.db().with_extension("db-sandbox")
}

/// Stands in for a trial, so that every machine tests the verdicts of every other.
fn set_level(world: &Sandbox, level: impl Into<Value>) {
    world.write(state(world).join("trial"), json!({ "level": level.into() }).to_string());
}

/// The walls in the ticket that a line gets.
fn walls_of(world: &Sandbox, line: &str) -> Value {
    let sessions = state(world).join("sessions");
    fs::remove_dir_all(&sessions).unwrap_or_default();
    judged(world, line).ok();
    let only_entry = |folder: PathBuf| fs::read_dir(folder).unwrap().next().unwrap().unwrap().path();
    serde_json::from_slice::<Value>(&fs::read(only_entry(only_entry(sessions))).unwrap()).unwrap()["walls"]
        .take()
}

fn new_id() -> String {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    format!("toolu_{}", CALLS.fetch_add(1, Ordering::Relaxed))
}

fn judged(world: &Sandbox, line: &str) -> Output {
    world.hook(&["--ask", "dialog"], &world.bash(&new_id(), line))
}

fn sent(reply: &Output) -> Value {
    reply.json()["hookSpecificOutput"]["updatedInput"].clone()
}

/// The decision, and where the call is to run: `:inside`, `:secrets` or `:outside`.
fn outcome(world: &Sandbox, reply: &Output) -> String {
    let input = if reply.stdout.is_empty() { String::new() } else { sent(reply).to_string() };
    let side = match world.records(&["audit"])[0]["sandbox"].as_str() {
        _ if input.contains("_secrets-") => ":secrets",
        _ if input.contains("askgate-ticket-") => ":inside",
        Some("outside") => ":outside",
        _ => "",
    };
    reply.decision() + side
}

/// Checks lines such as `ask:outside git push`.
#[track_caller]
fn assert_cases(world: &Sandbox, cases: &[&str]) {
    let found = |case: &&str| {
        let line = case.split_once(' ').unwrap().1;
        format!("{} {line}", outcome(world, &judged(world, line)))
    };
    let wrong = cases.iter().map(|case| (*case, found(case))).filter(|(case, found)| case != found);
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

fn judged_with(world: &Sandbox, variable: (&str, &str), line: &str) -> Output {
    let mut hook = world.program(crate::support::HOOK);
    hook.args(["--ask", "dialog"]).env(variable.0, variable.1);
    Running::start(&mut hook, world.bash(&new_id(), line).to_string()).finish()
}
