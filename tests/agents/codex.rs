use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{Session, answer, denial, patch, standard};
use crate::support::Sandbox;

fn at_dialog(mut event: Value) -> Value {
    event["hook_event_name"] = "PermissionRequest".into();
    event.as_object_mut().unwrap().remove("tool_use_id");
    event
}

#[test]
fn an_allow_is_silence_and_a_deny_has_only_the_keys_that_codex_knows() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    assert_eq!(codex.send(&[], &codex.shell("ls")).finish().ok().stdout, "");
    let denied = codex.send(&[], &codex.shell("cat .env")).finish().ok();
    let fields = json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": denied.reason() });
    assert_eq!(denied.json(), json!({ "hookSpecificOutput": fields }));
}

#[test]
fn a_line_is_judged_for_every_shell_that_the_model_could_pick() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    for line in ["echo hi >! ~/.ssh/authorized_keys", "ls &> log git push -f"] {
        assert_eq!(codex.effect(&codex.shell(line)), "ask", "{line}");
    }
}

#[test]
fn the_project_is_where_the_session_started_and_not_where_the_model_works() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    world.write("../other/.git/HEAD", "");
    let mut event = codex.shell("touch made");
    assert_eq!(codex.effect(&event), "allow");
    event["cwd"] = json!(world.home.join("other"));
    assert_eq!(codex.effect(&event), "ask");
    for line in ["make", "cargo test", "git stash"] {
        event["tool_input"]["command"] = line.into();
        event["cwd"] = json!(world.home.join("other"));
        assert_eq!(codex.effect(&event), "ask", "{line}");
        event["cwd"] = json!(world.project.join("sub"));
        assert_eq!(codex.effect(&event), "allow", "{line}");
    }
}

#[test]
fn with_no_start_on_record_the_project_allows_nothing_and_its_denies_hold_anywhere() {
    let world = Sandbox::with_rules(json!([
        { "id": "programs", "effect": "allow", "command": ["cat", "touch", "true", "make", "git"] },
        { "id": "project", "effect": "allow", "path": ["./**", "made"] },
        { "id": "here", "effect": "allow", "command": "frobnicate", "project": "~/project" },
        { "id": "vault", "effect": "deny", "path": "./vault/**" },
    ]));
    world.write(
        ".askgate/policy.json",
        json!({ "version": 1, "rules": [{ "id": "own", "effect": "allow", "command": "own" }] }).to_string(),
    );
    world.run(&["policy", "trust"]).ok();
    let lost = Session { world: &world, agent: "codex" };
    lost.assert_lines(&[
        "allow true",
        "ask touch made",
        "ask frobnicate",
        "ask own",
        "ask make",
        "allow git status",
        "ask git stash",
        "deny cat vault/key",
    ]);
    let mut elsewhere = lost.shell("cat project/vault/key");
    elsewhere["cwd"] = json!(world.home);
    assert_eq!(lost.effect(&elsewhere), "deny");

    Session::start(&world, "codex").assert_lines(&["allow touch made", "allow frobnicate", "allow own"]);
}

#[test]
fn a_patch_is_judged_by_each_of_its_files_as_a_tool_and_in_the_shell() {
    let world = standard(json!([]));
    world.write("../other/sub/file", "");
    world.write("untracked", "work");
    symlink(world.home.join("other"), world.project.join("outside")).unwrap();
    let codex = Session::start(&world, "codex");
    for (expected, body) in [
        ("allow", "*** Add File: a\n+1\n*** Update File: b\n*** Move to: c\n@@\n-1\n+2\n*** Delete File: d"),
        ("allow", "*** Add File: a\n+*** Delete File: .netrc"),
        ("deny", "*** Add File: a\n+1\n*** Delete File: .netrc"),
        ("deny", "*** Update File: .netrc\n*** Move to: plain"),
        ("deny", "*** Update File: plain\n*** Move to: sub/../.netrc"),
        ("ask", "*** Delete File: untracked"),
        ("allow", "*** Update File: untracked\n+1"),
        ("ask", "*** Add File: ../beside\n+1"),
        ("ask", "*** Add File: missing/../outside/new\n+1"),
        ("ask", "*** Add File: .codex/config.toml\n+1"),
        ("ask", "*** Add File: a\n+1\n*** Copy File: b"),
    ] {
        codex.assert_calls(&[(expected, "apply_patch", json!({ "command": patch(body) }))]);
        codex.assert_lines(&[&format!("{expected} apply_patch <<'EOF'\n{}EOF", patch(body))]);
    }
}

