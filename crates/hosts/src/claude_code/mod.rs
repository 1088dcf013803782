//! Claude Code: its hook events, its tools and its settings.

mod attendance;
mod config_change;
mod event;
mod permissions;
mod reply;
pub mod sandbox;
pub mod setup;
pub mod tools;
pub mod transcript;

use std::mem::{self, ManuallyDrop};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use askgate_common::text::{self, visible};
use askgate_gate::process::Interrupt;
use askgate_gate::{Admission, Earlier, Files, Gate, Host, HostCall, Recorded, Ticket, Time};
use askgate_policy::ToolKind;

use self::event::{Event, Kind};
use crate::hook::{AskMode, BLOCK, Options};
use crate::local::FolderFlags;
use crate::{FileFlags, agents, maintenance};

/// How many seconds the client gives a hook that names no timeout.
pub const TIMEOUT: u32 = 600;
/// How long after an `ask` its dialog may take to open. None opens if another hook denied the call.
const DIALOG_DELAY: Duration = Duration::from_secs(3);
/// How long a queue that nobody watches has a background subagent's request to itself.
const HEAD_START: Duration = Duration::from_secs(5);

/// Exits 0 with one whole JSON object or nothing, else 2.
pub(crate) fn serve(input: Vec<u8>, options: &Options, files: &FileFlags) -> ExitCode {
    let event = super::unpanicked(|| super::as_text(&input).and_then(Event::parse));
    if event.as_ref().map_or(true, |event| event.timestamp.is_some()) && agents::is_from_copilot(&input) {
        return agents::serve_in_claudes_place(&input, options, files);
    }
    let kind = event.as_ref().map_or_else(|_| Kind::of(&input), |event| Some(event.hook_event_name));
    drop(input);
    if kind == Some(Kind::Unserved) {
        return ExitCode::SUCCESS;
    }
    let outcome = super::unpanicked(|| {
        let event = event?;
        Hook { options, kind: event.hook_event_name }.serve(event, options.locate(files)?)
    });
    let Err(fault) = outcome else { return ExitCode::SUCCESS };

    let fault = format!("{fault:#}");
    text::warn(&fault);
    let reported = match kind {
        _ if options.observe => reply::notice(&fault),
        Some(Kind::PostToolUse | Kind::PostToolUseFailure | Kind::PostToolBatch | Kind::SessionEnd) => {
            reply::notice(&fault)
        }
        // The client reads no exit code as the answer to a dialog.
        Some(kind @ Kind::PermissionRequest) => reply::deny(kind, &format!("askgate: {fault}")),
        _ => return BLOCK.into(),
    };
    if reported.is_ok() { ExitCode::SUCCESS } else { BLOCK.into() }
}

/// Reads an event as the hook does, and goes no further.
pub fn read_call(bytes: &[u8]) -> Result<HostCall> {
    Kind::of(bytes);
    Event::parse(super::as_text(bytes)?)?.into_call(None, &FolderFlags::default())
}

struct Hook<'o> {
    options: &'o Options,
    kind: Kind,
}

