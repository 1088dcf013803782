//! `askgate hook`: Claude Code's events.

mod config_change;
mod event;
mod reply;

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::event::{Event, Kind};
use crate::call::{Call, Host};
use crate::files::Files;
use crate::gate::{Gate, POLL, Patience};
use crate::process::{self, Interrupt};
use crate::setup::Scope;
use crate::store::{Admission, Answer, Prior, Store, Ticket};
use crate::text::{self, text_enum, visible};
use crate::time::{Lifetime, Time};

/// The one exit code at which the client blocks. At any other failure it runs the call.
const BLOCK: u8 = 2;
/// How long after an `ask` its dialog may take to open. None opens if another hook denied the call.
const DIALOG_DELAY: Duration = Duration::from_secs(3);
/// How long a queue that nobody watches has a background subagent's request to itself.
const HEAD_START: Duration = Duration::from_secs(5);

text_enum! {
    /// How an ask reaches a person.
    #[derive(clap::ValueEnum)]
    pub(crate) enum Way {
        /// The client's dialog opens, and either it or the queue answers
        Dialog = "dialog",
        /// The call waits for an answer from the queue
        Wait = "wait",
        /// Nobody can answer, so the call is refused at once
        Deny = "deny",
    }
}

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Options {
    /// How an ask reaches a person [default: dialog if the client is attended, else wait]
    #[arg(long, value_name = "WAY", ignore_case = true)]
    pub ask: Option<Way>,
    /// The longest that a request may live; keep it below the hook's timeout
    // The client gives a hook 600 s unless told otherwise, and then runs the call.
    #[arg(long, value_name = "DURATION", default_value = "570s")]
    pub max_wait: Lifetime,
    /// Judge and audit every call, but tell the client nothing
    #[arg(long)]
    pub observe: bool,
    /// The settings file that registers this hook, which a running session must not empty
    #[arg(long, value_name = "SCOPE")]
    pub registered_in: Option<Scope>,
}

