//! A policy as Claude Code's `permissions`. Where the client cannot say the same, a deny or ask grows and an
//! allow shrinks or goes.

mod allows;
mod paths;
mod stops;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::glob;
use askgate_policy::{Effect, Fallback, RuleSpec};
pub use paths::read_denies;
use serde::Serialize;

use super::Draft;
use super::clause::{Clause, clauses};
use super::native::{Note, Treatment};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Permissions {
    deny: Vec<String>,
    ask: Vec<String>,
    allow: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_mode: Option<&'static str>,
}

/// Where an export will be put. Only in a project's settings can a pattern start at the project root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    Anywhere,
    Project,
}

/// The entries for one clause of a rule, and how they differ from it.
#[derive(Default)]
struct Projection {
    entries: Vec<String>,
    gaps: Vec<(Treatment, &'static str)>,
    /// The patterns of an allow that have no entry, while others have.
    left_out: Vec<String>,
}

impl Projection {
    fn of(entries: impl IntoIterator<Item = String>) -> Self {
        Self { entries: entries.into_iter().collect(), ..Self::default() }
    }

    fn left_out(why: &'static str) -> Self {
        Self::default().noting(true, Treatment::LeftOut, why)
    }

    fn noting(mut self, applies: bool, fate: Treatment, why: &'static str) -> Self {
        self.gaps.extend(applies.then_some((fate, why)));
        self
    }

    fn record(self, rule: &RuleSpec, item: &impl ToString, list: &mut Vec<String>, notes: &mut Vec<Note>) {
        for entry in self.entries {
            if !list.contains(&entry) {
                list.push(entry);
            }
        }
        let whole = self.gaps.into_iter().map(|(fate, why)| (fate, item.to_string(), why));
        let parts = self.left_out.into_iter().map(|part| {
            (
                Treatment::LeftOut,
                part,
                "the client would allow more; for a path in the project, try --project",
            )
        });
        for (fate, item, why) in whole.chain(parts) {
            Note { fate, source: rule.id.clone(), effect: Some(rule.effect), items: vec![item], why }
                .add_to(notes);
        }
    }
}

pub fn export(
    draft: &Draft,
    destination: Destination,
    env: &Environment,
) -> Result<(Permissions, Vec<Note>)> {
    let document = &draft.whole;
    let stops: Vec<Clause> =
        document.rules.iter().filter(|rule| rule.effect != Effect::Allow).flat_map(clauses).collect();
    let checker = allows::Checker::new(draft.policy()?, &stops);
    let (mut permissions, mut notes) = (Permissions::default(), Vec::new());
    for rule in &document.rules {
        for clause in clauses(rule) {
            let (projection, list) = match rule.effect {
                Effect::Deny => (stops::project(&clause, env), &mut permissions.deny),
                Effect::Ask => (stops::project(&clause, env), &mut permissions.ask),
                Effect::Allow | Effect::Pass => {
                    (checker.project(&clause, rule, destination), &mut permissions.allow)
                }
            };
            projection.record(rule, &clause, list, &mut notes);
        }
    }
    // The packs have thousands of commands, which say nothing beside an entry for the whole tool.
    for list in [&mut permissions.deny, &mut permissions.ask] {
        if list.iter().any(|entry| entry == "Bash") {
            list.retain(|entry| !entry.starts_with("Bash("));
        }
    }
    permissions.default_mode = match document.default.unwrap_or(Fallback::Ask) {
        Fallback::Deny => Some("dontAsk"),
        Fallback::Ask => Some("default"),
        Fallback::Host | Fallback::Pass | Fallback::Allow => None,
    };
    let mut setting = |applies: bool, effect, item: &str, why| {
        let note = Note {
            fate: Treatment::LeftOut,
            source: "the policy".into(),
            effect,
            items: vec![item.into()],
            why,
        };
        notes.extend(applies.then_some(note));
    };
    setting(
        document.default == Some(Fallback::Allow),
        None,
        "default",
        "the client's own mode decides the rest",
    );
    setting(
        document.require_schema,
        None,
        "require_schema",
        "the client checks no schema, so no MCP tool is allowed",
    );
    setting(!document.wrappers.is_empty(), None, "wrappers", "the client does not look behind them");
    notes.sort_by_key(|note| (std::cmp::Reverse(note.effect), note.fate));
    Ok((permissions, notes))
}

fn entry(tool: &str, specifier: &str) -> String {
    format!("{tool}({specifier})")
}

/// A glob as one or more that have only `*`, and match the same. `None` if it has another wildcard.
fn starred(pattern: &str) -> Option<Vec<String>> {
    let plain = |choice: String| {
        let (mut text, mut chars) = (String::new(), choice.chars());
        while let Some(c) = chars.next() {
            text.push(match c {
                '\\' => chars.next().filter(|escaped| *escaped != '*')?,
                '?' | '[' => return None,
                c => c,
            });
        }
        Some(text)
    };
    glob::choices(pattern)?.into_iter().map(plain).collect()
}

/// A glob with only `*` that matches all that `pattern` does: its fixed start, and then anything.
fn start_of(pattern: &str) -> String {
    format!("{}*", pattern.split(glob::is_special).next().unwrap_or_default())
}

/// Globs with only `*` that match all that `pattern` does, and keep as much of its text as they can.
fn loosened(pattern: &str) -> Vec<String> {
    // A class becomes a star. One with a `]` or an escape in it is not worth finding the end of.
    let is_simple = !pattern.contains('\\') && !["[]", "[!]", "[^]"].iter().any(|odd| pattern.contains(odd));
    let mut pieces = pattern.split('[');
    let first = pieces.next().unwrap_or_default().to_owned();
    let without_classes = pieces.try_fold(first, |text, piece| Some(text + "*" + piece.split_once(']')?.1));
    starred(pattern)
        .or_else(|| starred(&without_classes.filter(|_| is_simple)?.replace('?', "*")))
        .unwrap_or_else(|| vec![start_of(pattern)])
}
