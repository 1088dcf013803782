//! A policy file that is being worked on.

use std::fs::{self, File};

use anyhow::{Context, Result};
use askgate_common::files;
use askgate_common::json::Outline;
use askgate_common::text::without_bom;
use askgate_gate::Files;
use askgate_policy::{Document, Policy, RuleSpec, Source};

use super::laid_out;
use crate::propose::free_id;

/// A policy that the hook would accept and that has no key twice, so that writing it back loses nothing.
#[derive(Debug)]
pub struct Draft {
    pub source: Source,
    pub document: Document,
    pub outline: Outline,
}

impl Draft {
    pub fn new(source: Source) -> Result<Self> {
        let outline = Outline::of(&source.name, &source.text)?;
        Policy::parse(&source)?;
        Ok(Self { document: Document::parse(&source)?, outline, source })
    }

    pub fn policy(&self) -> Result<Policy> {
        Policy::parse(&self.source)
    }

    /// The document in the usual layout. Line ends and a BOM are the editor's business, and stay as they are.
    pub fn formatted(&self) -> Result<String> {
        let (old, new) = (&self.source.text, laid_out(&self.document)?);
        let bom = &old[..old.len() - without_bom(old).len()];
        Ok(bom.to_owned() + &if old.contains("\r\n") { new.replace('\n', "\r\n") } else { new })
    }
}

/// Adds the rules that the user's policy lacks, and raises its version. Returns the policy as written.
pub fn add_rules(files: &Files, rules: &mut [RuleSpec]) -> Result<Document> {
    // Of two that add at once, the second must see the rules of the first.
    let folder = files.policy.parent().unwrap_or(&files.policy);
    let turn = fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let turn = turn.with_context(|| format!("cannot open {}", folder.display()))?;
    turn.lock()?;

    let mut draft = Draft::new(files.user_policy()?)?;
    let document = &mut draft.document;
    for rule in rules {
        if !document.rules.contains(rule) {
            rule.id = free_id(&rule.id, |id| document.rules.iter().any(|other| other.id == id));
            document.rules.push(rule.clone());
        }
    }
    document.version = document.version.checked_add(1).context("\"version\" can go no higher; lower it")?;
    files::replace(&files.policy, &draft.formatted()?)?;
    Ok(draft.document)
}
