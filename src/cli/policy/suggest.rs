//! `policy suggest`, and the rule of `approve --always`.

use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use askgate_authoring::{Proposal, add_rules, counted, inline, lasting_rules, suggest};
use askgate_common::text;
use askgate_gate::{Approvals, Files, Judge, Time};
use askgate_hosts::restore;
use askgate_policy::{Document, RuleSpec};
use clap::Args;
use serde_json::json;

use crate::cli::Exit;
use crate::cli::output::{self, cell};

#[derive(Args)]
pub(in crate::cli) struct Suggest {
    /// The prompts that a rule must save
    #[arg(long, value_name = "N", default_value = "3")]
    min: NonZeroUsize,
    /// Add the rules to your policy, and raise its version
    #[arg(long)]
    apply: bool,
    /// Print one suggestion per line
    #[arg(long)]
    json: bool,
}

impl Suggest {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let advice = suggest(
            &Judge::open(files.clone())?,
            &Approvals::open_or_empty(files)?.answered()?,
            self.min.get(),
        )?;
        let (saves, mut rules): (Vec<usize>, Vec<RuleSpec>) =
            advice.suggestions.into_iter().map(|found| (found.saves, found.rule)).unzip();
        let written =
            (self.apply && !rules.is_empty()).then(|| add_to_policy(files, &mut rules)).transpose()?;
        let mut suggestions = saves.iter().zip(&rules);
        if self.json {
            suggestions
                .try_for_each(|(saves, rule)| output::json(&json!({ "saves": saves, "rule": rule })))?;
        } else if rules.is_empty() {
            output::line(format!("No rule would have saved {}.", counted(self.min.get(), "prompt")))?;
        } else {
            let rows =
                suggestions.map(|(saves, rule)| vec![cell(saves.to_string()), cell(inline(&json!(rule)))]);
            output::table(&["SAVES", "RULE"], rows)?;
            let hint = || "`askgate policy suggest --apply` adds them to your policy.".to_owned();
            output::line(written.map_or_else(hint, |policy| added(&rules, &policy, files)))?;
        }
        for (rule, approvals) in advice.obstacles {
            text::warn(format!(
                "{} came from {rule}, which wins over any allow; narrow it to save them",
                counted(approvals, "approved request")
            ));
        }
        Ok(Exit::Success)
    }
}

/// Adds the rules that allow the call of request `id`. With `is_json` stdout is for records, so it speaks on stderr.
pub(in crate::cli) fn allow_always(id: &str, is_json: bool, files: &Files) -> Result<()> {
    let say = |line: String| {
        if is_json {
            text::warn(line);
            Ok(())
        } else {
            output::line(line)
        }
    };
    let judge = Judge::open(files.clone())?;
    match lasting_rules(&judge, &restore(Approvals::open_or_empty(files)?.find(id, Time::now())?.call())?)? {
        Proposal::Rules(rules) if rules.is_empty() => say("Your policy allows it already.".into()),
        Proposal::Rules(mut rules) => {
            let policy = add_to_policy(files, &mut rules)?;
            say(added(&rules, &policy, files))?;
            rules.iter().try_for_each(|rule| say(format!("  {}", inline(&json!(rule)))))
        }
        Proposal::Blocked(rule) => {
            bail!("the rule {rule} stands in the way, and wins over any allow; narrow or remove it")
        }
        Proposal::Impossible(why) => bail!(why),
    }
}

pub(super) fn add_to_policy(files: &Files, rules: &mut [RuleSpec]) -> Result<Document> {
    askgate_authoring::edit(
        &files.policy,
        || files.user_policy(),
        |document| {
            add_rules(document, rules);
            Ok(())
        },
    )
}

pub(super) fn added(rules: &[RuleSpec], policy: &Document, files: &Files) -> String {
    format!(
        "Added {} to {}, now version {}.",
        counted(rules.len(), "rule"),
        files.policy.display(),
        policy.version
    )
}
