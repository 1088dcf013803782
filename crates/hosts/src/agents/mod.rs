//! Codex, Gemini CLI and Copilot CLI. Each is one [`Client`]: a table of its tools, and what it needs to be told.

mod codex;
mod copilot;
mod event;
mod gemini;
mod serve;
pub mod setup;
mod table;

use std::path::{Path, PathBuf};

use askgate_analysis::Environment;
use askgate_common::text_enum;
use askgate_gate::Host;
use askgate_policy::{Call, Input, Tool};
pub(crate) use event::is_from_copilot;
use serde_json::Value;
pub(crate) use serve::{serve, serve_in_claudes_place};

use self::table::Row;
use crate::claude_code::setup::Format;
use crate::local::FolderFlags;
use crate::switches::Switches;

text_enum! {
    /// A client other than Claude Code, by the name of its program.
    pub enum Agent {
        Codex = "codex",
        Gemini = "gemini",
        Copilot = "copilot",
    }
}

// clap would print a doc comment.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct AgentFlag {
    /// The client, if it is not Claude Code
    #[arg(long, value_name = "NAME", ignore_case = true)]
    agent: Option<Name>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Name {
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    Gemini,
    Copilot,
}

impl AgentFlag {
    pub fn is_given(self) -> bool {
        self.agent.is_some()
    }

    /// `None` for Claude Code.
    pub fn other(self) -> Option<Agent> {
        match self.agent? {
            Name::ClaudeCode => None,
            Name::Codex => Some(Agent::Codex),
            Name::Gemini => Some(Agent::Gemini),
            Name::Copilot => Some(Agent::Copilot),
        }
    }
}

/// All in which the clients differ.
struct Client {
    host: Host,
    title: &'static str,
    tools: &'static [Row],
    /// The MCP tool that it would call by this name, or that is on record under it.
    mcp_tool: fn(&str) -> Option<Tool>,
    /// How many seconds it gives a hook that names no timeout.
    timeout: u32,
    /// Its own folder, and in that the file for hooks.
    folder: fn(&Environment) -> PathBuf,
    hooks_file: &'static str,
    format: Format,
    /// For each event, the entry that runs a shell command. The first event comes before a call.
    hooks: fn(&str) -> Vec<(&'static str, Value)>,
    /// The other files in its folder, and those in a project, that can turn hooks off.
    own_settings: &'static [&'static str],
    project_settings: &'static [&'static str],
    switches: Switches,
}

impl Agent {
    pub const EVERY: [Self; 3] = [Self::Codex, Self::Gemini, Self::Copilot];

    fn client(self) -> &'static Client {
        match self {
            Self::Codex => &codex::CLIENT,
            Self::Gemini => &gemini::CLIENT,
            Self::Copilot => &copilot::CLIENT,
        }
    }

    pub fn title(self) -> &'static str {
        self.client().title
    }

    pub(crate) fn switches(self) -> &'static Switches {
        &self.client().switches
    }

    pub(crate) fn settings_files(self, env: &Environment) -> impl Iterator<Item = PathBuf> {
        let Client { folder, hooks_file, own_settings, project_settings, .. } = self.client();
        let folder = folder(env);
        let own = [hooks_file].into_iter().chain(*own_settings).map(move |name| folder.join(name));
        own.chain(project_settings.iter().map(|name| env.project().join(name)))
    }

    /// The call of one of its tools, by the client's name for that.
    fn call(self, name: &str, input: Input, mut env: Environment) -> Call {
        let client = self.client();
        env.may_have_terminal = self == Self::Codex;
        env.may_be_any_shell = self == Self::Codex;
        env.folders.is_cwd_chosen = self != Self::Copilot;
        let mut call = match (table::find(client.tools, name), (client.mcp_tool)(name)) {
            (Some(row), _) => row.call(name, input, env),
            (None, tool) => Call::new(tool.unwrap_or_else(|| Tool::new(name, None)), input, env),
        };
        if let Some(translation) = &mut call.translation {
            translation.leaves_sandbox = self == Self::Codex && call.input.contains_key(codex::LEAVING.0);
        }
        call
    }

    pub(crate) fn restore(self, name: &str, input: Input, cwd: &Path, project: &Path) -> Call {
        let folders = FolderFlags::default();
        let is_known = !project.as_os_str().is_empty();
        self.call(name, input, if is_known { folders.at(cwd, project) } else { folders.without_project(cwd) })
    }
}
