//! The start of a call's life: it is judged, and then held, released or refused.

use std::thread;

use anyhow::Result;
use askgate_common::text_enum;
use askgate_policy::{Call, Decision, Effect, ReusedId, Revision, Verdict};
use rusqlite::{Connection, params};

use super::queue::{Held, Ticket, Wait};
use super::{Answer, Recorded, Store, Survives};
use crate::call::{CallId, HostCall, Parent, fingerprint};
use crate::judge::Judged;
use crate::time::Time;
use crate::{Dispatch, Side, mask};

/// A call's row in the `calls` table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RowId(pub(super) i64);

text_enum! {
    pub(super) enum Stage {
        /// Left to the host.
        Passed = "judged",
        Held = "held",
        Released = "released",
        Finished = "finished",
        Refused = "refused",
    }
}

#[must_use]
#[derive(Debug)]
pub enum Admission<'c> {
    Answered(Recorded<'c>),
    Held(Ticket),
}

/// What the store knows, once it is locked, that a verdict has not taken in. The call must be judged again.
pub(crate) enum Outdated {
    /// A person has just given a grant or written a rule, which releases only the requests that are already stored.
    Rules,
    Id(ReusedId),
}

/// A call, made ready for its row before the database is locked.
pub(super) struct NewRow<'c> {
    pub call: &'c HostCall,
    pub fingerprint: Vec<u8>,
    cwd: String,
    masked: String,
    /// `None` if the project is the root of its repository's main worktree, or is in no repository.
    repository: Option<String>,
    revision: Option<Revision>,
    side: Option<Side>,
    /// The fingerprint of what the host is given in place of the input.
    sent: Option<Vec<u8>>,
    ticket: Option<String>,
}

impl<'c> NewRow<'c> {
    pub fn new(call: &'c HostCall, revision: Option<&Revision>) -> Result<Self> {
        let Call { tool, input, env, .. } = &call.call;
        let (name, is_large) = (
            &tool.name,
            input.values().any(|value| value.as_str().is_some_and(|text| text.len() > 256 << 10)),
        );
        // Both hash all of a file's contents.
        let (masked, fingerprint) = thread::scope(|threads| {
            let beside = is_large.then(|| threads.spawn(|| fingerprint(name, input)));
            (
                mask::input(name, input),
                beside.and_then(|thread| thread.join().ok()).unwrap_or_else(|| fingerprint(name, input)),
            )
        });
        let masked = serde_json::to_string(&masked)?;
        let cwd = env.cwd().to_string_lossy().into_owned();
        let is_main = env.fs.is_folder(&env.project().join(".git")) == Some(true);
        let repository = (!is_main && !env.folders.is_project_unsure)
            .then(|| env.repository())
            .filter(|id| *id != env.folders.project.real);
        Ok(Self {
            call,
            fingerprint,
            cwd,
            masked,
            repository,
            revision: revision.cloned(),
            side: None,
            sent: None,
            ticket: None,
        })
    }

    pub fn insert(&self, db: &Connection, stage: Stage, decision: &Decision, now: Time) -> Result<RowId> {
        let HostCall { id, call: Call { tool, env, .. }, options, .. } = self.call;
        let project = if env.folders.is_project_unsure { "" } else { &env.folders.project.real };
        if let Some(repository) = &self.repository {
            db.execute("INSERT OR IGNORE INTO worktrees VALUES (?, ?)", [project, repository])?;
        }
        db.execute(
            "INSERT INTO calls (id, at, host, session_id, agent_id, tool_use_id, tool, external, fingerprint, cwd,
                project, stage, effect, rule_id, reason_code, policy_version, policy_digest, enforced, ran, input, rule_origin,
                sandbox, sent, key, ticket)
             VALUES (max(?1 * 1000, (SELECT ifnull(max(id), 0) + 1 FROM calls)), ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                now, id.host.name, id.session, id.agent, id.tool_use_id, tool.name, tool.external, self.fingerprint, self.cwd,
                project, stage, decision.effect.as_str(), decision.rule_id, decision.reason_code,
                self.revision.as_ref().map(|revision| revision.version), self.revision.as_ref().map(|revision| &revision.digest), !options.is_observed,
                (stage == Stage::Refused).then_some(false), self.masked, decision.origin,
                self.side.filter(|_| stage != Stage::Refused), self.sent, id.key_digest(), self.ticket
            ],
        )?;
        Ok(RowId(db.last_insert_rowid()))
    }

    fn refuse(&self, db: &Connection, decision: &Decision, now: Time) -> Result<Admission<'c>> {
        let decision = Decision { effect: Effect::Deny, ..decision.clone() };
        let row = self.insert(db, Stage::Refused, &decision, now)?;
        Ok(Admission::Answered(Recorded { row, answer: Answer::deny(&decision) }))
    }

    /// What has become of earlier calls with the same id.
    fn history(&self, db: &Connection) -> Result<History> {
        let id @ CallId { host, .. } = &self.call.id;
        let mut earlier_rows = db.prepare(
            "SELECT id, approval_id, fingerprint = ?4 AND cwd = ?5, stage, host = ?6 FROM calls
             WHERE tool_use_id = ?1 AND session_id = ?2 AND agent_id = ?3 AND enforced",
        )?;
        let mut rows = earlier_rows.query(params![
            id.tool_use_id,
            id.session,
            id.agent,
            self.fingerprint,
            self.cwd,
            host.name
        ])?;
        let mut history = History::New;
        while let Some(row) = rows.next()? {
            let (request, is_same, stage): (Option<String>, bool, Stage) =
                (row.get(1)?, row.get(2)?, row.get(3)?);
            // An approval is spent once released, and so is any allow for a host that reports no finish.
            let is_same_host: bool = row.get(4)?;
            let counts_as_run = request.is_some() || !host.reports_finish && is_same_host;
            let has_run = stage == Stage::Finished || stage == Stage::Released && counts_as_run;
            match request {
                Some(_) if !is_same => return Ok(History::Reused(ReusedId::OtherInput)),
                _ if is_same && has_run => return Ok(History::Reused(ReusedId::HasRun)),
                Some(request) => history = History::Queued(request),
                None => {}
            }
        }
        Ok(history)
    }
}

