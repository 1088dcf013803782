//! askgate's part of the sandbox's settings, kept apart from the user's so that it can be taken back.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Setup;
use super::entries::{List, SWITCHES};
use crate::setup::Settings;

/// The client ignores this key.
const KEY: &str = "askgateSandbox";

/// Places in the settings are JSON pointers.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The entries that the user lacked.
    added: BTreeMap<String, Vec<Value>>,
    /// The switches that askgate turned on, with what they were.
    switched: BTreeMap<String, Option<Value>>,
    /// The objects and lists that it had to make, the outer ones first.
    made: Vec<String>,
    pub caches: Vec<PathBuf>,
    /// Those whose own policies have a part in it.
    pub projects: Vec<PathBuf>,
}

impl Record {
    pub fn of(settings: &Settings) -> Result<Option<Self>> {
        let damaged = || {
            format!(
                "{}: {KEY:?} is not as askgate wrote it; remove it, and \"sandbox\" too",
                settings.path.display()
            )
        };
        let read = |record: &Value| Self::deserialize(record).with_context(damaged);
        settings.get(&format!("/{KEY}")).map(read).transpose()
    }

    pub(super) fn added(&self, list: List) -> impl Iterator<Item = &Value> {
        self.added.get(list.pointer()).into_iter().flatten()
    }

    /// The object that holds the key at `pointer`, and that key.
    fn make_way<'k, 'p>(
        &mut self,
        mut keys: &'k mut Map<String, Value>,
        pointer: &'p str,
    ) -> Result<(&'k mut Map<String, Value>, &'p str)> {
        let mut start = 1;
        for (end, _) in pointer.match_indices('/').skip(1) {
            let key = &pointer[start..end];
            self.made.extend((!keys.contains_key(key)).then(|| pointer[..end].to_owned()));
            let Value::Object(inner) = keys.entry(key).or_insert(json!({})) else {
                bail!("{key:?} must be an object")
            };
            (keys, start) = (inner, end + 1);
        }
        Ok((keys, &pointer[start..]))
    }

    fn fill(&mut self, keys: &mut Map<String, Value>, setup: &Setup) -> Result<()> {
        for pointer in SWITCHES {
            let (object, key) = self.make_way(keys, pointer)?;
            let earlier = object.insert(key.to_owned(), true.into());
            if earlier != Some(true.into()) {
                self.switched.insert((*pointer).to_owned(), earlier);
            }
        }
        for (list, entry) in &setup.entries {
            let (pointer, value) = (list.pointer(), list.value(entry));
            let (object, key) = self.make_way(keys, pointer)?;
            self.made.extend((!object.contains_key(key)).then(|| pointer.to_owned()));
            let Value::Array(entries) = object.entry(key).or_insert(json!([])) else {
                bail!("{key:?} must be a list")
            };
            if !entries.contains(&value) {
                entries.push(value.clone());
                self.added.entry(pointer.to_owned()).or_default().push(value);
            }
        }
        Ok(())
    }
}

/// Adds the sandbox to settings that have none of askgate's.
pub fn write(settings: &mut Settings, setup: &Setup) -> Result<()> {
    let mut record =
        Record { caches: setup.caches.clone(), projects: setup.projects.clone(), ..Record::default() };
    let path = settings.path.display().to_string();
    record
        .fill(settings.keys_mut(), setup)
        .map_err(|why| anyhow::anyhow!("{path}: {why}; mend it and try again"))?;
    settings.keys_mut().insert(KEY.into(), serde_json::to_value(record)?);
    Ok(())
}

/// Takes back what [`write`] added, and returns the record of it.
pub fn remove(settings: &mut Settings) -> Result<Record> {
    let Some(record) = Record::of(settings)? else { return Ok(Record::default()) };
    let keys = settings.keys_mut();
    keys.shift_remove(KEY);
    for (pointer, added) in &record.added {
        if let Some(Value::Array(entries)) =
            holder(keys, pointer).and_then(|(object, key)| object.get_mut(key))
        {
            entries.retain(|entry| !added.contains(entry));
        }
    }
    for (pointer, earlier) in &record.switched {
        // One that the user has changed since is theirs.
        let Some((object, key)) =
            holder(keys, pointer).filter(|(object, key)| object.get(*key) == Some(&true.into()))
        else {
            continue;
        };
        match earlier {
            Some(earlier) => object.insert(key.to_owned(), earlier.clone()),
            None => object.shift_remove(key),
        };
    }
    for pointer in record.made.iter().rev() {
        let Some((object, key)) = holder(keys, pointer) else { continue };
        if object.get(key).is_some_and(|value| *value == json!({}) || *value == json!([])) {
            object.shift_remove(key);
        }
    }
    Ok(record)
}

/// The object that holds the key at `pointer`, and that key.
fn holder<'k, 'p>(
    keys: &'k mut Map<String, Value>,
    pointer: &'p str,
) -> Option<(&'k mut Map<String, Value>, &'p str)> {
    let (way, key) = pointer.rsplit_once('/')?;
    Some((way.split('/').skip(1).try_fold(keys, |keys, step| keys.get_mut(step)?.as_object_mut())?, key))
}
