use serde_json::{Value, json};

use super::{age, away, away_in_repository, call, park, parked, parked_as, sandbox, send, with};
use crate::support::{Running, Sandbox, hold};

fn status(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.records(&["show", id])[0]["status"].clone()
}

/// Checks that the call waits for a person, and ends its request without an answer.
#[track_caller]
fn assert_waits(sandbox: &Sandbox, event: &Value) {
    let mut hook = sandbox.start_hook(&[], event);
    sandbox.await_pending(1);
    hook.signal(nix::sys::signal::Signal::SIGTERM);
    assert!(hook.finish().reason().contains("cancelled"));
}

#[test]
fn a_session_waits_once_and_again_after_any_answer() {
    let sandbox = sandbox();
    assert!(send(&sandbox, "hasty").reason().starts_with("Nobody answered in time"));
    let later = send(&sandbox, "frob");
    assert!(
        later.reason().starts_with("The user is away") && later.reason().contains("Go on with other work")
    );
    assert_eq!(status(&sandbox, &parked_as(&later)), "expired");
    assert_eq!(send(&sandbox, "ls").decision(), "allow");
    assert_waits(&sandbox, &with(call(&sandbox, "frob"), "session_id", "other"));

    // A call with a dialog asks there, since the person may well be looking.
    let at_dialog = hold(&sandbox, "session", "make");
    park(&sandbox, "frob twice");
    sandbox.run(&["deny", &at_dialog]).ok();
    assert_waits(&sandbox, &call(&sandbox, "frob thrice"));
}

#[test]
fn away_parks_what_waits_and_what_comes_until_it_ends() {
    let sandbox = sandbox();
    let waiting = sandbox.start_hook(&[], &call(&sandbox, "frob"));
    sandbox.await_pending(1);
    assert!(sandbox.run(&["away", "8h"]).ok().stdout.contains("Parked 1 waiting request."));
    let first = parked_as(&waiting.finish());
    let second = parked_as(&sandbox.hook(&["--ask", "dialog"], &call(&sandbox, "make")));
    assert_eq!(parked(&sandbox), [first.clone(), second]);
    assert!(sandbox.run(&["pending"]).ok().stdout.starts_with("PARKED"));
    assert!(sandbox.records(&["pending"]).is_empty());

    sandbox.run(&["deny", &first]).ok();
    park(&sandbox, "frob after an answer");
    age(&sandbox, 8);
    assert_waits(&sandbox, &call(&sandbox, "frob in the morning"));
    sandbox.run(&["away"]).ok();
    assert!(sandbox.run(&["away", "--end"]).ok().stdout.contains("Answer 2 parked requests"));
    assert_waits(&sandbox, &call(&sandbox, "frob once back"));
    sandbox.run(&["away", "soon"]).fails(2, &["is no duration"]);
}

#[test]
fn a_repeated_call_is_one_request() {
    let sandbox = away();
    let id = park(&sandbox, "frob");
    let reworded =
        with(call(&sandbox, ""), "tool_input", json!({ "command": "frob", "description": "Try again" }));
    assert_eq!([park(&sandbox, "frob"), parked_as(&sandbox.hook(&[], &reworded))], [id.clone(), id.clone()]);
    assert_eq!((parked(&sandbox), sandbox.records(&["audit", "--expired"]).len()), (vec![id], 3));

    // With the person back it waits, in the parked request's place.
    sandbox.run(&["away", "--end"]).ok();
    let twins = [(); 2].map(|()| sandbox.start_hook(&[], &call(&sandbox, "frob")));
    sandbox.await_pending(2);
    assert!(parked(&sandbox).is_empty());
    sandbox.run(&["away"]).ok();
    assert_eq!(twins.map(|twin| twin.finish().decision()), ["deny", "deny"]);
    assert_eq!(parked(&sandbox).len(), 1);
}

