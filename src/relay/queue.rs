//! The local queue, as the relay reads and answers it for people elsewhere.

use std::cell::{Ref, RefCell};

use anyhow::{Context, Result};
use askgate_authoring::Breadth;
use askgate_common::text::visible;
use askgate_gate::{Approvals, Choice, Files, Request, Review, Term, Time};
use askgate_review::{Approver, Offer, Reach};

/// In bytes. A longer one is nothing to agree to on a phone.
pub(super) const LONGEST_OFFER: usize = 2000;

pub(super) struct Queue {
    /// It acts for one person after another.
    approver: RefCell<Approver>,
}

impl Queue {
    pub fn open(files: &Files) -> Result<Self> {
        Ok(Self { approver: Approver::new(Approvals::open(files)?, files, String::new())?.into() })
    }

    pub fn approvals(&self) -> Ref<'_, Approvals> {
        Ref::map(self.approver.borrow(), |approver| &approver.approvals)
    }

    pub fn request(&self, id: &str) -> Result<Request> {
        self.approvals().to_relay(id)?.context("it is gone")
    }

    /// What an approval for the session would allow, in masked words. Empty if there can be none.
    pub fn offer(&self, request: &Request) -> Vec<String> {
        self.for_session(request).as_ref().map(words).unwrap_or_default()
    }

    /// Puts an answer in the queue, unless another came first. The call's waiter still asks the policy.
    ///
    /// A grant is only ever the one that the person read: `is_granted` is asked about the words of the offer as it is
    /// now. If the policy has changed those since, the person approved once.
    pub fn answer(
        &self,
        request: &Request,
        review: &Review,
        is_granted: impl Fn(&[String]) -> bool,
    ) -> Result<()> {
        self.approver.borrow_mut().actor.clone_from(&review.actor);
        let approver = self.approver.borrow();
        let answer = || approver.approvals.answer(request, review, Time::now()).map(drop);
        let may_grant =
            review.choice == Choice::Allow && self.request(&request.record.id)?.is_unanswered(Time::now());
        let is_agreed =
            |offer: &Offer| Some(words(offer)).is_some_and(|words| !words.is_empty() && is_granted(&words));
        match may_grant.then(|| self.for_session(request)).flatten().filter(is_agreed) {
            // Before the call is released, so that the agent's next one finds it in place.
            Some(offer) => approver
                .covering(|| approver.apply(&offer).and_then(|_| answer()))
                .map(drop)
                .or_else(|_| answer()),
            None => answer(),
        }
    }

    fn for_session(&self, request: &Request) -> Option<Offer> {
        Offer::new(&self.approver.borrow().judge, request, Reach::Grant(Term::Session), Breadth::Usual).ok()
    }
}

fn words(offer: &Offer) -> Vec<String> {
    let words: Vec<String> =
        offer.words().iter().map(|words| visible(&offer.request.context.masked(words)).into()).collect();
    if words.concat().len() > LONGEST_OFFER { Vec::new() } else { words }
}