#[test]
fn rules_on_write_and_edit_see_each_file_of_a_patch() {
    let world = Sandbox::with_rules(json!([
        { "id": "docs", "effect": "allow", "tool": ["Edit", "Write"], "input": { "file_path": { "glob": "docs/*" } } },
        { "id": "locks", "effect": "deny", "tool": "Write", "input": { "file_path": { "glob": "**/*.lock" } } },
        { "id": "keys", "effect": "deny", "tool": "Edit", "input": { "new_string": { "glob": "*PRIVATE*" } } },
    ]));
    let codex = Session::start(&world, "codex");
    for (expected, body) in [
        ("allow", "*** Add File: docs/a\n*** Update File: docs/b\n+1"),
        ("ask", "*** Add File: docs/a\n*** Add File: src/b"),
        ("deny", "*** Update File: docs/a\n*** Add File: docs/b.lock"),
        ("deny", "*** Update File: docs/a\n+PRIVATE"),
    ] {
        codex.assert_calls(&[(expected, "apply_patch", json!({ "command": patch(body) }))]);
    }
}

#[test]
fn the_audit_keeps_a_patchs_files_and_none_of_their_lines() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    codex.assert_calls(&[(
        "allow",
        "apply_patch",
        json!({ "command": patch("*** Add File: a.txt\n+confidential") }),
    )]);
    codex.assert_calls(&[(
        "ask",
        "apply_patch",
        json!({ "command": patch("*** Add File: b.txt\nconfidential") }),
    )]);
    let audit = world.run(&["audit", "--json"]).ok().stdout;
    assert!(audit.contains("Add File: a.txt") && !audit.contains("confidential"), "{audit}");
    assert!(world.run(&["audit"]).ok().stdout.contains("apply_patch add a.txt"));
}

#[test]
fn a_patch_in_the_shell_is_asked_about_once_though_it_comes_twice() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    let text = patch("*** Add File: ../beside\n+1");
    let outer = codex.shell(&format!("apply_patch <<'EOF'\n{text}EOF"));
    let hook = codex.send(&[], &outer);
    answer(&world, &["approve"]);
    assert_eq!(denial(&hook.finish()), None);

    for (expected, text) in [("allow", text.trim_end()), ("ask", &patch("*** Add File: ../other"))] {
        let mut inner = codex.call("apply_patch", json!({ "command": text }));
        inner["parent_tool_use_id"] = outer["tool_use_id"].clone();
        assert_eq!(codex.effect(&inner), expected);
    }
}

#[test]
fn only_a_person_who_is_told_so_lets_a_call_out_of_the_sandbox() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    for mut event in
        [codex.shell("git status"), codex.call("apply_patch", json!({ "command": patch("*** Add File: a") }))]
    {
        assert_eq!(codex.effect(&event), "allow");
        let hook = codex.send(&[], &at_dialog(event.clone()));
        world.await_pending(1);
        assert!(world.run(&["pending"]).ok().stdout.contains("outside the sandbox"));
        answer(&world, &["approve"]);
        assert_eq!(hook.finish().decision(), "allow");
        event["hook_event_name"] = "PostToolUse".into();
        codex.send(&[], &event).finish().ok();
        let outside = world.records(&["audit"]).remove(0);
        assert_eq!((&outside["sandbox"], &outside["ran"]), (&json!("outside"), &json!(true)));
    }
    assert_eq!(codex.send(&[], &at_dialog(codex.shell("cat .env"))).finish().decision(), "deny");
}

#[test]
fn without_askgates_sandbox_no_grant_lets_a_call_out() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    let leaving = codex.send(&[], &at_dialog(codex.shell("frobnicate")));
    let id = world.await_pending(1)[0]["id"].as_str().unwrap().to_owned();
    world.run(&["approve", &id, "--for", "session", "--dry-run"]).fails(1, &["approved each time"]);

    let inside = codex.shell("frobnicate");
    let hook = codex.send(&[], &inside);
    world.await_pending(2);
    world.run(&["approve", inside["tool_use_id"].as_str().unwrap(), "--for", "session"]).ok();
    assert_eq!(denial(&hook.finish()), None);
    assert_eq!(answer(&world, &["deny"])["id"], id);
    assert_eq!(leaving.finish().decision(), "deny");
    let later = codex.shell("frobnicate");
    assert_eq!(codex.effect(&later), "allow");
    assert_eq!(codex.effect(&at_dialog(later)), "ask");
}

#[test]
fn an_approval_that_says_so_answers_codexs_own_question_once() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    let mut event = codex.shell("frobnicate");
    let hook = codex.send(&[], &event);
    let id = world.await_pending(1)[0]["id"].as_str().unwrap().to_owned();
    assert!(world.run(&["show", &id]).ok().stdout.contains("outside Codex's own sandbox"));
    answer(&world, &["approve"]);
    hook.finish().ok();
    event["tool_input"]["description"] = "It must.".into();
    assert_eq!(codex.send(&[], &at_dialog(event.clone())).finish().decision(), "allow");
    assert_eq!(codex.effect(&at_dialog(event)), "ask");
}

