//! A request laid out for a person. `show`, the terminal inbox and the relay each only draw it.

use askgate_common::patch::{Mark, Patch};
use askgate_gate::{Judge, Request};
use askgate_hosts::restore;
use askgate_policy::{Effect, Input, Match, ToolKind};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::view;

/// The fields in which the clients' tools carry all of a new file.
const CONTENTS: [&str; 2] = ["content", "file_text"];
/// The fields in which they carry a text and its replacement.
const REPLACEMENTS: [[&str; 2]; 4] = [
    ["old_string", "new_string"],
    ["old_str", "new_str"],
    ["oldString", "newString"],
    ["oldText", "newText"],
];
/// A diff of more lines than this shows all of the old text and then all of the new. A time limit would be kinder,
/// but each relay must come to the same digest.
const MOST_COMPARED: usize = 2000;

/// One part of a call's input.
#[derive(Debug)]
pub struct Block {
    pub label: String,
    pub body: Body,
}

#[derive(Debug)]
pub enum Body {
    /// A field's text, or its JSON.
    Text(String),
    /// A shell line.
    Command(String),
    /// A change to the file that another field names.
    Change(Vec<(Mark, String)>),
    /// One file of a patch. The label says what becomes of the file.
    File(Vec<(Mark, String)>),
    /// The blocks that follow are one of several edits.
    Heading,
}

/// What a person should know beside the input, each with its label.
pub fn facts(request: &Request) -> Vec<(&'static str, String)> {
    let grounds = view::grounds(request.record.matched_rule.as_deref(), request.reason_code.as_deref());
    let facts = [
        ("Folder", Some(request.cwd.display().to_string())),
        ("Rule", Some(grounds)),
        ("Loses", request.context.loss.clone()),
        ("Needs", view::approvers(request)),
        ("Advice", request.advice.clone()),
        ("Push", view::pushes(request)),
        ("Message", request.message.clone()),
        ("Note", request.note.clone()),
    ];
    facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))).collect()
}

/// Why the call is held, in sentences and with its credentials masked.
pub fn reasons(request: &Request) -> Vec<String> {
    let code = request.reason_code.as_deref();
    let is_sure = |id: &String| {
        let mut rules = request.context.findings.iter().filter_map(|found| found.rule.as_ref());
        rules.clone().all(|(_, rule, _)| rule != id)
            || rules.any(|(_, rule, how)| rule == id && *how == Match::Yes)
    };
    let cause = code.map(|code| format!(" ({})", code.replace('_', " "))).unwrap_or_default();
    let held = match (&request.record.matched_rule, code) {
        (Some(id), _) if is_sure(id) => format!("The rule {id} asks about calls like this{cause}."),
        (Some(id), _) if let Some(files) = &request.context.cause => {
            format!("The call would {files}, which the rule {id} covers{cause}.")
        }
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
    let loss = request.context.loss.as_ref().map(|loss| format!("It would lose {loss}."));
    [Some(held), request.advice.clone(), loss, push]
        .into_iter()
        .flatten()
        .map(|words| request.context.masked(&words))
        .collect()
}

/// Why an approval would not let the call run, by the policy and the files as they are now.
pub fn warning(request: &Request, judge: &Judge) -> Option<String> {
    let call = restore(request.call());
    match judge.layers(&call.env).and_then(|layers| judge.verdict_on(request, &layers, &call)) {
        Err(why) => Some(format!("Cannot judge it: {why:#}")),
        Ok(verdict) if verdict.effect() == Effect::Deny => {
            Some("The policy denies this call now, and an approval will not change that.".into())
        }
        Ok(verdict) => {
            let advice = request.context.denial(&verdict, &call.env)?.advice?;
            Some(format!("{advice} An approval will not let the call run."))
        }
    }
}

/// Every field of `input`, which is the request's own or a masked copy of it. A replacement comes last.
pub fn blocks(request: &Request, input: &Input) -> Vec<Block> {
    let kind = restore(request.call()).tool.built_in.map(|tool| tool.kind);
    fields(input, kind, Patch::of_call(&request.record.tool_name, input))
}

/// What stands before a line of a diff in a terminal.
pub fn sign(mark: Mark) -> char {
    match mark {
        Mark::Removed => '-',
        Mark::Added => '+',
        Mark::Kept => '·',
        Mark::Place => '@',
    }
}

fn fields(input: &Input, kind: Option<ToolKind>, patch: Option<Patch>) -> Vec<Block> {
    let (is_edit, text) = (kind == Some(ToolKind::Edit), |field| input.get(field)?.as_str());
    let replaced = REPLACEMENTS
        .into_iter()
        .find_map(|pair| Some((pair, text(pair[0])?, text(pair[1])?)))
        .filter(|_| is_edit);
    let field = |(label, value): (&String, &Value)| {
        let body = match (label.as_str(), value) {
            (name, _) if replaced.is_some_and(|(pair, ..)| pair.contains(&name)) => return Vec::new(),
            ("command", _) if let Some(patch) = &patch => return files(patch),
            ("command", Value::String(line)) if kind.is_some() && !is_edit => Body::Command(line.clone()),
            (name, Value::String(content)) if is_edit && CONTENTS.contains(&name) => {
                Body::Change(diff("", content))
            }
            (_, Value::Array(all)) if is_edit && !all.is_empty() && all.iter().all(Value::is_object) => {
                return edits(all);
            }
            (_, Value::String(text)) => Body::Text(text.clone()),
            (_, other) => Body::Text(format!("{other:#}")),
        };
        vec![Block { label: label.clone(), body }]
    };
    let change =
        replaced.map(|(_, old, new)| Block { label: "change".into(), body: Body::Change(diff(old, new)) });
    input.iter().flat_map(field).chain(change).collect()
}

fn edits(all: &[Value]) -> Vec<Block> {
    let edit = |(number, edit): (usize, &Input)| {
        let heading = Block { label: format!("edit {number}"), body: Body::Heading };
        [heading].into_iter().chain(fields(edit, Some(ToolKind::Edit), None))
    };
    (1..).zip(all.iter().filter_map(Value::as_object)).flat_map(edit).collect()
}

fn files(patch: &Patch) -> Vec<Block> {
    let owned =
        |lines: &[(Mark, &str)]| lines.iter().map(|(mark, line)| (*mark, (*line).to_owned())).collect();
    patch
        .files
        .iter()
        .map(|file| Block { label: file.in_words(), body: Body::File(owned(&file.lines)) })
        .collect()
}

/// The lines of two texts, each marked as removed, added or kept.
pub fn diff(old: &str, new: &str) -> Vec<(Mark, String)> {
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
