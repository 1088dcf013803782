//! People's side of the queue: finding requests and answering them.

use std::path::PathBuf;

use anyhow::{Result, bail};
use askgate_common::names::Approvers;
use askgate_common::text_enum;
use askgate_policy::{Decision, Input};
use rusqlite::types::Type;
use rusqlite::{Connection, Params, params};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::calls::{RowId, Stage};
use super::queue::close;
use super::retention::EMPTIED;
use super::{Approvals, Store, Survives, away, parking};
use crate::ancestry::{self, ClientProcess};
use crate::time::Time;
use crate::{Context, Dispatch, Side, StoredCall, Unshown, mask};

/// SQL for a request whose time is up at `?1`. If the clock is now well before the request was made, it has
/// been set back, and how long the request has really been open is unknown.
pub(super) const LAPSED: &str = "expires_at <= ?1 OR created_at > ?1 + 60000";
/// The reason code of a call that nobody answered in time.
pub(super) const EXPIRED: &str = "approval_expired";

text_enum! {
    pub enum Status {
        Pending = "pending",
        Approved = "approved",
        Denied = "denied",
        Expired = "expired",
    }
}

text_enum! {
    pub enum Choice {
        Allow = "allow",
        Deny = "deny",
    }
}

/// A call that waits, or waited, for a person.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestRecord {
    pub id: String,
    pub session_id: String,
    pub tool_use_id: String,
    pub tool_name: String,
    pub input: Input,
    pub matched_rule: Option<String>,
    #[schemars(range(min = 1))]
    pub policy_version: u32,
    pub status: Status,
    pub created_at: Time,
    pub expires_at: Time,
}

/// The answer to a request.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DecisionRecord {
    pub approval_id: String,
    pub tool_use_id: String,
    pub decision: Choice,
    pub actor: String,
    pub reason_code: Option<String>,
    pub decided_at: Time,
}

/// A request with all that is stored around it.
#[derive(Clone, Debug)]
pub struct Request {
    pub record: RequestRecord,
    pub reason_code: Option<String>,
    /// The `message` of the rule that holds it.
    pub advice: Option<String>,
    pub context: Context,
    /// Where an approval has the call run.
    pub dispatch: Dispatch,
    pub host: String,
    pub external: bool,
    pub cwd: PathBuf,
    pub project: PathBuf,
    /// For an expired request, this is a late answer.
    pub decision: Option<DecisionRecord>,
    /// Until when an expired request can be answered, or its late answer waits for the call.
    pub parked_until: Option<Time>,
    /// What the model was told with a denial.
    pub message: Option<String>,
    /// Private: it must never reach a model.
    pub note: Option<String>,
    pub(super) agent: Agent,
    /// Its answer comes from the server or the phone.
    pub(super) is_relayed: bool,
    pub(super) row: RowId,
}

/// What is known of the agent that made a request.
#[derive(Clone, Copy, Debug)]
pub(super) struct Agent {
    pub client: Option<ClientProcess>,
    /// Its host has said that the session has ended. The client's process can outlive that.
    pub has_ended: bool,
}

impl Agent {
    fn is_running(self) -> Option<bool> {
        if self.has_ended { Some(false) } else { self.client.map(ClientProcess::is_running) }
    }

    /// A pending request `should_be_awaited` unless it has a dialog: no process waits while that is opening, nor behind
    /// the dialog of a subagent in the background.
    pub fn has_gone(self, is_awaited: bool, should_be_awaited: bool) -> bool {
        !is_awaited && self.is_running().map_or(should_be_awaited, |is_running| !is_running)
    }
}

/// A person's answer to a request, as it is given.
#[derive(Clone, Debug)]
pub struct Review {
    pub choice: Choice,
    pub actor: String,
    /// The rule's, if absent.
    pub reason_code: Option<String>,
    pub message: Option<String>,
    pub note: Option<String>,
    /// The new grant or rule that covers the call, if that is why it is approved.
    pub covered_by: Option<Decision>,
}

impl Review {
    pub fn new(choice: Choice, actor: &str) -> Self {
        Self {
            choice,
            actor: actor.to_owned(),
            reason_code: None,
            message: None,
            note: None,
            covered_by: None,
        }
    }
}

#[derive(Debug)]
pub enum Settled {
    Now {
        decision: DecisionRecord,
        is_awaited: bool,
    },
    /// The request was parked. Its call gets the answer if its session sends it again.
    Late(DecisionRecord),
    /// The request could no longer be answered, and is unchanged.
    Already(Box<Request>),
}

