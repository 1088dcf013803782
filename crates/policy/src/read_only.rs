//! Which calls of an MCP tool that its server marks as read-only are harmless.
//!
//! The mark promises only that the tool changes nothing. Such a tool can still show `.env`, or send data away in a
//! URL, and path and host rules do not see into its input.

use askgate_common::text::is_among;
use serde_json::Value;

use crate::{Input, Tool};

/// Words in the name of a tool or a field. A final `s` does not count.
const PLACES: &str =
    "cwd dir directorie directory endpoint file filename filepath folder glob host href link path uri url";
const SECRETS: &str = "apikey cookie credential decryption dsn password secret vault";
/// Only in a tool's name do these suggest secrets: an issue has a `key`, and a page a `token`.
const SETTINGS: &str = "config connection env environment key parameter token variable";

pub(crate) fn only_reads(tool: &Tool, input: &Input) -> bool {
    let own_name = tool.name.rsplit("__").next().unwrap_or_default();
    tool.is_marked_read_only
        && !has_word(own_name, SECRETS)
        && !has_word(own_name, SETTINGS)
        && !is_sensitive(input)
}

/// Whether the input names a place or a secret.
fn is_sensitive(fields: &Input) -> bool {
    fields
        .iter()
        .any(|(name, value)| has_word(name, PLACES) || has_word(name, SECRETS) || has_sensitive(value))
}

fn has_sensitive(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            let is_name = !text.contains(char::is_whitespace);
            text.starts_with(['/', '~', '.'])
                || text.contains("://")
                || is_name && (text.contains("/.") || has_word(text, SECRETS))
        }
        Value::Array(items) => items.iter().any(has_sensitive),
        Value::Object(fields) => is_sensitive(fields),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Takes `filePath`, `file_path` and `file-path` alike.
fn has_word(name: &str, words: &str) -> bool {
    let mut spaced = String::new();
    for (before, letter) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced
        .split(|c: char| !c.is_alphabetic())
        .any(|word| is_among(words, word.strip_suffix('s').unwrap_or(word)))
}
