//! Copilot CLI: its events and its replies.

mod approvals;
mod setup;
mod tools;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use askgate_analysis::Environment;
use askgate_common::patch;
use askgate_gate::{Adapter, Answer, CallId, Host, HostCall, Marks, Report, Restriction, process};
use askgate_policy::{Call, ConfigFolder, Confinement, HostFacts, Input, Switches};
use askgate_sandbox::{Ticket, Walls};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use crate::client::{Client, Hook, Profile, settle};
use crate::input::{self, absolute_cwd, required, tool_input};
use crate::local::environment;
use crate::reply::{self, Reply};
use crate::setup::UserHooks;
use crate::translate;

/// How many seconds Copilot CLI gives a hook that names no timeout.
const TIMEOUT: u32 = 30;
const RESTRICTIONS: &[Restriction] = &[
    Restriction::Switch("--plan --disable-builtin-mcps"),
    Restriction::Value("--disable-mcp-server"),
    Restriction::Values("--deny-tool --deny-url --available-tools --excluded-tools --secret-env-vars"),
    Restriction::Choice("--mode", "plan"),
];

static PROFILE: Profile = Profile {
    host: Host {
        restrictions: RESTRICTIONS,
        ..Host::client(
            "copilot",
            Marks { agent: Some("COPILOT_CLI"), session: &["COPILOT_AGENT_SESSION_ID"], pid: None },
        )
    },
    title: "Copilot CLI",
    program: "copilot",
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    shell_variables: &["SHELL"],
    switches: Switches {
        programs: "copilot",
        words: "--config-dir",
        settings: "",
        variables: "COPILOT_HOME",
        folder: ConfigFolder { in_home: ".copilot", variable: "COPILOT_HOME", in_variable: "" },
        own_files: &["hooks/askgate.json", "config.json", "settings.json"],
        other_files: &[
            ".github/copilot/settings.json",
            ".github/copilot/settings.local.json",
            ".github/hooks",
            ".github/extensions",
            ".github/mcp.json",
        ],
        patterns: "**/.copilot/{config.json,permissions-config.json,settings.json,hooks,hooks/*} **/.github/{copilot/settings*,hooks/*}.json \
            **/.copilot **/.github/{copilot,extensions,hooks,mcp.json} **/.github/extensions/** **/etc/github-copilot/**",
        records: "session-state session-store.db* logs command-history-state.json",
    },
};

pub(super) struct Copilot;

enum EventKind {
    BeforeCall,
    AfterCall,
    SessionEnd,
    /// An allow in reply to this event would beat the user's own denies.
    PermissionRequest,
    Unknown,
}

/// No event has a call's id, and those that askgate registers for have no name.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'t> {
    #[serde(alias = "hook_event_name")]
    hook_name: Option<String>,
    session_id: Option<String>,
    /// A subagent has a session of its own, and this is its parent's.
    parent_agent_id: Option<String>,
    agent_id: Option<String>,
    cwd: Option<PathBuf>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_args: Option<&'t RawValue>,
    #[serde(alias = "error")]
    tool_result: Option<IgnoredAny>,
    reason: Option<IgnoredAny>,
}

impl Client for Copilot {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn call(&self, tool: &str, input: Input, env: Environment) -> Call {
        translate::call(tools::TOOLS, tools::mcp_tool, tool, input, env)
    }

    fn serve(&self, bytes: &[u8], hook: &Hook) -> Result<Reply> {
        let event: Event = input::event(PROFILE.title, bytes)?;
        match event.kind()? {
            EventKind::Unknown => Ok(Reply::UnknownEvent),
            EventKind::PermissionRequest => Ok(Reply::Done),
            EventKind::BeforeCall => hook.at_gate(|gate| {
                let call = event.into_call(hook)?;
                settle(gate, &call, &Session(&call), reply_before_call)
            }),
            EventKind::AfterCall => {
                hook.report(Report::Finished(&event.into_call(hook)?, input::as_text(bytes)?))
            }
            EventKind::SessionEnd => {
                hook.report(Report::SessionEnded { host: &PROFILE.host, session: &event.session()? })
            }
        }
    }

    fn resume_arguments(&self, session: &str, message: &str) -> Vec<String> {
        ["--resume", session, "--interactive", message].map(Into::into).into()
    }

    fn reply_to_fault(&self, event: &[u8], fault: &str, is_observer: bool) -> Reply {
        let kind = input::event("", event).and_then(|event: Event| event.kind());
        reply::fault(fault, !is_observer && !matches!(kind, Ok(EventKind::AfterCall | EventKind::SessionEnd)))
    }

