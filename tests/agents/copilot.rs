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
        ("deny", "apply_patch", json!(patch("*** Delete File: .env"))),
        ("allow", "apply_patch", json!(patch("*** Add File: a\n+1"))),
        ("allow", "rg", json!({ "pattern": "x", "paths": "src" })),
        ("ask", "grep", json!({ "pattern": "x", "paths": ["src", "api"] })),
        ("ask", "grep", json!({ "pattern": "x", "glob": "!x *.rs" })),
        ("allow", "glob", json!({ "pattern": "*.rs" })),
        ("allow", "web_fetch", json!({ "url": "https://docs.python.org/" })),
        ("allow", "sql", json!({ "query": "INSERT INTO todos VALUES ('test')" })),
        ("ask", "sql", json!({ "query": "ATTACH '/tmp/other.db' AS other" })),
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
    assert_eq!(world.hook(&[], &asking).ok().stdout, "");
}

#[test]
fn a_projects_hook_for_claude_code_judges_its_calls_rightly() {
    let world = standard(json!([]));
    for (expected, tool, input) in [
        ("pass", "Bash", json!({ "command": "ls" })),
        ("pass", "Read", json!({ "path": "a.txt" })),
        ("deny", "Read", json!({ "path": ".env" })),
        ("deny", "Edit", json!(patch("*** Delete File: .env"))),
    ] {
        assert_eq!(world.hook(&[], &for_claude(&world, tool, input)).decision(), expected, "{tool}");
    }
    let audit = world.records(&["audit"]);
    assert_eq!(
        (audit.len(), &audit[0]["host"], &audit[3]["effect"]),
        (4, &json!("copilot"), &json!("allow"))
    );
}

#[test]
fn a_call_that_reaches_both_hooks_is_judged_once() {
    let world = standard(json!([]));
    let copilot = Session::start(&world, "copilot");
    let hook = copilot.send(&[], &copilot.shell("git push"));
    answer(&world, &["approve"]);
    assert_eq!(denial(&hook.finish()), None);

    let mut second = for_claude(&world, "Bash", json!({ "command": "git push" }));
    assert_eq!(world.hook(&["--ask", "deny"], &second).decision(), "pass");
    assert_eq!(world.records(&["audit"]).len(), 1);
    second["timestamp"] = "2026-12-26T12:51:45.685Z".into();
    assert_eq!(world.hook(&["--ask", "deny"], &second).decision(), "deny");
}

#[test]
fn an_observer_or_another_policy_does_not_stand_in_for_the_projects_hook() {
    let world = standard(json!([]));
    let lax = world.write("../lax.json", r#"{ "version": 1, "default": "allow" }"#);
    let copilot = Session::start(&world, "copilot");
    for flags in [&["--observe"][..], &["--policy", lax.to_str().unwrap()]] {
        assert_eq!(denial(&copilot.send(flags, &copilot.shell("cat .env")).finish()), None);
    }
    assert_eq!(
        world.hook(&[], &for_claude(&world, "Bash", json!({ "command": "cat .env" }))).decision(),
        "deny"
    );
}

#[test]
fn the_flags_that_copilot_drops_from_a_projects_hook_still_count() {
    let world = standard(json!([]));
    let strict = world.write("../strict.json", r#"{ "version": 1, "default": "deny" }"#);
    let handler = json!({ "type": "command", "command": "askgate-hook", "args": ["--policy", strict] });
    world.write(
        ".claude/settings.json",
        json!({ "hooks": { "PreToolUse": [{ "hooks": [handler] }] } }).to_string(),
    );
    assert_eq!(world.hook(&[], &for_claude(&world, "Bash", json!({ "command": "ls" }))).decision(), "deny");
}
