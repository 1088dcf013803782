//! A held call's side of the queue: it joins a request, and in the end takes its answer.

use std::time::Instant;

use anyhow::Result;
use askgate_policy::{Decision, Effect, Lifetime, Revision};
use rusqlite::{Connection, OptionalExtension, params};

use super::calls::{RowId, Stage};
use super::requests::{self, Choice, Review, Status};
use super::{Answer, Parsed, Recorded, Store, Survives};
use crate::ancestry::ClientProcess;
use crate::call::made_id;
use crate::judge::Judged;
use crate::saving::Saving;
use crate::time::Time;
use crate::{Adapter, Context, Dispatch, HostCall};

/// A claim on the answer to one request. Its holder counts as waiting.
#[must_use]
#[derive(Debug)]
pub struct Ticket {
    pub(super) row: RowId,
    pub request: String,
    /// Why the call is held.
    pub rule_id: Option<String>,
    pub reason_code: Option<String>,
    pub advice: Option<String>,
    /// How it is to run, as the person is told.
    pub dispatch: Box<Dispatch>,
    pub(crate) context: Box<Context>,
    /// What was saved for undo when the call was presented.
    pub(crate) saving: Option<Box<Saving>>,
    /// This call made the request, and did not find it.
    pub(crate) is_new: bool,
    /// When its holder must stop waiting. Monotonic, so that setting the clock back cannot prolong a wait.
    pub(crate) deadline: Instant,
}

/// What it takes to hold a call for a person.
pub(crate) struct Wait {
    pub lifetime: Lifetime,
    pub context: Context,
}

/// A call that is to be held, with all that its request stores.
#[derive(Clone, Copy)]
pub(super) struct Held<'c, 'h> {
    pub call: &'c HostCall,
    pub decision: &'h Decision,
    pub dispatch: &'h Dispatch,
    pub wait: &'h Wait,
}

impl Ticket {
    /// What a person should know of the call.
    pub fn context(&self) -> &Context {
        &self.context
    }
}

impl Wait {
    /// `None` if nobody can answer.
    pub fn of(
        HostCall { id, call, options, .. }: &HostCall,
        judged: &Judged,
        adapter: &dyn Adapter,
    ) -> Option<Self> {
        let lifetime = options.max_wait?.min(judged.layers.lifetime(call, judged.verdict.actions()));
        let mut context = Context::of(call, judged, adapter.title());
        // Only the server can answer for named approvers.
        context.has_dialog = options.opens_dialog && context.quorum.is_empty();
        context.restrictions = id.host.restrictions_on(options);
        Some(Self { lifetime, context })
    }
}

pub(super) fn enqueue(
    db: &Connection,
    row: RowId,
    Held { call, decision, dispatch, wait: Wait { context, .. } }: &Held,
    expiry: Time,
    now: Time,
) -> Result<String> {
    let id = format!("apr_{}", ulid::Ulid::generate());
    let client = call.options.client_pid.map(|pid| ClientProcess::find(pid, &call.id.host.marks));
    // An id has one request, but an app may use it again for a call that was approved late.
    let other_id = is_queued(db, row)?.then(made_id);
    db.execute(
        "INSERT INTO requests (id, call, session_id, agent_id, tool_use_id, policy_version, matched_rule, reason_code,
            advice, client_pid, status, created_at, expires_at, input, context, dispatch)
         SELECT ?, id, session_id, agent_id, ifnull(?, tool_use_id), policy_version, ?, ?, ?, ?, 'pending', ?, ?, ?, ?, ? FROM calls WHERE id = ?",
        params![
            id, other_id, decision.rule_id, decision.reason_code, decision.advice, client, now,
            expiry, serde_json::to_string(&call.call.input)?, serde_json::to_string(context)?,
            serde_json::to_string(dispatch)?, row.0
        ],
    )?;
    db.execute(
        "UPDATE calls SET stage = 'held', effect = 'ask', rule_id = ?, rule_origin = ?, reason_code = ?, approval_id = ?, wrote_back = 0 WHERE id = ?",
        params![decision.rule_id, decision.origin, decision.reason_code, id, row.0],
    )?;
    Ok(id)
}

