//! Settings files with comments, which a change must keep.

use anyhow::{Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseOptions, Scanner, ScannerOptions};
use serde_json::Value;

/// The text with blanks for its comments, so that an error in it keeps its place.
pub(super) fn blanked(text: &str) -> String {
    let mut plain = text.to_owned();
    for comment in comments(text).into_iter().rev() {
        plain.replace_range(comment.clone(), &text[comment].replace(|c| c != '\n', " "));
    }
    plain
}

/// The text with another value for one key, or without that key.
pub(super) fn with_key(text: &str, key: &str, value: Option<&Value>) -> Result<String> {
    let root = CstRootNode::parse(text, &ParseOptions::default())?;
    let object = root.object_value_or_set();
    match (object.get(key), value.map(input)) {
        (Some(old), Some(new)) => old.set_value(new),
        (Some(old), None) => old.remove(),
        (None, Some(new)) => drop(object.append(key, new)),
        (None, None) => {}
    }
    let changed = root.to_string();
    ensure!(
        comments(&changed).len() == comments(text).len(),
        "the comments in and beside {key:?} would be lost; move them away from it and try again"
    );
    Ok(changed)
}

fn comments(text: &str) -> Vec<std::ops::Range<usize>> {
    let (mut scanner, mut found) = (Scanner::new(text, &ScannerOptions::default()), Vec::new());
    while let Ok(Some(token)) = scanner.scan() {
        if matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)) {
            found.push(scanner.token_start()..scanner.token_end());
        }
    }
    found
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(keys) => {
            CstInputValue::Object(keys.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}
