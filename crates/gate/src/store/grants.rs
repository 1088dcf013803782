//! Grants: allow rules with an end.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use askgate_policy::{Grant, Kind, duration};
use jiff::SignedDuration;
use rusqlite::{Connection, Params, params};
use serde::Serialize;

use super::requests::json;
use super::{Approvals, Request, Store, Survives};
use crate::mask;
use crate::time::Time;

/// SQL for a grant that holds at `?1`. One from the future shows that the clock was set back.
const IN_FORCE: &str = "ends_at > ?1 AND created_at <= ?1 + 60000 AND revoked_by IS NULL";
/// Not every session says when it ends.
const LONGEST_SESSION: SignedDuration = SignedDuration::from_hours(7 * 24);
const LONGEST: SignedDuration = SignedDuration::from_hours(30 * 24);

/// How long a grant holds, and for whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Session,
    /// For every session in the repository.
    For(SignedDuration),
}

impl FromStr for Term {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match duration(text) {
            _ if text.eq_ignore_ascii_case("session") => Ok(Self::Session),
            Ok(time) if time.is_zero() || time > LONGEST => {
                Err("a grant lasts more than 0s and at most 30d; for longer, use --always".into())
            }
            Ok(time) => Ok(Self::For(time)),
            Err(_) => Err("write `session`, or a duration such as 30m, 2h or 7d".into()),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct GrantRecord {
    pub id: String,
    /// In words, masked.
    pub allows: Vec<String>,
    pub repository: String,
    /// Null if it holds for every session in the repository.
    pub session_id: Option<String>,
    pub actor: String,
    /// The request that it was given with.
    pub approval_id: String,
    pub created_at: Time,
    pub ends_at: Time,
    pub revoked_by: Option<String>,
}

impl Approvals {
    /// Grants these kinds of action in `repository`, to the request's session or to all.
    pub fn grant(
        &self,
        request: &Request,
        repository: &str,
        kinds: &[Kind],
        term: Term,
        actor: &str,
    ) -> Result<GrantRecord> {
        self.check_approver(request)?;
        let (id, now) = (format!("grant_{}", ulid::Ulid::generate()), Time::now());
        let (session, time) = match term {
            Term::Session => (Some(&request.record.session_id), LONGEST_SESSION),
            Term::For(time) => (None, time),
        };
        // An agent may list the grants, and their words are only for showing.
        let kinds: Vec<Kind> = kinds
            .iter()
            .map(|kind| Kind { words: request.context.masked(&kind.words), ..kind.clone() })
            .collect();
        let row = params![
            id,
            request.record.id,
            actor,
            repository,
            session,
            now,
            now.plus(time),
            serde_json::to_string(&kinds)?
        ];
        self.0.write(Survives::PowerLoss, |db| {
            db.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?)", row)?;
            select(db, "id = ?", [&id])?.pop().context("the grant was not stored")
        })
    }

    /// The grants in force, or with `all` those that have ended too. The oldest comes first.
    pub fn grants(&self, all: bool, now: Time) -> Result<Vec<GrantRecord>> {
        self.0.read(|db| select(db, &format!("{IN_FORCE} OR ?2"), params![now, all]))
    }

    /// Ends the grant that `id` names: its id, or a unique start or end of that.
    pub fn revoke(&self, id: &str, actor: &str, now: Time) -> Result<GrantRecord> {
        let named = "?1 <> '' AND (instr(upper(id), ?1) IN (1, 7) OR substr(id, -length(?1)) = ?1)";
        let mut found = self.0.read(|db| select(db, named, [id.to_uppercase()]))?;
        let Some(grant) = found.pop() else {
            bail!("no grant has the id {id:?}; `askgate grants` lists them")
        };
        ensure!(found.is_empty(), "{id:?} fits several grants; give a whole id");
        ensure!(
            grant.ends_at > now && grant.revoked_by.is_none(),
            "{} ended at {}",
            grant.id,
            grant.ends_at.local()
        );
        let end = "UPDATE grants SET ends_at = ?, revoked_by = ? WHERE id = ?";
        self.0.write(Survives::PowerLoss, |db| Ok(db.execute(end, params![now, actor, grant.id])?))?;
        Ok(GrantRecord { ends_at: now, revoked_by: Some(actor.to_owned()), ..grant })
    }
}

impl Store {
    /// The grants that hold for a call, the latest first.
    pub fn grants(&self, repository: &str, session: Option<&str>, now: Time) -> Result<Vec<Grant>> {
        let query = format!(
            "SELECT id, kinds FROM grants WHERE {IN_FORCE} AND repository = ?2 AND (session_id IS NULL OR session_id = ?3) ORDER BY rowid DESC"
        );
        let grant = |row: &rusqlite::Row| Ok(Grant { id: row.get("id")?, kinds: json(row, "kinds")? });
        self.read(|db| db.prepare(&query)?.query_map(params![now, repository, session], grant)?.collect())
    }

    pub fn end_grants(&self, session: &str, now: Time) -> Result<()> {
        let (own, values) = ("WHERE session_id = ?2 AND ends_at > ?1", params![now, session]);
        // Most sessions have none, and then nothing is locked.
        if self.read(|db| db.prepare(&format!("SELECT 1 FROM grants {own}"))?.exists(values))? {
            self.write(Survives::PowerLoss, |db| {
                Ok(db.execute(&format!("UPDATE grants SET ends_at = ?1 {own}"), values)?)
            })?;
        }
        Ok(())
    }

    /// A grant may hold a whole command, so it goes when the calls of its time do.
    pub(super) fn prune_grants(&self, cutoff: Time) -> Result<()> {
        if self.read(|db| db.prepare("SELECT 1 FROM grants WHERE ends_at < ?")?.exists([cutoff]))? {
            self.write(Survives::Crash, |db| {
                Ok(db.execute("DELETE FROM grants WHERE ends_at < ?", [cutoff])?)
            })?;
        }
        Ok(())
    }
}

fn select(db: &Connection, condition: &str, params: impl Params) -> rusqlite::Result<Vec<GrantRecord>> {
    let record = |row: &rusqlite::Row| {
        Ok(GrantRecord {
            id: row.get("id")?,
            allows: json::<Vec<Kind>>(row, "kinds")?
                .iter()
                .map(|kind| mask::credentials(&kind.while_pinned()))
                .collect(),
            repository: row.get("repository")?,
            session_id: row.get("session_id")?,
            actor: row.get("actor")?,
            approval_id: row.get("approval_id")?,
            created_at: row.get("created_at")?,
            ends_at: row.get("ends_at")?,
            revoked_by: row.get("revoked_by")?,
        })
    };
    db.prepare(&format!("SELECT * FROM grants WHERE {condition} ORDER BY rowid"))?
        .query_map(params, record)?
        .collect()
}
