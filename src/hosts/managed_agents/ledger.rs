//! What a session's events say that each of its calls needs. It does no I/O.

use std::collections::{BTreeMap, HashMap};

use anyhow::anyhow;

use super::event::{Event, Permission, Proposal};
use crate::store::{Choice, Ticket};

/// The reply that the session waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// The platform runs the call once it is confirmed.
    Confirmation,
    /// The app runs the call once it is confirmed.
    ConfirmationAndResult,
    Result,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Needs(Need),
    /// The session does not wait for the call, though it may come to.
    Dormant,
    DeniedByServer,
    Ran,
    /// It has its answer, and is not known to have run.
    Dropped,
}

/// What this process has done about a call.
#[derive(Debug, Default)]
pub(super) enum Progress {
    #[default]
    Untouched,
    Held(Ticket),
    Replied(Need),
    HandedOver,
}

/// A call that the session has not been seen to close.
#[derive(Debug)]
pub(super) struct Open {
    pub proposal: Proposal,
    pub progress: Progress,
    /// An event has borne on it since it was last attended to.
    has_news: bool,
}

/// What the events have said of one id. It is kept for good, since any event may be replayed.
#[derive(Debug, Default)]
struct Facts {
    /// Its rank among all the ids seen.
    order: usize,
    is_proposed: bool,
    is_awaited: bool,
    confirmation: Option<Choice>,
    /// Set once it has a result.
    failed: Option<bool>,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    facts: HashMap<String, Facts>,
    /// By order.
    open: BTreeMap<usize, Open>,
    has_lost_a_line: bool,
}

impl Ledger {
    pub fn note(&mut self, event: Event) {
        match event {
            Event::Call(proposal) => self.propose(proposal),
            // The first confirmation is the one that counts.
            Event::Confirmation { call, choice } => _ = self.touch(&call).confirmation.get_or_insert(choice),
            Event::Result { call, is_error } => _ = self.touch(&call).failed.get_or_insert(is_error),
            Event::Waiting(calls) => calls.into_iter().for_each(|call| self.await_call(call)),
            Event::TurnEnded { id, thread } => self.end_turn(id, thread),
            Event::Lost => self.has_lost_a_line = true,
            Event::Irrelevant => {}
        }
    }

    /// Hands `attend` each call that has news or waits on the queue, oldest first, and forgets the closed ones.
    pub fn review<E>(
        &mut self,
        mut attend: impl FnMut(&mut Open, Standing) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut closed = Vec::new();
        for (order, open) in &mut self.open {
            if std::mem::take(&mut open.has_news) || matches!(open.progress, Progress::Held(_)) {
                let standing = self.facts[&open.proposal.id].standing(open);
                attend(open, standing)?;
                if !matches!(standing, Standing::Needs(_) | Standing::Dormant) {
                    closed.push(*order);
                }
            }
        }
        closed.iter().for_each(|order| _ = self.open.remove(order));
        Ok(())
    }

    pub fn has_requests(&self) -> bool {
        self.open.values().any(|open| matches!(open.progress, Progress::Held(_)))
    }

    fn touch(&mut self, id: &str) -> &mut Facts {
        let order = self.facts.len();
        let facts = self.facts.entry(id.to_owned()).or_insert(Facts { order, ..Facts::default() });
        if let Some(open) = self.open.get_mut(&facts.order) {
            open.has_news = true;
        }
        facts
    }

    fn propose(&mut self, proposal: Proposal) {
        let facts = self.touch(&proposal.id);
        // Without a permission, the server may have refused the call: it counts once an idle event lists it.
        facts.is_awaited |= proposal.permission.is_some();
        let (order, is_replay) = (facts.order, std::mem::replace(&mut facts.is_proposed, true));
        match self.open.get_mut(&order) {
            // The reply may have been lost with the connection.
            Some(open @ Open { progress: Progress::Replied(_), .. }) => {
                (open.proposal, open.progress) = (proposal, Progress::Untouched);
            }
            Some(open) if open.proposal.content.is_err() => open.proposal = proposal,
            None if !is_replay => {
                self.open.insert(order, Open { proposal, progress: Progress::Untouched, has_news: true });
            }
            Some(_) | None => {}
        }
    }

    fn await_call(&mut self, id: String) {
        let facts = self.touch(&id);
        facts.is_awaited = true;
        if !facts.is_proposed && self.has_lost_a_line {
            // Its kind is not known either, and a confirmation is the reply that fits the most kinds.
            let content = Err(anyhow!("the call {id} was in a line that could not be read"));
            self.propose(Proposal { id, thread: None, is_custom: false, permission: None, content });
        }
    }

    fn end_turn(&mut self, id: Option<String>, thread: Option<String>) {
        // A replayed end of an old turn says nothing about the calls that were made after it.
        let order = id.map_or(usize::MAX, |id| self.touch(&id).order);
        for (_, open) in self.open.range_mut(..order) {
            if (thread.is_none() || thread == open.proposal.thread)
                && let Some(facts) = self.facts.get_mut(&open.proposal.id)
            {
                (facts.is_awaited, open.has_news) = (false, true);
            }
        }
    }
}

impl Facts {
    fn standing(&self, Open { proposal, progress, .. }: &Open) -> Standing {
        let Proposal { is_custom, permission, .. } = *proposal;
        match (permission, self.confirmation, self.failed) {
            (Some(Permission::Deny), ..) => Standing::DeniedByServer,
            (_, Some(Choice::Deny), _) => Standing::Dropped,
            (Some(Permission::Allow), ..) | (_, Some(Choice::Allow), _) if !is_custom => Standing::Ran,
            // An error result is also how a call is refused.
            (.., Some(true)) if !matches!(progress, Progress::HandedOver) => Standing::Dropped,
            (.., Some(_)) => Standing::Ran,
            _ if !self.is_awaited => Standing::Dormant,
            _ if !is_custom => Standing::Needs(Need::Confirmation),
            (Some(Permission::Ask), None, _) => Standing::Needs(Need::ConfirmationAndResult),
            _ => Standing::Needs(Need::Result),
        }
    }
}
