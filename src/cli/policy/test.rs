//! `policy test`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use askgate_authoring::{Draft, run_tests};
use askgate_common::text::counted;
use askgate_gate::{Files, Judge};
use askgate_hosts::environment;
use askgate_policy::project_file;
use clap::Args;

use super::{failure_if, for_each, source};
use crate::cli::{Exit, output};
use askgate_review::view;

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
            // A project's policy is one layer among others, and counts for as much as it is trusted.
            let is_layer = file.is_some_and(|file| {
                env.resolve(&env.cwd().join(file)).real == env.resolve(&project_file(&env)).real
            });
            let layers = if is_layer {
                Judge::open(files.clone())?.layers(&env)?
            } else {
                files.protect(draft.policy()?)?
            };
            let (name, trials) = (&draft.source.name, run_tests(&draft.policy()?, &layers, files, &env)?);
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
                    let call = format!("{} {}", trial.tool, askgate_gate::gist(&trial.tool, &trial.input));
                    let grounds = view::grounds(trial.rule_id.as_deref(), trial.reason_code.as_deref());
                    let (line, expect, effect) = (trial.line, trial.expect, trial.effect);
                    output::line(format!(
                        "{}:{line}: expected {expect}, got {effect} by {grounds}: {call}",
                        trial.file
                    ))?;
                }
                if is_layer
                    && !failed.is_empty()
                    && layers.untrusted().any(|policy| policy.revision.name.ends_with(".askgate/policy.json"))
                {
                    output::line(format!(
                        "{name} is not trusted, so its allows do not count; see `askgate policy trust`."
                    ))?;
                }
                let passed = trials.len() - failed.len();
                output::line(format!("{name}: {passed} of {} passed.", counted(trials.len(), "test")))?;
            }
            Ok(failure_if(!failed.is_empty()))
        })
    }
}
