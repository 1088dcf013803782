//! What leaves the machine: a request in words and lines, with its credentials masked.

use anyhow::Result;
use askgate_common::patch::{self, Patch, PatchedFile};
use askgate_common::text::{shortened, visible};
use askgate_gate::{Context, FindingRecord, Request, Time, gist, mask};
use askgate_hosts::restore;
use askgate_policy::{Effect, Input, Match, ToolKind};
use askgate_server::protocol::{Action, Block, Call, Detail, Heading, LARGEST_BODY, Mark, Submission};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::approver::Offer;
use crate::change::{CONTENTS, replacement};
use crate::view;

const LONGEST_NAME: usize = 200;
/// In bytes. A longer one is nothing to agree to on a phone.
const LONGEST_OFFER: usize = 2000;
/// A diff of more lines than this shows all of the old text and then all of the new. A time limit would be kinder,
/// but each relay must come to the same digest.
const MOST_COMPARED: usize = 2000;

pub(super) fn submission(request: &Request, offer: Vec<String>) -> Result<Submission> {
    let (record, [repository, branch, title]) = (&request.record, view::session(request));
    let input = mask::all_but_contents(&record.input);
    let name = |text: &str| shortened(text, LONGEST_NAME).into_owned();
    let heading = Heading {
        session_id: name(&record.session_id),
        tool_use_id: name(&record.tool_use_id),
        tool_name: name(&record.tool_name),
        repository: name(&repository.unwrap_or_default()),
        branch: branch.as_deref().map(name),
        matched_rule: record.matched_rule.as_deref().map(name),
        leaves_sandbox: request.leaves_sandbox,
        summary: Some(
            gist(&record.tool_name, &input).split('\n').map(str::trim).collect::<Vec<_>>().join(" ↵ "),
        ),
        title,
    };
    let kind = restore(request.call())?.tool.built_in.map(|tool| tool.kind);
    let detail = Detail {
        folder: request.cwd.display().to_string(),
        reasons: reasons(request),
        input: Some(blocks(&input, kind == Some(ToolKind::Edit), Patch::of_call(&record.tool_name, &input))),
        is_masked: input != record.input,
        actions: request.context.findings.iter().map(|found| action(found, &request.context)).collect(),
    };
    let mut call = Call { heading, detail, approvers: request.context.quorum.approvers.clone() };
    // Part of a call is never shown for the whole.
    if serde_json::to_vec(&call)?.len() > LARGEST_BODY - 8 * LONGEST_OFFER
        || !mask::secrets_in(&record.input).into_iter().all(is_token)
    {
        call.detail.input = None;
    }
    let seconds_left = record.expires_at.since(Time::now()).as_secs().try_into().unwrap_or(0);
    Ok(Submission { call, offer, seconds_left })
}

/// Whether a mask hides one inert word. The model chooses what looks like a credential, and more could be options or code.
fn is_token(secret: &str) -> bool {
    let word = ["Bearer ", "Basic ", "token "]
        .iter()
        .find_map(|scheme| secret.strip_prefix(scheme))
        .unwrap_or(secret);
    !word.starts_with(['-', '!']) && !word.contains(|c: char| c.is_whitespace() || ";&|<>()`".contains(c))
}

/// An offer's words as the server shows them, and so as they come back with a decision.
pub(super) fn offer(offer: &Offer) -> Vec<String> {
    let words: Vec<String> =
        offer.words().iter().map(|words| visible(&offer.request.context.masked(words)).into()).collect();
    if words.concat().len() > LONGEST_OFFER { Vec::new() } else { words }
}

