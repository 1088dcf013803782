//! Takes old calls out of the audit, and leaves recent ones their protection against a repeat.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::SignedDuration;
use rusqlite::{Connection, ToSql, params};
use serde::Serialize;

use super::{Audit, Store, Survives};
use crate::time::Time;

/// For this long a call's row outlives its audit record.
pub(super) const GUARDED: SignedDuration = SignedDuration::from_hours(7 * 24);
const BATCH: u32 = 1000;
/// Large inputs end a batch early, since calls wait for it.
const LONGEST_BATCH: Duration = Duration::from_millis(100);
/// A hook that finds the database locked sleeps and tries again, so it needs a gap to hit.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

#[derive(Debug, Default, Serialize)]
pub struct Pruned {
    /// Gone, with their requests and decisions.
    pub deleted: usize,
    /// Out of the audit, and still known if they come again.
    pub guarded: usize,
}

impl Audit {
    /// Prunes the calls from before `cutoff`, except those with an open or a parked request.
    pub fn prune(&self, cutoff: Time, now: Time) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        self.0.sweep("at < ?2", params![cutoff], now, |db, call| pruned.add(db, call, now).map(|()| true))?;
        self.0.prune_grants(cutoff)?;
        Ok(pruned)
    }
}

impl Store {
    /// Runs `remove` on each call that meets `condition`, oldest first, for as long as it returns true. The
    /// condition's `values` start at `?2`.
    pub(super) fn sweep(
        &self,
        condition: &str,
        values: &[&dyn ToSql],
        now: Time,
        mut remove: impl FnMut(&Connection, i64) -> Result<bool>,
    ) -> Result<()> {
        self.catch_up(now)?;
        // Else the text would stay in the file's free pages.
        self.read(|db| db.pragma_update(None, "secure_delete", true))?;
        let query = format!("SELECT id FROM calls WHERE id > ?1 AND ({condition}) ORDER BY id LIMIT {BATCH}");
        let mut done = 0;
        loop {
            // The search holds no lock.
            let batch: Vec<i64> = self.read(|db| {
                db.prepare_cached(&query)?
                    .query_map(&*[params![done], values].concat(), |row| row.get(0))?
                    .collect()
            })?;
            if batch.is_empty() {
                return Ok(());
            }
            let started = Instant::now();
            let goes_on = self.write(Survives::Crash, |db| {
                for call in batch {
                    done = call;
                    let goes_on = remove(db, call)?;
                    if !goes_on || started.elapsed() > LONGEST_BATCH {
                        return Ok(goes_on);
                    }
                }
                Ok(true)
            })?;
            if !goes_on {
                return Ok(());
            }
            thread::sleep(started.elapsed().max(SHORTEST_PAUSE));
        }
    }
}

impl Pruned {
    pub(super) fn add(&mut self, db: &Connection, call: i64, now: Time) -> Result<()> {
        // A call that was left to the host can be queued later, and is then as recent as its request.
        let mut standing = db.prepare_cached(
            "SELECT r.id, ifnull(r.created_at, c.at) FROM calls c LEFT JOIN requests r ON r.id = c.approval_id
             WHERE c.id = ? AND r.open IS NOT 1 AND ifnull(r.parked_until, 0) <= ?",
        )?;
        let mut standing = standing.query(params![call, now])?;
        let Some(row) = standing.next()? else { return Ok(()) };
        let (request, at): (Option<String>, Time) = (row.get(0)?, row.get(1)?);
        drop(standing);
        if at >= now.plus(-GUARDED) {
            let hide = "UPDATE calls SET input = NULL, blocked = NULL WHERE id = ? AND input NOT NULL";
            self.guarded += db.prepare_cached(hide)?.execute([call])?;
            return Ok(());
        }
        if let Some(request) = request {
            db.prepare_cached("DELETE FROM decisions WHERE approval_id = ?")?.execute([&request])?;
            db.prepare_cached("DELETE FROM requests WHERE id = ?")?.execute([&request])?;
        }
        self.deleted += db.prepare_cached("DELETE FROM calls WHERE id = ?")?.execute([call])?;
        Ok(())
    }
}