impl Hook<'_> {
    fn serve(&self, mut event: Event, files: Files) -> Result<()> {
        let max_wait = self.options.max_wait(TIMEOUT);
        let gate = match self.kind {
            Kind::PermissionRequest | Kind::ConfigChange if self.options.observe => return Ok(()),
            Kind::ConfigChange => return config_change::check(&event, &files, self.options),
            Kind::Unserved => return Ok(()),
            Kind::PostToolBatch | Kind::SessionEnd => {
                let ids: Vec<String> = event.tool_calls.iter().map(|call| call.tool_use_id.clone()).collect();
                let turn = (self.kind == Kind::PostToolBatch)
                    .then_some((event.agent_id.as_deref().unwrap_or_default(), &ids[..]));
                return Gate::open(files)?.abandon(Host::ClaudeCode, &event.session()?, turn);
            }
            _ => {
                let blocked = mem::take(&mut event.blocked);
                // The process is about to end, and that frees a large input faster.
                let call = &ManuallyDrop::new(event.into_call(max_wait, &self.options.folders)?);
                let gate = Gate::open(files)?;
                match self.kind {
                    Kind::PostToolUse | Kind::PostToolUseFailure => gate.finish(call, &blocked),
                    Kind::PermissionRequest => self.at_dialog(&gate, call),
                    _ if self.options.observe => gate.observe(call),
                    _ => self.before_call(&gate, call),
                }?;
                gate
            }
        };
        maintenance::leave(gate);
        Ok(())
    }

    fn before_call(&self, gate: &Gate, call: &HostCall) -> Result<()> {
        let interrupt = Interrupt::watch(call.options.client_pid)?;
        let ticket = match gate.admit(call, Time::now())? {
            Admission::Answered(recorded) => return self.deliver(gate, recorded),
            Admission::Held(ticket) => ticket,
        };
        // A skill's command has no dialog.
        if self.mode() == AskMode::Dialog
            && self.kind == Kind::PreToolUse
            && gate.quorum(&ticket)?.is_empty()
            && reaches_dialog(gate, &ticket, &interrupt)?
        {
            return reply::ask(&visible(&question(&ticket)), ticket.dispatch.input.as_ref());
        }
        gate.wait(call, &ticket, &interrupt)?;
        self.deliver(gate, gate.conclude(call, ticket)?)
    }

    fn at_dialog(&self, gate: &Gate, call: &HostCall) -> Result<()> {
        let (interrupt, has_dialog) =
            (Interrupt::watch(call.options.client_pid)?, self.mode() == AskMode::Dialog);
        let ticket = match gate.recall(call, has_dialog)? {
            Earlier::LetThrough => return Ok(()),
            Earlier::LetOut(recorded) => {
                return gate
                    .deliver(recorded, |answer| reply::let_out(answer, permissions::may_ask(&call.call)));
            }
            Earlier::Held(ticket) => ticket,
            Earlier::Unseen => match gate.admit(call, Time::now())? {
                Admission::Answered(recorded) => return self.deliver(gate, recorded),
                Admission::Held(ticket) => ticket,
            },
        };
        let ticket = match gate.keep_from_dialog(call, ticket)? {
            Admission::Answered(recorded) => return self.deliver(gate, recorded),
            Admission::Held(ticket) => ticket,
        };
        if has_dialog && makes_way_for_dialog(gate, call, &ticket, &interrupt)? {
            return Ok(());
        }
        gate.wait(call, &ticket, &interrupt)?;
        if gate.is_overtaken(&ticket)? {
            // The dialog said yes, of which the client tells this process nothing.
            return Ok(());
        }
        self.deliver(gate, gate.conclude(call, ticket)?)
    }

    fn deliver(&self, gate: &Gate, recorded: Recorded) -> Result<()> {
        gate.deliver(recorded, |answer| reply::answer(self.kind, answer))
    }

    fn mode(&self) -> AskMode {
        self.options.ask.unwrap_or(if attendance::is_claimed() { AskMode::Dialog } else { AskMode::Wait })
    }
}

/// What the dialog says of a held call.
fn question(Ticket { request, rule_id, reason_code, advice, dispatch, .. }: &Ticket) -> String {
    let note = dispatch.note.as_deref().unwrap_or_default();
    let advice = advice.as_deref().map(|advice| advice.trim_start_matches(note).trim().trim_end_matches('.'));
    let unruled = || advice.filter(|why| !why.is_empty()).unwrap_or("no rule allows this").to_owned();
    let rule = rule_id.as_ref().map_or_else(unruled, |id| format!("rule {id}"));
    let reason = reason_code.as_ref().map_or_else(String::new, |code| format!(" ({code})"));
    let note = if note.is_empty() { String::new() } else { format!(" {note}") };
    format!("askgate: {rule}{reason}.{note} Answer here, or run: askgate approve {request}")
}

/// Whether the request is still unanswered when its turn for a dialog comes.
///
/// PermissionRequest names no id, so identical calls go to their dialogs one by one. Each event then finds
/// just one call that nobody waits on, and the id in a dialog is the one that closes it.
fn reaches_dialog(gate: &Gate, ticket: &Ticket, interrupt: &Interrupt) -> Result<bool> {
    let start = Instant::now();
    gate.wait_until(ticket, interrupt, || {
        Ok(!gate.is_behind_a_twin(ticket)? || start.elapsed() > DIALOG_DELAY)
    })
}

/// Whether this hook should end with its request unanswered.
///
/// A background subagent's dialog opens only once the hook has ended, so one place must answer for both. That
/// is the queue for as long as somebody would hear of the request there, and else the dialog.
fn makes_way_for_dialog(
    gate: &Gate,
    call: &HostCall,
    ticket: &Ticket,
    interrupt: &Interrupt,
) -> Result<bool> {
    let start = Instant::now();
    Ok(!call.id.agent.is_empty()
        && gate.wait_until(ticket, interrupt, || Ok(start.elapsed() > HEAD_START && !gate.is_watched(call)?))?
        // The call that starts a subagent in the background returns at once.
        && !gate.is_running(&call.id.session, &tools::names(ToolKind::Agent))?)
}
