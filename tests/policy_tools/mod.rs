//! The tools that treat a policy like code, as a person and their CI meet them.

mod allow;
mod check;
mod diff;
mod edit;
mod export;
mod fmt;
mod import;
mod install;
mod packs;
mod properties;
mod suggest;
mod upgrade;

use serde_json::{Value, json};

use crate::support::Sandbox;

fn policy(rules: Value) -> Value {
    json!({ "version": 1, "default": "ask", "rules": rules })
}

/// What `policy` says of each call: a shell line, or `[tool, input]`.
fn effects(sandbox: &Sandbox, policy: &Value, calls: &[Value]) -> Vec<String> {
    let test = |call: &Value| match call {
        Value::String(_) => json!({ "command": call, "expect": "allow" }),
        _ => json!({ "tool": call[0], "input": call[1], "expect": "allow" }),
    };
    let mut policy = policy.clone();
    policy["tests"] = calls.iter().map(test).collect();
    let file = sandbox.write(sandbox.root.join("judged.json"), policy.to_string());
    let output = sandbox.run(&["policy", "test", "--json", file.to_str().unwrap()]);
    assert_eq!(output.lines().len(), calls.len(), "{output:#?}");
    output.lines().iter().map(|trial| trial["effect"].as_str().unwrap().to_owned()).collect()
}

fn read_json(path: impl AsRef<std::path::Path>) -> Value {
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}
