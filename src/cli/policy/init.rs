//! `policy init`.

use anyhow::{Context, Result, bail};
use askgate_common::files;
use askgate_gate::Files;
use askgate_policy::STARTERS;
use clap::Args;

use crate::cli::{Exit, output};

#[derive(Args)]
pub(in crate::cli) struct Init {
    /// `standard` allows everyday work in the project, and asks about the rest. `guard` has the same denies and
    /// asks, and no opinion on the rest
    #[arg(default_value = "standard", ignore_case = true, value_parser = STARTERS.map(|(name, _)| name))]
    starter: String,
    /// Replace the policy that is there, and keep it as a backup
    #[arg(long)]
    force: bool,
}

impl Init {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let path = files.policy.display();
        let (name, text) = STARTERS
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&self.starter))
            .context("no such starter")?;
        if files.policy.exists() && !self.force {
            bail!("{path} exists already; add --force to replace it");
        }
        let backup = files::back_up(&files.policy)?
            .map_or_else(String::new, |backup| format!(" The old one is {}.", backup.display()));
        files::replace(&files.policy, text)?;
        output::line(format!("Wrote the {name} policy to {path}.{backup}"))?;
        Ok(Exit::Success)
    }
}