#[test]
fn a_late_approval_runs_that_very_call_once() {
    let sandbox = away();
    let id = park(&sandbox, "frob");
    assert!(sandbox.run(&["approve", &id]).ok().stderr.contains("askgate resume session"));
    assert_eq!(status(&sandbox, &id), "expired");
    sandbox.run(&["deny", &id]).fails(1, &["already settled: approved late by user:"]);

    let others = [
        ("tool_input", json!({ "command": "frob", "run_in_background": true })),
        ("tool_input", json!({ "command": "frob " })),
        ("cwd", json!(sandbox.home)),
        ("session_id", json!("other")),
    ];
    for (field, value) in others {
        assert_ne!(parked_as(&sandbox.hook(&[], &with(call(&sandbox, "frob"), field, value))), id, "{field}");
    }
    let racing: Vec<Running> = (0..4).map(|_| sandbox.start_hook(&[], &call(&sandbox, "frob"))).collect();
    let mut decisions: Vec<String> = racing.into_iter().map(|hook| hook.finish().decision()).collect();
    decisions.sort();
    assert_eq!(decisions, ["allow", "deny", "deny", "deny"]);
    let ran = &sandbox.records(&["audit", "--effect", "allow"])[0];
    assert!(
        ran["reason_code"] == "answered_late" && ran["actor"].as_str().unwrap().starts_with("user:"),
        "{ran}"
    );
}

#[test]
fn a_late_approval_also_serves_the_same_id_and_opens_no_dialog() {
    let sandbox = away();
    let event = call(&sandbox, "frob");
    let id = parked_as(&sandbox.hook(&[], &event));
    sandbox.run(&["approve", &id]).ok();
    assert_eq!(sandbox.hook(&["--ask", "dialog"], &event).decision(), "allow");
    assert!(sandbox.hook(&[], &event).reason().contains("already_executed"));
}

#[test]
fn a_late_denial_reaches_the_model_with_its_message() {
    let sandbox = away();
    sandbox.run(&["deny", &park(&sandbox, "frob"), "-m", "Use a branch."]).ok();
    assert_eq!(
        send(&sandbox, "frob").reason(),
        "A person refused this call (answered_late). Do not retry it. Use a branch."
    );
}

#[test]
fn a_changed_script_or_a_larger_loss_asks_again() {
    let sandbox = away_in_repository();
    for (line, file) in [("sh deploy.sh", "deploy.sh"), ("rm -r notes", "notes/new")] {
        sandbox.write("deploy.sh", "frob staging\n");
        sandbox.write("notes/old", "text");
        let id = park(&sandbox, line);
        sandbox.run(&["approve", &id]).ok();
        sandbox.write(file, "frob production\n");
        assert_ne!(park(&sandbox, line), id, "{line}");
    }
    assert_eq!(sandbox.records(&["resume"])[0]["approved"], json!([]));
}

#[test]
fn a_late_approval_overturns_no_deny_and_lapses_after_a_day() {
    let sandbox = away();
    let [_, _, unanswered] = ["frob", "make", "other"].map(|line| park(&sandbox, line));
    parked(&sandbox)[..2].iter().for_each(|id| drop(sandbox.run(&["approve", id]).ok()));
    sandbox.set_policy(
        json!({ "version": 2, "rules": [{ "id": "frozen", "effect": "deny", "command": "frob" }] }),
    );
    assert!(send(&sandbox, "frob").reason().starts_with("Denied by rule frozen"));
    age(&sandbox, 24);
    park(&sandbox, "make");
    assert!(parked(&sandbox).contains(&unanswered));
    age(&sandbox, 48);
    sandbox.run(&["approve", &unanswered]).fails(1, &["already settled: expired"]);
}

#[test]
fn a_call_that_ran_under_a_grant_leaves_no_approval_behind() {
    let sandbox = away();
    let [id, alike] = ["frob list a", "frob list b"].map(|line| park(&sandbox, line));
    assert!(
        sandbox
            .run(&["approve", &id, "--for", "session"])
            .ok()
            .stdout
            .contains(&format!("Also approved {alike}"))
    );
    let event = call(&sandbox, "frob list a");
    assert_eq!(sandbox.hook(&[], &event).decision(), "allow");
    sandbox.hook(&[], &with(event, "hook_event_name", "PostToolUse")).ok();
    sandbox.run(&["grants", "revoke", sandbox.records(&["grants"])[0]["id"].as_str().unwrap()]).ok();
    assert_ne!(park(&sandbox, "frob list a"), id);
}

#[test]
fn pruning_leaves_a_parked_request_whole() {
    let sandbox = away();
    let id = park(&sandbox, "frob");
    sandbox.run(&["audit", "prune", "--older-than", "0s"]).ok();
    assert_eq!(sandbox.records(&["audit"]).len(), 1);
    sandbox.run(&["approve", &id]).ok();
    assert_eq!(send(&sandbox, "frob").decision(), "allow");
}

