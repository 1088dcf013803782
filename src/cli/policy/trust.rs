//! `policy trust`.

use std::collections::BTreeSet;

use anyhow::Result;
use askgate_authoring::{Draft, diff, flattened};
use askgate_gate::{Files, Judge, Registry};
use askgate_hosts::environment;
use askgate_policy::{Content, Document, Effect, Source, project_file};
use clap::Args;

use super::diff::print_changes;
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
        let (store, path) = (Registry::open(files)?, project_file(&env));
        if self.revoke {
            store.distrust(&env.repository())?;
            output::line(format!("{} can now only tighten your policy.", path.display()))?;
            return Ok(Exit::Success);
        }
        // As the hook reads it, so that what it would refuse is not trusted.
        let layers = Judge::open(files.clone())?.layers(&env);
        let draft = Draft::new(Source::read(&path)?)?;
        drop(layers?);
        let (repository, policy, whole) = (env.repository(), draft.policy()?, &flattened(&draft)?);
        let earlier =
            store.last_trusted(&repository)?.and_then(|text| serde_json::from_str::<Document>(&text).ok());
        store.trust(&repository, &policy.revision.digest, &serde_json::to_string(whole)?)?;
        if let Some(earlier) = earlier {
            output::line(format!("Trusted {} until it changes. Since you last trusted it:", path.display()))?;
            print_changes(&diff(&earlier, whole))?;
            return Ok(Exit::Success);
        }
        output::line(format!(
            "Trusted {} until it changes. These now count with your own rules:",
            path.display()
        ))?;
        whole.wrappers.iter().try_for_each(|wrapper| output::line(format!("  wrapper {wrapper}")))?;
        let mut packs = BTreeSet::new();
        for (part, rule) in policy.specs()?.iter().filter(|(_, rule)| rule.effect == Effect::Allow) {
            // A pack's rules would bury the few that the project wrote.
            match policy.parts[*part].content {
                Content::Pack(pack) => drop(packs.insert(pack.name)),
                Content::File(_) => output::line(format!("  {}", serde_json::to_string(rule)?))?,
            }
        }
        if !packs.is_empty() {
            output::line(format!("  the allows of these packs: {}", Vec::from_iter(packs).join(", ")))?;
        }
        Ok(Exit::Success)
    }
}
