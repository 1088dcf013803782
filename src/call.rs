//! A tool call in the one form that every host is translated to.

use ring::digest::{Context as Digest, SHA256};
use serde_json::{Map, Value};

use crate::actions::Scene;
use crate::text::text_enum;

/// A tool's arguments, exactly as the model wrote them.
pub(crate) type Input = Map<String, Value>;

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub host: Host,
    pub id: CallId,
    pub tool: Tool,
    pub input: Input,
    pub scene: Scene,
}

/// Starts the `tool_use_id` that askgate makes for a call that came without one.
pub(crate) const MADE_ID: &str = "askgate_";

/// A `tool_use_id` is unique only within its session and agent.
#[derive(Clone, Debug)]
pub(crate) struct CallId {
    pub session: String,
    /// Empty for the main agent.
    pub agent: String,
    pub tool_use_id: String,
}

text_enum! {
    /// Where a call comes from.
    pub(crate) enum Host {
        ClaudeCode = "claude-code",
        /// A shell command in the text of a Claude Code skill.
        Skill = "claude-code-skill",
        AgentSdk = "agent-sdk",
        ManagedAgents = "managed-agents",
    }
}

impl Host {
    /// Whether the host says when a call has run. If it does not, a released call counts as run.
    pub fn reports_finish(self) -> bool {
        self == Self::ClaudeCode
    }

    /// Whether the host decides by itself when askgate has no opinion. The others ask only when they cannot.
    pub fn has_own_rules(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Skill)
    }

    /// The actor on record for what the host settles.
    pub fn actor(self) -> String {
        format!("host:{}", if self == Self::Skill { Self::ClaudeCode } else { self })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub name: String,
    /// The client's name for it, if it is one of the tools that askgate knows.
    pub built_in: Option<&'static str>,
    /// An MCP or custom tool: its input was checked by nobody, and what it does is not known.
    pub external: bool,
}

#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "Bash", "Monitor", "PowerShell", "Read", "Write", "Edit", "MultiEdit", "NotebookEdit", "Glob", "Grep",
    "WebFetch", "WebSearch", "Agent", "Task", "Skill", "ToolSearch", "AskUserQuestion", "EnterPlanMode",
    "ExitPlanMode", "EnterWorktree", "ExitWorktree", "TodoWrite", "TaskCreate", "TaskGet", "TaskUpdate",
    "TaskList", "TaskOutput", "TaskStop", "BashOutput", "KillShell", "ListMcpResourcesTool",
    "ReadMcpResourceTool", "CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "SendMessage", "Workflow",
    "Artifact", "LSP", "OfferChromeSetup", "Projects", "ProposeGoal", "PushNotification", "ReadMcpResourceDirTool",
    "ReadNotifications", "RefreshMcpTools", "RemoteTrigger", "ReportFindings", "StructuredOutput",
];

impl Tool {
    /// A tool under the name that Claude Code gives it.
    pub fn named(name: &str) -> Self {
        let built_in = BUILT_IN.iter().copied().find(|known| *known == name);
        Self { name: name.to_owned(), built_in, external: name.starts_with("mcp__") }
    }

    /// A tool of Managed Agents' own set, where `web_fetch` is the client's `WebFetch`.
    pub fn of_platform(name: &str) -> Self {
        let built_in =
            BUILT_IN.iter().copied().find(|known| known.eq_ignore_ascii_case(&name.replace('_', "")));
        Self { name: name.to_owned(), built_in, external: false }
    }

    /// A tool of an app's agent: one of the client's, or else the app's own.
    pub fn of_app(name: &str) -> Self {
        let tool = Self::named(name);
        Self { external: tool.built_in.is_none(), ..tool }
    }

    /// An MCP server's tool under the client's name for it, so that one rule fits it on every host.
    pub fn of_server(server: &str, tool: &str) -> Self {
        // The client is JavaScript, and replaces each UTF-16 unit.
        let plain = |name: &str| -> String {
            let kept = |unit| u8::try_from(unit).ok().filter(|c| c.is_ascii_alphanumeric() || *c == b'-');
            name.encode_utf16().map(|unit| kept(unit).map_or('_', char::from)).collect()
        };
        Self::external(&format!("mcp__{}__{}", plain(server), plain(tool)))
    }

    pub fn external(name: &str) -> Self {
        Self { name: name.to_owned(), built_in: None, external: true }
    }

    /// The tool of a stored call.
    pub fn recorded(host: Host, name: &str, external: bool) -> Self {
        match host {
            _ if external => Self::external(name),
            Host::ManagedAgents => Self::of_platform(name),
            Host::ClaudeCode | Host::Skill | Host::AgentSdk => Self::named(name),
        }
    }

    /// Whether the call is itself a question to the user. Allowing it would skip the question.
    pub fn is_dialog(&self) -> bool {
        matches!(self.built_in, Some("AskUserQuestion" | "ExitPlanMode"))
    }

    /// The input field that holds the path a built-in tool works on.
    pub fn path_field(&self) -> Option<&'static str> {
        match self.built_in? {
            "Read" | "Write" | "Edit" | "MultiEdit" => Some("file_path"),
            "NotebookEdit" => Some("notebook_path"),
            "Glob" | "Grep" => Some("path"),
            _ => None,
        }
    }
}

impl Call {
    /// A call that no host made, to be judged and never recorded.
    pub fn hypothetical(tool: Tool, input: Input, scene: Scene) -> Self {
        let id = CallId { session: String::new(), agent: String::new(), tool_use_id: String::new() };
        Self { host: Host::ClaudeCode, id, tool, input, scene }
    }

    /// Equal for two calls of one tool with one input, whatever the order of their keys.
    pub fn fingerprint(&self) -> Vec<u8> {
        let mut digest = Digest::new(&SHA256);
        feed(&mut digest, b't', self.tool.name.as_bytes());
        feed_object(&mut digest, &self.input);
        digest.finish().as_ref().to_vec()
    }
}

pub(crate) fn shell_input(command: &str) -> Input {
    Input::from_iter([("command".to_owned(), command.into())])
}

fn feed(digest: &mut Digest, tag: u8, bytes: &[u8]) {
    digest.update(&[tag]);
    digest.update(&(bytes.len() as u64).to_le_bytes());
    digest.update(bytes);
}

fn feed_object(digest: &mut Digest, object: &Input) {
    let mut fields: Vec<_> = object.iter().collect();
    fields.sort_by_key(|(key, _)| *key);
    feed(digest, b'{', &(fields.len() as u64).to_le_bytes());
    for (key, value) in fields {
        feed(digest, b'k', key.as_bytes());
        feed_value(digest, value);
    }
}

fn feed_value(digest: &mut Digest, value: &Value) {
    match value {
        Value::Object(object) => feed_object(digest, object),
        Value::Array(items) => {
            feed(digest, b'[', &(items.len() as u64).to_le_bytes());
            items.iter().for_each(|item| feed_value(digest, item));
        }
        Value::String(text) => feed(digest, b's', text.as_bytes()),
        scalar => feed(digest, b'v', scalar.to_string().as_bytes()),
    }
}