/// Whether an `actor` is a person who answered through askgate.
pub fn is_person(actor: &str) -> bool {
    ["user:", "web:", "phone:"].iter().any(|kind| actor.starts_with(kind))
}

impl Request {
    /// Whether a person can still answer the request.
    pub fn is_unanswered(&self, now: Time) -> bool {
        self.record.status == Status::Pending || self.is_parked(now)
    }

    pub fn choice(&self) -> Option<Choice> {
        self.decision.as_ref().map(|decision| decision.decision)
    }

    /// The answer, unless askgate itself gave it.
    pub fn persons_choice(&self) -> Option<Choice> {
        let given = self.decision.as_ref().filter(|decision| !decision.actor.starts_with("askgate:"));
        given.map(|decision| decision.decision)
    }

    /// Whether the session that asked is known to be running, or known to have ended.
    pub fn is_session_running(&self) -> Option<bool> {
        self.agent.is_running()
    }

    pub fn leaves_sandbox(&self) -> bool {
        self.dispatch.side == Some(Side::Outside)
    }

    pub fn call(&self) -> StoredCall {
        let Self { record, host, external, cwd, project, context, .. } = self.clone();
        let (tool, input, environment) = (record.tool_name, record.input, context.environment);
        StoredCall { host, tool, external, input, cwd, project, environment }
    }

    /// The request as a model may read it: with no credentials, no file's contents and no private note.
    pub fn masked(mut self) -> Self {
        let context = self.context.clone();
        self.record.input = mask::input(&self.record.tool_name, &self.record.input);
        self.context.findings.iter_mut().for_each(|found| found.action = context.masked(&found.action));
        self.context.existing.iter_mut().for_each(|file| file.text = Err(Unshown::Masked));
        Self { advice: self.advice.map(|advice| context.masked(&advice)), note: None, ..self }
    }
}

impl Approvals {
    /// Fails if this process was started by the very agent that asked, or the approval is for others to give.
    pub fn check_approver(&self, request: &Request) -> Result<()> {
        let RequestRecord { id, session_id, .. } = &request.record;
        if request.is_relayed {
            return Ok(());
        }
        if !request.context.quorum.is_empty() {
            let approvers = Approvers::in_words(&request.context.quorum.approvers);
            bail!("{id} needs the approval of {approvers}, in the web inbox; here it can only be denied");
        }
        // If a host does not tell its processes their session, any of them may be in the one that asked.
        let may_be_own = self
            .0
            .host(&request.host)
            .is_some_and(|host| host.marks.session.is_empty() && host.marks.are_set());
        if may_be_own || ancestry::belongs_to(session_id, request.agent.client, &self.0.hosts) {
            bail!("a session cannot approve its own request; approve {id} from another terminal");
        }
        Ok(())
    }

    /// Waits for any call that is being recorded, so that its request is among the pending ones afterwards.
    pub fn await_writers(&self) -> Result<()> {
        self.0.write(Survives::Crash, |_| Ok(()))
    }

    /// The pending requests, oldest first.
    pub fn pending(&self, now: Time) -> Result<Vec<Request>> {
        self.0.catch_up(now)?;
        self.0.read(|db| select(db, "r.open AND r.status = 'pending' ORDER BY r.created_at, r.call", []))
    }

    /// The latest requests that have ended, newest first.
    pub fn settled(&self, limit: u32) -> Result<Vec<Request>> {
        self.0.read(|db| {
            select(
                db,
                &format!("r.status <> 'pending' AND NOT ({EMPTIED}) ORDER BY r.rowid DESC LIMIT ?"),
                [limit],
            )
        })
    }

    pub fn get(&self, id: &str) -> Result<Option<Request>> {
        self.0.request(id)
    }

