//! The start of a call's life: it is judged, and then held, released or refused.

use std::thread;

use anyhow::Result;
use askgate_common::text_enum;
use askgate_policy::{Call, Decision, Effect, Revision};
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use super::queue::{self, Ticket, Wait};
use super::{Answer, Recorded, Store, Survives};
use crate::call::{CallId, HostCall, fingerprint};
use crate::time::Time;
use crate::{Dispatch, Side, mask};

/// A call's row in the `calls` table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RowId(pub(super) i64);

text_enum! {
    pub(super) enum Stage {
        /// Left to the host.
        Judged = "judged",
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

/// What became of a call that has come again without its id.
#[derive(Debug)]
pub enum Earlier<'c> {
    Held(Ticket),
    /// It was let out of the sandbox, which the host wants to hear twice.
    LetOut(Recorded<'c>),
    /// It was allowed or passed, so it is the host that wants a person.
    LetThrough,
    Unseen,
}

/// A call, made ready for its row before the database is locked.
pub(super) struct NewRow<'c> {
    pub call: &'c HostCall,
    pub fingerprint: Vec<u8>,
    cwd: String,
    masked: String,
    /// Unless the project's own folder tells.
    repository: Option<String>,
    revision: Option<Revision>,
    enforced: bool,
    side: Option<Side>,
    /// The fingerprint of what the host is given in place of the input.
    sent: Option<Vec<u8>>,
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
            enforced: true,
            side: None,
            sent: None,
        })
    }

    pub fn insert(&self, db: &Connection, stage: Stage, decision: &Decision, now: Time) -> Result<RowId> {
        let HostCall { id, call: Call { tool, env, .. }, .. } = self.call;
        let project = if env.folders.is_project_unsure { "" } else { &env.folders.project.real };
        if let Some(repository) = &self.repository {
            db.execute("INSERT OR IGNORE INTO worktrees VALUES (?, ?)", [project, repository])?;
        }
        db.execute(
            "INSERT INTO calls (id, at, host, session_id, agent_id, tool_use_id, tool, external, fingerprint, cwd,
                project, stage, effect, rule_id, reason_code, policy_version, policy_digest, enforced, ran, input, rule_origin,
                sandbox, sent)
             VALUES (max(?1 * 1000, (SELECT ifnull(max(id), 0) + 1 FROM calls)), ?1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                now, id.host, id.session, id.agent, id.tool_use_id, tool.name, tool.external, self.fingerprint, self.cwd,
                project, stage, decision.effect.as_str(), decision.rule_id, decision.reason_code,
                self.revision.as_ref().map(|revision| revision.version), self.revision.as_ref().map(|revision| &revision.digest), self.enforced,
                (stage == Stage::Refused).then_some(false), self.masked, decision.origin,
                self.side.filter(|_| stage != Stage::Refused), self.sent
            ],
        )?;
        Ok(RowId(db.last_insert_rowid()))
    }

    fn refuse(&self, db: &Connection, decision: &Decision, now: Time) -> Result<Admission<'c>> {
        let decision = Decision { effect: Effect::Deny, ..decision.clone() };
        let row = self.insert(db, Stage::Refused, &decision, now)?;
        Ok(Admission::Answered(Recorded { row, answer: Answer::deny(&decision) }))
    }

    /// What the id's history says about this coming of it.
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
            host
        ])?;
        let mut history = History::New;
        while let Some(row) = rows.next()? {
            let (request, is_same, stage): (Option<String>, bool, Stage) =
                (row.get(1)?, row.get(2)?, row.get(3)?);
            let counts_as_run = request.is_some() || !host.reports_finish() && row.get(4)?;
            let has_run = stage == Stage::Finished || stage == Stage::Released && counts_as_run;
            match request {
                Some(_) if !is_same => return Ok(History::QueuedOtherwise),
                _ if is_same && has_run => return Ok(History::HasRun),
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
    /// Queued with another input or folder.
    QueuedOtherwise,
    HasRun,
}

impl Store {
    /// Records a judged call. What its id has been through comes before what the policy says.
    pub fn admit<'c>(
        &self,
        call: &'c HostCall,
        decision: &Decision,
        revision: &Revision,
        dispatch: Dispatch,
        wait: Option<&Wait>,
        now: Time,
    ) -> Result<Admission<'c>> {
        let sent = dispatch.input.as_ref().map(|input| fingerprint(&call.call.tool.name, input));
        let new = NewRow { side: dispatch.side, sent, ..NewRow::new(call, Some(revision))? };
        let survives = if decision.effect == Effect::Ask { Survives::PowerLoss } else { Survives::Crash };
        self.write(survives, |db| {
            let refuse = |reason_code| new.refuse(db, &Decision::because(Effect::Deny, reason_code), now);
            let let_through = |stage, answer| {
                Ok(Admission::Answered(Recorded { row: new.insert(db, stage, decision, now)?, answer }))
            };
            match (new.history(db)?, decision.effect, wait) {
                (History::QueuedOtherwise, ..) => refuse("input_mismatch"),
                (History::HasRun, ..) => refuse("already_executed"),
                (History::Queued(request), _, Some(wait)) => {
                    Ok(Admission::Held(self.join(db, &request, false, wait.lifetime, now)?))
                }
                (History::New | History::Queued(_), Effect::Deny, _) => new.refuse(db, decision, now),
                (History::New, Effect::Ask, None) | (History::Queued(_), _, None) => new.refuse(
                    db,
                    &Decision { reason_code: Some("no_approver".into()), ..decision.clone() },
                    now,
                ),
                (History::New, Effect::Ask, Some(wait)) => {
                    let row = new.insert(db, Stage::Held, decision, now)?;
                    let request = queue::enqueue(db, row, call, decision, &dispatch, wait, now)?;
                    Ok(Admission::Held(self.join(db, &request, true, wait.lifetime, now)?))
                }
                (History::New, Effect::Pass, _) => let_through(Stage::Judged, Answer::Pass),
                (History::New, Effect::Allow, _) => {
                    let_through(Stage::Released, Answer::allow(call, dispatch, false))
                }
            }
        })
    }

    /// Records what would have been decided, for a call that askgate leaves alone.
    pub fn observe(&self, call: &HostCall, decision: &Decision, revision: Option<&Revision>) -> Result<()> {
        let new = NewRow { enforced: false, ..NewRow::new(call, revision)? };
        self.write(Survives::Crash, |db| new.insert(db, Stage::Judged, decision, Time::now()).map(drop))
    }

    /// Records a call that is refused outside the policy: by its host, or because there is no judging it.
    pub fn refuse<'c>(&self, call: &'c HostCall, decision: &Decision) -> Result<Admission<'c>> {
        let new = NewRow::new(call, None)?;
        self.write(Survives::Crash, |db| new.refuse(db, decision, Time::now()))
    }

    /// Finds the newest unfinished call like `call` that nobody waits on. If it was let through it is queued
    /// after all, if `may_queue`.
    pub fn recall<'c>(
        &self,
        call: &'c HostCall,
        wait: Option<&Wait>,
        may_queue: bool,
        now: Time,
    ) -> Result<Earlier<'c>> {
        let (fingerprint, cwd) =
            (fingerprint(&call.call.tool.name, &call.call.input), call.call.env.cwd().to_string_lossy());
        self.write(Survives::PowerLoss, |db| {
            // A request that was refused before any waiter came still has its answer to deliver.
            let mut twins = db.prepare(
                "SELECT id, approval_id, stage, cwd = ?4, sandbox IS 'outside' FROM calls INDEXED BY calls_by_session
                 WHERE session_id = ?1 AND agent_id = ?2 AND ifnull(sent, fingerprint) = ?3 AND enforced AND policy_version IS NOT NULL
                    AND (stage IN ('judged', 'held', 'released')
                        OR stage = 'refused' AND approval_id IS NOT NULL AND NOT wrote_back AND ran = 0)
                 ORDER BY id DESC",
            )?;
            let mut twins = twins.query(params![call.id.session, call.id.agent, fingerprint, cwd])?;
            let mut prior = Earlier::Unseen;
            while let Some(twin) = twins.next()? {
                let (row, is_here): (RowId, bool) = (RowId(twin.get(0)?), twin.get(3)?);
                let hold = |request: &str, is_new, lifetime| {
                    self.waiters.join_at_dialog(row)?;
                    self.join(db, request, is_new, lifetime, now).map(Earlier::Held)
                };
                match (twin.get::<_, Option<String>>(1)?, twin.get(2)?, wait) {
                    _ if self.waiters.any(row)? => {}
                    // Where there is a dialog, an approval is spent in that.
                    (request, Stage::Released, _) if is_here && twin.get(4)? && !(request.is_some() && may_queue) => {
                        let answer = Answer::allow(call, Dispatch::default(), request.is_some());
                        return Ok(Earlier::LetOut(Recorded { row, answer }));
                    }
                    // Its approval is spent; an older twin may still be held.
                    (Some(_), Stage::Released, _) => prior = Earlier::LetThrough,
                    // An approval covers one folder.
                    (Some(_), ..) if !is_here => {}
                    (Some(request), _, Some(wait)) => return hold(&request, false, wait.lifetime),
                    (None, _, Some(wait)) if may_queue && is_here && !is_queued(db, row)? => {
                        let wanted = Decision::because(Effect::Ask, "host_asks");
                        let request = queue::enqueue(db, row, call, &wanted, &Dispatch::default(), wait, now)?;
                        return hold(&request, true, wait.lifetime);
                    }
                    _ => return Ok(Earlier::LetThrough),
                }
            }
            Ok(prior)
        })
    }

    /// The allow of the latest call like `call`, if that has one and has not finished.
    pub fn confirm<'c>(&self, call: &'c HostCall) -> Result<Option<Recorded<'c>>> {
        let query = "SELECT id, stage, approval_id NOT NULL FROM calls INDEXED BY calls_by_session
             WHERE session_id = ? AND agent_id = ? AND fingerprint = ? AND enforced ORDER BY id DESC LIMIT 1";
        let key =
            params![call.id.session, call.id.agent, fingerprint(&call.call.tool.name, &call.call.input)];
        let latest: Option<(i64, Stage, bool)> =
            self.read(|db| db.query_row(query, key, |row| row.try_into()).optional())?;
        Ok(latest.filter(|(_, stage, _)| *stage == Stage::Released).map(|(row, _, by_person)| Recorded {
            row: RowId(row),
            answer: Answer::allow(call, Dispatch::default(), by_person),
        }))
    }

    /// Whether a person has approved the call's parent, with all of the call's `command` in its own.
    pub fn is_approved_in_parent(&self, HostCall { id, call, options }: &HostCall) -> Result<bool> {
        let (Some(parent), Some(text)) = (&options.parent, call.input.get("command").and_then(Value::as_str))
        else {
            return Ok(false);
        };
        let query = "SELECT 1 FROM requests r JOIN calls c ON c.id = r.call
             WHERE (r.tool_use_id, r.session_id, r.agent_id) = (?, ?, ?) AND c.stage = 'released'
                AND instr(r.input ->> 'command', ?)";
        self.read(|db| db.prepare(query)?.exists([parent, &id.session, &id.agent, text]))
    }

    /// Whether this revision has decided a call whose `tool_use_id` has this start.
    pub fn has_enforced(&self, start: &str, revision: &Revision) -> Result<bool> {
        let query = "SELECT 1 FROM calls WHERE tool_use_id BETWEEN ?1 AND ?1 || '~' AND enforced AND policy_digest = ?2";
        self.read(|db| db.prepare(query)?.exists([start, &revision.digest]))
    }

    pub fn is_running(&self, session: &str, tools: &[&str]) -> Result<bool> {
        let query = "SELECT 1 FROM calls INDEXED BY calls_by_session
             WHERE session_id = ? AND tool IN (SELECT value FROM json_each(?)) AND stage IN ('judged', 'held', 'released')";
        let tools = serde_json::to_string(tools)?;
        self.read(|db| db.prepare(query)?.exists([session, &tools]))
    }

    /// `None` if the id is not on record.
    pub fn is_finished(&self, id: &CallId) -> Result<Option<bool>> {
        let query = "SELECT max(stage = 'finished') FROM calls WHERE tool_use_id = ? AND session_id = ? AND agent_id = ?";
        self.read(|db| db.query_row(query, [&id.tool_use_id, &id.session, &id.agent], |row| row.get(0)))
    }

    pub fn is_behind_a_twin(&self, ticket: &Ticket) -> Result<bool> {
        let query = "SELECT twin.id FROM requests INDEXED BY open_requests JOIN calls twin ON twin.id = requests.call
             JOIN calls own ON own.id = ? AND own.id > twin.id
                AND (own.session_id, own.agent_id, own.fingerprint) = (twin.session_id, twin.agent_id, twin.fingerprint)
             WHERE open";
        let twins: Vec<RowId> = self.read(|db| {
            db.prepare_cached(query)?.query_map([ticket.row.0], |twin| twin.get(0).map(RowId))?.collect()
        })?;
        twins
            .into_iter()
            .try_fold(false, |is_behind, twin| Ok(is_behind || !self.waiters.any_at_dialog(twin)?))
    }
}

/// Whether the id of the call in `row` has had its one request.
fn is_queued(db: &Connection, row: RowId) -> Result<bool> {
    let query =
        "SELECT 1 FROM calls c JOIN requests USING (tool_use_id, session_id, agent_id) WHERE c.id = ?";
    Ok(db.query_row(query, [row.0], |_| Ok(())).optional()?.is_some())
}
