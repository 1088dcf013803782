//! askgate's place in Claude Code's settings.

mod client;
mod registration;
mod settings;

use std::path::{Path, PathBuf};

pub(crate) use client::Client;
pub(crate) use registration::{HookCommand, Registration};
pub(crate) use settings::Settings;

use crate::actions::Scene;
use crate::files;
use crate::text::text_enum;

text_enum! {
    /// One of the client's settings files.
    #[derive(clap::ValueEnum)]
    pub(crate) enum Scope {
        User = "user",
        Project = "project",
        Local = "local",
        Managed = "managed",
    }
}

impl Scope {
    pub const ALL: [Self; 4] = [Self::User, Self::Project, Self::Local, Self::Managed];

    pub fn file(self, scene: &Scene) -> PathBuf {
        let project = Path::new(scene.project.written());
        match self {
            Self::User => config_folder(scene).join("settings.json"),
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

fn config_folder(scene: &Scene) -> PathBuf {
    files::variable("CLAUDE_CONFIG_DIR")
        .map_or_else(|| Path::new(scene.home.written()).join(".claude"), |folder| scene.cwd.join(folder))
}
