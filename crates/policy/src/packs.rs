//! The packs that askgate ships, as `build.rs` has prepared them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::ptr;

use askgate_analysis::{Access, Action, Actions, Run};

use crate::command::starts_otherwise;
use crate::{Call, Rule, Source, Spelling, Tool};

#[derive(Debug)]
pub struct Pack {
    pub name: &'static str,
    pub text: &'static str,
    pub includes: &'static [&'static str],
    pub(crate) wrappers: &'static [&'static str],
}

/// The part of a rule that is about one program, tool or kind of action.
pub(crate) struct Piece {
    key: Range<u32>,
    /// After the key come the subcommands that it is about, unless it may be about any.
    verbs_end: u32,
    rule: Range<u32>,
    pack: u16,
    /// Of the rule in its pack.
    pub place: u16,
}

include!(concat!(env!("OUT_DIR"), "/packs.rs"));

impl Pack {
    pub fn named(name: &str) -> Option<&'static Self> {
        PACKS.iter().find(|pack| pack.name.eq_ignore_ascii_case(name))
    }

    pub fn source(&self) -> Source {
        Source { name: format!("pack {}", self.name), text: self.text.into() }
    }
}

impl Piece {
    pub fn is_of(&self, pack: &Pack) -> bool {
        ptr::eq(pack, &PACKS[usize::from(self.pack)])
    }

    fn may_concern(&self, run: &Run) -> bool {
        let verbs = part(KEYS, &(self.key.end..self.verbs_end));
        verbs.is_empty() || verbs.split_ascii_whitespace().any(|verb| !starts_otherwise(run, verb))
    }

    #[expect(clippy::expect_used, reason = "a test reads every piece, and a panic blocks the call")]
    pub fn read(&self) -> Rule {
        serde_json::from_str(part(RULES, &self.rule)).expect("a pack's rule is valid")
    }
}

fn part(text: &'static str, range: &Range<u32>) -> &'static str {
    &text[range.start as usize..range.end as usize]
}

/// The keys of the rules that a sandbox can enforce.
pub(crate) const SANDBOX_KEYS: [&str; 4] = ["path", "path written", "host", "prints"];

/// The pieces with these keys, of all the packs.
pub(crate) fn pieces_for(keys: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<&'static Piece> {
    let mut found = Vec::new();
    for key in keys {
        let key = key.as_ref();
        let first = PIECES.partition_point(|piece| part(KEYS, &piece.key) < key);
        found.extend(PIECES[first..].iter().take_while(|piece| part(KEYS, &piece.key) == key));
    }
    found
}

/// The pieces that can concern a call.
pub(crate) fn pieces_of(call: &Call, actions: &Actions) -> Vec<&'static Piece> {
    fn names(tool: &Tool) -> impl Iterator<Item = &str> {
        let others = if let Spelling::Ambiguous(others) = &tool.spelling { &others[..] } else { &[] };
        let server = tool.name.starts_with("mcp__").then_some("mcp__*");
        [&tool.name, tool.rule_name(), "*"].into_iter().chain(server).chain(others.iter().map(String::as_str))
    }
    let names = call.uses().flat_map(|(tool, _)| names(tool));
    let mut keys: BTreeSet<String> =
        names.map(|name| format!("tool {}", name.to_lowercase().replace('-', "_"))).collect();
    let mut found = Vec::new();
    for step in &actions.steps {
        match &step.action {
            Action::Run(run) => {
                let files = run
                    .file
                    .iter()
                    .flat_map(|file| file.spellings())
                    .filter_map(|path| path.rsplit('/').next());
                let names = [run.name(), "*"].into_iter().chain(run.unversioned_names()).chain(files);
                let all = pieces_for(names.map(|name| format!("run {}", name.to_lowercase())));
                found.extend(all.into_iter().filter(|piece| piece.may_concern(run)));
            }
            Action::File(file) if !file.access.is_write() => _ = keys.insert("path".into()),
            Action::File(file) if file.access == Access::Delete => {
                keys.extend(["path", "path written", "path deleted"].map(String::from))
            }
            // Every rule might match an unknown action, and to ask about it one is enough.
            Action::File(_) | Action::Unknown(_) => keys.extend(["path".into(), "path written".into()]),
            Action::Host(..) => _ = keys.insert("host".into()),
            Action::Env(_) => _ = keys.insert("env".into()),
            Action::Print(_) => _ = keys.insert("prints".into()),
            Action::Sql(_) => _ = keys.insert("sql".into()),
        }
    }
    found.extend(pieces_for(keys));
    // In the order of their keys, as they stand.
    found.sort_by_key(|piece| piece.key.start);
    found.dedup_by_key(|piece| piece.key.start);
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    #[test]
    fn every_pack_and_every_piece_is_valid() {
        for piece in PIECES {
            piece.read();
        }
        let mut ids = BTreeSet::new();
        for pack in PACKS {
            let document: Document = Document::parse(&pack.source()).unwrap();
            assert!(document.include.iter().all(|name| Pack::named(name).is_some()), "{}", pack.name);
            // These would need the whole pack to be read.
            assert!(
                document.disable.is_empty()
                    && document
                        .rules
                        .iter()
                        .all(|rule| rule.overrides.is_none() && rule.expires_after.is_none()),
                "{}",
                pack.name
            );
            assert!(
                document.rules.into_iter().all(|rule| ids.insert(rule.id)),
                "{} repeats an id",
                pack.name
            );
        }
    }
}
