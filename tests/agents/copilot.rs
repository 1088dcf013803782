use serde_json::{Value, json};

use super::{Session, answer, denial, patch, standard};
use crate::support::Sandbox;

/// The same event as Copilot sends it to a project's hook for Claude Code.
fn for_claude(world: &Sandbox, tool: &str, input: Value) -> Value {
    json!({
        "hook_event_name": "PreToolUse", "session_id": "copilot", "timestamp": "2026-12-26T12:51:45.684Z",
        "cwd": world.project, "tool_name": tool, "tool_input": input,
    })
}

#[test]
fn its_tools_and_fields_go_by_claude_codes_names() {
    let world = standard(json!([
        { "id": "locks", "effect": "deny", "tool": "Write", "input": { "file_path": { "glob": "*.lock" } } },
    ]));
    world.write("src/a.rs", "");
    world.write("api/.env", "");
    Session::start(&world, "copilot").assert_calls(&[
        ("allow", "view", json!({ "path": "src/a.rs" })),
        ("deny", "view", json!({ "path": ".env", "file_path": "src/a.rs" })),
        ("ask", "view", json!({ "file_path": "src/a.rs" })),
        ("deny", "create", json!({ "path": "a.lock", "file_text": "" })),
        ("allow", "edit", json!({ "path": "a.lock", "old_str": "1", "new_str": "2" })),
        ("deny", "str_replace_editor", json!({ "command": "create", "path": "a.lock" })),
        ("deny", "apply_patch", json!(patch("*** Delete File: .netrc"))),
        ("allow", "apply_patch", json!(patch("*** Add File: a\n+1"))),
        ("allow", "rg", json!({ "pattern": "x", "paths": "src" })),
        ("ask", "grep", json!({ "pattern": "x", "paths": ["src", "api"] })),
        ("ask", "grep", json!({ "pattern": "x", "glob": "!x *.rs" })),
        ("allow", "glob", json!({ "pattern": "*.rs" })),
        ("allow", "web_fetch", json!({ "url": "https://docs.python.org/" })),
        ("allow", "sql", json!({ "query": "INSERT INTO todos VALUES ('test')" })),
        ("ask", "sql", json!({ "query": "ATTACH '/tmp/other.db' AS other" })),
        ("allow", "session_store_sql", json!({ "query": "SELECT summary FROM sessions" })),
        ("allow", "semantic_code_search", json!({ "question": "Where is the cart?" })),
        ("ask", "write_bash", json!({ "command": "ls", "input": "rm -r src" })),
        ("allow", "github-mcp-server-get_file_contents", json!({})),
        ("allow", "context7-query-docs", json!({})),
        ("pass", "ask_user", json!({ "question": "Which?" })),
        ("ask", "unheard_of", json!({})),
    ]);
}

#[test]
fn it_is_never_told_to_allow_since_that_would_beat_the_users_own_deny() {
    let world = standard(json!([]));
    let copilot = Session::start(&world, "copilot");
    assert_eq!(copilot.send(&[], &copilot.shell("ls")).finish().ok().stdout, "");
    let hook = copilot.send(&[], &copilot.shell("git push"));
    answer(&world, &["approve"]);
    assert_eq!(hook.finish().ok().stdout, "");

    let asking = json!({
        "hookName": "permissionRequest", "sessionId": "copilot", "timestamp": 1, "cwd": world.project,
        "toolName": "bash", "toolInput": { "command": "ls" },
    });
    assert_eq!(copilot.send(&[], &asking).finish().ok().stdout, "");
}

#[test]
fn a_projects_hook_for_claude_code_denies_its_calls_until_it_has_a_hook_of_its_own() {
    let world = standard(json!([]));
    let event = for_claude(&world, "Bash", json!({ "command": "ls" }));
    let reply = world.hook(&[], &event);
    assert!(
        reply.decision() == "deny" && reply.reason().contains("askgate install --agent copilot"),
        "{reply:?}"
    );
    let mut asking = event.clone();
    asking["hook_event_name"] = "PermissionRequest".into();
    assert!(denial(&world.hook(&[], &asking)).is_some());

    world.run(&["install", "--agent", "copilot"]).ok();
    assert_eq!([&event, &asking].map(|event| world.hook(&[], event).decision()), ["pass", "pass"]);
    assert!(world.records(&["audit"]).is_empty());
}
