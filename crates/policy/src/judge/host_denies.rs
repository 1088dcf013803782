//! A host's own deny rules. The host applies them itself; askgate only needs to know when asking a person is pointless.

use askgate_analysis::{Action, Actions, HostUse};
use askgate_common::glob;
use serde::{Deserialize, Serialize};

use crate::{Call, ToolKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostDeny {
    /// The rule as it stands in the host's settings.
    pub name: String,
    pub denied: Denied,
}

/// In a pattern, `*` stands for any text, and every other character for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Denied {
    /// A pattern for a tool's name.
    Tool(String),
    /// A pattern for one command of a shell line, as it is written there.
    Command(String),
    /// A host that a tool other than the shell fetches from.
    Fetch(String),
}

impl HostDeny {
    pub fn surely_matches(&self, Call { tool, input, .. }: &Call, actions: &Actions) -> bool {
        let is_shell = tool.is(ToolKind::Shell);
        match &self.denied {
            Denied::Tool(pattern) => glob::matches_stars(pattern, &tool.name),
            Denied::Command(pattern) => {
                let line = input.get("command").and_then(|line| line.as_str()).unwrap_or_default();
                is_shell && commands(line, actions).any(|command| glob::matches_stars(pattern, command))
            }
            Denied::Fetch(denied) => !is_shell && actions.steps.iter().any(|step| {
                matches!(&step.action, Action::Host(HostUse { name: Some(host), .. }) if host == denied)
            }),
        }
    }
}

/// The commands that stand in a line just as they would run. A host goes by the text, so it may miss any other.
fn commands<'l>(line: &'l str, actions: &Actions) -> impl Iterator<Item = &'l str> {
    let own = actions.steps.iter().filter(|step| step.nested.is_none() && step.parent.is_none());
    let runs: Vec<Vec<&str>> = own
        .filter_map(|step| match &step.action {
            Action::Run(run) => [Some(run.program.as_str())]
                .into_iter()
                .chain(run.args.iter().map(|arg| arg.word.text()))
                .collect(),
            _ => None,
        })
        .collect();
    // A piece that ends inside quotes has no words, and what follows it may be anything.
    let pieces =
        line.split([';', '&', '|', '\n']).map_while(|piece| Some((piece.trim(), shlex::split(piece)?)));
    let pieces = pieces.scan(false, |has_document, (piece, words)| {
        (!std::mem::replace(has_document, piece.contains("<<"))).then_some((piece, words))
    });
    pieces.filter_map(move |(piece, words)| {
        let before_redirection = words.iter().take_while(|word| !word.contains(['<', '>']));
        runs.iter().any(|run| run.iter().eq(before_redirection.clone())).then_some(piece)
    })
}
