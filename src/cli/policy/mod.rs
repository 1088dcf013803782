//! `policy` and its subcommands.

mod init;
mod trust;

use anyhow::Result;
use clap::Subcommand;

use super::Outcome;
use crate::files::Files;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a starter policy
    #[command(after_help = "Example:\n  askgate policy init guard")]
    Init(init::Init),
    /// Let this project's .askgate/policy.json, as it is now, add its allows to yours
    #[command(after_help = "Example:\n  askgate policy trust")]
    Trust(trust::Trust),
}

impl Command {
    pub fn run(self, files: Files) -> Result<Outcome> {
        match self {
            Self::Init(init) => init.run(&files),
            Self::Trust(trust) => trust.run(&files),
        }
    }
}
