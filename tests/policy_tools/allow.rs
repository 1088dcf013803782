//! `allow`.

use serde_json::json;

use super::read_json;
use crate::support::{Running, Sandbox, hold};

#[test]
fn allow_writes_the_rule_and_approves_what_waits_for_it() {
    let sandbox = Sandbox::new();
    let said = sandbox.run(&["allow", "frob stack logs -n 20", "--dry-run"]).ok().stdout;
    assert!(said.contains("run `frob stack` with any arguments") && !sandbox.policy().exists(), "{said}");

    let waiting = hold(&sandbox, "a", "frob stack logs api");
    let said = sandbox.run(&["allow", "frob stack logs -n 20"]).ok().stdout;
    assert!(said.contains("run `frob stack logs` with any arguments"), "{said}");
    assert_eq!(sandbox.records(&["show", &waiting])[0]["status"], "approved");
    assert_eq!(["frob stack logs", "frob stack down"].map(|line| sandbox.effect_of(line)), ["allow", "ask"]);

    assert!(sandbox.run(&["allow", "frob stack logs"]).ok().stdout.contains("no rule is needed"));
    assert_eq!(read_json(sandbox.policy())["rules"].as_array().unwrap().len(), 1);
}

#[test]
fn with_project_the_rule_goes_to_the_projects_policy_and_counts_at_once() {
    let sandbox = Sandbox::new();
    sandbox.run(&["allow", "frob logs -n 1", "--project", "--narrower"]).ok();
    assert_eq!(read_json(sandbox.project.join(".askgate/policy.json"))["rules"][0]["exact"], json!(true));
    assert_eq!(["frob logs -n 1", "frob logs"].map(|line| sandbox.effect_of(line)), ["allow", "ask"]);
    assert!(!sandbox.policy().exists());
}

#[test]
fn a_push_is_allowed_with_its_pull_requests() {
    let sandbox = Sandbox::new().cloned();
    sandbox.run(&["allow", "git push"]).ok();
    let lines = ["git push origin HEAD:other", "gh pr create --fill", "git push origin HEAD:stable"];
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["allow", "allow", "ask"]);
}

#[test]
fn allow_says_why_no_rule_can_be_written() {
    let sandbox = Sandbox::new();
    for (line, why) in [
        ("git push --force", "deny-force-push"),
        ("$TOOL", "no rule can cover"),
        ("login --token hunter2", "credential"),
        ("askgate allow make", "askgate-self-protection"),
        (" ", "empty"),
    ] {
        sandbox.run(&["allow", line]).fails(1, &[why]);
    }
    assert!(!sandbox.policy().exists());
}

#[test]
fn an_agent_can_neither_allow_nor_edit() {
    let sandbox = Sandbox::new();
    let lines = ["askgate allow make", "askgate allow -- --help", "EDITOR=./mine askgate policy edit"];
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["deny"; 3]);
    for arguments in [["allow", "frob logs"], ["policy", "edit"]] {
        let mut command = sandbox.command(&arguments);
        command.env("CLAUDECODE", "1").env("EDITOR", "echo >>");
        Running::start(&mut command, "").finish().fails(1, &["a session cannot"]);
    }
    assert!(!sandbox.policy().exists());
}
