//! ConfigChange: a running session keeps the gate.

use std::fs;

use serde_json::{Value, json};

use super::sandbox;
use crate::support::{Output, Sandbox};

const USER: &str = "../.claude/settings.json";
const PROJECT: &str = ".claude/settings.json";
const LOCAL: &str = ".claude/settings.local.json";

fn registering(command: &str, matcher: &str) -> Value {
    json!({ "hooks": { "PreToolUse": [{ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] }] } })
}

fn registered() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write(USER, registering("askgate-hook", "*").to_string());
    sandbox
}

fn change(sandbox: &Sandbox, file: &str, text: impl ToString) -> Output {
    let source = match file {
        USER => "user_settings",
        PROJECT => "project_settings",
        _ => "local_settings",
    };
    let path = fs::canonicalize(sandbox.write(file, text.to_string())).unwrap();
    let event = json!({ "hook_event_name": "ConfigChange", "cwd": sandbox.project, "source": source, "file_path": path });
    sandbox.hook(&[], &event)
}

#[test]
fn a_change_that_loses_the_gate_is_refused_and_so_is_any_other_until_it_is_undone() {
    let removal = "removes or changes the askgate hook";
    for (file, settings, loss) in [
        (LOCAL, json!({ "disableAllHooks": true }), "settings.local.json turns hooks off"),
        (LOCAL, json!({ "env": { "ASKGATE_HOME": "elsewhere" } }), "points ASKGATE_HOME at another policy"),
        (USER, json!({}), removal),
        (USER, registering("askgate-hook", "Read"), removal),
        (USER, registering("askgate-hook --observe", "*"), removal),
        (USER, registering("askgate-hook --policy lax.json", "*"), removal),
    ] {
        let sandbox = registered();
        change(&sandbox, file, settings).fails(2, &[loss, "restart Claude Code"]);
        change(&sandbox, PROJECT, json!({ "model": "sonnet" })).fails(2, &[loss]);
        change(&sandbox, file, registering("askgate-hook", "*")).ok();
    }
}

#[test]
fn a_harmless_change_passes() {
    let sandbox = registered();
    change(&sandbox, LOCAL, json!({ "disableAllHooks": false, "env": { "RUST_LOG": "debug" } })).ok();
    change(&sandbox, USER, registering("askgate-hook --ask wait", "")).ok();
    // The hook moves to the project.
    change(&sandbox, PROJECT, registering("askgate-hook", "*")).ok();
    change(&sandbox, USER, json!({})).ok();
}

#[test]
fn a_broken_file_matters_only_if_it_held_the_hook() {
    let sandbox = registered();
    change(&sandbox, LOCAL, "{").ok();
    change(&sandbox, USER, "{").fails(2, &["settings.json:1"]);
}
