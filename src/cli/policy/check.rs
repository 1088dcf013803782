//! `policy check`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::{for_each, objected_if, source};
use crate::authoring::{Draft, Kind, counted, lint};
use crate::cli::{Outcome, output};
use crate::files::Files;
use crate::json::Fault;
use crate::policy::Source;
use crate::store::Store;

#[derive(Args)]
pub(in crate::cli) struct Check {
    /// The files to check [default: your policy]
    #[arg(value_name = "FILE", required_if_eq_any = ["request", "decision", "audit", "write-back"].map(|kind| ("kind", kind)))]
    named: Vec<PathBuf>,
    /// What the files hold; records may follow one another, as --json prints them
    #[arg(long = "as", default_value = "policy", ignore_case = true)]
    kind: Kind,
    /// Exit 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Print one error or warning per line
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Finding {
    severity: &'static str,
    code: &'static str,
    rule_id: Option<String>,
    #[serde(flatten)]
    fault: Fault,
}

impl Finding {
    const ERROR: &str = "error";

    fn error(fault: Fault) -> Self {
        Self { severity: Self::ERROR, code: "invalid", rule_id: None, fault }
    }
}

impl Check {
    pub fn run(&self, files: &Files) -> Result<Outcome> {
        for_each(&self.named, |file| {
            let source = source(file, files)?;
            let name = source.name.clone();
            let (findings, held) = match self.findings(source, files) {
                Ok(found) => found,
                Err(why) => (vec![Finding::error(why.downcast()?)], String::new()),
            };
            for finding in &findings {
                let Fault { file, line, column, message } = &finding.fault;
                if self.json {
                    output::json(finding)?;
                } else {
                    output::line(format!("{file}:{line}:{column}: {}: {message}", finding.severity))?;
                }
            }
            if findings.is_empty() && !self.json {
                output::line(format!("{name}: {held}, nothing wrong."))?;
            }
            Ok(objected_if(findings.iter().any(|finding| self.strict || finding.severity == Finding::ERROR)))
        })
    }

    /// What is wrong with the file, and what it holds.
    fn findings(&self, source: Source, files: &Files) -> Result<(Vec<Finding>, String)> {
        if self.kind != Kind::Policy {
            let (faults, count) = self.kind.check(&source)?;
            return Ok((faults.into_iter().map(Finding::error).collect(), counted(count, "record")));
        }
        let draft = Draft::new(source)?;
        let warnings = lint(&draft, &Store::open_or_empty(&files.db)?.schemas()?)?.into_iter();
        let findings = warnings.map(|found| Finding {
            severity: "warning",
            code: found.code,
            rule_id: found.rule_id,
            fault: found.fault,
        });
        Ok((findings.collect(), counted(draft.document.rules.len(), "rule")))
    }
}
