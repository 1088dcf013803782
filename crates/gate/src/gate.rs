//! The one flow that every host's calls go through: judge, record, wait, answer.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::Result;
use askgate_common::names::Approvers;
use askgate_common::text;
use askgate_policy::{Confinement, Decision, Effect, Layers, Placement};

use crate::confine::Entry;
use crate::judge::Judged;
use crate::process::Interrupt;
use crate::saving::{self, Saving};
use crate::store::{Admission, Answer, Outdated, Recorded, Store, Ticket, Wait};
use crate::{
    Adapter, Context, Dialog, Dispatch, Files, HostCall, Judge, Report, Time, connection, notify, roughly,
};

/// How often a waiter looks for its answer.
pub const POLL: Duration = Duration::from_millis(25);
/// How often a waiter makes sure that the relay runs.
const RELAY_CHECK: Duration = Duration::from_secs(2);

/// A host's way in. A host can present a call and report what became of it, and can neither judge nor approve one.
pub struct Gate {
    pub(crate) judge: Judge,
    relay_checked: Cell<Option<Instant>>,
}

impl Gate {
    pub fn open(files: Files) -> Result<Self> {
        Ok(Self { judge: Judge { store: Store::open(&files.db)?, files }, relay_checked: Cell::new(None) })
    }

    /// Judges a call and records it. The call then has its answer, or is held for a person.
    pub fn present<'c>(&self, call: &'c HostCall, adapter: &dyn Adapter, now: Time) -> Result<Admission<'c>> {
        let prepared = || {
            self.judge_and_prepare(call, adapter).or_else(|why| {
                self.store().refuse(call, &Decision::because(Effect::Deny, "policy_unusable")).and(Err(why))
            })
        };
        let mut judged = prepared()?;
        loop {
            let mut admission = self.admit(call, &judged, adapter, now)?;
            match (judged.saving.take(), &mut admission) {
                (Some(saving), Ok(Admission::Answered(recorded))) if !recorded.is_denial() => {
                    self.store().note_saving(recorded, &saving, call)?
                }
                // A held call is saved again when it is about to run.
                (Some(saving), Ok(Admission::Held(ticket))) => {
                    saving.cancel(&self.judge.files);
                    ticket.saving = Some(saving.into());
                }
                (Some(saving), _) => saving.cancel(&self.judge.files),
                (None, _) => {}
            }
            judged = match admission {
                Ok(admission) => {
                    if call.id.host.runs_a_hook {
                        // Exiting frees a large policy faster than dropping it.
                        mem::forget(judged);
                    }
                    return Ok(admission);
                }
                Err(Outdated::Rules) => prepared()?,
                Err(Outdated::Id(reuse)) => {
                    judged.records.reused_id = Some(reuse);
                    self.judge.judge_again(call, adapter, judged)?
                }
            };
        }
    }

    /// Blocks until a held call has its answer.
    pub fn wait<'c>(
        &self,
        call: &'c HostCall,
        ticket: Ticket,
        interrupt: &Interrupt,
    ) -> Result<Recorded<'c>> {
        self.wait_for_end(call, &ticket, interrupt, || Ok(false))?;
        self.conclude(call, ticket)
    }

    /// Looks at a held call once, for a host that waits on many.
    pub fn poll<'c>(&self, call: &'c HostCall, ticket: Ticket) -> Result<Admission<'c>> {
        if self.is_pending(&ticket)? {
            Ok(Admission::Held(ticket))
        } else {
            self.conclude(call, ticket).map(Admission::Answered)
        }
    }

    /// Hands the answer to `send`, and once that has worked records it as written back.
    pub fn deliver<T>(&self, recorded: Recorded, send: impl FnOnce(Answer) -> Result<T>) -> Result<T> {
        self.store().deliver(recorded, send)
    }

    /// Records what the host says has become of a call or a session.
    pub fn report(&self, report: Report) -> Result<()> {
        report.record(self.store(), &self.judge.files, Time::now())
    }

    /// The folder in which a session started, if its host has reported that.
    pub fn root_of(&self, session: &str) -> Result<Option<PathBuf>> {
        self.store().root_of(session)
    }

    /// The steps for a host that asks about calls by itself too.
    pub fn dialog(&self) -> Dialog<'_> {
        Dialog { gate: self }
    }

    /// Whether a process should be started to run [`Self::maintain`], which no call should have to wait for.
    pub fn needs_maintenance(&self) -> bool {
        self.store().needs_maintenance()
    }

    pub fn maintain(&self) -> Result<()> {
        // A pipe has been read already, by the process that started this one.
        let files = Files { policy_may_be_pipe: false, ..self.judge.files.clone() };
        let kept = self.store().maintain(|| Ok(files.load_user_policy()?.document.retention));
        // The default limits could remove what a policy that cannot be read would keep.
        if files.undo_settings().is_ok() {
            saving::with_store(
                &files,
                |store| if store.is_due_for_pruning()? { store.prune() } else { Ok(()) },
            );
        }
        kept
    }

    /// Judges a call, saves the files that it may change, and searches for those that its sandbox must close. If
    /// either fails, the call is judged again with that in view.
    fn judge_and_prepare(&self, presented: &HostCall, adapter: &dyn Adapter) -> Result<Judged> {
        let mut judged = self.judge.judge(presented, adapter)?;
        let mut saving = Saving::begin(presented, &judged.layers, &judged.verdict, None, &self.judge.files);
        if let Some(why) = saving.as_ref().and_then(Saving::failure) {
            judged.records.saving_failure = Some(why.to_owned());
            judged = self.judge.judge_again(presented, adapter, judged)?;
        }
        let tree = saving.as_mut().and_then(Saving::take_tree);
        let mut entry = Entry::prepare(presented, &judged, adapter, &self.judge.files, tree.as_ref())?;
        if let Confinement::Available(sandbox) = &mut judged.facts.confinement
            && entry.as_ref().is_some_and(|entry| !entry.is_search_complete)
        {
            sandbox.is_search_complete = false;
            judged = self.judge.judge_again(presented, adapter, judged)?;
            entry = entry.filter(|_| matches!(judged.verdict.placement(), Some(Placement::Inside { .. })));
        }
        Ok(Judged { saving, entry, ..judged })
    }

    /// Records a verdict, and tells people of a call that is held.
    fn admit<'c>(
        &self,
        call: &'c HostCall,
        judged: &Judged,
        adapter: &dyn Adapter,
        now: Time,
    ) -> Result<Result<Admission<'c>, Outdated>> {
        let verdict = &judged.verdict;
        if call.options.is_observed {
            return self.store().observe(call, verdict).map(Ok);
        }
        let dispatch = Dispatch::of(call, judged, adapter, &self.judge.files)?;
        let wait = match verdict.effect() {
            Effect::Ask => Wait::of(call, judged, adapter),
            // A retried call may find its request, which has its own context and expiry.
            _ => call.options.max_wait.map(|lifetime| Wait { lifetime, context: Context::default() }),
        };
        let has_new_rules = || self.judge.has_new_rules(judged, call);
        Ok(match self.store().admit(call, judged, dispatch, wait.as_ref(), has_new_rules, now)? {
            // If a retried call is now denied or needs more approvers, its request ends.
            Ok(Admission::Held(ticket))
                if verdict.effect() == Effect::Deny || !ticket.context.quorum.includes(verdict.quorum()) =>
            {
                Ok(Admission::Answered(self.conclude(call, ticket)?))
            }
            Ok(Admission::Held(ticket)) => Ok(Admission::Held(self.announce(&judged.layers, ticket)?)),
            other => other,
        })
    }

    /// Says how to answer the request, and blocks until it has ended. Returns true if `stops` came about first.
    pub(crate) fn wait_for_end(
        &self,
        call: &HostCall,
        ticket: &Ticket,
        interrupt: &Interrupt,
        stops: impl FnMut() -> Result<bool>,
    ) -> Result<bool> {
        if self.is_pending(ticket)? {
            let (id, left) = (&ticket.request, roughly((ticket.deadline - Instant::now()).try_into()?));
            text::warn(match &ticket.context.quorum.approvers[..] {
                [] => format!("waiting up to {left} for `askgate approve {id}` or `askgate deny {id}`"),
                named => format!("waiting up to {left} for {} to answer {id}", Approvers::in_words(named)),
            });
        }
        let has_stopped = self.wait_until(ticket, interrupt, stops)?;
        if interrupt.is_raised() {
            self.store().cancel(ticket, &call.id.host.recorded_actor(), Time::now())?;
        }
        Ok(has_stopped)
    }

    /// Waits for `condition`, and says whether it came about while the request was still pending.
    pub(crate) fn wait_until(
        &self,
        ticket: &Ticket,
        interrupt: &Interrupt,
        mut condition: impl FnMut() -> Result<bool>,
    ) -> Result<bool> {
        while !interrupt.is_raised() && self.is_pending(ticket)? {
            if condition()? {
                return Ok(true);
            }
            thread::sleep(POLL);
        }
        Ok(false)
    }

    pub(crate) fn is_pending(&self, ticket: &Ticket) -> Result<bool> {
        if Instant::now() >= ticket.deadline {
            self.store().expire(ticket, Time::now())?;
        }
        self.keep_relay_running();
        self.store().is_pending(ticket, Time::now())
    }

    /// Takes the answer to a request. The call is judged again first, since an approval overturns no deny.
    pub(crate) fn conclude<'c>(&self, presented: &'c HostCall, ticket: Ticket) -> Result<Recorded<'c>> {
        let HostCall { id, call, .. } = presented;
        let layers = self.judge.layers(&call.env)?;
        let verdict = self.judge.verdict(&layers, call, Some(&id.session), &ticket.context.host)?;
        let mut denial =
            ticket.context.denial(&verdict, &call.env).or_else(|| ticket.dispatch.missing_ticket());
        if denial.is_none() && self.store().is_approved(&ticket)? {
            let saving = Saving::begin(
                presented,
                &layers,
                &verdict,
                self.store().undo_id(&ticket)?,
                &self.judge.files,
            );
            denial = ticket.context.broken_promise(saving.as_ref(), verdict.actions());
            match saving {
                Some(saving) if denial.is_some() => saving.cancel(&self.judge.files),
                Some(saving) => self.store().note_saving(&ticket, &saving, presented)?,
                None => {}
            }
        }
        self.store().conclude(presented, ticket, denial.as_ref(), verdict.revision(), Time::now())
    }

    /// Tells the relay, the desktop and the notifiers of a request, if it is new.
    pub(crate) fn announce(&self, layers: &Layers, ticket: Ticket) -> Result<Ticket> {
        self.keep_relay_running();
        if ticket.is_new
            && let Some(request) = self.store().request(&ticket.request)?
        {
            notify::announce(layers, &request, &self.judge.files);
        }
        Ok(ticket)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.judge.store
    }

    /// A failure is reported once, and changes nothing else.
    fn keep_relay_running(&self) {
        let last = self.relay_checked.get();
        if last.is_none_or(|last| last.elapsed() > RELAY_CHECK) {
            self.relay_checked.set(Some(Instant::now()));
            if let (Err(why), None) = (connection::ensure_relay(&self.judge.files, self.store()), last) {
                text::warn(format!("{why:#}"));
            }
        }
    }
}
