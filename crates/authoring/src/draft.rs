//! A policy file that is being worked on.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use askgate_common::files;
use askgate_common::json::Outline;
use askgate_common::text::without_bom;
use askgate_policy::{Document, Policy, RuleSpec, Source};

use super::laid_out;
use crate::propose::free_id;

/// A policy that the hook would accept and that has no key twice, so that writing it back loses nothing.
#[derive(Debug)]
pub struct Draft {
    pub source: Source,
    pub document: Document,
    pub outline: Outline,
    /// The same with the rules and wrappers of all that it includes, after its own.
    pub whole: Document,
}

impl Draft {
    pub fn new(source: Source) -> Result<Self> {
        let outline = Outline::of(&source.name, &source.text)?;
        let (policy, document): (_, Document) = (Policy::parse(&source)?, Document::parse(&source)?);
        let rules = policy.specs()?.into_iter().map(|(_, rule)| rule).collect();
        let whole = Document { rules, wrappers: policy.document.wrappers, ..document.clone() };
        Ok(Self { document, outline, source, whole })
    }

    pub fn policy(&self) -> Result<Policy> {
        Policy::parse(&self.source)
    }

    /// The next version, as it would be written to `file`.
    pub fn changed(mut self, file: &Path, change: impl FnOnce(&mut Document) -> Result<()>) -> Result<Self> {
        let version =
            self.document.version.checked_add(1).context("\"version\" can go no higher; lower it")?;
        change(&mut self.document)?;
        self.document.version = version;
        Self::new(Source { name: file.display().to_string(), text: self.formatted()? })
    }

    /// The document in the usual layout. Line ends and a BOM are the editor's business, and stay as they are.
    pub fn formatted(&self) -> Result<String> {
        let (old, new) = (&self.source.text, laid_out(&self.document)?);
        let bom = &old[..old.len() - without_bom(old).len()];
        Ok(bom.to_owned() + &if old.contains("\r\n") { new.replace('\n', "\r\n") } else { new })
    }
}

/// Changes a policy file, raises its version, and returns it as written. `read` gives its present text.
pub fn edit(
    file: &Path,
    read: impl FnOnce() -> Result<Source>,
    change: impl FnOnce(&mut Document) -> Result<()>,
) -> Result<Draft> {
    let _turn = take_turn(file)?;
    let written = Draft::new(read()?)?.changed(file, change)?;
    files::replace(file, &written.source.text)?;
    Ok(written)
}

/// Saves what a person has made of `original`, unless the file has changed since. `read` gives its present text.
pub fn save_edited(
    file: &Path,
    read: impl FnOnce() -> Result<String>,
    original: &str,
    edited: &str,
) -> Result<()> {
    let _turn = take_turn(file)?;
    ensure!(read()? == original, "{} has changed while you were editing", file.display());
    files::replace(file, edited)
}

/// Of two that change a file at once, the second must see the work of the first.
fn take_turn(file: &Path) -> Result<File> {
    let folder = file.parent().unwrap_or(file);
    let turn = fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let turn = turn.with_context(|| format!("cannot open {}", folder.display()))?;
    turn.lock()?;
    Ok(turn)
}

/// Adds the rules that a policy lacks, under ids that are free there.
pub fn add_rules(document: &mut Document, rules: &mut [RuleSpec]) {
    for rule in rules {
        match document.rules.iter().find(|own| RuleSpec { id: rule.id.clone(), ..(*own).clone() } == *rule) {
            Some(own) => rule.id.clone_from(&own.id),
            None => {
                rule.id = free_id(&rule.id, |id| document.rules.iter().any(|other| other.id == id));
                document.rules.push(rule.clone());
            }
        }
    }
}
