//! What `doctor` asks of the database.

use anyhow::{Result, ensure};
use rusqlite::OptionalExtension;

use super::{Audit, Survives, cure};
use crate::Host;
use crate::time::Time;

impl Audit {
    pub fn check_integrity(&self) -> Result<()> {
        let verdict: String =
            self.0.read(|db| db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        let path = &self.0.path;
        ensure!(verdict == "ok", "{} is damaged ({verdict}); {}", path.display(), cure::move_aside(path));
        Ok(())
    }

    pub fn last_call_of(&self, host: &Host) -> Result<Option<Time>> {
        let query = "SELECT at FROM calls WHERE host = ? ORDER BY id DESC LIMIT 1";
        self.0.read(|db| db.query_row(query, [host.name], |row| row.get(0)).optional())
    }

    /// Takes a probe out of the audit again, and says whether it was there.
    pub fn forget_session(&self, session: &str) -> Result<bool> {
        self.0.write(Survives::Crash, |db| {
            Ok(db.execute("DELETE FROM calls WHERE session_id = ?", [session])? > 0)
        })
    }
}
