//! What is saved first, and what may still be saved, when time or space is short.

use anyhow::Result;

use crate::{Limits, Store};

/// A larger file counts as bulk data.
pub(crate) const SMALL: u64 = 1 << 20;
/// The store leaves this much of its disk free, or a twentieth of a small disk.
const FREE_DISK: u64 = 256 << 20;

/// The order in which paths are recorded, so that time and room go to what git cannot give back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// Folders and deletions, which need no reading.
    Free,
    /// What the call is about to write.
    Named,
    /// Small files that were edited lately.
    Work,
    Git,
    Bulk,
    Clean,
}

/// The bytes that a look may still add. Bulk data cannot use the last eighth of the store, which is left for work.
pub(crate) struct Room {
    work: u64,
    pub bulk: u64,
}

impl Room {
    pub fn new(store: &Store, limits: &Limits) -> Result<Self> {
        let disk = rustix::fs::statvfs(&store.folder)?;
        let reserve = FREE_DISK.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 20);
        // SQLite writes everything twice: to its log, and then to the database.
        let free = disk.f_bavail.saturating_mul(disk.f_frsize).saturating_sub(reserve) / 2;
        Ok(Self {
            work: limits.store.saturating_sub(store.database_size()?).min(free),
            bulk: (limits.store / 8 * 7).saturating_sub(store.size()?).min(free / 8 * 7),
        })
    }

    pub fn fits(&self, size: u64, rank: Rank) -> bool {
        size <= if rank <= Rank::Work || rank == Rank::Git && size <= SMALL { self.work } else { self.bulk }
    }

    pub fn spend(&mut self, size: u64) {
        (self.work, self.bulk) = (self.work.saturating_sub(size), self.bulk.saturating_sub(size));
    }
}
