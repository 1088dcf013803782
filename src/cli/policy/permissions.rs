//! `policy import` and `policy export`.

use std::path::PathBuf;

use anyhow::Result;
use askgate_authoring::{Destination, Draft, Note, export, import, inline, laid_out};
use askgate_common::text;
use askgate_gate::Files;
use askgate_hosts::clients::claude_code::settings;
use askgate_hosts::{Scope, environment};
use askgate_policy::{RuleSpec, Source};
use clap::Args;
use serde_json::json;

use super::{failure_if, source};
use crate::cli::{Exit, output};
use askgate_review::add_to_policy;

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
        let mut usual: Vec<PathBuf> = Scope::ALL
            .iter()
            .map(|scope| settings::file(*scope, &env))
            .filter(|file| file.is_file())
            .collect();
        // It may be a stranger's, and the user's policy holds in every project.
        let shared = settings::file(Scope::Project, &env);
        if self.write
            && self.named.is_empty()
            && usual.contains(&shared)
            && shared != settings::file(Scope::User, &env)
        {
            usual.retain(|file| *file != shared);
            text::warn(format!(
                "{} is left out, since it comes with the project; name it to make its rules yours everywhere",
                shared.display()
            ));
        }
        let (policy, notes) = import(if self.named.is_empty() { &usual } else { &self.named }, &env)?;
        // What is printed must load.
        let draft = Draft::new(Source { name: "the imported policy".into(), text: laid_out(&policy)? })?;
        let report = if self.write { merge(&policy.rules, files)? } else { draft.source.text };
        if self.json {
            output::json(&json!({ "policy": policy, "notes": notes }))?;
        } else {
            output::document(&report)?;
            notes.iter().for_each(text::warn);
        }
        Ok(failure_if(notes.iter().any(Note::is_loss)))
    }
}

/// Adds the rules that the user's policy lacks, and says which.
fn merge(imported: &[RuleSpec], files: &Files) -> Result<String> {
    let own = Draft::new(files.user_policy()?)?.document.rules;
    let is_new =
        |rule: &&RuleSpec| !own.iter().any(|own| RuleSpec { id: rule.id.clone(), ..own.clone() } == **rule);
    let mut rules: Vec<RuleSpec> = imported.iter().filter(is_new).cloned().collect();
    if rules.is_empty() {
        return Ok("Your policy has all of these rules already.\n".into());
    }
    let added = add_to_policy(files, &mut rules)?;
    let listed = rules.iter().map(|rule| format!("  {}\n", inline(&json!(rule))));
    Ok(added + "\n" + &listed.collect::<String>())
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
