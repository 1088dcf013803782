//! Conditions on one field of a call's input.

use std::mem::discriminant;

use askgate_analysis::{FilePath, Folders};
use askgate_common::glob;
use serde_json::Value;

use crate::credentials::has_credential;
use crate::decide::{Match, MatchMode};
use crate::paths::Pattern;

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// `const` or `enum`.
    OneOf(Vec<Value>),
    Glob(String),
    /// The text has an API key or a token in it.
    HasCredential,
    Not(Box<Condition>),
    /// Perhaps from a later release.
    Unknown,
}

impl Condition {
    pub fn new(written: Value) -> Result<Self, String> {
        let Value::Object(written) = written else {
            return Err(format!("write the condition as {{\"const\": {written}}}"));
        };
        let mut keys = written.into_iter();
        let (Some((kind, argument)), None) = (keys.next(), keys.next()) else { return Ok(Self::Unknown) };
        match (kind.to_ascii_lowercase().as_str(), argument) {
            ("const", value) => Ok(Self::OneOf(vec![value])),
            ("enum", Value::Array(values)) if !values.is_empty() => Ok(Self::OneOf(values)),
            ("enum", _) => Err("\"enum\" takes a list of values".into()),
            ("glob", Value::String(pattern)) => glob::validate(&pattern).map(|()| Self::Glob(pattern)),
            ("glob", _) => Err("\"glob\" takes a string".into()),
            ("has", kind) if kind == "credential" => Ok(Self::HasCredential),
            ("not", inner) => Ok(Self::Not(Box::new(Self::new(inner)?))),
            _ => Ok(Self::Unknown),
        }
    }

    /// `path` is the value resolved, if the field is a built-in tool's path.
    pub fn test(
        &self,
        value: Option<&Value>,
        path: Option<&FilePath>,
        folders: &Folders,
        mode: MatchMode,
    ) -> Match {
        let names = |pattern: &str, path| Pattern::rooted(pattern, mode).names(path, folders, mode);
        match (self, value) {
            (Self::Unknown, _) | (Self::Not(_), None) => Match::Maybe,
            (Self::OneOf(_) | Self::Glob(_) | Self::HasCredential, None) => Match::No,
            (Self::HasCredential, Some(Value::String(text))) => has_credential(text).into(),
            (Self::HasCredential, Some(other)) => has_credential(&other.to_string()).into(),
            (Self::Not(inner), Some(_)) => inner.test(value, path, folders, mode.negated()).negated(),
            (Self::OneOf(values), Some(value)) => {
                let mut comparable =
                    values.iter().filter(|one| discriminant(*one) == discriminant(value)).peekable();
                if comparable.peek().is_none() {
                    return Match::Maybe;
                }
                Match::from(comparable.any(|one| match (one, path) {
                    (Value::String(one), Some(path)) => names(&glob::escape(one), path),
                    _ => equal(one, value),
                }))
            }
            (Self::Glob(pattern), Some(Value::String(text))) => {
                path.map_or_else(|| glob::matches_text(pattern, text), |path| names(pattern, path)).into()
            }
            (Self::Glob(_), Some(_)) => Match::Maybe,
        }
    }
}

/// JSON equality in which `1`, `1.0` and `1e0` are one number, as they are to the tool.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => match (a.as_i128(), b.as_i128()) {
            (Some(a), Some(b)) => a == b,
            _ => a == b || a.as_f64().is_some_and(|a| Some(a) == b.as_f64()),
        },
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}
