//! Errors in JSON files, worded for whoever must mend them.

mod outline;

use std::fmt;

use anyhow::Result;
pub use outline::Outline;
use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::text::without_bom;

/// Reads the JSON in `text`, which came from the file called `name`.
pub fn parse<T: DeserializeOwned>(name: &str, text: &str) -> Result<T, JsonError> {
    let text = without_bom(text);
    serde_json::from_str(text).map_err(|why| JsonError::new(name, text, &why))
}

/// Reads a part of a file as a free-form object, in which serde would keep one of two equal keys and say nothing.
pub fn without_repeats<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Map<String, Value>>, D::Error> {
    fn keys(value: &Value) -> usize {
        value.as_object().map_or(0, |object| object.len() + object.values().map(keys).sum::<usize>())
    }
    let text = <&RawValue>::deserialize(from)?.get();
    let read = || {
        let object: Option<Map<String, Value>> = parse("", text)?;
        // Each key has a colon, so as many keys as colons spare the slower look.
        if object.iter().flat_map(Map::values).map(|value| 1 + keys(value)).sum::<usize>()
            != text.bytes().filter(|byte| *byte == b':').count()
        {
            Outline::of("", text)?;
        }
        Ok(object)
    };
    read().map_err(|why: JsonError| de::Error::custom(why.message))
}

#[derive(Debug, serde::Serialize)]
pub struct JsonError {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl JsonError {
    fn new(file: &str, text: &str, error: &serde_json::Error) -> Self {
        let (line, column) = (error.line().max(1), error.column().max(1));
        let said = error.to_string();
        let said = said
            .strip_suffix(&format!(" at line {} column {}", error.line(), error.column()))
            .unwrap_or(&said);
        let row = text.lines().nth(line - 1).unwrap_or_default();
        let (mut before, at) = row.split_at(row.floor_char_boundary(column - 1));
        let before_key = |key: &str| Some(&row[..row.get(..column)?.rfind(&format!("\"{key}\""))?]);
        let message = if let Some((key, known)) = unknown_key(said) {
            before = before_key(key).unwrap_or(before);
            match closest(key, known.iter().copied()) {
                Some(likely) => format!("unknown key {key:?}; did you mean {likely:?}?"),
                None => format!("unknown key {key:?}; the keys are {}", known.join(", ")),
            }
        } else if let Some(key) = said.strip_prefix("duplicate field `").and_then(|key| key.strip_suffix('`'))
        {
            before = before_key(key).unwrap_or(before);
            format!("the key {key:?} is given twice; keep one")
        } else if text.trim().is_empty() {
            "the file is empty; it should hold a JSON object".to_owned()
        } else if error.is_syntax() && ["//", "/*", "#"].iter().any(|mark| at.starts_with(mark)) {
            "JSON has no comments; remove this one".to_owned()
        } else if error.is_syntax() && at.starts_with("```") {
            "this is a Markdown fence; keep only the JSON inside it".to_owned()
        } else if said == "trailing comma" {
            "JSON allows no trailing comma; remove the one before this bracket".to_owned()
        } else if error.is_syntax() && at.starts_with(['\'', '“', '”', '‘']) {
            "JSON takes only straight double quotes (\")".to_owned()
        } else if error.is_eof() {
            format!("the file ends too early ({said}); close what is still open")
        } else {
            said.replace("a nonzero u32", "a whole number from 1 up")
        };
        Self { file: file.to_owned(), line, column: before.chars().count() + 1, message }
    }
}

/// Takes apart serde's "unknown field `a`, expected one of `b`, `c`".
fn unknown_key(said: &str) -> Option<(&str, Vec<&str>)> {
    let (key, known) = said.strip_prefix("unknown field `")?.rsplit_once("`, expected")?;
    Some((key, known.split('`').skip(1).step_by(2).collect()))
}

/// The known word that `word` is likely a misspelling of.
pub fn closest<'k>(word: &str, known: impl Iterator<Item = &'k str>) -> Option<&'k str> {
    let word = word.to_lowercase();
    let scored = known.map(|known| (strsim::jaro_winkler(&word, &known.to_lowercase()), known));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, known)| known)
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.message)
    }
}

impl std::error::Error for JsonError {}
