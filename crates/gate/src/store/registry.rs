//! What the user has stored for judging: tools' schemas, and the project policies they trust.

use std::collections::BTreeMap;

use anyhow::Result;
use askgate_common::{glob, text_enum};
use askgate_policy::{Spelling, Tool};
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde_json::Value;

use super::requests::json;
use super::{Registry, Store, Survives};
use crate::time::Time;

#[derive(Debug, Serialize)]
pub struct SchemaRecord {
    pub tool_name: String,
    /// The server or the file that it came from.
    pub source: String,
    pub stored_at: Time,
    #[serde(flatten)]
    pub declaration: Declaration,
}

/// What a server or a file says of one tool.
#[derive(Debug, PartialEq, Serialize)]
pub struct Declaration {
    /// Of the tool's input.
    pub schema: Value,
    #[serde(rename = "read_only")]
    pub is_read_only: bool,
}

impl Declaration {
    fn of_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { schema: json(row, "schema")?, is_read_only: row.get("is_read_only")? })
    }
}

text_enum! {
    /// What storing did to one tool's schema.
    pub enum SchemaChange {
        Added = "added",
        Changed = "changed",
        Removed = "removed",
        Unchanged = "unchanged",
    }
}

impl Registry {
    pub fn schemas(&self) -> Result<Vec<SchemaRecord>> {
        let record = |row: &rusqlite::Row| {
            Ok(SchemaRecord {
                tool_name: row.get("tool")?,
                source: row.get("source")?,
                stored_at: row.get("stored_at")?,
                declaration: Declaration::of_row(row)?,
            })
        };
        self.0.read(|db| {
            db.prepare("SELECT * FROM tool_schemas ORDER BY tool")?.query_map([], record)?.collect()
        })
    }

    /// Stores the schemas that `source` gave. Given `all` its tools' names, it drops those that it no longer has.
    pub fn store_schemas(
        &self,
        source: &str,
        schemas: &[(&str, &Declaration)],
        all: Option<&[&str]>,
    ) -> Result<BTreeMap<String, SchemaChange>> {
        self.0.write(Survives::PowerLoss, |db| {
            let mut changes = BTreeMap::new();
            for &(tool, declared) in schemas {
                let change = match self.0.schema(tool)? {
                    None => SchemaChange::Added,
                    Some(old) if old == *declared => SchemaChange::Unchanged,
                    Some(_) => SchemaChange::Changed,
                };
                let row = params![tool, source, Time::now(), declared.schema.to_string(), declared.is_read_only];
                db.execute("INSERT OR REPLACE INTO tool_schemas VALUES (?, ?, ?, ?, ?)", row)?;
                changes.insert(tool.to_owned(), change);
            }
            if let Some(all) = all {
                let mut delete = db.prepare(
                    "DELETE FROM tool_schemas WHERE source = ? AND tool NOT IN (SELECT value FROM json_each(?)) RETURNING tool",
                )?;
                let listed = serde_json::to_string(all)?;
                for tool in delete.query_map([source, &listed], |row| row.get(0))? {
                    changes.insert(tool?, SchemaChange::Removed);
                }
            }
            Ok(changes)
        })
    }

    /// Removes the schemas of the tools that a glob matches, and returns each tool with its source.
    pub fn remove_schemas(&self, pattern: &str) -> Result<Vec<(String, String)>> {
        // Not through `schemas`, which fails on a broken one.
        let query = "SELECT tool, source FROM tool_schemas ORDER BY tool";
        let mut tools: Vec<(String, String)> =
            self.0.read(|db| db.prepare(query)?.query_map([], |row| row.try_into())?.collect())?;
        tools.retain(|(tool, _)| tool == pattern || glob::matches_text(pattern, tool));
        self.0.write(Survives::PowerLoss, |db| {
            for (tool, _) in &tools {
                db.execute("DELETE FROM tool_schemas WHERE tool = ?", [tool])?;
            }
            Ok(())
        })?;
        Ok(tools)
    }

    pub fn is_trusted(&self, repository: &str, digest: &str) -> Result<bool> {
        self.0.is_trusted(repository, digest)
    }

    /// Trusts one more content of a repository's policy: its worktrees may each have their own.
    pub fn trust(&self, repository: &str, digest: &str, policy: &str) -> Result<()> {
        let row = params![repository, digest, policy, Time::now()];
        self.0.write(Survives::PowerLoss, |db| {
            Ok(db.execute("INSERT OR REPLACE INTO trusted_policies VALUES (?, ?, ?, ?)", row).map(drop)?)
        })
    }

    /// The policy that was last given to [`Self::trust`] for this repository.
    pub fn last_trusted(&self, repository: &str) -> Result<Option<String>> {
        let query = "SELECT policy FROM trusted_policies WHERE repository = ? AND policy NOT NULL ORDER BY trusted_at DESC";
        self.0.read(|db| db.query_row(query, [repository], |row| row.get(0)).optional())
    }

    pub fn distrust(&self, repository: &str) -> Result<()> {
        let delete = "DELETE FROM trusted_policies WHERE repository = ?";
        self.0.write(Survives::PowerLoss, |db| Ok(db.execute(delete, [repository]).map(drop)?))
    }
}

impl Store {
    pub fn was_trusted(&self, repository: &str) -> Result<bool> {
        self.read(|db| {
            db.prepare("SELECT 1 FROM trusted_policies WHERE repository = ?")?.exists([repository])
        })
    }

    /// The schema that is stored under the tool's name, however its host spells that.
    pub fn schema_of(&self, tool: &Tool) -> Result<Option<Declaration>> {
        if tool.spelling == Spelling::Exact {
            return self.schema(&tool.name);
        }
        let query = "SELECT tool FROM tool_schemas ORDER BY tool <> ?";
        let names: Vec<String> =
            self.read(|db| db.prepare(query)?.query_map([&tool.name], |row| row.get(0))?.collect())?;
        names.iter().find(|name| tool.may_be(name)).map_or(Ok(None), |name| self.schema(name))
    }

    fn schema(&self, tool: &str) -> Result<Option<Declaration>> {
        self.read(|db| {
            db.query_row("SELECT * FROM tool_schemas WHERE tool = ?", [tool], Declaration::of_row).optional()
        })
    }

    pub fn is_trusted(&self, repository: &str, digest: &str) -> Result<bool> {
        let query = "SELECT 1 FROM trusted_policies WHERE repository = ? AND digest = ?";
        self.read(|db| db.prepare(query)?.exists([repository, digest]))
    }
}
