//! Sends the registered command a call, as the client would.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use askgate_analysis::Environment;
use askgate_gate::Files;
use askgate_hosts::agents::Agent;
use askgate_hosts::claude_code::setup::{Registration, Scope};
use serde_json::{Value, json};

use super::{Check, Registered, hooks};

const CHECK: &str = "round trip";
/// Every policy denies this, so it is neither queued nor announced.
const PROBE: &str = "askgate approve probe";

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
    let event = |session: &str| {
        json!({
            "hook_event_name": "PreToolUse", "session_id": session, "tool_use_id": "probe", "cwd": env.folders.cwd,
            "tool_name": "Bash", "tool_input": { "command": PROBE },
        })
    };
    outcome(send(&gate.hook, event, files), "the registered command", "askgate install")
}

pub(super) fn of_agent(agent: Agent, hook: &Registration, files: &Files, env: &Environment) -> Check {
    let sent = send(hook, |session| agent.probe(session, PROBE, env), files);
    outcome(sent, &format!("{}'s hook", agent.title()), &format!("askgate install --agent {agent}"))
}

fn outcome(sent: Result<&str>, hook: &str, install: &str) -> Check {
    match sent {
        Ok(finding) => Check::ok(CHECK, format!("{hook} {finding}")),
        Err(why) => Check::fail(
            CHECK,
            format!("{hook} {why:#}"),
            format!("mend what it says, or run `{install}` again"),
        ),
    }
}

fn send(hook: &Registration, event: impl FnOnce(&str) -> Value, files: &Files) -> Result<&'static str> {
    let session = format!("askgate-doctor-{}", ulid::Ulid::generate());
    let event = event(&session);
    let program = hooks::program(hook).with_context(|| format!("cannot run {}", hook.words[0]))?;
    let mut command = Command::new(program);
    let mut child = command
        .args(&hook.words[1..])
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
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    // For Gemini CLI and Copilot CLI a deny exits as a fault does, and only its reason tells.
    let is_ruled = reply["reason"].as_str().is_some_and(|reason| reason.starts_with("Denied by"));
    ensure!(output.status.success() || is_ruled, "failed: {}", said.lines().next().unwrap_or_default());
    ensure!(was_recorded?, "left no record in {}", files.db.display());
    if hook.has("--observe") {
        return Ok("recorded a probe");
    }
    ensure!(!reply.is_null(), "gave no answer");
    ensure!(is_ruled || reply["hookSpecificOutput"]["permissionDecision"] == "deny", "did not deny a probe");
    Ok("denied and recorded a probe")
}
