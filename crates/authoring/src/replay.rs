//! The audited calls, judged again under two policies.

use anyhow::Result;
use askgate_common::patch;
use askgate_gate::mask::MASK;
use askgate_gate::{Files, Judge, PastCall, Time, mask};
use askgate_hosts::restore;
use askgate_policy::{Effect, HostFacts, Input, Layers, Records, SchemaCheck, Tool};
use serde::Serialize;
use serde_json::Value;

use super::{Direction, Draft};

#[derive(Debug, Serialize)]
pub struct Replayed {
    pub direction: Direction,
    pub tool_name: String,
    /// Masked, as in the audit.
    pub input: Input,
    pub cwd: String,
    pub times: u32,
    pub last: Time,
    pub old: Outcome,
    pub new: Outcome,
    /// False if the audit masked a part of the input that the outcome can depend on.
    pub exact: bool,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub effect: Effect,
    pub rule_id: Option<String>,
}

/// The calls whose outcome changes or cannot be known, loosenings first, and how many distinct calls were judged.
pub fn replay(
    old: &Draft,
    new: &Draft,
    files: &Files,
    since: Option<Time>,
) -> Result<(Vec<Replayed>, usize)> {
    let judge = Judge::open(files.clone())?;
    let (before, after) = (files.protect(old.policy()?)?, files.protect(new.policy()?)?);
    let rules = old.whole.rules.iter().chain(&new.whole.rules);
    let tested: Vec<&String> = rules.flat_map(|rule| rule.input.iter().flat_map(Input::keys)).collect();

    let (mut found, mut judged) = (Vec::new(), 0);
    askgate_gate::Audit::open_or_empty(files)?.past_calls(
        since,
        |PastCall { call, is_masked, times, last }| {
            let call = restore(call);
            // A digest in place of a text would fail the tool's schema under both, and hide the change.
            let schema = match judge.check_schema(&call)? {
                SchemaCheck::Invalid(_) if is_masked => SchemaCheck::Valid { is_read_only: false },
                checked => checked,
            };
            let records = Records { schema, ..Records::default() };
            let [old, new] = [&before, &after].map(|layers: &Layers| {
                let verdict = askgate_policy::judge(
                    layers,
                    &records,
                    &call,
                    layers.actions(&call),
                    &HostFacts::default(),
                );
                // Whether this machine can reach a rule's approvers says nothing about the policy.
                let effect = if verdict.quorum().is_empty() { verdict.effect() } else { Effect::Ask };
                Outcome { effect, rule_id: verdict.decision().rule_id.clone() }
            });
            let matters = |(tool, input): (&Tool, &Input)| {
                // Of a patch only the outline is kept, so its uses have none of their text.
                let is_lost = |field: &String| call.tool.name == patch::TOOL && field != "file_path";
                input.iter().any(|(field, value)| {
                    (has_mask(value) || is_lost(field))
                        && (tested.contains(&field) || acts_on(tool, input, field))
                })
            };
            let exact = !is_masked || !call.uses().any(matters);
            judged += 1;
            let direction = match new.effect.cmp(&old.effect) {
                std::cmp::Ordering::Less => Direction::Looser,
                std::cmp::Ordering::Greater => Direction::Tighter,
                std::cmp::Ordering::Equal if exact => return Ok(()),
                std::cmp::Ordering::Equal => Direction::Neutral,
            };
            let input = if is_masked { call.input } else { mask::input(&call.tool.name, &call.input) };
            let cwd = call.env.cwd().to_string_lossy().into_owned();
            found.push(Replayed {
                direction,
                tool_name: call.tool.name,
                input,
                cwd,
                times,
                last,
                old,
                new,
                exact,
            });
            Ok(())
        },
    )?;
    found.sort_by_key(|call| call.direction);
    Ok((found, judged))
}

/// Whether the call would do something else if this field were different.
fn acts_on(tool: &Tool, input: &Input, field: &str) -> bool {
    let mut other = input.clone();
    other.insert(field.to_owned(), "other".into());
    tool.operations(&other) != tool.operations(input)
}

fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(fields) => fields.contains_key("sha256") || fields.values().any(has_mask),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
