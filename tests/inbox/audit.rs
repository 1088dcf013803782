use serde_json::json;

use super::{database, ids, policy, present, run, select};
use crate::support::Sandbox;

#[test]
fn filters_select_alone_and_together() {
    let sandbox = Sandbox::with_policy(policy());
    run(&sandbox, "ls", r#"ls "100%_done""#);
    present(&sandbox, &sandbox.event("PreToolUse", "search", "mcp__docs__search", json!({ "q": "Done" })));
    run(&sandbox, "rm", "A_TOKEN=hunter2 rm -r done");
    present(&sandbox, &sandbox.event("PreToolUse", "merge", "mcp__git__merge", json!({})));
    for (id, folder) in [("shop", "shop"), ("old-shop", "old/shop")] {
        let mut event = sandbox.event("PreToolUse", id, "mcp__docs__read", json!({}));
        let project =
            sandbox.write(format!("../{folder}/.git"), "").parent().unwrap().canonicalize().unwrap();
        (event["cwd"], event["session_id"]) = (json!(project), json!("other"));
        present(&sandbox, &event);
    }
    for (filter, expected) in [
        ("--limit 2", "old-shop shop"),
        ("--tool Bash", "rm ls"),
        ("--tool mcp__*", "old-shop shop merge search"),
        ("--tool {Bash,*merge}", "merge rm ls"),
        ("--tool mcp__* --effect allow --session session", "search"),
        ("--tool mcp__* --project shop --limit 1", "old-shop"),
        ("--tool Nothing*", ""),
        ("--tool Bash --effect ask", ""),
        ("--project .", "merge rm search ls"),
        ("--project shop", "old-shop shop"),
        ("--project ../shop/", "shop"),
        ("--project hop", ""),
        ("--rule no-rm --since 1h", "rm"),
        ("--since 2999-01-01", ""),
        ("--search done", "rm search ls"),
        ("--search done --tool * --effect allow", "search ls"),
        ("--search -r", "rm"),
        (r#"--search "100%_"#, "ls"),
        ("--search 1%d", ""),
        ("--search d_ne", ""),
        ("--search hunter2", ""),
        ("--session '--", ""),
    ] {
        let args: Vec<_> = ["audit"].into_iter().chain(filter.split(' ')).collect();
        assert_eq!(ids(&sandbox, &args).join(" "), expected, "{filter}");
    }
    sandbox.run(&["audit", "--tool", "mcp__["]).fails(2, &["no valid glob"]);
}

#[test]
fn a_glob_may_match_more_tools_than_a_query_has_terms() {
    let sandbox = Sandbox::with_policy(policy());
    run(&sandbox, "call", "ls");
    let copy = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
        INSERT INTO calls (id, at, host, session_id, agent_id, tool_use_id, tool, external, fingerprint, cwd, project, stage, effect, enforced, input)
        SELECT id + i, at, host, session_id, agent_id, i, 'tool' || i, 1, fingerprint, cwd, project, stage, effect, 1, input FROM calls, n";
    database(&sandbox).execute_batch(copy).unwrap();
    let expected: Vec<_> = (1..=600).rev().map(|id| id.to_string()).collect();
    assert_eq!(ids(&sandbox, &["audit", "--tool", "tool*", "--effect", "allow"]), expected);
}

#[test]
fn stats_count_outcomes_and_rules_and_time_the_answers() {
    let sandbox = Sandbox::with_policy(policy());
    assert_eq!(sandbox.run(&["audit", "--stats"]).ok().stdout, "No call matches.\n");
    for (id, command) in [("a", "rm x"), ("b", "rm y"), ("c", "ls"), ("open", "make")] {
        run(&sandbox, id, command);
    }
    for (id, seconds) in [("quick", 2), ("slow", 600), ("usual", 30)] {
        run(&sandbox, id, "make");
        sandbox.run(&["deny", id]).ok();
        let backdate = "UPDATE requests SET created_at = (SELECT decided_at FROM decisions WHERE approval_id = id) - ? WHERE tool_use_id = ?";
        database(&sandbox).execute(backdate, (seconds * 1000, id)).unwrap();
    }
    let expected = json!({
        "calls": 7,
        "effects": { "allow": 1, "ask": 1, "deny": 5 },
        "requests": { "pending": 1, "denied": 3 },
        "rules": [{ "rule_id": null, "calls": 4 }, { "rule_id": "no-rm", "calls": 2 }, { "rule_id": "listing", "calls": 1 }],
        "time_to_answer": { "answers": 3, "median_ms": 30_000, "p90_ms": 600_000, "longest_ms": 600_000 },
    });
    assert_eq!(sandbox.records(&["audit", "--stats"]), [expected]);
    assert_eq!(sandbox.records(&["audit", "--stats", "--rule", "no-rm"])[0]["calls"], 2);
    insta::assert_snapshot!(sandbox.run(&["audit", "--stats"]).ok().stdout);
}

#[test]
fn the_views_show_a_lapse_before_askgate_has_written_it_down() {
    let sandbox = Sandbox::with_policy(policy());
    run(&sandbox, "open", "make");
    run(&sandbox, "lapses", "make");
    let age = "DROP TRIGGER request_is_fixed;
        UPDATE requests SET expires_at = created_at - 1 WHERE tool_use_id = 'lapses'";
    database(&sandbox).execute_batch(age).unwrap();
    let query = "SELECT concat_ws(' ', tool_use_id, status, effect, reason_code) FROM audit JOIN approvals USING (approval_id) ORDER BY 1";
    let expected = ["lapses expired deny approval_expired", "open pending ask default"];
    assert_eq!(select(&sandbox, query), expected);
    assert_eq!(select(&sandbox, "SELECT status FROM requests"), ["pending"; 2]);
    assert_eq!(ids(&sandbox, &["pending"]), ["open"]);
    assert_eq!(select(&sandbox, query), expected);
}
