//! The one flow that every host's calls go through: judge, record, wait, answer.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{mem, slice, thread};

use anyhow::Result;
use askgate_analysis::Actions;
use askgate_common::names::Approvers;
use askgate_common::text;
use askgate_policy::{Decision, Effect, Explanation, Layers, Quorum, ToolKind};

use crate::call::id_start;
use crate::process::Interrupt;
use crate::store::{Admission, Answer, Earlier, Recorded, Store, Ticket, Wait};
use crate::{
    Blocked, Context, Dispatch, Files, Host, HostCall, Judge, Time, connection, context, notify, quorum,
    roughly,
};

/// How often a waiter looks for its answer.
pub const POLL: Duration = Duration::from_millis(25);
/// How often a waiter makes sure that the relay runs.
const RELAY_CHECK: Duration = Duration::from_secs(2);

/// A host's way in. It can present a call and report what became of it, and can neither judge nor approve one.
pub struct Gate {
    judge: Judge,
    relay_checked: Cell<Option<Instant>>,
}

/// How a call that its host no longer waits on has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    DeniedByHost,
    Ran,
    /// It is not known to have run.
    Dropped,
}

impl Gate {
    pub fn open(files: Files) -> Result<Self> {
        Ok(Self { judge: Judge { store: Store::open(&files.db)?, files }, relay_checked: Cell::new(None) })
    }