/// Serves the event on stdin. Exits 0 with one whole JSON object or nothing, else 2.
pub(crate) fn hook(options: &Options, files: impl FnOnce() -> Result<Files>) -> ExitCode {
    let mut kind = None;
    let outcome = super::unpanicked(|| {
        let input = super::read_stdin()?;
        let event = super::as_text(&input).and_then(Event::parse);
        kind = event.as_ref().map_or_else(|_| Kind::of(&input), |event| Some(event.hook_event_name));
        drop(input);
        if kind == Some(Kind::Unserved) {
            return Ok(());
        }
        let event = event?;
        Hook { options, kind: event.hook_event_name }.serve(event, files()?)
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
#[cfg(fuzzing)]
pub(crate) fn call_in(bytes: &[u8]) -> Result<Call> {
    Kind::of(bytes);
    Event::parse(super::as_text(bytes)?)?.into_call()
}

struct Hook<'o> {
    options: &'o Options,
    kind: Kind,
}

impl Hook<'_> {
    fn serve(&self, event: Event, files: Files) -> Result<()> {
        let observe = self.options.observe;
        match self.kind {
            Kind::PreToolUse | Kind::PreSkillShellCommand => {
                let call = event.into_call()?;
                let gate = Gate::open(files)?;
                if observe { gate.observe(&call) } else { self.before_call(&gate, &call) }
            }
            Kind::PermissionRequest if !observe => {
                // An allow here would override plan mode.
                let may_allow = event.permission_mode.as_deref() != Some("plan");
                self.at_dialog(&event.into_call()?, files, may_allow)
            }
            Kind::PostToolUse | Kind::PostToolUseFailure => {
                let call = event.into_call()?;
                Store::open(&files.db)?.finish(&call, Time::now())
            }
            Kind::PostToolBatch | Kind::SessionEnd => {
                let ids: Vec<String> = event.tool_calls.iter().map(|call| call.tool_use_id.clone()).collect();
                let turn = (self.kind == Kind::PostToolBatch)
                    .then_some((event.agent_id.as_deref().unwrap_or_default(), &ids[..]));
                Store::open(&files.db)?.abandon(Host::ClaudeCode, &event.session()?, turn, Time::now())
            }
            Kind::ConfigChange if !observe => config_change::check(&event, &files, self.options),
            Kind::PermissionRequest | Kind::ConfigChange | Kind::Unserved => Ok(()),
        }
    }

    fn before_call(&self, gate: &Gate, call: &Call) -> Result<()> {
        let interrupt = Interrupt::watch(process::client_pid())?;
        match gate.admit(call, self.patience())? {
            Admission::Answered(answer) => self.deliver(gate, call, answer),
            // A skill's command has no dialog.
            Admission::Held(ticket)
                if self.way() == Way::Dialog
                    && self.kind == Kind::PreToolUse
                    && reaches_dialog(gate, &ticket, &interrupt)? =>
            {
                let request = gate.store.request(&ticket.request, Time::now())?;
                let rule = request
                    .record
                    .matched_rule
                    .map_or_else(|| "no rule allows this".to_owned(), |id| format!("rule {id}"));
                let reason = request.reason_code.map_or_else(String::new, |code| format!(" ({code})"));
                reply::ask(&visible(&format!(
                    "askgate: {rule}{reason}. Answer here, or run: askgate approve {}",
                    ticket.request
                )))
            }
            Admission::Held(ticket) => {
                gate.wait(call, &ticket, &interrupt)?;
                self.deliver(gate, call, gate.conclude(call, ticket, true)?)
            }
        }
    }

    fn at_dialog(&self, call: &Call, files: Files, may_allow: bool) -> Result<()> {
        let gate = &Gate::open(files)?;
        let interrupt = Interrupt::watch(process::client_pid())?;
        let may_queue = self.way() == Way::Dialog && !call.tool.is_dialog();
        let ticket: Ticket = match gate.recall(call, self.patience(), may_queue)? {
            Prior::LetThrough => return Ok(()),
            Prior::Held(ticket) => ticket,
            Prior::Unseen => match gate.admit(call, self.patience())? {
                Admission::Answered(answer) if answer.allows() && !may_allow => return Ok(()),
                Admission::Answered(answer) => return self.deliver(gate, call, answer),
                Admission::Held(ticket) => ticket,
            },
        };
        if self.way() == Way::Dialog && makes_way_for_dialog(gate, call, &ticket, &interrupt)? {
            return Ok(());
        }
        gate.wait(call, &ticket, &interrupt)?;
        if gate.store.is_overtaken(&ticket)? {
            // The dialog said yes, of which the client tells this process nothing.
            return Ok(());
        }
        self.deliver(gate, call, gate.conclude(call, ticket, may_allow)?)
    }

    fn deliver(&self, gate: &Gate, call: &Call, answer: Answer) -> Result<()> {
        gate.store.deliver(answer, |verdict| reply::verdict(self.kind, verdict, &call.input))
    }

    fn way(&self) -> Way {
        let is_attended = match std::env::var("CLAUDE_CODE_SESSION_ATTENDED") {
            Ok(attended) => attended == "1",
            // Older clients do not say, and name their terminal UI `cli`.
            Err(_) => std::env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|entry| entry == "cli"),
        };
        self.options.ask.unwrap_or(if is_attended { Way::Dialog } else { Way::Wait })
    }

    fn patience(&self) -> Patience {
        Patience {
            max_wait: (self.way() != Way::Deny).then_some(self.options.max_wait),
            client_pid: process::client_pid(),
        }
    }
}

/// Whether the request is still unanswered when its turn for a dialog comes.
///
/// PermissionRequest names no id, so identical calls go to their dialogs one by one. Each event then finds
/// just one call that nobody waits on, and the id in a dialog is the one that closes it.
fn reaches_dialog(gate: &Gate, ticket: &Ticket, interrupt: &Interrupt) -> Result<bool> {
    let start = Instant::now();
    while !interrupt.has_come() && gate.is_pending(ticket)? {
        if !gate.store.is_behind_a_twin(ticket)? || start.elapsed() > DIALOG_DELAY {
            return Ok(true);
        }
        thread::sleep(POLL);
    }
    Ok(false)
}

/// Whether this hook should end with its request unanswered.
///
/// A background subagent's dialog opens only once the hook has ended, so one place must answer for both. That
/// is the queue for as long as somebody would hear of the request there, and else the dialog.
fn makes_way_for_dialog(gate: &Gate, call: &Call, ticket: &Ticket, interrupt: &Interrupt) -> Result<bool> {
    if call.id.agent.is_empty() || gate.layers(&call.scene)?.notify.iter().any(|command| !command.is_empty())
    {
        return Ok(false);
    }
    let start = Instant::now();
    while !interrupt.has_come() && gate.is_pending(ticket)? {
        if start.elapsed() > HEAD_START && !gate.store.is_watched()? {
            return Ok(!gate.store.has_foreground_agent(&call.id.session)?);
        }
        thread::sleep(POLL);
    }
    Ok(false)
}
