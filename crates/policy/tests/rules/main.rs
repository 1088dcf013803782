//! Rules and layers, on a file system in memory.

mod cases;
mod includes;
mod keys;
mod layers;
mod losses;
mod paths;
mod platforms;
mod restated;
mod scripts;

use askgate_analysis::{Access, Environment, Operation};
use askgate_policy::*;
use serde_json::{Value, json};

static SHELL: BuiltIn = BuiltIn {
    name: "Bash",
    kind: ToolKind::Shell,
    path_field: None,
    unconfined_field: None,
    operations: |input| vec![Operation::Shell(input["command"].as_str().unwrap())],
};
static READ: BuiltIn = BuiltIn {
    name: "Read",
    kind: ToolKind::Read,
    path_field: Some("path"),
    unconfined_field: None,
    operations: |input| vec![Operation::File(Access::Read, input["path"].as_str())],
};
static CLIENT: Switches = Switches {
    programs: "",
    words: "",
    settings: "",
    variables: "",
    folder: ConfigFolder { in_home: ".claude", variable: "CLIENT_HOME", in_variable: "" },
    own_files: &[],
    other_files: &[],
    patterns: "**/.claude/settings*",
    records: "projects",
};

/// A user's policy with no other layer.
fn policy(written: Value) -> Layers {
    protected(Policy::parse(&Source { name: "user".into(), text: written.to_string() }).unwrap())
}

fn protected(policy: Policy) -> Layers {
    let mut protected = Protected::new("/home/me/askgate/askgate.db".into(), vec![&CLIENT]);
    (protected.policies, protected.binaries) =
        (vec!["/home/me/askgate/policy.json".into()], vec!["/home/me/bin/gate".into()]);
    Layers::new(policy, protected)
}

fn rules(default: &str, rules: Value) -> Layers {
    policy(json!({ "version": 1, "default": default, "rules": rules }))
}

fn call(name: &str, input: Value, env: &Environment) -> Call {
    let built_in = [&SHELL, &READ].into_iter().find(|tool| tool.name == name);
    Call::new(
        Tool { external: built_in.is_none(), ..Tool::new(name, built_in) },
        serde_json::from_value(input).unwrap(),
        env.clone(),
    )
}

fn shell(layers: &Layers, env: &Environment, line: &str) -> &'static str {
    layers.ruling(&call("Bash", json!({ "command": line }), env)).decision.effect.as_str()
}

fn read(layers: &Layers, env: &Environment, path: &str) -> &'static str {
    layers.ruling(&call("Read", json!({ "path": path }), env)).decision.effect.as_str()
}

/// Checks lines such as `deny git push -f`.
#[track_caller]
fn assert_cases(layers: &Layers, env: &Environment, cases: &[&str]) {
    let outcome = |line: &str| format!("{} {line}", shell(layers, env, line));
    let wrong = cases.iter().map(|case| (case, outcome(case.split_once(' ').unwrap().1)));
    assert_eq!(wrong.filter(|(case, outcome)| **case != outcome).collect::<Vec<_>>(), []);
}