    /// Judges a call and records it. If the host has no rules of its own to pass to, a pass is an ask.
    pub fn admit<'c>(&self, call: &'c HostCall, now: Time) -> Result<Admission<'c>> {
        let (store, is_dialog) = (self.store(), call.call.tool.is(ToolKind::Dialog));
        if is_dialog && !call.options.has_dialog {
            let advice = Some("This app cannot show the tool's dialog; ask in plain text.".into());
            return store.refuse(call, &Decision { advice, ..Decision::because(Effect::Deny, "own_dialog") });
        }
        let (layers, mut explanation) =
            self.judge(call).or_else(|why| store.refuse(call, &unusable()).and(Err(why)))?;
        let Explanation { decision, actions, .. } = &mut explanation;
        if decision.effect == Effect::Pass && !call.id.host.runs_a_hook() && !is_dialog {
            decision.effect = Effect::Ask;
        }
        if decision.effect == Effect::Ask
            && let Some(rule) = (call.options.refuses)(&call.call, actions)
        {
            let advice = Some(format!("The client's own rule {rule} refuses it."));
            *decision = Decision { advice, ..Decision::because(Effect::Deny, "host_denied") };
        }
        let quorum = layers.quorum(&call.call, &explanation);
        if let Some(denial) = quorum::unreachable(&quorum, &self.judge.files.db)? {
            explanation.decision = denial;
        }
        if explanation.decision.effect == Effect::Ask
            && quorum.is_empty()
            && store.is_approved_in_parent(call)?
        {
            explanation.decision = Decision::because(Effect::Allow, "approved_in_shell");
        }
        let dispatch = Dispatch::of(call, &explanation, &self.judge.files)?;
        let Explanation { decision, revision, actions, .. } = &mut explanation;
        if let (Effect::Ask, Some(note)) = (decision.effect, &dispatch.note) {
            decision.advice =
                Some(decision.advice.iter().fold(note.clone(), |note, advice| format!("{note} {advice}")));
        }
        let wait = match decision.effect {
            Effect::Ask => wait_for(call, &layers, actions, quorum.clone()),
            // A call that comes again may find its request, which has all the rest.
            _ => call.options.max_wait.map(|lifetime| Wait { lifetime, context: Context::default() }),
        };
        match store.admit(call, decision, revision, dispatch, wait.as_ref(), now)? {
            Admission::Held(ticket) if decision.effect == Effect::Deny => {
                store.conclude(call, ticket, &explanation, now).map(Admission::Answered)
            }
            // Its request is from before the rule had these approvers.
            Admission::Held(ticket) if !ticket.is_new && !self.quorum(&ticket)?.includes(&quorum) => {
                self.conclude(call, ticket).map(Admission::Answered)
            }
            Admission::Held(ticket) => self.announce(&layers, ticket).map(Admission::Held),
            answered @ Admission::Answered(_) => {
                if call.id.host.runs_a_hook() {
                    // The process is about to end, and that frees a large policy faster.
                    mem::forget(layers);
                }
                Ok(answered)
            }
        }
    }

    /// For a call that comes again without its id: finds what became of it. If it was let through, it is the
    /// host that wants a person, and `may_queue` says whether the queue may answer for them.
    pub fn recall<'c>(&self, call: &'c HostCall, may_queue: bool) -> Result<Earlier<'c>> {
        let (layers, judged) = self.judge(call)?;
        let may_queue = may_queue && !call.call.tool.is(ToolKind::Dialog);
        match self.store().recall(
            call,
            wait_for(call, &layers, &judged.actions, layers.quorum(&call.call, &judged)).as_ref(),
            may_queue,
            Time::now(),
        )? {
            Earlier::Held(ticket) => self.announce(&layers, ticket).map(Earlier::Held),
            other => Ok(other),
        }
    }

    /// For a call that its host would now ask a person about: its allow once more, if it has just had one.
    pub fn confirm<'c>(&self, call: &'c HostCall) -> Result<Option<Recorded<'c>>> {
        self.store().confirm(call)
    }

    /// Whether the same policy has been enforced already on the call whose id was made from this session and time.
    pub fn has_judged(&self, call: &HostCall, session: &str, at: Time) -> Result<bool> {
        self.store().has_enforced(&id_start(session, at), &self.judge(call)?.1.revision)
    }

    /// Records the folder in which a session has started, for a host whose calls do not tell.
    pub fn start_session(&self, session: &str, root: &Path) -> Result<()> {
        self.store().start_session(session, root, Time::now())
    }

    pub fn root_of(&self, session: &str) -> Result<Option<PathBuf>> {
        self.store().root_of(session)
    }

    /// Judges and records a call, and has no say in it.
    pub fn observe(&self, call: &HostCall) -> Result<()> {
        match self.judge(call) {
            Ok((_, judged)) => self.store().observe(call, &judged.decision, Some(&judged.revision)),
            Err(why) => self.store().observe(call, &unusable(), None).and(Err(why)),
        }
    }

    /// Records a call that its host could not read.
    pub fn refuse_unreadable(&self, call: &HostCall) -> Result<()> {
        self.store().refuse(call, &Decision::because(Effect::Deny, "unreadable_call")).map(drop)
    }

    /// Blocks until the request has ended, one way or another.
    pub fn wait(&self, call: &HostCall, ticket: &Ticket, interrupt: &Interrupt) -> Result<()> {
        if self.is_pending(ticket)? {
            let (id, left) = (&ticket.request, roughly((ticket.deadline - Instant::now()).try_into()?));
            text::warn(match &self.quorum(ticket)?.approvers[..] {
                [] => format!("waiting up to {left} for `askgate approve {id}` or `askgate deny {id}`"),
                named => format!("waiting up to {left} for {} to answer {id}", Approvers::in_words(named)),
            });
        }
        self.wait_until(ticket, interrupt, || Ok(false))?;
        if interrupt.has_come() {
            self.store().cancel(ticket, &call.id.host.actor(), Time::now())?;
        }
        Ok(())
    }

    /// Waits for `condition`, and says whether it came about while the request was still pending.
    pub fn wait_until(
        &self,
        ticket: &Ticket,
        interrupt: &Interrupt,
        condition: impl Fn() -> Result<bool>,
    ) -> Result<bool> {
        while !interrupt.has_come() && self.is_pending(ticket)? {
            if condition()? {
                return Ok(true);
            }
            thread::sleep(POLL);
        }
        Ok(false)
    }

    /// One look at a request, for a host that waits on many.
    pub fn is_pending(&self, ticket: &Ticket) -> Result<bool> {
        if Instant::now() >= ticket.deadline {
            self.store().expire(ticket)?;
        }
        self.keep_relay_running();
        self.store().is_pending(ticket, Time::now())
    }

    /// The answer to a request that has ended. An approval holds only if the policy has not turned to deny.
    pub fn conclude<'c>(&self, call: &'c HostCall, ticket: Ticket) -> Result<Recorded<'c>> {
        let (layers, mut current) = self.judge(call)?;
        let needed = layers.quorum(&call.call, &current);
        if !needed.is_empty() && !self.quorum(&ticket)?.includes(&needed) {
            current.decision = quorum::denial(&needed, "approvers_changed", "they were not asked");
        } else if !needed.is_empty()
            && self.context(&ticket)?.pins != context::pins(&current.actions, &call.call.env)
        {
            current.decision = quorum::denial(
                &needed,
                "script_changed",
                "a script or the branch has changed since they were shown it",
            );
        }
        self.store().conclude(call, ticket, &current, Time::now())
    }

    /// For a call whose dialog is open although only approvers may answer it: the denial that closes the dialog.
    pub fn keep_from_dialog<'c>(&self, call: &'c HostCall, ticket: Ticket) -> Result<Admission<'c>> {
        let (layers, mut current) = self.judge(call)?;
        let needed = layers.quorum(&call.call, &current);
        if needed.is_empty() || !self.is_pending(&ticket)? {
            return Ok(Admission::Held(ticket));
        }
        current.decision = quorum::denial(&needed, "needs_approvers", "the client's dialog cannot give that");
        self.store().conclude(call, ticket, &current, Time::now()).map(Admission::Answered)
    }

    /// Whose approval the request was made for.
    pub fn quorum(&self, ticket: &Ticket) -> Result<Quorum> {
        Ok(self.context(ticket)?.quorum)
    }

    fn context(&self, ticket: &Ticket) -> Result<Context> {
        Ok(self.store().request(&ticket.request)?.map(|request| request.context).unwrap_or_default())
    }

    /// Hands the answer to `send`, and once that has worked records it as written back.
    pub fn deliver<T>(&self, recorded: Recorded, send: impl FnOnce(Answer) -> Result<T>) -> Result<T> {
        self.store().deliver(recorded, send)
    }

    /// Records that a call has run, and what the sandbox refused it.
    pub fn finish(&self, call: &HostCall, blocked: &[Blocked]) -> Result<()> {
        self.store().finish(call, blocked, Time::now())
    }

    /// Records that a call which was allowed to run confined found no sandbox, and was stopped.
    pub fn stop_unconfined(&self, tool_use_id: &str) -> Result<()> {
        self.store().stop_unconfined(tool_use_id)
    }

    /// Closes the calls of one agent's turn that have not finished, or with no `turn` those of the whole session,
    /// whose grants end with it.
    pub fn abandon(&self, host: Host, session: &str, turn: Option<(&str, &[String])>) -> Result<()> {
        if turn.is_none() {
            self.store().end_grants(session, Time::now())?;
        }
        self.store().abandon(host, session, turn, Time::now())
    }

    /// Brings the record in line with a host that replays its history, whichever process queued the call.
    pub fn close(&self, call: &HostCall, how: Closed) -> Result<()> {
        let id = &call.id;
        match (self.store().is_finished(id)?, how) {
            (None, Closed::DeniedByHost) => {
                self.store().refuse(call, &Decision::because(Effect::Deny, "host_denied")).map(drop)
            }
            (None | Some(true), _) => Ok(()),
            (Some(false), _) => {
                if how == Closed::Ran {
                    self.finish(call, &[])?;
                }
                self.abandon(id.host, &id.session, Some((&id.agent, slice::from_ref(&id.tool_use_id))))
            }
        }
    }

    /// Whether somebody would hear of a request in the queue: by a notifier, an inbox or a follower.
    pub fn is_watched(&self, call: &HostCall) -> Result<bool> {
        Ok(self.store().is_watched()? || has_notifier(&self.judge.layers(&call.call.env)?))
    }

    /// Whether an older call just like the ticket's is held, and has not been recalled yet.
    pub fn is_behind_a_twin(&self, ticket: &Ticket) -> Result<bool> {
        self.store().is_behind_a_twin(ticket)
    }

    /// Whether the call has gone ahead without this waiter.
    pub fn is_overtaken(&self, ticket: &Ticket) -> Result<bool> {
        self.store().is_overtaken(ticket)
    }

    /// Whether the session has a call of one of these tools that has not finished.
    pub fn is_running(&self, session: &str, tools: &[&str]) -> Result<bool> {
        self.store().is_running(session, tools)
    }

    /// Whether a process should be started to run [`Self::maintain`], which no call should have to wait for.
    pub fn needs_maintenance(&self) -> bool {
        self.store().needs_maintenance()
    }

    pub fn maintain(&self) -> Result<()> {
        // A pipe has been read already, by the process that started this one.
        let files = Files { policy_may_be_pipe: false, ..self.judge.files.clone() };
        self.store().maintain(|| Ok(files.load_user_policy()?.document.retention))
    }

    fn store(&self) -> &Store {
        &self.judge.store
    }

    fn judge(&self, HostCall { id, call, options }: &HostCall) -> Result<(Layers, Explanation)> {
        let mut layers = self.judge.layers(&call.env)?;
        layers.host_decides = options.decides;
        layers.host_sandbox = options.sandbox.map(|sandbox| sandbox.prove);
        let explanation = self.judge.judge_with_grants(&layers, call, Some(&id.session))?;
        Ok((layers, explanation))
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

    fn announce(&self, layers: &Layers, ticket: Ticket) -> Result<Ticket> {
        self.keep_relay_running();
        if ticket.is_new
            && has_notifier(layers)
            && let Some(request) = self.store().request(&ticket.request)?
        {
            notify::announce(layers, &request, &self.judge.files);
        }
        Ok(ticket)
    }
}

fn unusable() -> Decision {
    Decision::because(Effect::Deny, "policy_unusable")
}

/// `None` if nobody can answer.
fn wait_for(call: &HostCall, layers: &Layers, actions: &Actions, quorum: Quorum) -> Option<Wait> {
    let lifetime = call.options.max_wait?.min(layers.lifetime(&call.call, actions));
    Some(Wait { lifetime, context: Context::of(call, layers, actions, quorum) })
}

fn has_notifier(layers: &Layers) -> bool {
    layers.notifiers().any(|notifier| !notifier.command.is_empty())
}
