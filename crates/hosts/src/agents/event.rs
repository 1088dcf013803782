//! What the clients send to a hook. Their events differ in little but the spelling of their fields.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use askgate_analysis::tidy;
use askgate_common::patch;
use askgate_gate::{CallId, HostCall, HostOptions, Time, process};
use askgate_policy::Input;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Agent, codex};
use crate::claude_code::tools;
use crate::hook::Options;
use crate::{as_text, required};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(super) enum Kind {
    #[serde(rename = "PreToolUse", alias = "BeforeTool")]
    BeforeCall,
    #[serde(alias = "permissionRequest")]
    PermissionRequest,
    #[serde(rename = "PostToolUse", alias = "AfterTool")]
    AfterCall,
    SessionStart,
    SessionEnd,
    #[serde(other)]
    Unserved,
}

#[derive(Deserialize)]
pub(super) struct Event {
    #[serde(alias = "hookName")]
    hook_event_name: Option<Kind>,
    #[serde(alias = "sessionId")]
    session_id: Option<String>,
    #[serde(alias = "agentId")]
    agent_id: Option<String>,
    /// Copilot gives a subagent a session of its own.
    #[serde(rename = "parentAgentId")]
    parent_session_id: Option<String>,
    #[serde(default)]
    timestamp: Value,
    cwd: Option<PathBuf>,
    #[serde(alias = "toolName")]
    tool_name: Option<String>,
    #[serde(default, alias = "toolArgs")]
    tool_input: Value,
    tool_use_id: Option<String>,
    parent_tool_use_id: Option<String>,
    #[serde(default)]
    tool_target_is_remote: bool,
    mcp_context: Option<McpContext>,
    #[serde(rename = "toolResult", alias = "error")]
    outcome: Option<IgnoredAny>,
    reason: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct McpContext {
    server_name: String,
    tool_name: String,
}

/// Whether an event that came to Claude Code's hook is Copilot's. It sets the same variables, so they cannot tell.
pub(crate) fn is_from_copilot(input: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Marks {
        timestamp: Option<IgnoredAny>,
        transcript_path: Option<IgnoredAny>,
        tool_use_id: Option<IgnoredAny>,
    }
    let marks = as_text(input).ok().and_then(|text| serde_json::from_str(text).ok());
    matches!(marks, Some(Marks { timestamp: Some(_), transcript_path: None, tool_use_id: None }))
}

impl Event {
    pub fn parse(agent: Agent, input: &[u8]) -> Result<Self> {
        serde_json::from_str(as_text(input)?)
            .with_context(|| format!("the input is not a hook event of {}", agent.title()))
    }

    pub fn kind(&self, agent: Agent) -> Result<Kind> {
        // Copilot names only a few of its own events.
        Ok(match (self.hook_event_name, agent, &self.tool_name) {
            (Some(kind), ..) => kind,
            (None, Agent::Copilot, Some(_)) if self.outcome.is_some() => Kind::AfterCall,
            (None, Agent::Copilot, Some(_)) => Kind::BeforeCall,
            (None, Agent::Copilot, None) if self.reason.is_some() => Kind::SessionEnd,
            (None, Agent::Copilot, None) => bail!("the event has no \"toolName\""),
            (None, Agent::Codex | Agent::Gemini, _) => bail!("the event has no \"hook_event_name\""),
        })
    }

    /// For Copilot: whether the hook is registered under one of Claude Code's names.
    pub fn is_named(&self) -> bool {
        self.hook_event_name.is_some()
    }

    pub fn session(&self) -> Result<String> {
        required("session_id", self.parent_session_id.clone().or_else(|| self.session_id.clone()))
    }

    pub fn cwd(&self) -> Result<PathBuf> {
        self.cwd.clone().filter(|cwd| cwd.is_absolute()).context("the event has no absolute \"cwd\"")
    }

    /// Copilot sends these two with each copy of an event.
    pub fn stamp(&self) -> Option<(String, Time)> {
        let millis = self.timestamp.as_i64().and_then(Time::from_millis);
        Some((self.session_id.clone()?, millis.or_else(|| Time::deserialize(&self.timestamp).ok())?))
    }

    /// `root` is where Codex's session started.
    pub fn into_call(self, agent: Agent, root: Option<PathBuf>, options: &Options) -> Result<HostCall> {
        let (kind, session, cwd, folders) =
            (self.kind(agent)?, self.session()?, self.cwd()?, &options.folders);
        let tool_use_id = match (agent, self.stamp()) {
            (Agent::Codex, _) if kind != Kind::PermissionRequest => {
                required("tool_use_id", self.tool_use_id)?
            }
            (Agent::Copilot, Some((session, at))) if !self.is_named() => CallId::make_at(&session, at),
            _ => CallId::make(),
        };
        let name = match self.mcp_context {
            Some(McpContext { server_name, tool_name }) => tools::of_server(&server_name, &tool_name).name,
            None => required("tool_name", self.tool_name)?,
        };
        let (name, mut input) = match self.tool_input {
            Value::Object(input) => (name, input),
            text @ Value::String(_) if [patch::TOOL, "Edit"].contains(&name.as_str()) => {
                (patch::TOOL.to_owned(), Input::from_iter([("command".to_owned(), text)]))
            }
            _ => bail!("the input of {name:.100} is missing, or is no object"),
        };
        if kind == Kind::PermissionRequest && !name.starts_with("mcp__") {
            input.insert(codex::LEAVING.0.into(), codex::LEAVING.1.into());
        }
        let mut env = match (agent, root.filter(|_| !self.tool_target_is_remote)) {
            (Agent::Codex, Some(root)) => folders.at(&cwd, &root),
            (Agent::Codex, None) => folders.without_project(&cwd),
            (Agent::Gemini | Agent::Copilot, _) => folders.environment(Some(&cwd))?,
        };
        if let (Agent::Gemini, "run_shell_command", Some(folder)) =
            (agent, &*name, tools::text(&input, "dir_path"))
        {
            env.folders.cwd = tidy(&cwd.join(folder)).into();
        }
        let client = agent.client();
        Ok(HostCall {
            id: CallId { host: client.host, session, agent: self.agent_id.unwrap_or_default(), tool_use_id },
            call: agent.call(&name, input, env),
            options: HostOptions {
                client_pid: process::client_named(agent.as_str()),
                parent: self.parent_tool_use_id.filter(|_| name == patch::TOOL),
                ..HostOptions::plain(options.max_wait(client.timeout), true)
            },
        })
    }
}
