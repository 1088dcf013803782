//! Finding a call again when its host presents it a second time, without its id.

use anyhow::Result;
use askgate_policy::{Decision, Effect, Input, SANDBOXED};
use rusqlite::{Connection, OptionalExtension, params};

use super::calls::{Admission, RowId, Stage};
use super::queue::{Held, Ticket, Wait, is_queued};
use super::requests::{self, Choice, Review};
use super::{Answer, Recorded, Store, Survives};
use crate::call::{HostCall, fingerprint};
use crate::{Dispatch, Time};

/// Where a call stands when its host is about to ask a person about it.
#[derive(Debug)]
pub enum Recalled<'c> {
    Held(Ticket),
    Answered(Recorded<'c>),
    /// askgate has allowed or passed the call, so it is the host's own rules that want a person.
    LeftToHost,
}

/// How a call came to be allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowed {
    ByPerson,
    /// A rule or a grant allows it, and it runs in askgate's sandbox unless a rule lets it out.
    ByRuleAndPlaced,
    Otherwise,
}

impl<'c> From<Admission<'c>> for Recalled<'c> {
    fn from(admission: Admission<'c>) -> Self {
        match admission {
            Admission::Held(ticket) => Self::Held(ticket),
            Admission::Answered(recorded) => Self::Answered(recorded),
        }
    }
}

