//! The limits on the database's age and size, and on its log.

use std::io::Read;

use serde_json::{Value, json};

use super::prune::age;
use super::{database, ids, policy, policy_with, present, run, select};
use crate::support::{HOOK, Running, Sandbox, eventually};

const MEGABYTE: u64 = 1_000_000;

/// Runs what a hook leaves to a process of its own, and waits for it.
fn maintain(sandbox: &Sandbox) {
    let touch = "UPDATE calls SET wrote_back = NOT wrote_back WHERE id = (SELECT max(id) FROM calls)";
    database(sandbox).execute_batch(touch).unwrap();
    // It does nothing while another is at work. One that has run leaves a log of one page.
    eventually(|| {
        Running::start(sandbox.program(HOOK).arg("--maintain"), "").finish();
        (size_of(sandbox, "askgate.db-wal") < 2000).then_some(())
    });
}

fn size_of(sandbox: &Sandbox, file: &str) -> u64 {
    sandbox.db().with_file_name(file).metadata().map_or(0, |found| found.len())
}

/// With one call of 100 days ago, and one of 80.
fn with_old_calls(policy: Value) -> Sandbox {
    let sandbox = Sandbox::with_policy(policy);
    for id in ["100", "80"] {
        run(&sandbox, id, "ls");
    }
    maintain(&sandbox);
    for days in [100, 80] {
        age(&sandbox, &days.to_string(), days);
    }
    sandbox
}

#[test]
fn the_age_is_the_policys_and_by_default_90_days_in_a_new_database() {
    for (is_new, retention, kept) in [
        (true, Value::Null, &["80"][..]),
        (true, json!({ "age": "unlimited" }), &["80", "100"]),
        (true, json!({ "age": "30d" }), &[]),
        (false, Value::Null, &["80", "100"]),
        (false, json!({ "size": "1GB" }), &["80", "100"]),
        (false, json!({ "age": "90d" }), &["80"]),
        // A policy that cannot be read may have asked to keep all.
        (true, json!({ "age": "6M" }), &["80", "100"]),
    ] {
        let sandbox = with_old_calls(policy());
        if !is_new {
            database(&sandbox).execute_batch("PRAGMA application_id = 0").unwrap();
        }
        sandbox.set_policy(policy_with("retention", retention.clone()));
        maintain(&sandbox);
        maintain(&sandbox);
        assert_eq!(ids(&sandbox, &["audit"]), kept, "{is_new} {retention}");
    }
}

#[test]
fn a_project_sets_no_retention_even_when_trusted() {
    let sandbox = with_old_calls(policy());
    sandbox.write(".askgate/policy.json", json!({ "version": 1, "retention": { "age": "1d" } }).to_string());
    sandbox.run(&["policy", "trust"]).ok();
    maintain(&sandbox);
    assert_eq!(ids(&sandbox, &["audit"]), ["80"]);
}

#[test]
fn every_host_starts_the_maintenance() {
    let input = json!({ "command": format!("ls {}", "x".repeat(100_000)) });
    let event = json!({ "type": "agent.tool_use", "id": "new", "name": "bash", "input": input, "evaluated_permission": "ask" });
    let idle = json!({ "type": "session.status_idle", "id": "idle", "stop_reason": { "type": "requires_action", "event_ids": ["new"] } });
    for host in ["hook", "can-use-tool", "managed-agents"] {
        let sandbox = with_old_calls(policy());
        let (flags, stdin) = match host {
            "hook" => (&[][..], sandbox.event("PreToolUse", "new", "Bash", input.clone()).to_string()),
            "can-use-tool" => (&[][..], json!({ "id": "new", "name": "Bash", "input": input }).to_string()),
            _ => (&["--session", "s"][..], format!("{event}\n{idle}\n")),
        };
        Running::start(sandbox.command(&[host, "--ask", "deny"]).args(flags), stdin).finish().ok();
        eventually(|| (ids(&sandbox, &["audit"]) == ["new", "80"]).then_some(()));
    }
}

#[test]
fn the_file_stops_growing_and_open_requests_and_guards_survive() {
    let sandbox = Sandbox::with_policy(policy_with("retention", json!({ "size": "2MB" })));
    let large = |id: &str, tool| {
        sandbox.event("PreToolUse", id, tool, json!({ "id": id, "parts": vec!["x".repeat(1000); 50] }))
    };
    present(&sandbox, &large("open", "mcp__a__b"));
    run(&sandbox, "ran", "ls");
    sandbox.hook(&[], &sandbox.event("PostToolUse", "ran", "Bash", json!({ "command": "ls" }))).ok();

    // 6 MB in all, a third of it in settled requests.
    for round in 0..40 {
        present(&sandbox, &large(&format!("allowed{round}"), "mcp__docs__search"));
        present(&sandbox, &large(&format!("denied{round}"), "mcp__a__b"));
        sandbox.run(&["deny", &format!("denied{round}"), "-m", "Not now."]).ok();
        maintain(&sandbox);
    }
    assert!(size_of(&sandbox, "askgate.db") <= 2 * MEGABYTE, "{}", size_of(&sandbox, "askgate.db"));

    let kept = ids(&sandbox, &["audit"]);
    assert!(kept.len() > 15 && kept[0] == "denied39" && !kept.contains(&"ran".into()), "{kept:?}");
    assert_eq!(sandbox.records(&["pending"])[0]["input"], large("open", "")["tool_input"]);
    assert!(sandbox.hook(&[], &sandbox.bash("ran", "ls")).reason().contains("already_executed"));
    assert!(sandbox.hook(&[], &large("denied0", "mcp__a__b")).reason().contains("Not now."));
    assert_eq!(select(&sandbox, "PRAGMA integrity_check"), ["ok"]);
}

#[test]
fn a_stalled_reader_does_not_hold_the_log() {
    for args in [&["audit", "--json"][..], &["audit", "--follow", "--json", "--limit", "3000"]] {
        let sandbox = Sandbox::with_policy(policy());
        run(&sandbox, "0", "ls");
        // Far more than a pipe holds.
        let copy = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
            INSERT INTO calls (id, at, host, session_id, agent_id, tool_use_id, tool, external, fingerprint, cwd, project, stage, effect, enforced, input)
            SELECT id + i, at, host, session_id, agent_id, i, tool, 0, fingerprint, cwd, project, stage, effect, 1, input FROM calls, n";
        database(&sandbox).execute_batch(copy).unwrap();
        let mut reader = Running::start(&mut sandbox.command(args), "");
        reader.child().stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();

        maintain(&sandbox);
        assert!(size_of(&sandbox, "askgate.db-wal") < 2000 && reader.child().try_wait().unwrap().is_none());
        let all: Vec<String> = (0..1000).rev().map(|id| id.to_string()).collect();
        assert_eq!(ids(&sandbox, &["audit"]), all);
        assert_eq!(ids(&sandbox, &["audit", "--tool", "Bash", "--limit", "600"]), all[..600]);
    }
}
