//! How much of the past the database keeps.

use bytesize::ByteSize;
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::duration;

const UNLIMITED: &str = "unlimited";

/// How much of the audit to keep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"age": "90d", "size": "500MB"}"#)]
pub struct Retention {
    /// Older calls are removed: `90d`, or `unlimited`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    age: Option<Limit<SignedDuration>>,
    /// The oldest calls are removed to keep the database within this: `500MB`, or `unlimited`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    size: Option<Limit<u64>>,
}

/// The limits in force. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub age: Option<SignedDuration>,
    pub bytes: Option<u64>,
}

impl Limits {
    pub const DEFAULT: Self =
        Self { age: Some(SignedDuration::from_hours(90 * 24)), bytes: Some(500_000_000) };
    pub const NONE: Self = Self { age: None, bytes: None };

    /// These limits, with each that a policy sets in its place.
    pub fn under(self, retention: Option<&Retention>) -> Self {
        let Some(Retention { age, size }) = retention else { return self };
        Self {
            age: age.as_ref().map_or(self.age, |limit| limit.value),
            bytes: size.as_ref().map_or(self.bytes, |limit| limit.value),
        }
    }

    /// Whether these remove a call that `other` would keep.
    pub fn keep_less_than(self, other: Self) -> bool {
        fn is_lower<T: Ord>(own: Option<T>, other: Option<T>) -> bool {
            own.is_some_and(|own| other.is_none_or(|other| own < other))
        }
        is_lower(self.age, other.age) || is_lower(self.bytes, other.bytes)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String", bound = "Self: TryFrom<String, Error = String>")]
struct Limit<T> {
    written: String,
    value: Option<T>,
}

impl<T> Limit<T> {
    fn read(written: String, value: Option<T>, wanted: &str) -> Result<Self, String> {
        if value.is_none() && written != UNLIMITED {
            return Err(format!("{written:?} is no {wanted}, or {UNLIMITED:?}"));
        }
        Ok(Self { written, value })
    }
}

// The least values catch a slip that would empty the audit: `6M` for months, or `500` with no unit.
impl TryFrom<String> for Limit<SignedDuration> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let age = duration(&text).ok().filter(|age| age.as_hours() >= 24);
        Self::read(text, age, r#"age of a day or more; write one like "90d""#)
    }
}

impl TryFrom<String> for Limit<u64> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let size = text.parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::mb(1));
        Self::read(text, size.map(|size| size.as_u64()), r#"size of 1MB or more; write one like "500MB""#)
    }
}

impl<T> Serialize for Limit<T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(to)
    }
}
