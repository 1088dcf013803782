//! Parked requests: those that expired with no answer, and that a person can still answer.
//!
//! A late answer is a decision record beside a request that stays expired. When the session sends the call again, that
//! call gets a request of its own, with a copy of the answer. So it is checked, saved and released like any other.

use anyhow::Result;
use askgate_policy::{Decision, Input, ToolKind};
use jiff::SignedDuration;
use rusqlite::{Connection, params};

use super::calls::{Admission, RowId, Stage};
use super::queue::{self, Held, Wait};
use super::requests::{self, Choice, Request, Review};
use super::{Answer, Approvals, Recorded, Store, Survives, away};
use crate::{HostCall, PushRecord, Time};

/// How long a request stays parked: from Friday evening to Monday's.
const PARKED: SignedDuration = SignedDuration::from_hours(3 * 24);
/// How long a late answer waits for its call.
const ANSWER_KEPT: SignedDuration = SignedDuration::from_hours(24);
/// The reason code of a call that was given the late answer to an earlier request.
pub(super) const ANSWERED_LATE: &str = "answered_late";
/// SQL for a request that is parked at `?1`, with or without its late answer. A time ahead shows that the clock was set back.
const IN_FORCE: &str = "r.parked_until > ?1 AND ifnull(d.decided_at, r.created_at) <= ?1 + 60000";

impl Request {
    /// Whether the request has expired, and can still be answered.
    pub fn is_parked(&self, now: Time) -> bool {
        self.decision.is_none() && self.parked_until.is_some_and(|until| until > now)
    }

    /// Whether `call` is this request's call, sent again.
    fn is_repeated_by(&self, HostCall { id, call, .. }: &HostCall) -> bool {
        // A model words a shell call's description anew each time, and nothing runs it.
        let is_shell = call.tool.is(ToolKind::Shell);
        let is_within = |one: &Input, other: &Input| {
            one.iter()
                .all(|(field, value)| is_shell && field == "description" || other.get(field) == Some(value))
        };
        (&*self.host, &self.record.tool_name, &*self.cwd) == (id.host.name, &call.tool.name, call.env.cwd())
            && is_within(&self.record.input, &call.input)
            && is_within(&call.input, &self.record.input)
    }

    /// Whether the person would be shown the same for the repeated call as for this request.
    fn is_unchanged_in(&self, Held { dispatch, wait, .. }: &Held) -> bool {
        let (then, now) = (&self.context, &wait.context);
        // No approval holds for a push whose commits or remote are unknown, but its repeats are still one request.
        let is_approved = self.choice() == Some(Choice::Allow);
        let is_same_push =
            |(then, now): (&PushRecord, &PushRecord)| then.is_same_push(now) || !is_approved && then == now;
        self.dispatch.runs_like(dispatch)
            && (&then.pins, &then.loss, &then.existing) == (&now.pins, &now.loss, &now.existing)
            && (&then.pushes, then.sends.len()) == (&now.pushes, now.sends.len())
            && then.sends.iter().zip(&now.sends).all(is_same_push)
            && (then.work == now.work || !is_approved)
            && then.quorum.includes(&now.quorum)
    }
}

impl Approvals {
    /// The parked requests that have no answer yet, oldest first.
    pub fn parked(&self, now: Time) -> Result<Vec<Request>> {
        let mut parked = self.left_over(now)?;
        parked.retain(|request| request.decision.is_none());
        Ok(parked)
    }

    /// All that a person can answer: the pending requests, and then the parked ones.
    pub fn unanswered(&self, now: Time) -> Result<Vec<Request>> {
        let (mut all, parked) = (self.pending(now)?, self.parked(now)?);
        // Another process may have parked one between the two queries.
        all.retain(|pending| parked.iter().all(|parked| parked.row != pending.row));
        Ok([all, parked].concat())
    }

    /// The parked requests, and those whose late answer has not reached their session yet. The oldest comes first.
    pub fn left_over(&self, now: Time) -> Result<Vec<Request>> {
        self.0.catch_up(now)?;
        self.0.read(|db| requests::select(db, &format!("{IN_FORCE} ORDER BY r.call"), [now]))
    }

    /// Records that a session has been told of these late denials.
    pub fn note_told<'r>(&self, denied: impl IntoIterator<Item = &'r Request>) -> Result<()> {
        self.0
            .write(Survives::Crash, |db| denied.into_iter().try_for_each(|request| unpark(db, request, None)))
    }
}