impl Store {
    /// Finds the newest unfinished call like `call` that nobody waits on. If askgate had let that call through, it is
    /// queued after all, provided `may_queue`.
    pub fn recall<'c>(
        &self,
        call: &'c HostCall,
        wait: Option<&Wait>,
        may_queue: bool,
        now: Time,
    ) -> Result<Option<Recalled<'c>>> {
        let (fingerprint, cwd) = (call.sent_fingerprint(), call.call.env.cwd().to_string_lossy());
        self.write(Survives::PowerLoss, |db| {
            // A request that was refused before any waiter came still has its answer to deliver.
            let mut query = db.prepare(
                "SELECT id, approval_id, stage, cwd = ?4
                 FROM calls INDEXED BY calls_by_session
                 WHERE session_id = ?1 AND agent_id = ?2 AND ifnull(sent, fingerprint) = ?3 AND enforced AND policy_version IS NOT NULL
                    AND (stage IN ('judged', 'held', 'released')
                        OR stage = 'refused' AND approval_id IS NOT NULL AND NOT wrote_back AND ran = 0)
                 ORDER BY id DESC",
            )?;
            let mut duplicates = query.query(params![call.id.session, call.id.agent, fingerprint, cwd])?;
            let mut found = None;
            while let Some(duplicate) = duplicates.next()? {
                let (row, request, stage, is_same_folder): (i64, Option<String>, Stage, bool) = duplicate.try_into()?;
                let row = RowId(row);
                let at_dialog = |admission: Admission<'c>| {
                    self.waiters.join_at_dialog(row)?;
                    Ok(Some(admission.into()))
                };
                match (request, stage, wait) {
                    _ if self.waiters.any(row)? => {}
                    // That call's approval is used, but an older duplicate may still be held.
                    (Some(_), Stage::Released, _) => found = Some(Recalled::LeftToHost),
                    // An approval covers one folder.
                    (Some(_), ..) if !is_same_folder => {}
                    (Some(request), _, Some(wait)) => return at_dialog(Admission::Held(self.join(db, &request, false, wait.lifetime, now)?)),
                    (None, _, Some(wait)) if may_queue && is_same_folder && !is_queued(db, row)? => {
                        let wanted = Decision::because(Effect::Ask, "host_asks");
                        let dispatch = Dispatch { input: call.options.rewritten.clone(), ..Dispatch::default() };
                        let held = Held { call, decision: &wanted, dispatch: &dispatch, wait };
                        return at_dialog(self.hold(db, row, &held, now)?);
                    }
                    _ => return Ok(Some(Recalled::LeftToHost)),
                }
            }
            Ok(found)
        })
    }

    /// Whether askgate has given the host the input of `call` in place of `own`.
    pub fn has_rewritten(&self, call: &HostCall, own: &Input) -> Result<bool> {
        let query = "SELECT 1 FROM calls INDEXED BY calls_by_session WHERE session_id = ? AND sent = ? AND fingerprint = ?";
        let key = params![call.id.session, call.sent_fingerprint(), fingerprint(&call.call.tool.name, own)];
        self.read(|db| db.prepare(query)?.exists(key))
    }

    /// Repeats the allow of the latest call like `call` that has not had it repeated, if that call has not finished.
    pub fn confirm<'c>(
        &self,
        call: &'c HostCall,
        counts: impl Fn(Allowed) -> bool,
    ) -> Result<Option<Recorded<'c>>> {
        let query = "SELECT id, stage, approval_id NOT NULL OR reason_code IS 'approved_in_shell',
                sandbox NOT NULL AND reason_code IS NOT ?
             FROM calls INDEXED BY calls_by_session
             WHERE session_id = ? AND agent_id = ? AND ifnull(sent, fingerprint) = ? AND enforced AND confirmed IS NULL
             ORDER BY id DESC LIMIT 1";
        let key = params![SANDBOXED, call.id.session, call.id.agent, call.sent_fingerprint()];
        self.write(Survives::Crash, |db| {
            let found = db.query_row(query, key, |row| row.try_into()).optional()?;
            let Some((row, Stage::Released, by_person, is_placed_by_rule)) = found else { return Ok(None) };
            let allowed = match (by_person, is_placed_by_rule) {
                (true, _) => Allowed::ByPerson,
                (false, true) => Allowed::ByRuleAndPlaced,
                (false, false) => Allowed::Otherwise,
            };
            counts(allowed).then(|| allow_again(db, call, RowId(row), by_person)).transpose()
        })
    }

    /// Records what the person said in the client's dialog, unless the request has its answer.
    pub fn answer_in_dialog(
        &self,
        call: &HostCall,
        ticket: &Ticket,
        choice: Choice,
        now: Time,
    ) -> Result<()> {
        let message = (choice == Choice::Deny).then(|| "The user said no.".to_owned());
        let review = Review { message, ..Review::new(choice, &call.id.host.recorded_actor()) };
        self.write(Survives::PowerLoss, |db| {
            self.expire_lapsed(db, now)?;
            let mut pending = db.prepare("SELECT 1 FROM requests WHERE id = ? AND status = 'pending'")?;
            if pending.exists([&ticket.request])? {
                requests::settle(db, &ticket.request, &review, now)
            } else {
                Ok(())
            }
        })
    }

    /// Whether an older call just like the ticket's is held, and its dialog has not opened yet.
    pub fn has_earlier_duplicate(&self, ticket: &Ticket) -> Result<bool> {
        let query = "SELECT other.id FROM requests INDEXED BY open_requests JOIN calls other ON other.id = requests.call
             JOIN calls own ON own.id = ? AND own.id > other.id
                AND (own.session_id, own.agent_id, own.fingerprint) = (other.session_id, other.agent_id, other.fingerprint)
             WHERE open";
        let duplicates: Vec<RowId> = self.read(|db| {
            db.prepare_cached(query)?.query_map([ticket.row.0], |row| row.get(0).map(RowId))?.collect()
        })?;
        duplicates
            .into_iter()
            .try_fold(false, |has_one, row| Ok(has_one || !self.waiters.any_at_dialog(row)?))
    }

    /// Whether the session has a call of one of these tools that has not finished.
    pub fn is_running(&self, session: &str, tools: &[&str]) -> Result<bool> {
        let query = "SELECT 1 FROM calls INDEXED BY calls_by_session
             WHERE session_id = ? AND tool IN (SELECT value FROM json_each(?)) AND stage IN ('judged', 'held', 'released')";
        let tools = serde_json::to_string(tools)?;
        self.read(|db| db.prepare(query)?.exists([session, &tools]))
    }
}

/// Records that the allow of the call in `row` is given a second time.
fn allow_again<'c>(db: &Connection, call: &'c HostCall, row: RowId, by_person: bool) -> Result<Recorded<'c>> {
    db.execute("UPDATE calls SET confirmed = 1 WHERE id = ?", [row.0])?;
    Ok(Recorded { row, answer: Answer::allow(call, Dispatch::default(), by_person) })
}
