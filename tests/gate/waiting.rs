//! A held call, from its request to its one answer.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{fields, pull_request, sandbox, with};
use crate::support::{Running, Sandbox, eventually};

/// Starts a hook that waits, and returns it with the id of its request.
fn held(sandbox: &Sandbox, flags: &[&str]) -> (Running, String) {
    let hook = sandbox.start_hook(flags, &pull_request(sandbox, "toolu_1"));
    (hook, sandbox.await_pending(1)[0]["id"].as_str().unwrap().to_owned())
}

fn status(sandbox: &Sandbox) -> Value {
    sandbox.records(&["show", "toolu_1"])[0]["status"].clone()
}

#[test]
fn an_approval_lets_the_call_through_once() {
    let sandbox = sandbox();
    let (hook, id) = held(&sandbox, &[]);
    assert_eq!(fields(&sandbox.records(&["audit"])[0], "effect wrote_back"), json!(["ask", false]));
    let decision = &sandbox.records(&["approve", &id])[0];

    let output = hook.finish();
    assert_eq!(output.json()["hookSpecificOutput"]["updatedInput"], json!({ "base": "main" }));
    assert!(output.stderr.contains(&format!("askgate approve {id}")), "{output:?}");
    assert_eq!(
        fields(decision, "approval_id tool_use_id decision reason_code"),
        json!([id, "toolu_1", "allow", "protected_branch"])
    );
    assert_eq!(
        fields(&sandbox.records(&["audit"])[0], "effect rule_id wrote_back approval_id actor"),
        json!(["allow", "ask-pr-main", true, id, decision["actor"]])
    );
    assert!(sandbox.hook(&[], &pull_request(&sandbox, "toolu_1")).reason().contains("already_executed"));
}

#[test]
fn a_denial_tells_the_model_the_message_and_never_the_note() {
    let sandbox = sandbox();
    let (hook, id) = held(&sandbox, &[]);
    sandbox
        .run(&["deny", &id, "--reason-code", "freeze", "--message", "Wait for Monday.", "--note", "private"])
        .ok();
    let expected = "A person refused this call (rule ask-pr-main, freeze). Do not retry it. Wait for Monday.";
    let output = hook.finish();
    assert_eq!(output.reason(), expected);
    assert!(!output.stderr.contains("private"));
    assert_eq!(sandbox.hook(&[], &pull_request(&sandbox, "toolu_1")).reason(), expected);

    assert!(sandbox.run(&["show", &id]).stdout.contains("private"));
    assert!(
        !Running::start(sandbox.command(&["show", &id]).env("CLAUDECODE", "1"), "")
            .finish()
            .ok()
            .stdout
            .contains("private")
    );
}

#[test]
fn expiry_is_a_deny() {
    let sandbox = sandbox();
    let output = sandbox.hook(&["--max-wait", "100ms"], &pull_request(&sandbox, "toolu_1"));
    let expected = "Nobody answered in time, so this call did not run (rule ask-pr-main, approval_expired). Do not retry it.";
    assert!(output.reason().starts_with(expected), "{output:?}");
    assert_eq!(sandbox.hook(&[], &pull_request(&sandbox, "toolu_1")).reason(), output.reason());
}

#[test]
fn a_request_expires_for_every_reader_with_nobody_waiting() {
    let sandbox = sandbox();
    sandbox.hook(&["--ask", "dialog", "--max-wait", "300ms"], &pull_request(&sandbox, "toolu_1")).ok();
    eventually(|| (status(&sandbox) == "expired").then_some(()));
    assert_eq!(
        fields(&sandbox.records(&["audit"])[0], "effect reason_code"),
        json!(["deny", "approval_expired"])
    );
}