impl Store {
    /// Holds the call in `row` for a person, unless they are away or have answered the same call already.
    pub(super) fn hold<'c>(
        &self,
        db: &Connection,
        row: RowId,
        held: &Held<'c, '_>,
        now: Time,
    ) -> Result<Admission<'c>> {
        let Held { call, decision, wait: Wait { lifetime, context }, .. } = *held;
        let earlier = self.parked_before(db, call, now)?;
        let unchanged = earlier.as_ref().filter(|earlier| earlier.is_unchanged_in(held));
        let is_away = away::applies_to(db, call, !context.quorum.is_empty(), now)?;
        let late_answer = unchanged.and_then(copy_of_answer);
        if let (Some(parked), None, true) = (unchanged, &late_answer, is_away) {
            return refuse_repeat(db, row, decision, parked).map(Admission::Answered);
        }

        let is_parked_at_once = is_away && late_answer.is_none();
        let expiry = if is_parked_at_once { now } else { now.plus(lifetime.duration()) };
        let request = queue::enqueue(db, row, held, expiry, now)?;
        earlier.iter().try_for_each(|earlier| unpark(db, earlier, late_answer.is_some().then_some(row)))?;
        match &late_answer {
            Some(review) => requests::settle(db, &request, review, now)?,
            None if is_parked_at_once => requests::expire(db, &request, now)?,
            None => {}
        }
        self.join(db, &request, late_answer.is_none(), *lifetime, now).map(Admission::Held)
    }

    pub fn note_session_ended(&self, session: &str, now: Time) -> Result<()> {
        let (own, values) = ("WHERE parked_until > ? AND session_id = ?", params![now, session]);
        // Most sessions have none, and then nothing is locked.
        if self.read(|db| db.prepare(&format!("SELECT 1 FROM requests {own}"))?.exists(values))? {
            self.write_one(Survives::Crash, &format!("UPDATE requests SET session_ended = 1 {own}"), values)?;
        }
        Ok(())
    }

    /// Whether `request` has a late approval that is for this very call.
    pub(super) fn is_approved_late(
        &self,
        db: &Connection,
        request: &str,
        held: &Held,
        now: Time,
    ) -> Result<bool> {
        Ok(self.parked_before(db, held.call, now)?.is_some_and(|earlier| {
            earlier.record.id == request
                && earlier.choice() == Some(Choice::Allow)
                && earlier.is_unchanged_in(held)
        }))
    }

    /// The parked request of the session that `call` repeats. One with an answer comes first.
    fn parked_before(&self, db: &Connection, call: &HostCall, now: Time) -> Result<Option<Request>> {
        self.expire_lapsed(db, now)?;
        let condition = format!("{IN_FORCE} AND r.session_id = ?2 ORDER BY d.decided_at IS NULL");
        let parked = requests::select(db, &condition, params![now, call.id.session])?;
        Ok(parked.into_iter().find(|request| request.is_repeated_by(call)))
    }
}

/// Parks a pending request, in place of any for an identical call that was sent beside its own.
pub(super) fn park(db: &Connection, request: &str, now: Time) -> Result<()> {
    let park = "UPDATE requests SET parked_until = min(expires_at, ?1) + ?2
        WHERE id = ?3 AND status = 'pending' AND created_at <= ?1 + 60000";
    if db.execute(park, params![now, PARKED.as_secs() * 1000, request])? > 0 {
        db.execute(
            "UPDATE requests SET parked_until = NULL WHERE id IN (SELECT other.id FROM requests other
                JOIN calls theirs ON theirs.id = other.call JOIN calls own ON own.id = (SELECT call FROM requests WHERE id = ?1)
                WHERE other.parked_until > ?2 AND other.id <> ?1 AND other.id NOT IN (SELECT approval_id FROM decisions)
                    AND (theirs.session_id, theirs.fingerprint, theirs.cwd) = (own.session_id, own.fingerprint, own.cwd))",
            params![request, now],
        )?;
    }
    Ok(())
}

/// Keeps a parked request, which has just been answered, for its call to come again.
pub(super) fn keep_answer(db: &Connection, request: &str, now: Time) -> Result<()> {
    let keep = "UPDATE requests SET parked_until = ? WHERE id = ?";
    Ok(db.execute(keep, params![now.plus(ANSWER_KEPT), request]).map(drop)?)
}

/// The call in `row` has run, perhaps under a new grant. An approval of the same call, however the model has
/// described it, must not run it once more.
pub(super) fn unpark_after_run(db: &Connection, row: RowId, now: Time) -> Result<()> {
    // Nearly always none is parked, and then the longer statement is not even compiled.
    if db.prepare("SELECT 1 FROM requests WHERE parked_until > ?")?.exists([now])? {
        db.execute(
            "UPDATE requests SET parked_until = NULL, repeated_as = ?1 WHERE parked_until > ?2 AND call <= ?1
                AND (SELECT session_id, tool, cwd, json_remove(input, '$.description') FROM calls WHERE id = call)
                    IS (SELECT session_id, tool, cwd, json_remove(input, '$.description') FROM calls WHERE id = ?1)",
            params![row.0, now],
        )?;
    }
    Ok(())
}

fn unpark(db: &Connection, request: &Request, repeated_as: Option<RowId>) -> Result<()> {
    let end = "UPDATE requests SET parked_until = NULL, repeated_as = ? WHERE id = ?";
    Ok(db.execute(end, params![repeated_as.map(|row| row.0), request.record.id]).map(drop)?)
}

fn copy_of_answer(Request { decision, message, .. }: &Request) -> Option<Review> {
    let late = decision.as_ref()?;
    let (reason_code, message) = (Some(ANSWERED_LATE.into()), message.clone());
    Some(Review { reason_code, message, ..Review::new(late.decision, &late.actor) })
}

/// Ends a call whose request is parked already.
fn refuse_repeat<'c>(
    db: &Connection,
    row: RowId,
    held_by: &Decision,
    parked: &Request,
) -> Result<Recorded<'c>> {
    let end = "UPDATE calls SET stage = ?, effect = 'deny', reason_code = ?, ran = 0 WHERE id = ?";
    db.execute(end, params![Stage::Refused, requests::EXPIRED, row.0])?;
    let decision = Decision { reason_code: Some(requests::EXPIRED.into()), ..held_by.clone() };
    Ok(Recorded { row, answer: Answer::unanswered(&decision, Some(&parked.record.id), false) })
}
