use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{assert_says, block, sandbox};
use crate::support::{Running, Sandbox};

fn bash(id: &str, command: &str) -> Value {
    block(id, "Bash", json!({ "command": command }))
}

#[test]
fn an_allow_gives_the_input_back_as_it_came() {
    let input = r#"{"z":123456789012345678901234567890,"a":1.10}"#;
    let call = format!("\u{feff}{{\"id\":\"t\",\"name\":\"lookup\",\"input\":{input}}}\r\n");
    let output = sandbox().start_with(&["can-use-tool"], call).finish().ok();
    assert_eq!(output.stdout, format!("{{\"behavior\":\"allow\",\"updatedInput\":{input}}}\n"));
}

#[test]
fn every_shape_of_a_call_is_the_same_call() {
    let (sandbox, input) = (sandbox(), json!({ "command": "rm x" }));
    for call in [
        block("t", "Bash", input.clone()),
        json!({ "tool_name": "Bash", "input": input, "tool_use_id": "t" }),
        json!({ "toolName": "Bash", "input": input, "toolUseID": "t" }),
        sandbox.bash("t", "rm x"),
    ] {
        let message = "Denied by rule no-rm (destructive). Do not retry this call.";
        assert_eq!(sandbox.ask(&call), json!({ "behavior": "deny", "message": message }), "{call}");
    }
    assert_eq!(sandbox.audited_field("tool_use_id"), ["t"; 4]);
    assert_eq!(sandbox.audited_field("session_id"), ["agent-sdk", "agent-sdk", "agent-sdk", "session"]);
}

#[test]
fn an_approval_is_spent_once() {
    let (sandbox, call) = (sandbox(), bash("t", "make"));
    let waiter = sandbox.start_asking(&["--session", "app"], &call);
    assert_eq!(sandbox.await_pending(1)[0]["session_id"], "app");
    sandbox.run(&["approve", "t"]).ok();
    assert_eq!(waiter.finish().ok().json(), json!({ "behavior": "allow", "updatedInput": call["input"] }));
    assert_says(
        &sandbox.start_asking(&["--session", "app"], &call).finish().json()["message"],
        "already_executed",
    );
    assert_eq!(sandbox.audited_field("wrote_back"), [true, true]);
}

#[test]
fn a_call_without_an_id_is_always_a_new_one() {
    let (sandbox, call) = (sandbox(), json!({ "name": "lookup", "input": {} }));
    assert_eq!([&sandbox.ask(&call)["behavior"], &sandbox.ask(&call)["behavior"]], ["allow"; 2]);
}

#[test]
fn a_request_expires() {
    let reply = sandbox().start_asking(&["--max-wait", "100ms"], &bash("t", "make")).finish().ok().json();
    assert_says(&reply["message"], "approval_expired");
}

#[test]
fn a_signal_cancels_the_request() {
    let sandbox = sandbox();
    let mut waiter = sandbox.start_asking(&[], &bash("t", "make"));
    sandbox.await_pending(1);
    waiter.signal(Signal::SIGTERM);
    assert_says(&waiter.finish().ok().json()["message"], "cancelled");
    assert_eq!(sandbox.audited_field("actor"), ["host:agent-sdk"]);
}

#[test]
fn the_end_of_the_app_cancels_the_request() {
    let sandbox = sandbox();
    let mut app = Running::start(sandbox.program("/bin/sleep").arg("600"), "");
    let waiter = sandbox.start_asking(&["--app-pid", &app.child().id().to_string()], &bash("t", "make"));
    sandbox.await_pending(1);
    drop(app);
    assert_says(&waiter.finish().ok().json()["message"], "cancelled");
}

#[test]
fn a_pass_is_an_ask_since_nothing_else_would_decide() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "pass", "rules": [] }));
    assert_says(&sandbox.ask(&bash("t", "make"))["message"], "no_approver");
}

#[test]
fn a_question_to_the_user_is_never_skipped() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "allow", "rules": [] }));
    assert_says(&sandbox.ask(&block("a", "AskUserQuestion", json!({})))["message"], "own_dialog");
    let hook = sandbox.event("PreToolUse", "b", "AskUserQuestion", json!({}));
    assert_eq!(sandbox.ask(&hook), json!({ "behavior": "ask" }));
}

#[test]
fn the_project_stays_where_the_agent_started() {
    let sandbox = sandbox();
    let start = &sandbox.project;
    sandbox.write("private/.git/HEAD", "");
    let call = json!({ "name": "Bash", "input": { "command": "cat key" }, "cwd": start.join("private") });
    let reply =
        sandbox.start_asking(&["--ask", "deny", "--cwd", start.to_str().unwrap()], &call).finish().json();
    assert_says(&reply["message"], "rule no-env");
}

#[test]
fn every_fault_is_a_whole_deny() {
    let sandbox = sandbox();
    let huge = block("t", "lookup", json!({ "text": "x".repeat(17 << 20) })).to_string();
    for (input, words) in [
        (&b""[..], "empty"),
        (b"{\"name\":\"lookup\"", "not a tool call"),
        (br#"{"name":"lookup"}"#, "missing field `input`"),
        (br#"{"name":"lookup","input":[]}"#, "not a tool call"),
        (br#"{"name":"lookup","tool_name":"wipe","input":{}}"#, "duplicate field"),
        (br#"["t","lookup",{},null,null,null,null,null]"#, "not a JSON object"),
        (b"\xff", "UTF-8"),
        (huge.as_bytes(), "16 MiB"),
    ] {
        let reply = sandbox.start_with(&["can-use-tool"], input).finish().ok().json();
        assert_eq!(reply["behavior"], "deny");
        assert_says(&reply["message"], words);
    }
    sandbox.write(sandbox.policy(), "{");
    assert_says(&sandbox.ask(&bash("t", "ls"))["message"], "policy.json:1:1");
}
