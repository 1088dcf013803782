//! `askgate managed-agents`: a Managed Agents session's events in, the replies out.

mod event;
mod ledger;
mod reply;

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use anyhow::{Context, Result, bail};
use askgate_analysis::Environment;
use askgate_common::text;
use askgate_gate::process::{Interrupt, has_reader};
use askgate_gate::{
    Admission, Answer, CallId, Closed, Files, Gate, Host, HostCall, NoSettings, POLL, Report, Ticket, Time,
};
use askgate_policy::{Call, Input, Tool};
use clap::builder::NonEmptyStringValueParser;

pub(crate) use self::event::tool;
use self::event::{Event, ToolUse};
use self::ledger::{CallState, Ledger, Need, Open, Progress};
use crate::flags::AppFlags;
use crate::maintenance;
use crate::reply::{denial_for, unpanicked};

pub(crate) static HOST: Host = Host::app("managed-agents");
/// A replayed call may have its answer further on, so nothing is done until the input has paused this long.
const QUIET: Duration = Duration::from_millis(200);
/// A reply that streams in never pauses, and must not hold up the calls of other threads.
const LONGEST_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The session's id
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: String,
    /// The working folder in the session's container, which is also its project root
    #[arg(long, value_name = "DIR", default_value = "/workspace", value_parser = absolute)]
    cwd: PathBuf,
    #[command(flatten)]
    waiting: AppFlags,
}

fn absolute(text: &str) -> Result<PathBuf, &'static str> {
    text.starts_with('/')
        .then(|| text.into())
        .ok_or("give the whole path in the container, such as /workspace")
}

/// Serves until a signal comes, nobody reads the replies, or the input and all its requests have ended.
pub fn serve(options: &Options, files: Files) -> Result<()> {
    let session = Session { options, gate: Gate::open(files.clone())?, files };
    if options.waiting.maintain {
        return session.gate.maintain();
    }
    let interrupt = Interrupt::watch(None)?;
    let (sender, events) = mpsc::channel();
    thread::spawn(move || event::read(io::stdin().lock()).try_for_each(|event| sender.send(event).ok()));

    let mut ledger = Ledger::default();
    let (mut last_line, mut last_news) = (Instant::now(), Instant::now());
    // With nobody to read a reply, an approval must be left unspent for the next process.
    while !interrupt.is_raised() && has_reader() {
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

struct Session<'o> {
    options: &'o Options,
    gate: Gate,
    files: Files,
}

impl Session<'_> {
    /// Fails only if a reply cannot be written.
    fn review(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.review(|Open { tool_use, progress, .. }, state| {
            *progress = match (state, mem::take(progress)) {
                (CallState::Needs(_), Progress::HandedOver) => Progress::HandedOver,
                (CallState::Needs(need), Progress::Replied(met)) if met == need => Progress::Replied(met),
                (CallState::Needs(need), Progress::Held(ticket)) => {
                    self.advance(tool_use, need, Some(ticket))?
                }
                (CallState::Needs(need), _) => self
                    .advance(tool_use, need, None)
                    .inspect(|_| maintenance::start_if_due(&self.gate, &self.files))?,
                (_, so_far) => {
                    let how = if let CallState::Closed(how) = state { how } else { Closed::Dropped };
                    self.gate
                        .report(Report::Closed(&self.call(tool_use), how))
                        .unwrap_or_else(|why| text::warn(format!("{why:#}")));
                    if matches!(so_far, Progress::Held(_)) { Progress::Untouched } else { so_far }
                }
            };
            Ok(())
        })
    }

    /// Takes a call as far through the gate as it can go without waiting.
    fn advance(&self, tool_use: &ToolUse, need: Need, ticket: Option<Ticket>) -> Result<Progress> {
        let call = &self.call(tool_use);
        let deny = |message: &str| reply::deny(&tool_use.id, need, message).map(|()| Progress::Replied(need));
        match unpanicked(|| self.admit(tool_use, call, ticket)) {
            Ok(Admission::Held(ticket)) => Ok(Progress::Held(ticket)),
            Ok(Admission::Answered(recorded)) => self.gate.deliver(recorded, |answer| match answer {
                Answer::Allow(permit) => {
                    reply::allow(call, need, permit)?;
                    Ok(if need == Need::Confirmation {
                        Progress::Replied(need)
                    } else {
                        Progress::HandedOver
                    })
                }
                Answer::Deny(message) => deny(&message),
                Answer::Pass(_) => deny("askgate: this host has no rules of its own"),
            }),
            Err(fault) => deny(&denial_for(&fault)),
        }
    }

    fn admit<'c>(
        &self,
        tool_use: &ToolUse,
        call: &'c HostCall,
        ticket: Option<Ticket>,
    ) -> Result<Admission<'c>> {
        let admission = match (ticket, &tool_use.content) {
            (Some(ticket), _) => Admission::Held(ticket),
            (None, Ok(_)) => self.gate.present(call, &NoSettings, Time::now())?,
            (None, Err(why)) => {
                self.gate.report(Report::Unreadable(call))?;
                bail!("{why:#}")
            }
        };
        match admission {
            Admission::Held(ticket) => self.gate.poll(call, ticket),
            answered @ Admission::Answered(_) => Ok(answered),
        }
    }

    /// A call that could not be read is on record with no tool and no input.
    fn call(&self, tool_use: &ToolUse) -> HostCall {
        let Options { session, cwd, waiting } = self.options;
        let (tool, input) =
            tool_use.content.as_ref().cloned().unwrap_or_else(|_| (Tool::external(""), Input::new()));
        // Event ids are unique across a session's threads, and a thread is not named on all copies of an event.
        let id = CallId::new(&HOST, session.clone(), None, Some(tool_use.id.clone()));
        let mut call = HostCall::new(id, Call::new(tool, input, Environment::remote(cwd)), waiting.options());
        call.facts.shows_questions = false;
        call
    }
}
