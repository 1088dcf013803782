//! What the user has stored for judging: tools' schemas, and the project policies they trust.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde_json::Value;

use super::requests::json;
use super::{Store, Survives};
use crate::schemas::Catalog;
use crate::text::text_enum;
use crate::time::Time;

#[derive(Debug, Serialize)]
pub(crate) struct SchemaRecord {
    pub tool_name: String,
    /// The server or the file that it came from.
    pub source: String,
    pub stored_at: Time,
    pub schema: Value,
}

text_enum! {
    /// What storing a catalog did to one tool's schema.
    pub(crate) enum Change {
        Added = "added",
        Changed = "changed",
        Removed = "removed",
        Unchanged = "unchanged",
    }
}

impl Store {
    pub fn schema(&self, tool: &str) -> Result<Option<Value>> {
        self.read(|db| {
            db.query_row("SELECT schema FROM tool_schemas WHERE tool = ?", [tool], |row| json(row, "schema"))
                .optional()
        })
    }

    pub fn schemas(&self) -> Result<Vec<SchemaRecord>> {
        let record = |row: &rusqlite::Row| {
            Ok(SchemaRecord {
                tool_name: row.get("tool")?,
                source: row.get("source")?,
                stored_at: row.get("stored_at")?,
                schema: json(row, "schema")?,
            })
        };
        self.read(|db| {
            db.prepare("SELECT * FROM tool_schemas ORDER BY tool")?.query_map([], record)?.collect()
        })
    }

    /// Stores a catalog's schemas. If it is complete, the tools that its source no longer has are dropped.
    pub fn store_schemas(&self, catalog: &Catalog, now: Time) -> Result<BTreeMap<String, Change>> {
        self.write(Survives::PowerLoss, |db| {
            let mut changes = BTreeMap::new();
            for (tool, schema) in catalog.usable() {
                let change = match self.schema(tool)? {
                    None => Change::Added,
                    Some(old) if old == *schema => Change::Unchanged,
                    Some(_) => Change::Changed,
                };
                let row = params![tool, catalog.source, now, schema.to_string()];
                db.execute("INSERT OR REPLACE INTO tool_schemas VALUES (?, ?, ?, ?)", row)?;
                changes.insert(tool.to_owned(), change);
            }
            if catalog.is_complete {
                let mut delete = db.prepare(
                    "DELETE FROM tool_schemas WHERE source = ? AND tool NOT IN (SELECT value FROM json_each(?)) RETURNING tool",
                )?;
                let listed = serde_json::to_string(&catalog.names().collect::<Vec<_>>())?;
                for tool in delete.query_map([&catalog.source, &listed], |row| row.get(0))? {
                    changes.insert(tool?, Change::Removed);
                }
            }
            Ok(changes)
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
