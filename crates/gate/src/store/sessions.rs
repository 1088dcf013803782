//! The folders in which sessions started.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::SignedDuration;
use rusqlite::{OptionalExtension, params};

use super::{Store, Survives};
use crate::time::Time;

/// A session that is resumed starts again, so only one that runs for longer loses its root.
const KEPT: SignedDuration = SignedDuration::from_hours(90 * 24);

impl Store {
    pub fn start_session(&self, session: &str, root: &Path, now: Time) -> Result<()> {
        self.write(Survives::Crash, |db| {
            db.execute("DELETE FROM sessions WHERE at < ?", [now.plus(-KEPT)])?;
            let row = params![session, root.to_string_lossy(), now];
            Ok(db.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)", row).map(drop)?)
        })
    }

    pub fn root_of(&self, session: &str) -> Result<Option<PathBuf>> {
        let root = |row: &rusqlite::Row| row.get::<_, String>(0).map(PathBuf::from);
        self.read(|db| db.query_row("SELECT root FROM sessions WHERE id = ?", [session], root).optional())
    }
}
