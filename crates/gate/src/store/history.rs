//! What the past has to say about a policy: the calls that were made.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::Audit;
use super::requests::json;
use crate::Blocked;
use crate::call::{StoredCall, fingerprint};
use crate::time::Time;

/// A call from the audit, which stands for each time that it was made in its folder.
#[derive(Debug)]
pub struct PastCall {
    pub call: StoredCall,
    /// Part of its input was not kept.
    pub is_masked: bool,
    pub times: u32,
    pub last: Time,
}

impl Audit {
    /// What the sandbox has refused, and to how many calls.
    pub fn blocked(&self) -> Result<BTreeMap<Blocked, usize>> {
        let query = "SELECT blocked FROM calls WHERE blocked NOT NULL AND input NOT NULL";
        let calls: Vec<Vec<Blocked>> =
            self.0.read(|db| db.prepare(query)?.query_map([], |row| json(row, "blocked"))?.collect())?;
        let mut counts = BTreeMap::new();
        calls.into_iter().flatten().for_each(|blocked| *counts.entry(blocked).or_default() += 1);
        Ok(counts)
    }

    /// Hands each distinct audited call to `each`, the latest first.
    pub fn past_calls(
        &self,
        since: Option<Time>,
        mut each: impl FnMut(PastCall) -> Result<()>,
    ) -> Result<()> {
        let distinct = "SELECT max(id) AS latest, max(approval_id), count(*) FROM calls
            WHERE input IS NOT NULL AND at >= ifnull(?, 0) GROUP BY fingerprint, cwd, project, host ORDER BY latest DESC";
        // No query is open while `each` runs, which takes long: an open one keeps the log from being emptied.
        let distinct: Vec<(i64, Option<String>, u32)> =
            self.0.read(|db| db.prepare(distinct)?.query_map([since], |row| row.try_into())?.collect())?;
        // The queue has the whole input of a call that was asked about.
        let lookup = "SELECT host, tool, external, cwd, project, fingerprint, at,
                ifnull((SELECT input FROM requests WHERE id = ?), input) AS input
             FROM calls WHERE id = ? AND input IS NOT NULL";
        for (id, request, times) in distinct {
            let found = self.0.read(|db| {
                db.prepare_cached(lookup)?
                    .query_row(params![request, id], |row| past_call(row, times))
                    .optional()
            })?;
            found.map_or(Ok(()), &mut each)?;
        }
        Ok(())
    }
}

fn past_call(row: &rusqlite::Row, times: u32) -> rusqlite::Result<PastCall> {
    let text = |column| row.get::<_, String>(column);
    let call = StoredCall {
        host: row.get("host")?,
        tool: text("tool")?,
        external: row.get("external")?,
        input: json(row, "input")?,
        cwd: text("cwd")?.into(),
        project: text("project")?.into(),
        environment: None,
    };
    let is_masked = row.get::<_, Vec<u8>>("fingerprint")? != fingerprint(&call.tool, &call.input);
    Ok(PastCall { call, is_masked, times, last: row.get("at")? })
}
