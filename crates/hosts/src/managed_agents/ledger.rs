//! What a session's events say that each of its calls needs. It does no I/O.

use std::collections::{BTreeMap, HashMap};

use anyhow::anyhow;
use askgate_gate::{Choice, Closed, Ticket};

use super::event::{Event, Permission, ToolUse};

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
pub(super) enum CallState {
    Needs(Need),
    /// The session does not wait for the call, though it may come to.
    Dormant,
    Closed(Closed),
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
    pub tool_use: ToolUse,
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
            Event::Call(tool_use) => self.propose(tool_use),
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
        mut attend: impl FnMut(&mut Open, CallState) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut closed = Vec::new();
        for (order, open) in &mut self.open {
            if std::mem::take(&mut open.has_news) || matches!(open.progress, Progress::Held(_)) {
                let state = self.facts[&open.tool_use.id].state(open);
                attend(open, state)?;
                if matches!(state, CallState::Closed(_)) {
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

    fn propose(&mut self, tool_use: ToolUse) {
        let facts = self.touch(&tool_use.id);
        // Without a permission, the server may have refused the call: it counts once an idle event lists it.
        facts.is_awaited |= tool_use.permission.is_some();
        let (order, is_replay) = (facts.order, std::mem::replace(&mut facts.is_proposed, true));
        match self.open.get_mut(&order) {
            // The reply may have been lost with the connection.
            Some(open @ Open { progress: Progress::Replied(_), .. }) => {
                (open.tool_use, open.progress) = (tool_use, Progress::Untouched);
            }
            Some(open) if open.tool_use.content.is_err() => open.tool_use = tool_use,
            None if !is_replay => {
                self.open.insert(order, Open { tool_use, progress: Progress::Untouched, has_news: true });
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
            self.propose(ToolUse { id, thread: None, is_custom: false, permission: None, content });
        }
    }

    fn end_turn(&mut self, id: Option<String>, thread: Option<String>) {
        // A replayed end of an old turn says nothing about the calls that were made after it.
        let order = id.map_or(usize::MAX, |id| self.touch(&id).order);
        for (_, open) in self.open.range_mut(..order) {
            if (thread.is_none() || thread == open.tool_use.thread)
                && let Some(facts) = self.facts.get_mut(&open.tool_use.id)
            {
                (facts.is_awaited, open.has_news) = (false, true);
            }
        }
    }
}

impl Facts {
    fn state(&self, Open { tool_use, progress, .. }: &Open) -> CallState {
        let ToolUse { is_custom, permission, .. } = *tool_use;
        match (permission, self.confirmation, self.failed) {
            (Some(Permission::Deny), ..) => CallState::Closed(Closed::DeniedByHost),
            (_, Some(Choice::Deny), _) => CallState::Closed(Closed::Dropped),
            (Some(Permission::Allow), ..) | (_, Some(Choice::Allow), _) if !is_custom => {
                CallState::Closed(Closed::Ran)
            }
            // An error result is also how a call is refused.
            (.., Some(true)) if !matches!(progress, Progress::HandedOver) => {
                CallState::Closed(Closed::Dropped)
            }
            (.., Some(_)) => CallState::Closed(Closed::Ran),
            _ if !self.is_awaited => CallState::Dormant,
            _ if !is_custom => CallState::Needs(Need::Confirmation),
            (Some(Permission::Ask), None, _) => CallState::Needs(Need::ConfirmationAndResult),
            _ => CallState::Needs(Need::Result),
        }
    }
}
