//! `askgate managed-agents`: a Managed Agents session's events in, the replies out.

mod event;
mod ledger;
mod reply;

use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use anyhow::{Context, Result, bail};
use clap::builder::NonEmptyStringValueParser;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use self::event::{Event, Proposal};
use self::ledger::{Ledger, Need, Open, Progress, Standing};
use super::{Waiting, denial_for, unpanicked};
use crate::actions::Scene;
use crate::call::{Call, CallId, Host, Input, Tool};
use crate::files::Files;
use crate::gate::{Gate, POLL};
use crate::process::Interrupt;
use crate::store::{Admission, Answer, Ticket, Trace, Verdict};
use crate::text;
use crate::time::Time;

/// A replayed call may have its answer further on, so nothing is done until the input has paused this long.
const QUIET: Duration = Duration::from_millis(200);
/// A reply that streams in never pauses, and must not hold up the calls of other threads.
const LONGEST_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Options {
    /// The session's id
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: String,
    /// The working folder in the session's container, which is also its project root
    #[arg(long, value_name = "DIR", default_value = "/workspace", value_parser = absolute)]
    cwd: PathBuf,
    #[command(flatten)]
    waiting: Waiting,
}

fn absolute(text: &str) -> Result<PathBuf, &'static str> {
    text.starts_with('/')
        .then(|| text.into())
        .ok_or("give the whole path in the container, such as /workspace")
}

/// Serves until a signal comes, nobody reads the replies, or the input and all its requests have ended.
pub(crate) fn serve(options: &Options, files: Files) -> Result<()> {
    let session = Session { options, gate: Gate::open(files)? };
    let interrupt = Interrupt::watch(None)?;
    let (sender, events) = mpsc::channel();
    thread::spawn(move || event::read(io::stdin().lock()).try_for_each(|event| sender.send(event).ok()));

    let mut ledger = Ledger::default();
    let (mut last_line, mut last_news) = (Instant::now(), Instant::now());
    while !interrupt.has_come() && has_reader() {
        match events.recv_timeout(POLL) {
            Ok(event) => {
                let event = event.context("cannot read the events")?;
                last_line = Instant::now();
                if !matches!(event, Event::Irrelevant) {
                    last_news = last_line;
                }
                ledger.note(event);
                if last_news.elapsed() < LONGEST_DELAY {
                    continue;
                }
                last_news = last_line;
                session.review(&mut ledger)?;
            }
            Err(RecvTimeoutError::Timeout) if last_line.elapsed() < QUIET => {}
            Err(RecvTimeoutError::Timeout) => session.review(&mut ledger)?,
            Err(RecvTimeoutError::Disconnected) => {
                session.review(&mut ledger)?;
                if !ledger.has_requests() {
                    break;
                }
                thread::sleep(POLL);
            }
        }
    }
    Ok(())
}

/// Whether a reply would reach anyone. If not, an approval must be left unspent for the next process.
fn has_reader() -> bool {
    let stdout = io::stdout();
    let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::POLLOUT)];
    let _ = poll(&mut watched, PollTimeout::ZERO);
    !watched[0].revents().is_some_and(|seen| seen.intersects(PollFlags::POLLERR | PollFlags::POLLHUP))
}

struct Session<'o> {
    options: &'o Options,
    gate: Gate,
}

impl Session<'_> {
    /// Fails only if a reply cannot be written.
    fn review(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.review(|Open { proposal, progress, .. }, standing| {
            *progress = match (standing, mem::take(progress)) {
                (Standing::Needs(_), Progress::HandedOver) => Progress::HandedOver,
                (Standing::Needs(need), Progress::Replied(met)) if met == need => Progress::Replied(met),
                (Standing::Needs(need), Progress::Held(ticket)) => {
                    self.advance(proposal, need, Some(ticket))?
                }
                (Standing::Needs(need), _) => self.advance(proposal, need, None)?,
                (_, so_far) => {
                    self.record(proposal, standing).unwrap_or_else(|why| text::warn(format!("{why:#}")));
                    if matches!(so_far, Progress::Held(_)) { Progress::Untouched } else { so_far }
                }
            };
            Ok(())
        })
    }

    /// Takes a call as far through the gate as it can go without waiting.
    fn advance(&self, proposal: &Proposal, need: Need, ticket: Option<Ticket>) -> Result<Progress> {
        match unpanicked(|| self.admit(proposal, ticket)) {
            Ok(Admission::Held(ticket)) => Ok(Progress::Held(ticket)),
            Ok(Admission::Answered(answer)) => self.deliver(&self.call(proposal), need, answer),
            Err(fault) => {
                reply::deny(&proposal.id, need, &denial_for(&fault)).map(|()| Progress::Replied(need))
            }
        }
    }

    fn admit(&self, proposal: &Proposal, ticket: Option<Ticket>) -> Result<Admission> {
        let ticket = match (ticket, &proposal.content) {
            (Some(ticket), _) => ticket,
            (None, Ok(_)) => match self.gate.admit(&self.call(proposal), self.options.waiting.patience())? {
                Admission::Held(ticket) => ticket,
                answered @ Admission::Answered(_) => return Ok(answered),
            },
            (None, Err(why)) => {
                self.gate.store.refuse(&self.call(proposal), "unreadable_call", Time::now())?;
                bail!("{why:#}")
            }
        };
        if self.gate.is_pending(&ticket)? {
            return Ok(Admission::Held(ticket));
        }
        self.gate.conclude(&self.call(proposal), ticket, true).map(Admission::Answered)
    }

    fn deliver(&self, call: &Call, need: Need, answer: Answer) -> Result<Progress> {
        let is_handed_over = answer.allows() && need != Need::Confirmation;
        self.gate.store.deliver(answer, |verdict| match verdict {
            Verdict::Allow(_) => reply::allow(call, need),
            Verdict::Deny(message) => reply::deny(&call.id.tool_use_id, need, &message),
            Verdict::Pass => reply::deny(&call.id.tool_use_id, need, "askgate: this host has no such dialog"),
        })?;
        Ok(if is_handed_over { Progress::HandedOver } else { Progress::Replied(need) })
    }

    /// Brings the record in line with a call that needs no reply, whichever process queued it.
    fn record(&self, proposal: &Proposal, standing: Standing) -> Result<()> {
        let (store, call, now) = (&self.gate.store, &self.call(proposal), Time::now());
        match (store.trace(&call.id)?, standing) {
            (Trace::Unseen, Standing::DeniedByServer) => store.refuse(call, "host_denied", now),
            (Trace::Unseen | Trace::Finished, _) => Ok(()),
            (Trace::Seen, _) => {
                if standing == Standing::Ran {
                    store.finish(call, now)?;
                }
                store.abandon(
                    call.host,
                    &call.id.session,
                    Some(("", std::slice::from_ref(&proposal.id))),
                    now,
                )
            }
        }
    }

    /// A call that could not be read is on record with no tool and no input.
    fn call(&self, proposal: &Proposal) -> Call {
        let (tool, input) =
            proposal.content.as_ref().cloned().unwrap_or_else(|_| (Tool::external(""), Input::new()));
        // Event ids are unique across a session's threads, and a thread is not named on all copies of an event.
        let id = CallId {
            session: self.options.session.clone(),
            agent: String::new(),
            tool_use_id: proposal.id.clone(),
        };
        Call { host: Host::ManagedAgents, id, tool, input, scene: Scene::remote(&self.options.cwd) }
    }
}
