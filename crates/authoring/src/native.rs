//! What `import` and `export` share: the client's own permission rules, and notes on what does not translate.

use std::fmt;

use askgate_common::text_enum;
use askgate_hosts::tools;
use askgate_policy::{Effect, ToolKind};
use serde::Serialize;

text_enum! {
    pub enum Treatment {
        LeftOut = "left out",
        /// The client would ignore or misread it, so it is taken as it was likely meant.
        Guessed = "guessed",
        /// A deny or ask that now catches more.
        Widened = "widened",
        /// An allow that now covers less.
        Narrowed = "narrowed",
    }
}

/// Something that was not carried over as it stood.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Note {
    pub fate: Treatment,
    /// The file of an import, or the rule of an export.
    pub source: String,
    /// Null for a setting.
    pub effect: Option<Effect>,
    pub items: Vec<String>,
    pub why: &'static str,
}

impl Note {
    /// Whether the result lacks a deny or an ask.
    pub fn is_loss(&self) -> bool {
        self.fate == Treatment::LeftOut && self.effect >= Some(Effect::Ask)
    }

    /// Adds this to `notes`, where those that differ only in their items are one.
    pub(super) fn add_to(mut self, notes: &mut Vec<Self>) {
        let facts = |note: &Self| (note.fate, note.effect, note.why);
        match notes.iter_mut().find(|other| other.source == self.source && facts(other) == facts(&self)) {
            Some(other) => {
                self.items.retain(|item| !other.items.contains(item));
                other.items.append(&mut self.items);
            }
            None => notes.push(self),
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = self.effect.map_or_else(String::new, |effect| format!("{effect} "));
        write!(f, "{}: {}: {effect}{}: {}", self.source, self.fate, self.items.join(", "), self.why)
    }
}

/// A built-in tool's name in the client's letter case, and any other as it is.
pub(super) fn tool_name(written: &str) -> String {
    tools::find(written).map_or(written, |tool| tool.name).to_owned()
}

/// The kind of a built-in tool. The client's `Bash(…)`, `Read(…)`, `Edit(…)` and `Agent(…)` each cover one kind.
pub(super) fn kind_of(tool: &str) -> ToolKind {
    tools::named(tool).built_in.map_or(ToolKind::Other, |tool| tool.kind)
}

/// Whether a tool name stands for all of an MCP server, as `mcp__github` does to the client.
pub(super) fn is_server(name: &str) -> bool {
    name.strip_prefix("mcp__").is_some_and(|server| !server.contains("__") && !server.contains('*'))
}

/// Whether the client takes this name in an allow: there a `*` may only follow the name of an MCP server.
pub(super) fn can_be_allowed(name: &str) -> bool {
    name.split_once('*')
        .is_none_or(|(start, _)| start.strip_prefix("mcp__").is_some_and(|rest| rest.contains("__")))
}
