//! Reading the audit.

use anyhow::Result;
use rusqlite::ToSql;
use schemars::JsonSchema;
use serde::Serialize;

use super::Store;
use super::outcomes::Remark;
use super::requests::json;
use crate::call::{Host, Input};
use crate::policy::Effect;
use crate::time::Time;

/// What became of one call.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuditRecord {
    pub tool_use_id: String,
    /// The final one; `ask` while the call is held.
    pub effect: Effect,
    pub rule_id: Option<String>,
    pub reason_code: Option<String>,
    /// The answer reached the host.
    pub wrote_back: bool,
    pub time: Time,
    pub host: Host,
    pub session_id: String,
    pub agent_id: Option<String>,
    pub project: String,
    pub cwd: String,
    pub tool_name: String,
    /// With file contents as length and digest, and credentials masked.
    pub input: Input,
    /// Null if no policy was consulted.
    pub policy_version: Option<u32>,
    pub policy_digest: Option<String>,
    pub approval_id: Option<String>,
    pub actor: Option<String>,
    /// Null while it is not known.
    pub ran: Option<bool>,
    pub remark: Option<Remark>,
    /// False if askgate only observed.
    pub enforced: bool,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct AuditFilter {
    /// Only calls since then: 2h, 7d, 2026-09-23 or a timestamp
    #[arg(long, value_name = "WHEN")]
    pub since: Option<Time>,
    /// Only calls of this session
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Only calls of this tool
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    /// Only calls with this outcome: allow, deny, ask or pass
    #[arg(long)]
    pub effect: Option<Effect>,
    /// Only calls that this rule decided
    #[arg(long, value_name = "ID")]
    pub rule: Option<String>,
    /// At most this many calls [default: 50 in a table, all with --json]
    #[arg(long, value_name = "N")]
    pub limit: Option<u32>,
}

impl Store {
    /// Hands each matching record to `each`, latest first, without holding them in memory.
    pub fn audit(
        &self,
        filter: &AuditFilter,
        now: Time,
        mut each: impl FnMut(AuditRecord) -> Result<()>,
    ) -> Result<()> {
        self.catch_up(now)?;
        fn term<'v>(
            sql: &'static str,
            value: &'v Option<impl ToSql>,
        ) -> Option<(&'static str, &'v dyn ToSql)> {
            value.as_ref().map(|value| (sql, value as &dyn ToSql))
        }
        let terms = [
            term(" AND c.id >= ? * 1000", &filter.since),
            term(" AND c.at >= ?", &filter.since),
            term(" AND c.session_id = ?", &filter.session),
            term(" AND c.tool = ?", &filter.tool),
            term(" AND c.effect = ?", &filter.effect),
            term(" AND c.rule_id = ?", &filter.rule),
        ];
        let (conditions, values): (String, Vec<&dyn ToSql>) = terms.into_iter().flatten().unzip();
        let query = format!(
            "SELECT c.*, d.actor FROM calls c LEFT JOIN decisions d USING (approval_id)
             WHERE c.input IS NOT NULL{conditions} ORDER BY c.id DESC LIMIT {}",
            filter.limit.map_or(-1, i64::from)
        );
        let mut query = self.db.prepare(&query)?;
        query.query_map(values.as_slice(), record)?.try_for_each(|found| each(found?))
    }
}

fn record(row: &rusqlite::Row) -> rusqlite::Result<AuditRecord> {
    let (effect, ran): (Effect, Option<bool>) = (row.get("effect")?, row.get("ran")?);
    let was_dropped = effect == Effect::Deny && ran.is_none() && row.get("enforced")?;
    Ok(AuditRecord {
        tool_use_id: row.get("tool_use_id")?,
        effect,
        rule_id: row.get("rule_id")?,
        reason_code: row.get("reason_code")?,
        wrote_back: row.get("wrote_back")?,
        time: row.get("at")?,
        host: row.get("host")?,
        session_id: row.get("session_id")?,
        agent_id: Some(row.get::<_, String>("agent_id")?).filter(|agent| !agent.is_empty()),
        project: row.get("project")?,
        cwd: row.get("cwd")?,
        tool_name: row.get("tool")?,
        input: json(row, "input")?,
        policy_version: row.get("policy_version")?,
        policy_digest: row.get("policy_digest")?,
        approval_id: row.get("approval_id")?,
        actor: row.get("actor")?,
        ran,
        remark: row.get::<_, Option<Remark>>("remark")?.or(was_dropped.then_some(Remark::Unknown)),
        enforced: row.get("enforced")?,
    })
}
