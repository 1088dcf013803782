//! How an ask reaches a person, and what PermissionRequest makes of each kind of call.

use serde_json::json;

use super::{DIALOG, sandbox, with};
use crate::support::{Running, eventually};

#[test]
fn the_dialog_names_the_rule_and_the_request() {
    let sandbox = sandbox();
    let reason = sandbox.propose("a", "git push").reason();
    let id = sandbox.await_pending(1)[0]["id"].as_str().unwrap().to_owned();
    let grounds = "rule push (publishes). The push lands on a place that askgate cannot tell.";
    assert_eq!(reason, format!("askgate: {grounds} Answer here, or run: askgate approve {id}"));
}

#[test]
fn an_attended_client_gets_a_dialog_and_any_other_waits() {
    let (attended, entry) = ("CLAUDE_CODE_SESSION_ATTENDED", "CLAUDE_CODE_ENTRYPOINT");
    let cases: [(&[(&str, &str)], &str); 5] = [
        (&[(attended, "1"), (entry, "sdk-ts")], "ask"),
        (&[(entry, "cli")], "ask"),
        (&[(attended, "0"), (entry, "cli")], "allow"),
        (&[(entry, "sdk-cli")], "allow"),
        (&[], "allow"),
    ];
    for (variables, expected) in cases {
        let sandbox = sandbox();
        let event = sandbox.bash("a", "git push").to_string();
        let hook = Running::start(sandbox.command(&["hook"]).envs(variables.iter().copied()), event);
        if expected == "allow" {
            assert!(sandbox.await_pending(1).len() == 1 && sandbox.is_awaited("a"), "{variables:?}");
            sandbox.run(&["approve", "a"]).ok();
        }
        assert_eq!(hook.finish().decision(), expected, "{variables:?}");
    }
}

#[test]
fn an_approval_closes_the_dialog_without_updated_input() {
    let sandbox = sandbox();
    let hook = sandbox.hold("a");
    sandbox.run(&["approve", "a"]).ok();
    let expected = json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } });
    assert_eq!(hook.finish().json()["hookSpecificOutput"], expected);
    assert_eq!(sandbox.audited("a", &["effect", "wrote_back", "ran"]), json!(["allow", true, null]));
}

#[test]
fn an_answer_that_comes_before_the_dialog_is_kept_for_it() {
    for (verb, expected) in [("approve", "allow"), ("deny", "deny")] {
        let sandbox = sandbox();
        sandbox.propose("a", "git push").ok();
        sandbox.run(&[verb, "a"]).ok();
        assert_eq!(sandbox.hook(DIALOG, &sandbox.dialog_event("git push")).decision(), expected);
    }
}

#[test]
fn expiry_closes_the_dialog() {
    let sandbox = sandbox();
    sandbox.propose("a", "git push").ok();
    let reply = sandbox.hook(&["--ask", "dialog", "--max-wait", "1s"], &sandbox.dialog_event("git push"));
    let expected =
        "Nobody answered in time, so this call did not run (rule push, approval_expired). Do not retry it.";
    assert!(reply.reason().starts_with(expected), "{reply:?}");
    assert_eq!(sandbox.status("a"), "expired");
}

#[test]
fn a_call_that_was_let_through_is_queued_when_the_client_wants_a_person() {
    for (command, before) in [("make", "allow"), ("ls", "pass")] {
        let sandbox = sandbox();
        assert_eq!(sandbox.propose("a", command).decision(), before);
        assert_eq!(sandbox.hook(&["--ask", "wait"], &sandbox.dialog_event(command)).decision(), "pass");

        let hook = sandbox.open_dialog("a", command);
        sandbox.run(&["deny", "a"]).ok();
        assert_eq!(hook.finish().decision(), "deny");
        assert_eq!(sandbox.audited("a", &["effect", "reason_code"]), json!(["deny", "host_asks"]));
    }
}

