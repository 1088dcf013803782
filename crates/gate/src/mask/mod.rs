//! Takes file contents and credentials out of an input before it goes anywhere but the queue.

mod text;
mod value;

use askgate_common::patch::{self, Patch};
use askgate_policy::Input;
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
pub use text::{credentials, lines, secrets};
pub use value::is_one_word;

pub const MASK: &str = "***";
/// A shorter secret is not looked for in other texts, since it would be found in ordinary words.
pub const SHORTEST_SECRET: usize = 5;
/// The fields in which tools carry the contents of a file.
#[rustfmt::skip]
const CONTENTS: [&str; 13] = [
    "content", "contents", "file_content", "file_text", "new_source", "old_string", "new_string", "old_str",
    "new_str", "oldText", "newText", "oldString", "newString",
];
/// Any longer text is kept like a file's contents. A command is not, or padding would hide it from the audit.
const LONGEST_TEXT: usize = 16 * 1024;

/// Whether the contents of files, and other long texts, are kept.
#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Dropped,
    Kept,
}

pub fn input(tool: &str, input: &Input) -> Input {
    if tool != patch::TOOL {
        return object(input, Contents::Dropped);
    }
    // Its files stay readable, and the whole is kept as their contents.
    let mut parts = input.clone();
    let outline = Patch::of_call(tool, input).map(|patch| patch.outline());
    let whole = parts.insert("command".into(), outline.into());
    parts.extend(whole.map(|text| ("contents".into(), text)));
    object(&parts, Contents::Dropped)
}

/// For a person who must see all that they approve: only the credentials go.
pub fn all_but_contents(input: &Input) -> Input {
    object(input, Contents::Kept)
}

/// What would be masked within the texts of an input.
pub fn secrets_in(input: &Input) -> Vec<&str> {
    fn within(value: &Value) -> Vec<&str> {
        match value {
            Value::String(text) => secrets(text).collect(),
            Value::Array(items) => items.iter().flat_map(within).collect(),
            Value::Object(fields) => secrets_in(fields),
            Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
        }
    }
    input.values().flat_map(within).collect()
}

fn object(input: &Input, contents: Contents) -> Input {
    // A header or a variable, written as a pair.
    let is_secret_pair = ["name", "key"]
        .iter()
        .any(|field| input.get(*field).and_then(Value::as_str).is_some_and(is_secret_name));
    let masked = |key: &str, value| {
        if is_secret_name(key) || is_secret_pair && key == "value" {
            secret(value)
        } else {
            field(key, value, contents)
        }
    };
    input.iter().map(|(key, value)| (key.clone(), masked(key, value))).collect()
}

fn field(key: &str, value: &Value, contents: Contents) -> Value {
    let is_contents = |text: &str| CONTENTS.contains(&key) || text.len() > LONGEST_TEXT && key != "command";
    match value {
        Value::String(text) if contents == Contents::Dropped && is_contents(text) => {
            json!({ "length": text.len(), "sha256": hex::encode(digest(&SHA256, text.as_bytes())) })
        }
        Value::String(text) => credentials(text).into(),
        Value::Array(items) => {
            let before = [None].into_iter().chain(items.iter().map(Value::as_str));
            let masked = |(before, item): (Option<&str>, _)| {
                if before.is_some_and(is_secret_flag) { secret(item) } else { field(key, item, contents) }
            };
            before.zip(items).map(masked).collect()
        }
        Value::Object(fields) => object(fields, contents).into(),
        scalar => scalar.clone(),
    }
}

/// Keeps only the shape of a value.
fn secret(value: &Value) -> Value {
    match value {
        Value::String(text) if !value::may_be_credential(text) => value.clone(),
        Value::String(_) | Value::Number(_) => MASK.into(),
        Value::Array(items) => items.iter().map(secret).collect(),
        Value::Object(object) => object.iter().map(|(key, value)| (key.clone(), secret(value))).collect(),
        Value::Bool(_) | Value::Null => value.clone(),
    }
}

/// `GITHUB_TOKEN`, `apiKey`, `--password`, `X-Api-Key`, `Authorization`.
fn is_secret_name(name: &str) -> bool {
    #[rustfmt::skip]
    const ENDINGS: [&str; 13] = [
        "token", "secret", "password", "passwd", "passphrase", "apikey", "accesskey", "secretkey", "secretkeybase",
        "privatekey", "credentials", "authorization", "cookie",
    ];
    // Too short to tell, except in a variable's name.
    const SUFFIXES: [&str; 5] = ["_KEY", "_PASS", "_PWD", "_PAT", "_AUTH"];
    let letters = name.bytes().rev().filter(u8::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase());
    ENDINGS.iter().any(|ending| letters.clone().take(ending.len()).eq(ending.bytes().rev()))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Whether the next word is a secret.
fn is_secret_flag(word: &str) -> bool {
    word.starts_with("--") && !word.starts_with("--no-") && !word.contains('=') && is_secret_name(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(value: &Value) -> Value {
        input("Tool", value.as_object().unwrap()).into()
    }

    #[test]
    fn contents_become_length_and_digest_at_any_depth() {
        let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(
            masked(&json!({ "edits": [{ "new_string": "abc" }] })),
            json!({ "edits": [{ "new_string": { "length": 3, "sha256": digest } }] })
        );
    }

    #[test]
    fn a_secret_is_masked_in_any_shape() {
        for (value, expected) in [
            (
                json!({ "headers": { "Authorization": "Basic x" } }),
                json!({ "headers": { "Authorization": "***" } }),
            ),
            (json!({ "password": 1234, "max_tokens": 5 }), json!({ "password": "***", "max_tokens": 5 })),
            (json!({ "credentials": { "id": ["x"] } }), json!({ "credentials": { "id": ["***"] } })),
            (json!({ "name": "NPM_TOKEN", "value": "x" }), json!({ "name": "NPM_TOKEN", "value": "***" })),
            (json!({ "args": ["--token", "x", "go"] }), json!({ "args": ["--token", "***", "go"] })),
        ] {
            assert_eq!(masked(&value), expected);
        }
    }

    #[test]
    fn padding_does_not_hide_a_command() {
        let padded = format!("rm -r src{}", " ".repeat(LONGEST_TEXT));
        let kept = masked(&json!({ "command": padded, "body": padded }));
        assert_eq!((&kept["command"], &kept["body"]["length"]), (&json!(padded), &json!(padded.len())));
    }
}
