//! A client's JSON settings file, changed without disturbing what else it holds.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use askgate_common::text::without_bom;
use askgate_common::{files, json};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::registration::{self, Registration};
use super::{Change, Notes, comments};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Plain,
    /// Of such a file, only the hooks can be changed.
    WithComments,
    /// Its events list handlers, and no groups of them.
    Ungrouped,
}

/// A change to another file of the client's, which is made when the settings are saved.
#[derive(Debug)]
pub(crate) enum SecondFile {
    None,
    Write(PathBuf, String),
    Remove(PathBuf),
}

impl SecondFile {
    /// The change that gives a file of askgate's own this text, or with no text removes it.
    pub fn holding(path: PathBuf, text: Option<String>) -> Result<Self> {
        Ok(match text {
            _ if text == files::read_if_present(&path)? => Self::None,
            Some(text) => Self::Write(path, text),
            None => Self::Remove(path),
        })
    }
}

#[derive(Debug)]
pub struct Settings {
    pub path: PathBuf,
    format: Format,
    /// The text on disk, if there is a file.
    original: Option<String>,
    as_read: Map<String, Value>,
    keys: Map<String, Value>,
    pub(crate) second_file: SecondFile,
}

impl Settings {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_as(path, Format::Plain)
    }

    pub(crate) fn read_as(path: &Path, format: Format) -> Result<Self> {
        let original = files::read_if_present(path)?;
        let mut settings = Self {
            path: path.to_owned(),
            format,
            original,
            as_read: Map::new(),
            keys: Map::new(),
            second_file: SecondFile::None,
        };
        let text = settings.old_json();
        if !text.trim().is_empty() {
            settings.keys = json::parse(&path.display().to_string(), &text)?;
            settings.as_read = settings.keys.clone();
        }
        Ok(settings)
    }

    fn old_text(&self) -> &str {
        without_bom(self.original.as_deref().unwrap_or_default())
    }

    fn old_json(&self) -> Cow<'_, str> {
        if self.format == Format::WithComments {
            comments::blanked(self.old_text()).into()
        } else {
            self.old_text().into()
        }
    }

    /// Whether it holds nothing that anybody would miss.
    pub(crate) fn is_bare(&self) -> bool {
        self.keys.keys().all(|key| key == "version") && self.old_json() == self.old_text()
    }

    /// The value at a JSON pointer.
    pub(crate) fn get(&self, pointer: &str) -> Option<&Value> {
        let (key, rest) = pointer[1..].split_at(pointer[1..].find('/').unwrap_or(pointer.len() - 1));
        self.keys.get(key)?.pointer(rest)
    }

    /// The entries of the list at a JSON pointer.
    pub(crate) fn list(&self, pointer: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.get(pointer).into_iter().flat_map(items)
    }

    pub(crate) fn keys_mut(&mut self) -> &mut Map<String, Value> {
        &mut self.keys
    }

    pub fn disables_hooks(&self) -> bool {
        self.keys
            .get("disableAllHooks")
            .is_some_and(|value| !matches!(value, Value::Bool(false) | Value::Null))
    }

    /// Every handler, with its event and its matcher group.
    pub fn handlers(&self) -> impl Iterator<Item = (&str, &Value, &Value)> {
        let events = self.keys.get("hooks").and_then(Value::as_object).into_iter().flatten();
        events.flat_map(move |(event, groups)| {
            items(groups).flat_map(move |group| {
                let handlers =
                    items(&group["hooks"]).chain((self.format == Format::Ungrouped).then_some(group));
                handlers.map(move |handler| (event.as_str(), group, handler))
            })
        })
    }

    pub fn registrations(&self) -> Vec<Registration> {
        self.handlers()
            .filter_map(|(event, group, handler)| Registration::read(event, group, handler))
            .collect()
    }

    /// The hooks that [`Self::set_hooks`] would replace.
    pub fn replaceable(&self) -> Vec<Registration> {
        self.handlers()
            .filter_map(|(event, group, handler)| Registration::read_any(event, group, handler))
            .collect()
    }

    /// Makes these entries, one for each event, the only askgate hooks. A new one takes the place of the old.
    pub(crate) fn set_hooks(&mut self, wanted: Vec<(String, Value)>) -> Result<()> {
        let path = self.path.display();
        let Value::Object(events) = self.keys.entry("hooks").or_insert(json!({})) else {
            bail!("{path}: \"hooks\" must be an object; mend it and try again");
        };
        events.retain(|event, groups| wanted.iter().any(|(name, _)| name == event) || keep_others(groups));
        for (event, group) in wanted {
            let Value::Array(groups) = events.entry(&event).or_insert(json!([])) else {
                bail!("{path}: \"hooks\".{event:?} must be a list; mend it and try again");
            };
            let place = groups.iter().position(|group| items(&group["hooks"]).chain([group]).any(is_ours));
            remove_ours(groups);
            groups.insert(place.unwrap_or(groups.len()), group);
        }
        Ok(())
    }

    /// Removes askgate's hooks, and whatever held nothing else.
    pub fn unregister(&mut self) {
        if let Some(Value::Object(events)) = self.keys.get_mut("hooks").filter(|events| **events != json!({}))
        {
            events.retain(|_, groups| keep_others(groups));
            if events.is_empty() {
                self.keys.shift_remove("hooks");
            }
        }
    }

    pub fn is_changed(&self) -> bool {
        self.keys != self.as_read
    }

    /// The new text, with the indentation and line ends of the old.
    pub fn text(&self) -> Result<String> {
        let (name, old, json) = (self.path.display().to_string(), self.old_text(), self.old_json());
        if !self.as_read.is_empty() {
            // Of a key that is there twice, one would be lost.
            json::Outline::of(&name, &json)?;
        }
        if json != old {
            return comments::with_key(old, "hooks", self.keys.get("hooks")).context(name);
        }
        let indent = old
            .lines()
            .map(|line| &line[..line.len() - line.trim_start().len()])
            .find(|indent| !indent.is_empty());
        let format = serde_json::ser::PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes());
        let mut bytes = Vec::new();
        self.keys.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, format))?;
        let text = String::from_utf8(bytes)? + "\n";
        Ok(if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
    }

    /// The change that `write` makes by saving these settings.
    pub(crate) fn into_change<'c>(
        self,
        notes: Notes,
        write: impl FnOnce(&Self, &mut Notes) -> Result<Option<PathBuf>> + 'c,
    ) -> Change<'c> {
        let (path, is_changed, preview) = (self.path.clone(), self.is_changed(), self.text());
        Change { path, is_changed, preview, notes, write: Box::new(move |notes| write(&self, notes)) }
    }

    /// Writes the file, and returns where the old one was copied to.
    pub fn save(&self) -> Result<Option<PathBuf>> {
        let (text, backup) = (self.text()?, files::back_up(&self.path)?);
        files::replace(&self.path, &text)?;
        Ok(backup)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn is_ours(handler: &Value) -> bool {
    registration::words(handler).is_some()
}

fn remove_ours(groups: &mut Vec<Value>) {
    groups.retain_mut(|group| match group.get_mut("hooks") {
        Some(Value::Array(handlers)) if !handlers.is_empty() => {
            handlers.retain(|handler| !is_ours(handler));
            !handlers.is_empty()
        }
        _ => !is_ours(group),
    });
}

/// Removes askgate's hooks from an event, and says whether the event should stay.
fn keep_others(groups: &mut Value) -> bool {
    match groups {
        Value::Array(groups) if !groups.is_empty() => {
            remove_ours(groups);
            !groups.is_empty()
        }
        _ => true,
    }
}