#[test]
fn a_call_that_was_never_seen_is_judged_afresh() {
    let sandbox = sandbox();
    let at_dialog = |command| sandbox.start_hook(DIALOG, &sandbox.dialog_event(command));
    let allowed = at_dialog("make").finish().json();
    let expected = json!({ "behavior": "allow", "updatedInput": { "command": "make" } });
    assert_eq!(allowed["hookSpecificOutput"]["decision"], expected);
    assert_eq!(at_dialog("rm x").finish().decision(), "deny");
    assert_eq!(at_dialog("ls").finish().decision(), "pass");

    let hook = at_dialog("git push");
    let made_id = sandbox.await_pending(1)[0]["tool_use_id"].as_str().unwrap().to_owned();
    sandbox.run(&["approve", &made_id]).ok();
    assert_eq!(hook.finish().decision(), "allow");
    sandbox.report_run("real", "git push");
    assert_eq!(sandbox.audited(&made_id, &["ran", "remark"]), json!([true, null]));
}

#[test]
fn an_approval_is_no_use_to_another_session_agent_or_folder() {
    for field in ["session_id", "agent_id", "cwd"] {
        let sandbox = sandbox();
        sandbox.propose("a", "git push").ok();
        sandbox.run(&["approve", "a"]).ok();
        let other = with(sandbox.dialog_event("git push"), field, sandbox.home.to_str());
        let reply = sandbox.hook(&["--ask", "dialog", "--max-wait", "1s"], &other);
        assert!(reply.reason().contains("approval_expired"), "{field}: {reply:?}");
    }
}

#[test]
fn in_plan_mode_the_queue_can_deny_but_not_allow() {
    for (verb, expected) in [("approve", "pass"), ("deny", "deny")] {
        let sandbox = sandbox();
        let planning = |command| with(sandbox.dialog_event(command), "permission_mode", "plan");
        assert_eq!(sandbox.hook(DIALOG, &planning("make")).decision(), "pass");

        sandbox.propose("a", "git push").ok();
        let hook = sandbox.start_hook(DIALOG, &planning("git push"));
        sandbox.run(&[verb, "a"]).ok();
        assert_eq!(hook.finish().decision(), expected);
    }
}

#[test]
fn a_question_to_the_user_is_never_queued() {
    let sandbox = sandbox();
    for tool in ["AskUserQuestion", "ExitPlanMode"] {
        for event in ["PreToolUse", "PermissionRequest"] {
            sandbox.report(&sandbox.event(event, tool, tool, json!({})));
        }
        sandbox.report(&sandbox.event("PostToolUse", tool, tool, json!({ "answers": {} })));
        assert_eq!(sandbox.audited(tool, &["approval_id", "ran", "remark"]), json!([null, true, null]));
    }
}

#[test]
fn a_skills_command_has_no_dialog_and_gets_no_updated_input() {
    let sandbox = sandbox();
    let skill =
        |id, command| sandbox.start_hook(DIALOG, &sandbox.shell_event("PreSkillShellCommand", id, command));
    assert_eq!(skill("a", "rm x").finish().decision(), "deny");

    let hook = skill("b", "git push");
    sandbox.await_pending(1);
    sandbox.run(&["approve", "b"]).ok();
    for reply in [hook.finish(), skill("c", "make").finish()] {
        assert_eq!(reply.decision(), "allow");
        assert_eq!(reply.json()["hookSpecificOutput"].get("updatedInput"), None);
    }
}

#[test]
fn a_subagents_hook_makes_way_for_the_dialog_only_if_that_is_hidden_and_the_queue_unwatched() {
    let (watched, foreground, neither) = (sandbox(), sandbox(), sandbox());
    let _follower = Running::start(&mut watched.command(&["pending", "--follow"]), "");
    foreground.report(&foreground.event("PreToolUse", "agent", "Agent", json!({})));
    let [first, second, last] = [&watched, &foreground, &neither].map(|sandbox| {
        sandbox.hook(DIALOG, &with(sandbox.bash("a", "git push"), "agent_id", "helper")).ok();
        let hook = sandbox.start_hook(DIALOG, &with(sandbox.dialog_event("git push"), "agent_id", "helper"));
        eventually(|| sandbox.is_awaited("a").then_some(()));
        hook
    });
    assert_eq!(last.finish().decision(), "pass");
    assert_eq!(neither.status("a"), "pending");
    // These have waited for longer.
    for (sandbox, hook) in [(&watched, first), (&foreground, second)] {
        sandbox.run(&["approve", "a"]).ok();
        assert_eq!(hook.finish().decision(), "allow");
    }
}
