//! Keeps SQLite's log short, at a time when no call has to wait for it.
//!
//! The first process to open the database reads the whole log, and that is usually a hook. Emptying the log takes
//! three syncs, so a hook leaves it to a process of its own.

use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;
use askgate_common::files::beside;

use super::{Store, Survives};

const LONG_LOG: u64 = 48 << 10;
/// At this size it is emptied even in the midst of calls.
const LONGEST_LOG: u64 = 4 << 20;
/// Calls come in bursts, and a pause this long ends one.
const PAUSE: Duration = Duration::from_millis(100);

impl Store {
    pub fn needs_maintenance(&self) -> bool {
        self.log_size() > LONG_LOG && !self.waiters.is_maintained()
    }

    pub fn maintain(&self) -> Result<()> {
        if !self.waiters.claim_maintenance() {
            return Ok(());
        }
        // While this process has the database open, the others use its index of the log and need not read it.
        let mut size = 0;
        while size < LONGEST_LOG && std::mem::replace(&mut size, self.log_size()) != size {
            thread::sleep(PAUSE);
        }
        self.empty_log();
        // The first write to an empty log syncs its header.
        self.write(Survives::Crash, |db| Ok(db.execute_batch("PRAGMA application_id = 0")?))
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
    /// For the hosts and commands that start no other process.
    fn drop(&mut self) {
        if self.db.total_changes() > 0 && self.log_size() > 8 * LONG_LOG && !self.waiters.is_maintained() {
            self.empty_log();
        }
    }
}
