//! What the hook does at each of Claude Code's events.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::text::{self, visible};
use askgate_gate::process::Interrupt;
use askgate_gate::{
    Adapter, Admission, DialogEnd, Files, Gate, HostCall, Recalled, Report, Ticket, Time, gist,
};
use askgate_policy::{Call, Confinement, HostFacts, Input, ToolKind};
use askgate_sandbox::Walls;

use super::event::{Event, EventName};
use super::profile::{PROFILE, SHELLS};
use super::settings::read_session;
use super::{attendance, config_change, own_sandbox, permissions, reply, transcript};
use crate::client::{Client, Hook, Profile, grounds};
use crate::reply::Reply;
use crate::{input, tools};

pub struct ClaudeCode;

impl Client for ClaudeCode {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn call(&self, tool: &str, input: Input, env: Environment) -> Call {
        Call::new(tools::named(tool), input, env)
    }

    fn serve(&self, bytes: &[u8], hook: &Hook) -> Result<Reply> {
        let event: Event = match input::event(PROFILE.title, bytes) {
            // Its fields may mean other things than those of the known events.
            Err(_) if EventName::find_in(bytes) == Some(EventName::Unknown) => {
                return Ok(Reply::UnknownEvent);
            }
            parsed => parsed?,
        };
        let (name, host) = (event.name()?, &PROFILE.host);
        let session =
            Session { name, transcript: event.transcript_path.clone(), asks_person: event.asks_person() };
        // The process is about to end, and that frees a large input faster.
        let call = || event.call(hook.flags).map(ManuallyDrop::new);
        match name {
            EventName::Unknown => Ok(Reply::UnknownEvent),
            EventName::PermissionRequest | EventName::ConfigChange if hook.flags.observe => Ok(Reply::Done),
            EventName::PreToolUse | EventName::PreSkillShellCommand => {
                hook.at_gate(|gate| session.before_call(gate, &*call()?))
            }
            EventName::PermissionRequest => hook.at_gate(|gate| {
                let mut call = call()?;
                gate.dialog().restore_input(&mut call)?;
                session.at_dialog(gate, &call)
            }),
            EventName::PostToolUse | EventName::PostToolUseFailure => {
                hook.report(Report::Finished(&*call()?, input::as_text(bytes)?))
            }
            EventName::PostToolBatch => {
                let calls: Vec<String> =
                    event.tool_calls.iter().map(|call| call.tool_use_id.clone()).collect();
                let agent = event.agent_id.as_deref().unwrap_or_default();
                hook.report(Report::TurnEnded { host, session: &event.session()?, agent, calls: &calls })
            }
            EventName::SessionEnd => hook.report(Report::SessionEnded { host, session: &event.session()? }),
            EventName::ConfigChange => config_change::check(&event, hook).map(|()| Reply::Done),
        }
    }

    fn resume_arguments(&self, session: &str, message: &str) -> Vec<String> {
        ["--resume", session, message].map(Into::into).into()
    }

    fn reply_to_fault(&self, event: &[u8], fault: &str, is_observer: bool) -> Reply {
        use EventName::{PermissionRequest, PostToolBatch, PostToolUse, PostToolUseFailure, SessionEnd};
        text::warn(fault);
        let reported = match EventName::find_in(event) {
            _ if is_observer => reply::notice(fault),
            Some(PostToolUse | PostToolUseFailure | PostToolBatch | SessionEnd) => reply::notice(fault),
            // Claude Code reads no exit code as the answer to a dialog.
            Some(PermissionRequest) => reply::deny(PermissionRequest, &format!("askgate: {fault}")),
            _ => return Reply::Blocked,
        };
        reported.unwrap_or(Reply::Blocked)
    }
}

/// What Claude Code's settings would say of a call that came to the hook now, in a session that nobody attends.
pub fn facts(call: &Call, files: &Files) -> Result<HostFacts> {
    let mut facts = HostFacts::default();
    if SHELLS.contains(&call.tool.name.as_str()) || call.only_reads() {
        facts.confinement = files.confinement(&call.env)?;
    }
    Session { name: EventName::PreToolUse, transcript: None, asks_person: false }
        .read_settings(&mut facts, call);
    Ok(facts)
}

