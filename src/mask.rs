//! Takes file contents and credentials out of an input before it goes anywhere but the queue.

use std::ops::Range;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::call::Input;

pub(crate) const MASK: &str = "***";
/// The fields in which tools carry the contents of a file.
const CONTENTS: [&str; 7] =
    ["content", "old_string", "new_string", "new_source", "file_text", "old_str", "new_str"];
/// Any longer text is kept like a file's contents.
const LONGEST_TEXT: usize = 16 * 1024;

pub(crate) fn input(input: &Input) -> Input {
    input.iter().map(|(key, value)| (key.clone(), field(key, value))).collect()
}

fn field(key: &str, value: &Value) -> Value {
    match value {
        Value::String(text) if CONTENTS.contains(&key) || text.len() > LONGEST_TEXT => {
            json!({ "length": text.len(), "sha256": hex::encode(Sha256::digest(text)) })
        }
        Value::String(_) if is_secret_name(key) => MASK.into(),
        Value::String(text) => credentials(text).into(),
        Value::Array(items) => items.iter().map(|item| field(key, item)).collect(),
        Value::Object(object) => input(object).into(),
        scalar => scalar.clone(),
    }
}

/// `GITHUB_TOKEN`, `apiKey`, `--password`, `X-Api-Key`, `Authorization`.
fn is_secret_name(name: &str) -> bool {
    const ENDINGS: [&str; 11] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "apikey",
        "accesskey",
        "secretkey",
        "privatekey",
        "authorization",
        "cookie",
    ];
    let letters: String =
        name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    ENDINGS.iter().any(|ending| letters.ends_with(ending)) || name.ends_with("_KEY")
}

/// `text` with URL passwords and the values of secret-looking names masked.
pub(crate) fn credentials(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for (at, separator) in text.match_indices([':', '=', ' ']) {
        if at < done {
            continue;
        }
        if let Some(secret) =
            secret_after(&text[..at], separator, &text[at + 1..]).filter(|found| !found.is_empty())
        {
            masked.push_str(&text[done..at + 1 + secret.start]);
            masked.push_str(MASK);
            done = at + 1 + secret.end;
        }
    }
    masked + &text[done..]
}

/// Where in `after` a secret stands, given what precedes it.
fn secret_after(before: &str, separator: &str, after: &str) -> Option<Range<usize>> {
    let until = |start: usize, end: &dyn Fn(char) -> bool| {
        start..after[start..].find(end).map_or(after.len(), |length| start + length)
    };
    let is_quote = |c: char| matches!(c, '"' | '\'');
    if separator == ":" && after.starts_with("//") {
        let authority = &after[until(2, &|c| c == '/' || c.is_whitespace() || is_quote(c))];
        let user = &authority[..authority.rfind('@')?];
        return match user.find(':') {
            Some(colon) => Some(2 + colon + 1..2 + user.len()),
            // Git hosts take a token in place of the user's name.
            None => (before.ends_with("https") && user.len() >= 20).then_some(2..2 + user.len()),
        };
    }
    let unquoted = before.trim_end_matches(['"', '\'', '\\']);
    let name = unquoted.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').next()?;
    let start = after.len()
        - after.trim_start_matches(if separator == "=" { &['\\'][..] } else { &[' ', '\\'] }).len();
    let value = match after[start..].chars().next()? {
        quote @ ('"' | '\'') => until(start + 1, &|c| c == quote),
        _ if separator == ":" => until(start, &|c| c == '\n' || is_quote(c)),
        _ => until(start, &|c| c.is_whitespace() || is_quote(c) || ";&|)".contains(c)),
    };
    if separator == " " && matches!(name, "-u" | "--user") && before.contains("curl") {
        return Some(value.start + after[value.clone()].find(':')? + 1..value.end);
    }
    let names_a_value = match separator {
        " " => name.starts_with("--") && !after[value.clone()].starts_with('-'),
        // A header or a JSON key, but not prose such as "the token: …".
        ":" => {
            unquoted.len() < before.len()
                || name.contains('-')
                || ["authorization", "cookie"].iter().any(|header| name.eq_ignore_ascii_case(header))
        }
        _ => true,
    };
    // A substitution is a command, which the audit must keep.
    let is_literal = !after[value.clone()].contains("$(") && !after[value.clone()].contains('`');
    (names_a_value && is_literal && is_secret_name(name)).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked_and_the_rest_is_kept() {
        for (text, expected) in [
            ("git clone https://me:hunter2@host/x", "git clone https://me:***@host/x"),
            ("psql postgres://me:p@ss@db:5432/x", "psql postgres://me:***@db:5432/x"),
            ("git push https://ghp_0123456789abcdefghij@host/x", "git push https://***@host/x"),
            ("curl -H 'Authorization: Bearer abc' host", "curl -H 'Authorization: ***' host"),
            (r#"curl -H "x-api-key: abc" -u me:pw host"#, r#"curl -H "x-api-key: ***" -u me:*** host"#),
            (r#"curl -d '{"password": "a b"}'"#, r#"curl -d '{"password": "***"}'"#),
            ("GITHUB_TOKEN=abc STRIPE_KEY='a b' make; ls", "GITHUB_TOKEN=*** STRIPE_KEY='***' make; ls"),
            ("tool --token abc --password=def go", "tool --token *** --password=*** go"),
            ("curl host/?access_token=abc&page=2", "curl host/?access_token=***&page=2"),
        ] {
            assert_eq!(credentials(text), expected);
        }
        for text in
            ["ssh://git@host:22/x", "sort --key=2", "echo the token: é", "A_TOKEN=$(cat .env) ls", "a="]
        {
            assert_eq!(credentials(text), text);
        }
    }

    #[test]
    fn contents_become_length_and_digest_at_any_depth() {
        let edits = json!({ "edits": [{ "new_string": "abc" }], "headers": { "Authorization": "Basic x" } });
        let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(
            Value::from(input(edits.as_object().unwrap())),
            json!({ "edits": [{ "new_string": { "length": 3, "sha256": digest } }], "headers": { "Authorization": "***" } })
        );
    }
}
