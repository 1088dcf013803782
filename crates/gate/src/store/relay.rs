//! The relay's side of the queue: what to send to a server, and what became of it.

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::calls::Stage;
use super::{Approvals, Request, Status};
use crate::Time;

/// How far a request and its call have come.
#[derive(Clone, Debug)]
pub struct Progress {
    pub status: Status,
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

impl Approvals {
    /// The ids of the pending requests, which are cheap to poll.
    pub fn pending_ids(&self, now: Time) -> Result<Vec<String>> {
        self.0.catch_up(now)?;
        let query = "SELECT id FROM requests INDEXED BY open_requests WHERE open AND status = 'pending'";
        self.0.read(|db| db.prepare_cached(query)?.query_map([], |row| row.get(0))?.collect())
    }

    /// A request, to be answered for a person on the server. The relay descends from some agent, and speaks for none.
    pub fn to_relay(&self, id: &str) -> Result<Option<Request>> {
        Ok(self.get(id)?.map(|request| Request { is_relayed: true, ..request }))
    }

    pub fn progress(&self, id: &str) -> Result<Option<Progress>> {
        let query = "SELECT r.status, d.actor, c.reason_code, c.stage, c.host, c.ran, d.reason_code IS 'granted'
            FROM requests r JOIN calls c ON c.id = r.call LEFT JOIN decisions d ON d.approval_id = r.id WHERE r.id = ?";
        let progress = |row: &rusqlite::Row| {
            let stage: Stage = row.get(3)?;
            Ok(Progress {
                status: row.get(0)?,
                actor: row.get(1)?,
                reason_code: row.get(2)?,
                is_granted: row.get(6)?,
                is_held: stage == Stage::Held,
                is_released: stage == Stage::Released,
                reports_finish: self
                    .0
                    .host(row.get_ref(4)?.as_str()?)
                    .is_some_and(|host| host.reports_finish),
                ran: row.get(5)?,
            })
        };
        self.0.read(|db| db.prepare_cached(query)?.query_row([id], progress).optional())
    }
}
