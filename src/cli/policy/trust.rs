//! `policy trust`.

use anyhow::Result;
use askgate_gate::{Files, Registry};
use askgate_hosts::environment;
use askgate_policy::{Document, Effect, Policy, RuleSpec, Source, project_file};
use clap::Args;

use crate::cli::{Exit, output};

#[derive(Args)]
pub(in crate::cli) struct Trust {
    /// Take back all trust in this repository's policy
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let env = environment(None)?;
        let (store, path) = (Registry::open(&files.db)?, project_file(&env));
        if self.revoke {
            store.distrust(&env.repository())?;
            output::line(format!("{} can now only tighten your policy.", path.display()))?;
            return Ok(Exit::Success);
        }
        let source = Source::read(&path)?;
        store.trust(&env.repository(), &Policy::parse(&source)?.revision.digest)?;
        output::line(format!(
            "Trusted {} until it changes. These now count with your own rules:",
            path.display()
        ))?;
        let document: Document<RuleSpec> = Document::parse(&source)?;
        document.wrappers.iter().try_for_each(|wrapper| output::line(format!("  wrapper {wrapper}")))?;
        for rule in document.rules.iter().filter(|rule| rule.effect == Effect::Allow) {
            output::line(format!("  {}", serde_json::to_string(rule)?))?;
        }
        Ok(Exit::Success)
    }
}
