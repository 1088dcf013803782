//! `doctor`.

use anyhow::Result;
use clap::Args;

use super::Outcome;
use super::output::{self, cell, effect_cell};
use crate::actions::Scene;
use crate::doctor::{self, Check, Level};
use crate::files::Files;
use crate::policy::Effect;

#[derive(Args)]
pub(super) struct Doctor {
    /// Print one check per line
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(&self, files: &Files) -> Result<Outcome> {
        let checks = doctor::examine(files, &Scene::here(None)?)?;
        if self.json {
            checks.iter().try_for_each(output::json)?;
        } else {
            output::table(&[], checks.iter().flat_map(rows))?;
        }
        Ok(if checks.iter().any(|check| check.level == Level::Fail) {
            Outcome::Objected
        } else {
            Outcome::Done
        })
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
