//! Gemini CLI: its events and its replies.

mod setup;
mod tools;

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use askgate_analysis::{Environment, tidy};
use askgate_gate::{Adapter, Answer, CallId, Host, HostCall, Marks, Report, Restriction, process};
use askgate_policy::{Call, ConfigFolder, Input, Switches};
use askgate_sandbox::Walls;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::client::{Client, Hook, Profile, settle};
use crate::input::{self, absolute_cwd, required, tool_input};
use crate::reply::{self, Reply};
use crate::tools::{of_server, text};
use crate::translate;

/// How many seconds Gemini CLI gives a hook that names no timeout.
const TIMEOUT: u32 = 60;
const SHELL: &str = "run_shell_command";
const RESTRICTIONS: &[Restriction] = &[
    Restriction::Switch("-s --sandbox"),
    Restriction::Values("--policy --admin-policy --allowed-mcp-server-names"),
    Restriction::Choice("--approval-mode", "default plan"),
];

static PROFILE: Profile = Profile {
    host: Host {
        restrictions: RESTRICTIONS,
        ..Host::client("gemini", Marks { agent: Some("GEMINI_CLI"), session: &[], pid: None })
    },
    title: "Gemini CLI",
    program: "gemini",
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    shell_variables: &["SHELL"],
    switches: Switches {
        programs: "gemini gemini-cli",
        words: "--sandbox --skip-trust --skipTrust -s",
        settings: "",
        variables: "GEMINI_CLI_HOME GEMINI_CLI_SYSTEM_DEFAULTS_PATH GEMINI_CLI_SYSTEM_SETTINGS_PATH \
            GEMINI_CLI_TRUST_WORKSPACE GEMINI_CLI_TRUSTED_FOLDERS_PATH GEMINI_RESTRICTED_MODE GEMINI_SANDBOX",
        folder: ConfigFolder { in_home: ".gemini", variable: "GEMINI_CLI_HOME", in_variable: ".gemini" },
        own_files: &["settings.json", "trustedFolders.json"],
        other_files: &[".gemini/settings.json", ".gemini/.env", ".gemini/policies"],
        patterns: "**/.gemini **/.gemini/{settings.json,trustedfolders.json,.env} **/.gemini/policies/** \
            **/{etc/gemini-cli,geminicli}/*.json",
        records: "tmp history",
    },
};

pub(super) struct Gemini;

#[derive(Clone, Copy, Deserialize)]
enum EventName {
    BeforeTool,
    AfterTool,
    SessionEnd,
    #[serde(other)]
    Unknown,
}

/// No event has a call's id.
#[derive(Deserialize)]
struct Event<'t> {
    hook_event_name: EventName,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    transcript_path: Option<PathBuf>,
    tool_name: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'t RawValue>,
    mcp_context: Option<McpContext>,
}

#[derive(Deserialize)]
struct McpContext {
    server_name: String,
    tool_name: String,
}

impl Client for Gemini {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn call(&self, tool: &str, input: Input, mut env: Environment) -> Call {
        env.folders.is_cwd_chosen = true;
        translate::call(tools::TOOLS, tools::mcp_tool, tool, input, env)
    }

    fn serve(&self, bytes: &[u8], hook: &Hook) -> Result<Reply> {
        let event: Event = input::event(PROFILE.title, bytes)?;
        match event.hook_event_name {
            EventName::Unknown => Ok(Reply::UnknownEvent),
            EventName::BeforeTool => {
                let session = Session { transcript: event.transcript_path.clone() };
                hook.at_gate(|gate| settle(gate, &event.into_call(hook)?, &session, reply_before_call))
            }
            EventName::AfterTool => {
                hook.report(Report::Finished(&event.into_call(hook)?, input::as_text(bytes)?))
            }
            EventName::SessionEnd => hook.report(Report::SessionEnded {
                host: &PROFILE.host,
                session: &required("session_id", event.session_id)?,
            }),
        }
    }

    /// Gemini CLI would send a first prompt before it has loaded the history, and then drop that prompt.
    fn resume_arguments(&self, session: &str, _message: &str) -> Vec<String> {
        ["--resume", session].map(Into::into).into()
    }

    fn reply_to_fault(&self, event: &[u8], fault: &str, is_observer: bool) -> Reply {
        let name = input::event("", event).map(|event: Event| event.hook_event_name);
        reply::fault(fault, !is_observer && !matches!(name, Ok(EventName::AfterTool | EventName::SessionEnd)))
    }
}

impl Event<'_> {
    fn into_call(self, hook: &Hook) -> Result<HostCall> {
        let id = CallId::new(&PROFILE.host, required("session_id", self.session_id)?, None, None);
        let tool = match self.mcp_context {
            Some(McpContext { server_name, tool_name }) => of_server(&server_name, &tool_name).name,
            None => required("tool_name", self.tool_name)?,
        };
        let (cwd, input) = (absolute_cwd(self.cwd)?, tool_input("tool_input", self.tool_input)?);
        let mut env = hook.flags.folders.environment(&PROFILE, Some(&cwd))?;
        if let (SHELL, Some(folder)) = (&*tool, text(&input, "dir_path")) {
            env.folders.cwd = tidy(&cwd.join(folder)).into();
        }
        let mut options = hook.flags.options(TIMEOUT, process::client_named(PROFILE.program));
        options.can_confine = tool == SHELL;
        Ok(HostCall::new(id, Gemini.call(&tool, input, env), options))
    }
}

struct Session {
    transcript: Option<PathBuf>,
}

impl Adapter for Session {
    /// Gemini CLI keeps long outputs beside the project's `chats`, and tells the model to read them there.
    fn add_walls(&self, walls: &mut Walls) {
        walls.reopen(self.transcript.as_deref().and_then(|file| file.parent()?.parent()));
    }
}

fn reply_before_call(answer: Answer) -> Result<Reply> {
    match answer {
        // With nothing on stdout, Gemini CLI would take what a wait has put on stderr for the reply.
        Answer::Allow(permit) if !permit.is_rewritten() => {
            reply::allow(permit, |_| Some(json!({ "decision": "allow" })))
        }
        Answer::Allow(permit) => reply::allow(permit, |permit| {
            Some(
                json!({ "decision": "allow", "hookSpecificOutput": { "hookEventName": "BeforeTool", "tool_input": permit } }),
            )
        }),
        Answer::Pass(Some(input)) => reply::say(
            &json!({ "hookSpecificOutput": { "hookEventName": "BeforeTool", "tool_input": input } }),
        ),
        Answer::Pass(None) => Ok(Reply::Done),
        // Gemini CLI would run the call after exit code 0 with JSON that it cannot parse.
        Answer::Deny(message) if shell_may_have_printed() => Ok(reply::block(&message)),
        // It reports any other exit code as a failure of the hook.
        Answer::Deny(message) => reply::say(&json!({ "decision": "deny", "reason": message })),
    }
}

/// Whether the bash that runs the hook may have read a start-up file. It reads `~/.bashrc` only as the outermost shell.
fn shell_may_have_printed() -> bool {
    let depth = env::var("SHLVL").ok().and_then(|depth| depth.parse::<u32>().ok());
    depth.is_none_or(|depth| depth < 2) || env::var_os("BASH_ENV").is_some()
}
