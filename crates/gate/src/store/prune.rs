//! Takes old calls out of the audit, and leaves recent ones their protection against a repeat.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::SignedDuration;
use rusqlite::{Connection, params};
use serde::Serialize;

use super::{Audit, Survives};
use crate::time::Time;

/// For this long a call's row outlives its audit record.
const GUARDED: SignedDuration = SignedDuration::from_hours(7 * 24);
const BATCH: u32 = 1000;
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
    /// Prunes the calls from before `cutoff`, except those with an open request.
    pub fn prune(&self, cutoff: Time, now: Time) -> Result<Pruned> {
        self.0.catch_up(now)?;
        // Else the text would stay in the file's free pages.
        self.0.read(|db| db.pragma_update(None, "secure_delete", true))?;
        let (mut pruned, mut done) = (Pruned::default(), 0);
        loop {
            // The search holds no lock.
            let batch: Vec<i64> = self.0.read(|db| {
                let mut query =
                    db.prepare_cached("SELECT id FROM calls WHERE id > ? AND at < ? ORDER BY id LIMIT ?")?;
                query.query_map(params![done, cutoff, BATCH], |row| row.get(0))?.collect()
            })?;
            let Some(&last) = batch.last() else { return Ok(pruned) };
            let started = Instant::now();
            self.0.write(Survives::Crash, |db| {
                batch.iter().try_for_each(|&call| pruned.add(db, call, now.plus(-GUARDED)))
            })?;
            thread::sleep(started.elapsed().max(SHORTEST_PAUSE));
            done = last;
        }
    }
}

impl Pruned {
    fn add(&mut self, db: &Connection, call: i64, guarded_since: Time) -> Result<()> {
        // A call that was left to the host can be queued later, and is then as recent as its request.
        let mut standing = db.prepare_cached(
            "SELECT r.id, ifnull(r.created_at, c.at) FROM calls c LEFT JOIN requests r ON r.id = c.approval_id
             WHERE c.id = ? AND r.open IS NOT 1",
        )?;
        let mut standing = standing.query([call])?;
        let Some(row) = standing.next()? else { return Ok(()) };
        let (request, at): (Option<String>, Time) = (row.get(0)?, row.get(1)?);
        drop(standing);
        if at >= guarded_since {
            let hide = "UPDATE calls SET input = NULL WHERE id = ? AND input NOT NULL";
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
