//! The files that a glob operand stands for.

use std::collections::BTreeSet;
use std::path::Path;

use askgate_common::glob;
use askgate_common::text::composed;

use crate::budget::{limit, price};
use crate::fs::FileKind;
use crate::recorder::{Recorder, absolute};

const MOST_MATCHES: usize = 4_096;

/// The matches of `pattern` as the shell would spell them, or `None` if there is no telling.
pub(crate) fn matches(recorder: &Recorder, pattern: &str, cwd: Option<&Path>) -> Option<Vec<String>> {
    // `***` follows symlinks in zsh.
    if ["[:", "[=", "[.", "***/"].iter().any(|mark| pattern.contains(mark)) || has_odd_brackets(pattern) {
        return None;
    }
    let steps: Vec<&str> = pattern.split('/').collect();
    if !steps.iter().any(|step| is_wild(step)) {
        return Some(Vec::new());
    }
    if steps.iter().any(|step| is_wild(step) && glob::validate(step).is_err()) {
        return None;
    }
    let mut found = vec![String::new()];
    for (index, step) in steps.iter().enumerate() {
        let slash = if index + 1 < steps.len() { "/" } else { "" };
        let mut next = Vec::new();
        while let Some(start) = found.pop() {
            if !is_wild(step) {
                next.push(format!("{start}{}{slash}", unescaped(step)));
                continue;
            }
            let folder = absolute(&start, cwd)?;
            // Bash reads `**` as `*` unless told otherwise, and zsh as any depth. This covers both.
            let is_deep = *step == "**" && !slash.is_empty();
            for name in names_in(recorder, &folder)? {
                let is_visible = !name.starts_with('.') || step.starts_with('.');
                if is_visible
                    && (glob::matches(step, &name)
                        || !name.is_ascii() && glob::matches(&composed(step), &composed(&name)))
                {
                    let goes_deeper =
                        is_deep && recorder.env.fs.kind(&folder.join(&name)) == Some(FileKind::Folder);
                    if goes_deeper { &mut found } else { &mut next }.push(format!("{start}{name}{slash}"));
                }
            }
            next.extend(is_deep.then_some(start));
        }
        found = next;
    }
    found.retain(|text| {
        absolute(text, cwd).is_some_and(|path| {
            recorder.env.fs.kind(&path).is_some()
                || recorder.changes.touches(&recorder.env.resolve(&path).real)
        })
    });
    found.sort();
    if found.len() > MOST_MATCHES {
        recorder.budget.reach(limit::WORDS);
        return None;
    }
    Some(found)
}

/// What is in a folder now, and what the line will have put there.
fn names_in(recorder: &Recorder, folder: &Path) -> Option<BTreeSet<String>> {
    if !recorder.env.fs.is_visible() || recorder.is_exhausted() {
        return None;
    }
    recorder.budget.work(1, price::OPEN, limit::FILES).ok()?;
    let mut names = BTreeSet::new();
    for (name, _) in recorder.env.fs.read_folder(folder) {
        recorder.budget.spend(name.len(), limit::FILES).ok()?;
        recorder.budget.work(1, price::NAME, limit::FILES).ok()?;
        names.insert(name.into_string().ok()?);
    }
    if !recorder.changes.is_empty() {
        let real = recorder.env.resolve(folder).real;
        names.extend(
            recorder.changes.below(&real).filter_map(|path| path.split('/').next()).map(str::to_owned),
        );
    }
    Some(names)
}

/// Whether a bracket expression has a quoted character in it or starts with `]`, which the matcher may misread.
fn has_odd_brackets(pattern: &str) -> bool {
    let mut rest = pattern;
    while let Some(at) = rest.find(['\\', '[']) {
        let inside =
            rest[at..].strip_prefix('[').and_then(|inner| inner.split_once(']')).map(|(inside, _)| inside);
        if inside.is_some_and(|inside| inside.contains('\\') || matches!(inside, "" | "!" | "^")) {
            return true;
        }
        rest = &rest[rest.ceil_char_boundary(at + if rest[at..].starts_with('[') { 1 } else { 2 })..];
    }
    false
}

/// A `[` that is never closed is a plain character.
fn is_wild(step: &str) -> bool {
    let mut is_escaped = false;
    let has_wildcard = step.contains(|c| {
        let is_wildcard = !is_escaped && matches!(c, '*' | '?' | '[');
        is_escaped = c == '\\' && !is_escaped;
        is_wildcard
    });
    has_wildcard && (glob::validate(step).is_ok() || step.contains(['*', '?']))
}

fn unescaped(step: &str) -> String {
    let mut chars = step.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) })).collect()
}
