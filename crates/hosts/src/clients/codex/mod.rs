//! Codex: its events and its replies.

mod setup;
mod tools;
mod trust;

use std::path::PathBuf;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::patch;
use askgate_gate::{Answer, CallId, Gate, Host, HostCall, Marks, Parent, Report, Restriction, process};
use askgate_policy::{Call, ConfigFolder, Input, Switches};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::tools::LEAVING;
use crate::client::{Client, Hook, Profile, settle};
use crate::input::{self, absolute_cwd, required, tool_input};
use crate::reply::{self, Reply};
use crate::tools::text;
use crate::translate;
use askgate_gate::NoSettings;

/// How many seconds Codex gives a hook that names no timeout.
const TIMEOUT: u32 = 600;
const RESTRICTIONS: &[Restriction] = &[
    Restriction::Value("-c --config -p --profile"),
    Restriction::Choice("-s --sandbox", "read-only workspace-write"),
    Restriction::Choice("-a --ask-for-approval", "untrusted on-request"),
];

static PROFILE: Profile = Profile {
    host: Host {
        restrictions: RESTRICTIONS,
        ..Host::client(
            "codex",
            Marks {
                agent: Some("CODEX_THREAD_ID"),
                session: &["CODEX_SESSION_ID", "CODEX_THREAD_ID"],
                pid: None,
            },
        )
    },
    title: "Codex",
    program: "codex",
    can_confine: false,
    project_variable: None,
    shell_variables: &["SHELL"],
    switches: Switches {
        programs: "codex",
        words: "--cloud --dangerously-bypass-hook-trust --ignore-user-config --remote disable",
        settings: "-c --config --disable",
        variables: "CODEX_HOME",
        folder: ConfigFolder { in_home: ".codex", variable: "CODEX_HOME", in_variable: "" },
        own_files: &["hooks.json", "config.toml"],
        other_files: &[".codex/config.toml", ".codex/hooks.json", ".codex/rules"],
        patterns: "**/.codex **/.codex/{*config.toml,hooks.json,rules/*} **/etc/codex/**",
        records: "sessions archived_sessions history.jsonl log *.sqlite*",
    },
};

pub(super) struct Codex;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
enum EventName {
    PreToolUse,
    /// Codex wants an approval of its own: to leave its sandbox, or for an MCP call. The event has no id.
    PermissionRequest,
    PostToolUse,
    SessionStart,
    SessionEnd,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
struct Event<'t> {
    hook_event_name: EventName,
    session_id: Option<String>,
    agent_id: Option<String>,
    cwd: Option<PathBuf>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'t RawValue>,
    tool_use_id: Option<String>,
    /// Set on a patch that the model sent through the shell.
    parent_tool_use_id: Option<String>,
    #[serde(default)]
    tool_target_is_remote: bool,
}

impl Client for Codex {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn call(&self, tool: &str, input: Input, mut env: Environment) -> Call {
        // The model chooses the folder, the shell and whether there is a terminal, and the hook is told only the first.
        (env.folders.is_cwd_chosen, env.may_be_any_shell, env.may_have_terminal) = (true, true, true);
        let mut call = translate::call(tools::TOOLS, translate::underscored_mcp_tool, tool, input, env);
        if let Some(translation) = &mut call.translation {
            translation.leaves_sandbox = call.input.contains_key(LEAVING.0);
        }
        call
    }

    fn serve(&self, event: &[u8], hook: &Hook) -> Result<Reply> {
        let event: Event = input::event(PROFILE.title, event)?;
        match event.hook_event_name {
            EventName::Unknown => Ok(Reply::UnknownEvent),
            EventName::SessionStart => hook.report(Report::SessionStarted {
                session: &event.session()?,
                root: &absolute_cwd(event.cwd.clone())?,
            }),
            EventName::SessionEnd => {
                hook.report(Report::SessionEnded { host: &PROFILE.host, session: &event.session()? })
            }
            EventName::PreToolUse => hook
                .at_gate(|gate| settle(gate, &event.into_call(gate, hook)?, &NoSettings, reply_before_call)),
            EventName::PermissionRequest if hook.flags.observe => Ok(Reply::Done),
            EventName::PermissionRequest => {
                hook.at_gate(|gate| answer_request(gate, &event.into_call(gate, hook)?))
            }
            EventName::PostToolUse => hook.at_gate(|gate| {
                gate.report(Report::Finished(&event.into_call(gate, hook)?, "")).map(|()| Reply::Done)
            }),
        }
    }