fn reasons(request: &Request) -> Vec<String> {
    let code = request.reason_code.as_deref();
    let is_sure = |id: &String| {
        let mut rules = request.context.findings.iter().filter_map(|found| found.rule.as_ref());
        rules.clone().all(|(_, rule, _)| rule != id)
            || rules.any(|(_, rule, how)| rule == id && *how == Match::Yes)
    };
    let cause = code.map(|code| format!(" ({})", code.replace('_', " "))).unwrap_or_default();
    let held = match (&request.record.matched_rule, code) {
        (Some(id), _) if is_sure(id) => format!("The rule {id} asks about calls like this{cause}."),
        (Some(id), _) => {
            format!("The call does not show all that it would do, and the rule {id} might match{cause}.")
        }
        (None, None | Some("default")) => "No rule allows all of this call.".into(),
        (None, Some("host_asks")) => {
            "The policy lets it through, but the client wants a person to agree.".into()
        }
        (None, Some(_)) => format!("askgate itself holds it{cause}."),
    };
    let push = view::pushes(request).map(|place| format!("The push {place}."));
    [Some(held), request.advice.clone(), push]
        .into_iter()
        .flatten()
        .map(|words| request.context.masked(&words))
        .collect()
}

fn action(FindingRecord { action, depth, rule, .. }: &FindingRecord, context: &Context) -> Action {
    let verdict = match rule {
        None => "no rule allows this".into(),
        Some((_, id, Match::Maybe)) => format!("might match {id}"),
        Some((Effect::Allow, id, _)) => format!("allowed by {id}"),
        Some((Effect::Pass | Effect::Ask, id, _)) => format!("held by {id}"),
        Some((Effect::Deny, id, _)) => format!("denied by {id}"),
    };
    let is_allowed = matches!(rule, Some((Effect::Allow, ..)));
    Action { words: "↳ ".repeat(*depth) + &context.masked(action), is_allowed, verdict }
}

/// Every field of an input. Those that make up a change to a file are shown as a diff.
fn blocks(input: &Input, is_edit: bool, patch: Option<Patch>) -> Vec<Block> {
    let replaced = replacement(input).filter(|_| is_edit);
    let field = |(label, value): (&String, &Value)| {
        let lines = match value {
            _ if replaced.is_some_and(|(fields, ..)| fields.contains(&label.as_str())) => return Vec::new(),
            _ if label == "command"
                && let Some(patch) = &patch =>
            {
                return patch.files.iter().map(patched).collect();
            }
            Value::String(content) if is_edit && CONTENTS.contains(&label.as_str()) => diff("", content),
            Value::Array(edits) if is_edit && !edits.is_empty() && edits.iter().all(Value::is_object) => {
                return edits
                    .iter()
                    .filter_map(Value::as_object)
                    .flat_map(|edit| blocks(edit, true, None))
                    .collect();
            }
            Value::String(text) => plain(text),
            other => plain(&format!("{other:#}")),
        };
        vec![Block { label: label.clone(), lines }]
    };
    let change = replaced.map(|(_, old, new)| Block { label: "change".into(), lines: diff(old, new) });
    input.iter().flat_map(field).chain(change).collect()
}

fn patched(file: &PatchedFile) -> Block {
    let line = |(mark, line): &(patch::Mark, &str)| {
        let mark = match mark {
            patch::Mark::Removed => Mark::Removed,
            patch::Mark::Added => Mark::Added,
            patch::Mark::Kept | patch::Mark::Place => Mark::Kept,
        };
        (mark, (*line).to_owned())
    };
    Block { label: file.in_words(), lines: file.lines.iter().map(line).collect() }
}

fn plain(text: &str) -> Vec<(Mark, String)> {
    text.split('\n').map(|line| (Mark::Text, line.to_owned())).collect()
}

fn diff(old: &str, new: &str) -> Vec<(Mark, String)> {
    if !old.is_empty() && !new.is_empty() && old.lines().count() + new.lines().count() > MOST_COMPARED {
        return [diff(old, ""), diff("", new)].concat();
    }
    let line = |change: similar::Change<&str>| {
        let mark = match change.tag() {
            ChangeTag::Delete => Mark::Removed,
            ChangeTag::Insert => Mark::Added,
            ChangeTag::Equal => Mark::Kept,
        };
        (mark, change.value().strip_suffix('\n').unwrap_or(change.value()).to_owned())
    };
    TextDiff::from_lines(old, new).iter_all_changes().map(line).collect()
}
