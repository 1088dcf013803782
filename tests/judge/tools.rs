//! The client's file tools, on a real disk.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::Sandbox;

pub fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.policy(), include_str!("../../crates/policy/tests/cases/policy.json"));
    for file in [".env", "src/main.rs", "app/index.js", "app/.env", "vault/key", "../elsewhere/file"] {
        sandbox.write(file, "x\n");
    }
    for (link, target) in [("notes.txt", ".env"), ("away", "../elsewhere"), ("loose", "../elsewhere/not-yet")]
    {
        symlink(target, sandbox.project.join(link)).unwrap();
    }
    sandbox
}

fn effect(sandbox: &Sandbox, tool: &str, input: Value) -> String {
    sandbox
        .hook(&["--ask", "dialog"], &sandbox.event("PreToolUse", &format!("{tool}{input}"), tool, input))
        .decision()
}

fn read(sandbox: &Sandbox, path: &str) -> String {
    effect(sandbox, "Read", json!({ "file_path": sandbox.project.join(path) }))
}

#[test]
fn each_file_tool_is_judged_by_its_path() {
    let sandbox = project();
    let at = |path: &str| sandbox.project.join(path);
    for (tool, input, expected) in [
        ("MultiEdit", json!({ "file_path": at("notes.txt"), "edits": [] }), "deny"),
        ("NotebookEdit", json!({ "notebook_path": at("vault/a.ipynb"), "new_source": "" }), "deny"),
        ("Write", json!({ "file_path": at("loose"), "content": "" }), "ask"),
        ("Write", json!({ "file_path": at("new/../away/x"), "content": "" }), "ask"),
        ("Write", json!({ "file_path": crate::support::BINARY, "content": "" }), "deny"),
        ("Write", json!({ "file_path": crate::support::HOOK, "content": "" }), "deny"),
        ("Write", json!({ "file_path": "~/askgate/askgate.db-wal", "content": "" }), "deny"),
        ("Write", json!({ "file_path": ".claude/settings.local.json", "content": "" }), "ask"),
        ("Bash", json!({ "command": "askgate-hook < README.md" }), "deny"),
        ("Read", json!({ "file_path": "~/.ssh/key" }), "deny"),
        ("Read", json!({ "file_path": [".env"] }), "ask"),
        ("Glob", json!({ "pattern": "../elsewhere/*" }), "ask"),
        ("Glob", json!({ "pattern": "*/../../*" }), "ask"),
        ("Glob", json!({ "pattern": "/etc/*", "path": at("src") }), "ask"),
        ("Grep", json!({ "pattern": "x", "path": at("app") }), "ask"),
        ("Grep", json!({ "pattern": "x", "path": at("app"), "glob": "*.js,*.ts" }), "allow"),
        ("Grep", json!({ "pattern": "x", "type": "rust" }), "allow"),
        ("Monitor", json!({ "ws": { "url": "wss://wiki.corp.test/feed" } }), "deny"),
        ("Bash", json!({ "command": 7 }), "ask"),
    ] {
        assert_eq!(effect(&sandbox, tool, input.clone()), expected, "{tool} {input}");
    }
}

#[test]
fn a_search_passes_over_what_git_ignores() {
    let sandbox = project();
    sandbox.write(".gitignore", ".env\nvault/\n");
    assert_eq!(effect(&sandbox, "Grep", json!({ "pattern": "x" })), "allow");
    assert_eq!([sandbox.effect_of("rg --hidden x"), sandbox.effect_of("rg --no-ignore x")], ["allow", "ask"]);
}

#[test]
fn letter_case_counts_only_where_the_file_system_counts_it() {
    let sandbox = project();
    if !sandbox.project.join("SRC").exists() {
        assert_eq!(read(&sandbox, "src/.ENV"), "allow");
        // The folder now answers to either case, as on macOS.
        symlink("src", sandbox.project.join("SRC")).unwrap();
    }
    assert_eq!(read(&sandbox, "src/.Env"), "deny");
}
