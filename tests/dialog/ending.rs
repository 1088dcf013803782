//! What the client settles by itself, and what the audit then says.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{DIALOG, HOST, sandbox, with};

const OUTCOME: &[&str] = &["effect", "reason_code", "ran", "remark"];

fn cancelled() -> Value {
    json!(["deny", "cancelled", null, "unknown_whether_it_ran"])
}

fn batch(ids: &[&str]) -> Value {
    let calls: Vec<Value> = ids.iter().map(|id| json!({ "tool_use_id": id })).collect();
    json!({ "hook_event_name": "PostToolBatch", "session_id": "session", "tool_calls": calls })
}

#[test]
fn a_call_that_ends_was_approved_in_the_dialog() {
    for event in ["PostToolUse", "PostToolUseFailure"] {
        let sandbox = sandbox();
        let hook = sandbox.hold("a");
        sandbox.report(&sandbox.shell_event(event, "a", "git push"));
        assert_eq!(hook.finish().decision(), "pass");
        assert_eq!(sandbox.status("a"), "approved");
        assert_eq!(sandbox.audited("a", OUTCOME), json!(["allow", "publishes", true, null]));
        assert_eq!(sandbox.audited("a", &["actor", "wrote_back"]), json!([HOST, false]));
    }
}

#[test]
fn a_dialog_that_is_dismissed_cancels_its_request() {
    let sandbox = sandbox();
    let mut hook = sandbox.hold("a");
    hook.signal(Signal::SIGTERM);
    assert_eq!(hook.finish().decision(), "deny");
    assert_eq!(sandbox.status("a"), "denied");
    assert_eq!(sandbox.audited("a", OUTCOME), cancelled());
}

#[test]
fn a_call_that_ran_before_it_was_denied_says_so() {
    let sandbox = sandbox();
    let hook = sandbox.hold("a");
    sandbox.run(&["deny", "a"]).ok();
    hook.finish().ok();
    sandbox.report_run("a", "git push");
    assert_eq!(sandbox.status("a"), "denied");
    let expected = json!(["deny", "publishes", true, "ran_because_host_allowed_first"]);
    assert_eq!(sandbox.audited("a", OUTCOME), expected);
}

#[test]
fn a_call_that_ran_against_its_verdict_or_without_one_is_marked() {
    let sandbox = sandbox();
    sandbox.propose("rewritten", "make").ok();
    sandbox.propose("denied", "rm x").ok();
    for (id, command, expected) in [
        ("rewritten", "make clean", json!(["allow", null, true, "ran_with_other_input"])),
        ("denied", "rm x", json!(["deny", null, true, "ran_despite_deny"])),
        ("unseen", "ls", json!(["pass", "not_judged", true, null])),
    ] {
        sandbox.report_run(id, command);
        assert_eq!(sandbox.audited(id, OUTCOME), expected);
    }
}

#[test]
fn a_rewritten_call_that_ran_is_not_taken_for_an_earlier_one_that_was_denied() {
    let sandbox = sandbox();
    assert_eq!(sandbox.hook(DIALOG, &sandbox.dialog_event("rm x")).decision(), "deny");
    sandbox.propose("a", "make").ok();
    sandbox.report_run("a", "rm x");
    assert_eq!(sandbox.audited("a", &["remark"]), json!(["ran_with_other_input"]));
    assert_eq!(sandbox.records(&["audit", "--effect", "deny"])[0]["ran"], false);
}

#[test]
fn the_end_of_a_batch_cancels_its_own_unfinished_requests() {
    let sandbox = sandbox();
    sandbox.propose("dropped", "git push one").ok();
    sandbox.propose("ran", "git push two").ok();
    sandbox.report_run("ran", "git push two");
    sandbox.hook(DIALOG, &with(sandbox.bash("subagents", "git push"), "agent_id", "helper")).ok();

    sandbox.report(&batch(&["dropped", "ran", "subagents"]));
    assert_eq!(sandbox.audited("dropped", OUTCOME), cancelled());
    assert_eq!(
        ["dropped", "ran", "subagents"].map(|id| sandbox.status(id)),
        ["denied", "approved", "pending"]
    );
}

#[test]
fn the_end_of_a_session_cancels_the_requests_of_all_its_agents() {
    let sandbox = sandbox();
    let hook = sandbox.hold("main");
    sandbox.hook(DIALOG, &with(sandbox.bash("subagents", "git push"), "agent_id", "helper")).ok();
    sandbox.hook(DIALOG, &with(sandbox.bash("elsewhere", "git push"), "session_id", "other")).ok();

    sandbox.report(&json!({ "hook_event_name": "SessionEnd", "session_id": "session" }));
    assert_eq!(hook.finish().decision(), "deny");
    assert_eq!(
        ["main", "subagents", "elsewhere"].map(|id| sandbox.status(id)),
        ["denied", "denied", "pending"]
    );
}
