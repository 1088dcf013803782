//! askgate's place in Claude Code's settings.

mod client;
mod comments;
pub mod mcp;
mod registration;
mod session;
mod settings;

use std::path::PathBuf;

use askgate_analysis::Environment;
use askgate_common::{files, text_enum};
pub use client::Client;
pub use registration::{HookCommand, Registration};
pub use session::{files_of_session, hooks_disabled_by};
pub use settings::{Format, Settings};

text_enum! {
    /// One of the client's settings files.
    #[derive(clap::ValueEnum)]
    pub enum Scope {
        User = "user",
        Project = "project",
        Local = "local",
        Managed = "managed",
    }
}

impl Scope {
    pub const ALL: [Self; 4] = [Self::User, Self::Project, Self::Local, Self::Managed];

    pub fn file(self, env: &Environment) -> PathBuf {
        let project = env.project();
        match self {
            Self::User => config_folder(env).join("settings.json"),
            Self::Project => project.join(".claude/settings.json"),
            Self::Local => project.join(".claude/settings.local.json"),
            Self::Managed if cfg!(target_os = "macos") => {
                "/Library/Application Support/ClaudeCode/managed-settings.json".into()
            }
            Self::Managed => "/etc/claude-code/managed-settings.json".into(),
        }
    }

    /// The scope that a ConfigChange event names.
    pub fn of_source(source: &str) -> Option<Self> {
        match source.strip_suffix("_settings")? {
            "policy" => Some(Self::Managed),
            name => name.parse().ok(),
        }
    }
}

pub(crate) fn config_folder(env: &Environment) -> PathBuf {
    files::variable("CLAUDE_CONFIG_DIR")
        .map_or_else(|| env.home().join(".claude"), |folder| env.folders.cwd.join(folder))
}
