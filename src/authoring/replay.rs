//! The audited calls, judged again under two policies.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::{Direction, Draft};
use crate::call::{Call, Input};
use crate::files::Files;
use crate::gate::Gate;
use crate::mask::{self, MASK};
use crate::policy::{Decision, Effect, Layers};
use crate::store::PastCall;
use crate::time::Time;

/// Besides a path, the fields that a built-in tool's actions come from.
const ACTING_FIELDS: [&str; 6] = ["command", "url", "ws", "pattern", "glob", "type"];

#[derive(Debug, Serialize)]
pub(crate) struct Replayed {
    pub direction: Direction,
    pub tool_name: String,
    /// Masked, as in the audit.
    pub input: Input,
    pub cwd: String,
    pub times: u32,
    pub last: Time,
    pub old: Ruling,
    pub new: Ruling,
    /// False if the audit masked a part of the input that the outcome can depend on.
    pub exact: bool,
}

#[derive(Debug, Serialize)]
pub(crate) struct Ruling {
    pub effect: Effect,
    pub rule_id: Option<String>,
}

/// The calls whose outcome changes or cannot be known, loosenings first, and how many distinct calls were judged.
pub(crate) fn replay(
    old: &Draft,
    new: &Draft,
    files: &Files,
    since: Option<Time>,
) -> Result<(Vec<Replayed>, usize)> {
    let gate = Gate::for_reading(files.clone())?;
    let (before, after) = (Layers::alone(old.policy()?, files), Layers::alone(new.policy()?, files));
    let rules = old.document.rules.iter().chain(&new.document.rules);
    let tested: Vec<&String> = rules.flat_map(|rule| rule.input.iter().flat_map(Input::keys)).collect();

    let (mut found, mut judged) = (Vec::new(), 0);
    gate.store.past_calls(since, |PastCall { call, is_masked, times, last }| {
        // A digest in place of a text would fail the tool's schema under both, and hide the change.
        let skips_schema = is_masked && gate.store.schema(&call.tool.name)?.is_some();
        let judge = |layers: &Layers| -> Result<Ruling> {
            let judgement = if skips_schema { layers.judge(&call) } else { gate.judge(layers, &call)? };
            let Decision { effect, rule_id, .. } = judgement.decision;
            Ok(Ruling { effect, rule_id })
        };
        let (old, new) = (judge(&before)?, judge(&after)?);
        let matters = |(field, value): (&String, &Value)| {
            has_mask(value) && (tested.contains(&field) || acts_on(&call, field))
        };
        let exact = !is_masked || !call.input.iter().any(matters);
        judged += 1;
        let direction = match new.effect.cmp(&old.effect) {
            std::cmp::Ordering::Less => Direction::Looser,
            std::cmp::Ordering::Greater => Direction::Tighter,
            std::cmp::Ordering::Equal if exact => return Ok(()),
            std::cmp::Ordering::Equal => Direction::Neutral,
        };
        let input = if is_masked { call.input } else { mask::input(&call.input) };
        let cwd = call.scene.cwd.to_string_lossy().into_owned();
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
    })?;
    found.sort_by_key(|call| call.direction);
    Ok((found, judged))
}

fn acts_on(call: &Call, field: &str) -> bool {
    call.tool.built_in.is_some() && (ACTING_FIELDS.contains(&field) || call.tool.path_field() == Some(field))
}

fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(fields) => fields.contains_key("sha256") || fields.values().any(has_mask),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}
