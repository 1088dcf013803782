//! The end of a call's life, as its host reports it: the call ran, or the host moved on without it.

use anyhow::Result;
use askgate_common::text_enum;
use askgate_policy::{Decision, Effect, ToolKind};
use rusqlite::{Connection, OptionalExtension, params};

use super::calls::{NewRow, RowId, Stage};
use super::requests::{self, Choice, Review};
use super::{Store, Survives, away, parking, queue};
use crate::call::{CallId, HostCall, MADE_ID};
use crate::time::Time;
use crate::{Blocked, Host};

text_enum! {
    /// Why a call's outcome is not what its effect would suggest.
    pub enum Remark {
        /// The host's own dialog said yes before the queue said no.
        HostAllowedFirst = "ran_because_host_allowed_first",
        /// askgate denied it, and the host ran it all the same.
        DespiteDeny = "ran_despite_deny",
        /// Another hook rewrote it.
        OtherInput = "ran_with_other_input",
        /// It was to run confined, and its sandbox could not be built.
        Unconfined = "stopped_because_unconfined",
        /// Nothing could be saved for undo before the call.
        NotSaved = "saving_failed",
        /// The host dropped the request, perhaps after starting the call.
        Unknown = "unknown_whether_it_ran",
    }
}

/// What a finished call's record holds for undo and for the sandbox.
pub(crate) struct Finished {
    pub undo_id: Option<String>,
    pub ticket: Option<String>,
}

struct CallRow {
    row: RowId,
    stage: Stage,
    request: Option<String>,
    has_this_input: bool,
}

impl Store {
    /// Returns the records that it has marked.
    pub(crate) fn finish(&self, call: &HostCall, now: Time) -> Result<Vec<Finished>> {
        let fingerprint = call.sent_fingerprint();
        self.write(Survives::Crash, |db| {
            let find = |condition: &str| newest(db, &call.id, &fingerprint, condition);
            let own = find("tool_use_id = ?4 ORDER BY stage IN ('refused', 'finished'), approval_id IS NULL, id DESC")?;
            // A call that came without its id has a record under a made one.
            // A call that is still held can have run only if the host has a dialog.
            let unlikely = if call.id.host.has_dialog { "" } else { "stage IN ('held', 'refused')," };
            let stand_in = || find(&format!("?3 IN (fingerprint, sent) AND stage <> 'finished' AND tool_use_id GLOB '{MADE_ID}*' ORDER BY {unlikely} id DESC"));
            let ran: Vec<CallRow> = match own {
                Some(own) if own.request.is_some() && own.has_this_input => vec![untangle(db, own, call)?],
                Some(own) if own.has_this_input => vec![own],
                own => {
                    let is_later = |made: &CallRow| own.as_ref().is_none_or(|own| own.row.0 < made.row.0);
                    stand_in()?.filter(is_later).into_iter().chain(own).collect()
                }
            };
            if let (Some(key), [own]) = (call.id.key_digest(), &ran[..]) {
                finish_second_record(db, own.row, &call.id, &key)?;
            }
            if ran.is_empty() {
                let row = NewRow::new(call, None)?.insert(db, Stage::Finished, &Decision::because(Effect::Pass, "not_judged"), now)?;
                db.execute("UPDATE calls SET ran = 1 WHERE id = ?", [row.0])?;
            }
            if ran.iter().any(|found| found.request.is_some()) {
                self.expire_lapsed(db, now)?;
            }
            ran.iter().map(|found| mark_finished(db, found, call, now)).collect()
        })
    }

    pub fn note_blocked(&self, session: &str, ticket: &str, blocked: &Blocked) -> Result<()> {
        let note = "UPDATE calls SET blocked = json_insert(ifnull(blocked, '[]'), '$[#]', json(?))
            WHERE session_id = ? AND ticket = ?";
        self.write_one(Survives::Crash, note, [&serde_json::to_string(blocked)?, session, ticket]).map(drop)
    }

    pub fn note_unconfined(&self, session: &str, ticket: &str) -> Result<()> {
        let note = "UPDATE calls SET remark = ?, sandbox = NULL, ran = 0 WHERE session_id = ? AND ticket = ?";
        self.write_one(Survives::Crash, note, params![Remark::Unconfined, session, ticket]).map(drop)
    }

    pub fn abandon(
        &self,
        host: &Host,
        session: &str,
        turn: Option<(&str, &[String])>,
        now: Time,
    ) -> Result<()> {
        let (agent, ids) = turn.unzip();
        let ids = ids.map(serde_json::to_string).transpose()?;
        let query = format!(
            "SELECT id FROM requests INDEXED BY open_requests WHERE open AND session_id = ?1 AND (?2 IS NULL OR agent_id = ?2
                AND (tool_use_id GLOB '{MADE_ID}*' OR tool_use_id IN (SELECT value FROM json_each(?3))))"
        );
        // Nearly always there is none, and then nothing is locked.
        let held: Vec<String> = self.read(|db| {
            db.prepare(&query)?.query_map(params![session, agent, ids], |row| row.get(0))?.collect()
        })?;
        held.iter().try_for_each(|request| {
            self.write(Survives::Crash, |db| {
                self.expire_lapsed(db, now)?;
                queue::cancel(db, request, &host.recorded_actor(), now)
            })
        })
    }
}

