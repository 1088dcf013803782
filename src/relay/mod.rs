//! `askgate relay`: copies this machine's requests to its server, and brings the decisions back.
//!
//! One relay serves a database. Whoever waits on a request starts it if need be, and it ends when it has nothing
//! to do. It keeps no state of its own: every step can be repeated, so a new relay carries on for a killed one.

mod client;
mod copy;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use askgate_authoring::Breadth;
use askgate_gate::{Approvals, Choice, Connection, Files, Progress, Request, Review, Status, Term, Time};
use askgate_server::PublicKey;
use askgate_server::protocol::{self, Decision, Outcome, Run, WEB_ACTOR};
use client::Revoked;
pub(crate) use client::{Client, block_on, use_ring};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, timeout};

use askgate_review::{Approver, Offer, Reach};

/// How often the local queue is looked at.
const POLL: Duration = Duration::from_millis(100);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// How long the relay stays for a request that has ended, to see its call finish and to tell the server.
const LINGER: Duration = Duration::from_secs(15 * 60);

pub(crate) fn run(files: &Files) -> Result<()> {
    while let Some(connection) = Connection::read(&files.db)? {
        let approver = Approver::new(Approvals::open(files)?, files, String::new())?;
        // A request may have come just as the last round ended, and its waiter have found the claim still held.
        if approver.approvals.pending_ids(Time::now())?.is_empty() || !approver.approvals.claim_relay() {
            break;
        }
        let (client, followed) = (Client::new(&connection.route)?, RefCell::default());
        let relay = Rc::new(Relay { approver: RefCell::new(approver), client, connection, followed });
        block_on(LocalSet::new().run_until(relay.serve(files)))??;
    }
    Ok(())
}

struct Relay {
    /// It acts for one person after another.
    approver: RefCell<Approver>,
    client: Client,
    connection: Connection,
    /// The requests that have a task.
    followed: RefCell<HashSet<String>>,
}

