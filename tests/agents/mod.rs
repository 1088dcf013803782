//! The clients other than Claude Code: their events, as the real clients send them, and their settings.

mod codex;
mod copilot;
mod flow;
mod gemini;
mod install;
mod plugins;
mod switches;

use serde_json::{Value, json};

use crate::support::{Output, Running, Sandbox};

const AGENTS: [&str; 5] = ["codex", "gemini", "copilot", "opencode", "pi"];

/// A session of one client, which has started in the sandbox's project.
struct Session<'s> {
    world: &'s Sandbox,
    agent: &'static str,
}

impl<'s> Session<'s> {
    fn start(world: &'s Sandbox, agent: &'static str) -> Self {
        let session = Self { world, agent };
        if agent == "codex" {
            let start =
                json!({ "hook_event_name": "SessionStart", "session_id": agent, "cwd": world.project });
            assert_eq!(session.send(&[], &start).finish().ok().stdout, "");
        }
        session
    }

    /// The event that comes before a call.
    fn call(&self, tool: &str, input: Value) -> Value {
        let (session, cwd) = (self.agent, &self.world.project);
        match self.agent {
            "codex" => json!({
                "hook_event_name": "PreToolUse", "session_id": session, "cwd": cwd, "tool_name": tool, "tool_input": input,
                "tool_use_id": ulid::Ulid::generate().to_string(),
            }),
            "gemini" => json!({
                "hook_event_name": "BeforeTool", "session_id": session, "cwd": cwd, "tool_name": tool, "tool_input": input,
            }),
            "opencode" | "pi" => json!({
                "event": "before_tool", "session": session, "folder": cwd, "tool": tool, "input": input,
                "id": ulid::Ulid::generate().to_string(),
            }),
            _ => {
                json!({ "sessionId": session, "timestamp": 1798289505684u64, "cwd": cwd, "toolName": tool, "toolArgs": input })
            }
        }
    }

    fn shell(&self, line: &str) -> Value {
        let tool = match self.agent {
            "codex" => "Bash",
            "gemini" => "run_shell_command",
            _ => "bash",
        };
        self.call(tool, json!({ "command": line }))
    }

    fn send(&self, flags: &[&str], event: &Value) -> Running {
        self.world.start_hook(&[&["--agent", self.agent], flags].concat(), event)
    }

    /// What the policy says of an event: `allow`, `pass`, `ask` or `deny`.
    #[track_caller]
    fn effect(&self, event: &Value) -> String {
        let denial = denial(&self.send(&["--ask", "deny"], event).finish());
        let record = self.world.records(&["audit", "--limit", "1"]).remove(0);
        assert_eq!(denial.is_some(), record["effect"] == "deny", "{denial:?} and {record}");
        if record["reason_code"] == "no_approver" { "ask" } else { record["effect"].as_str().unwrap() }
            .to_owned()
    }

    #[track_caller]
    fn assert_calls(&self, cases: &[(&str, &str, Value)]) {
        for (expected, tool, input) in cases {
            assert_eq!(
                self.effect(&self.call(tool, input.clone())),
                *expected,
                "{} {tool} {input}",
                self.agent
            );
        }
    }

    /// Each case is an effect and a line.
    #[track_caller]
    fn assert_lines(&self, cases: &[&str]) {
        for (expected, line) in cases.iter().map(|case| case.split_once(' ').unwrap()) {
            assert_eq!(self.effect(&self.shell(line)), expected, "{} {line}", self.agent);
        }
    }
}

/// The reason that the model reads, if the reply blocks the call.
#[track_caller]
fn denial(output: &Output) -> Option<String> {
    match output.code {
        Some(0) if output.stdout.is_empty() => None,
        Some(0) if let Some(decision) = output.json()["decision"].as_str() => {
            (decision == "deny").then(|| output.json()["reason"].as_str().unwrap().to_owned())
        }
        Some(0) => (output.decision() == "deny").then(|| output.reason()),
        _ => {
            let reply = output.json();
            assert_eq!(
                (output.code, &reply["decision"], &reply["permissionDecision"]),
                (Some(2), &json!("deny"), &json!("deny"))
            );
            assert_ne!(output.stderr, "");
            reply["reason"].as_str().map(str::to_owned)
        }
    }
}

fn standard(rules: Value) -> Sandbox {
    Sandbox::with_policy(json!({ "version": 1, "default": "host", "include": ["standard"], "rules": rules }))
}

fn patch(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch\n")
}

/// Answers the one pending request, and returns it.
fn answer(world: &Sandbox, words: &[&str]) -> Value {
    let request = world.await_pending(1).remove(0);
    world.run(&[words, &[request["id"].as_str().unwrap()]].concat()).ok();
    request
}
