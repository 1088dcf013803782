//! The policy's `undo` key: whether files are saved before a call, and within which limits.

use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{OrFalse, Policy, duration};

pub type UndoSpec = OrFalse<WrittenLimits>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Undo")]
pub struct WrittenLimits {
    /// A larger file is not saved; `100MB` if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    file_size: Option<Written<u64>>,
    /// The size of the whole store; `2GB` if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    size: Option<Written<u64>>,
    /// How long a call can be undone; `14d` if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    age: Option<Written<Duration>>,
    /// How long saving may delay one call; `5s` if absent, and never more than a minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    time: Option<Written<Duration>>,
}

/// The settings in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UndoSettings {
    pub is_on: bool,
    pub file_size: u64,
    pub size: u64,
    pub age: Duration,
    pub time: Duration,
}

impl UndoSettings {
    pub const DEFAULT: Self = Self {
        is_on: true,
        file_size: 100_000_000,
        size: 2_000_000_000,
        age: Duration::from_hours(14 * 24),
        time: Duration::from_secs(5),
    };
    /// Most clients run a call whose hook outlasts their timeout.
    const LONGEST_TIME: Duration = Duration::from_secs(60);

    pub fn of(user: &Policy, system: Option<&Policy>) -> Self {
        Self::DEFAULT
            .under(user.document.undo.as_ref())
            .under(system.and_then(|system| system.document.undo.as_ref()))
    }

    /// These settings, with each that a policy sets in its place.
    pub fn under(self, spec: Option<&UndoSpec>) -> Self {
        fn or<T: Copy>(written: &Option<Written<T>>, otherwise: T) -> T {
            written.as_ref().map_or(otherwise, |written| written.value)
        }
        match spec {
            None => self,
            Some(OrFalse::False) => Self { is_on: false, ..self },
            Some(OrFalse::Object(WrittenLimits { file_size, size, age, time })) => Self {
                is_on: true,
                file_size: or(file_size, self.file_size),
                size: or(size, self.size),
                age: or(age, self.age),
                time: or(time, self.time).min(Self::LONGEST_TIME),
            },
        }
    }

    /// Whether these can lose a file that `other` would keep.
    pub fn keep_less_than(self, other: Self) -> bool {
        let is_lower = self.file_size < other.file_size
            || self.size < other.size
            || self.age < other.age
            || self.time < other.time;
        other.is_on && (!self.is_on || is_lower)
    }
}

/// A value with its text, so that a policy is written back as it came.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String", bound = "Self: TryFrom<String, Error = String>")]
struct Written<T> {
    text: String,
    value: T,
}

impl TryFrom<String> for Written<u64> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // The least size catches a number that lacks its unit.
        match text.parse::<ByteSize>() {
            Ok(size) if size >= ByteSize::mb(1) => {
                Ok(Self { value: size.as_u64().min(i64::MAX as u64), text })
            }
            _ => Err(format!(r#"{text:?} is no size of 1MB or more; write one like "500MB""#)),
        }
    }
}

impl TryFrom<String> for Written<Duration> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match duration(&text)?.unsigned_abs() {
            _ if text.ends_with('M') => {
                Err(format!("{text:?} could be minutes or months; write m for minutes, and months as days"))
            }
            Duration::ZERO => {
                Err(format!(r#"with {text:?} nothing would be saved; to turn undo off, write "undo": false"#))
            }
            value => Ok(Self { text, value }),
        }
    }
}

impl<T> Serialize for Written<T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(to)
    }
}