    fn resume_arguments(&self, session: &str, message: &str) -> Vec<String> {
        ["resume", session, message].map(Into::into).into()
    }

    fn reply_to_fault(&self, event: &[u8], fault: &str, is_observer: bool) -> Reply {
        let name = input::event("", event).map(|event: Event| event.hook_event_name);
        let has_no_call_to_stop =
            matches!(name, Ok(EventName::PostToolUse | EventName::SessionStart | EventName::SessionEnd));
        reply::fault(fault, !is_observer && !has_no_call_to_stop)
    }
}

impl Event<'_> {
    fn session(&self) -> Result<String> {
        required("session_id", self.session_id.clone())
    }

    fn into_call(self, gate: &Gate, hook: &Hook) -> Result<HostCall> {
        let (session, is_request) = (self.session()?, self.hook_event_name == EventName::PermissionRequest);
        let (tool, mut input) =
            (required("tool_name", self.tool_name)?, tool_input("tool_input", self.tool_input)?);
        if is_request && !tool.starts_with("mcp__") {
            input.insert(LEAVING.0.into(), LEAVING.1.into());
        }
        // The model chooses each call's folder, so the project is where the session started.
        let (cwd, folders) = (absolute_cwd(self.cwd)?, &hook.flags.folders);
        let root = gate.root_of(&session)?.filter(|_| !self.tool_target_is_remote);
        let env = root.map_or_else(|| folders.without_project(&cwd), |root| folders.at(&cwd, &root));

        let tool_use_id = (!is_request).then(|| required("tool_use_id", self.tool_use_id)).transpose()?;
        let command = text(&input, "command");
        // In a PermissionRequest, a patch lacks its last newline.
        let key = command.map(|command| command.trim_end_matches('\n').to_owned());
        let mut options = hook.flags.options(TIMEOUT, process::client_named(PROFILE.program));
        options.parent = (self.parent_tool_use_id.filter(|_| tool == patch::TOOL).zip(command))
            .map(|(tool_use_id, text)| Parent { tool_use_id, field: "command", text: text.to_owned() });
        let id = CallId { key, ..CallId::new(&PROFILE.host, session, self.agent_id, tool_use_id) };
        Ok(HostCall::new(id, Codex.call(&tool, input, env), options))
    }
}

fn reply_before_call(answer: Answer) -> Result<Reply> {
    match answer {
        // Codex takes a spoken allow for a failure of the hook.
        Answer::Allow(permit) => reply::allow(permit, |_| None::<Value>),
        Answer::Pass(_) => Ok(Reply::Done),
        // After exit code 2 the model would read stderr, which says how to approve.
        Answer::Deny(message) => reply::deny_before_call(&message),
    }
}

/// An allow here lets a command out of Codex's sandbox, which only a person may do. On silence, Codex asks by itself.
fn answer_request(gate: &Gate, call: &HostCall) -> Result<Reply> {
    let is_mcp = call.call.tool.external;
    let words = |decision| json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } });
    let reply = |answer: Answer| match answer {
        Answer::Allow(permit) => reply::allow(permit, |permit| {
            (permit.by_person() || is_mcp).then(|| words(json!({ "behavior": "allow" })))
        }),
        Answer::Pass(_) => Ok(Reply::Done),
        Answer::Deny(message) => reply::say(&words(json!({ "behavior": "deny", "message": message }))),
    };
    if !is_mcp {
        return settle(gate, call, &NoSettings, reply);
    }
    // An MCP call has no sandbox to leave, so the allow that it has just had stands.
    gate.dialog().confirm(call)?.map_or(Ok(Reply::Done), |recorded| gate.deliver(recorded, reply))
}
