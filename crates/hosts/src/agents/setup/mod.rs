//! askgate's place in the settings of Codex, Gemini CLI and Copilot CLI.

mod gaps;
mod trust;

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_gate::Host;
use askgate_policy::Lifetime;
pub use gaps::Gap;
use serde_json::{Value, json};

use super::Agent;
use crate::claude_code::setup::{Registration, Settings};

/// In seconds: for a hook that may wait for a person, which outlasts any request, and for one that does not.
pub(super) const LONG_TIMEOUT: u32 = 86_700;
pub(super) const SHORT_TIMEOUT: u32 = 30;

/// A client's file of hooks.
pub struct Setup {
    agent: Agent,
    pub settings: Settings,
    folder: PathBuf,
}

pub struct Saved {
    /// Where the old file was copied to.
    pub backup: Option<PathBuf>,
    /// The file in which Codex's trust was changed.
    pub trust: Option<PathBuf>,
}

impl Agent {
    pub fn host(self) -> Host {
        self.client().host
    }

    /// Whether it has been run by this user.
    pub fn has_folder(self, env: &Environment) -> bool {
        (self.client().folder)(env).is_dir()
    }

    /// What its user must know once the hook is registered.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Codex => "A call that must leave Codex's sandbox waits in the queue too.",
            Self::Gemini => {
                "Gemini CLI still asks about calls that askgate lets through; with --yolo it does not. In a folder that it does not trust, it runs no hook."
            }
            Self::Copilot => {
                "Copilot CLI still asks about calls that askgate lets through; with --allow-all-tools it does not, and your --deny-tool rules hold."
            }
        }
    }

    /// An event for a shell line, as it comes before the call.
    pub fn probe(self, session: &str, line: &str, env: &Environment) -> Value {
        let (cwd, input) = (env.cwd(), json!({ "command": line }));
        let named = |event, tool| json!({ "hook_event_name": event, "session_id": session, "tool_use_id": "probe", "cwd": cwd, "tool_name": tool, "tool_input": input });
        match self {
            Self::Codex => named("PreToolUse", "Bash"),
            Self::Gemini => named("BeforeTool", "run_shell_command"),
            Self::Copilot => {
                json!({ "sessionId": session, "cwd": cwd, "toolName": "bash", "toolArgs": input })
            }
        }
    }
}

impl Setup {
    pub fn read(agent: Agent, env: &Environment) -> Result<Self> {
        let client = agent.client();
        let folder = (client.folder)(env);
        Ok(Self {
            agent,
            settings: Settings::read_as(&folder.join(client.hooks_file), client.format)?,
            folder,
        })
    }

    /// The hook that comes before a call, if it is registered.
    pub fn gate(&self) -> Option<Registration> {
        let first = (self.agent.client().hooks)("").first()?.0;
        self.settings.registrations().into_iter().find(|hook| hook.event == first)
    }

    /// Makes a program with these arguments the only askgate hook.
    pub fn register(&mut self, program: &str, args: &[String]) -> Result<()> {
        let subcommand = (!program.ends_with("/askgate-hook")).then_some("hook");
        let longest = Lifetime::LONGEST.to_string();
        let own = ["--agent", self.agent.as_str(), "--max-wait", &longest];
        let words = [program].into_iter().chain(subcommand).chain(own).chain(args.iter().map(String::as_str));
        if self.agent == Agent::Copilot {
            self.settings.keys_mut().entry("version").or_insert(1.into());
        }
        self.settings.set_hooks(self.entries(&words.collect::<Vec<_>>())?)
    }

    /// Writes the file. One that holds nothing any more is removed.
    pub fn save(&self) -> Result<Saved> {
        // Read before anything is written, so that a fault in it changes nothing.
        let trust = (self.agent == Agent::Codex).then(|| trust::Trust::read(&self.folder)).transpose()?;
        let before = Settings::read_as(&self.settings.path, self.agent.client().format)?;
        let mut backup = None;
        if self.settings.is_changed() && self.settings.is_bare() && !self.settings.path.is_symlink() {
            fs::remove_file(&self.settings.path)?;
        } else if self.settings.is_changed() {
            backup = self.settings.save()?;
        }
        let has_changed = trust.map(|trust| trust.follow(&before, &self.settings)).transpose()?;
        Ok(Saved { backup, trust: (has_changed == Some(true)).then(|| self.folder.join("config.toml")) })
    }

    fn entries(&self, words: &[&str]) -> Result<Vec<(String, Value)>> {
        let mut entries = (self.agent.client().hooks)(&shlex::try_join(words.iter().copied())?);
        // An observer must not block, even by being absent.
        if let (true, Some((_, first))) = (words.contains(&"--observe"), entries.first_mut()) {
            let handler = if self.agent == Agent::Copilot { first } else { &mut first["hooks"][0] };
            handler["command"] = format!("{} || true", shlex::try_join(words.iter().copied())?).into();
        }
        Ok(entries.into_iter().map(|(event, entry)| (event.to_owned(), entry)).collect())
    }
}
