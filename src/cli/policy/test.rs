//! `policy test`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use super::{for_each, objected_if, source};
use crate::actions::Scene;
use crate::authoring::{Draft, counted, run_tests};
use crate::cli::{Outcome, output, view};
use crate::files::Files;

#[derive(Args)]
pub(in crate::cli) struct Test {
    /// The policies to test [default: yours]
    #[arg(value_name = "FILE")]
    named: Vec<PathBuf>,
    /// Print one result per line
    #[arg(long)]
    json: bool,
}

impl Test {
    pub fn run(&self, files: &Files) -> Result<Outcome> {
        let scene = Scene::here(None)?;
        for_each(&self.named, |file| {
            let draft = Draft::new(source(file, files)?)?;
            let (name, trials) = (&draft.source.name, run_tests(&draft, files, &scene)?);
            if trials.is_empty() {
                bail!(
                    r#"{name} has no tests; add some, as in "tests": [{{"command": "git push -f", "expect": "deny"}}]"#
                );
            }
            let failed: Vec<_> = trials.iter().filter(|trial| !trial.passed).collect();
            if self.json {
                trials.iter().try_for_each(output::json)?;
            } else {
                for trial in &failed {
                    let call = format!("{} {}", trial.tool, view::gist(&trial.tool, &trial.input));
                    let grounds = view::grounds(trial.rule_id.as_deref(), trial.reason_code.as_deref());
                    let (line, expect, effect) = (trial.line, trial.expect, trial.effect);
                    output::line(format!(
                        "{name}:{line}: expected {expect}, got {effect} by {grounds}: {call}"
                    ))?;
                }
                let passed = trials.len() - failed.len();
                output::line(format!("{name}: {passed} of {} passed.", counted(trials.len(), "test")))?;
            }
            Ok(objected_if(!failed.is_empty()))
        })
    }
}
