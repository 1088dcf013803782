//! Calls and requests in a few words, for lists.

use std::path::Path;

use askgate_analysis::{Actions, Nested};
use askgate_common::text::shortened;
use askgate_gate::{Choice, Request, Status};
use askgate_policy::{Call, Effect, Input, Layers, Match};
use serde_json::Value;

/// The part of an input that says most about it. Hidden characters are still in it.
pub(crate) fn gist(tool: &str, input: &Input) -> String {
    const TELLING: [&str; 6] = ["command", "file_path", "notebook_path", "url", "pattern", "query"];
    // What matters in an MCP call's input is anyone's guess, so none of it is left out.
    let telling =
        TELLING.iter().find_map(|field| input.get(*field)?.as_str()).filter(|_| !tool.starts_with("mcp__"));
    telling.map_or_else(
        || shortened(&Value::Object(input.clone()).to_string(), 120).into_owned(),
        |text| shortened(text, 120).into_owned(),
    )
}

pub(crate) fn folder_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// `pack git`, or a file by its name and its folder's.
pub(crate) fn origin_name(origin: &str) -> String {
    let start = origin.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
    origin[start..].to_owned()
}

/// `ask-publish (publishes)`, or just the reason if no rule spoke.
pub(crate) fn grounds(rule_id: Option<&str>, reason_code: Option<&str>) -> String {
    match (rule_id, reason_code) {
        (Some(rule), Some(reason)) => format!("{rule} ({reason})"),
        (one, other) => one.or(other).unwrap_or_default().to_owned(),
    }
}

/// `approved by user:ada at 2026-09-23 09:03:00`.
pub(crate) fn standing(request: &Request) -> String {
    let (status, expiry) = (request.record.status, request.record.expires_at.local());
    match &request.decision {
        Some(decision) => format!("{status} by {} at {}", decision.actor, decision.decided_at.local()),
        None if status == Status::Pending => format!("pending until {expiry}"),
        None => format!("{status} at {expiry}"),
    }
}

/// The random end of a request's id, which commands take for the whole.
pub(crate) fn short_id(request: &Request) -> &str {
    let id = &request.record.id;
    &id[id.floor_char_boundary(id.len().saturating_sub(6))..]
}

pub(crate) fn verb(choice: Choice) -> &'static str {
    match choice {
        Choice::Allow => "Approved",
        Choice::Deny => "Denied",
    }
}

/// What the rules say of one action, in words.
pub(crate) struct FindingRow {
    /// `Pass` if no rule speaks of it.
    pub effect: Effect,
    pub label: String,
    pub rule: String,
    pub origin: String,
    pub action: String,
}

/// The actions of a call that bear on its outcome.
pub(crate) fn actions(layers: &Layers, call: &Call, actions: &Actions) -> impl Iterator<Item = FindingRow> {
    layers.findings(call, actions).into_iter().zip(&actions.steps).filter_map(|(found, step)| {
        let is_elsewhere = matches!(step.nested, Some(Nested::Elsewhere(_)));
        let (effect, label, rule) = match found.rule {
            None | Some((Effect::Allow, ..)) if !found.action.needs_allow() || is_elsewhere => return None,
            Some((effect, id, Match::Maybe)) => (Effect::Ask, format!("maybe {effect}"), id),
            Some((effect, id, _)) => (effect, effect.to_string(), id),
            None => (Effect::Pass, "-".into(), "no rule".into()),
        };
        let origin = found.origin.as_deref().map(origin_name).unwrap_or_default();
        let depth =
            std::iter::successors(step.nested, |nested| actions.steps[nested.runner()].nested).count();
        Some(FindingRow {
            effect,
            label,
            rule,
            origin,
            action: format!("{}{}", "↳ ".repeat(depth), found.action),
        })
    })
}
