//! Durations as a policy and the command line write them.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

/// Reads `90s`, `15m`, `1h30m` or `7d`.
pub fn duration(text: &str) -> Result<SignedDuration, String> {
    text.to_ascii_lowercase()
        .parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .ok()
        .filter(|duration| !duration.is_negative())
        .ok_or_else(|| format!("{text:?} is no duration; write one like 90s, 15m or 2h"))
}

/// How long a request may stay open: more than nothing, and at most a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Lifetime(SignedDuration);

impl Lifetime {
    pub const LONGEST: Self = Self(SignedDuration::from_hours(24));
    pub const DEFAULT: Self = Self(SignedDuration::from_mins(15));

    /// The longest that ends in good time before a timeout of so many seconds.
    pub fn within(timeout: u32) -> Self {
        let margin = (timeout / 6).min(30);
        Self(SignedDuration::from_secs((timeout - margin).max(1).into())).min(Self::LONGEST)
    }

    pub fn duration(self) -> SignedDuration {
        self.0
    }
}

impl FromStr for Lifetime {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lifetime = Self(duration(text)?);
        if lifetime.0.is_zero() || lifetime > Self::LONGEST {
            return Err(format!("a request cannot live for {text}; choose more than 0s and at most 24h"));
        }
        Ok(lifetime)
    }
}

impl TryFrom<String> for Lifetime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Lifetime> for String {
    fn from(lifetime: Lifetime) -> Self {
        lifetime.to_string()
    }
}

impl fmt::Display for Lifetime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}
