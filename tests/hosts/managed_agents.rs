use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::{assert_says, sandbox};
use crate::support::{Sandbox, eventually};

const COMMAND: &[&str] = &["managed-agents", "--session", "sesn"];

/// The gate with its stdin kept open.
struct Stream {
    child: Child,
    replies: Option<BufReader<ChildStdout>>,
}

impl Stream {
    fn start(sandbox: &Sandbox, events: &[Value]) -> Self {
        let mut child =
            sandbox.command(COMMAND).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stream = Self { replies: child.stdout.take().map(BufReader::new), child };
        stream.send(events);
        stream
    }

    fn send(&mut self, events: &[Value]) {
        self.child.stdin.as_mut().unwrap().write_all(lines(events).as_bytes()).unwrap();
    }

    fn reply(&mut self) -> Value {
        let mut line = String::new();
        self.replies.as_mut().unwrap().read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Ends the input, and gives the replies that are left.
    fn finish(mut self) -> Vec<Value> {
        self.child.stdin = None;
        let rest = self.replies.take().into_iter().flat_map(BufRead::lines);
        let rest = rest.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
        assert!(eventually(|| self.child.try_wait().unwrap()).success());
        rest
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

/// The replies to a whole input, from a process of its own.
fn replies(sandbox: &Sandbox, events: &[Value]) -> Vec<Value> {
    Stream::start(sandbox, events).finish()
}

fn call(kind: &str, id: &str, name: &str, input: Value, permission: Option<&str>) -> Value {
    json!({ "id": id, "input": input, "name": name, "type": kind, "evaluated_permission": permission })
}

pub fn bash(id: &str, command: &str) -> Value {
    call("agent.tool_use", id, "bash", json!({ "command": command }), Some("ask"))
}

fn custom(id: &str, name: &str, permission: Option<&str>) -> Value {
    call("agent.custom_tool_use", id, name, json!({ "q": 1 }), permission)
}

fn idle(ids: &[&str]) -> Value {
    json!({ "type": "session.status_idle", "stop_reason": { "type": "requires_action", "event_ids": ids } })
}

fn end_turn(id: &str) -> Value {
    json!({ "type": "session.status_idle", "id": id, "stop_reason": { "type": "end_turn" } })
}

fn confirmation(id: &str, result: &str) -> Value {
    json!({ "type": "user.tool_confirmation", "tool_use_id": id, "result": result })
}

fn result(id: &str) -> Value {
    json!({ "type": "user.custom_tool_result", "custom_tool_use_id": id, "content": [] })
}

fn hand_over(id: &str, name: &str) -> Value {
    json!({ "type": "askgate.run_custom_tool", "custom_tool_use_id": id, "name": name, "input": { "q": 1 } })
}

#[track_caller]
fn assert_denies(reply: &Value, id: &str, words: &str) {
    assert_eq!(
        [&reply["type"], &reply["tool_use_id"], &reply["result"]],
        ["user.tool_confirmation", id, "deny"]
    );
    assert_says(&reply["deny_message"], words);
}

#[track_caller]
fn assert_fails(reply: &Value, id: &str, words: &str) {
    assert_eq!([&reply["type"], &reply["custom_tool_use_id"]], ["user.custom_tool_result", id]);
    assert_eq!(reply["is_error"], true);
    assert_says(&reply["content"][0]["text"], words);
}

#[test]
fn built_in_tools_meet_the_command_and_path_rules() {
    let read = |id, path| call("agent.tool_use", id, "read", json!({ "file_path": path }), Some("ask"));
    let events =
        [bash("a", "ls"), bash("b", "ls && rm x"), read("c", "notes"), read("d", "/workspace/private/k")];
    let replies = replies(&sandbox(), &events);
    assert_eq!([&replies[0], &replies[2]], [&confirmation("a", "allow"), &confirmation("c", "allow")]);
    assert_denies(&replies[1], "b", "rule no-rm (destructive)");
    assert_denies(&replies[3], "d", "rule no-env");
}

#[test]
fn this_machines_disk_has_no_say() {
    let sandbox = sandbox();
    std::os::unix::fs::symlink(sandbox.write(".env", ""), sandbox.project.join("notes")).unwrap();
    sandbox.write(".askgate/policy.json", r#"{"version":1,"default":"deny","rules":[]}"#);
    let event = call("agent.tool_use", "a", "read", json!({ "file_path": "notes" }), Some("ask"));
    let args = [COMMAND, &["--cwd", sandbox.project.to_str().unwrap()]].concat();
    assert_eq!(
        sandbox.start_with(&args, lines(&[event])).finish().ok().lines(),
        [confirmation("a", "allow")]
    );
    sandbox.run(&[COMMAND, &["--cwd", "work"]].concat()).fails(2, &["whole path"]);
}

#[test]
fn an_mcp_tool_has_the_clients_name() {
    let (sandbox, mut event) = (sandbox(), call("agent.mcp_tool_use", "a", "search", json!({}), Some("ask")));
    event["mcp_server_name"] = "docs".into();
    assert_eq!(replies(&sandbox, &[event]), [confirmation("a", "allow")]);
    assert_eq!(sandbox.audited_field("tool_name"), ["mcp__docs__search"]);
}

#[test]
fn a_custom_tool_is_handed_over_or_refused_in_the_order_that_the_server_expects() {
    let events = [
        custom("a", "lookup", Some("allow")),
        custom("b", "lookup", Some("ask")),
        custom("c", "wipe", Some("allow")),
        custom("d", "wipe", Some("ask")),
    ];
    let replies = replies(&sandbox(), &events);
    assert_eq!(replies.len(), 5);
    assert_eq!(
        replies[..3],
        [hand_over("a", "lookup"), confirmation("b", "allow"), hand_over("b", "lookup")]
    );
    assert_fails(&replies[3], "c", "rule no-wipe");
    assert_denies(&replies[4], "d", "rule no-wipe");
}

#[test]
fn a_custom_tool_is_not_taken_for_the_built_in_of_its_name() {
    let event = call("agent.custom_tool_use", "a", "bash", json!({ "command": "ls" }), Some("allow"));
    let output = sandbox().start_with(&[COMMAND, &["--ask", "deny"]].concat(), lines(&[event])).finish();
    assert_fails(&output.json(), "a", "no_approver");
}

#[test]
fn a_call_with_no_permission_waits_to_be_listed() {
    let events = [custom("a", "lookup", None), custom("b", "lookup", None), idle(&["b"])];
    assert_eq!(replies(&sandbox(), &events), [hand_over("b", "lookup")]);
}

#[test]
fn what_the_server_settled_gets_no_reply_and_its_denial_one_record() {
    let sandbox = sandbox();
    let allowed = call("agent.tool_use", "b", "bash", json!({ "command": "rm x" }), Some("allow"));
    let events =
        [custom("a", "lookup", Some("deny")), allowed, custom("a", "lookup", Some("deny")), idle(&["a"])];
    for _restart in 0..2 {
        assert!(replies(&sandbox, &events).is_empty());
    }
    assert_eq!(sandbox.audited_field("reason_code"), ["host_denied"]);
}

#[test]
fn many_requests_are_open_at_once_and_outlive_the_input() {
    let sandbox = sandbox();
    let mut stream =
        Stream::start(&sandbox, &[bash("a", "make"), bash("b", "make"), custom("c", "pay", Some("allow"))]);
    stream.child.stdin = None;
    sandbox.await_pending(3);
    sandbox.run(&["approve", "c"]).ok();
    assert_eq!(stream.reply(), hand_over("c", "pay"));
    sandbox.run(&["deny", "a", "--message", "Not today."]).ok();
    assert_denies(&stream.reply(), "a", "Not today.");
    sandbox.run(&["approve", "b"]).ok();
    assert_eq!(stream.finish(), [confirmation("b", "allow")]);
}

#[test]
fn a_request_expires() {
    let args = [COMMAND, &["--max-wait", "100ms"]].concat();
    let output = sandbox().start_with(&args, lines(&[bash("a", "make")])).finish().ok();
    assert_denies(&output.json(), "a", "approval_expired");
}

#[test]
fn a_history_brings_no_answered_or_dropped_call_back() {
    let sandbox = sandbox();
    let history = [
        bash("a", "make"),
        custom("b", "lookup", Some("allow")),
        custom("c", "lookup", Some("ask")),
        idle(&["a", "b", "c"]),
        confirmation("a", "allow"),
        result("b"),
        confirmation("c", "deny"),
        custom("interrupted", "lookup", Some("allow")),
        end_turn("e"),
        bash("d", "ls"),
        bash("d", "ls"),
        idle(&["d"]),
    ];
    assert_eq!(replies(&sandbox, &history), [confirmation("d", "allow")]);
    assert_eq!(sandbox.audited_field("tool_use_id"), ["d"]);
}

#[test]
fn after_a_restart_a_released_call_is_answered_and_never_released_again() {
    let sandbox = sandbox();
    let calls = [bash("a", "ls"), custom("b", "lookup", Some("allow")), custom("c", "lookup", Some("ask"))];
    assert_eq!(replies(&sandbox, &calls).len(), 4);
    let again = replies(&sandbox, &[&calls[..], &[confirmation("c", "allow")]].concat());
    assert_eq!(again.len(), 3);
    assert_denies(&again[0], "a", "already_executed");
    assert_fails(&again[1], "b", "already_executed");
    assert_fails(&again[2], "c", "already_executed");
}

#[test]
fn after_a_reconnect_a_lost_reply_is_made_up_for_and_a_running_tool_left_alone() {
    let sandbox = sandbox();
    let history = [bash("old", "ls"), end_turn("e"), custom("a", "lookup", Some("allow")), bash("b", "rm x")];
    let mut stream = Stream::start(&sandbox, &history);
    assert_eq!(stream.reply(), hand_over("a", "lookup"));
    assert_denies(&stream.reply(), "b", "no-rm");
    stream.send(&history);
    assert_denies(&stream.reply(), "b", "no-rm");
    stream.send(&[idle(&["a", "b"]), result("a")]);
    assert!(stream.finish().is_empty());
    assert_eq!(sandbox.audited_field("ran")[0], true);
}

#[test]
fn the_replayed_end_of_an_old_turn_leaves_a_new_request_open() {
    let sandbox = sandbox();
    let mut stream = Stream::start(&sandbox, &[end_turn("e"), bash("a", "make")]);
    sandbox.await_pending(1);
    stream.send(&[end_turn("e"), bash("b", "ls")]);
    assert_eq!(stream.reply(), confirmation("b", "allow"));
    assert_eq!(sandbox.records(&["pending"]).len(), 1);
    stream.send(&[end_turn("f")]);
    assert!(stream.finish().is_empty());
    assert_eq!(sandbox.audited_field("reason_code")[0], "cancelled");
}

#[test]
fn stopping_cancels_nothing_and_the_next_process_takes_the_answer() {
    let (sandbox, events) = (sandbox(), [custom("a", "pay", Some("allow"))]);
    let mut stream = Stream::start(&sandbox, &events);
    let request = sandbox.await_pending(1);
    kill(Pid::from_raw(stream.child.id().try_into().unwrap()), Signal::SIGTERM).unwrap();
    eventually(|| stream.child.try_wait().unwrap());
    assert!(stream.finish().is_empty());
    assert_eq!(sandbox.records(&["pending"]), request);
    sandbox.run(&["approve", "a"]).ok();
    assert_eq!(replies(&sandbox, &events), [hand_over("a", "pay")]);
}

#[test]
fn it_ends_when_nobody_reads_and_cancels_nothing() {
    let sandbox = sandbox();
    let mut stream = Stream::start(&sandbox, &[bash("a", "make")]);
    let request = sandbox.await_pending(1);
    stream.replies = None;
    stream.finish();
    assert_eq!(sandbox.records(&["pending"]), request);
}

#[test]
fn a_request_that_someone_else_answers_is_the_hosts_even_across_a_restart() {
    for restarts in [false, true] {
        let (sandbox, calls) = (sandbox(), [bash("a", "make a"), bash("b", "make b")]);
        let mut stream = Stream::start(&sandbox, &calls);
        sandbox.await_pending(2);
        let history = [&calls[..], &[confirmation("a", "allow"), confirmation("b", "deny")]].concat();
        if restarts {
            drop(stream);
            stream = Stream::start(&sandbox, &history);
        } else {
            stream.send(&history[2..]);
        }
        assert!(stream.finish().is_empty());
        assert_eq!(sandbox.audited_field("effect"), ["allow", "deny"]);
        assert_eq!(sandbox.audited_field("actor"), ["host:managed-agents"; 2]);
    }
}

#[test]
fn someone_elses_confirmation_does_not_run_a_denied_custom_tool() {
    let replies = replies(&sandbox(), &[custom("a", "wipe", Some("ask")), confirmation("a", "allow")]);
    assert_fails(&replies[0], "a", "rule no-wipe");
}

#[test]
fn a_bad_line_stops_nothing_and_its_call_is_denied() {
    let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let events = [
        call("agent.custom_tool_use", "huge", "lookup", json!({ "q": "x".repeat(17 << 20) }), Some("allow")),
        call("agent.tool_use", "shapeless", "bash", json!("ls"), Some("ask")),
        call("agent.tool_use", "novel", "bash", json!({ "command": "ls" }), Some("perhaps")),
        bash("deep", "DEEP"),
        idle(&["cut"]),
        bash("fine", "ls"),
    ];
    let events = lines(&events).replace("\"DEEP\"", &deep).replace('\n', "\r\n");
    let input = format!("\u{feff}{{\"type\":\"agent.message\"}}\n\n{{\"id\":\"cut\",\n[]\n{events}");
    let output =
        sandbox().start_with(COMMAND, input).finish().fails(0, &["line 3 is skipped", "line 4 is skipped"]);
    assert_eq!(output.stderr.matches("is skipped").count(), 2);
    let replies = output.lines();
    assert_fails(&replies[0], "huge", "16 MiB");
    assert_denies(&replies[1], "shapeless", "cannot read the call");
    assert_denies(&replies[2], "novel", "evaluated_permission");
    assert_denies(&replies[3], "deep", "cannot read the call");
    assert_denies(&replies[4], "cut", "could not be read");
    assert_eq!(replies[5..], [confirmation("fine", "allow")]);
}

#[test]
fn a_broken_policy_denies_until_it_is_mended() {
    let sandbox = sandbox();
    sandbox.write(sandbox.policy(), "{");
    let mut stream = Stream::start(&sandbox, &[bash("a", "ls")]);
    assert_denies(&stream.reply(), "a", "policy.json:1:1");
    sandbox.set_policy(json!({ "version": 2, "default": "allow", "rules": [] }));
    stream.send(&[bash("b", "ls")]);
    assert_eq!(stream.finish(), [confirmation("b", "allow")]);
}
