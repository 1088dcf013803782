//! The one flow that every host's calls go through: check, judge, record, wait, answer.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::actions::{Actions, Scene};
use crate::call::Call;
use crate::files::Files;
use crate::policy::{Decision, Effect, Judgement, Layers};
use crate::process::Interrupt;
use crate::store::{
    Admission, Answer, Choice, Prior, Reply, Request, RequestRecord, Settled, Store, Terms, Ticket,
};
use crate::time::{Lifetime, Time, roughly};
use crate::{notify, process, schemas, text};

/// How often a waiter looks for its answer.
pub(crate) const POLL: Duration = Duration::from_millis(25);
const POLICY_FAULT: &str = "policy_unusable";

pub(crate) struct Gate {
    files: Files,
    pub store: Store,
}

/// Who can answer an ask, and for how long the host will wait for them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    /// `None` if nobody can answer.
    pub max_wait: Option<Lifetime>,
    /// The client process behind the call, if there is one.
    pub client_pid: Option<i32>,
}

impl Gate {
    pub fn open(files: Files) -> Result<Self> {
        Ok(Self { store: Store::open(&files.db)?, files })
    }

    /// A gate for judging alone, which leaves no trace.
    pub fn for_reading(files: Files) -> Result<Self> {
        Ok(Self { store: Store::open_or_empty(&files.db)?, files })
    }

    /// Read anew for every decision, so that an edit applies at once.
    pub fn layers(&self, scene: &Scene) -> Result<Layers> {
        Layers::load(&self.files, scene, |digest| self.store.is_trusted(&scene.repository(), digest))
    }

    pub fn judge(&self, layers: &Layers, call: &Call) -> Result<Judgement> {
        let refused = |reason_code, advice| {
            let decision = Decision { advice: Some(advice), ..Decision::because(Effect::Deny, reason_code) };
            Ok(Judgement { decision, stamp: layers.stamp().clone(), actions: Actions::default() })
        };
        let name = &call.tool.name;
        if call.tool.built_in.is_none() {
            match self.store.schema(name)? {
                Some(schema) => {
                    let broken = || {
                        format!(
                            "the stored schema of {name} is broken; replace it with `askgate schemas add`"
                        )
                    };
                    if let Some(faults) = schemas::faults(&schema, &call.input).with_context(broken)? {
                        return refused("schema_invalid", faults);
                    }
                }
                None if call.tool.external && layers.requires_schema() => {
                    return refused(
                        "schema_missing",
                        "The user must first run `askgate schemas sync`.".into(),
                    );
                }
                None => {}
            }
        }
        let mut judgement = layers.judge(call);
        if call.tool.is_dialog()
            && (judgement.decision.effect != Effect::Deny || judgement.decision.rule_id.is_none())
        {
            judgement.decision = Decision::because(Effect::Pass, "own_dialog");
        }
        Ok(judgement)
    }

    /// Judges a call and records it. If the host has no rules of its own to pass to, a pass is an ask.
    pub fn admit(&self, call: &Call, patience: Patience) -> Result<Admission> {
        let (layers, mut judgement) = self.judge_or_record_fault(call)?;
        let Judgement { decision, stamp, .. } = &mut judgement;
        if decision.effect == Effect::Pass && !call.host.has_own_rules() && !call.tool.is_dialog() {
            decision.effect = Effect::Ask;
        }
        match self.store.admit(call, decision, stamp, terms(&layers, patience), Time::now())? {
            Admission::Held(ticket) if decision.effect == Effect::Deny => {
                self.store.conclude(ticket, &judgement, false, Time::now()).map(Admission::Answered)
            }
            Admission::Held(ticket) => self.announce(&layers, ticket).map(Admission::Held),
            answered @ Admission::Answered(_) => Ok(answered),
        }
    }

    /// For a call that comes again without its id: finds what became of it, and queues it if `may_queue`.
    pub fn recall(&self, call: &Call, patience: Patience, may_queue: bool) -> Result<Prior> {
        let layers = self.layers(&call.scene)?;
        match self.store.recall(call, terms(&layers, patience), may_queue, Time::now())? {
            Prior::Held(ticket) => self.announce(&layers, ticket).map(Prior::Held),
            other => Ok(other),
        }
    }

    /// Judges and records a call, and has no say in it.
    pub fn observe(&self, call: &Call) -> Result<()> {
        match self.layers(&call.scene).and_then(|layers| self.judge(&layers, call)) {
            Ok(judgement) => {
                self.store.observe(call, &judgement.decision, Some(&judgement.stamp), Time::now())
            }
            Err(why) => self
                .store
                .observe(call, &Decision::because(Effect::Deny, POLICY_FAULT), None, Time::now())
                .and(Err(why)),
        }
    }

    /// Blocks until the request has ended, one way or another.
    pub fn wait(&self, call: &Call, ticket: &Ticket, interrupt: &Interrupt) -> Result<()> {
        if self.is_pending(ticket)? {
            let (id, left) = (&ticket.request, roughly((ticket.deadline - Instant::now()).try_into()?));
            text::warn(format!("waiting up to {left} for `askgate approve {id}` or `askgate deny {id}`"));
        }
        loop {
            if interrupt.has_come() {
                return self.store.cancel(ticket, &call.host.actor(), Time::now());
            }
            if !self.is_pending(ticket)? {
                return Ok(());
            }
            thread::sleep(POLL);
        }
    }

    /// One look at a request, for a host that waits on many.
    pub fn is_pending(&self, ticket: &Ticket) -> Result<bool> {
        if Instant::now() >= ticket.deadline {
            self.store.expire(ticket)?;
        }
        self.store.is_pending(ticket, Time::now())
    }

    /// The answer to a request that has ended. An approval holds only if the policy has not turned to deny.
    pub fn conclude(&self, call: &Call, ticket: Ticket, may_allow: bool) -> Result<Answer> {
        let current = self.judge(&self.layers(&call.scene)?, call)?;
        self.store.conclude(ticket, &current, may_allow, Time::now())
    }

    fn judge_or_record_fault(&self, call: &Call) -> Result<(Layers, Judgement)> {
        let judged = self
            .layers(&call.scene)
            .and_then(|layers| self.judge(&layers, call).map(|judgement| (layers, judgement)));
        judged.or_else(|why| self.store.refuse(call, POLICY_FAULT, Time::now()).and(Err(why)))
    }

    fn announce(&self, layers: &Layers, ticket: Ticket) -> Result<Ticket> {
        if ticket.is_new && layers.notify.iter().any(|command| !command.is_empty()) {
            notify::announce(&layers.notify, &self.store.request(&ticket.request, Time::now())?.record);
        }
        Ok(ticket)
    }
}

/// Gives a person's answer to a request, unless this process is the very agent that asked.
pub(crate) fn answer(store: &Store, request: &Request, reply: &Reply) -> Result<Settled> {
    let RequestRecord { id, session_id, .. } = &request.record;
    if reply.choice == Choice::Allow && process::belongs_to(session_id, request.client_pid) {
        bail!("a session cannot approve its own request; approve {id} from another terminal");
    }
    store.settle(request, reply, Time::now())
}

fn terms(layers: &Layers, patience: Patience) -> Terms {
    Terms {
        lifetime: patience.max_wait.map(|longest| longest.min(layers.lifetime())),
        client_pid: patience.client_pid,
    }
}
