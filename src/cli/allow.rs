//! `allow`.

use anyhow::{Context, Result, ensure};
use askgate_gate::{Approvals, Files, process};
use askgate_hosts::clients::claude_code;
use askgate_hosts::{environment, tools};
use askgate_review::{Approver, Offer, Reach};
use clap::Args;

use super::answer::also_approved;
use super::offers::{self, Choices};
use super::{Exit, output};

#[derive(Args)]
pub(super) struct Allow {
    /// A shell line, in quotes, as an agent would run it in this folder
    command: String,
    /// Allow it in this project only. The rule goes in the project's policy, unless it must lift an ask rule
    #[arg(long)]
    project: bool,
    /// Allow no more than this very command
    #[arg(long)]
    narrower: bool,
    /// Allow more: the whole program, folder or host
    #[arg(long, conflicts_with = "narrower")]
    wider: bool,
    /// Show what each choice would allow, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print each choice as one record per line
    #[arg(long)]
    json: bool,
}

impl Allow {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        ensure!(
            !self.command.trim().is_empty(),
            "the command is empty; write one, as in: askgate allow 'git push origin fix'"
        );
        let approver = Approver::new(Approvals::open_or_empty(files)?, files, process::actor())?;
        let call = tools::shell_call(&self.command, environment(None)?);
        let (host, breadth) = (claude_code::facts(&call, files)?, offers::breadth(self.narrower, self.wider));
        let offer = |breadth| Offer::of_rules(&approver.judge, call.clone(), &host, self.project, breadth);
        let chosen = offer(breadth).context("no rule was written")?;
        if chosen.kinds.is_empty() {
            output::remark("It runs unasked already, so no rule is needed.".into(), self.json)?;
            return Ok(Exit::Success);
        }

        let choices = Choices::new(breadth, offer);
        let applied = (!self.dry_run).then(|| approver.covering(|| approver.allow(&chosen))).transpose()?;
        if self.json {
            choices.records().try_for_each(|record| output::json(&record))?;
        } else if self.dry_run {
            choices.preview(&chosen)?;
        }
        if let Some((done, covered)) = applied {
            let asked = if self.project { Reach::ProjectPolicy } else { Reach::UserPolicy };
            let mut lines =
                offers::account(&chosen, done, asked).into_iter().chain(covered.iter().map(also_approved));
            lines.try_for_each(|line| output::remark(line, self.json))?;
        }
        Ok(Exit::Success)
    }
}
