//! What each release wrote opens whole in this one.
//!
//! A folder holds a release's policy and database, and the records that it printed from them. None is ever edited.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::intact;
use crate::support::Sandbox;

/// In milliseconds. A test moves the end of a grant or of a late answer here, since the real one has passed.
const YEAR_2100: i64 = 4_102_444_800_000;

fn folder_of(release: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reliability/released").join(release)
}

/// A sandbox with the release's files, and a reader for the records that the release printed.
fn with_files_of(release: &str) -> (Sandbox, impl Fn(&str) -> Vec<Value>) {
    let folder = folder_of(release);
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

/// `folder` is where the release's calls ran.
fn keeps_its_records_and_its_promises(release: &str, folder: &str) -> Sandbox {
    let (sandbox, printed) = with_files_of(release);
    let (audit, then) = (sandbox.records(&["audit"]), printed("audit.jsonl"));
    assert_eq!(audit.len(), then.len());
    audit.iter().zip(&then).for_each(|(now, then)| assert_keeps(now, then));
    for request in printed("requests.jsonl") {
        assert_keeps(&sandbox.records(&["show", request["id"].as_str().unwrap()])[0], &request);
    }

    let again = |id, tool, input| {
        let mut event = sandbox.event("PreToolUse", id, tool, input);
        event["cwd"] = folder.into();
        sandbox.hook(&[], &event).reason()
    };
    assert!(again("approved", "Bash", json!({ "command": "git push" })).contains("already_executed"));
    assert!(again("finished", "Bash", json!({ "command": "git status" })).contains("already_executed"));
    assert!(again("denied", "Bash", json!({ "command": "git push" })).ends_with("Not today."));
    assert!(again("new", "mcp__docs__search", json!({ "query": 1 })).contains("schema_invalid"));
    intact(&sandbox);
    sandbox
}

#[test]
fn the_database_of_0_1_0_opens_whole() {
    keeps_its_records_and_its_promises("0.1.0", "/src/app");
}

#[test]
fn the_database_of_0_2_0_opens_whole() {
    let sandbox = keeps_its_records_and_its_promises("0.2.0", "/mnt/app");
    assert!(sandbox.records(&["grants", "--all"])[0].to_string().contains("frobnicate check"));
    let mut event = sandbox.bash("later", "touch made");
    (event["session_id"], event["cwd"]) = ("codex".into(), "/mnt/app/sub".into());
    sandbox.hook(&["--agent", "codex", "--ask", "deny"], &event).ok();
    let record = sandbox.records(&["audit", "--limit", "1"]).remove(0);
    assert_eq!([&record["effect"], &record["project"]], ["allow", "/mnt/app"]);
    let trusted = intact(&sandbox)
        .query_row("SELECT repository FROM trusted_policies", [], |row| row.get::<_, String>(0));
    assert!(trusted.unwrap().starts_with("/mnt/app"));
}

#[test]
fn the_database_of_0_3_0_opens_whole() {
    keeps_its_records_and_its_promises("0.3.0", "/mnt/app");
}

#[test]
fn a_late_answer_of_0_3_0_releases_its_call_once() {
    let (sandbox, _) = with_files_of("0.3.0");
    let prolong = "UPDATE requests SET parked_until = ? WHERE parked_until NOT NULL";
    intact(&sandbox).execute(prolong, [YEAR_2100]).unwrap();
    let parked = sandbox.records(&["pending", "--parked"]);
    assert_eq!(parked.iter().map(|request| &request["tool_use_id"]).collect::<Vec<_>>(), ["parked"]);

    sandbox.run(&["away"]).ok();
    let again = |id| {
        let mut event = sandbox.event("PreToolUse", id, "mcp__wiki__publish", json!({ "page": "late" }));
        (event["session_id"], event["cwd"]) = ("night".into(), "/mnt/app".into());
        sandbox.hook(&[], &event).decision()
    };
    assert_eq!(["first", "second"].map(again), ["allow", "deny"]);
}

#[test]
fn a_push_grant_of_0_3_0_covers_what_it_did() {
    let sandbox = with_files_of("0.3.0").0.cloned();
    sandbox.commit("notes.txt");
    let moved = (sandbox.project.join(".git").display().to_string(), YEAR_2100);
    intact(&sandbox).execute("UPDATE grants SET repository = ?, ends_at = ?", moved).unwrap();
    let lines = ["git push origin topic", "git push origin topic:stable"];
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["allow", "ask"]);
}

#[test]
fn the_undo_store_of_0_3_0_still_has_a_deleted_file() {
    let (sandbox, printed) = with_files_of("0.3.0");
    let store = folder_of("0.3.0").join("askgate.db-undo");
    sandbox.sh(&format!("cp -R '{}' ~/askgate", store.display()));
    assert_keeps(&sandbox.records(&["undo", "--all"])[0], &printed("undo.jsonl")[0]);
    assert!(sandbox.run(&["undo", "removed", "--dry-run"]).ok().stdout.contains("+ Only here."));
}

#[test]
fn installing_over_0_1_0_keeps_the_policy_the_audit_and_a_waiting_request() {
    let (sandbox, printed) = with_files_of("0.1.0");
    let waiting = "
        INSERT INTO calls (id, at, host, session_id, agent_id, tool_use_id, tool, external, fingerprint, cwd, project, stage,
            effect, policy_version, approval_id, enforced, input)
        SELECT unixepoch() * 1000000, unixepoch() * 1000, host, session_id, agent_id, 'waiting', tool, external, fingerprint, cwd,
            project, 'held', 'ask', policy_version, 'apr_waiting', 1, input FROM calls WHERE tool_use_id = 'expired';
        INSERT INTO requests (id, call, session_id, agent_id, tool_use_id, policy_version, status, created_at, expires_at, input)
        SELECT approval_id, id, session_id, agent_id, tool_use_id, policy_version, 'pending', at, at + 3600000, input
        FROM calls WHERE tool_use_id = 'waiting'";
    intact(&sandbox).execute_batch(waiting).unwrap();
    let registered =
        json!({ "type": "command", "command": "askgate", "args": ["hook", "--db", sandbox.db()] });
    let hooks = json!({ "hooks": { "PreToolUse": [{ "matcher": "*", "hooks": [registered] }] } });
    sandbox.write("../.claude/settings.json", hooks.to_string());
    // A machine that has a sandbox adds its key, and so raises the version.
    let policy = || {
        let mut policy: Value = serde_json::from_slice(&fs::read(sandbox.policy()).unwrap()).unwrap();
        policy.as_object_mut().unwrap().retain(|key, _| key != "version" && key != "sandbox");
        policy
    };
    let before = policy();

    sandbox.run(&["install"]).ok();
    assert_eq!(policy(), before);
    assert_eq!(sandbox.records(&["audit"]).len(), printed("audit.jsonl").len() + 1);
    assert_eq!(sandbox.records(&["pending"])[0]["id"], "apr_waiting");
    let mut event = sandbox.bash("waiting", "make deploy");
    event["cwd"] = "/src/app".into();
    let hook = sandbox.start_hook(&[], &event);
    sandbox.run(&["approve", "apr_waiting"]).ok();
    assert_eq!(hook.finish().decision(), "allow");
}

#[test]
fn the_policy_of_each_release_passes_its_own_tests() {
    for release in ["0.1.0", "0.2.0", "0.3.0"] {
        with_files_of(release).0.run(&["policy", "test"]).ok();
    }
}
