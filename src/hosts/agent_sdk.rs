//! `askgate can-use-tool`: one call of an app that is built on the Agent SDK or the Messages API.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use serde::{Deserialize, Serialize};

use super::{Waiting, as_text, denial_for, print, read_stdin, unpanicked};
use crate::actions::Scene;
use crate::call::{Call, CallId, Host, Input, MADE_ID, Tool};
use crate::files::Files;
use crate::gate::Gate;
use crate::process::Interrupt;
use crate::store::{Admission, Verdict};
use crate::time::Time;

const SHAPE: &str = r#"the input is not a tool call; send {"id": …, "name": …, "input": {…}}"#;
/// An allow would skip the question that such a tool asks.
const NO_DIALOG: &str = "Denied by askgate (own_dialog). Do not retry this call. \
    This app cannot show the tool's dialog; ask in plain text.";

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Options {
    /// The session that the call belongs to [default: the call's session_id, else agent-sdk]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// The folder that the agent was started in [default: the call's cwd, else the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    waiting: Waiting,
    /// Cancel the request if this process ends
    #[arg(long, value_name = "PID", value_parser = clap::value_parser!(i32).range(1..))]
    app_pid: Option<i32>,
}

/// A `tool_use` block, the arguments of `canUseTool` or of a permission prompt tool, or a PreToolUse event.
#[derive(Deserialize)]
struct Question {
    #[serde(alias = "tool_use_id", alias = "toolUseID")]
    id: Option<String>,
    #[serde(alias = "tool_name", alias = "toolName")]
    name: String,
    #[serde(alias = "tool_input")]
    input: Input,
    #[serde(alias = "agentID")]
    agent_id: Option<String>,
    session_id: Option<String>,
    cwd: Option<PathBuf>,
    /// The `server_name` of an `mcp_tool_use` block.
    server_name: Option<String>,
    hook_event_name: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "behavior", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Reply<'r> {
    Allow {
        updated_input: &'r Input,
    },
    Deny {
        message: &'r str,
    },
    /// Only for a hook: the call is a question to the user, which the app may be able to show.
    Ask,
}

/// Prints one reply, whatever goes wrong before that.
pub(crate) fn serve(options: &Options, files: impl FnOnce() -> Result<Files>) -> Result<()> {
    unpanicked(|| settle(options, files))
        .or_else(|fault| print(&Reply::Deny { message: &denial_for(&fault) }))
}

fn settle(options: &Options, files: impl FnOnce() -> Result<Files>) -> Result<()> {
    let question = Question::parse(as_text(&read_stdin()?)?).context(SHAPE)?;
    let is_hook = question.hook_event_name.is_some();
    let call = &question.into_call(options)?;
    let interrupt = Interrupt::watch(options.app_pid)?;
    let gate = Gate::open(files()?)?;
    if call.tool.is_dialog() && !is_hook {
        gate.store.refuse(call, "own_dialog", Time::now())?;
        return print(&Reply::Deny { message: NO_DIALOG });
    }
    let answer = match gate.admit(call, options.waiting.patience())? {
        Admission::Answered(answer) => answer,
        Admission::Held(ticket) => {
            gate.wait(call, &ticket, &interrupt)?;
            gate.conclude(call, ticket, true)?
        }
    };
    gate.store.deliver(answer, |verdict| match verdict {
        Verdict::Allow(_) => print(&Reply::Allow { updated_input: &call.input }),
        Verdict::Deny(message) => print(&Reply::Deny { message: &message }),
        Verdict::Pass => print(&Reply::Ask),
    })
}

impl Question {
    fn parse(text: &str) -> Result<Self> {
        // serde would read an array as the fields in order.
        ensure!(text.trim_start().starts_with('{'), "it is not a JSON object");
        let question: Self = serde_json::from_str(text)?;
        ensure!(!question.name.is_empty(), "the tool's name is empty");
        Ok(question)
    }

    fn into_call(self, options: &Options) -> Result<Call> {
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let session = options.session.clone().or(given(self.session_id));
        // The agent's shell may have moved on, and the project stays where it was.
        let mut scene = Scene::here(options.cwd.as_deref().or(self.cwd.as_deref()))?;
        if let Some(cwd) = self.cwd {
            scene.cwd = std::path::absolute(cwd).context("the call's \"cwd\" is no folder")?;
        }
        Ok(Call {
            host: Host::AgentSdk,
            id: CallId {
                session: session.unwrap_or_else(|| Host::AgentSdk.to_string()),
                agent: self.agent_id.unwrap_or_default(),
                tool_use_id: given(self.id).unwrap_or_else(|| format!("{MADE_ID}{}", ulid::Ulid::generate())),
            },
            tool: match self.server_name {
                Some(server) => Tool::of_server(&server, &self.name),
                None => Tool::of_app(&self.name),
            },
            input: self.input,
            scene,
        })
    }
}
