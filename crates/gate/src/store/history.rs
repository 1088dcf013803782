//! What the past has to say about a policy: the calls that were made.

use anyhow::Result;

use super::Audit;
use super::requests::json;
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
    /// Hands each distinct audited call to `each`, the latest first.
    pub fn past_calls(
        &self,
        since: Option<Time>,
        mut each: impl FnMut(PastCall) -> Result<()>,
    ) -> Result<()> {
        // The queue has the whole input of a call that was asked about.
        let mut query = self.0.db.prepare(
            "SELECT c.host, c.tool, c.external, c.cwd, c.project, c.fingerprint, times, c.at,
                ifnull((SELECT input FROM requests WHERE id = request), c.input) AS input
             FROM (SELECT max(id) AS latest, max(approval_id) AS request, count(*) AS times FROM calls
                WHERE input IS NOT NULL AND at >= ifnull(?, 0) GROUP BY fingerprint, cwd, project, host)
             JOIN calls c ON c.id = latest ORDER BY latest DESC",
        )?;
        let mut rows = query.query([since])?;
        while let Some(row) = rows.next()? {
            let text = |column| row.get::<_, String>(column);
            let call = StoredCall {
                host: row.get("host")?,
                tool: text("tool")?,
                external: row.get("external")?,
                input: json(row, "input")?,
                cwd: text("cwd")?.into(),
                project: text("project")?.into(),
            };
            let is_masked = row.get::<_, Vec<u8>>("fingerprint")? != fingerprint(&call.tool, &call.input);
            each(PastCall { call, is_masked, times: row.get("times")?, last: row.get("at")? })?;
        }
        Ok(())
    }
}
