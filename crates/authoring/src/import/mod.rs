//! Claude Code's `permissions`, made into a policy. In doubt a deny or ask grows, and an allow shrinks.

mod paths;
mod shell;
mod tools;

use std::path::Path;

use anyhow::{Result, bail};
use askgate_analysis::Environment;
use askgate_common::json::Outline;
use askgate_common::{glob, json};
use askgate_hosts::tools as client_tools;
use askgate_policy::{Document, Effect, Fallback, Input, OneOrMore, RuleSpec, Source, ToolKind};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::native::{Note, Treatment};
use crate::propose::free_id;

#[derive(Deserialize)]
#[serde(expecting = "a settings object")]
struct SettingsFile {
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a permissions object")]
struct Permissions {
    deny: Vec<String>,
    ask: Vec<String>,
    allow: Vec<String>,
    default_mode: Option<String>,
    additional_directories: Vec<String>,
}

const KEYS: [&str; 5] = ["deny", "ask", "allow", "defaultMode", "additionalDirectories"];

/// One entry's share of a rule. Those that differ only in their item become one rule.
#[derive(Clone, Debug)]
struct Piece {
    /// Its id is the stem of the final one.
    rule: RuleSpec,
    list: List,
    items: Vec<Value>,
}

/// The key of a rule that its items go under.
#[derive(Clone, Debug, PartialEq)]
enum List {
    Tool,
    Command,
    Path,
    Host,
    /// The values of an input field.
    Field(String),
    /// The rule is complete.
    None,
}

/// The translation of one list of one file.
struct Reader<'r> {
    effect: Effect,
    file: &'r str,
    /// The folder that a single leading slash stands for, as a policy writes it, if the file's place tells.
    base: Option<&'r str>,
    /// As written, for the notes.
    entry: &'r str,
    pieces: Vec<Piece>,
    notes: &'r mut Vec<Note>,
}

/// The policy, and all that could not be carried over as it stood.
pub fn import(files: &[impl AsRef<Path>], env: &Environment) -> Result<(Document, Vec<Note>)> {
    let (mut pieces, mut notes, mut default, mut is_found) = (Vec::new(), Vec::new(), Fallback::Ask, false);
    for file in files {
        let source = Source::read_named(file.as_ref())?;
        let Some(permissions) = permissions(&source, &mut notes)? else { continue };
        is_found = true;
        let base = paths::base_of(&std::path::absolute(file)?, env);
        let lists = [
            (Effect::Deny, &permissions.deny),
            (Effect::Ask, &permissions.ask),
            (Effect::Allow, &permissions.allow),
        ];
        for (effect, entries) in lists {
            let mut reader = Reader {
                effect,
                file: &source.name,
                base: base.as_deref(),
                entry: "",
                pieces: Vec::new(),
                notes: &mut notes,
            };
            for entry in entries {
                reader.entry = entry;
                reader.read();
            }
            if effect == Effect::Allow {
                permissions.additional_directories.iter().for_each(|folder| reader.folder(folder));
            }
            pieces.append(&mut reader.pieces);
        }
        match permissions.default_mode.as_deref() {
            Some(mode) if mode.eq_ignore_ascii_case("dontAsk") => default = Fallback::Deny,
            None | Some("default" | "manual") => {}
            Some(mode) => setting(
                &source,
                None,
                &format!("defaultMode {mode}"),
                "of the modes, a policy can follow only default and dontAsk",
            )
            .add_to(&mut notes),
        }
    }
    if !is_found {
        bail!("found no \"permissions\" to import; name a settings file that has some");
    }
    Ok((Document::new(default, merged(pieces)), notes))
}

/// The permissions in a settings file, or in a file that holds nothing else.
fn permissions(source: &Source, notes: &mut Vec<Note>) -> Result<Option<Permissions>> {
    let Source { name, text } = source;
    let file: Map<String, Value> = json::parse(name, text)?;
    Outline::of(name, text)?;
    let nested = file.get("permissions").and_then(Value::as_object);
    let permissions = match file.get("permissions") {
        Some(_) => {
            // What `install` put there is not the user's.
            let mut permissions = json::parse::<SettingsFile>(name, text)?.permissions;
            for (list, entries) in [("allow", &mut permissions.allow), ("deny", &mut permissions.deny)] {
                let added = file.get("askgateAdded").and_then(|added| added[list].as_array());
                entries.retain(|entry| added.is_none_or(|added| !added.contains(&entry.as_str().into())));
            }
            Some(permissions)
        }
        None if KEYS.iter().any(|key| file.contains_key(*key)) => Some(json::parse(name, text)?),
        None => None,
    };
    let may_be = |key: &str, meant: &str| {
        json::closest(key, [meant].into_iter()).is_some() && key.len() <= meant.len() + 2
    };
    let strictness = |key: &str| {
        let meant = [("deny", Effect::Deny), ("permissions", Effect::Deny), ("ask", Effect::Ask)];
        meant.into_iter().find(|(meant, _)| may_be(key, meant)).map(|(_, effect)| effect)
    };
    let own = nested.or(permissions.as_ref().map(|_| &file));
    let unknown = own.into_iter().flat_map(Map::keys).filter(|key| !KEYS.contains(&key.as_str()));
    // Beside the permissions stand other settings, of which only a stray list of denies or asks matters.
    let is_stray = |key: &&String| *key != "permissions" && strictness(key).is_some();
    let strays = file.keys().filter(is_stray).filter(|_| nested.is_some() || own.is_none());
    for key in unknown.chain(strays) {
        setting(source, strictness(key), &format!("{key:?}"), "this key is no list of rules").add_to(notes);
    }
    Ok(permissions)
}

