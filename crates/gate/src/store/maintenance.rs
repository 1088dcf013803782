//! Keeps SQLite's log short and the database within its limits, at a time when no call has to wait for it.
//!
//! The first process to open the database reads the whole log, and that is usually a hook. Emptying the log takes
//! three syncs, so a hook leaves it to a process of its own.

use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;
use askgate_common::files::beside;
use askgate_policy::{Limits, Retention};

use super::retention::application_id;
use super::{Store, Survives};
use crate::time::Time;

const LONG_LOG: u64 = 48 << 10;
/// At this size it is emptied even in the midst of calls.
const LONGEST_LOG: u64 = 4 << 20;
/// Calls come in bursts, and a pause this long ends one.
const PAUSE: Duration = Duration::from_millis(100);

impl Store {
    pub fn needs_maintenance(&self) -> bool {
        self.log_size() > LONG_LOG && !self.waiters.is_maintained()
    }

    /// `retention` reads the user's policy. If that fails, nothing is removed.
    pub fn maintain(&self, retention: impl FnOnce() -> Result<Option<Retention>>) -> Result<()> {
        if !self.waiters.claim_maintenance() {
            return Ok(());
        }
        let limits = retention().map_or(Ok(Limits::NONE), |written| self.limits(written.as_ref()))?;
        // While this process has the database open, the others use its index of the log and need not read it.
        let kept = loop {
            let (kept, size) = (self.keep_within(limits, Time::now()), self.log_size());
            if kept.is_err() || size >= LONGEST_LOG {
                break kept;
            }
            thread::sleep(PAUSE);
            if self.log_size() == size {
                break kept;
            }
        };
        self.empty_log();
        // The first write to an empty log syncs its header. This one changes nothing.
        self.write(Survives::Crash, |db| {
            Ok(db.pragma_update(None, "application_id", application_id(db)?)?)
        })?;
        kept
    }

    fn log_size(&self) -> u64 {
        fs::metadata(beside(&self.path, "-wal")).map_or(0, |log| log.len())
    }

    fn empty_log(&self) {
        // The first pass locks nobody out. If others are busy at the second, a later process will do it.
        let _ = self.db.busy_timeout(Duration::ZERO);
        let _ = self.db.execute_batch("PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE)");
    }
}

impl Drop for Store {
    /// For the commands that start no other process.
    fn drop(&mut self) {
        if self.db.total_changes() > 0 && self.log_size() > 8 * LONG_LOG && !self.waiters.is_maintained() {
            self.empty_log();
        }
    }
}
