//! A policy file: its text, and the rules made from it.

use std::path::Path;

use anyhow::Result;
use askgate_common::files;
use ring::digest::{SHA256, digest};

use crate::call::Facts;
use crate::decide::decide;
use crate::{Call, Document, Effect, Rule};

/// The policies that askgate ships, by name.
pub const STARTERS: [(&str, &str); 2] =
    [("standard", STANDARD), ("guard", include_str!("../../../policies/guard.json"))];
pub const STANDARD: &str = include_str!("../../../policies/standard.json");

/// Which policy file, at which revision.
#[derive(Clone, Debug)]
pub struct Revision {
    pub name: String,
    pub version: u32,
    pub digest: String,
}

/// The text of a policy, and what to call it in a message.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { name: path.display().to_string(), text: files::read(path)? })
    }

    /// A file that a person named, which may be a pipe.
    pub fn read_named(path: &Path) -> Result<Self> {
        Ok(Self { name: path.display().to_string(), text: files::read_named(path)? })
    }

    pub fn read_if_present(path: &Path) -> Result<Option<Self>> {
        Ok(files::read_if_present(path)?.map(|text| Self { name: path.display().to_string(), text }))
    }

    /// The user's policy, or the standard one if they have none. One that was asked for by name must exist.
    pub fn of_user(path: &Path, is_named: bool) -> Result<Self> {
        match Self::read_if_present(path)? {
            Some(source) => Ok(source),
            None if is_named || path.is_symlink() => anyhow::bail!(
                "{0}: no such policy file; restore it, or write one with `askgate policy init --policy {0}`",
                path.display()
            ),
            None => Ok(Self { name: "the built-in standard policy".into(), text: STANDARD.into() }),
        }
    }

    pub fn digest(&self) -> String {
        hex::encode(digest(&SHA256, self.text.as_bytes()))
    }
}

/// A policy file, checked and ready to match.
#[derive(Debug)]
pub struct Policy {
    pub revision: Revision,
    pub document: Document<Rule>,
}

impl Policy {
    pub fn parse(source: &Source) -> Result<Self> {
        let document: Document<Rule> = Document::parse(source)?;
        let revision =
            Revision { name: source.name.clone(), version: document.version.get(), digest: source.digest() };
        Ok(Self { revision, document })
    }

    /// What these rules say of a call by themselves, without the built-in ones.
    pub fn effect_on(&self, call: &Call) -> Effect {
        let Document { rules, default, wrappers, .. } = &self.document;
        let mut actions = call.actions(wrappers);
        call.look_up(&mut actions, rules.iter());
        decide(rules, default.unwrap_or(Effect::Ask), &Facts::of(call, &actions)).0.effect
    }
}
