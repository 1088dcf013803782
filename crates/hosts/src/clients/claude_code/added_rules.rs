//! The rules that askgate adds to `permissions`: denies, since no hook sees an `@file` in a prompt, and allows for the
//! lines that take a command into the sandbox.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::setup::Settings;

/// The key of [`Added`]. The client ignores it, and it stays with the file when that is copied or shared.
const ADDED: &str = "askgateAdded";

#[derive(Clone, Copy)]
pub(super) enum List {
    Allow,
    Deny,
}

/// What askgate put in `permissions`, so that it takes out nothing else.
#[derive(Default, Serialize, Deserialize)]
struct Added {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    allow: Vec<String>,
    deny: Vec<String>,
    /// The keys that it had to make for them.
    made: Vec<String>,
}

/// Without these, Claude Code would ask about askgate's own lines, though the user has allowed the command behind them.
pub(super) fn allows_for_entry(program: &str) -> Vec<String> {
    let program = program.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)");
    [format!("{program} inside *"), format!("{program} enter *"), "exit".into(), "exit 0".into()]
        .map(|command| format!("Bash({command})"))
        .into()
}

pub(super) fn allows_entry(settings: &Settings) -> bool {
    let mut rules = settings.list("/permissions/allow").filter_map(Value::as_str);
    rules.any(|rule| rule.contains("askgate-hook") && rule.ends_with(" enter *)"))
}

/// Makes `rules` the ones that askgate has in a list, and returns how many the user lacked.
pub(super) fn set(settings: &mut Settings, list: List, rules: &[String]) -> Result<usize> {
    let (path, keys) = (settings.path.display().to_string(), settings.keys_mut());
    let mut added: Added = match keys.get(ADDED) {
        Some(record) => serde_json::from_value(record.clone())
            .with_context(|| format!("{path}: {ADDED:?} is not as askgate wrote it; remove it"))?,
        None => Added::default(),
    };
    let (name, ours) = match list {
        List::Allow => ("allow", &mut added.allow),
        List::Deny => ("deny", &mut added.deny),
    };
    if ours.is_empty() && rules.is_empty() {
        return Ok(0);
    }
    let made = &mut added.made;
    let Value::Object(permissions) = make(keys, "permissions", json!({}), made) else {
        bail!("{path}: \"permissions\" must be an object; mend it and try again");
    };
    let Value::Array(entries) = make(permissions, name, json!([]), made) else {
        bail!("{path}: \"permissions\".{name:?} must be a list; mend it and try again");
    };

    for old in &*ours {
        entries.iter().position(|entry| entry == old).map(|at| entries.remove(at));
    }
    *ours = rules.iter().filter(|new| entries.iter().all(|own| own != *new)).cloned().collect();
    // A `!` takes back from the entries before it, and none of the user's may be among them.
    entries.splice(..0, ours.iter().map(|entry| json!(entry)));
    let count = ours.len();

    unmake(permissions, name, json!([]), made);
    unmake(keys, "permissions", json!({}), made);
    if added.allow.is_empty() && added.deny.is_empty() {
        keys.shift_remove(ADDED);
    } else {
        keys.insert(ADDED.into(), serde_json::to_value(added)?);
    }
    Ok(count)
}

fn make<'o>(
    object: &'o mut Map<String, Value>,
    key: &str,
    empty: Value,
    made: &mut Vec<String>,
) -> &'o mut Value {
    object.entry(key).or_insert_with(|| {
        made.retain(|earlier| earlier != key);
        made.push(key.to_owned());
        empty
    })
}

/// Removes a key that askgate made, once it is empty.
fn unmake(object: &mut Map<String, Value>, key: &str, empty: Value, made: &mut Vec<String>) {
    if let Some(at) = made.iter().position(|made| made == key).filter(|_| object.get(key) == Some(&empty)) {
        made.remove(at);
        object.shift_remove(key);
    }
}

pub(super) fn count(settings: &Settings) -> usize {
    ["allow", "deny"].map(|list| settings.list(&format!("/{ADDED}/{list}")).count()).iter().sum()
}