fn newest(db: &Connection, id: &CallId, fingerprint: &[u8], condition: &str) -> Result<Option<CallRow>> {
    let query = format!(
        "SELECT id, stage, approval_id, ifnull(sent, fingerprint) = ?3, ?4 FROM calls WHERE session_id = ?1 AND agent_id = ?2 AND {condition} LIMIT 1"
    );
    let found = |row: &rusqlite::Row| {
        Ok(CallRow {
            row: RowId(row.get(0)?),
            stage: row.get(1)?,
            request: row.get(2)?,
            has_this_input: row.get(3)?,
        })
    };
    Ok(db.query_row(&query, params![id.session, id.agent, fingerprint, id.tool_use_id], found).optional()?)
}

/// A host that asks anew before a call leaves its sandbox has given that call a second record, under a made id.
fn finish_second_record(db: &Connection, first: RowId, id: &CallId, key: &[u8]) -> Result<()> {
    let mark = "UPDATE calls SET stage = 'finished', ran = 1 WHERE id = (SELECT min(id) FROM calls
        WHERE session_id = ? AND agent_id = ? AND id > ? AND key = ? AND stage = 'released' AND sandbox = 'outside') RETURNING undo_id";
    // The call ran after the second saving, so both records name that one.
    if let Some(Some(undo_id)) = db
        .query_row(mark, params![id.session, id.agent, first.0, key], |row| row.get::<_, Option<String>>(0))
        .optional()?
    {
        db.execute("UPDATE calls SET undo_id = ? WHERE id = ?", params![undo_id, first.0])?;
    }
    Ok(())
}

/// Where the dialogs of identical calls could not be told apart, the approval of one may have released the
/// other. That shows when the other finishes, and the two records then trade ids: the audit names the call that
/// ran beside the approval that let it.
fn untangle(db: &Connection, own: CallRow, call: &HostCall) -> Result<CallRow> {
    if !call.id.host.has_dialog || !matches!(own.stage, Stage::Held | Stage::Refused) {
        return Ok(own);
    }
    let query = "SELECT duplicate.id, duplicate.approval_id, duplicate.tool_use_id FROM calls own
         JOIN calls duplicate USING (session_id, agent_id, fingerprint) JOIN decisions ON decisions.approval_id = duplicate.approval_id
         WHERE own.id = ? AND duplicate.stage = 'released' AND decided_at > own.at ORDER BY decided_at";
    let duplicate = db.query_row(query, [own.row.0], |duplicate| {
        Ok((RowId(duplicate.get(0)?), duplicate.get(1)?, duplicate.get(2)?))
    });
    let Some((row, request, other_id)): Option<(RowId, _, String)> = duplicate.optional()? else {
        return Ok(own);
    };
    for (row, id) in [(row, &call.id.tool_use_id), (own.row, &other_id)] {
        db.execute("UPDATE calls SET tool_use_id = ? WHERE id = ?", params![id, row.0])?;
    }
    Ok(CallRow { row, request, stage: Stage::Released, ..own })
}

fn mark_finished(db: &Connection, found: &CallRow, call: &HostCall, now: Time) -> Result<Finished> {
    let CallRow { row, request, has_this_input, .. } = found;
    parking::unpark_after_run(db, *row, now)?;
    if found.stage == Stage::Held {
        // A person has said yes in the host's dialog.
        away::end_assumptions(db)?;
    }
    if let Some(request) = request {
        let reason: Option<String> =
            db.query_row("SELECT reason_code FROM calls WHERE id = ?", [row.0], |row| row.get(0))?;
        requests::record(db, request, &Review::new(Choice::Allow, &call.id.host.recorded_actor()), now)?;
        queue::close(db, request, Stage::Released, reason.as_deref(), None)?;
    }
    // The answers to a question are added to its input.
    let rewritten = (!has_this_input && !call.call.tool.is(ToolKind::Dialog)).then_some(Remark::OtherInput);
    let overruled = if request.is_some() { Remark::HostAllowedFirst } else { Remark::DespiteDeny };
    let mark = "UPDATE calls SET remark = coalesce(?, iif(stage = 'refused', ?, remark)), stage = 'finished', ran = 1
        WHERE id = ? RETURNING undo_id, ticket";
    let finished = |row: &rusqlite::Row| Ok(Finished { undo_id: row.get(0)?, ticket: row.get(1)? });
    Ok(db.query_row(mark, params![rewritten, overruled, row.0], finished)?)
}
