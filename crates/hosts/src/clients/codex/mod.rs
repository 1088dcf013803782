//! Codex: its events and its replies.

mod own_sandbox;
mod setup;
mod tools;
mod trust;
mod turn;

use std::path::PathBuf;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::patch;
use askgate_gate::{
    Allowed, Answer, CallId, Gate, Host, HostCall, HostOptions, Marks, Parent, Report, Restriction, process,
};
use askgate_policy::{Call, ConfigFolder, Input, Switches};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use self::own_sandbox::{Leaving, Session};
use self::tools::{LEAVING, SHELL};
use crate::client::{Client, Hook, Profile, settle};
use crate::input::{self, absolute_cwd, required, tool_input};
use crate::reply::{self, Reply};
use crate::tools::text;
use crate::translate;

/// How many seconds Codex gives a hook that names no timeout.
const TIMEOUT: u32 = 600;
/// The field in which a PermissionRequest has the model's reason for leaving the sandbox.
const REASON: &str = "description";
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
        records: "sessions archived_sessions history.jsonl shell_snapshots log *.sqlite*",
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
    transcript_path: Option<PathBuf>,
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

    fn serve(&self, bytes: &[u8], hook: &Hook) -> Result<Reply> {
        let event: Event = input::event(PROFILE.title, bytes)?;
        match event.hook_event_name {
            EventName::Unknown => Ok(Reply::UnknownEvent),
            EventName::SessionStart => hook.report(Report::SessionStarted {
                session: &event.session()?,
                root: &absolute_cwd(event.cwd.clone())?,
            }),
            EventName::SessionEnd => {
                hook.report(Report::SessionEnded { host: &PROFILE.host, session: &event.session()? })
            }
            EventName::PreToolUse => hook.at_gate(|gate| {
                let call = event.call(gate, hook)?;
                settle(gate, &call, &event.adapter(&call, hook), reply_before_call)
            }),
            EventName::PermissionRequest if hook.flags.observe => Ok(Reply::Done),
            EventName::PermissionRequest => hook.at_gate(|gate| event.answer_request(gate, hook)),
            EventName::PostToolUse => hook.at_gate(|gate| {
                let output = input::as_text(bytes)?;
                gate.report(Report::Finished(&event.call(gate, hook)?, output)).map(|()| Reply::Done)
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

    fn adapter<'s>(&self, call: &'s HostCall, hook: &'s Hook) -> Session<'s> {
        Session::new(call, &hook.files, self.transcript_path.clone())
    }

    /// The call as the model sent it, which is the same at each of its events.
    fn call(&self, gate: &Gate, hook: &Hook) -> Result<HostCall> {
        let (session, is_request) = (self.session()?, self.hook_event_name == EventName::PermissionRequest);
        let (tool, mut input) =
            (required("tool_name", self.tool_name.clone())?, tool_input("tool_input", self.tool_input)?);
        // A PermissionRequest adds the model's reason to a shell call, and drops a patch's last newline.
        if tool == SHELL {
            input.shift_remove(REASON);
        }
        if let (patch::TOOL, Some(Value::String(text))) = (&*tool, input.get_mut("command")) {
            text.truncate(text.trim_end_matches('\n').len());
        }
        // The model chooses each call's folder, so the project is where the session started.
        let (cwd, folders) = (absolute_cwd(self.cwd.clone())?, &hook.flags.folders);
        let root = gate.root_of(&session)?.filter(|_| !self.tool_target_is_remote);
        let mut options = hook.flags.options(TIMEOUT, process::client_named(PROFILE.program));
        options.can_confine =
            tool == SHELL && root.is_some() && !text(&input, "command").is_some_and(tools::is_only_a_patch);
        let env = root.map_or_else(|| folders.without_project(&cwd), |root| folders.at(&cwd, &root));

        let tool_use_id =
            (!is_request).then(|| required("tool_use_id", self.tool_use_id.clone())).transpose()?;
        let parent = self.parent_tool_use_id.clone().filter(|_| tool == patch::TOOL);
        options.parent = (parent.zip(text(&input, "command"))).map(|(tool_use_id, text)| Parent {
            tool_use_id,
            field: "command",
            text: text.to_owned(),
        });
        let id = CallId::new(&PROFILE.host, session, self.agent_id.clone(), tool_use_id);
        let mut call = HostCall::new(id, Codex.call(&tool, input, env), options);
        if self.hook_event_name != EventName::PreToolUse {
            gate.dialog().restore_input(&mut call)?;
        }
        call.id.key = text(&call.call.input, "command").map(str::to_owned);
        Ok(call)
    }

    /// An allow here lets a command out of Codex's sandbox. On silence, Codex asks by itself.
    fn answer_request(&self, gate: &Gate, hook: &Hook) -> Result<Reply> {
        let call = self.call(gate, hook)?;
        let (session, is_mcp) = (self.adapter(&call, hook), call.call.tool.external);
        let counts = |allowed| match allowed {
            // An MCP call has no sandbox to leave.
            _ if is_mcp => true,
            Allowed::ByPerson => true,
            Allowed::ByRuleAndPlaced => session.lets_rules_answer(),
            Allowed::Otherwise => false,
        };
        if let Some(recorded) = gate.dialog().confirm(&call, counts)? {
            return gate.deliver(recorded, reply_to_request);
        }
        if is_mcp {
            return Ok(Reply::Done);
        }
        let HostCall { id, call: Call { tool, mut input, env, .. }, options, .. } = call.clone();
        input.insert(LEAVING.0.into(), LEAVING.1.into());
        input.extend(tool_input("tool_input", self.tool_input)?.shift_remove_entry(REASON));
        let adapter = Leaving { is_confined: options.rewritten.is_some() };
        let options = HostOptions { can_confine: false, rewritten: None, ..options };
        let leaving = HostCall::new(id, Codex.call(&tool.name, input, env), options);
        settle(gate, &leaving, &adapter, |answer| match answer {
            Answer::Allow(permit) if !permit.by_person() => Ok(Reply::Done),
            answer => reply_to_request(answer),
        })
    }
}

/// Codex takes a spoken allow for a failure of the hook, unless it rewrites the call. Then it skips no prompt.
fn reply_before_call(answer: Answer) -> Result<Reply> {
    let rewrite = |input: Value| json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": input } });
    match answer {
        Answer::Allow(permit) => {
            reply::allow(permit, |permit| permit.is_rewritten().then(|| rewrite(json!(permit))))
        }
        Answer::Pass(Some(input)) => reply::say(&rewrite(input.into())),
        Answer::Pass(None) => Ok(Reply::Done),
        // After exit code 2 the model would read stderr, which says how to approve.
        Answer::Deny(message) => reply::deny_before_call(&message),
    }
}

fn reply_to_request(answer: Answer) -> Result<Reply> {
    let words = |decision| json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } });
    match answer {
        Answer::Allow(permit) => reply::allow(permit, |_| Some(words(json!({ "behavior": "allow" })))),
        Answer::Pass(_) => Ok(Reply::Done),
        Answer::Deny(message) => reply::say(&words(json!({ "behavior": "deny", "message": message }))),
    }
}