enum History {
    New,
    Queued(String),
    Reused(ReusedId),
}

impl Store {
    /// Records a judged call, unless its verdict turns out to be outdated. A call whose id has a request joins that.
    ///
    /// `has_new_rules` is asked, with the database locked, before a request is made.
    pub(crate) fn admit<'c>(
        &self,
        call: &'c HostCall,
        Judged { verdict, records, .. }: &Judged,
        dispatch: Dispatch,
        wait: Option<&Wait>,
        has_new_rules: impl FnOnce() -> Result<bool>,
        now: Time,
    ) -> Result<Result<Admission<'c>, Outdated>> {
        let decision = &dispatch.noted_in(verdict.decision());
        let sent = dispatch.input.as_ref().map(|input| fingerprint(&call.call.tool.name, input));
        let new = NewRow {
            side: dispatch.side,
            sent,
            ticket: dispatch.ticket.clone(),
            ..NewRow::new(call, Some(verdict.revision()))?
        };
        let survives = if decision.effect == Effect::Ask { Survives::PowerLoss } else { Survives::Crash };
        self.write(survives, |db| {
            let held = |wait| Held { call, decision, dispatch: &dispatch, wait };
            let hold = |wait| self.hold(db, new.insert(db, Stage::Held, decision, now)?, &held(wait), now);
            let let_through = |stage, answer| {
                Ok(Admission::Answered(Recorded { row: new.insert(db, stage, decision, now)?, answer }))
            };
            let admission = match (new.history(db)?, decision.effect, wait) {
                (History::Reused(_), Effect::Deny, _) if records.reused_id.is_some() => {
                    new.refuse(db, decision, now)
                }
                (History::Reused(reuse), ..) => return Ok(Err(Outdated::Id(reuse))),
                (History::Queued(request), Effect::Ask, Some(wait))
                    if self.is_approved_late(db, &request, &held(wait), now)? =>
                {
                    hold(wait)
                }
                (History::Queued(request), _, Some(wait)) => {
                    Ok(Admission::Held(self.join(db, &request, false, wait.lifetime, now)?))
                }
                (History::New | History::Queued(_), Effect::Deny, _) => new.refuse(db, decision, now),
                (History::New, Effect::Ask, None) | (History::Queued(_), _, None) => new.refuse(
                    db,
                    &Decision { reason_code: Some("no_approver".into()), ..decision.clone() },
                    now,
                ),
                (History::New, Effect::Ask, Some(_)) if has_new_rules()? => return Ok(Err(Outdated::Rules)),
                (History::New, Effect::Ask, Some(wait)) => hold(wait),
                (History::New, Effect::Pass, _) => let_through(Stage::Passed, Answer::Pass(dispatch.input)),
                (History::New, Effect::Allow, _) => {
                    let_through(Stage::Released, Answer::allow(call, dispatch, false))
                }
            };
            admission.map(Ok)
        })
    }

    /// Records what would have been decided, for a call that askgate leaves alone.
    pub fn observe<'c>(&self, call: &'c HostCall, verdict: &Verdict) -> Result<Admission<'c>> {
        let new = NewRow::new(call, Some(verdict.revision()))?;
        let row =
            self.write(Survives::Crash, |db| new.insert(db, Stage::Passed, verdict.decision(), Time::now()))?;
        Ok(Admission::Answered(Recorded { row, answer: Answer::Pass(None) }))
    }

    /// Records a call that got no verdict, since its host refused it or it could not be judged.
    pub fn refuse(&self, call: &HostCall, decision: &Decision) -> Result<()> {
        let (new, stage) =
            (NewRow::new(call, None)?, if call.options.is_observed { Stage::Passed } else { Stage::Refused });
        self.write(Survives::Crash, |db| new.insert(db, stage, decision, Time::now()).map(drop))
    }

    /// Whether a person has approved the call's parent, with all of the call's own text in it.
    pub fn is_approved_in_parent(&self, HostCall { id, options, .. }: &HostCall) -> Result<bool> {
        let Some(Parent { tool_use_id, field, text }) = &options.parent else { return Ok(false) };
        let query = "SELECT 1 FROM requests r JOIN calls c ON c.id = r.call
             WHERE (r.tool_use_id, r.session_id, r.agent_id) = (?, ?, ?) AND c.stage = 'released' AND instr(r.input ->> ?, ?)";
        self.read(|db| db.prepare(query)?.exists(params![tool_use_id, id.session, id.agent, field, text]))
    }

    /// `None` if the id is not on record.
    pub fn is_finished(&self, id: &CallId) -> Result<Option<bool>> {
        let query = "SELECT max(stage = 'finished') FROM calls WHERE tool_use_id = ? AND session_id = ? AND agent_id = ?";
        self.read(|db| db.query_row(query, [&id.tool_use_id, &id.session, &id.agent], |row| row.get(0)))
    }
}
