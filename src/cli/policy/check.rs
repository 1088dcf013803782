//! `policy check`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use askgate_authoring::{Draft, Format, lint};
use askgate_common::json::JsonError;
use askgate_common::text::counted;
use askgate_gate::{Files, Registry};
use askgate_hosts::environment;
use askgate_policy::Source;
use clap::Args;
use serde::Serialize;

use super::{failure_if, for_each, source};
use crate::cli::{Exit, output};

#[derive(Args)]
pub(in crate::cli) struct Check {
    /// The files to check [default: your policy]
    #[arg(value_name = "FILE", required_if_eq_any = ["request", "decision", "audit", "write-back"].map(|kind| ("kind", kind)))]
    named: Vec<PathBuf>,
    /// What the files hold; records may follow one another, as --json prints them
    #[arg(long = "as", default_value = "policy", ignore_case = true)]
    kind: Format,
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Print one error or warning per line
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Diagnostic {
    severity: &'static str,
    code: &'static str,
    rule_id: Option<String>,
    #[serde(flatten)]
    fault: JsonError,
}

impl Diagnostic {
    const ERROR: &str = "error";

    fn error(fault: JsonError) -> Self {
        Self { severity: Self::ERROR, code: "invalid", rule_id: None, fault }
    }
}

/// Prints a policy's errors and warnings, and says whether the hook would accept it.
pub(super) fn passes(source: Source, files: &Files) -> Result<bool> {
    let check = Check { named: Vec::new(), kind: Format::Policy, strict: false, json: false };
    Ok(check.report(source, files)? == Exit::Success)
}

impl Check {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        for_each(&self.named, |file| self.report(source(file, files)?, files))
    }

    fn report(&self, source: Source, files: &Files) -> Result<Exit> {
        let name = source.name.clone();
        let (diagnostics, held) = match self.diagnostics(source, files) {
            Ok(found) => found,
            Err(why) => (vec![Diagnostic::error(why.downcast()?)], String::new()),
        };
        for diagnostic in &diagnostics {
            let JsonError { file, line, column, message } = &diagnostic.fault;
            if self.json {
                output::json(diagnostic)?;
            } else {
                output::line(format!("{file}:{line}:{column}: {}: {message}", diagnostic.severity))?;
            }
        }
        if diagnostics.is_empty() && !self.json {
            output::line(format!("{name}: {held}, nothing wrong."))?;
        }
        Ok(failure_if(
            diagnostics.iter().any(|diagnostic| self.strict || diagnostic.severity == Diagnostic::ERROR),
        ))
    }

    /// What is wrong with the file, and what it holds.
    fn diagnostics(&self, source: Source, files: &Files) -> Result<(Vec<Diagnostic>, String)> {
        if self.kind != Format::Policy {
            let (faults, count) = self.kind.check(&source)?;
            return Ok((faults.into_iter().map(Diagnostic::error).collect(), counted(count, "record")));
        }
        let (draft, env) = (Draft::new(source)?, environment(None)?);
        let is_users =
            env.resolve(&env.cwd().join(&draft.source.name)).real == env.resolve(&files.policy).real;
        let policy = if is_users { draft.policy() } else { draft.source.clone().load_where_it_stands(&env) }?;
        let schemas = Registry::open_or_empty(files)?.schemas()?;
        let (mut warnings, mut seen) = (lint(&draft, &schemas)?, BTreeSet::new());
        for included in policy.files().skip(1).filter(|file| seen.insert(&file.name)) {
            let found = lint(&Draft::new(included.clone())?, &schemas)?;
            // An included file's default counts for nothing.
            warnings.extend(found.into_iter().filter(|warning| warning.code != "default_allow"));
        }
        let diagnostics = warnings.into_iter().map(|found| Diagnostic {
            severity: "warning",
            code: found.code,
            rule_id: found.rule_id,
            fault: found.fault,
        });
        Ok((diagnostics.collect(), counted(draft.whole.rules.len(), "rule")))
    }
}
