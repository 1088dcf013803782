//! What each release wrote opens whole in this one.
//!
//! A folder holds a release's policy and database, and the records that it printed from them. None is ever edited.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::intact;
use crate::support::Sandbox;

/// A sandbox with the release's files, and the folder that they came from.
fn with_files_of(release: &str) -> (Sandbox, impl Fn(&str) -> Vec<Value>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reliability/released").join(release);
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.policy(), fs::read(folder.join("policy.json")).unwrap());
    sandbox.write(sandbox.db(), fs::read(folder.join("askgate.db")).unwrap());
    let printed = move |file: &str| {
        fs::read_to_string(folder.join(file))
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    };
    (sandbox, printed)
}

/// A later release may add fields.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value) {
    then.as_object()
        .unwrap()
        .iter()
        .for_each(|(field, value)| assert_eq!(now[field], *value, "{field} of {then}"));
}

#[test]
fn the_database_of_0_1_0_keeps_its_records_and_its_promises() {
    let (sandbox, printed) = with_files_of("0.1.0");
    let (audit, then) = (sandbox.records(&["audit"]), printed("audit.jsonl"));
    assert_eq!(audit.len(), then.len());
    audit.iter().zip(&then).for_each(|(now, then)| assert_keeps(now, then));
    for request in printed("requests.jsonl") {
        assert_keeps(&sandbox.records(&["show", request["id"].as_str().unwrap()])[0], &request);
    }

    let again = |id, tool, input| {
        let mut event = sandbox.event("PreToolUse", id, tool, input);
        event["cwd"] = "/src/app".into();
        sandbox.hook(&[], &event).reason()
    };
    assert!(again("approved", "Bash", json!({ "command": "git push" })).contains("already_executed"));
    assert!(again("finished", "Bash", json!({ "command": "git status" })).contains("already_executed"));
    assert!(again("denied", "Bash", json!({ "command": "git push" })).ends_with("Not today."));
    assert!(again("new", "mcp__docs__search", json!({ "query": 1 })).contains("schema_invalid"));
    intact(&sandbox);
}

#[test]
fn the_policy_of_0_1_0_passes_its_own_tests() {
    let (sandbox, _) = with_files_of("0.1.0");
    sandbox.run(&["policy", "test"]).ok();
}
