//! Whatever is wrong, the call is blocked with a reason: exit 2 and nothing on stdout.

use serde_json::json;

use super::{pull_request, sandbox, search, with};
use crate::support::{Output, Running, Sandbox};

fn send(sandbox: &Sandbox, stdin: impl AsRef<[u8]>) -> Output {
    Running::start(&mut sandbox.command(&["hook"]), stdin).finish()
}

#[test]
fn a_broken_event_blocks_the_call() {
    let sandbox = sandbox();
    let good = search(&sandbox, "1").to_string();
    let query = |text: &str| good.replace("\"hooks\"", text).into_bytes();
    let mut not_utf8 = query("\"#\"");
    not_utf8.iter_mut().filter(|byte| **byte == b'#').for_each(|byte| *byte = 0xff);
    for (stdin, reason) in [
        (Vec::new(), "empty"),
        (good.as_bytes()[..good.len() - 9].to_vec(), "EOF"),
        (b"allow".to_vec(), "not a hook event"),
        (b"[]".to_vec(), "not a hook event"),
        (format!("{good}{good}").into_bytes(), "trailing"),
        (not_utf8, "not UTF-8"),
        (query(r#""\ud800""#), "hex escape"),
        (query(&format!("{}{}", "[".repeat(100_000), "]".repeat(100_000))), "recursion limit"),
        (query(&format!("\"{}\"", "x".repeat(16 << 20))), "16 MiB"),
        (query(&format!("[{}0]", r#"{"a":1},"#.repeat(1_000_000))), "over 100,000 values"),
        (with(search(&sandbox, "1"), "tool_input", "text").to_string().into_bytes(), "expected a map"),
    ] {
        assert_eq!(send(&sandbox, stdin).fails(2, &[reason]).stdout, "");
    }
    for field in ["hook_event_name", "session_id", "cwd", "tool_name", "tool_input", "tool_use_id"] {
        let mut event = search(&sandbox, "1");
        event.as_object_mut().unwrap().remove(field);
        sandbox.hook(&[], &event).fails(2, &[field]);
    }
}

#[test]
fn many_values_within_the_limit_and_any_number_in_a_result_are_no_fault() {
    let sandbox = sandbox();
    let event = with(
        search(&sandbox, "1"),
        "tool_input",
        json!({ "rows": vec![json!([1, -2, "three", null, true]); 15_000] }),
    );
    assert_eq!(sandbox.hook(&[], &event).decision(), "allow");
    let finished = with(with(event, "hook_event_name", "PostToolUse"), "tool_response", vec![0; 200_000]);
    assert_eq!(sandbox.hook(&[], &finished).ok().stdout, "");
}

#[test]
fn unknown_fields_and_a_bom_are_no_fault() {
    let sandbox = sandbox();
    let event = with(search(&sandbox, "1"), "from_a_later_client", json!({ "a": [1] }));
    assert_eq!(send(&sandbox, format!("\u{feff}{event}\r\n")).decision(), "allow");
}

#[test]
fn a_broken_policy_blocks_the_call_and_says_where_and_why() {
    let sandbox = Sandbox::new();
    let rule = |keys: &str| {
        format!("{{\"version\": 1, \"rules\": [\n  {{\"id\": \"r\", \"effect\": \"deny\", {keys}}}\n]}}")
    };
    for (text, expected) in [
        (rule(r#""comand": "x""#), r#"policy.json:2:33: unknown key "comand"; did you mean "command"?"#),
        (rule(r#""tool": "x","#), "policy.json:2:45: JSON allows no trailing comma"),
        (rule("// why\n"), "policy.json:2:33: JSON has no comments"),
        (rule(r#""reason_code": "x""#), r#"policy.json:2:51: rule "r": say what it is about"#),
        (rule(r#""path": "a", "host": "b""#), "mixes kinds of action"),
        (rule(r#""path": "[a""#), "no valid glob"),
        (rule(r#""path": "$PROJECT/a""#), "unknown folder"),
        (rule(r#""path": []"#), "empty list"),
        (rule(r#""host": "https://a.test/""#), "leave out the scheme"),
        (rule(r#""command": "rm", "flags": "rf""#), "is no flag"),
        (rule(r#""tool": "Bash(rm:*)""#), "is no tool name"),
        (rule(r#""command": "rm", "overrides": "x""#), "only an allow"),
        (rule(r#""command": "git push", "branch": "!main""#), "put one before it"),
        (r#"{"version": 1, "include": ["standrd"]}"#.into(), r#"policy.json:1:28: there is no pack"#),
        (rule(r#""tool": "x", "input": {"a": {"glob": "b"}, "a": {"glob": "c"}}"#), r#""a" is given twice"#),
        (rule(r#""tool": "x", "input": {"a": {"glob": "b", "glob": "c"}}"#), r#""glob" is given twice"#),
        (rule(r#""tool": "x", "input": {"a": "b"}"#), r#"{"const": "b"}"#),
        (r#"{"version": 1, "expires_after": "25h"}"#.into(), "at most 24h"),
        (r#"{"version": 0}"#.into(), "from 1 up"),
        (String::new(), "the file is empty"),
    ] {
        sandbox.write(sandbox.policy(), text);
        // A policy that loads by mistake must not leave the call waiting.
        sandbox.hook(&["--ask", "deny"], &search(&sandbox, "1")).fails(2, &[expected]);
    }
    assert_eq!(sandbox.records(&["audit"])[0]["reason_code"], "policy_unusable");
    sandbox.write(sandbox.policy(), b"\xff\xfe{\0}\0");
    sandbox.hook(&[], &search(&sandbox, "1")).fails(2, &["policy.json", "save it as UTF-8"]);
}

#[test]
fn a_policy_loads_as_people_save_it() {
    let sandbox = Sandbox::new();
    let text =
        include_str!("../../examples/policy.json").replace('\n', "\r\n").replace("\"allow\"", "\"Allow\"");
    sandbox.write(sandbox.policy(), format!("\u{feff}{text}"));
    assert_eq!(sandbox.hook(&[], &search(&sandbox, "1")).decision(), "allow");
}

#[test]
fn a_policy_that_is_named_must_exist() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.hook(&[], &sandbox.bash("1", "ls")).decision(), "allow");
    sandbox
        .hook(&["--policy", "gone.json"], &sandbox.bash("2", "ls"))
        .fails(2, &["gone.json", "policy init"]);
}

#[test]
fn a_fault_at_a_dialog_is_a_deny() {
    let sandbox = Sandbox::with_policy(json!([]));
    let output =
        sandbox.hook(&[], &with(pull_request(&sandbox, "1"), "hook_event_name", "PermissionRequest"));
    assert!(output.decision() == "deny" && output.reason().contains("policy.json:1:"), "{output:?}");
}

#[test]
fn a_fault_after_the_call_is_reported_and_blocks_nothing() {
    let sandbox = sandbox();
    let finished = with(search(&sandbox, "1"), "hook_event_name", "PostToolUse");
    let huge = with(finished.clone(), "tool_response", "x".repeat(17 << 20)).to_string();
    let truncated = finished.to_string().replace("}", "");
    sandbox.write(sandbox.db(), "not a database, and long enough to be taken for a broken one");
    for stdin in [huge, truncated, finished.to_string()] {
        let output = send(&sandbox, stdin).ok();
        assert_eq!(output.json().as_object().unwrap().keys().collect::<Vec<_>>(), ["systemMessage"]);
        assert!(output.stderr.starts_with("askgate: "));
    }
}

#[test]
fn wrong_usage_blocks_too() {
    let sandbox = sandbox();
    sandbox.hook(&["--ask", "later"], &search(&sandbox, "1")).fails(2, &["dialog, wait, deny"]);
}
