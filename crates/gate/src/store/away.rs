//! Whether the person is away, so that waiting for their answer would be in vain.

use anyhow::Result;
use jiff::SignedDuration;
use rusqlite::{Connection, OptionalExtension, params};

use super::requests::{self, Status};
use super::{Approvals, Survives};
use crate::{HostCall, Time};

/// For this long after one of its requests has run out, a session's later calls do not wait.
const ASSUMED: SignedDuration = SignedDuration::from_hours(24);
/// SQL for a row of `away` that holds at `?1`.
const IN_FORCE: &str = "(until IS NULL OR until > ?1)";

/// What the person has said with `askgate away`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Away {
    /// `None` if they named no end.
    pub until: Option<Time>,
}

impl Approvals {
    /// Parks the requests that wait now, and those to come. Gives the number that were waiting.
    pub fn leave(&self, Away { until }: Away, now: Time) -> Result<usize> {
        self.0.write(Survives::PowerLoss, |db| {
            self.0.expire_lapsed(db, now)?;
            db.execute("REPLACE INTO away VALUES ('', ?)", [until])?;
            let waiting = requests::select(db, "r.open AND r.status = ? ORDER BY r.call", [Status::Pending])?;
            waiting.iter().try_for_each(|request| requests::expire(db, &request.record.id, now))?;
            Ok(waiting.len())
        })
    }

    /// Has the held calls of every session wait again.
    pub fn come_back(&self, now: Time) -> Result<()> {
        self.0.write(Survives::PowerLoss, |db| {
            self.0.expire_lapsed(db, now)?;
            Ok(db.execute("DELETE FROM away", []).map(drop)?)
        })
    }

    pub fn away(&self, now: Time) -> Result<Option<Away>> {
        let query = format!("SELECT until FROM away WHERE session_id = '' AND {IN_FORCE}");
        self.0.read(|db| db.query_row(&query, [now], |row| Ok(Away { until: row.get(0)? })).optional())
    }
}

/// Whether a held call is to be parked at once. A request that ran out says nothing about a person who may be at the
/// call's dialog, nor about the approvers whom a rule names.
pub(super) fn applies_to(db: &Connection, call: &HostCall, has_approvers: bool, now: Time) -> Result<bool> {
    let may_assume = !call.options.opens_dialog && !has_approvers;
    let session = call.id.named_session().filter(|_| may_assume);
    let query = format!("SELECT 1 FROM away WHERE session_id IN ('', ?2) AND {IN_FORCE}");
    Ok(db.prepare(&query)?.exists(params![now, session])?)
}

/// Takes the person to be away from the request's session, if the request has run out with no answer.
pub(super) fn assume(db: &Connection, request: &str, now: Time) -> Result<()> {
    db.execute("DELETE FROM away WHERE until <= ?", [now])?;
    db.execute(
        "REPLACE INTO away SELECT session_id, min(expires_at, ?1) + ?2 FROM requests
         WHERE id = ?3 AND status = 'pending' AND session_id <> ''",
        params![now, ASSUMED.as_secs() * 1000, request],
    )?;
    Ok(())
}

/// A person has answered, so no session takes them to be away. What they have said themselves stands.
pub(super) fn end_assumptions(db: &Connection) -> Result<()> {
    Ok(db.execute("DELETE FROM away WHERE session_id <> ''", []).map(drop)?)
}