#[test]
fn a_held_push_that_would_stay_in_codexs_sandbox_is_sent_back_before_anybody_is_asked() {
    let world = standard(json!([]));
    let codex = Session::start(&world, "codex");
    for (approval, arguments, line, expected) in [
        ("on-request", "{}", "git push", "deny"),
        ("on-request", "{}", "frobnicate", "ask"),
        ("on-request", r#"{"sandbox_permissions":"require_escalated"}"#, "git push", "ask"),
        ("never", "{}", "git push", "ask"),
    ] {
        let mut event = codex.shell(line);
        let context = json!({
            "approval_policy": approval, "sandbox_policy": { "type": "workspace-write" },
            "permission_profile": { "type": "managed" },
        });
        let records = [
            json!({ "type": "session_meta" }),
            json!({ "type": "turn_context", "payload": context }),
            // A long output, which also quotes a record.
            json!({ "type": "response_item", "payload": r#"{"type":"turn_context"}"#.repeat(20_000) }),
            json!({ "type": "response_item", "payload": { "call_id": event["tool_use_id"], "arguments": arguments } }),
        ];
        let transcript = world.write("../transcript", records.map(|record| format!("{record}\n")).concat());
        event["transcript_path"] = json!(transcript);
        assert_eq!(codex.effect(&event), expected, "{approval} {arguments} {line}");
    }
}

#[test]
fn an_mcp_call_that_was_just_allowed_needs_no_second_answer() {
    let world = standard(json!([{ "id": "hub", "effect": "allow", "tool": "mcp__hub__*" }]));
    let codex = Session::start(&world, "codex");
    codex.assert_calls(&[("allow", "mcp__context7__query_docs", json!({}))]);
    let event = codex.call("mcp__hub__create_pr", json!({ "base": "main" }));
    let again = || codex.send(&[], &at_dialog(event.clone())).finish().decision();
    assert_eq!(again(), "pass");
    assert_eq!(codex.effect(&event), "allow");
    assert_eq!(again(), "allow");
}

#[test]
fn a_program_that_could_be_typed_into_is_asked_about_under_any_policy() {
    let world = Sandbox::with_policy(json!({ "version": 1, "default": "allow" }));
    let typed = [
        "bash",
        "exec zsh -i",
        "env sh",
        "python3",
        "python3 -i run.py",
        "python3 manage.py shell",
        "python3 -m pdb run.py",
        "cat | bash",
        "irb",
        "deno",
        "psql shop",
        "sqlite3 shop.db",
        "ssh build",
        "ssh -t build bash",
        "tmux",
        "rails console",
        "docker run -it debian",
        "docker compose exec web sh",
        "kubectl exec -it web -- psql",
        "git log | less",
        "vim a",
        "git commit",
        "git -C . commit --amend",
        "git tag -a v1",
        "git stash -p",
        "git add -p",
        "git rebase -i main",
    ];
    let batch = [
        "bash -c ls",
        "python3 run.py -i",
        "psql -c 'select 1'",
        "echo 'select 1' | sqlite3 shop.db",
        "psql --version",
        "deno test",
        "ssh build uptime",
        "docker exec web ls",
        "git commit -am Mend",
        "git commit -C HEAD",
        "git stash show -p",
        "git checkout console",
        "cargo test shell",
    ];
    let (codex, gemini) = (Session::start(&world, "codex"), Session::start(&world, "gemini"));
    typed.iter().for_each(|line| codex.assert_lines(&[&format!("ask {line}")]));
    batch.iter().for_each(|line| codex.assert_lines(&[&format!("allow {line}")]));
    gemini.assert_lines(&["allow psql shop", "ask bash"]);
}

#[test]
fn its_tools_for_agents_and_goals_are_bookkeeping() {
    let world = standard(json!([]));
    let agents = ["send_input", "resume_agent", "wait_agent", "close_agent"]
        .map(|name| format!("multi_agent_v1{name}"));
    for tool in
        agents.iter().map(String::as_str).chain(["spawn_agent", "create_goal", "get_goal", "update_goal"])
    {
        Session::start(&world, "codex").assert_calls(&[("allow", tool, json!({}))]);
    }
}

#[test]
fn the_allow_of_an_mcp_call_answers_codexs_own_question_once() {
    let world = Sandbox::with_rules(json!([{ "id": "docs", "effect": "allow", "tool": "mcp__docs__*" }]));
    let codex = Session::start(&world, "codex");
    let mut event = codex.call("mcp__docs__search", json!({}));
    assert_eq!(codex.effect(&event), "allow");
    event["hook_event_name"] = "PermissionRequest".into();
    assert_eq!([(); 2].map(|()| codex.send(&[], &event).finish().decision()), ["allow", "pass"]);
}