/// Whether the id of the call in `row` has had its one request.
pub(super) fn is_queued(db: &Connection, row: RowId) -> Result<bool> {
    let query =
        "SELECT 1 FROM calls c JOIN requests USING (tool_use_id, session_id, agent_id) WHERE c.id = ?";
    Ok(db.query_row(query, [row.0], |_| Ok(())).optional()?.is_some())
}

/// Gives the call of `request` its final stage, and with it the effect that the audit shows.
pub(super) fn close(
    db: &Connection,
    request: &str,
    stage: Stage,
    reason_code: Option<&str>,
    ran: Option<bool>,
) -> Result<()> {
    let effect = if stage == Stage::Refused { Effect::Deny } else { Effect::Allow };
    db.execute(
        "UPDATE calls SET stage = ?, effect = ?, reason_code = ?, ran = ? WHERE id = (SELECT call FROM requests WHERE id = ? AND open)",
        params![stage, effect.as_str(), reason_code, ran, request],
    )?;
    db.execute("UPDATE requests SET open = 0 WHERE id = ?", [request])?;
    Ok(())
}

/// Ends a request that its host has dropped. Whether the call ran is not known.
pub(super) fn cancel(db: &Connection, request: &str, actor: &str, now: Time) -> Result<()> {
    const REASON: &str = "cancelled";
    close(db, request, Stage::Refused, Some(REASON), None)?;
    requests::record(
        db,
        request,
        &Review { reason_code: Some(REASON.into()), ..Review::new(Choice::Deny, actor) },
        now,
    )
}

impl Store {
    /// Starts to wait on a request, for no longer than `max_wait`: the process that made it may have had more time.
    pub(super) fn join(
        &self,
        db: &Connection,
        request: &str,
        is_new: bool,
        max_wait: Lifetime,
        now: Time,
    ) -> Result<Ticket> {
        // Before this process counts as waiting, which would keep an old approval alive.
        self.expire_lapsed(db, now)?;
        let ticket = db.query_row("SELECT * FROM requests WHERE id = ?", [request], |found| {
            let left = found.get::<_, Time>("expires_at")?.since(now).min(max_wait.duration());
            Ok(Ticket {
                row: RowId(found.get("call")?),
                request: request.to_owned(),
                rule_id: found.get("matched_rule")?,
                reason_code: found.get("reason_code")?,
                advice: found.get("advice")?,
                dispatch: requests::json_or_default(found, "dispatch")?,
                context: requests::json_or_default(found, "context")?,
                saving: None,
                is_new,
                deadline: Instant::now() + left.try_into().unwrap_or_default(),
            })
        })?;
        self.waiters.join(ticket.row)?;
        Ok(ticket)
    }

    /// Whether there is still nothing to do but wait. This is what a waiter polls.
    pub fn is_pending(&self, ticket: &Ticket, now: Time) -> Result<bool> {
        self.check_in_place()?;
        let query =
            format!("SELECT status = 'pending' AND NOT ({}) FROM requests WHERE id = ?2", requests::LAPSED);
        self.read(|db| db.prepare_cached(&query)?.query_row(params![now, ticket.request], |row| row.get(0)))
    }