    /// The request that `id` names: an approval id, a unique start or end of one, or a `tool_use_id`.
    pub fn find(&self, id: &str, now: Time) -> Result<Request> {
        self.0.catch_up(now)?;
        let mut found = self.0.read(|db| select(db, "r.id = ?1 OR r.tool_use_id = ?1", [id]))?;
        if found.is_empty() && !id.is_empty() {
            let part = "r.id IN (SELECT id FROM requests WHERE instr(upper(id), ?1) IN (1, 5) OR substr(id, -length(?1)) = ?1 LIMIT 5)";
            found = self.0.read(|db| select(db, part, [id.to_uppercase()]))?;
        }
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().map(|request| request.record.id.as_str()).collect();
            bail!("{id:?} fits several requests ({}); give a whole id", ids.join(", "));
        }
        found.pop().ok_or_else(|| {
            anyhow::anyhow!("no request has the id {id:?}; `askgate pending` lists the open ones")
        })
    }

    /// Answers a request if it is still pending or parked, unless this process is the very agent that asked.
    pub fn answer(&self, request: &Request, review: &Review, now: Time) -> Result<Settled> {
        let id = &request.record.id;
        if review.choice == Choice::Allow {
            self.check_approver(request)?;
        }
        self.0.write(Survives::PowerLoss, |db| {
            self.0.expire_lapsed(db, now)?;
            let current = || select(db, "r.id = ?", [id])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows);
            let before = current()?;
            if is_person(&review.actor) {
                away::end_assumptions(db)?;
            }
            if !before.is_unanswered(now) {
                return Ok(Settled::Already(Box::new(before)));
            }
            let given = || current()?.decision.ok_or(rusqlite::Error::QueryReturnedNoRows);
            if before.is_parked(now) {
                insert_decision(db, id, Status::Expired, review, now)?;
                parking::keep_answer(db, id, now)?;
                return Ok(Settled::Late(given()?));
            }
            settle(db, id, review, now)?;
            if let Some(Decision { rule_id, origin, .. }) = &review.covered_by {
                let rule = params![rule_id, origin, request.row.0];
                db.execute("UPDATE calls SET rule_id = ?, rule_origin = ? WHERE id = ?", rule)?;
            }
            // Asked before the commit: after it the waiter may be done and gone.
            Ok(Settled::Now { decision: given()?, is_awaited: self.is_awaited(request)? })
        })
    }

    pub fn is_awaited(&self, request: &Request) -> Result<bool> {
        self.0.waiters.any(request.row)
    }

    /// Whether the agent that asked has ended, so that an answer can reach it only once its session is continued.
    pub fn has_agent_gone(&self, request: &Request) -> Result<bool> {
        let should_wait = request.record.status == Status::Pending && !request.context.has_dialog;
        Ok(request.agent.has_gone(self.is_awaited(request)?, should_wait))
    }

    /// Every request that still has its input, the oldest first. A call that ran on a late answer was no new prompt.
    pub fn prompts(&self) -> Result<Vec<Request>> {
        let condition = format!("d.reason_code IS NOT ? AND NOT ({EMPTIED}) ORDER BY r.call");
        self.0.read(|db| select(db, &condition, [parking::ANSWERED_LATE]))
    }

    /// Those among [`Self::prompts`] that a person denied.
    pub fn denied(&self) -> Result<Vec<Request>> {
        let condition = format!("d.decision = 'deny' AND d.reason_code IS NOT ? AND NOT ({EMPTIED})");
        let mut denied = self.0.read(|db| select(db, &condition, [parking::ANSWERED_LATE]))?;
        denied.retain(|request| request.persons_choice().is_some());
        Ok(denied)
    }
}

impl Store {
    pub fn request(&self, id: &str) -> Result<Option<Request>> {
        Ok(self.read(|db| select(db, "r.id = ?", [id]))?.pop())
    }

    /// Writes down the expiries that are due, so that every reader sees the same.
    pub(super) fn catch_up(&self, now: Time) -> Result<()> {
        self.check_in_place()?;
        if self.lapsed(now)?.is_empty() {
            return Ok(());
        }
        self.write(Survives::PowerLoss, |db| self.expire_lapsed(db, now))
    }

    pub(super) fn expire_lapsed(&self, db: &Connection, now: Time) -> Result<()> {
        self.lapsed(now)?.iter().try_for_each(|request| run_out(db, request, now))
    }

    /// The requests whose time is up. One that was approved in time is left to the process that waits for it.
    fn lapsed(&self, now: Time) -> Result<Vec<String>> {
        let query = format!(
            "SELECT id, call, status FROM requests INDEXED BY open_requests WHERE open AND ({LAPSED})"
        );
        let due: Vec<(String, i64, Status)> =
            self.read(|db| db.prepare_cached(&query)?.query_map([now], |row| row.try_into())?.collect())?;
        let mut lapsed = Vec::new();
        for (request, call, status) in due {
            if status != Status::Approved || !self.waiters.any_or_own(RowId(call))? {
                lapsed.push(request);
            }
        }
        Ok(lapsed)
    }
}

/// Stores the answer to a request, unless it has one.
pub(super) fn record(db: &Connection, request: &str, review: &Review, now: Time) -> Result<()> {
    insert_decision(db, request, Status::Pending, review, now)?;
    end(db, request, if review.choice == Choice::Allow { Status::Approved } else { Status::Denied })
}

