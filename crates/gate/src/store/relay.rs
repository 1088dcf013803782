//! The relay's side of the queue: what to send to a server or a phone, and what became of it.

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::calls::{RowId, Stage};
use super::requests::Agent;
use super::{Approvals, Choice, Request, Status};
use crate::{Files, Time, connection};

/// How far a request and its call have come.
#[derive(Clone, Debug)]
pub struct Progress {
    pub status: Status,
    /// It has expired, and can still be answered.
    pub is_parked: bool,
    /// The answer that it got while it was parked. The fields below are then of the call that was sent again, if any.
    pub late_answer: Option<Choice>,
    pub actor: Option<String>,
    pub reason_code: Option<String>,
    /// It was approved because a new grant covers it.
    pub is_granted: bool,
    /// Its call has no final answer yet.
    pub is_held: bool,
    /// Its call was let go, and is not known to have finished.
    pub is_released: bool,
    /// Its host will say when the call has finished.
    pub reports_finish: bool,
    pub ran: Option<bool>,
}

impl Progress {
    pub fn is_unanswered(&self) -> bool {
        self.status == Status::Pending || self.is_parked
    }
}

/// All that can change about a request while it has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unanswered {
    pub id: String,
    pub is_parked: bool,
    pub has_agent_gone: bool,
}

impl Approvals {
    /// The pending requests and then the parked ones, in a form that is cheap to poll.
    pub fn poll_unanswered(&self, now: Time) -> Result<Vec<Unanswered>> {
        self.0.catch_up(now)?;
        let query = "SELECT id, call, client_pid, 0 AS is_parked, 0 AS has_ended, ifnull(context ->> 'has_dialog', 0) AS has_dialog
            FROM requests INDEXED BY open_requests WHERE open AND status = 'pending'
            UNION ALL SELECT id, call, client_pid, 1, session_ended NOT NULL, 0
            FROM requests WHERE parked_until > ? AND NOT EXISTS (SELECT 1 FROM decisions WHERE approval_id = id)";
        let read = |row: &rusqlite::Row| {
            let agent = Agent { client: row.get("client_pid")?, has_ended: row.get("has_ended")? };
            Ok((
                row.get("id")?,
                RowId(row.get("call")?),
                agent,
                row.get("is_parked")?,
                row.get("has_dialog")?,
            ))
        };
        let rows: Vec<(String, RowId, Agent, bool, bool)> =
            self.0.read(|db| db.prepare_cached(query)?.query_map([now], read)?.collect())?;
        let state = |(id, row, agent, is_parked, has_dialog): (String, RowId, Agent, bool, bool)| {
            let has_agent_gone = agent.has_gone(self.0.waiters.any(row)?, !is_parked && !has_dialog);
            Ok(Unanswered { id, is_parked, has_agent_gone })
        };
        rows.into_iter().map(state).collect()
    }

    /// Starts the relay for the requests that have outlived it, as parked ones do at a restart. Says whether it did.
    pub fn revive_relay(&self, files: &Files) -> Result<bool> {
        Ok(!self.poll_unanswered(Time::now())?.is_empty() && connection::ensure_relay(files, &self.0)?)
    }

    /// A request, to be answered for a person elsewhere. The relay descends from some agent, and speaks for none.
    pub fn to_relay(&self, id: &str) -> Result<Option<Request>> {
        Ok(self.get(id)?.map(|request| Request { is_relayed: true, ..request }))
    }

    pub fn progress(&self, id: &str, now: Time) -> Result<Option<Progress>> {
        let query = "SELECT r.status, d.actor, c.reason_code, c.stage, c.host, c.ran, d.reason_code IS 'granted',
                iif(r.status = 'expired', d.decision, NULL), ifnull(r.parked_until > ?2, 0)
            FROM requests r JOIN calls c ON c.id = ifnull(r.repeated_as, r.call) LEFT JOIN decisions d ON d.approval_id = r.id
            WHERE r.id = ?1";
        let progress = |row: &rusqlite::Row| {
            let stage: Stage = row.get(3)?;
            let (late_answer, is_left_over): (Option<Choice>, bool) = (row.get(7)?, row.get(8)?);
            let awaits_call = is_left_over && late_answer == Some(Choice::Allow);
            Ok(Progress {
                is_parked: is_left_over && late_answer.is_none(),
                late_answer,
                status: row.get(0)?,
                actor: row.get(1)?,
                reason_code: row.get(2)?,
                is_granted: row.get(6)?,
                is_held: awaits_call || stage == Stage::Held,
                is_released: stage == Stage::Released,
                reports_finish: self
                    .0
                    .host(row.get_ref(4)?.as_str()?)
                    .is_some_and(|host| host.reports_finish),
                ran: if awaits_call { None } else { row.get(5)? },
            })
        };
        self.0.read(|db| db.prepare_cached(query)?.query_row(params![id, now], progress).optional())
    }
}
