//! `policy upgrade`.

use serde_json::{Value, json};

use super::read_json;
use crate::support::Sandbox;

fn released() -> Value {
    serde_json::from_str(include_str!("../../crates/authoring/released/standard-0.1.0.json")).unwrap()
}

fn rule<'p>(policy: &'p mut Value, id: &str) -> &'p mut Value {
    policy["rules"].as_array_mut().unwrap().iter_mut().find(|rule| rule["id"] == id).unwrap()
}

#[test]
fn a_plain_copy_becomes_an_include_after_the_difference_is_shown() {
    let sandbox = Sandbox::with_policy(released());
    let suggests = || sandbox.run(&["doctor"]).stdout.contains("askgate policy upgrade");
    assert!(suggests());
    let shown = sandbox.run(&["policy", "upgrade", "--dry-run"]).ok().stdout;
    assert!(shown.contains("ask-secret-variables"), "{shown}");
    assert_eq!(read_json(sandbox.policy()), released());

    sandbox.run(&["policy", "upgrade"]).ok();
    let short = json!({ "version": 2, "default": "ask", "expires_after": "1h", "include": ["standard"], "rules": [] });
    assert_eq!(read_json(sandbox.policy()), short);
    assert!(shown.contains(&std::fs::read_to_string(sandbox.policy()).unwrap()), "{shown}");
    assert_eq!(read_json(sandbox.home.join("askgate/policy.json.bak")), released());
    assert!(!suggests());
    assert!(sandbox.run(&["policy", "upgrade"]).ok().stdout.contains("nothing to upgrade"));
}

#[test]
fn a_copy_of_guard_gains_no_allows() {
    let mut guard = released();
    guard["default"] = "pass".into();
    guard["rules"].as_array_mut().unwrap().retain(|rule| rule["effect"] != "allow");
    let sandbox = Sandbox::with_policy(guard);
    sandbox.run(&["policy", "upgrade"]).ok();
    assert_eq!(["ls", "cat .env"].map(|line| sandbox.effect_of(line)), ["pass", "deny"]);
}

#[test]
fn the_users_own_edits_hold_afterwards() {
    let mut edited = released();
    rule(&mut edited, "deny-secrets")["path"].as_array_mut().unwrap().push("vault.yml".into());
    rule(&mut edited, "ask-root")["effect"] = "deny".into();
    rule(&mut edited, "allow-project")["path"] = "./**".into();
    let rules = edited["rules"].as_array_mut().unwrap();
    rules.retain(|rule| rule["id"] != "ask-install");
    rules.push(json!({ "id": "mine", "effect": "allow", "command": ["frob", "npm install"] }));
    let sandbox = Sandbox::with_policy(edited);
    let lines =
        ["cat vault.yml", "cat .env", "sudo ls", "touch \"$TMPDIR/x\"", "touch x", "frob", "npm install"];
    let expected = ["deny", "deny", "deny", "ask", "allow", "allow", "allow"];
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), expected);

    sandbox.run(&["policy", "upgrade"]).ok();
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), expected);
    assert_eq!(read_json(sandbox.policy())["rules"].as_array().unwrap().len(), 4);
}

#[test]
fn every_released_rule_keeps_its_id() {
    let ids: Vec<Value> =
        released()["rules"].as_array().unwrap().iter().map(|rule| rule["id"].clone()).collect();
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "include": ["standard"], "disable": ids }));
    let found = sandbox.records(&["policy", "check"]);
    assert_eq!(found.iter().map(|finding| &finding["code"]).collect::<Vec<_>>(), ["split_rule"]);
}
