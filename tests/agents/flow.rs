//! What holds for every client.

use serde_json::json;

use super::{AGENTS, Session, answer, denial, standard};
use crate::support::{HOOK, Running, Sandbox};

#[test]
fn one_policy_and_one_audit_serve_all() {
    let world = standard(json!([
        { "id": "by-name", "effect": "deny", "tool": "Bash", "input": { "command": { "glob": "*forbidden*" } } },
    ]));
    for agent in AGENTS {
        let cases =
            ["allow git status", "deny cat .env", "ask git push", "ask frobnicate", "deny echo forbidden"];
        Session::start(&world, agent).assert_lines(&cases);
    }
    let hosts: Vec<_> =
        world.records(&["audit", "--effect", "allow"]).iter().map(|call| call["host"].clone()).collect();
    assert_eq!(hosts, ["pi", "opencode", "copilot", "gemini", "codex"]);
}

#[test]
fn a_pass_is_left_to_the_client() {
    let world = Sandbox::with_policy(json!({ "version": 1, "default": "pass" }));
    for agent in AGENTS {
        Session::start(&world, agent).assert_lines(&["pass frobnicate"]);
    }
}

#[test]
fn an_ask_waits_on_the_queue_whatever_the_flags_say_and_gets_its_answer() {
    let world = standard(json!([]));
    for session in AGENTS.map(|agent| Session::start(&world, agent)) {
        let hook = session.send(&["--ask", "dialog"], &session.shell("git push"));
        answer(&world, &["approve"]);
        assert_eq!(denial(&hook.finish()), None);

        let hook = session.send(&[], &session.shell("git push"));
        answer(&world, &["deny", "--message", "Not today."]);
        assert!(denial(&hook.finish()).unwrap().ends_with("Not today."));

        let expired = session.send(&["--max-wait", "100ms"], &session.shell("git push")).finish();
        assert!(denial(&expired).unwrap().contains("Nobody answered"));
    }
}

