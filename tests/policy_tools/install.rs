//! The Read denies that `install` adds and `uninstall` removes.

use serde_json::{Value, json};

use super::{policy, read_json};
use crate::support::Sandbox;

fn denying(paths: Value) -> Value {
    policy(json!([{ "id": "secrets", "effect": "deny", "path": paths }]))
}

fn settings(sandbox: &Sandbox) -> Value {
    read_json(sandbox.home.join(".claude/settings.json"))
}

#[test]
fn the_users_own_denies_are_neither_weakened_nor_removed() {
    let sandbox = Sandbox::with_policy(denying(json!([".env", ".env.*", "!.env.example", "~/.ssh/**"])));
    let own = json!({ "permissions": { "deny": ["Read(.env*)", "Read(~/.ssh/**)"] } });
    sandbox.write(sandbox.home.join(".claude/settings.json"), own.to_string());
    sandbox.run(&["install"]).ok();
    let expected =
        json!(["Read(//**/.env)", "Read(.env.*)", "Read(!.env.example)", "Read(.env*)", "Read(~/.ssh/**)"]);
    assert_eq!(settings(&sandbox)["permissions"]["deny"], expected);

    // What comes out is what went in, whatever the policy says by then.
    sandbox.set_policy(denying(json!("other")));
    sandbox.run(&["uninstall"]).ok();
    assert_eq!(settings(&sandbox), own);
}

#[test]
fn installing_again_follows_the_policy_and_an_observer_has_none() {
    for own in [json!({}), json!({ "permissions": {} }), json!({ "permissions": { "deny": [] } })] {
        let sandbox = Sandbox::with_policy(denying(json!("a")));
        sandbox.write(sandbox.home.join(".claude/settings.json"), own.to_string());
        sandbox.run(&["install"]).ok();
        sandbox.set_policy(denying(json!("b")));
        sandbox.run(&["install"]).ok();
        assert_eq!(settings(&sandbox)["permissions"]["deny"], json!(["Read(//**/b)"]));
        sandbox.run(&["install", "--observe"]).ok();
        assert_eq!(settings(&sandbox)["permissions"], own["permissions"]);
        sandbox.run(&["uninstall"]).ok();
        assert_eq!(settings(&sandbox), own);
    }
}

#[test]
fn a_deny_that_would_hide_an_allowed_file_is_left_out_and_named() {
    let sandbox = Sandbox::with_policy(denying(json!(["~/.ssh/**", "!~/.ssh/config"])));
    let said = sandbox.run(&["install"]).ok().stderr;
    assert!(said.contains("secrets: left out: deny ~/.ssh/**"), "{said}");
    assert_eq!(settings(&sandbox)["permissions"]["deny"], Value::Null);
}

#[test]
fn the_standard_policy_stops_a_mention_of_dot_env() {
    let sandbox = Sandbox::new();
    let said = sandbox.run(&["install"]).ok().stderr;
    let denies = &read_json(sandbox.home.join(".claude/settings.json"))["permissions"]["deny"];
    assert!(denies.as_array().unwrap().contains(&json!("Read(//**/.env)")), "{denies}");
    assert!(!said.contains("left out"), "{said}");
}

#[test]
fn the_allows_for_entering_the_sandbox_are_not_imported_and_go_with_it() {
    let sandbox = Sandbox::with_policy(policy(json!([])));
    let own = json!({ "permissions": { "allow": ["Bash(exit)"] } });
    sandbox.write(sandbox.home.join(".claude/settings.json"), own.to_string());
    sandbox.run(&["install", "--sandbox"]).ok();
    assert_eq!(settings(&sandbox)["permissions"]["allow"].as_array().unwrap().len(), 4);
    let imported = sandbox.run(&["policy", "import"]).ok().stdout;
    assert!(imported.contains("exit") && !imported.contains("askgate-hook"), "{imported}");
    sandbox.run(&["install", "--no-sandbox"]).ok();
    assert_eq!(settings(&sandbox)["permissions"], own["permissions"]);
}
