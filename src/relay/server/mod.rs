//! Copies requests to the server, and brings its decisions back.

mod client;
mod copy;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use askgate_gate::{Choice, Connection, Progress, Request, Review, Status, Time};
use askgate_server::PublicKey;
use askgate_server::protocol::{self, Decision, Outcome, Run, WEB_ACTOR};
pub(crate) use client::Client;
use client::Revoked;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::queue::Queue;
use super::{Backoff, LINGER, POLL};

const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub(super) struct ServerRelay {
    queue: Rc<Queue>,
    client: Client,
    connection: Connection,
    /// The requests that have a task.
    followed: RefCell<HashSet<String>>,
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
        for known in retried(async || self.client.requests().await).await {
            if self.progress(&known.id).is_ok_and(|progress| outcome(&progress) != known.outcome) {
                self.follow(&known.id);
            }
        }
    }

    /// Gives the request a task, unless it has one.
    pub fn follow(self: &Rc<Self>, id: &str) {
        if self.followed.borrow_mut().insert(id.to_owned()) {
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
        self.queue.approvals().answer(request, &review, Time::now()).map(drop)
    }

    async fn fetch_decision(&self, request: &Request) -> Result<Decision> {
        let id = &request.record.id;
        let digest = self.client.submit(id, &copy::submission(request, self.queue.offer(request))?).await?;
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

    fn progress(&self, id: &str) -> Result<Progress> {
        self.queue.approvals().progress(id)?.context("it is gone")
    }

    async fn until(&self, id: &str, condition: impl Fn(&Progress) -> bool) -> Result<()> {
        while !condition(&self.progress(id)?) {
            sleep(2 * POLL).await;
        }
        Ok(())
    }
}

/// Tries until it works. `doctor` says what is wrong with a server that is down.
async fn retried<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> T {
    let mut backoff = Backoff::up_to(LONGEST_PAUSE);
    loop {
        if let Ok(done) = attempt().await {
            return done;
        }
        backoff.pause().await;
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
