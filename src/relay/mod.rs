//! `askgate relay`: takes this machine's requests to its server and to its phone, and brings the answers back.
//!
//! One relay serves a database. Whoever waits on a request starts it if need be, and it ends when it has nothing
//! to do. It keeps no state of its own: every step can be repeated, so a new relay carries on for a killed one.

mod http;
pub(crate) mod phone;
mod queue;
mod server;

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use askgate_gate::{Connection, Files, Phone, Time};
pub(crate) use http::{block_on, use_ring};
use phone::PhoneRelay;
use queue::Queue;
pub(crate) use server::Client;
use server::ServerRelay;
use tokio::task::LocalSet;
use tokio::time::sleep;

/// How often the local queue is looked at.
const POLL: Duration = Duration::from_millis(100);
/// The same while every request is parked, which can last for days.
const SLOW_POLL: Duration = Duration::from_millis(500);
/// How long the relay stays for a request that has ended, to see its call finish and to say what became of it.
const LINGER: Duration = Duration::from_secs(15 * 60);

/// Where requests are to go.
#[derive(PartialEq)]
struct Channels {
    server: Option<Connection>,
    phone: Option<Phone>,
}

pub(crate) fn run(files: &Files) -> Result<()> {
    while let Some(channels) = Channels::read(files) {
        let queue = Rc::new(Queue::open(files)?);
        // A request may have come just as the last round ended, and its waiter have found the claim still held.
        if queue.approvals().poll_unanswered(Time::now())?.is_empty() || !queue.approvals().claim_relay() {
            break;
        }
        block_on(LocalSet::new().run_until(serve(&queue, &channels, files)))??;
    }
    Ok(())
}

/// Serves until no request is left, or the channels change.
async fn serve(queue: &Rc<Queue>, channels: &Channels, files: &Files) -> Result<()> {
    let server = channels.server.as_ref().map(|server| ServerRelay::start(queue, server)).transpose()?;
    let phone = channels.phone.as_ref().map(|phone| PhoneRelay::start(queue, phone)).transpose()?;
    while Channels::read(files).as_ref() == Some(channels) {
        let unanswered = queue.approvals().poll_unanswered(Time::now())?;
        if let Some(server) = &server {
            unanswered.iter().for_each(|request| server.follow(&request.id, Some(request)));
        }
        let is_busy =
            server.iter().any(|server| server.is_busy()) || phone.iter().any(|phone| phone.is_busy());
        if unanswered.is_empty() && !is_busy {
            break;
        }
        let are_parked = !unanswered.is_empty() && unanswered.iter().all(|request| request.is_parked);
        sleep(if are_parked { SLOW_POLL } else { POLL }).await;
    }
    Ok(())
}

impl Channels {
    /// `None` if there is none. One whose file is damaged does not stop the other, and `doctor` reports it.
    fn read(files: &Files) -> Option<Self> {
        let (server, phone) =
            (Connection::read(&files.db).ok().flatten(), Phone::read(&files.db).ok().flatten());
        (server.is_some() || phone.is_some()).then_some(Self { server, phone })
    }
}

/// The pauses between the tries of a step that keeps failing. A channel that is down changes no verdict.
struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    fn up_to(longest: Duration) -> Self {
        Self { next: Duration::from_millis(250), longest }
    }

    async fn pause(&mut self) {
        sleep(self.next).await;
        self.next = (2 * self.next).min(self.longest);
    }
}