#[test]
fn a_request_lives_as_long_as_the_policy_and_the_hooks_timeout_allow() {
    for (policy, flags, seconds) in
        [("15m", &[][..], 570), ("15m", &["--max-wait", "24h"], 900), ("90s", &[], 90)]
    {
        let sandbox = Sandbox::with_policy(json!({ "version": 1, "expires_after": policy }));
        let _waiting = held(&sandbox, flags);
        let request = &sandbox.records(&["pending"])[0];
        let time = |field: &str| request[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert_eq!(time("expires_at").duration_since(time("created_at")).as_secs(), seconds);
    }
}

#[test]
fn an_interrupted_wait_cancels_its_request() {
    for signal in [Signal::SIGTERM, Signal::SIGINT] {
        let sandbox = sandbox();
        let (mut hook, _) = held(&sandbox, &[]);
        hook.signal(signal);
        assert!(hook.finish().reason().contains("(cancelled)"));
        assert_eq!(status(&sandbox), "denied");
        assert_eq!(
            fields(&sandbox.records(&["audit"])[0], "effect actor ran"),
            json!(["deny", "host:claude-code", null])
        );
    }
}

#[test]
fn after_a_kill_the_same_call_picks_up_its_answer() {
    let sandbox = sandbox();
    let (hook, id) = held(&sandbox, &[]);
    drop(hook);
    assert!(sandbox.run(&["approve", &id]).ok().stderr.contains("nobody waits"));
    assert_eq!(sandbox.hook(&[], &pull_request(&sandbox, "toolu_1")).decision(), "allow");
    assert_eq!(sandbox.records(&["audit"]).len(), 1);
}

#[test]
fn an_approval_covers_one_input_in_one_folder() {
    let sandbox = sandbox();
    let (hook, id) = held(&sandbox, &[]);
    drop(hook);
    sandbox.run(&["approve", &id]).ok();
    let call = pull_request(&sandbox, "toolu_1");
    let others = [
        ("tool_input", json!({ "base": "master" })),
        ("cwd", json!(sandbox.home)),
        ("tool_name", json!("mcp__docs__search")),
    ];
    for (field, value) in others {
        assert!(
            sandbox.hook(&[], &with(call.clone(), field, value)).reason().contains("input_mismatch"),
            "{field}"
        );
    }
    assert_eq!(
        sandbox.hook(&["--ask", "dialog"], &with(call.clone(), "session_id", "other")).decision(),
        "ask"
    );
    assert_eq!(sandbox.hook(&[], &call).decision(), "allow");
}

#[test]
fn an_approval_does_not_hold_once_the_policy_denies() {
    let sandbox = sandbox();
    let (hook, id) = held(&sandbox, &[]);
    sandbox.set_policy(
        json!({ "version": 2, "rules": [{ "id": "frozen", "effect": "deny", "tool": "mcp__github__*" }] }),
    );
    sandbox.run(&["approve", &id]).ok();
    assert_eq!(hook.finish().reason(), "Denied by rule frozen. Do not retry this call.");
    assert_eq!(
        fields(&sandbox.records(&["audit"])[0], "effect rule_id policy_version actor"),
        json!(["deny", "frozen", 2, null])
    );
}

/// Waits until the request's time is up, without running askgate.
fn outlive(request: &Value) {
    let end: jiff::Timestamp = request["expires_at"].as_str().unwrap().parse().unwrap();
    eventually(|| (jiff::Timestamp::now().duration_since(end).as_millis() > 200).then_some(()));
}

#[test]
fn an_approval_given_in_time_is_spent_however_late_its_waiter_looks() {
    let sandbox = sandbox();
    let (mut hook, id) = held(&sandbox, &["--max-wait", "5s"]);
    hook.signal(Signal::SIGSTOP);
    sandbox.run(&["approve", &id]).ok();
    outlive(&sandbox.records(&["show", &id])[0]);
    // Any reader writes down the expiries that are due.
    assert_eq!(sandbox.records(&["audit"])[0]["effect"], "ask");
    hook.signal(Signal::SIGCONT);
    assert_eq!(hook.finish().decision(), "allow");
}

#[test]
fn an_approval_that_nobody_waited_for_ends_with_its_request() {
    let sandbox = sandbox();
    let call = pull_request(&sandbox, "toolu_1");
    sandbox.hook(&["--ask", "dialog", "--max-wait", "5s"], &call).ok();
    sandbox.run(&["approve", "toolu_1"]).ok();
    outlive(&sandbox.records(&["show", "toolu_1"])[0]);
    assert!(sandbox.hook(&[], &call).reason().contains("approval_expired"));
}