    /// Copilot CLI also runs the hooks that a project has for Claude Code, with that client's names and other fields.
    fn reply_to_stray(&self, event: &[u8]) -> Option<Result<Reply>> {
        #[derive(Deserialize)]
        struct Stray {
            #[serde(alias = "hookName")]
            hook_event_name: Option<String>,
            timestamp: Option<IgnoredAny>,
            transcript_path: Option<IgnoredAny>,
        }
        const CURE: &str = "askgate: Copilot CLI ran a hook that is registered for another client, so the call was not \
            judged. The user can run `askgate install --agent copilot`.";
        let Ok(Stray { hook_event_name, timestamp: Some(_), transcript_path: None }) =
            input::event("", event)
        else {
            return None;
        };
        let has_own_hook =
            environment(None).and_then(|env| self.read(&env)).is_ok_and(|own| Self::gate(&own).is_some());
        match hook_event_name.as_deref() {
            // Copilot CLI's own hook judges the same call.
            Some(
                "PreToolUse" | "PermissionRequest" | "permissionRequest" | "PostToolUse"
                | "PostToolUseFailure",
            ) if has_own_hook => Some(Ok(Reply::Done)),
            Some("PreToolUse") => Some(reply::deny_before_call(CURE)),
            Some("PermissionRequest" | "permissionRequest") | None => Some(Ok(reply::block(CURE))),
            Some(_) => None,
        }
    }
}

impl Event<'_> {
    fn kind(&self) -> Result<EventKind> {
        Ok(match (self.hook_name.as_deref(), &self.tool_name) {
            (Some("permissionRequest"), _) => EventKind::PermissionRequest,
            (Some(_), _) => EventKind::Unknown,
            (None, Some(_)) if self.tool_result.is_some() => EventKind::AfterCall,
            (None, Some(_)) => EventKind::BeforeCall,
            (None, None) if self.reason.is_some() => EventKind::SessionEnd,
            (None, None) => bail!("the event has no \"toolName\""),
        })
    }

    fn session(&self) -> Result<String> {
        required("sessionId", self.parent_agent_id.clone().or_else(|| self.session_id.clone()))
    }

    fn into_call(self, hook: &Hook) -> Result<HostCall> {
        let (session, tool) = (self.session()?, required("toolName", self.tool_name)?);
        // A patch comes as bare text.
        let input = match self.tool_args.filter(|args| tool == patch::TOOL && args.get().starts_with('"')) {
            Some(text) => Input::from_iter([("command".to_owned(), serde_json::from_str(text.get())?)]),
            None => tool_input("toolArgs", self.tool_args)?,
        };
        let env = hook.flags.folders.environment(&PROFILE, Some(&absolute_cwd(self.cwd)?))?;
        let mut options = hook.flags.options(TIMEOUT, process::client_named(PROFILE.program));
        options.can_confine = tool == "bash";
        Ok(HostCall::new(
            CallId::new(&PROFILE.host, session, self.agent_id, None),
            Copilot.call(&tool, input, env),
            options,
        ))
    }
}

struct Session<'c>(&'c HostCall);

impl Adapter for Session<'_> {
    fn read_settings(&self, facts: &mut HostFacts, call: &Call) {
        let arguments = || process::client_arguments(self.0.options.client_pid);
        if matches!(facts.confinement, Confinement::Available(_))
            && !approvals::lets_in(&arguments(), &call.env)
        {
            facts.confinement = Confinement::Unavailable(
                "Copilot CLI would refuse to enter it; run `askgate install --agent copilot` in this project"
                    .into(),
            );
        }
    }

    /// Copilot CLI tells the model to keep its plan and notes in the session's folder.
    fn add_walls(&self, walls: &mut Walls) {
        let HostCall { id, call, .. } = self.0;
        let sessions = PROFILE.switches.folder.path(&call.env).join("session-state");
        walls.reopen(Path::new(&id.session).file_name().map(|name| sessions.join(name)).as_deref());
    }

    /// An approval of `exec` would hold for any program.
    fn entry(&self, ticket: &Ticket) -> String {
        let words = shlex::split(ticket.program()).unwrap_or_default();
        ticket.lines_without_exec(&approvals::spelled(&words).join(" "))
    }
}

fn reply_before_call(answer: Answer) -> Result<Reply> {
    match answer {
        // A spoken allow would beat the user's own denies.
        Answer::Allow(permit) => reply::allow(permit, |permit| {
            permit.is_rewritten().then(|| match permit.obstacle() {
                Some(obstacle) => json!({ "modifiedArgs": permit, "additionalContext": obstacle }),
                None => json!({ "modifiedArgs": permit }),
            })
        }),
        Answer::Pass(Some(input)) => reply::say(&json!({ "modifiedArgs": input })),
        Answer::Pass(None) => Ok(Reply::Done),
        Answer::Deny(message) => Ok(reply::block(&message)),
    }
}
