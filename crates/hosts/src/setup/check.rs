//! One finding of `doctor`.

use askgate_common::text_enum;
use serde::Serialize;

text_enum! {
    pub enum Level {
        Ok = "ok",
        /// The gate holds, but perhaps not as its user thinks.
        Warn = "warn",
        Fail = "fail",
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Check {
    pub check: &'static str,
    pub level: Level,
    pub finding: String,
    pub cure: Option<String>,
}

impl Check {
    pub fn ok(check: &'static str, finding: impl ToString) -> Self {
        Self { check, level: Level::Ok, finding: finding.to_string(), cure: None }
    }

    pub fn warn(check: &'static str, finding: impl ToString, cure: impl ToString) -> Self {
        Self { level: Level::Warn, cure: Some(cure.to_string()), ..Self::ok(check, finding) }
    }

    /// The finding and its cure in one line, unless all is well.
    pub fn warning(&self) -> Option<String> {
        self.cure.as_ref().map(|cure| format!("{}; {cure}", self.finding))
    }

    pub fn fail(check: &'static str, finding: impl ToString, cure: impl ToString) -> Self {
        Self { level: Level::Fail, ..Self::warn(check, finding, cure) }
    }
}
