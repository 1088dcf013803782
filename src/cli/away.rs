//! `away`.

use anyhow::Result;
use askgate_common::text::counted;
use askgate_gate::{Approvals, Away, Files, Time};
use askgate_policy::duration;
use clap::Args;
use jiff::SignedDuration;

use super::connect::check_is_person;
use super::{Exit, output};

#[derive(Args)]
pub(super) struct AwayCommand {
    /// For how long, such as 90m or 8h [default: until `away --end` or `resume SESSION`]
    #[arg(value_parser = span)]
    duration: Option<SignedDuration>,
    /// You are back: held calls wait for you again
    #[arg(long, conflicts_with = "duration")]
    end: bool,
}

impl AwayCommand {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        check_is_person(files)?;
        let (approvals, now) = (Approvals::open_to_follow(files)?, Time::now());
        if self.end {
            approvals.come_back(now)?;
            output::line("Held calls wait for you again.")?;
            let parked = approvals.parked(now)?.len();
            if parked > 0 {
                output::line(format!(
                    "Answer {} in `askgate inbox`, then run `askgate resume`.",
                    counted(parked, "parked request")
                ))?;
            }
            return Ok(Exit::Success);
        }
        let until = self.duration.map(|duration| now.plus(duration));
        let waiting = approvals.leave(Away { until }, now)?;
        let end = until.map_or_else(|| "`askgate away --end`".into(), Time::local);
        output::line(format!(
            "Until {end}, a held call is parked at once, and its agent goes on with other work."
        ))?;
        if waiting > 0 {
            output::line(format!("Parked {}.", counted(waiting, "waiting request")))?;
        }
        Ok(Exit::Success)
    }
}

fn span(text: &str) -> Result<SignedDuration, String> {
    Some(duration(text)?)
        .filter(|span| !span.is_zero())
        .ok_or_else(|| "choose more than 0s, or use --end".into())
}
