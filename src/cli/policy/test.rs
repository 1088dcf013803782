//! `policy test`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use askgate_authoring::{Draft, counted, run_tests};
use askgate_gate::Files;
use askgate_hosts::environment;
use clap::Args;

use super::{failure_if, for_each, source};
use crate::cli::{Exit, output};
use crate::view;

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
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let env = environment(None)?;
        for_each(&self.named, |file| {
            let draft = Draft::new(source(file, files)?)?;
            let (name, trials) = (&draft.source.name, run_tests(&draft, files, &env)?);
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
            Ok(failure_if(!failed.is_empty()))
        })
    }
}
