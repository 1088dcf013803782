//! `policy init`.

use anyhow::{Result, bail};
use clap::Args;

use crate::cli::{Outcome, output};
use crate::files::{self, Files};
use crate::policy::Starter;

#[derive(Args)]
pub(in crate::cli) struct Init {
    #[arg(default_value = "standard", ignore_case = true)]
    starter: Starter,
    /// Replace the policy that is there, and keep it as a backup
    #[arg(long)]
    force: bool,
}

impl Init {
    pub fn run(&self, files: &Files) -> Result<Outcome> {
        let path = files.policy.display();
        if files.policy.exists() && !self.force {
            bail!("{path} exists already; add --force to replace it");
        }
        let backup = files::back_up(&files.policy)?
            .map_or_else(String::new, |backup| format!(" The old one is {}.", backup.display()));
        files::replace(&files.policy, self.starter.text())?;
        output::line(format!("Wrote the {} policy to {path}.{backup}", self.starter))?;
        Ok(Outcome::Done)
    }
}
