//! Sends the registered command a call, as the client would.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use askgate_analysis::Environment;
use askgate_gate::Files;
use askgate_hosts::claude_code::setup::Scope;
use serde_json::{Value, json};

use super::{Check, Registered, hooks};

const CHECK: &str = "round trip";

pub(super) fn check(gate: &Registered, files: &Files, env: &Environment) -> Check {
    let program = hooks::program(&gate.hook);
    // A checkout can name any program in its settings, and looking at it must not run that.
    if matches!(gate.scope, Scope::Project | Scope::Local)
        && program.as_ref().is_some_and(|program| !hooks::is_this_binary(program))
    {
        return Check::warn(
            CHECK,
            "not tried, since the project's settings name another binary",
            super::REINSTALL,
        );
    }
    match send(gate, files, env) {
        Ok(finding) => Check::ok(CHECK, finding),
        Err(why) => {
            Check::fail(CHECK, format!("{why:#}"), "mend what it says, or run `askgate install` again")
        }
    }
}

fn send(gate: &Registered, files: &Files, env: &Environment) -> Result<&'static str> {
    let session = format!("askgate-doctor-{}", ulid::Ulid::generate());
    // Every policy denies this, so it is neither queued nor announced.
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": session, "tool_use_id": "probe", "cwd": env.folders.cwd,
        "tool_name": "Bash", "tool_input": { "command": "askgate approve probe" },
    });
    let program = hooks::program(&gate.hook).with_context(|| format!("cannot run {}", gate.hook.words[0]))?;
    let mut command = Command::new(program);
    let mut child = command
        .args(&gate.hook.words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // If it has exited already, what it said tells more than the broken pipe.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(event.to_string().as_bytes()));
    let output = child.wait_with_output()?;

    let was_recorded =
        askgate_gate::Audit::open_or_empty(files).and_then(|audit| audit.forget_session(&session));
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "the registered command failed: {}",
        said.lines().next().unwrap_or_default()
    );
    ensure!(was_recorded?, "the registered command left no record in {}", files.db.display());
    if gate.hook.has("--observe") {
        return Ok("the registered command recorded a probe");
    }
    let reply: Value =
        serde_json::from_slice(&output.stdout).context("the registered command gave no answer")?;
    ensure!(
        reply["hookSpecificOutput"]["permissionDecision"] == "deny",
        "the registered command did not deny a probe"
    );
    Ok("the registered command denied and recorded a probe")
}
