//! The policy: its file, its rules, and the decision that they give for a call.

mod command;
mod condition;
mod decide;
mod document;
mod layers;
mod paths;
mod propose;
mod protect;
mod rule;

use std::path::Path;

use anyhow::Result;
use ring::digest::{SHA256, digest};

pub(crate) use command::{is_option, words};
pub(crate) use decide::{Decision, Effect, Match};
pub(crate) use document::{Document, OneOrMore, RuleSpec, TestCase};
pub(crate) use layers::{Judgement, Layers, Stamp, project_file};
pub(crate) use propose::{Proposal, extended, free_id, propose};
use rule::Rule;

use crate::files::{self, Files};
use crate::text::text_enum;

text_enum! {
    /// The policies that askgate ships.
    #[derive(clap::ValueEnum)]
    pub(crate) enum Starter {
        /// Allows everyday work in the project, and asks about the rest.
        Standard = "standard",
        /// The same denies and asks, and no opinion on the rest.
        Guard = "guard",
    }
}

impl Starter {
    pub fn text(self) -> &'static str {
        match self {
            Self::Standard => include_str!("../../policies/standard.json"),
            Self::Guard => include_str!("../../policies/guard.json"),
        }
    }
}

/// The text of a policy, and what to call it in a message.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { name: path.display().to_string(), text: files::read(path)? })
    }

    pub fn read_if_present(path: &Path) -> Result<Option<Self>> {
        Ok(files::read_if_present(path)?.map(|text| Self { name: path.display().to_string(), text }))
    }

    /// The user's policy, or the standard one if they have none.
    pub fn of_user(files: &Files) -> Result<Self> {
        match Self::read_if_present(&files.policy)? {
            Some(source) => Ok(source),
            None if files.policy_is_named || files.policy.is_symlink() => anyhow::bail!(
                "{0}: no such policy file; restore it, or write one with `askgate policy init --policy {0}`",
                files.policy.display()
            ),
            None => Ok(Self {
                name: "the built-in standard policy".into(),
                text: Starter::Standard.text().into(),
            }),
        }
    }

    pub fn digest(&self) -> String {
        hex::encode(digest(&SHA256, self.text.as_bytes()))
    }
}

/// A policy file, checked and ready to match.
#[derive(Debug)]
pub(crate) struct Policy {
    pub stamp: Stamp,
    pub document: Document<Rule>,
}

impl Policy {
    pub fn parse(source: &Source) -> Result<Self> {
        let document: Document<Rule> = Document::parse(source)?;
        let stamp =
            Stamp { name: source.name.clone(), version: document.version.get(), digest: source.digest() };
        Ok(Self { stamp, document })
    }

    /// What these rules say of a call by themselves, without the built-in ones.
    pub fn effect_on(&self, call: &crate::call::Call) -> Effect {
        let Document { rules, default, wrappers, .. } = &self.document;
        decide::decide(rules, default.unwrap_or(Effect::Ask), call, &crate::actions::of(call, wrappers))
            .0
            .effect
    }
}
