//! What `show` and the client's dialog give a person to decide on.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox};

/// What the dialog says of a held call, and what `show` prints.
fn shown(sandbox: &Sandbox, tool: &str, input: Value) -> (String, String) {
    let id = format!("call-{}", sandbox.records(&["pending"]).len());
    let reply = sandbox.hook(&["--ask", "dialog"], &sandbox.event("PreToolUse", &id, tool, input));
    assert_eq!(reply.decision(), "ask");
    (reply.reason(), sandbox.run(&["show", &id]).ok().stdout)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} in:\n{text}"));
}

fn numbers() -> String {
    (1..=200).map(|number| format!("line {number}\n")).collect()
}

#[test]
fn a_push_shows_its_remote_commits_and_files() {
    let sandbox = Sandbox::new().cloned();
    sandbox.sh("git remote set-url origin https://me:hunter2@github.com/acme/shop.git");
    ["-a.rs", ".github/workflows/test.yml"].iter().for_each(|file| sandbox.commit(&format!("./{file}")));
    sandbox.sh("git commit -q --allow-empty -m 'Log in with API_KEY=hunter2'");
    let (dialog, show) = shown(&sandbox, "Bash", json!({ "command": "git push" }));
    let push = "lands on topic at origin (https://github.com/acme/shop.git), with 3 commits and 2 changed files, CI's files among them";
    assert_has(&dialog, &[push]);
    assert_has(
        &show,
        &[push, " Change ./-a.rs\n", "API_KEY=***", "│ .github/workflows/test.yml\n  │ -a.rs\n"],
    );
    assert!(!show.contains("hunter2"), "{show}");

    sandbox.sh("git update-ref refs/remotes/origin/topic HEAD; git tag v1");
    for (line, words) in [
        ("git commit -am more && git push", "with no new commit so far; the line may first commit more"),
        ("git push --tags", "goes to origin (https://github.com/acme/shop.git), with no new commit"),
        (
            "git push https://example.com/copy.git HEAD",
            "goes to https://example.com/copy.git, with 4 commits",
        ),
    ] {
        assert_has(&shown(&sandbox, "Bash", json!({ "command": line })).1, &[words]);
    }
}

#[test]
fn a_write_is_compared_with_the_file_that_it_replaces() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(sandbox.home.join("notes.txt"), numbers());
    let (dialog, show) = shown(&sandbox, "Write", json!({ "file_path": file, "content": "one\n" }));
    for text in [&dialog, &show] {
        assert_has(
            text,
            &["notes.txt, which is outside the project", "the existing notes.txt, which has 200 lines"],
        );
    }
    assert_has(&show, &["  - line 1\n", "  - line 200\n  + one\n"]);

    let content = numbers().replace("line 100\n", "new\n");
    let (_, show) = shown(&sandbox, "Write", json!({ "file_path": file, "content": content }));
    assert_has(&show, &["  @ 96 unchanged lines\n  · line 97\n", "  - line 100\n  + new\n"]);
    assert!(!show.contains("has changed"), "{show}");

    sandbox.write(&file, "other");
    assert_has(&sandbox.run(&["show", "call-1"]).ok().stdout, &["notes.txt has changed since", "- line 100"]);
    let by_agent =
        Running::start(sandbox.command(&["show", "call-1"]).env("CLAUDECODE", "1"), "").finish().ok();
    assert!(!by_agent.stdout.contains("line 9"), "{by_agent:?}");
}

#[test]
fn an_edit_has_the_lines_around_it_and_a_count() {
    let sandbox = Sandbox::new();
    let file = sandbox.write(sandbox.home.join("notes.txt"), numbers());
    let edit = json!({ "file_path": file, "old_string": "ne 50", "new_string": "on" });
    assert_has(
        &shown(&sandbox, "Edit", edit).1,
        &["@ line 47\n  · line 47\n", "- line 50\n  + lion\n  · line 51\n"],
    );
    let everywhere = json!({ "file_path": file, "old_string": "00", "new_string": "x", "replace_all": true });
    assert_has(&shown(&sandbox, "Edit", everywhere).1, &["occurs 2 times", "+ line 1x", "+ line 2x"]);
    let edits = json!([{ "old_string": "line 200", "new_string": "a" }, { "old_string": "199\na", "new_string": "b" }]);
    assert_has(
        &shown(&sandbox, "MultiEdit", json!({ "file_path": file, "edits": edits })).1,
        &["- a\n  + line b\n"],
    );
}

#[test]
fn a_file_that_the_policy_closes_is_neither_shown_nor_stored() {
    let sandbox = Sandbox::with_rules(json!([
        { "id": "denied", "effect": "deny", "path": "denied.txt", "access": "read" },
        { "id": "asked", "effect": "ask", "tool": "Read", "path": "asked.txt" },
    ]));
    let secret = "a\nthe-combination\n";
    ["denied.txt", "asked.txt"].iter().for_each(|file| _ = sandbox.write(file, secret));
    std::os::unix::fs::symlink("denied.txt", sandbox.project.join("link.txt")).unwrap();
    sandbox.write("key.txt", format!("-----BEGIN PRIVATE KEY-----\n{secret}"));
    for file in ["denied.txt", "asked.txt", "link.txt", "key.txt"] {
        let (_, write) = shown(&sandbox, "Write", json!({ "file_path": file, "content": "b" }));
        let (_, edit) =
            shown(&sandbox, "Edit", json!({ "file_path": file, "old_string": "a\n", "new_string": "b" }));
        assert_has(&write, &["which is not shown since", "+ b"]);
        assert!(!(write + &edit).contains("combination"), "{file}");
    }
    assert!(super::select(&sandbox, "SELECT id FROM requests WHERE context LIKE '%combination%'").is_empty());
}

#[test]
fn every_rule_that_holds_a_call_is_named_unless_a_grant_has_lifted_it() {
    let ask = |id: &str, command: &str| json!({ "id": id, "effect": "ask", "command": command, "reason_code": "costly" });
    let sandbox =
        Sandbox::with_rules(json!([ask("first", "frob"), ask("second", "frob up"), ask("third", "zap")]));
    let line = json!({ "command": "frob up && zap list > .claude/settings.json" });
    let (dialog, show) = shown(&sandbox, "Bash", line.clone());
    for text in [dialog, show] {
        assert_has(
            &text,
            &["first", "second (costly)", "third (costly)", "askgate-client-settings (client_settings)"],
        );
    }
    shown(&sandbox, "Bash", json!({ "command": "zap list" }));
    sandbox.run(&["approve", "call-1", "--for", "session"]).ok();
    let dialog = sandbox.hook(&["--ask", "dialog"], &sandbox.bash("later", "frob up && zap list")).reason();
    assert!(dialog.contains("second") && !dialog.contains("third"), "{dialog}");
}
