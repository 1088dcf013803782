//! What the audit knows of the files that were saved for each call.

use anyhow::Result;
use jiff::SignedDuration;
use rusqlite::{OptionalExtension, params};

use super::audit::{RECORD, record};
use super::calls::RowId;
use super::{Audit, AuditRecord, Recorded, Remark, Store, Survives, Ticket};
use crate::ancestry::{self, ClientProcess};
use crate::saving::Saving;
use crate::{HostCall, Time};

/// An agent that runs a script has had a call saved within this time: the one that runs the script.
const ACTIVE: SignedDuration = SignedDuration::from_hours(24);

/// A call's row, as the gate holds it.
pub(crate) trait Row {
    fn id(&self) -> i64;
}

impl Row for Recorded<'_> {
    fn id(&self) -> i64 {
        self.row.0
    }
}

impl Row for Ticket {
    fn id(&self) -> i64 {
        self.row.0
    }
}

impl Store {
    pub fn note_saving(&self, row: &impl Row, saving: &Saving, call: &HostCall) -> Result<()> {
        let not_saved = saving.not_saved().as_ref().map(serde_json::to_string).transpose()?;
        let remark = saving.failure().map(|_| Remark::NotSaved);
        let client = call.options.client_pid.map(|pid| ClientProcess::find(pid, &call.id.host.marks));
        let note = "UPDATE calls SET undo_id = ?, not_saved = ?, remark = ?, client_pid = ? WHERE id = ?";
        self.write_one(Survives::Crash, note, params![saving.id, not_saved, remark, client, row.id()])
    }

    pub fn undo_id(&self, ticket: &Ticket) -> Result<Option<String>> {
        self.read(|db| {
            db.query_row("SELECT undo_id FROM calls WHERE id = ?", [ticket.row.0], |row| row.get(0))
        })
    }

    /// Whether files were saved for one of these calls, and it has not reported finishing.
    pub fn has_unfinished_saving(&self, session: &str, calls: &[String]) -> Result<bool> {
        let query =
            "SELECT 1 FROM calls INDEXED BY calls_by_id WHERE tool_use_id IN (SELECT value FROM json_each(?))
            AND session_id = ? AND undo_id NOT NULL AND stage <> 'finished'";
        let calls = serde_json::to_string(calls)?;
        self.read(|db| db.prepare(query)?.exists([&calls, session]))
    }
}

impl Audit {
    pub(crate) fn saved_call(&self, session: &str, undo_id: &str) -> Result<Option<AuditRecord>> {
        let find = "SELECT id FROM calls WHERE session_id = ? AND undo_id = ? ORDER BY id DESC";
        self.0.read(|db| {
            let Some(row) = db.query_row(find, [session, undo_id], |row| row.get(0).map(RowId)).optional()?
            else {
                return Ok(None);
            };
            db.prepare_cached(RECORD)?.query_row([row.0], record).optional()
        })
    }

    /// For each call that has this `tool_use_id`, or whose request's id starts or ends with `id`: its undo id, if any.
    pub(crate) fn undo_ids(&self, id: &str) -> Result<Vec<Option<String>>> {
        let query = "SELECT undo_id FROM calls WHERE tool_use_id = ?1 UNION SELECT undo_id FROM calls WHERE id IN
            (SELECT call FROM requests WHERE ?2 <> '' AND (instr(upper(id), ?2) IN (1, 5) OR substr(id, -length(?2)) = ?2))";
        self.0.read(|db| db.prepare(query)?.query_map([id, &id.to_uppercase()], |row| row.get(0))?.collect())
    }

    /// The sessions from within which this process was started.
    pub(crate) fn sessions_of_this_process(&self, now: Time) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT session_id, client_pid FROM calls WHERE id > ? * 1000";
        let recent: Vec<(String, Option<ClientProcess>)> = self
            .0
            .read(|db| db.prepare(query)?.query_map([now.plus(-ACTIVE)], |row| row.try_into())?.collect())?;
        let own = recent
            .into_iter()
            .filter(|(session, client)| ancestry::belongs_to(session, *client, &self.0.hosts));
        Ok(own.map(|(session, _)| session).collect())
    }
}
