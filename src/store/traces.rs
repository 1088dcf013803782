//! What is on record of a call, for a host that replays its history.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::call::CallId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trace {
    Unseen,
    /// It is on record, and not known to have run.
    Seen,
    Finished,
}

impl Store {
    pub fn trace(&self, id: &CallId) -> Result<Trace> {
        let query = "SELECT max(stage = 'finished') FROM calls WHERE tool_use_id = ? AND session_id = ? AND agent_id = ?";
        let id = params![id.tool_use_id, id.session, id.agent];
        Ok(match self.read(|db| db.query_row(query, id, |row| row.get(0)))? {
            None => Trace::Unseen,
            Some(false) => Trace::Seen,
            Some(true) => Trace::Finished,
        })
    }
}
