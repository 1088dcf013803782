use serde_json::{Value, json};

use super::{database, ids, policy, run, select};
use crate::support::Sandbox;

pub fn age(sandbox: &Sandbox, id: &str, days: i64) {
    let db = database(sandbox);
    for change in ["calls SET at = at", "requests SET created_at = created_at"] {
        db.execute(&format!("UPDATE {change} - ? * 86400000 WHERE tool_use_id = ?"), (days, id)).unwrap();
    }
}

fn prune(sandbox: &Sandbox, older_than: &str) -> Value {
    sandbox.records(&["audit", "prune", "--older-than", older_than]).remove(0)
}

#[test]
fn a_recent_call_leaves_the_audit_and_keeps_its_answer() {
    let sandbox = Sandbox::with_policy(policy());
    run(&sandbox, "ran", "ls");
    sandbox.hook(&[], &sandbox.event("PostToolUse", "ran", "Bash", json!({ "command": "ls" }))).ok();
    run(&sandbox, "refused", "make");
    sandbox.run(&["deny", "refused", "--message", "Not now."]).ok();
    run(&sandbox, "today", "ls");
    age(&sandbox, "ran", 6);
    age(&sandbox, "refused", 6);

    assert_eq!(prune(&sandbox, "1d"), json!({ "deleted": 0, "guarded": 2 }));
    assert_eq!(prune(&sandbox, "1d"), json!({ "deleted": 0, "guarded": 0 }));
    for filter in [&["audit"][..], &["audit", "--tool", "Bash", "--limit", "2"]] {
        assert_eq!(ids(&sandbox, filter), ["today"]);
    }
    assert_eq!(select(&sandbox, "SELECT tool_use_id FROM audit"), ["today"]);
    let again = |id, command| sandbox.hook(&["--ask", "wait"], &sandbox.bash(id, command)).reason();
    assert!(again("ran", "ls").contains("already_executed"));
    assert!(again("refused", "make").contains("Not now."));
}

#[test]
fn an_old_call_goes_with_its_request_and_decision_unless_that_is_open() {
    let sandbox = Sandbox::with_policy(policy());
    for id in ["denied", "pending", "unspent"] {
        run(&sandbox, id, "make");
    }
    sandbox.run(&["deny", "denied"]).ok();
    sandbox.run(&["approve", "unspent"]).ok();
    for id in ["denied", "pending", "unspent"] {
        age(&sandbox, id, 8);
    }
    assert_eq!(prune(&sandbox, "9d"), json!({ "deleted": 0, "guarded": 0 }));
    assert_eq!(prune(&sandbox, "0s"), json!({ "deleted": 1, "guarded": 0 }));
    assert_eq!(ids(&sandbox, &["audit"]), ["unspent", "pending"]);
    assert_eq!(select(&sandbox, "SELECT status FROM requests ORDER BY 1"), ["approved", "pending"]);
    assert_eq!(select(&sandbox, "SELECT decision FROM decisions"), ["allow"]);
}

#[test]
fn pruning_goes_on_past_its_first_batch() {
    let sandbox = Sandbox::with_policy(policy());
    run(&sandbox, "today", "ls");
    let copy = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
        INSERT INTO calls (id, at, host, session_id, agent_id, tool_use_id, tool, external, fingerprint, cwd, project, stage, effect, enforced, input)
        SELECT i, 0, host, session_id, agent_id, i, tool, 0, fingerprint, cwd, project, stage, effect, 1, input FROM calls, n";
    database(&sandbox).execute_batch(copy).unwrap();
    assert_eq!(prune(&sandbox, "30d"), json!({ "deleted": 2500, "guarded": 0 }));
    assert_eq!(select(&sandbox, "SELECT tool_use_id FROM calls"), ["today"]);
}

#[test]
fn a_doubtful_command_prunes_nothing() {
    let sandbox = Sandbox::with_policy(policy());
    run(&sandbox, "call", "ls");
    sandbox.run(&["audit", "prune"]).fails(2, &["--older-than"]);
    sandbox.run(&["audit", "prune", "--older-than", "30"]).fails(2, &["is no time"]);
    sandbox.run(&["audit", "prune", "--older-than", "2999-01-01"]).fails(1, &["has not come yet"]);
    sandbox.run(&["audit", "--tool", "Read", "prune", "--older-than", "0s"]).fails(2, &["prune"]);
    assert_eq!(ids(&sandbox, &["audit"]), ["call"]);
}

#[test]
fn an_age_that_may_mean_months_is_not_taken_for_minutes() {
    Sandbox::with_policy(policy())
        .run(&["audit", "prune", "--older-than", "6M"])
        .fails(2, &["minutes or months"]);
}