/// The session behind one event.
struct Session {
    name: EventName,
    transcript: Option<PathBuf>,
    /// In its permission mode, Claude Code asks a person about a call that its own rules do not decide.
    asks_person: bool,
}

impl Adapter for Session {
    fn read_settings(&self, facts: &mut HostFacts, call: &Call) {
        let settings = read_session(&call.env);
        facts.is_attended = self.asks_person && attendance::is_sure(&call.env);
        // At its dialog, Claude Code has applied its denies already.
        if self.name != EventName::PermissionRequest {
            facts.denies = permissions::denies(&settings, call);
        }
        if facts.confinement != Confinement::None && own_sandbox::is_on(&settings) {
            facts.confinement = Confinement::Unavailable(
                "Claude Code's own is on, and askgate's cannot be built inside that".into(),
            );
        }
    }

    fn add_walls(&self, walls: &mut Walls) {
        // Claude Code writes its local settings during a session, and they must not be set aside.
        let own = walls.project.join(PROFILE.switches.folder.in_home);
        walls.writable.push(own.join("worktrees"));
        walls.read_only_folders.push(own);
        // Long outputs are kept beside the transcript, and the model is told to read them there.
        walls.reopen(self.transcript.as_deref().and_then(Path::parent));
    }

    /// Claude Code approves no `exec`, whatever the user's rules say.
    fn entry(&self, ticket: &askgate_sandbox::Ticket) -> String {
        ticket.lines_without_exec(ticket.program())
    }

    fn title(&self) -> Option<String> {
        transcript::title(self.transcript.as_deref()?)
    }
}

impl Session {
    fn before_call(&self, gate: &Gate, call: &HostCall) -> Result<Reply> {
        let interrupt = Interrupt::watch(call.options.client_pid)?;
        let recorded = match gate.present(call, self, Time::now())? {
            Admission::Answered(recorded) => recorded,
            Admission::Held(mut ticket)
                if call.options.opens_dialog && gate.dialog().await_turn(&ticket, &interrupt)? =>
            {
                gate.dialog().hand_over(call, &mut ticket)?;
                return reply::ask(&visible(&question(&ticket, call)), ticket.dispatch.input.as_ref());
            }
            Admission::Held(ticket) => gate.wait(call, ticket, &interrupt)?,
        };
        gate.deliver(recorded, |answer| reply::answer(self.name, answer))
    }

    /// This hook runs while the dialog is open, so that an answer from the queue can close the dialog.
    fn at_dialog(&self, gate: &Gate, call: &HostCall) -> Result<Reply> {
        let (interrupt, dialog) = (Interrupt::watch(call.options.client_pid)?, gate.dialog());
        let deliver = |recorded| gate.deliver(recorded, |answer| reply::answer(self.name, answer));
        let ticket = match dialog.recall(call, self)? {
            Recalled::Held(ticket) => ticket,
            Recalled::Answered(recorded) => return deliver(recorded),
            Recalled::LeftToHost => return Ok(Reply::Done),
        };
        // The dialog of a subagent in the background opens only once this hook has ended.
        let is_subagents = call.options.opens_dialog && !call.id.agent.is_empty();
        if is_subagents && dialog.gives_way(call, &ticket, &interrupt, &tools::names(ToolKind::Agent))? {
            return Ok(Reply::Done);
        }
        match dialog.wait(call, ticket, &interrupt)? {
            DialogEnd::Answered(recorded) => deliver(recorded),
            DialogEnd::ScriptChanged(message) => reply::deny(self.name, &message),
            DialogEnd::Overtaken => Ok(Reply::Done),
        }
    }
}

/// What the dialog says of a held call.
fn question(ticket @ Ticket { request, dispatch, .. }: &Ticket, HostCall { call, .. }: &HostCall) -> String {
    // The dialog itself shows the command behind askgate's lines.
    let command = dispatch
        .input
        .as_ref()
        .map(|_| format!(" The command: `{}`.", gist(&call.tool.name, &call.input)))
        .unwrap_or_default();
    format!("askgate: {}{command} Answer here, or run: askgate approve {request}", grounds(ticket))
}
