//! `policy trust`.

use anyhow::Result;
use clap::Args;

use crate::actions::Scene;
use crate::cli::{Outcome, output};
use crate::files::Files;
use crate::policy::{Document, Effect, Policy, RuleSpec, Source, project_file};
use crate::store::Store;

#[derive(Args)]
pub(in crate::cli) struct Trust {
    /// Take back all trust in this repository's policy
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub fn run(&self, files: &Files) -> Result<Outcome> {
        let scene = Scene::here(None)?;
        let (store, path) = (Store::open(&files.db)?, project_file(&scene));
        if self.revoke {
            store.distrust(&scene.repository())?;
            output::line(format!("{} can now only tighten your policy.", path.display()))?;
            return Ok(Outcome::Done);
        }
        let source = Source::read(&path)?;
        store.trust(&scene.repository(), &Policy::parse(&source)?.stamp.digest)?;
        output::line(format!(
            "Trusted {} until it changes. These now count with your own rules:",
            path.display()
        ))?;
        let document: Document<RuleSpec> = Document::parse(&source)?;
        document.wrappers.iter().try_for_each(|wrapper| output::line(format!("  wrapper {wrapper}")))?;
        for rule in document.rules.iter().filter(|rule| rule.effect == Effect::Allow) {
            output::line(format!("  {}", serde_json::to_string(rule)?))?;
        }
        Ok(Outcome::Done)
    }
}
