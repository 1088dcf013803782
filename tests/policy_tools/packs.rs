//! The built-in packs, and the commands that take one by name.

use std::fs;

use askgate_policy::{PACKS, Policy, STANDARD, Source};
use serde_json::{Value, json};

use crate::support::Sandbox;

fn pack_files() -> Vec<String> {
    PACKS.iter().map(|pack| format!("{}/policies/{}.json", env!("CARGO_MANIFEST_DIR"), pack.name)).collect()
}

fn on_each(command: &[&str], arguments: &[String]) -> String {
    let words: Vec<&str> = command.iter().copied().chain(arguments.iter().map(String::as_str)).collect();
    Sandbox::new().run(&words).ok().stdout
}

#[test]
fn every_pack_with_rules_has_tests_and_passes_them() {
    let sandbox = Sandbox::new();
    sandbox
        .set_policy(json!({ "version": 1, "include": Vec::from_iter(PACKS.iter().map(|pack| pack.name)) }));
    let results = sandbox.run(&["policy", "test", "--json"]).lines();
    assert_eq!(Vec::from_iter(results.iter().filter(|result| result["passed"] != true)), [] as [&Value; 0]);
    for pack in sandbox.records(&["policy", "packs"]).iter().filter(|pack| pack["rules"] != 0) {
        let name = format!("pack {}", pack["name"].as_str().unwrap());
        assert!(results.iter().any(|result| result["file"] == name), "{name} has no tests");
    }
}

#[test]
fn check_finds_nothing_in_any_pack() {
    assert_eq!(on_each(&["policy", "check", "--json"], &pack_files()), "");
}

#[test]
fn every_pack_is_formatted() {
    assert_eq!(on_each(&["policy", "fmt", "--check"], &pack_files()), "");
}

/// The hook reads only the pieces of a pack that an index finds, and that must lose no rule.
#[test]
fn the_packs_judge_as_their_rules_would_in_one_file() {
    let standard = Policy::parse(&Source { name: "standard".into(), text: STANDARD.into() }).unwrap();
    let tests = PACKS
        .iter()
        .filter_map(|pack| serde_json::from_str::<Value>(pack.text).unwrap()["tests"].as_array().cloned());
    let tests: Vec<Value> = tests.flatten().collect();
    let rules: Vec<_> = standard.specs().unwrap().into_iter().map(|(_, rule)| rule).collect();
    let sandbox = Sandbox::new();
    let outcomes = |mut policy: Value| {
        policy["tests"] = tests.clone().into();
        sandbox.set_policy(policy);
        let results = sandbox.run(&["policy", "test", "--json"]).lines().into_iter().take(tests.len());
        results.map(|result| (result["input"].clone(), result["effect"].clone())).collect::<Vec<_>>()
    };
    let indexed = outcomes(json!({ "version": 1, "default": "pass", "include": ["standard"] }));
    let whole = outcomes(
        json!({ "version": 1, "default": "pass", "wrappers": standard.document.wrappers, "rules": rules }),
    );
    assert_eq!((indexed.len(), whole.len()), (tests.len(), tests.len()));
    assert_eq!(Vec::from_iter(indexed.iter().zip(&whole).filter(|(one, other)| one != other)), []);
}

#[test]
fn guard_allows_nothing() {
    let text = r#"{"version": 1, "include": ["guard"]}"#.into();
    let rules = Policy::parse(&Source { name: "guard".into(), text }).unwrap().specs().unwrap();
    let allows = rules.iter().filter(|(_, rule)| rule.effect == askgate_policy::Effect::Allow);
    assert_eq!(Vec::from_iter(allows), [] as [&(usize, _); 0]);
}

#[test]
fn packs_lists_them_and_shows_one() {
    let sandbox = Sandbox::new();
    let listed = sandbox.records(&["policy", "packs"]);
    assert_eq!(listed.len(), PACKS.len());
    assert!(listed.iter().all(|pack| pack["description"].is_string()));
    assert_eq!(
        sandbox.run(&["policy", "packs", "guard"]).ok().stdout,
        include_str!("../../policies/guard.json")
    );
    sandbox.run(&["policy", "packs", "gaurd"]).fails(1, &["did you mean \"guard\"?"]);
}

#[test]
fn a_name_means_the_pack_unless_a_file_has_it() {
    let sandbox = Sandbox::new();
    sandbox.write("secrets/a-folder-is-no-policy", "");
    assert!(sandbox.run(&["policy", "diff", "guard", "secrets"]).stdout.contains("ask-publish"));
    sandbox.run(&["policy", "diff", "gaurd", "secrets"]).fails(1, &["did you mean \"guard\"?"]);
    sandbox.write("guard", "{");
    sandbox.run(&["policy", "diff", "guard", "secrets"]).fails(1, &["guard:1:"]);
}

#[test]
fn fmt_makes_no_file_of_a_packs_name() {
    let sandbox = Sandbox::new();
    sandbox.run(&["policy", "fmt", "secrets"]).fails(1, &["no such file"]);
    assert!(!fs::exists(sandbox.project.join("secrets")).unwrap());
}
