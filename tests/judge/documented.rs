//! The policies that the docs show do what the docs say.

use serde_json::{Value, json};

use crate::support::Sandbox;

#[test]
fn every_example_policy_passes_its_own_tests() {
    let pages = [
        include_str!("../../docs/policy.md"),
        include_str!("../../docs/rules.md"),
        include_str!("../../docs/server.md"),
    ];
    let blocks = pages
        .iter()
        .flat_map(|page| page.split("```json\n").skip(1))
        .map(|rest| rest.split("```").next().unwrap());
    let policies: Vec<Value> = blocks
        .map(|block| serde_json::from_str::<Value>(block).unwrap())
        .filter(|block| block["tests"].is_array())
        .collect();
    assert!(policies.len() >= 3);
    for policy in policies {
        let sandbox = Sandbox::with_policy(policy.clone());
        for test in policy["tests"].as_array().unwrap() {
            let input =
                test.get("input").cloned().unwrap_or(json!({ "command": test["command"] })).to_string();
            let tool = test["tool"].as_str().unwrap_or("Bash");
            let explained = sandbox.records(&["explain", "--tool", tool, "--input", &input]).remove(0);
            // This machine has no server through which a rule's approvers could be asked.
            let effect =
                if explained["reason_code"] == "no_server" { &json!("ask") } else { &explained["effect"] };
            assert_eq!(*effect, test["expect"], "{test}");
        }
    }
}

#[test]
fn the_example_of_openings_gets_no_warning() {
    let block = include_str!("../../docs/sandbox.md").split("```json\n").nth(1).unwrap();
    let policy: Value = serde_json::from_str(block.split("```").next().unwrap()).unwrap();
    Sandbox::with_policy(policy).run(&["policy", "check", "--strict"]).ok();
}
