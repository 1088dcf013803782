//! Sends the registered command a call, as the client would.

use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use askgate_analysis::Environment;
use askgate_gate::Files;
use askgate_hosts::setup::{Check, Registration, Setup, is_this_binary};
use serde_json::Value;

const CHECK: &str = "round trip";
/// Every policy denies this, so it is neither queued nor announced.
const PROBE: &str = "askgate approve probe";

pub(super) fn check(
    client: &dyn Setup,
    hook: &Registration,
    is_projects: bool,
    files: &Files,
    env: &Environment,
) -> Check {
    let (title, install) = (client.profile().title, format!("run `{}` again", client.install_command()));
    // A checkout can name any program in its settings, and looking at the checkout must not run that program.
    if is_projects && hook.program().is_some_and(|program| !is_this_binary(&program)) {
        return Check::warn(CHECK, "not tried, since the project's settings name another binary", install);
    }
    match send(hook, |session| client.shell_event(session, PROBE, env), files) {
        Ok(finding) => Check::ok(CHECK, format!("{title}'s hook {finding}")),
        Err(why) => {
            Check::fail(CHECK, format!("{title}'s hook {why:#}"), format!("mend what it says, or {install}"))
        }
    }
}

fn send(hook: &Registration, event: impl FnOnce(&str) -> Value, files: &Files) -> Result<&'static str> {
    let session = format!("askgate-doctor-{}", ulid::Ulid::generate());
    let event = event(&session);
    let program = hook.program().with_context(|| format!("cannot run {}", hook.words[0]))?;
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
    // For some clients a deny exits as a fault does, and only its reason tells.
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
