//! `policy import` and `policy export`.

use std::path::PathBuf;

use anyhow::Result;
use askgate_authoring::{Destination, Draft, Note, export, import, laid_out};
use askgate_common::text;
use askgate_gate::Files;
use askgate_hosts::claude_code::setup::Scope;
use askgate_hosts::environment;
use askgate_policy::Source;
use clap::Args;
use serde_json::json;

use super::{failure_if, source};
use crate::approver::add_to_policy;
use crate::cli::{Exit, output};

#[derive(Args)]
pub(in crate::cli) struct Import {
    /// Settings files [default: those that apply in this folder]
    #[arg(value_name = "FILE")]
    named: Vec<PathBuf>,
    /// Add the rules to your policy, and leave its settings as they are
    #[arg(long)]
    write: bool,
    /// Print one object with the policy and the notes
    #[arg(long)]
    json: bool,
}

impl Import {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let env = environment(None)?;
        let usual: Vec<PathBuf> =
            Scope::ALL.iter().map(|scope| scope.file(&env)).filter(|file| file.is_file()).collect();
        let (policy, notes) = import(if self.named.is_empty() { &usual } else { &self.named }, &env)?;
        // What is printed must load.
        let draft = Draft::new(Source { name: "the imported policy".into(), text: laid_out(&policy)? })?;
        let mut rules = policy.rules.clone();
        let written = self.write.then(|| add_to_policy(files, &mut rules)).transpose()?;
        if self.json {
            output::json(&json!({ "policy": policy, "notes": notes }))?;
        } else {
            written.map_or_else(|| output::document(&draft.source.text), output::line)?;
            notes.iter().for_each(text::warn);
        }
        Ok(failure_if(notes.iter().any(Note::is_loss)))
    }
}

#[derive(Args)]
pub(in crate::cli) struct Export {
    /// The policy [default: yours]
    file: Option<PathBuf>,
    /// It is for a project's .claude/settings.json, where a path can start at the project root
    #[arg(long)]
    project: bool,
    /// Print one object with the permissions and the notes
    #[arg(long)]
    json: bool,
}

impl Export {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let destination = if self.project { Destination::Project } else { Destination::Anywhere };
        let (permissions, notes) =
            export(&Draft::new(source(self.file.as_ref(), files)?)?, destination, &environment(None)?)?;
        if self.json {
            output::json(&json!({ "permissions": permissions, "notes": notes }))?;
        } else {
            output::document(&format!("{:#}\n", json!({ "permissions": permissions })))?;
            notes.iter().for_each(text::warn);
        }
        Ok(failure_if(notes.iter().any(Note::is_loss)))
    }
}
