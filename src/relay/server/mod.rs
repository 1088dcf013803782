//! Copies requests to the server, and brings its decisions back.

mod client;
mod copy;

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use askgate_gate::{Choice, Connection, Progress, Request, Review, Status, Time, Unanswered};
use askgate_server::PublicKey;
use askgate_server::protocol::{self, Decision, Outcome, Run, Submission, WEB_ACTOR};
pub(crate) use client::Client;
use client::Revoked;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::queue::Queue;
use super::{Backoff, LINGER, POLL, SLOW_POLL};

const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// The same for a parked request. A server that only runs now and then may be down for days.
const LONGEST_PARKED_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct ServerRelay {
    queue: Rc<Queue>,
    client: Client,
    connection: Connection,
    /// The requests that have a task, each with the state in which it was last seen unanswered.
    followed: RefCell<HashMap<String, Option<Unanswered>>>,
}

impl ServerRelay {
    pub fn start(queue: &Rc<Queue>, connection: &Connection) -> Result<Rc<Self>> {
        let (client, connection) = (Client::new(&connection.route)?, connection.clone());
        let relay =
            Rc::new(Self { queue: Rc::clone(queue), client, connection, followed: RefCell::default() });
        spawn_local(Rc::clone(&relay).catch_up());
        Ok(relay)
    }

    pub fn is_busy(&self) -> bool {
        !self.followed.borrow().is_empty()
    }

    /// Mends what the server has wrong of earlier requests, as it may after an outage or a killed relay.
    async fn catch_up(self: Rc<Self>) {
        for known in self.retried(None, async || self.client.requests().await).await {
            if self.progress(&known.id).is_ok_and(|progress| outcome(&progress) != known.outcome) {
                self.follow(&known.id, None);
            }
        }
    }

    /// Gives the request a task, unless it has one.
    pub fn follow(self: &Rc<Self>, id: &str, state: Option<&Unanswered>) {
        if self.followed.borrow_mut().insert(id.to_owned(), state.cloned()).is_none() {
            let (relay, id) = (Rc::clone(self), id.to_owned());
            spawn_local(async move {
                // If that fails, the request is still in the local queue, and the next look finds it again.
                if relay.see_through(&id).await.is_err() {
                    sleep(LONGEST_PAUSE).await;
                }
                relay.followed.borrow_mut().remove(&id);
            });
        }
    }

    /// Takes one request from pending to its call's end.
    async fn see_through(&self, id: &str) -> Result<()> {
        let request = self.queue.request(id)?;
        if request.context.quorum.server_other_than(&self.connection.route.url).is_some() {
            // It was held for the server that this machine was connected to before.
            return self.until(id, |progress| !progress.is_unanswered()).await;
        }
        // Only the server can approve such a call, so it ends as soon as the server cannot.
        let needs_approvers = !request.context.quorum.is_empty();
        if needs_approvers && copy::submission(&request, Vec::new())?.call.detail.input.is_none() {
            let advice =
                "Its approvers cannot be shown all of it. Make it smaller, and keep credentials out of it.";
            self.deny(&request, "cannot_be_shown", advice)?;
        }
        let fetch = async || match self.fetch_decision(id).await {
            Err(why) if needs_approvers && why.is::<Revoked>() => Ok(None),
            fetched => fetched.map(Some),
        };
        tokio::select! { biased;
            ended = self.until(id, |progress| !progress.is_unanswered()) => ended?,
            never = self.report_changes(id) => match never {},
            decision = self.retried(Some(id), fetch) => match decision {
                Some(decision) => self.apply(&request, decision)?,
                None => {
                    let advice = "The server has revoked this machine's token, so no approver can be asked.";
                    return self.deny(&request, "machine_revoked", advice);
                }
            },
        }
        timeout(LINGER, self.report(id)).await?
    }

    fn deny(&self, request: &Request, reason_code: &str, advice: &str) -> Result<()> {
        let review = Review {
            message: Some(advice.into()),
            reason_code: Some(reason_code.into()),
            ..Review::new(Choice::Deny, "askgate:policy")
        };
        self.queue.approvals().answer(request, &review, Time::now()).map(drop)
    }

