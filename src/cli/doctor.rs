//! `doctor`.

use anyhow::Result;
use askgate_gate::Files;
use askgate_hosts::clients::AgentFlag;
use askgate_hosts::environment;
use askgate_hosts::setup::{Check, Level};
use askgate_policy::Effect;
use clap::Args;

use super::Exit;
use super::output::{self, cell, effect_cell};
use crate::doctor;

#[derive(Args)]
pub(super) struct Doctor {
    #[command(flatten)]
    agent: AgentFlag,
    /// Print one check per line
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let checks = doctor::examine(&self.agent, files, &environment(None)?)?;
        if self.json {
            checks.iter().try_for_each(output::json)?;
        } else {
            output::table(&[], checks.iter().flat_map(rows))?;
        }
        Ok(if checks.iter().any(|check| check.level == Level::Fail) { Exit::Failure } else { Exit::Success })
    }
}

fn rows(check: &Check) -> impl Iterator<Item = Vec<comfy_table::Cell>> {
    let colour_of = match check.level {
        Level::Ok => Effect::Allow,
        Level::Warn => Effect::Ask,
        Level::Fail => Effect::Deny,
    };
    let finding = vec![effect_cell(colour_of, check.level.as_str()), cell(check.check), cell(&check.finding)];
    let cure = check.cure.as_ref().map(|cure| ["", "", &format!("→ {cure}")].map(cell).into());
    [finding].into_iter().chain(cure)
}
