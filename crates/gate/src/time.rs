//! Moments as askgate stores, reads and shows them.

use std::borrow::Cow;
use std::str::FromStr;

use askgate_policy::duration;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use serde::{Deserialize, Serialize};

/// A moment, to the millisecond: an integer in SQL, RFC 3339 in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(Timestamp);

impl Time {
    pub fn now() -> Self {
        Self::whole(Timestamp::now())
    }

    fn whole(exact: Timestamp) -> Self {
        Self(Timestamp::from_millisecond(exact.as_millisecond()).unwrap_or(exact))
    }

    pub fn from_millis(millis: i64) -> Option<Self> {
        Timestamp::from_millisecond(millis).ok().map(Self)
    }

    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    pub fn plus(self, duration: SignedDuration) -> Self {
        Self::whole(self.0.saturating_add(duration).unwrap_or(self.0))
    }

    pub fn since(self, earlier: Self) -> SignedDuration {
        self.0.duration_since(earlier.0)
    }

    /// In the machine's time zone, for people.
    pub fn local(self) -> String {
        self.0.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
    }
}

impl From<std::time::SystemTime> for Time {
    fn from(time: std::time::SystemTime) -> Self {
        Self::whole(time.try_into().unwrap_or_default())
    }
}

/// Reads how long ago (`2h`, `7d`), a timestamp, or a date and time in the machine's zone.
impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let local = || text.parse::<jiff::civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
        match duration(text) {
            // Read as minutes, it would prune nearly all of the audit.
            Ok(_) if text.trim_matches(|c: char| !c.is_ascii_alphabetic()) == "M" => {
                Err(format!("{text:?} could be minutes or months; write minutes with m, and months as days (180d)"))
            }
            Ok(ago) => Ok(Self::now().plus(-ago)),
            Err(_) => text.parse().or_else(|_| local().map(|zoned| zoned.timestamp())).map(Self).map_err(|_| {
                format!("{text:?} is no time; write how long ago (2h, 7d) or a date (2026-09-23, 2026-09-23T09:00Z)")
            }),
        }
    }
}

/// A duration at a glance: `45s`, `14m 5s`, `3h 20m`.
pub fn roughly(duration: SignedDuration) -> String {
    let seconds = duration.as_secs().max(0);
    let kept = if seconds < 3600 {
        SignedDuration::from_secs(seconds)
    } else {
        SignedDuration::from_mins(duration.as_mins())
    };
    format!("{kept:#}")
}

impl rusqlite::ToSql for Time {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(self.millis().into())
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let millis = value.as_i64()?;
        Timestamp::from_millisecond(millis).map(Self).map_err(|_| FromSqlError::OutOfRange(millis))
    }
}

impl schemars::JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "format": "date-time" })
    }
}
