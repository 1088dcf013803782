//! A request laid out for a person. `show`, the terminal inbox and the relay each only draw it.

use askgate_common::patch::{Change, Mark, Patch, PatchedFile};
use askgate_gate::{ExistingFile, Judge, Request};
use askgate_hosts::restore;
use askgate_policy::{Effect, Input, Match, ToolKind};
use serde_json::Value;

use crate::diffs::{self, Lines};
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
/// The fields that ask for a replacement wherever its text occurs.
const EVERYWHERE: [&str; 3] = ["replace_all", "replaceAll", "allow_multiple"];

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
    Change(Lines),
    /// One file of a patch. The label says what becomes of the file.
    File(Lines),
    /// The blocks that follow are one of several edits.
    Heading,
}

/// What a person should know beside the input, each with its label.
pub fn facts(request: &Request) -> Vec<(&'static str, String)> {
    let grounds = view::grounds(request.record.matched_rule.as_deref(), request.reason_code.as_deref());
    let context = &request.context;
    let facts: [(_, Vec<String>); _] = [
        ("Folder", vec![request.cwd.display().to_string()]),
        ("Rule", vec![grounds]),
        ("Advice", Vec::from_iter(request.advice.clone())),
        ("Rule", context.other_rules.clone()),
        ("Would", Vec::from_iter(context.cause.as_ref().map(|cause| context.masked(cause)))),
        ("Loses", Vec::from_iter(context.loss.clone())),
        ("Would", context.replacements().map(|file| format!("replace {file}")).collect()),
        ("Needs", Vec::from_iter(view::approvers(request))),
        ("Push", context.pushes_in_words()),
        ("Message", Vec::from_iter(request.message.clone())),
        ("Note", Vec::from_iter(request.note.clone())),
    ];
    facts.into_iter().flat_map(|(label, all)| all.into_iter().map(move |fact| (label, fact))).collect()
}

/// The commits and the changed files of the request's pushes, with credentials masked.
pub fn pushed(request: &Request) -> Vec<Block> {
    let block = |label: &str, shown: &[String], count: usize| {
        let more = (count > shown.len()).then(|| format!("and {} more", count - shown.len()));
        // A line break in a file's name must not make two files of it.
        let lines = shown.iter().map(|line| request.context.masked(&line.replace('\n', "\\n"))).chain(more);
        (count > 0)
            .then(|| Block { label: label.into(), body: Body::Text(lines.collect::<Vec<_>>().join("\n")) })
    };
    let blocks = request.context.sends.iter().flat_map(|push| {
        [
            block("commits to push", &push.commits, push.commit_count),
            block("changed files", &push.files, push.file_count),
        ]
    });
    blocks.flatten().collect()
}

/// Why the call is held and what is at stake, in sentences and with its credentials masked.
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
    let context = &request.context;
    let others = context.other_rules.iter().map(|other| format!("The rule {other} holds it too."));
    let cause = context
        .cause
        .as_ref()
        .filter(|cause| !held.contains(*cause))
        .map(|cause| format!("It would {cause}."));
    let why = [Some(held), cause, request.advice.clone()].into_iter().flatten().chain(others);
    why.map(|words| context.masked(&words)).chain(context.stakes()).collect()
}

/// Why an approval would not do what the request shows, by the policy and the files as they are now.
pub fn warning(request: &Request, judge: &Judge) -> Option<String> {
    let call = restore(request.call());
    match judge.layers(&call.env).and_then(|layers| judge.verdict_on(request, &layers, &call)) {
        Err(why) => Some(format!("Cannot judge it: {why:#}")),
        Ok(verdict) if verdict.effect() == Effect::Deny => {
            Some("The policy denies this call now, and an approval will not change that.".into())
        }
        Ok(verdict) => {
            let advice = request.context.denial(&verdict, &call.env).and_then(|denial| denial.advice);
            advice.map(|advice| format!("{advice} An approval will not let the call run.")).or_else(|| {
                let file = request.context.existing.iter().find(|file| file.has_changed(&call.env))?;
                Some(format!(
                    "{} has changed since the request was made, so the diff is out of date.",
                    file.name
                ))
            })
        }
    }
}

/// Every field of `input`, which is the request's own or a masked copy of it. A replacement comes last.
pub fn blocks(request: &Request, input: &Input) -> Vec<Block> {
    let kind = restore(request.call()).tool.built_in.map(|tool| tool.kind);
    let existing = &request.context.existing[..];
    let patch = Patch::of_call(&request.record.tool_name, input);
    let patched = patch.map(|patch| patch.files.iter().map(|file| patched(file, existing)).collect());
    // Where the client may take the path for one of several files, none of them is sure to be the one.
    let mut file = if let [only] = existing { only.text.clone().ok() } else { None };
    fields(input, kind, patched, &mut file)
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

/// `file` is the text that an edit works on, if it is known, and becomes what the edit leaves.
fn fields(
    input: &Input,
    kind: Option<ToolKind>,
    mut patch: Option<Vec<Block>>,
    file: &mut Option<String>,
) -> Vec<Block> {
    let (is_edit, text) = (kind == Some(ToolKind::Edit), |field| input.get(field)?.as_str());
    let replaced = REPLACEMENTS
        .into_iter()
        .find_map(|pair| Some((pair, text(pair[0])?, text(pair[1])?)))
        .filter(|_| is_edit);
    let field = |(label, value): (&String, &Value)| {
        let body = match (label.as_str(), value) {
            (name, _) if replaced.is_some_and(|(pair, ..)| pair.contains(&name)) => return Vec::new(),
            ("command", _) if let Some(files) = patch.take() => return files,
            ("command", Value::String(line)) if kind.is_some() && !is_edit => Body::Command(line.clone()),
            (name, Value::String(content)) if is_edit && CONTENTS.contains(&name) => {
                Body::Change(diffs::of_file(file.as_deref().unwrap_or_default(), content))
            }
            (_, Value::Array(all)) if is_edit && !all.is_empty() && all.iter().all(Value::is_object) => {
                return edits(all, file);
            }
            (_, Value::String(text)) => Body::Text(text.clone()),
            (_, other) => Body::Text(format!("{other:#}")),
        };
        vec![Block { label: label.clone(), body }]
    };
    let mut blocks: Vec<Block> = input.iter().flat_map(field).collect();
    if let Some((_, old, new)) = replaced {
        let is_everywhere = EVERYWHERE.iter().any(|field| input.get(*field) == Some(&Value::Bool(true)));
        let lines = diffs::of_replacement(file, old, new, is_everywhere);
        blocks.push(Block { label: "change".into(), body: Body::Change(lines) });
    }
    blocks
}

fn edits(all: &[Value], file: &mut Option<String>) -> Vec<Block> {
    let edit = |(number, edit): (usize, &Input)| {
        let heading = Block { label: format!("edit {number}"), body: Body::Heading };
        [heading].into_iter().chain(fields(edit, Some(ToolKind::Edit), None, file))
    };
    (1..).zip(all.iter().filter_map(Value::as_object)).flat_map(edit).collect()
}

/// One file of a patch. To add a file that exists is to replace it.
fn patched(file: &PatchedFile, existing: &[ExistingFile]) -> Block {
    let replaced = existing.iter().find(|old| file.change == Change::Add && old.name == file.path);
    let lines = match replaced.and_then(|old| old.text.as_ref().ok()) {
        Some(old) => diffs::of_file(old, &file.text_with(Mark::Added)),
        None => file.lines.iter().map(|(mark, line)| (*mark, (*line).to_owned())).collect(),
    };
    Block { label: file.in_words(), body: Body::File(lines) }
}
