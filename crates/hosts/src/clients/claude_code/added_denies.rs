//! The rules that askgate adds to `permissions.deny`, since no hook sees an `@file` in a prompt.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::setup::Settings;

/// The key of [`AddedDenies`]. The client ignores it, and it stays with the file when that is copied or shared.
const ADDED: &str = "askgateAdded";

/// What askgate put in `permissions`, so that it takes out nothing else.
#[derive(Default, Serialize, Deserialize)]
struct AddedDenies {
    deny: Vec<String>,
    /// The keys that it had to make for them.
    made: Vec<String>,
}

/// Makes `denies` the ones that askgate has in `permissions.deny`, and returns how many the user lacked.
pub(super) fn set(settings: &mut Settings, denies: &[String]) -> Result<usize> {
    let (path, keys) = (settings.path.display().to_string(), settings.keys_mut());
    let before: AddedDenies = match keys.get(ADDED) {
        Some(record) => serde_json::from_value(record.clone())
            .with_context(|| format!("{path}: {ADDED:?} is not as askgate wrote it; remove it"))?,
        None if denies.is_empty() => return Ok(0),
        None => AddedDenies::default(),
    };
    let made = |key: &str, keys: &Map<String, Value>| {
        (before.made.iter().any(|made| made == key) || !keys.contains_key(key)).then(|| key.to_owned())
    };
    let made_permissions = made("permissions", keys);
    let Value::Object(permissions) = keys.entry("permissions").or_insert(json!({})) else {
        bail!("{path}: \"permissions\" must be an object; mend it and try again");
    };
    let made_list = made("deny", permissions);
    let Value::Array(list) = permissions.entry("deny").or_insert(json!([])) else {
        bail!("{path}: \"permissions\".\"deny\" must be a list; mend it and try again");
    };

    for old in &before.deny {
        list.iter().position(|entry| entry == old).map(|at| list.remove(at));
    }
    let deny: Vec<String> = denies.iter().filter(|new| list.iter().all(|own| own != *new)).cloned().collect();
    // A `!` takes back from the entries before it, and none of the user's may be among them.
    list.splice(..0, deny.iter().map(|entry| json!(entry)));

    if list.is_empty() && made_list.is_some() {
        permissions.shift_remove("deny");
    }
    if permissions.is_empty() && made_permissions.is_some() {
        keys.shift_remove("permissions");
    }
    let count = deny.len();
    if count == 0 {
        keys.shift_remove(ADDED);
    } else {
        let made = made_permissions.into_iter().chain(made_list).collect();
        keys.insert(ADDED.into(), serde_json::to_value(AddedDenies { deny, made })?);
    }
    Ok(count)
}

pub(super) fn count(settings: &Settings) -> usize {
    settings.list(&format!("/{ADDED}/deny")).count()
}