impl Relay {
    /// Serves until no request is left, or the connection changes.
    async fn serve(self: &Rc<Self>, files: &Files) -> Result<()> {
        spawn_local(Rc::clone(self).catch_up());
        while Connection::read(&files.db)?.as_ref() == Some(&self.connection) {
            let pending = self.approver.borrow().approvals.pending_ids(Time::now())?;
            pending.into_iter().for_each(|id| self.start(id));
            if self.followed.borrow().is_empty() {
                break;
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    /// Mends what the server has wrong of earlier requests, as it may after an outage or a killed relay.
    async fn catch_up(self: Rc<Self>) {
        for known in retried(async || self.client.requests().await).await {
            if self.progress(&known.id).is_ok_and(|progress| outcome(&progress) != known.outcome) {
                self.start(known.id);
            }
        }
    }

    fn start(self: &Rc<Self>, id: String) {
        if self.followed.borrow_mut().insert(id.clone()) {
            let relay = Rc::clone(self);
            spawn_local(async move {
                // If that fails, the request is still in the local queue, and the next look finds it again.
                if relay.follow(&id).await.is_err() {
                    sleep(LONGEST_PAUSE).await;
                }
                relay.followed.borrow_mut().remove(&id);
            });
        }
    }

    /// Takes one request from pending to its call's end.
    async fn follow(&self, id: &str) -> Result<()> {
        let request = self.approver.borrow().approvals.to_relay(id)?.context("it is gone")?;
        if request.context.quorum.server_other_than(&self.connection.route.url).is_some() {
            // It was held for the server that this machine was connected to before.
            return self.until(id, |progress| progress.status != Status::Pending).await;
        }
        // Only the server can approve such a call, so it ends as soon as the server cannot.
        let needs_approvers = !request.context.quorum.is_empty();
        if needs_approvers && copy::submission(&request, Vec::new())?.call.detail.input.is_none() {
            let advice =
                "Its approvers cannot be shown all of it. Make it smaller, and keep credentials out of it.";
            self.deny(&request, "cannot_be_shown", advice)?;
        }
        let fetch = async || match self.fetch_decision(&request).await {
            Err(why) if needs_approvers && why.is::<Revoked>() => Ok(None),
            fetched => fetched.map(Some),
        };
        tokio::select! { biased;
            ended = self.until(id, |progress| progress.status != Status::Pending) => ended?,
            decision = retried(fetch) => match decision {
                Some(decision) => self.apply(&request, decision)?,
                None => {
                    let advice = "The server has revoked this machine's token, so no approver can be asked.";
                    return self.deny(&request, "machine_revoked", advice);
                }
            },
        }
        timeout(LINGER, self.report(&request)).await?
    }

    fn deny(&self, request: &Request, reason_code: &str, advice: &str) -> Result<()> {
        let review = Review {
            message: Some(advice.into()),
            reason_code: Some(reason_code.into()),
            ..Review::new(Choice::Deny, "askgate:policy")
        };
        self.approver.borrow().approvals.answer(request, &review, Time::now()).map(drop)
    }

    async fn fetch_decision(&self, request: &Request) -> Result<Decision> {
        let id = &request.record.id;
        let offer = self.offer(request).map(|offer| copy::offer(&offer)).unwrap_or_default();
        let digest = self.client.submit(id, &copy::submission(request, offer)?).await?;
        // Somebody would hear of a request now, so one that cannot have a dialog too stays in the queue.
        self.approver.borrow().approvals.watch()?;
        let signed = self.client.decision(id).await?;
        signed
            .verify(&PublicKey(self.connection.key.clone()), id, &digest)
            .context("the decision is not genuine")
    }

    /// Puts a decision in the local queue, unless another answer came first. Its waiter still asks the policy.
    fn apply(&self, request: &Request, decision: Decision) -> Result<()> {
        let Decision { decision, actor, message, grant, .. } = decision;
        self.approver.borrow_mut().actor = actor;
        let approver = self.approver.borrow();
        let choice = match decision {
            protocol::Choice::Allow => Choice::Allow,
            protocol::Choice::Deny => Choice::Deny,
        };
        let review = Review { message, ..Review::new(choice, &approver.actor) };
        let answer = || approver.approvals.answer(request, &review, Time::now()).map(drop);
        // A grant is only ever the one that the person read. If the policy has changed since, they approved once.
        let offer = (choice == Choice::Allow && !grant.is_empty()).then(|| self.offer(request)).flatten();
        let is_pending = self.progress(&request.record.id)?.status == Status::Pending;
        match offer.filter(|offer| is_pending && copy::offer(offer) == grant) {
            // Before the call is released, so that the agent's next one finds it in place.
            Some(offer) => approver
                .covering(|| approver.apply(&offer).and_then(|_| answer()))
                .map(drop)
                .or_else(|_| answer()),
            None => answer(),
        }
    }

    /// Tells the server each step of what becomes of a request that has ended.
    async fn report(&self, request: &Request) -> Result<()> {
        let id = &request.record.id;
        loop {
            let progress = self.progress(id)?;
            let told = outcome(&progress).context("it has not ended")?;
            retried(async || {
                if self.client.report(id, &told).await.is_ok() {
                    return Ok(());
                }
                // It may have ended before the server could hear of it.
                let copy = protocol::Submission { seconds_left: 0, ..copy::submission(request, Vec::new())? };
                self.client.submit(id, &copy).await?;
                self.client.report(id, &told).await
            })
            .await;
            if !(progress.is_held || progress.is_released && progress.reports_finish) {
                return Ok(());
            }
            self.until(id, |now| outcome(now).as_ref() != Some(&told)).await?;
        }
    }

    fn offer(&self, request: &Request) -> Option<Offer> {
        Offer::new(&self.approver.borrow().judge, request, Reach::Grant(Term::Session), Breadth::Usual).ok()
    }

    fn progress(&self, id: &str) -> Result<Progress> {
        self.approver.borrow().approvals.progress(id)?.context("it is gone")
    }

    async fn until(&self, id: &str, condition: impl Fn(&Progress) -> bool) -> Result<()> {
        while !condition(&self.progress(id)?) {
            sleep(2 * POLL).await;
        }
        Ok(())
    }
}

/// Tries until it works. A server that is down changes no verdict, and `doctor` says what is wrong with it.
async fn retried<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> T {
    let mut pause = FIRST_PAUSE;
    loop {
        if let Ok(done) = attempt().await {
            return done;
        }
        sleep(pause).await;
        pause = (2 * pause).min(LONGEST_PAUSE);
    }
}

/// `None` while the request is pending.
fn outcome(progress: &Progress) -> Option<Outcome> {
    let Progress { status, actor, reason_code, is_held, is_released, ran, .. } = progress;
    let status = match status {
        Status::Pending => return None,
        Status::Approved => protocol::Status::Approved,
        Status::Denied => protocol::Status::Denied,
        Status::Expired => protocol::Status::Expired,
    };
    let run = match ran {
        Some(true) => Run::Ran,
        Some(false) => Run::NotRun,
        None if *is_held => Run::Held,
        None if *is_released => Run::Released,
        None => Run::Unknown,
    };
    // The server names a person only for a request that they decided there.
    let is_covered = |actor: &str| progress.is_granted && actor.starts_with(WEB_ACTOR);
    let actor =
        actor.as_deref().map(|actor| if is_covered(actor) { "askgate:grant" } else { actor }.to_owned());
    Some(Outcome { status, actor, run, reason_code: reason_code.clone() })
}
