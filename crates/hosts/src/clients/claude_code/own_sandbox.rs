//! Claude Code's own sandbox, inside which askgate cannot build one. askgate 0.2.0 wrote settings for it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::flags::Scope;
use crate::setup::Settings;

/// Where 0.2.0 kept the record of its settings.
const RECORD: &str = "askgateSandbox";

/// Whether the user has turned it on. A project's settings do not count, or they could turn askgate's off.
pub(super) fn is_on(session: &[(Scope, Settings)]) -> bool {
    let last = |counts: fn(Scope) -> bool| {
        session
            .iter()
            .rev()
            .filter(|(scope, _)| counts(*scope))
            .find_map(|(_, file)| file.get("/sandbox/enabled")?.as_bool())
    };
    last(|scope| matches!(scope, Scope::User | Scope::Managed)) == Some(true) && last(|_| true) == Some(true)
}

pub(super) fn has_old_settings(settings: &Settings) -> bool {
    settings.get(&format!("/{RECORD}")).is_some()
}

/// Places in the settings are JSON pointers.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    /// The entries that the user lacked.
    added: BTreeMap<String, Vec<Value>>,
    /// The switches that askgate turned on, with what they were.
    switched: BTreeMap<String, Option<Value>>,
    /// The objects and lists that askgate had to make, the outer ones first.
    made: Vec<String>,
}

/// Takes back what 0.2.0 wrote, and leaves what the user did.
pub(super) fn remove_old_settings(settings: &mut Settings) -> Result<()> {
    let Some(record) = settings.get(&format!("/{RECORD}")) else { return Ok(()) };
    let record = Record::deserialize(record).with_context(|| {
        format!(
            "{}: {RECORD:?} is not as askgate wrote it; remove it, and \"sandbox\" too",
            settings.path.display()
        )
    })?;
    let keys = settings.keys_mut();
    keys.shift_remove(RECORD);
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
    Ok(())
}

/// The object that holds the key at `pointer`, and that key.
fn holder<'k, 'p>(
    keys: &'k mut Map<String, Value>,
    pointer: &'p str,
) -> Option<(&'k mut Map<String, Value>, &'p str)> {
    let (way, key) = pointer.rsplit_once('/')?;
    Some((way.split('/').skip(1).try_fold(keys, |keys, step| keys.get_mut(step)?.as_object_mut())?, key))
}