    /// Takes the answer to a request that is no longer pending, or that `denial` ends whatever its answer.
    ///
    /// An approval is marked as used only if the host is told to allow. Else the host's own dialog is left to act on it.
    pub fn conclude<'c>(
        &self,
        call: &'c HostCall,
        ticket: Ticket,
        denial: Option<&Decision>,
        revision: &Revision,
        now: Time,
    ) -> Result<Recorded<'c>> {
        let Ticket { row, request, dispatch, .. } = ticket;
        let answer = self.write(Survives::PowerLoss, |db| {
            self.expire_lapsed(db, now)?;
            let Standing { status, stage, so_far, is_by_person, is_parked, has_waited } = standing(db, &request)?;
            Ok(match (stage, status) {
                (Stage::Refused, Status::Expired) => Answer::unanswered(&so_far, is_parked.then_some(&request), has_waited),
                (Stage::Refused, Status::Denied) if is_by_person => Answer::refused(&so_far),
                (Stage::Refused, _) => Answer::deny(&so_far),
                (Stage::Released | Stage::Finished, _) => {
                    Answer::deny(&Decision::because(Effect::Deny, "already_executed"))
                }
                (Stage::Held, _) if let Some(current) = denial => {
                    close(db, &request, Stage::Refused, current.reason_code.as_deref(), Some(false))?;
                    db.execute(
                        "UPDATE calls SET rule_id = ?, rule_origin = ?, policy_version = ?, policy_digest = ? WHERE id = ?",
                        params![current.rule_id, current.origin, revision.version, revision.digest, row.0],
                    )?;
                    let review = Review {
                        reason_code: current.reason_code.clone(),
                        ..Review::new(Choice::Deny, "askgate:policy")
                    };
                    requests::record(db, &request, &review, now)?;
                    Answer::deny(current)
                }
                (Stage::Held, Status::Approved) if !call.options.withholds_allow => {
                    close(db, &request, Stage::Released, so_far.reason_code.as_deref(), None)?;
                    Answer::allow(call, *dispatch, true)
                }
                (Stage::Held, Status::Approved) => Answer::Pass(None),
                (Stage::Held | Stage::Passed, _) => {
                    anyhow::bail!("the request {request} has no answer yet; was the clock set back?")
                }
            })
        })?;
        self.waiters.leave(row)?;
        Ok(Recorded { row, answer })
    }

    pub fn is_approved(&self, ticket: &Ticket) -> Result<bool> {
        let Standing { status, stage, .. } = self.read(|db| standing(db, &ticket.request))?;
        Ok((status, stage) == (Status::Approved, Stage::Held))
    }

    /// Whether the call has gone ahead without this waiter.
    pub fn is_overtaken(&self, ticket: &Ticket) -> Result<bool> {
        let query = "SELECT stage IN ('released', 'finished') FROM calls WHERE id = ?";
        self.read(|db| db.query_row(query, [ticket.row.0], |row| row.get(0)))
    }

    /// Ends the request, unless it has ended already.
    pub fn cancel(&self, ticket: &Ticket, actor: &str, now: Time) -> Result<()> {
        self.write(Survives::PowerLoss, |db| {
            self.expire_lapsed(db, now)?;
            cancel(db, &ticket.request, actor, now)
        })
    }

    /// Ends the request as expired whatever the wall clock says, unless it has its answer.
    pub fn expire(&self, ticket: &Ticket, now: Time) -> Result<()> {
        self.write(Survives::PowerLoss, |db| match standing(db, &ticket.request)?.status {
            Status::Pending => requests::run_out(db, &ticket.request, now),
            Status::Approved | Status::Denied | Status::Expired => Ok(()),
        })
    }
}

/// Where a request and its call stand.
struct Standing {
    status: Status,
    stage: Stage,
    /// The rule, reason and advice that go with that.
    so_far: Decision,
    is_by_person: bool,
    is_parked: bool,
    has_waited: bool,
}

fn standing(db: &Connection, request: &str) -> rusqlite::Result<Standing> {
    db.query_row(
        "SELECT r.status, c.stage, c.effect, c.rule_id, iif(r.open, ifnull(d.reason_code, c.reason_code), c.reason_code),
            ifnull(d.message, r.advice), d.actor, r.parked_until NOT NULL, r.expires_at > r.created_at
         FROM requests r JOIN calls c ON c.id = r.call LEFT JOIN decisions d ON d.approval_id = r.id WHERE r.id = ?",
        [request],
        |row| {
            let so_far = Decision { effect: row.get::<_, Parsed<_>>(2)?.0, rule_id: row.get(3)?, origin: None, reason_code: row.get(4)?, advice: row.get(5)? };
            let is_by_person = row.get::<_, Option<String>>(6)?.is_some_and(|actor| requests::is_person(&actor));
            Ok(Standing { status: row.get(0)?, stage: row.get(1)?, so_far, is_by_person, is_parked: row.get(7)?, has_waited: row.get(8)? })
        },
    )
}
