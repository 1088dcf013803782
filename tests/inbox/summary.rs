//! The morning after: `audit --summary`, and the filters that go with it.

use serde_json::{Value, json};

use super::grants::decide;
use crate::support::{Sandbox, hold};

/// Session `a` ran one call, had two denied and had two expire, of which only the first waited. Session `b` had one approved and one refused.
fn weekend() -> Sandbox {
    let sandbox = Sandbox::with_rules(json!([
        { "id": "listing", "effect": "allow", "command": "ls" },
        { "id": "no-rm", "effect": "deny", "command": "rm", "reason_code": "destructive" },
        { "id": "hasty", "effect": "ask", "command": "frob logs", "expires_after": "50ms" },
    ]));
    let transcript = sandbox.write(
        "../a.jsonl",
        json!({ "type": "user", "message": { "content": "Mend it,\nwith API_KEY=hunter2" } }).to_string(),
    );
    for (id, line) in ["ls", "rm x", "rm x", "frob logs -n 1", "frob logs -n 2"].into_iter().enumerate() {
        let mut event = sandbox.bash(&format!("a{id}"), line);
        (event["session_id"], event["transcript_path"]) = ("a".into(), json!(transcript));
        if sandbox.hook(&["--ask", "wait"], &event).decision() == "allow" {
            event["hook_event_name"] = "PostToolUse".into();
            sandbox.hook(&[], &event).ok();
        }
    }
    sandbox.run(&["approve", &hold(&sandbox, "b", "frob list")]).ok();
    sandbox.run(&["deny", &hold(&sandbox, "b", "frob login --password hunter2")]).ok();
    sandbox
}

fn commands(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    sandbox
        .records(&[&["audit"], flags].concat())
        .iter()
        .map(|record| record["input"]["command"].clone())
        .collect()
}

#[test]
fn the_summary_counts_each_session_and_its_command_stops_the_prompts() {
    let sandbox = weekend();
    let summary = sandbox.records(&["audit", "--summary"]).remove(0);
    let counts = |session: &Value| {
        ["calls", "ran", "asked", "denied", "expired"].map(|count| session[count].as_u64().unwrap())
    };
    assert_eq!([1, 0].map(|place| counts(&summary["sessions"][place])), [[5, 1, 2, 2, 2], [2, 0, 2, 1, 0]]);
    assert_eq!(summary["sessions"][1]["title"], "Mend it, with API_KEY=***");
    let costliest = &summary["kinds"][0];
    assert_eq!((&costliest["prompts"], &costliest["waited_ms"]), (&json!(2), &json!(50)));

    let screen = sandbox.run(&["audit", "--summary"]).ok().stdout;
    let command = costliest["command"].as_str().unwrap();
    assert!(
        [command, "denied ×2", "Bash frob logs -n 2"].iter().all(|part| screen.contains(part))
            && !screen.contains("hunter2"),
        "{screen}"
    );
    sandbox.run(&command.split(' ').skip(1).collect::<Vec<_>>()).ok();
    assert_eq!(decide(&sandbox, "a", "frob logs -n 3"), "allow");
    assert_eq!(sandbox.records(&["audit", "--summary"])[0]["kinds"].as_array().unwrap().len(), 2);
}

#[test]
fn calls_are_found_by_time_by_request_and_by_what_the_rule_column_shows() {
    let sandbox = weekend();
    assert_eq!(commands(&sandbox, &["--expired"]), ["frob logs -n 2", "frob logs -n 1"]);
    assert_eq!(
        commands(&sandbox, &["--asked", "--session", "b", "--effect", "deny"]),
        ["frob login --password ***"]
    );
    for (shown, count) in
        [("no-rm", 2), ("destructive", 2), ("no-rm (destructive)", 2), ("default", 2), ("no-rm (default)", 0)]
    {
        assert_eq!(commands(&sandbox, &["--rule", shown]).len(), count, "{shown}");
    }
    let second = sandbox.records(&["audit"])[5]["time"].as_str().unwrap().to_owned();
    assert_eq!(commands(&sandbox, &["--until", &second]), ["ls"]);
}

#[test]
fn a_project_takes_in_its_worktrees_even_when_they_are_gone() {
    let mut sandbox = weekend();
    sandbox.write(".git/worktrees/w/commondir", "../..");
    sandbox.write("../worktree/.git", format!("gitdir: {}/.git/worktrees/w", sandbox.project.display()));
    sandbox.write("../elsewhere/.git/HEAD", "");
    for folder in ["worktree", "elsewhere", "project"] {
        sandbox.project = sandbox.home.join(folder);
        decide(&sandbox, "c", &format!("rm {folder}"));
    }
    std::fs::remove_dir_all(sandbox.home.join("worktree")).unwrap();
    for named in [".", "project"] {
        assert_eq!(
            commands(&sandbox, &["--session", "c", "--project", named]),
            ["rm project", "rm worktree"]
        );
    }
    assert_eq!(commands(&sandbox, &["--project", "worktree"]), ["rm worktree"]);
}

#[test]
fn different_lines_of_code_count_together_and_have_no_cure() {
    let sandbox = Sandbox::new();
    for number in 0..3 {
        hold(&sandbox, "a", &format!("python3 - <<END\nprint({number})\nEND"));
    }
    let kinds = sandbox.records(&["audit", "--summary"])[0]["kinds"].clone();
    assert_eq!((&kinds[0]["prompts"], &kinds[0]["command"]), (&json!(3), &Value::Null), "{kinds}");
}

#[test]
fn a_session_is_found_by_the_short_id_that_the_summary_prints() {
    let (sandbox, id) = (Sandbox::new(), "42264fd2-8032-496a-81ae-244c3c25ea0f");
    for (session, line) in
        [(id, "ls a"), ("42264fd3-8032-496a-81ae-244c3c25ea0f", "ls b"), ("42264fd2-other", "ls c")]
    {
        decide(&sandbox, session, line);
    }
    assert!(sandbox.run(&["audit", "--summary"]).ok().stdout.contains("42264fd2 "));
    for named in ["42264fd2", id] {
        assert_eq!(commands(&sandbox, &["--session", named]), ["ls a"]);
    }
}
