//! The system's policy and a project's, beside the user's.

use std::fs;
use std::rc::Rc;

use askgate_analysis::{Disk, Environment, Memory};
use askgate_common::names::Approvers;
use askgate_policy::Layers;
use askgate_policy::{HostFacts, Records, judge};
use serde_json::{Value, json};

use crate::{call, rules, shell};

/// The user's rules with these layers. `null` stands for a file that is not there.
fn layered(system: Value, project: Value, is_trusted: bool) -> anyhow::Result<Layers> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    fs::create_dir(root.join(".askgate"))?;
    for (file, written) in [("system.json", system), (".askgate/policy.json", project)] {
        if !written.is_null() {
            fs::write(root.join(file), written.to_string())?;
        }
    }
    let user = json!([{ "id": "mine", "effect": "allow", "command": ["ls", "pwd"] }, { "id": "never", "effect": "deny", "command": "boom" }]);
    let env = Environment::new(Rc::new(Disk), |_| None, root, root, root, root);
    rules("ask", user).with_other_layers(&root.join("system.json"), &env, |_| Ok(is_trusted))
}

fn team() -> Value {
    json!({ "version": 7, "notify": ["ring"], "wrappers": ["just"], "rules": [
        { "id": "team", "effect": "allow", "command": ["make", "boom", "just"] },
        { "id": "no-pwd", "effect": "deny", "command": "pwd" },
    ]})
}

fn effects<const N: usize>(layers: &Layers, lines: [&str; N]) -> [&'static str; N] {
    lines.map(|line| shell(layers, &Memory::project([]), line))
}

#[test]
fn the_system_and_an_untrusted_project_can_only_tighten() {
    for (system, project) in [(team(), Value::Null), (Value::Null, team())] {
        let layers = layered(system, project, false).unwrap();
        assert_eq!(
            effects(&layers, ["ls", "make", "pwd", "just pwd", "just ls"]),
            ["allow", "ask", "deny", "deny", "ask"]
        );
    }
}

#[test]
fn a_trusted_project_overturns_nothing_of_the_system() {
    let system =
        json!({ "version": 3, "rules": [{ "id": "careful", "effect": "ask", "command": "make install" }] });
    let layers = layered(system, team(), true).unwrap();
    assert_eq!(effects(&layers, ["make", "make install", "boom"]), ["allow", "ask", "deny"]);
    let judged = layers.ruling(&call("Bash", json!({ "command": "make install" }), &Memory::project([])));
    assert_eq!((judged.decision.rule_id.unwrap().as_str(), judged.revision.version), ("careful", 3));
}

#[test]
fn approvers_come_from_every_layer_and_only_a_foreign_project_leaves_the_owner_a_say() {
    let naming = |who: &str| {
        json!({ "version": 1, "server": "https://askgate.example", "wrappers": ["just"], "rules": [
            { "id": who, "effect": "ask", "command": ["ls", "make"], "approvers": who },
            { "id": "lift", "effect": "allow", "command": "ls", "overrides": who },
        ]})
    };
    for (system, project, is_trusted, line, expected) in [
        (naming("ops"), Value::Null, false, "pwd", ""),
        (naming("ops"), Value::Null, false, "ls", "ops"),
        (naming("ops"), Value::Null, false, "just make", "ops"),
        (naming("ops"), naming("web"), false, "make", "ops, and web"),
        (naming("ops"), naming("web"), true, "ls", "web, and ops"),
        (Value::Null, naming("web"), true, "make", "web"),
        (Value::Null, naming("web"), false, "ls", "web"),
        (Value::Null, naming("web"), false, "make", "web, and the agent's owner"),
    ] {
        let layers = layered(system, project, is_trusted).unwrap();
        let call = call("Bash", json!({ "command": line }), &Memory::project([]));
        assert_eq!(
            Approvers::in_words(
                &judge(&layers, &Records::default(), &call, layers.actions(&call), &HostFacts::default())
                    .quorum()
                    .approvers
            ),
            expected,
            "{line}"
        );
    }

    let mut serverless = naming("ops");
    serverless.as_object_mut().unwrap().remove("server");
    assert!(layered(serverless, Value::Null, false).unwrap_err().to_string().contains(r#"add "server""#));
}

#[test]
fn a_default_that_a_layer_states_tightens_too() {
    let strict = json!({ "version": 1, "default": "deny", "rules": [{ "id": "ls", "effect": "allow", "command": "ls" }] });
    for (system, project) in [(strict.clone(), Value::Null), (Value::Null, strict)] {
        assert_eq!(effects(&layered(system, project, false).unwrap(), ["ls", "pwd"]), ["allow", "deny"]);
    }
}

#[test]
fn the_system_may_notify_and_a_project_may_not() {
    assert_eq!(
        layered(team(), Value::Null, true)
            .unwrap()
            .notifiers()
            .flat_map(|notifier| notifier.command.to_vec())
            .collect::<Vec<_>>(),
        ["ring"]
    );
    assert!(
        layered(Value::Null, team(), true)
            .unwrap()
            .notifiers()
            .flat_map(|notifier| notifier.command.to_vec())
            .collect::<Vec<_>>()
            .is_empty()
    );
}

#[test]
fn a_broken_system_policy_is_an_error_that_names_it() {
    let why = layered(json!({ "version": 0 }), Value::Null, false).unwrap_err();
    assert!(why.to_string().contains("system.json:1:"), "{why}");
}

#[test]
fn no_policy_turns_off_self_protection() {
    let layers = rules("allow", json!([{ "id": "all", "effect": "allow", "tool": "*" }]));
    let lines = [
        "ls /",
        "askgate approve 1",
        "~/bin/gate deny 1",
        "askgate-hook",
        "echo > ~/.claude/settings.json",
        "$ANYTHING",
    ];
    assert_eq!(effects(&layers, lines), ["allow", "deny", "deny", "deny", "ask", "ask"]);
}
