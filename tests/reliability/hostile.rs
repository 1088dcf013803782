//! A full disk, and a clock that is set back.

use serde_json::Value;

use super::{intact, sandbox};
use crate::support::{BINARY, Output, Running, Sandbox};

/// Runs askgate where no file may grow past `blocks`: a full disk that any user can have.
fn cramped(sandbox: &Sandbox, blocks: u32, args: &[&str], event: &Value) -> Output {
    let mut shell = sandbox.program("/bin/sh");
    shell.args(["-c", r#"ulimit -f "$0" && exec "$@""#, &blocks.to_string(), BINARY]).args(args);
    Running::start(&mut shell, event.to_string()).finish()
}

#[test]
fn on_a_full_disk_a_call_is_recorded_or_blocked() {
    let sandbox = sandbox();
    let mut allowed = Vec::new();
    for blocks in (0..400).step_by(16).chain([20_000]) {
        let output = cramped(&sandbox, blocks, &["hook"], &sandbox.bash(&blocks.to_string(), "ls"));
        if output.stdout.is_empty() {
            output.fails(2, &["askgate.db"]);
        } else {
            assert_eq!(output.decision(), "allow");
            allowed.push(blocks.to_string());
        }
    }
    assert!(!allowed.contains(&"0".to_owned()) && allowed.contains(&"20000".to_owned()), "{allowed:?}");
    intact(&sandbox);
    let audit = sandbox.records(&["audit"]);
    assert_eq!(
        audit.iter().rev().map(|record| record["tool_use_id"].as_str().unwrap()).collect::<Vec<_>>(),
        allowed
    );
}

#[test]
fn an_approval_that_cannot_be_marked_as_spent_allows_nothing_and_is_kept() {
    let sandbox = sandbox();
    let call = sandbox.bash("1", "deploy");
    sandbox.hook(&["--ask", "dialog"], &call).ok();
    sandbox.run(&["approve", "1"]).ok();
    assert_eq!(cramped(&sandbox, 0, &["hook"], &call).fails(2, &["make room"]).stdout, "");
    assert_eq!(sandbox.hook(&[], &call).decision(), "allow");
}

/// To askgate, moving all that is on record an hour ahead is the same as setting the clock back.
fn set_clock_back(sandbox: &Sandbox) {
    let shift = "DROP TRIGGER request_is_fixed;
        UPDATE requests SET created_at = created_at + 3600000, expires_at = expires_at + 3600000, call = call + 3600000000;
        UPDATE calls SET at = at + 3600000, id = id + 3600000000";
    intact(sandbox).execute_batch(shift).unwrap();
}

#[test]
fn a_clock_set_back_revives_nothing_and_prolongs_nothing() {
    let sandbox = sandbox();
    let call = |id| sandbox.bash(id, "deploy");
    sandbox.hook(&["--max-wait", "1ms"], &call("expired")).ok();
    for id in ["pending", "approved", "spent"] {
        sandbox.hook(&["--ask", "dialog"], &call(id)).ok();
    }
    sandbox.run(&["approve", "approved", "spent"]).ok();
    assert_eq!(sandbox.hook(&[], &call("spent")).decision(), "allow");

    set_clock_back(&sandbox);
    sandbox.run(&["approve", "pending"]).fails(1, &["expired"]);
    for id in ["expired", "pending", "approved", "spent"] {
        assert_eq!(sandbox.hook(&[], &call(id)).decision(), "deny", "{id}");
    }
    assert_eq!(sandbox.hook(&[], &sandbox.bash("later", "ls")).decision(), "allow");
    assert_eq!(sandbox.records(&["audit"])[0]["tool_use_id"], "later");
}