#[test]
fn an_app_without_sessions_is_never_taken_to_be_away() {
    let sandbox = sandbox();
    for id in ["first", "second"] {
        let question = json!({ "id": id, "name": "Bash", "input": { "command": format!("hasty {id}") } });
        let reply =
            Running::start(&mut sandbox.command(&["can-use-tool"]), question.to_string()).finish().json();
        assert!(reply["message"].as_str().unwrap().starts_with("Nobody answered in time"), "{reply}");
    }
}

#[test]
fn a_request_says_that_its_agent_has_gone_before_it_is_answered() {
    let sandbox = sandbox();
    let says_so = |args: &[&str]| sandbox.run(args).ok().stdout.contains("its agent has gone");
    let hook = sandbox.start_hook(&[], &sandbox.bash("killed", "frob"));
    sandbox.await_pending(1);
    hold(&sandbox, "session", "make");
    assert!(!says_so(&["pending"]) && !says_so(&["show", "killed"]));
    drop(hook);
    assert!(says_so(&["pending"]) && says_so(&["show", "killed"]));
}

#[test]
fn a_session_can_neither_leave_nor_resume_nor_approve_its_own_parked_call() {
    let sandbox = away();
    let id = park(&sandbox, "frob");
    for args in
        [&["away"][..], &["away", "--end"], &["resume"], &["resume", "session", "--print"], &["approve", &id]]
    {
        assert_eq!(sandbox.effect_of(&format!("askgate {}", args.join(" "))), "deny", "{args:?}");
        let mut inside = sandbox.command(args);
        inside.env("CLAUDECODE", "1").env("CLAUDE_CODE_SESSION_ID", "session");
        Running::start(&mut inside, "").finish().fails(1, &["a session cannot"]);
    }
}

#[test]
fn a_late_answer_to_a_push_holds_for_its_commit_and_its_remote_only() {
    for (change, expected) in [
        ("true", "allow"),
        ("git commit -q --amend -m other", "deny"),
        ("git remote set-url origin https://example.com/other.git", "deny"),
    ] {
        let sandbox = away().cloned();
        sandbox.commit("a.rs");
        sandbox.run(&["approve", &park(&sandbox, "git push origin topic")]).ok();
        sandbox.sh(change);
        assert_eq!(send(&sandbox, "git push origin topic").decision(), expected, "{change}");
    }
}

#[test]
fn a_late_answer_sends_no_file_or_tag_that_was_made_after_it() {
    let commits = "git add -A && git commit -qm work && git push origin topic";
    let builds = "echo dist >> .git/info/exclude && mkdir dist && echo new > dist/index.js";
    for (line, change, expected) in [
        (commits, "true", "allow"),
        (commits, "echo new > later.rs", "deny"),
        (commits, builds, "allow"),
        ("npm publish", "true", "allow"),
        ("npm publish", "echo changed > a.rs", "deny"),
        ("npm publish", builds, "deny"),
        ("git push origin topic && npm publish", builds, "deny"),
        ("git push origin topic", "echo new > later.rs", "allow"),
        ("git push --follow-tags origin topic", "git tag v3", "deny"),
    ] {
        let sandbox = Sandbox::new().cloned();
        sandbox.run(&["away"]).ok();
        sandbox.commit("a.rs");
        sandbox.run(&["approve", &park(&sandbox, line)]).ok();
        sandbox.sh(change);
        assert_eq!(send(&sandbox, line).decision(), expected, "{line}, after {change}");
    }
}

#[test]
fn a_late_approval_is_spent_by_a_run_under_a_grant_with_another_description() {
    let sandbox = away();
    let described = |words: &str| {
        let mut event = call(&sandbox, "deploy now");
        event["tool_input"]["description"] = words.into();
        event
    };
    sandbox.run(&["approve", &parked_as(&sandbox.hook(&[], &described("a"))), "--for", "session"]).ok();
    let again = described("b");
    assert_eq!(sandbox.hook(&[], &again).decision(), "allow");
    sandbox.hook(&[], &with(again, "hook_event_name", "PostToolUse")).ok();
    assert_eq!(sandbox.records(&["resume"]), Vec::<Value>::new());
}

#[test]
fn a_push_that_cannot_be_pinned_is_one_request_and_asks_again_after_an_approval() {
    let (sandbox, line) = (away().cloned(), "git push origin $(cat branch)");
    let id = park(&sandbox, line);
    assert_eq!(park(&sandbox, line), id);
    sandbox.run(&["approve", &id]).ok();
    assert_ne!(park(&sandbox, line), id);
}