fn setting(source: &Source, effect: Option<Effect>, item: &str, why: &'static str) -> Note {
    Note { fate: Treatment::LeftOut, source: source.name.clone(), effect, items: vec![item.to_owned()], why }
}

impl Reader<'_> {
    fn allows(&self) -> bool {
        self.effect == Effect::Allow
    }

    fn note(&mut self, fate: Treatment, why: &'static str) {
        let items = vec![self.entry.to_owned()];
        Note { fate, source: self.file.to_owned(), effect: Some(self.effect), items, why }.add_to(self.notes);
    }

    /// For an entry that can only be guessed at. Says whether to go on, which an allow must not.
    fn may_guess(&mut self, why: &'static str) -> bool {
        self.note(if self.allows() { Treatment::LeftOut } else { Treatment::Guessed }, why);
        !self.allows()
    }

    /// A rule of this list's effect, for these tools or for any.
    fn rule(&self, about: &str, tools: &[&str]) -> RuleSpec {
        let tool = OneOrMore::of(tools.iter().map(|tool| (*tool).to_owned()));
        RuleSpec { tool, ..RuleSpec::new(format!("{}-{about}", self.effect), self.effect) }
    }

    fn add(&mut self, rule: RuleSpec, list: List, item: impl Into<Value>) {
        self.pieces.push(Piece { rule, list, items: vec![item.into()] });
    }

    /// A rule on one input field, in which `*` is the only wildcard.
    fn add_field(&mut self, rule: RuleSpec, field: &str, value: &str) {
        if value.contains('*') {
            self.add_glob(rule, field, &stars_only(value));
        } else {
            self.add(rule, List::Field(field.to_owned()), value);
        }
    }

    fn add_glob(&mut self, rule: RuleSpec, field: &str, glob: &str) {
        let input = Some(Input::from_iter([(field.to_owned(), json!({ "glob": glob }))]));
        self.add(RuleSpec { input, ..rule }, List::None, Value::Null);
    }

    /// One of `additionalDirectories`, in which the client reads without asking.
    fn folder(&mut self, folder: &str) {
        let start =
            if folder.starts_with('/') || folder.starts_with("~/") || folder == "~" { "" } else { "./" };
        let pattern = format!("{start}{}/**", glob::escape(folder.trim_end_matches('/')));
        if !folder.is_empty() {
            self.add(self.rule("reading", &client_tools::names(ToolKind::Read)), List::Path, pattern);
        }
    }
}

/// The glob for a text in which only `*` is special.
fn stars_only(text: &str) -> String {
    let parts: Vec<String> = text.split('*').map(glob::escape).collect();
    let inner = |(at, part): &(usize, &String)| !part.is_empty() || *at == 0 || *at == parts.len() - 1;
    parts.iter().enumerate().filter(inner).map(|(_, part)| part.as_str()).collect::<Vec<_>>().join("*")
}

fn merged(pieces: Vec<Piece>) -> Vec<RuleSpec> {
    // In a shared list a `!` would take back from the other entries too.
    let takes_back = |piece: &Piece| {
        piece.list == List::Path
            && piece.items.iter().any(|item| item.as_str().is_some_and(|item| item.starts_with('!')))
    };
    let mut groups: Vec<Piece> = Vec::new();
    for piece in pieces {
        let fits = |group: &&mut Piece| {
            (&group.rule, &group.list) == (&piece.rule, &piece.list)
                && (group.items == piece.items || !takes_back(group) && !takes_back(&piece))
        };
        match groups.iter_mut().find(fits) {
            Some(group) if group.items.contains(&piece.items[0]) => {}
            Some(group) => group.items.extend(piece.items),
            None => groups.push(piece),
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.rule.effect));

    let mut rules: Vec<RuleSpec> = Vec::new();
    for Piece { mut rule, list, items } in groups {
        let texts = OneOrMore::of(items.iter().filter_map(Value::as_str).map(str::to_owned));
        match list {
            List::Tool => rule.tool = texts,
            List::Command => rule.command = texts,
            List::Path => rule.path = texts,
            List::Host => rule.host = texts,
            List::Field(field) => {
                let condition = if let [one] = items.as_slice() {
                    json!({ "const": one })
                } else {
                    json!({ "enum": items })
                };
                rule.input = Some(Input::from_iter([(field, condition)]));
            }
            List::None => {}
        }
        rule.id = free_id(&rule.id, |id| rules.iter().any(|other| other.id == id));
        rules.push(rule);
    }
    rules
}