#[test]
fn a_request_ends_before_the_clients_default_timeout() {
    let world = standard(json!([]));
    for (agent, seconds) in AGENTS.into_iter().zip([570, 50, 25]) {
        let session = Session::start(&world, agent);
        let hook = session.send(&[], &session.shell("git push"));
        let request = answer(&world, &["deny"]);
        let at = |field: &str| request[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert_eq!(at("expires_at").duration_since(at("created_at")).as_secs(), seconds);
        hook.finish();
    }
}

#[test]
fn every_fault_blocks() {
    let world = Sandbox::new();
    for session in AGENTS.map(|agent| Session::start(&world, agent)) {
        for input in ["", "{", "[]", "{}", r#"{"hook_event_name":"PreToolUse"}"#] {
            let output = Running::start(world.program(HOOK).args(["--agent", session.agent]), input).finish();
            assert!(denial(&output.fails(2, &["askgate: "])).is_some(), "{input}");
        }
        let broken = world.write("../broken.json", "{");
        let output = session.send(&["--policy", broken.to_str().unwrap()], &session.shell("ls")).finish();
        assert!(denial(&output).unwrap().contains("broken.json:1"));
    }
}

#[test]
fn an_event_of_another_client_or_an_unknown_one_blocks_if_it_is_about_a_tool() {
    let world = Sandbox::with_policy(json!({ "version": 1, "default": "allow" }));
    let named = |name: &str| world.event(name, "1", "Bash", json!({ "command": "ls" }));
    let nameless = Session { world: &world, agent: "copilot" }.shell("ls");
    for (agent, event) in [
        ("claude", named("BeforeTool")),
        ("claude", named("preToolUse")),
        ("claude", named("BeforeCommand")),
        ("claude", nameless),
        ("codex", named("BeforeTool")),
        ("gemini", named("PreToolUse")),
        ("copilot", named("PreToolUse")),
    ] {
        let reason = denial(&world.hook(&["--agent", agent], &event).fails(2, &["was not judged"])).unwrap();
        assert!(reason.contains("askgate install --agent"), "{reason}");
        assert_eq!(world.hook(&["--agent", agent, "--observe"], &event).ok().stdout, "");
        let idle = json!({ "hook_event_name": "Notification", "session_id": "s" });
        assert_eq!(world.hook(&["--agent", agent], &idle).ok().stdout, "");
    }
}

#[test]
fn a_grant_from_one_client_holds_for_the_others() {
    let world = standard(json!([]));
    let gemini = Session::start(&world, "gemini");
    let hook = gemini.send(&[], &gemini.shell("frobnicate check"));
    answer(&world, &["approve", "--for", "2h"]);
    assert_eq!(denial(&hook.finish()), None);
    for agent in AGENTS {
        Session::start(&world, agent).assert_lines(&["allow frobnicate check", "ask frobnicate other"]);
    }
}

#[test]
fn the_call_that_ran_is_the_one_that_was_let_through_and_not_its_waiting_twin() {
    let world = standard(json!([]));
    let gemini = Session::start(&world, "gemini");
    let mut event = gemini.shell("git push");
    let first = gemini.send(&[], &event);
    let approved = answer(&world, &["approve"]);
    first.finish().ok();
    let _second = gemini.send(&[], &event);
    world.await_pending(1);

    event["hook_event_name"] = "AfterTool".into();
    assert_eq!(gemini.send(&[], &event).finish().ok().stdout, "");
    let audit = world.records(&["audit"]);
    assert_eq!((audit.len(), &audit[1]["approval_id"], &audit[1]["ran"]), (2, &approved["id"], &json!(true)));
    assert_eq!(world.records(&["pending"]).len(), 1);
}

#[test]
fn a_request_ends_with_its_session_or_when_nobody_reads_its_answer() {
    let world = standard(json!([]));
    let copilot = Session::start(&world, "copilot");
    let hook = copilot.send(&[], &copilot.shell("git push"));
    world.await_pending(1);
    copilot
        .send(&[], &json!({ "sessionId": "copilot", "cwd": world.project, "reason": "complete" }))
        .finish()
        .ok();
    assert!(denial(&hook.finish()).unwrap().contains("cancelled"));

    let mut hook = copilot.send(&[], &copilot.shell("git push"));
    world.await_pending(1);
    drop(hook.child().stdout.take());
    world.await_pending(0);
}

#[test]
fn a_session_cannot_approve_its_own_request() {
    let world = standard(json!([]));
    for (agent, mark) in [
        ("codex", "CODEX_THREAD_ID"),
        ("gemini", "GEMINI_CLI"),
        ("copilot", "COPILOT_AGENT_SESSION_ID"),
        ("opencode", "OPENCODE"),
        ("pi", "PI_SESSION_ID"),
    ] {
        let session = Session::start(&world, agent);
        let _hook = session.send(&[], &session.shell("git push"));
        let id = world.await_pending(1)[0]["id"].as_str().unwrap().to_owned();
        Running::start(world.command(&["approve", &id]).env(mark, agent), "")
            .finish()
            .fails(1, &["its own request"]);
        answer(&world, &["deny"]);
    }
}

#[test]
fn an_observer_says_nothing() {
    let world = standard(json!([]));
    for session in AGENTS.map(|agent| Session::start(&world, agent)) {
        assert_eq!(session.send(&["--observe"], &session.shell("cat .env")).finish().ok().stdout, "");
    }
    assert_eq!(world.records(&["audit", "--effect", "deny"]).len(), AGENTS.len());
}

#[test]
fn an_mcp_tool_has_its_rules_and_its_schema_under_every_spelling() {
    let world = standard(json!([
        { "id": "hub", "effect": "allow", "tool": ["mcp__my-hub__create_pr", "mcp__my-hub__list-prs", "mcp__my__*"] },
        { "id": "no-drop", "effect": "deny", "tool": "mcp__my-hub__drop-*" },
    ]));
    let schema = json!({ "type": "object", "properties": { "base": { "type": "string" } } });
    let tools = world.write(
        "../tools.json",
        json!([{ "name": "mcp__my-hub__create_pr", "input_schema": schema }]).to_string(),
    );
    world.run(&["schemas", "add", tools.to_str().unwrap()]).ok();
    for session in AGENTS.map(|agent| Session::start(&world, agent)) {
        for (expected, tool, base) in [
            ("allow", "create_pr", json!("main")),
            ("deny", "create_pr", json!(["main"])),
            ("allow", "list-prs", json!("main")),
            ("deny", "drop-all", json!("main")),
            ("ask", "merge", json!("main")),
        ] {
            let name = match session.agent {
                "opencode" => format!("my-hub_{tool}"),
                "codex" | "pi" => format!("mcp__my_hub__{}", tool.replace('-', "_")),
                "gemini" => format!("mcp_my-hub_{tool}"),
                _ => format!("my-hub-{tool}"),
            };
            let mut event = session.call(&name, json!({ "base": base }));
            if session.agent == "gemini" {
                event["mcp_context"] = json!({ "server_name": "my-hub", "tool_name": tool });
            }
            assert_eq!(session.effect(&event), expected, "{name} {base}");
        }
    }
}