    /// Brings the server's copy of an unanswered request up to date, and gives its digest.
    async fn submit(&self, id: &str) -> Result<String> {
        let request = self.queue.request(id)?;
        let has_agent_gone = self.queue.approvals().has_agent_gone(&request)?;
        let copy = Submission { has_agent_gone, ..copy::submission(&request, self.queue.offer(&request))? };
        let digest = self.client.submit(id, &copy).await?;
        if let Some(parked) = outcome(&self.progress(id)?).filter(|outcome| outcome.is_parked) {
            self.client.report(id, &parked).await?;
        }
        Ok(digest)
    }

    /// Tells the server when a request gets parked, and when its agent goes. It never returns.
    async fn report_changes(&self, id: &str) -> Infallible {
        let state = || self.followed.borrow().get(id).cloned().flatten();
        let mut told = state();
        loop {
            sleep(SLOW_POLL).await;
            if mem::replace(&mut told, state()) != told {
                self.retried(Some(id), async || self.submit(id).await).await;
            }
        }
    }

    async fn fetch_decision(&self, id: &str) -> Result<Decision> {
        let digest = self.submit(id).await?;
        // Somebody would hear of a request now, so one that cannot have a dialog too stays in the queue.
        self.queue.approvals().watch()?;
        let signed = self.client.decision(id).await?;
        signed
            .verify(&PublicKey(self.connection.key.clone()), id, &digest)
            .context("the decision is not genuine")
    }

    fn apply(
        &self,
        request: &Request,
        Decision { decision, actor, message, grant, .. }: Decision,
    ) -> Result<()> {
        let choice = match decision {
            protocol::Choice::Allow => Choice::Allow,
            protocol::Choice::Deny => Choice::Deny,
        };
        self.queue.answer(request, &Review { message, ..Review::new(choice, &actor) }, |offer| offer == grant)
    }

    /// Tells the server each step of what becomes of a request that has ended.
    async fn report(&self, id: &str) -> Result<()> {
        loop {
            let progress = self.progress(id)?;
            let told = outcome(&progress).context("it has not ended")?;
            self.retried(Some(id), async || {
                if self.client.report(id, &told).await.is_ok() {
                    return Ok(());
                }
                // It may have ended before the server could hear of it.
                let copy = copy::submission(&self.queue.request(id)?, Vec::new())?;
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

    fn progress(&self, id: &str) -> Result<Progress> {
        self.queue.approvals().progress(id, Time::now())?.context("it is gone")
    }

    async fn until(&self, id: &str, condition: impl Fn(&Progress) -> bool) -> Result<()> {
        loop {
            let progress = self.progress(id)?;
            if condition(&progress) {
                return Ok(());
            }
            sleep(if progress.is_parked { SLOW_POLL } else { 2 * POLL }).await;
        }
    }

    /// Tries a step, perhaps of the request `id`, until it works. `doctor` says what is wrong with a server that is down.
    async fn retried<T>(&self, id: Option<&str>, mut attempt: impl AsyncFnMut() -> Result<T>) -> T {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            if let Ok(done) = attempt().await {
                return done;
            }
            if id.is_some_and(|id| self.progress(id).is_ok_and(|progress| progress.is_parked)) {
                backoff.longest = LONGEST_PARKED_PAUSE;
            }
            backoff.pause().await;
        }
    }
}

/// `None` while the request is pending.
fn outcome(progress: &Progress) -> Option<Outcome> {
    let Progress { status, actor, reason_code, is_held, is_released, ran, .. } = progress;
    let status = match status {
        _ if progress.late_answer == Some(Choice::Allow) => protocol::Status::Approved,
        _ if progress.late_answer == Some(Choice::Deny) => protocol::Status::Denied,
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
    Some(Outcome { status, actor, run, reason_code: reason_code.clone(), is_parked: progress.is_parked })
}
