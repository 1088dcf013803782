//! What a host is told. Only the store makes these, so nothing is allowed without its record.

use anyhow::Result;

use super::calls::Row;
use super::{Store, Survives};
use crate::policy::Decision;

/// A verdict on record that has yet to reach its host.
#[must_use]
#[derive(Debug)]
pub(crate) struct Answer {
    pub(super) row: Row,
    pub(super) verdict: Verdict,
}

#[derive(Debug)]
pub(crate) enum Verdict {
    Allow(Permit),
    /// With the message for the model.
    Deny(String),
    /// The host's own rules decide.
    Pass,
}

/// Shows that an allow was recorded.
#[derive(Debug)]
pub(crate) struct Permit {
    by_person: bool,
}

impl Answer {
    pub fn allows(&self) -> bool {
        matches!(self.verdict, Verdict::Allow(_))
    }
}

impl Permit {
    pub fn by_person(&self) -> bool {
        self.by_person
    }
}

impl Verdict {
    pub(super) fn allow(by_person: bool) -> Self {
        Self::Allow(Permit { by_person })
    }

    /// A rule id, a reason code and advice meant for the model: a denial tells it nothing else.
    pub(super) fn deny(decision: &Decision) -> Self {
        let by = decision.rule_id.as_ref().map_or_else(|| "askgate".to_owned(), |id| format!("rule {id}"));
        let reason = decision.reason_code.as_ref().map_or_else(String::new, |code| format!(" ({code})"));
        let advice = decision.advice.as_ref().map_or_else(String::new, |advice| format!(" {advice}"));
        Self::Deny(format!("Denied by {by}{reason}. Do not retry this call.{advice}"))
    }
}

impl Store {
    /// Hands the verdict to `send`, and once that has worked records it as written back.
    pub fn deliver(&self, answer: Answer, send: impl FnOnce(Verdict) -> Result<()>) -> Result<()> {
        let is_silence = matches!(answer.verdict, Verdict::Pass);
        send(answer.verdict)?;
        if !is_silence {
            let mark = |db: &rusqlite::Connection| {
                Ok(db.execute("UPDATE calls SET wrote_back = 1 WHERE id = ?", [answer.row.0])?)
            };
            // The host has its answer, and failing now would contradict it.
            if let Err(why) = self.write(Survives::Crash, mark) {
                crate::text::warn(why);
            }
        }
        Ok(())
    }
}
