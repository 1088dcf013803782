//! `explain`, and the same account of a call in `show`.

use anyhow::Result;
use askgate_authoring::{Breadth, propose};
use askgate_common::names::Approvers;
use askgate_gate::{Files, FindingRecord, Judge, Side};
use askgate_hosts::clients::claude_code;
use askgate_hosts::{environment, tools};
use askgate_policy::{Call, Effect, HostFacts, Input, Layers, Match, Placement, SANDBOXED};
use clap::Args;
use serde_json::json;

use super::Exit;
use super::output::{self, cell, effect_cell};
use askgate_review::view;

#[derive(Args)]
pub(super) struct Explain {
    /// A shell line, judged as a Bash call in this folder
    #[arg(required_unless_present = "tool", conflicts_with_all = ["tool", "input"])]
    command: Option<String>,
    /// The name of any tool, in place of a shell line
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// That tool's input, a JSON object
    #[arg(long, value_name = "JSON", requires = "tool", value_parser = |text: &str| serde_json::from_str::<Input>(text))]
    input: Option<Input>,
    /// Print the explanation as one JSON object
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn run(self, files: Files) -> Result<Exit> {
        let call = match self.tool {
            Some(tool) => Call::new(tools::named(&tool), self.input.unwrap_or_default(), environment(None)?),
            None => tools::shell_call(&self.command.unwrap_or_default(), environment(None)?),
        };
        let host = claude_code::facts(&call, &files)?;
        let judge = Judge::open(files)?;
        let layers = judge.layers(&call.env)?;
        if self.json {
            print_json(&judge, &layers, &call, &host)?
        } else {
            print(&judge, &layers, &call, None, &host)?
        }
        Ok(Exit::Success)
    }
}

pub(super) fn print_findings(findings: Vec<FindingRecord>) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let rows = (findings.into_iter().map(view::FindingRow::from)).map(|row| {
        vec![effect_cell(row.effect, row.label), cell(row.rule), cell(row.origin), cell(row.action)]
    });
    output::table(&["EFFECT", "RULE", "FROM", "ACTION"], rows)?;
    output::line("")
}

pub(super) fn print(
    judge: &Judge,
    layers: &Layers,
    call: &Call,
    session: Option<&str>,
    host: &HostFacts,
) -> Result<()> {
    let verdict = judge.verdict(layers, call, session, host)?;
    let (decision, revision, placement, quorum) =
        (verdict.decision(), verdict.revision(), verdict.placement(), verdict.quorum());
    print_findings(FindingRecord::all(&layers.findings(call, verdict.actions()), verdict.actions()))?;

    let grounds = view::grounds(decision.rule_id.as_deref(), decision.reason_code.as_deref());
    let from = decision
        .origin
        .as_ref()
        .filter(|origin| **origin != revision.name)
        .map_or_else(String::new, |origin| format!(" from {origin}"));
    output::line(format!(
        "Outcome: {}, by {grounds}{from} in {}, version {}",
        decision.effect, revision.name, revision.version
    ))?;
    if decision.reason_code.as_deref() == Some(SANDBOXED) {
        output::line("No rule allows all of it. It runs unasked because it is confined.")?;
    }
    placement.and_then(Placement::note).map_or(Ok(()), output::line)?;
    let is_left_to_host = decision.effect == Effect::Ask
        && call.translation.is_none()
        && judge.verdict(layers, call, session, &HostFacts { is_attended: true, ..host.clone() })?.effect()
            == Effect::Pass;
    if is_left_to_host {
        output::line("While you are at Claude Code and it judges calls itself, this one is left to it.")?;
    }
    if let Some(file) = judge.lapsed_trust(layers, &call.env) {
        output::line(format!(
            "{file} has changed since you trusted it, so its allows do not count; see `askgate policy trust`."
        ))?;
    }
    match decision.effect {
        Effect::Deny => decision.advice.as_ref().map_or(Ok(()), output::line),
        Effect::Ask if !quorum.is_empty() => {
            output::line(format!("It needs the approval of {}.", Approvers::in_words(&quorum.approvers)))
        }
        Effect::Ask if decision.rule_id.is_none() && decision.advice.is_some() => {
            decision.advice.as_ref().map_or(Ok(()), output::line)
        }
        Effect::Ask => match propose(layers, call, host, Breadth::Narrow) {
            Ok(kinds) => {
                output::line("To allow it for good, give it to `askgate allow`, or add to \"rules\":")?;
                kinds.iter().try_for_each(|kind| {
                    output::document(&format!("  {}\n", serde_json::to_string(&kind.rule)?))
                })
            }
            Err(obstacle) => output::line(format!("No allow rule would help: {obstacle}.")),
        },
        Effect::Allow | Effect::Pass => Ok(()),
    }
}

fn print_json(judge: &Judge, layers: &Layers, call: &Call, host: &HostFacts) -> Result<()> {
    let verdict = judge.verdict(layers, call, None, host)?;
    let (decision, revision, placement) = (verdict.decision(), verdict.revision(), verdict.placement());
    let findings: Vec<_> = (layers.findings(call, verdict.actions()).iter())
        .map(|found| {
            let (effect, rule_id, how) = found
                .rule
                .clone()
                .map_or((None, None, Match::No), |(effect, id, how)| (Some(effect), Some(id), how));
            json!({ "action": found.to_string(), "effect": effect, "rule_id": rule_id, "rule_origin": found.origin, "match": how })
        })
        .collect();
    let lapsed_trust = judge.lapsed_trust(layers, &call.env);
    let kinds =
        (decision.effect == Effect::Ask).then(|| propose(layers, call, host, Breadth::Narrow).ok()).flatten();
    let would_allow: Vec<_> = kinds.into_iter().flatten().map(|kind| kind.rule).collect();
    output::json(&json!({
        "effect": decision.effect,
        "rule_id": decision.rule_id,
        "rule_origin": decision.origin,
        "lapsed_trust": lapsed_trust,
        "reason_code": decision.reason_code,
        "policy": revision.name,
        "policy_version": revision.version,
        "sandbox": placement.and_then(Side::of),
        "sandbox_note": placement.and_then(Placement::note),
        "actions": findings,
        "would_allow": would_allow,
    }))
}
