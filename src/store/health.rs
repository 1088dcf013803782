//! What `doctor` asks of the database.

use anyhow::{Result, ensure};
use rusqlite::OptionalExtension;

use super::{Store, Survives};
use crate::call::Host;
use crate::time::Time;

impl Store {
    pub fn check_integrity(&self) -> Result<()> {
        let verdict: String = self.read(|db| db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        ensure!(
            verdict == "ok",
            "{} is damaged ({verdict}); move it aside, and askgate will start a new one",
            self.path.display()
        );
        Ok(())
    }

    pub fn last_call_of_client(&self) -> Result<Option<Time>> {
        let query = "SELECT at FROM calls WHERE host = ? ORDER BY id DESC LIMIT 1";
        self.read(|db| db.query_row(query, [Host::ClaudeCode], |row| row.get(0)).optional())
    }

    /// Takes a probe out of the audit again, and says whether it was there.
    pub fn forget_session(&self, session: &str) -> Result<bool> {
        self.write(Survives::Crash, |db| {
            Ok(db.execute("DELETE FROM calls WHERE session_id = ?", [session])? > 0)
        })
    }
}
