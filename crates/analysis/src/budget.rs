//! How much work one call may cause.

use std::time::{Duration, Instant};

/// Of folders, for all of a call's globs and recursive reads together.
const MOST_ENTRIES: usize = 100_000;
/// The backstop behind the limits of size: the parser backtracks, and a disk can be slow.
const LONGEST: Duration = Duration::from_secs(if cfg!(debug_assertions) { 40 } else { 4 });

pub(crate) struct Budget {
    pub deadline: Instant,
    entries_left: usize,
}

impl Budget {
    pub fn new() -> Self {
        Self { deadline: Instant::now() + LONGEST, entries_left: MOST_ENTRIES }
    }

    pub fn is_spent(&self) -> bool {
        Instant::now() > self.deadline
    }

    /// Pays for a look at one entry of a folder, if there is anything left to pay with.
    pub fn spend_entry(&mut self) -> Option<()> {
        self.entries_left = self.entries_left.checked_sub(1)?;
        (!self.is_spent()).then_some(())
    }
}
