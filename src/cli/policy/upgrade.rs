//! `policy upgrade`.

use std::io::{self, IsTerminal};

use anyhow::Result;
use askgate_authoring::{Draft, diff, edit, flattened, laid_out, upgrade};
use askgate_common::files;
use askgate_gate::Files;
use askgate_policy::{Document, Source};
use clap::Args;

use super::diff::print_changes;
use crate::cli::{Exit, output};

#[derive(Args)]
pub(in crate::cli) struct Upgrade {
    /// Show the difference, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before writing; without a terminal it never asks
    #[arg(long, short, conflicts_with = "dry_run")]
    yes: bool,
}

impl Upgrade {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let old = Draft::new(files.user_policy()?)?;
        let Some(document) = upgrade(&old.document) else {
            output::line(format!(
                "{} is no copy of an old starter, so there is nothing to upgrade.",
                old.source.name
            ))?;
            return Ok(Exit::Success);
        };
        let as_written = Document { version: document.version.saturating_add(1), ..document.clone() };
        let new = Draft::new(Source { text: laid_out(&as_written)?, ..old.source.clone() })?;
        let mut changes = diff(&flattened(&old)?, &flattened(&new)?);
        changes.retain(|change| change.key == "rules" || change.key == "wrappers");
        print_changes(&changes)?;
        output::document(&format!("\nThe file would hold only this:\n\n{}\n", new.source.text))?;
        if self.dry_run || !self.yes && io::stdin().is_terminal() && !output::confirm("Write it?", false)? {
            output::line("Nothing was written.")?;
            return Ok(Exit::Success);
        }
        let backup = files::back_up(&files.policy)?.unwrap_or_default();
        edit(
            &files.policy,
            || files.user_policy(),
            |current| {
                anyhow::ensure!(
                    *current == old.document,
                    "{} has changed meanwhile; run this again",
                    old.source.name
                );
                *current = document;
                Ok(())
            },
        )?;
        output::line(format!("Upgraded {}. The old one is {}.", files.policy.display(), backup.display()))?;
        output::line("Run `askgate install` again, so that Claude Code's own Read denies follow.")?;
        Ok(Exit::Success)
    }
}
