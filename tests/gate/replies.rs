//! What the hook says at once, and what it leaves in the audit.

use serde_json::json;

use super::{fields, pull_request, sandbox, search, with};
use crate::support::{Running, Sandbox};

#[test]
fn an_allow_carries_the_input_verbatim() {
    let sandbox = sandbox();
    let input = r#"{"z":123456789012345678901234567890,"a":[0.10,"é"]}"#;
    let event = search(&sandbox, "1").to_string().replace(r#"{"query":"hooks"}"#, input);
    let output = Running::start(&mut sandbox.command(&["hook"]), event).finish();
    assert_eq!(output.decision(), "allow");
    assert!(output.stdout.contains(&format!(r#""updatedInput":{input}"#)), "{output:?}");
}

#[test]
fn a_deny_names_the_rule_and_the_reason_and_is_audited() {
    let sandbox = sandbox();
    let output = sandbox.hook(
        &[],
        &sandbox.event("PreToolUse", "1", "Read", json!({ "file_path": sandbox.project.join(".env") })),
    );
    assert_eq!(
        [output.decision(), output.reason()],
        ["deny", "Denied by rule deny-env (secret_file). Do not retry this call."]
    );
    assert_eq!(
        fields(
            &sandbox.records(&["audit"])[0],
            "tool_use_id effect rule_id reason_code wrote_back ran policy_version"
        ),
        json!(["1", "deny", "deny-env", "secret_file", true, false, 1])
    );
}

#[test]
fn a_rules_message_is_added_to_its_denial() {
    let sandbox = Sandbox::with_rules(
        json!([{ "id": "no", "effect": "deny", "tool": "Bash", "message": "Use Read." }]),
    );
    assert_eq!(
        sandbox.hook(&[], &sandbox.bash("1", "ls")).reason(),
        "Denied by rule no. Do not retry this call. Use Read."
    );
}

#[test]
fn where_nobody_can_answer_an_ask_is_refused_and_not_queued() {
    let sandbox = sandbox();
    let output = sandbox.hook(&["--ask", "deny"], &pull_request(&sandbox, "1"));
    assert_eq!(output.reason(), "Denied by rule ask-pr-main (no_approver). Do not retry this call.");
    assert!(sandbox.records(&["pending"]).is_empty());
}

#[test]
fn a_call_allowed_by_rule_is_refused_once_it_has_finished() {
    let sandbox = sandbox();
    let call = search(&sandbox, "1");
    assert_eq!(
        [sandbox.hook(&[], &call).decision(), sandbox.hook(&[], &call).decision()],
        ["allow", "allow"]
    );
    sandbox.hook(&[], &with(call.clone(), "hook_event_name", "PostToolUseFailure")).ok();
    assert_eq!(sandbox.records(&["audit"])[0]["ran"], true);
    assert!(sandbox.hook(&[], &call).reason().contains("already_executed"));

    for other in [
        ("session_id", json!("other")),
        ("agent_id", json!("sub")),
        ("tool_input", json!({ "query": "other" })),
    ] {
        assert_eq!(
            sandbox.hook(&[], &with(call.clone(), other.0, other.1)).decision(),
            "allow",
            "{}",
            other.0
        );
    }
}

#[test]
fn questions_to_the_user_keep_their_dialog_unless_a_rule_denies_them() {
    let rules = json!([{ "id": "all", "effect": "allow", "tool": "*" }, { "id": "no", "effect": "deny", "tool": "ExitPlanMode" }]);
    for (policy, expected) in [
        (json!({ "version": 1, "rules": rules }), "deny"),
        (json!({ "version": 1, "default": "deny" }), "pass"),
    ] {
        let sandbox = Sandbox::with_policy(policy);
        let decision =
            |tool| sandbox.hook(&[], &sandbox.event("PreToolUse", tool, tool, json!({}))).decision();
        assert_eq!([decision("AskUserQuestion"), decision("ExitPlanMode")], ["pass", expected]);
    }
}

#[test]
fn an_event_that_is_not_served_gets_silence_even_with_a_broken_policy() {
    let sandbox = Sandbox::with_policy(json!([]));
    let output = sandbox.hook(&[], &json!({ "hook_event_name": "Notification", "cwd": 7 })).ok();
    assert_eq!([output.stdout, output.stderr], ["", ""]);
}

#[test]
fn an_answer_that_cannot_be_delivered_is_not_marked_as_written_back() {
    let sandbox = sandbox();
    let event = sandbox.write("event.json", search(&sandbox, "1").to_string());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = sandbox
        .command(&["hook"])
        .stdin(std::fs::File::open(event).unwrap())
        .stdout(writer)
        .output()
        .unwrap()
        .status;
    assert_eq!(status.code(), Some(2));
    assert_eq!(sandbox.records(&["audit"])[0]["wrote_back"], false);
}

#[test]
fn an_observer_says_nothing_and_the_audit_says_what_it_would_have_done() {
    let sandbox = sandbox();
    assert_eq!(sandbox.hook(&["--observe"], &pull_request(&sandbox, "1")).decision(), "pass");
    assert_eq!(
        fields(&sandbox.records(&["audit"])[0], "effect enforced wrote_back"),
        json!(["ask", false, false])
    );
    assert!(sandbox.run(&["audit"]).stdout.contains("not enforced"));
    assert!(sandbox.records(&["pending"]).is_empty());

    sandbox.set_policy(json!([]));
    assert!(sandbox.hook(&["--observe"], &search(&sandbox, "2")).ok().json()["systemMessage"].is_string());
}

#[test]
fn the_samples_of_the_readme_are_allowed_denied_and_asked() {
    let sandbox = Sandbox::new();
    for effect in ["allow", "deny", "ask"] {
        let sample =
            std::fs::read(format!("{}/examples/calls/{effect}.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert_eq!(
            Running::start(&mut sandbox.command(&["hook", "--ask", "dialog"]), sample).finish().decision(),
            effect
        );
    }
}
