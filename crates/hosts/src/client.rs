//! What a client is to the hook, and the steps that all clients share.

use std::io;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_gate::process::Interrupt;
use askgate_gate::{Adapter, Admission, Answer, Files, Gate, Host, HostCall, Report, Ticket, Time};
use askgate_policy::{Call, Input, Switches};

use crate::flags::HookFlags;
use crate::reply::Reply;
use crate::{input, maintenance};

/// A coding agent that starts `askgate-hook` for each event.
pub trait Client: Sync {
    fn profile(&self) -> &'static Profile;

    /// The call of one of the client's tools, by the client's name for that tool.
    fn call(&self, tool: &str, input: Input, env: Environment) -> Call;

    fn read_event(&self) -> io::Result<Vec<u8>> {
        input::read_stdin()
    }

    /// Has the gate act on one event, and replies.
    fn serve(&self, event: &[u8], hook: &Hook) -> Result<Reply>;

    /// The reply when serving an event has failed. It blocks a call that has yet to run, and nothing else.
    fn reply_to_fault(&self, event: &[u8], fault: &str, is_observer: bool) -> Reply;

    /// The arguments that make [`Profile::program`] continue `session` in a terminal, with `message` as the user's
    /// next prompt. They give the session no permission that a plain start would not. If they leave the message out,
    /// the person is asked to paste it.
    fn resume_arguments(&self, session: &str, message: &str) -> Vec<String>;

    /// The reply to an event that came to another client's hook, if this client has sent it.
    fn reply_to_stray(&self, _event: &[u8]) -> Option<Result<Reply>> {
        None
    }
}

#[derive(Debug)]
pub struct Profile {
    /// Its name is also the one that `--agent` takes.
    pub host: Host,
    /// What people call the client.
    pub title: &'static str,
    /// The command that starts it.
    pub program: &'static str,
    /// The variable in which the client names the project to its hooks.
    pub project_variable: Option<&'static str>,
    /// The variables in which the user can name the shell that runs a line.
    pub shell_variables: &'static [&'static str],
    pub switches: Switches,
}

/// One run of the hook.
pub struct Hook<'h> {
    pub(crate) flags: &'h HookFlags,
    pub(crate) files: Files,
}

impl Hook<'_> {
    /// Opens the gate for `work`, and leaves any tidying of the database to another process.
    pub(crate) fn at_gate(&self, work: impl FnOnce(&Gate) -> Result<Reply>) -> Result<Reply> {
        let gate = Gate::open(self.files.clone())?;
        let reply = work(&gate)?;
        maintenance::leave(gate, &self.files);
        Ok(reply)
    }

    pub(crate) fn report(&self, report: Report) -> Result<Reply> {
        self.at_gate(|gate| gate.report(report).map(|()| Reply::Done))
    }
}

/// Takes a call to its answer, which `reply` tells the client. A held call waits in the queue.
pub(crate) fn settle(
    gate: &Gate,
    call: &HostCall,
    adapter: &dyn Adapter,
    reply: impl FnOnce(Answer) -> Result<Reply>,
) -> Result<Reply> {
    let interrupt = Interrupt::watch(call.options.client_pid)?.or_lost_reader();
    let recorded = match gate.present(call, adapter, Time::now())? {
        Admission::Answered(recorded) => recorded,
        Admission::Held(ticket) => gate.wait(call, ticket, &interrupt)?,
    };
    gate.deliver(recorded, reply)
}

/// Why a call is held and what a yes would do, in sentences for a client's dialog.
pub(crate) fn grounds(ticket @ Ticket { rule_id, reason_code, advice, dispatch, .. }: &Ticket) -> String {
    let note = dispatch.note.as_deref().unwrap_or_default();
    let advice = advice.as_deref().map(|advice| advice.trim_start_matches(note).trim().trim_end_matches('.'));
    let usual = match reason_code.as_deref() {
        Some("opens_sandbox" | "leaves_sandbox") => "this needs more than the sandbox gives",
        _ => "no rule allows this",
    };
    let unruled = || advice.filter(|why| !why.is_empty()).unwrap_or(usual).to_owned();
    let rule = rule_id.as_ref().map_or_else(unruled, |id| format!("rule {id}"));
    let reason = reason_code.as_ref().map_or_else(String::new, |code| format!(" ({code})"));
    let note = if note.is_empty() { String::new() } else { format!(" {note}") };
    let context = ticket.context();
    let others = context.other_rules.iter().map(|other| format!(", rule {other}")).collect::<String>();
    let stakes = context.stakes().iter().map(|sentence| format!(" {sentence}")).collect::<String>();
    let cause = context.cause.as_ref().map(|cause| format!(" It would {cause}.")).unwrap_or_default();
    format!("{rule}{reason}{others}.{cause}{note}{stakes}")
}
