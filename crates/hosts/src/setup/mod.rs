//! askgate's place in a client's settings: what `install`, `uninstall` and `doctor` need of each client.

mod check;
mod comments;
mod registration;
mod settings;
mod user_hooks;

use std::path::PathBuf;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_gate::Files;
use askgate_policy::Document;
pub use check::{Check, Level};
pub use registration::{Registration, is_this_binary};
use serde_json::Value;
pub use settings::Settings;
pub(crate) use settings::{Format, SecondFile};
pub(crate) use user_hooks::{LONG_TIMEOUT, SHORT_TIMEOUT, UserHooks, read_all, turned_off};

use crate::client::{Client, Profile};
use crate::flags::{AskMode, Scope};

/// It is apart from [`Client`] so that the hook links none of it.
pub trait Setup: Client {
    /// The settings that hold the hooks of this scope. Fails if the client has no such scope.
    fn settings(&self, scope: Scope, env: &Environment) -> Result<Settings>;

    /// Registers the hook in `settings`, and writes nothing.
    fn install(&self, settings: &mut Settings, wanted: &Installation) -> Result<Notes>;

    /// Takes all that `install` added out of `settings`, and writes nothing.
    fn uninstall(&self, settings: &mut Settings, scope: Scope, env: &Environment) -> Result<Notes>;

    /// Writes the settings, and whatever else must change with them. Returns where the old file was copied to.
    fn save(&self, settings: &Settings, notes: &mut Notes, env: &Environment) -> Result<Option<PathBuf>>;

    /// Whether a session that starts in the current folder would run the hook.
    fn is_registered(&self, env: &Environment) -> bool;

    /// Checks the client and its settings, for a session that starts in the current folder.
    fn examine(&self, env: &Environment) -> Result<Examination>;

    /// Why the client's shell commands do not run in askgate's sandbox, if that is so.
    fn check_sandbox(&self, _env: &Environment) -> Option<Check> {
        let Profile { title, can_confine, .. } = self.profile();
        (!can_confine).then(|| {
            Check::ok("sandbox", format!("{title} has its own, and its calls are judged as without one"))
        })
    }

    /// A warning if the client lacks the rules that `install` adds for entering the sandbox.
    fn check_entry(&self, env: &Environment) -> Option<Check>;

    /// The event that comes before a call of this shell line.
    fn shell_event(&self, session: &str, line: &str, env: &Environment) -> Value;

    /// The command that registers the hook.
    fn install_command(&self) -> String {
        format!("askgate install --agent {}", self.profile().host.name)
    }
}

/// What `askgate install` was asked for.
pub struct Installation<'i> {
    /// The hook's absolute path, and the arguments that are the same for every client.
    pub program: &'i str,
    pub args: &'i [String],
    pub scope: Scope,
    pub ask: Option<AskMode>,
    pub is_observer: bool,
    /// The top file of the user's policy, as it will be once installed.
    pub document: &'i Document,
    /// The words that start the program in the lines before a confined command, if commands are to be confined.
    pub sandbox_program: Option<&'i [String]>,
    /// The policy's denies on reading as `policy export` words them, and a warning for each that it must leave out.
    pub read_denies: &'i [String],
    pub unexported: &'i [String],
    pub files: &'i Files,
    pub env: &'i Environment,
}

/// What the user is told.
#[derive(Debug, Default)]
pub struct Notes {
    /// These are true only once the settings are written.
    pub lines: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Examination {
    pub checks: Vec<Check>,
    /// The hook that comes before a call.
    pub gate: Option<Registration>,
    /// A project's settings register that hook, so a stranger may have chosen its program.
    pub is_projects: bool,
}
