//! The Agent SDK and Managed Agents hosts, and tools' schemas, through the real binary.

mod can_use_tool;
mod managed_agents;
mod side_by_side;
mod sync;
mod validation;

use serde_json::{Value, json};

use crate::support::{Running, Sandbox};

/// Allows `ls` and the tool `lookup`, denies `rm` and `.env`, and asks about the rest.
fn sandbox() -> Sandbox {
    Sandbox::with_rules(json!([
        { "id": "ls", "effect": "allow", "command": "ls" },
        { "id": "project", "effect": "allow", "path": "./**", "access": "read" },
        { "id": "lookup", "effect": "allow", "tool": ["lookup", "mcp__docs__*"] },
        { "id": "no-rm", "effect": "deny", "command": "rm", "reason_code": "destructive" },
        { "id": "no-env", "effect": "deny", "path": [".env", "./private/**"] },
        { "id": "no-wipe", "effect": "deny", "tool": "wipe" },
    ]))
}

fn block(id: &str, name: &str, input: Value) -> Value {
    json!({ "type": "tool_use", "id": id, "name": name, "input": input })
}

impl Sandbox {
    fn start_with(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Running {
        Running::start(&mut self.command(args), stdin)
    }

    fn start_asking(&self, flags: &[&str], call: &Value) -> Running {
        self.start_with(&[&["can-use-tool"], flags].concat(), call.to_string())
    }

    /// The reply of `can-use-tool` when nobody can approve.
    fn ask(&self, call: &Value) -> Value {
        self.start_asking(&["--ask", "deny"], call).finish().ok().json()
    }

    /// One field of each audit record, oldest first.
    fn audited_field(&self, field: &str) -> Vec<Value> {
        self.records(&["audit"]).iter().rev().map(|record| record[field].clone()).collect()
    }
}

#[track_caller]
fn assert_says(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(words)), "{words:?} in {text}");
}