/// Gives a pending request its answer. A denial also ends the call, while an approval has yet to be spent.
pub(super) fn settle(db: &Connection, request: &str, review: &Review, now: Time) -> Result<()> {
    record(db, request, review, now)?;
    if review.choice == Choice::Deny {
        let reason = "SELECT reason_code FROM decisions WHERE approval_id = ?";
        let reason: Option<String> = db.query_row(reason, [request], |row| row.get(0))?;
        close(db, request, Stage::Refused, reason.as_deref(), Some(false))?;
    }
    Ok(())
}

/// Does nothing unless the request has this status.
fn insert_decision(db: &Connection, request: &str, status: Status, review: &Review, now: Time) -> Result<()> {
    let Review { choice, actor, reason_code, message, note, .. } = review;
    db.execute(
        "INSERT INTO decisions (approval_id, decision, actor, reason_code, message, note, decided_at)
         SELECT id, ?, ?, ifnull(?, reason_code), ?, ?, ? FROM requests WHERE id = ? AND status = ?",
        params![choice, actor, reason_code, message, note, now, request, status],
    )?;
    Ok(())
}

fn end(db: &Connection, request: &str, status: Status) -> Result<()> {
    db.execute(
        "UPDATE requests SET status = ? WHERE id = ? AND status = 'pending'",
        params![status, request],
    )?;
    Ok(())
}

/// Ends a request whose time is up.
pub(super) fn run_out(db: &Connection, request: &str, now: Time) -> Result<()> {
    away::assume(db, request, now)?;
    expire(db, request, now)
}

/// A pending request expires and is parked; an approved one stays approved, but can no longer be spent.
pub(super) fn expire(db: &Connection, request: &str, now: Time) -> Result<()> {
    parking::park(db, request, now)?;
    close(db, request, Stage::Refused, Some(EXPIRED), Some(false))?;
    end(db, request, Status::Expired)
}

pub(super) fn select(
    db: &Connection,
    condition: &str,
    params: impl Params,
) -> rusqlite::Result<Vec<Request>> {
    let query = format!(
        "SELECT r.*, c.host, c.tool, c.external, c.cwd, c.project,
            d.decision, d.actor, d.reason_code AS given_reason, d.message, d.note, d.decided_at
         FROM requests r JOIN calls c ON c.id = r.call LEFT JOIN decisions d ON d.approval_id = r.id WHERE {condition}"
    );
    db.prepare_cached(&query)?.query_map(params, request)?.collect()
}

fn request(row: &rusqlite::Row) -> rusqlite::Result<Request> {
    let record = RequestRecord {
        id: row.get("id")?,
        session_id: row.get("session_id")?,
        tool_use_id: row.get("tool_use_id")?,
        tool_name: row.get("tool")?,
        input: json(row, "input")?,
        matched_rule: row.get("matched_rule")?,
        policy_version: row.get("policy_version")?,
        status: row.get("status")?,
        created_at: row.get("created_at")?,
        expires_at: row.get("expires_at")?,
    };
    let decision = row.get::<_, Option<Choice>>("decision")?.map(|decision| -> rusqlite::Result<_> {
        Ok(DecisionRecord {
            approval_id: record.id.clone(),
            tool_use_id: record.tool_use_id.clone(),
            decision,
            actor: row.get("actor")?,
            reason_code: row.get("given_reason")?,
            decided_at: row.get("decided_at")?,
        })
    });
    Ok(Request {
        decision: decision.transpose()?,
        record,
        parked_until: row.get("parked_until")?,
        reason_code: row.get("reason_code")?,
        advice: row.get("advice")?,
        context: json_or_default(row, "context")?,
        dispatch: json_or_default(row, "dispatch")?,
        host: row.get("host")?,
        external: row.get("external")?,
        cwd: row.get::<_, String>("cwd")?.into(),
        project: row.get::<_, String>("project")?.into(),
        agent: Agent {
            client: row.get("client_pid")?,
            has_ended: row.get::<_, Option<bool>>("session_ended")?.is_some(),
        },
        is_relayed: false,
        message: row.get("message")?,
        note: row.get("note")?,
        row: RowId(row.get("call")?),
    })
}

/// For a column that the first release did not have.
pub(super) fn json_or_default<T: DeserializeOwned + Default>(
    row: &rusqlite::Row,
    column: &str,
) -> rusqlite::Result<T> {
    if row.get_ref(column)?.data_type() == Type::Null { Ok(T::default()) } else { json(row, column) }
}

pub(super) fn json<T: DeserializeOwned>(row: &rusqlite::Row, column: &str) -> rusqlite::Result<T> {
    let index = row.as_ref().column_index(column)?;
    serde_json::from_str(row.get_ref(index)?.as_str()?)
        .map_err(|why| rusqlite::Error::FromSqlConversionFailure(index, Type::Text, why.into()))
}
