//! askgate's place in a client's settings: what `install`, `uninstall` and `doctor` need of each client.

mod check;
mod comments;
mod registration;
mod settings;
mod user_hooks;
mod user_scope;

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
pub(crate) use user_hooks::{LONG_TIMEOUT, SHORT_TIMEOUT, UserHooks};
pub(crate) use user_scope::{
    check_client, check_gaps, check_gate, check_installation, check_scope, read_all, turned_off,
};

use crate::client::Client;
use crate::flags::{AskMode, Scope};

/// It is apart from [`Client`] so that the hook links none of it.
pub trait Setup: Client {
    /// The hooks that [`Self::install`] would replace. Fails if the client has no such scope.
    fn installed(&self, scope: Scope, env: &Environment) -> Result<Vec<Registration>>;

    /// The change that registers the hook.
    fn install(&self, wanted: &Installation) -> Result<Change<'_>>;

    /// The change that takes back all that `install` added.
    fn uninstall(&self, scope: Scope, env: &Environment) -> Result<Change<'_>>;

    /// Whether a session that starts in the current folder would run the hook.
    fn is_registered(&self, env: &Environment) -> bool;

    /// Checks the client and its settings, for a session that starts in the current folder.
    fn examine(&self, env: &Environment) -> Result<Examination>;

    /// Why the client's shell commands do not run in askgate's sandbox, if that is so.
    fn check_sandbox(&self, _env: &Environment) -> Option<Check> {
        None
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

/// A change to the file that registers the hook. Nothing is written until `write` is called.
pub struct Change<'c> {
    pub path: PathBuf,
    pub is_changed: bool,
    /// The file's new text.
    pub preview: Result<String>,
    pub notes: Notes,
    pub write: Box<Write<'c>>,
}

/// Writes the file and whatever must change with it. Returns where the old file was copied to.
type Write<'c> = dyn FnOnce(&mut Notes) -> Result<Option<PathBuf>> + 'c;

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
