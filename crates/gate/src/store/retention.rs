//! Keeps the database within the age and the size that the policy sets.

use anyhow::Result;
use askgate_policy::{Limits, Retention};
use rusqlite::{Connection, OptionalExtension, params};

use super::prune::{GUARDED, Pruned};
use super::{Audit, Store};
use crate::time::Time;

/// The `application_id` of a database that has had the default limits from its start. Earlier ones have 0.
const BOUNDED: i32 = i32::from_be_bytes(*b"askg");
/// A settled request whose input had to go. It is kept only to answer a repeat of its call.
pub(super) const EMPTIED: &str = "c.input IS NULL AND r.input = '{}'";

pub(super) fn mark_as_bounded(db: &Connection) -> rusqlite::Result<()> {
    db.pragma_update(None, "application_id", BOUNDED)
}

pub(super) fn application_id(db: &Connection) -> rusqlite::Result<i32> {
    db.pragma_query_value(None, "application_id", |row| row.get(0))
}

impl Audit {
    pub fn limits(&self, retention: Option<&Retention>) -> Result<Limits> {
        self.0.limits(retention)
    }

    /// The bytes that hold data. The rest of the file is reused before it grows.
    pub fn bytes_used(&self) -> Result<u64> {
        self.0.read(bytes_used)
    }
}

impl Store {
    pub(super) fn limits(&self, retention: Option<&Retention>) -> Result<Limits> {
        let default = if self.read(application_id)? == BOUNDED { Limits::DEFAULT } else { Limits::NONE };
        Ok(default.under(retention))
    }

    pub(super) fn keep_within(&self, limits: Limits, now: Time) -> Result<()> {
        if let Some(age) = limits.age {
            self.prune_oldest(now.plus(-age), now)?;
            self.prune_grants(now.plus(-age))?;
        }
        // The last tenth is for the calls that come before the next maintenance.
        limits.bytes.map_or(Ok(()), |bytes| self.make_room(bytes / 10 * 9, now))
    }

    /// Unlike `audit prune` it reads no further than the first call that stays, since it runs every few calls.
    fn prune_oldest(&self, cutoff: Time, now: Time) -> Result<()> {
        let first_kept = "SELECT id FROM calls WHERE at BETWEEN ? AND ? ORDER BY id LIMIT 1";
        let end = self.read(|db| db.query_row(first_kept, [cutoff, now], |row| row.get(0)).optional())?;
        let (end, mut pruned): (i64, _) = (end.unwrap_or(i64::MAX), Pruned::default());
        let due = "id < ?2 AND at < ?3 AND (input NOT NULL OR at < ?4)";
        self.sweep(due, params![end, cutoff, now.plus(-GUARDED)], now, |db, call| {
            pruned.add(db, call, now).map(|()| true)
        })
    }

    /// Takes from the oldest calls all that no open request and no guard against a repeat needs.
    fn make_room(&self, bytes: u64, now: Time) -> Result<()> {
        if self.read(bytes_used)? <= bytes {
            return Ok(());
        }
        let due = "input NOT NULL OR at < ?2 OR approval_id NOT NULL
            AND (SELECT octet_length(input) > 2 FROM requests WHERE requests.id = approval_id)";
        let mut pruned = Pruned::default();
        self.sweep(due, params![now.plus(-GUARDED)], now, |db, call| {
            let guards_nothing =
                "DELETE FROM calls WHERE id = ? AND approval_id IS NULL AND (stage = 'refused' OR NOT enforced)";
            db.prepare_cached(guards_nothing)?.execute([call])?;
            pruned.add(db, call, now)?;
            empty_request(db, call, now)?;
            Ok(bytes_used(db)? > bytes)
        })
    }
}

/// Drops the input of the call's request and all made from it, if that is closed and not parked. A trigger forbids an update, so the row is replaced.
fn empty_request(db: &Connection, call: i64, now: Time) -> Result<()> {
    let others = "SELECT group_concat(name) FROM pragma_table_info('requests') WHERE name NOT IN ('input', 'context', 'dispatch')";
    let others: String = db.prepare_cached(others)?.query_row([], |row| row.get(0))?;
    let replace = format!(
        "REPLACE INTO requests (rowid, input, {others}) SELECT rowid, '{{}}', {others} FROM requests
         WHERE id = (SELECT approval_id FROM calls WHERE id = ?) AND NOT open AND ifnull(parked_until, 0) <= ?"
    );
    db.prepare_cached(&replace)?.execute(params![call, now])?;
    Ok(())
}

fn bytes_used(db: &Connection) -> rusqlite::Result<u64> {
    let query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    db.prepare_cached(query)?.query_row([], |row| row.get(0).map(i64::unsigned_abs))
}
