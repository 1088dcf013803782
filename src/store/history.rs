//! What the past has to say about a policy: the calls that were made, and the answers that people gave.

use anyhow::Result;

use super::requests::{self, json};
use super::{Request, Store};
use crate::actions::Scene;
use crate::call::{Call, Host, Tool};
use crate::time::Time;

/// A call from the audit, which stands for each time that it was made in its folder.
#[derive(Debug)]
pub(crate) struct PastCall {
    pub call: Call,
    /// Part of its input was not kept.
    pub is_masked: bool,
    pub times: u32,
    pub last: Time,
}

impl Store {
    /// Hands each distinct audited call to `each`, the latest first.
    pub fn past_calls(
        &self,
        since: Option<Time>,
        mut each: impl FnMut(PastCall) -> Result<()>,
    ) -> Result<()> {
        // The queue has the whole input of a call that was asked about.
        let mut query = self.db.prepare(
            "SELECT c.host, c.tool, c.external, c.cwd, c.project, c.fingerprint, times, c.at,
                ifnull((SELECT input FROM requests WHERE id = request), c.input) AS input
             FROM (SELECT max(id) AS latest, max(approval_id) AS request, count(*) AS times FROM calls
                WHERE input IS NOT NULL AND at >= ifnull(?, 0) GROUP BY fingerprint, cwd, project, host)
             JOIN calls c ON c.id = latest ORDER BY latest DESC",
        )?;
        let mut rows = query.query([since])?;
        while let Some(row) = rows.next()? {
            let text = |column| row.get::<_, String>(column);
            let host: Host = row.get("host")?;
            let tool = Tool::recorded(host, &text("tool")?, row.get("external")?);
            let scene = Scene::recorded(host, text("cwd")?.as_ref(), text("project")?.as_ref())?;
            let call = Call { host, ..Call::hypothetical(tool, json(row, "input")?, scene) };
            let is_masked = row.get::<_, Vec<u8>>("fingerprint")? != call.fingerprint();
            each(PastCall { call, is_masked, times: row.get("times")?, last: row.get("at")? })?;
        }
        Ok(())
    }

    /// The requests that a person answered, here or in the client's dialog, oldest first.
    pub fn answered(&self) -> Result<Vec<Request>> {
        self.read(|db| requests::select(db, "d.actor NOT LIKE 'askgate:%' ORDER BY r.call", []))
    }
}
