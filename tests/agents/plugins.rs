//! OpenCode's and Pi's tools, and the dialog that a plugin can open.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Session, answer, patch, standard};
use crate::support::{HOOK, Running, Sandbox};

#[test]
fn opencodes_calls_are_judged_as_it_would_run_them() {
    let world = standard(json!([]));
    world.write(".env", "KEY=1");
    world.write("../other/.git/HEAD", "");
    let [harmless, secret] = ["*** Add File: a\n+1", "*** Delete File: .netrc"].map(patch);
    Session::start(&world, "opencode").assert_calls(&[
        ("allow", "bash", json!({ "command": "make", "workdir": "sub" })),
        ("ask", "bash", json!({ "command": "make", "workdir": "../other" })),
        ("deny", "read", json!({ "filePath": "missing/../.env", "file_path": "plain" })),
        ("allow", "write", json!({ "filePath": "a", "content": "" })),
        (
            "allow",
            "edit",
            json!({ "filePath": "a", "oldString": "confidential", "newString": "confidential" }),
        ),
        ("allow", "apply_patch", json!({ "patchText": harmless })),
        ("deny", "apply_patch", json!({ "patchText": secret, "command": harmless })),
        ("allow", "grep", json!({ "pattern": "KEY", "include": "*.rs" })),
        ("ask", "grep", json!({ "pattern": "KEY", "glob": "*.rs", "type": "rust" })),
        ("ask", "webfetch", json!({ "url": "https://other.example/" })),
    ]);
    assert!(!world.run(&["audit", "--json"]).ok().stdout.contains("confidential"));
}

#[test]
fn pis_paths_are_judged_as_it_would_read_them() {
    let world = standard(json!([
        { "id": "keys", "effect": "deny", "tool": "Edit", "input": { "new_string": { "glob": "*PRIVATE*" } } },
    ]));
    let env_file = world.write(".env", "KEY=1");
    world.write("café", "");
    let edit = |new: &str| json!({ "oldText": "a", "newText": new });
    Session::start(&world, "pi").assert_calls(&[
        ("deny", "read", json!({ "path": "~/missing/../project/.env" })),
        (
            "ask",
            "read",
            json!({ "path": format!("file://{}", env_file.display()).replace(".env", "%2eenv") }),
        ),
        ("allow", "read", json!({ "path": "café" })),
        ("ask", "read", json!({ "path": "my\u{a0}notes" })),
        ("allow", "write", json!({ "path": "thé", "content": "" })),
        ("allow", "edit", json!({ "path": "a", "edits": [edit("b")] })),
        ("deny", "edit", json!({ "path": "a", "edits": [edit("b"), edit("PRIVATE")] })),
        ("allow", "grep", json!({ "pattern": "KEY", "glob": "*.rs" })),
        ("ask", "grep", json!({ "pattern": "KEY", "glob": "./.env" })),
        ("ask", "grep", json!({ "pattern": "KEY", "glob": "*.rs", "path": "file:///" })),
        ("allow", "ls", json!({})),
        ("ask", "find", json!({ "pattern": "*", "path": ".." })),
    ]);
}

/// The lines that the hook prints for `event` from a client with a dialog. `on_question` gives the dialog's answer.
fn with_dialog(world: &Sandbox, event: &Value, on_question: impl Fn() -> &'static str) -> Vec<Value> {
    let (mut command, mut event) = (world.program(HOOK), event.clone());
    event["has_dialog"] = true.into();
    command.args(["--agent", "pi", "--max-wait", "20s"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut hook = command.stderr(Stdio::null()).spawn().unwrap();
    let mut stdin = hook.stdin.take().unwrap();
    writeln!(stdin, "{event}").unwrap();
    let mut lines = Vec::new();
    for line in BufReader::new(hook.stdout.take().unwrap()).lines() {
        lines.push(serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        if lines.last().unwrap()["question"].is_string() {
            // The queue's answer may have ended the hook.
            let _ = stdin.write_all(on_question().as_bytes());
        }
    }
    assert!(hook.wait().unwrap().success());
    lines
}

#[test]
fn the_first_answer_wins_from_the_dialog_or_the_queue() {
    let world = standard(json!([]));
    let pi = Session::start(&world, "pi");
    for (in_queue, in_dialog, expected) in [
        (None, "yes\n", "allow"),
        (None, "no\n", "deny"),
        (Some("approve"), "", "allow"),
        (Some("deny"), "yes\n", "deny"),
    ] {
        let lines = with_dialog(&world, &pi.shell("git push # \x1b[2K"), || {
            in_queue.map(|word| answer(&world, &[word]));
            in_dialog
        });
        let question = lines[0]["question"].as_str().unwrap();
        assert!(question.starts_with("git push # ") && !question.contains('\x1b'), "{question}");
        assert_eq!(lines[1]["decision"], expected);
        assert_eq!(world.records(&["audit"])[0]["effect"], expected);
    }
}

#[test]
fn a_second_hook_cannot_answer_a_request_that_waits() {
    let world = standard(json!([]));
    let pi = Session::start(&world, "pi");
    let mut event = pi.shell("git push");
    let _first = pi.send(&[], &event);
    world.await_pending(1);
    event["has_dialog"] = true.into();
    let mut second = world.program(HOOK);
    second.args(["--agent", "pi", "--max-wait", "500ms"]);
    let reply = Running::start(&mut second, format!("{event}\nyes\n")).finish().ok();
    assert_eq!(reply.json()["decision"], "deny");
}
