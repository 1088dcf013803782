//! One event of a client, from its JSON to the reply.

use std::process::ExitCode;

use anyhow::Result;
use askgate_common::text::{self, visible};
use askgate_gate::process::Interrupt;
use askgate_gate::{Admission, Answer, Gate, HostCall, Time};
use clap::Parser;
use serde_json::json;

use super::Agent;
use super::event::{Event, Kind};
use crate::claude_code::setup::{Scope, Settings};
use crate::hook::{BLOCK, Options};
use crate::{FileFlags, environment, maintenance, print, unpanicked};

pub(crate) fn serve(agent: Agent, input: &[u8], options: &Options, files: &FileFlags) -> ExitCode {
    let mut may_block = !options.observe;
    let outcome = unpanicked(|| {
        let event = Event::parse(agent, input)?;
        let hook = Hook { agent, kind: event.kind(agent)?, is_named: event.is_named(), options };
        may_block &= matches!(hook.kind, Kind::BeforeCall | Kind::PermissionRequest);
        hook.serve(event, files)
    });
    outcome.unwrap_or_else(|fault| {
        if may_block {
            return block(&format!("askgate: {fault:#}"));
        }
        text::warn(format!("{fault:#}"));
        ExitCode::SUCCESS
    })
}

/// Copilot runs a project's hooks for Claude Code too, and drops their `args`. So those are read again.
pub(crate) fn serve_in_claudes_place(input: &[u8], options: &Options, files: &FileFlags) -> ExitCode {
    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        options: Options,
        #[command(flatten)]
        files: FileFlags,
    }
    let registered = || {
        let env = environment(None).ok().filter(|_| std::env::args_os().len() == 1)?;
        let settings = [Scope::Local, Scope::Project]
            .into_iter()
            .filter_map(|scope| Settings::read(&scope.file(&env)).ok());
        let hook = settings.flat_map(|file| file.registrations()).find(|hook| hook.event == "PreToolUse")?;
        Flags::try_parse_from(hook.words).ok()
    };
    match registered() {
        Some(Flags { options, files }) => serve(Agent::Copilot, input, &options, &files),
        None => serve(Agent::Copilot, input, options, files),
    }
}

struct Hook<'o> {
    agent: Agent,
    kind: Kind,
    is_named: bool,
    options: &'o Options,
}

impl Hook<'_> {
    fn serve(&self, event: Event, files: &FileFlags) -> Result<ExitCode> {
        if !self.is_served() {
            return Ok(ExitCode::SUCCESS);
        }
        let (gate, session) = (Gate::open(self.options.locate(files)?)?, event.session()?);
        let mut exit = ExitCode::SUCCESS;
        match self.kind {
            Kind::SessionStart => gate.start_session(&session, &event.cwd()?)?,
            Kind::SessionEnd => gate.abandon(self.agent.host(), &session, None)?,
            kind => {
                let root = if self.agent == Agent::Codex { gate.root_of(&session)? } else { None };
                let stamp = event.stamp().filter(|_| self.is_for_claude());
                let call = &event.into_call(self.agent, root, self.options)?;
                match (kind, stamp) {
                    (Kind::AfterCall, _) => gate.finish(call, &[])?,
                    // Copilot's own hook has come first.
                    (_, Some((session, at))) if gate.has_judged(call, &session, at)? => {}
                    _ if self.options.observe => gate.observe(call)?,
                    _ => exit = self.settle(&gate, call)?,
                }
            }
        }
        maintenance::leave(gate);
        Ok(exit)
    }

    fn is_served(&self) -> bool {
        match self.kind {
            Kind::BeforeCall | Kind::SessionEnd => true,
            // It could not be told from the copy that Copilot's own hook gets.
            Kind::AfterCall => !self.is_for_claude(),
            Kind::PermissionRequest => self.agent == Agent::Codex && !self.options.observe,
            Kind::SessionStart => self.agent == Agent::Codex,
            Kind::Unserved => false,
        }
    }

    /// Whether Copilot has sent the event to a hook that is registered as for Claude Code.
    fn is_for_claude(&self) -> bool {
        self.agent == Agent::Copilot && self.is_named
    }

    fn settle(&self, gate: &Gate, call: &HostCall) -> Result<ExitCode> {
        let interrupt = Interrupt::watch(call.options.client_pid)?.or_lost_reader();
        // Codex asks again about an MCP call, which has no sandbox to leave.
        let recorded = if self.kind == Kind::PermissionRequest && call.call.tool.external {
            gate.confirm(call)?
        } else {
            Some(match gate.admit(call, Time::now())? {
                Admission::Answered(recorded) => recorded,
                Admission::Held(ticket) => {
                    gate.wait(call, &ticket, &interrupt)?;
                    gate.conclude(call, ticket)?
                }
            })
        };
        recorded.map_or(Ok(ExitCode::SUCCESS), |recorded| {
            gate.deliver(recorded, |answer| self.reply(call, answer))
        })
    }

    fn reply(&self, call: &HostCall, answer: Answer) -> Result<ExitCode> {
        let at_dialog = |decision| json!({ "hookEventName": "PermissionRequest", "decision": decision });
        let nested = match (answer, self.kind, self.agent) {
            (Answer::Allow(permit), Kind::PermissionRequest, _)
                if permit.by_person() || call.call.tool.external =>
            {
                at_dialog(json!({ "behavior": "allow" }))
            }
            (Answer::Deny(message), Kind::PermissionRequest, _) => {
                at_dialog(json!({ "behavior": "deny", "message": message }))
            }
            // Else Gemini CLI would take what is on stderr for the reply.
            (Answer::Allow(_), _, Agent::Gemini) => {
                return print(&json!({ "decision": "allow" })).map(|()| ExitCode::SUCCESS);
            }
            // To Codex an allow is a failure, and in Copilot it would beat the user's own denies.
            (Answer::Allow(_) | Answer::Pass, ..) => return Ok(ExitCode::SUCCESS),
            // After exit code 2 their models would read stderr, which says how to approve, or nothing.
            (Answer::Deny(message), _, agent) if agent == Agent::Codex || self.is_for_claude() => {
                json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": message })
            }
            (Answer::Deny(message), ..) => return Ok(block(&message)),
        };
        print(&json!({ "hookSpecificOutput": nested })).map(|()| ExitCode::SUCCESS)
    }
}

/// The deny that every client obeys, even if a shell's start-up file has spoiled the JSON.
fn block(reason: &str) -> ExitCode {
    let reply = json!({
        "decision": "deny", "reason": reason, "permissionDecision": "deny", "permissionDecisionReason": reason,
    });
    let _ = print(&reply);
    text::warn(visible(reason.trim_start_matches("askgate: ")));
    BLOCK.into()
}
