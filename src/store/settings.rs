//! What the user has stored for judging: tools' schemas, and the project policies they trust.

use anyhow::Result;
use rusqlite::OptionalExtension;
use serde_json::Value;

use super::requests::json;
use super::{Store, Survives};

impl Store {
    pub fn schema(&self, tool: &str) -> Result<Option<Value>> {
        self.read(|db| {
            db.query_row("SELECT schema FROM tool_schemas WHERE tool = ?", [tool], |row| json(row, "schema"))
                .optional()
        })
    }

    pub fn is_trusted(&self, repository: &str, digest: &str) -> Result<bool> {
        let query = "SELECT 1 FROM trusted_policies WHERE repository = ? AND digest = ?";
        self.read(|db| db.prepare(query)?.exists([repository, digest]))
    }

    /// Trusts one more content of a repository's policy: its worktrees may each have their own.
    pub fn trust(&self, repository: &str, digest: &str) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO trusted_policies VALUES (?, ?)";
        self.write(Survives::PowerLoss, |db| Ok(db.execute(insert, [repository, digest]).map(drop)?))
    }

    pub fn distrust(&self, repository: &str) -> Result<()> {
        let delete = "DELETE FROM trusted_policies WHERE repository = ?";
        self.write(Survives::PowerLoss, |db| Ok(db.execute(delete, [repository]).map(drop)?))
    }
}
