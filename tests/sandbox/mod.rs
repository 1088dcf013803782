//! The sandbox, as `install` sets it up and the hook relies on it. The real one is tried in `tests/e2e`.

mod deciding;
mod install;
mod leaving;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::support::{Output, Running, Sandbox};

const ORIGIN: &str = "[remote \"origin\"]\n\turl = git@example.com:shop.git\n";

fn program(world: &Sandbox, name: &str, script: &str) {
    let file = world.write(world.root.join("bin").join(name), format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

/// A repository with a remote, on a machine that has what the sandbox needs.
fn machine() -> Sandbox {
    let world = Sandbox::new();
    ["bwrap", "socat"].iter().for_each(|name| program(&world, name, ""));
    world.write(".git/config", ORIGIN);
    world.write(".git/HEAD", "ref: refs/heads/work\n");
    world
}

fn standard(rules: Value) -> Value {
    json!({ "version": 1, "default": "ask", "include": ["standard"], "sandbox": {}, "rules": rules })
}

fn installed(policy: Value) -> Sandbox {
    let world = machine();
    world.set_policy(policy);
    world.run(&["install", "--sandbox"]).ok();
    world
}

fn settings(world: &Sandbox) -> Value {
    serde_json::from_str(&fs::read_to_string(world.home.join(".claude/settings.json")).unwrap()).unwrap()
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

/// The decision, and `:checked` or `:outside` if the client is told to run it so.
fn outcome(reply: &Output) -> String {
    let input = if reply.stdout.is_empty() { Value::Null } else { sent(reply) };
    let is_checked = input["command"].as_str().is_some_and(|line| line.contains("--check-sandbox"));
    let how = [(is_checked, ":checked"), (input["dangerouslyDisableSandbox"] == true, ":outside")];
    how.into_iter().filter(|(is_so, _)| *is_so).fold(reply.decision(), |text, (_, word)| text + word)
}

/// Checks lines such as `ask:outside git push`.
#[track_caller]
fn assert_cases(world: &Sandbox, cases: &[&str]) {
    let found = |case: &&str| {
        let line = case.split_once(' ').unwrap().1;
        format!("{} {line}", outcome(&judged(world, line)))
    };
    let wrong = cases.iter().map(|case| (*case, found(case))).filter(|(case, found)| case != found);
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

fn judged_with(world: &Sandbox, variable: (&str, &str), line: &str) -> Output {
    let mut hook = world.program(crate::support::HOOK);
    hook.args(["--ask", "dialog"]).env(variable.0, variable.1);
    Running::start(&mut hook, world.bash(&new_id(), line).to_string()).finish()
}
