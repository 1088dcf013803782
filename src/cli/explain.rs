//! `explain`, and the same account of a call in `show`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::output::{self, cell, effect_cell};
use super::{Outcome, view};
use crate::actions::Scene;
use crate::call::{Call, Input, Tool, shell_input};
use crate::files::Files;
use crate::gate::Gate;
use crate::policy::{Effect, Judgement, Match, Proposal, propose};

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
    /// Print the judgement as one JSON object
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn run(self, files: Files) -> Result<Outcome> {
        let input = self.command.as_deref().map(shell_input).or(self.input).unwrap_or_default();
        let call = Call::hypothetical(
            Tool::named(self.tool.as_deref().unwrap_or("Bash")),
            input,
            Scene::here(None)?,
        );
        let gate = Gate::for_reading(files)?;
        if self.json {
            print_json(&gate, &call)?
        } else {
            print(&gate, &call)?
        }
        Ok(Outcome::Done)
    }
}

pub(super) fn print(gate: &Gate, call: &Call) -> Result<()> {
    let layers = gate.layers(&call.scene)?;
    let Judgement { decision, stamp, actions } = gate.judge(&layers, call)?;
    let rows: Vec<_> = view::actions(&layers, call, &actions)
        .map(|ruling| {
            vec![effect_cell(ruling.effect, ruling.verdict), cell(ruling.rule), cell(ruling.action)]
        })
        .collect();
    if !rows.is_empty() {
        output::table(&["EFFECT", "RULE", "ACTION"], rows)?;
        output::line("")?;
    }

    let grounds = view::grounds(decision.rule_id.as_deref(), decision.reason_code.as_deref());
    output::line(format!(
        "Outcome: {}, by {grounds} in {}, version {}",
        decision.effect, stamp.name, stamp.version
    ))?;
    match decision.effect {
        Effect::Deny => decision.advice.map_or(Ok(()), output::line),
        Effect::Ask => match propose(layers, call) {
            Proposal::Rules(rules) => {
                output::line("To allow it, add to \"rules\":")?;
                rules
                    .iter()
                    .try_for_each(|rule| output::document(&format!("  {}\n", serde_json::to_string(rule)?)))
            }
            Proposal::Blocked(rule) => {
                output::line(format!("No allow rule would help: {rule} wins over any."))
            }
            Proposal::Impossible(why) => output::line(format!("No allow rule would help: {why}.")),
        },
        Effect::Allow | Effect::Pass => Ok(()),
    }
}

fn print_json(gate: &Gate, call: &Call) -> Result<()> {
    let layers = gate.layers(&call.scene)?;
    let Judgement { decision, stamp, actions } = gate.judge(&layers, call)?;
    let findings: Vec<_> = (layers.findings(call, &actions).iter())
        .map(|found| {
            let (effect, rule_id, how) = found
                .rule
                .clone()
                .map_or((None, None, Match::No), |(effect, id, how)| (Some(effect), Some(id), how));
            json!({ "action": found.action.to_string(), "effect": effect, "rule_id": rule_id, "match": how })
        })
        .collect();
    let would_allow = match (decision.effect == Effect::Ask).then(|| propose(layers, call)) {
        Some(Proposal::Rules(rules)) => rules,
        _ => Vec::new(),
    };
    output::json(&json!({
        "effect": decision.effect,
        "rule_id": decision.rule_id,
        "reason_code": decision.reason_code,
        "policy": stamp.name,
        "policy_version": stamp.version,
        "actions": findings,
        "would_allow": would_allow,
    }))
}
