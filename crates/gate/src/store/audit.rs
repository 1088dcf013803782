//! Reading the audit.

use std::collections::BTreeSet;

use anyhow::Result;
use askgate_policy::{Effect, Input};
use rusqlite::{OptionalExtension, Transaction, TransactionBehavior};
use schemars::JsonSchema;
use serde::Serialize;

use super::filter::{ALL, AuditFilter};
use super::outcomes::Remark;
use super::requests::{json, json_or_default};
use super::{Audit, Parsed};
use crate::time::Time;
use crate::{Blocked, NotSaved, Side};

/// Whoever approved a call that was then refused did not decide it.
pub(super) const RECORD: &str =
    "SELECT c.*, iif(d.decision = 'allow' AND c.effect = 'deny', NULL, ifnull(d.actor, g.actor)) AS actor
    FROM calls c LEFT JOIN decisions d USING (approval_id) LEFT JOIN grants g ON g.id = c.rule_id
    WHERE c.id = ? AND c.input IS NOT NULL";

/// What became of one call.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditRecord {
    pub tool_use_id: String,
    /// The final one; `ask` while the call is held.
    pub effect: Effect,
    /// Or the id of the grant that allowed it.
    pub rule_id: Option<String>,
    /// The file or pack that the rule is in.
    pub rule_origin: Option<String>,
    pub reason_code: Option<String>,
    /// The answer reached the host.
    pub wrote_back: bool,
    pub time: Time,
    pub host: String,
    pub session_id: String,
    pub agent_id: Option<String>,
    pub project: String,
    pub cwd: String,
    pub tool_name: String,
    /// With file contents as length and digest, and credentials masked.
    pub input: Input,
    /// Null if no policy was consulted.
    pub policy_version: Option<u32>,
    pub policy_digest: Option<String>,
    pub approval_id: Option<String>,
    pub actor: Option<String>,
    /// Null while it is not known.
    pub ran: Option<bool>,
    pub remark: Option<Remark>,
    /// Null if askgate did not rely on a sandbox.
    pub sandbox: Option<Side>,
    pub blocked: Vec<Blocked>,
    /// Null unless something could not be saved for undo before the call.
    pub not_saved: Option<NotSaved>,
    /// False if askgate only observed.
    pub enforced: bool,
}

/// How far a follower of the audit has read.
pub struct Bookmark {
    call: i64,
    request: i64,
    /// The calls whose effect was not final yet.
    held: BTreeSet<i64>,
}

impl Audit {
    /// Hands each matching record to `each`, latest first, without holding them in memory.
    pub fn list(
        &self,
        filter: &AuditFilter,
        now: Time,
        each: impl FnMut(AuditRecord) -> Result<()>,
    ) -> Result<()> {
        self.0.catch_up(now)?;
        filter.scan(&self.0.db, ALL, RECORD, record, each)
    }

    /// Hands `each` the matching calls that are new since `bookmark` or have another effect now, oldest
    /// first. With no bookmark those are the latest ones, up to the filter's limit.
    pub fn follow(
        &self,
        filter: &AuditFilter,
        bookmark: Option<&Bookmark>,
        now: Time,
        mut each: impl FnMut(AuditRecord) -> Result<()>,
    ) -> Result<Bookmark> {
        self.0.catch_up(now)?;
        // One snapshot, so that no change falls between the records and the bookmark.
        let db = Transaction::new_unchecked(&self.0.db, TransactionBehavior::Deferred)?;
        let last =
            |table| db.query_row(&format!("SELECT ifnull(max(rowid), 0) FROM {table}"), [], |row| row.get(0));
        let held = "SELECT call FROM requests INDEXED BY open_requests WHERE open";
        let held = db.prepare_cached(held)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let mut next = Bookmark { call: last("calls")?, request: last("requests")?, held };

        let mut due = Vec::new();
        let id_of = |row: &rusqlite::Row| row.get::<_, i64>("id");
        let mut note = |id| {
            due.push(id);
            Ok(())
        };
        if let Some(bookmark) = bookmark {
            let filter = AuditFilter { limit: None, ..filter.clone() };
            filter.scan(&db, bookmark.call + 1..=next.call, RECORD, id_of, &mut note)?;
            // An effect changes when a request is made for an earlier call, and when a request closes.
            let mut queued = db.prepare_cached("SELECT call FROM requests WHERE rowid > ?")?;
            let mut changed: BTreeSet<i64> =
                queued.query_map([bookmark.request], |row| row.get(0))?.collect::<Result<_, _>>()?;
            changed.extend(bookmark.held.difference(&next.held));
            for &id in changed.range(..=bookmark.call).rev() {
                filter.scan(&db, id..=id, RECORD, id_of, &mut note)?;
            }
        } else {
            filter.scan(&db, ALL, RECORD, id_of, note)?;
        }
        // It ends before `each`, which may stall on a pipe.
        drop(db);
        for id in due.into_iter().rev() {
            let found = self.0.read(|db| db.prepare_cached(RECORD)?.query_row([id], record).optional())?;
            let Some(found) = found else { continue };
            if found.effect != Effect::Ask {
                // If it has closed since the snapshot, this is the news of that.
                next.held.remove(&id);
            }
            each(found)?;
        }
        Ok(next)
    }
}

pub(super) fn record(row: &rusqlite::Row) -> rusqlite::Result<AuditRecord> {
    let (Parsed(effect), ran): (Parsed<Effect>, Option<bool>) = (row.get("effect")?, row.get("ran")?);
    let was_dropped = effect == Effect::Deny && ran.is_none() && row.get("enforced")?;
    Ok(AuditRecord {
        tool_use_id: row.get("tool_use_id")?,
        effect,
        rule_id: row.get("rule_id")?,
        rule_origin: row.get("rule_origin")?,
        reason_code: row.get("reason_code")?,
        wrote_back: row.get("wrote_back")?,
        time: row.get("at")?,
        host: row.get("host")?,
        session_id: row.get("session_id")?,
        agent_id: Some(row.get::<_, String>("agent_id")?).filter(|agent| !agent.is_empty()),
        project: row.get("project")?,
        cwd: row.get("cwd")?,
        tool_name: row.get("tool")?,
        input: json(row, "input")?,
        policy_version: row.get("policy_version")?,
        policy_digest: row.get("policy_digest")?,
        approval_id: row.get("approval_id")?,
        actor: row.get("actor")?,
        ran,
        remark: row.get::<_, Option<Remark>>("remark")?.or(was_dropped.then_some(Remark::Unknown)),
        sandbox: row.get("sandbox")?,
        blocked: json_or_default(row, "blocked")?,
        not_saved: json_or_default(row, "not_saved")?,
        enforced: row.get("enforced")?,
    })
}
