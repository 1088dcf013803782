//! `policy suggest`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use askgate_authoring::{Prompt, Suggestion, Widening, inline, suggest, widenings};
use askgate_common::text;
use askgate_common::text::counted;
use askgate_gate::{Approvals, Audit, Files, Judge, process};
use askgate_hosts::clients::claude_code::transcript;
use askgate_hosts::{environment, tools};
use askgate_policy::OrFalse;
use askgate_policy::RuleSpec;
use clap::Args;
use serde_json::json;

use crate::cli::Exit;
use crate::cli::answer::also_approved;
use crate::cli::output::{self, cell};
use askgate_review::{Approver, add_to_policy, view};

#[derive(Args)]
pub(in crate::cli) struct Suggest {
    /// The prompts that a rule must save
    #[arg(long, value_name = "N", default_value = "3")]
    min: NonZeroUsize,
    /// Also learn from Claude Code's past sessions: all of them, or those in a folder or file
    #[arg(long, value_name = "PATH")]
    transcripts: Option<Option<PathBuf>>,
    /// Add the rules that need no command of their own to your policy, and raise its version
    #[arg(long)]
    apply: bool,
    /// Print one suggestion per line
    #[arg(long)]
    json: bool,
}

impl Suggest {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let approver = Approver::new(Approvals::open_or_empty(files)?, files, process::actor())?;
        let requests = approver.approvals.prompts()?;
        let mut prompts: Vec<Prompt> = requests.iter().map(Prompt::from).collect();
        if let Some(named) = &self.transcripts {
            let path =
                named.clone().map_or_else(|| environment(None).map(|env| transcript::folder(&env)), Ok)?;
            let known = requests.iter().map(|request| request.record.tool_use_id.clone()).collect();
            prompts.extend(transcript::calls(&path, known)?.into_iter().map(Prompt::before_askgate));
        }
        let mut advice = suggest(&approver.judge, prompts, self.min.get())?;

        let mut rules: Vec<RuleSpec> = advice
            .suggestions
            .iter()
            .filter(|found| found.choice.is_none())
            .map(|found| found.kind.rule.clone())
            .collect();
        let applied = (self.apply && !rules.is_empty())
            .then(|| approver.covering(|| add_to_policy(files, &mut rules)))
            .transpose()?;
        let settled = advice.suggestions.iter_mut().filter(|found| found.choice.is_none());
        settled.zip(rules).for_each(|(found, rule)| found.kind.rule = rule);
        self.print(&advice.suggestions)?;
        for line in applied.into_iter().flat_map(|(added, covered)| {
            [added].into_iter().chain(covered.iter().map(also_approved).collect::<Vec<_>>())
        }) {
            output::remark(line, self.json)?;
        }
        self.print_widenings(&approver.judge, files)?;
        for (rule, approvals) in advice.obstacles {
            text::warn(format!(
                "{} came from {rule}; if it is an ask rule of yours, `askgate allow 'COMMAND'` makes an exception",
                counted(approvals, "approved call")
            ));
        }
        Ok(Exit::Success)
    }

    /// These are never applied: no person approved them, and the code that was blocked chose them.
    fn print_widenings(&self, judge: &Judge, files: &Files) -> Result<()> {
        let env = environment(None)?;
        let Some(walls) = judge.layers(&env)?.walls(&tools::shell_call("", env.clone()).tool, &env) else {
            return Ok(());
        };
        let all = widenings(Audit::open_or_empty(files)?.blocked()?, &walls, &env);
        let spec = |one: &Widening| json!(OrFalse::of(&[one.opening.clone()].into()));
        if self.json {
            return all
                .iter()
                .try_for_each(|one| output::json(&json!({ "saves": one.times, "sandbox": spec(one) })));
        }
        if all.is_empty() {
            return Ok(());
        }
        output::line("")?;
        output::table(
            &["BLOCKED", "SANDBOX"],
            all.iter().map(|one| vec![cell(one.times.to_string()), cell(inline(&spec(one)))]),
        )?;
        output::line("To open one that you trust, add it to \"sandbox\" in your policy.")
    }

    fn print(&self, suggestions: &[Suggestion]) -> Result<()> {
        if self.json {
            let record = |found: &Suggestion| match command(found) {
                Some(command) => json!({ "saves": found.saves, "rule": found.kind.rule, "command": command }),
                None => json!({ "saves": found.saves, "rule": found.kind.rule }),
            };
            return suggestions.iter().try_for_each(|found| output::json(&record(found)));
        }
        if suggestions.is_empty() {
            let hint = if self.transcripts.is_none() {
                " With --transcripts it learns from your past sessions."
            } else {
                ""
            };
            return output::line(format!(
                "No rule would have saved {} or more.{hint}",
                counted(self.min.get(), "prompt")
            ));
        }
        let rows = suggestions.iter().flat_map(|found @ Suggestion { saves, kind, .. }| {
            let details = [inline(&json!(kind.rule))]
                .into_iter()
                .chain(command(found).map(|line| format!("To add it: {line}")));
            let details = details.map(|line| vec![cell(""), cell(format!("  {line}"))]);
            [vec![cell(saves.to_string()), cell(&kind.words)]].into_iter().chain(details)
        });
        output::table(&["SAVES", "RULE"], rows)?;
        let chosen = suggestions.iter().filter(|found| found.choice.is_some()).count();
        if chosen > 0 {
            output::line(
                "--apply leaves out a rule with a command: it lifts an ask rule, or you approved too few of its calls.",
            )?;
        }
        if !self.apply && chosen < suggestions.len() {
            let which = if chosen > 0 { "the others" } else { "these" };
            output::line(format!("With --apply, {which} are added to your policy."))?;
        }
        Ok(())
    }
}

fn command(suggestion: &Suggestion) -> Option<String> {
    suggestion.choice.as_ref().map(|(id, breadth)| view::always_command(id, *breadth))
}
