//! `askgate can-use-tool`: one call of an app that is built on the Agent SDK or the Messages API.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use askgate_gate::process::Interrupt;
use askgate_gate::{Admission, Answer, CallId, Gate, Host, HostCall, NoSettings, Permit, Time};
use askgate_policy::{Call, Tool};
use clap::builder::NonEmptyStringValueParser;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::flags::AppFlags;
use crate::input::{as_text, read_stdin, tool_input};
use crate::reply::{denial_for, print, unpanicked};
use crate::{FileFlags, environment, maintenance, tools};

static HOST: Host = Host::app("agent-sdk");
const SHAPE: &str = r#"the input is not a tool call; send {"id": …, "name": …, "input": {…}}"#;

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The session that the call belongs to [default: the call's session_id, else agent-sdk]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// The folder that the agent was started in [default: the call's cwd, else the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    #[command(flatten)]
    waiting: AppFlags,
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
    input: Box<RawValue>,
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
enum PermissionResult<'r> {
    Allow {
        updated_input: Permit<'r>,
    },
    Deny {
        message: &'r str,
    },
    /// Only for a hook: the call is a question to the user, which the app may be able to show.
    Ask,
}

/// Prints one reply, whatever goes wrong before that.
pub fn serve(options: &Options, files: &FileFlags) -> Result<()> {
    if options.waiting.maintain {
        return Gate::open(files.locate()?)?.maintain();
    }
    unpanicked(|| settle(options, files))
        .or_else(|fault| print(&PermissionResult::Deny { message: &denial_for(&fault) }))
}

fn settle(options: &Options, files: &FileFlags) -> Result<()> {
    let call = &Question::parse(as_text(&read_stdin()?)?).context(SHAPE)?.into_call(options)?;
    let interrupt = Interrupt::watch(options.app_pid)?;
    let files = files.locate()?;
    let gate = Gate::open(files.clone())?;
    let recorded = match gate.present(call, &NoSettings, Time::now())? {
        Admission::Answered(recorded) => recorded,
        Admission::Held(ticket) => gate.wait(call, ticket, &interrupt)?,
    };
    gate.deliver(recorded, |answer| match answer {
        Answer::Allow(permit) => print(&PermissionResult::Allow { updated_input: permit }),
        Answer::Deny(message) => print(&PermissionResult::Deny { message: &message }),
        Answer::Pass(_) => print(&PermissionResult::Ask),
    })?;
    maintenance::start_if_due(&gate, &files);
    Ok(())
}

impl Question {
    fn parse(text: &str) -> Result<Self> {
        // serde would read an array as the fields in order.
        ensure!(text.trim_start().starts_with('{'), "it is not a JSON object");
        let question: Self = serde_json::from_str(text)?;
        ensure!(!question.name.is_empty(), "the tool's name is empty");
        Ok(question)
    }

    fn into_call(self, options: &Options) -> Result<HostCall> {
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let session = options.session.clone().or(given(self.session_id));
        // The agent's shell may have moved on, and the project stays where it was.
        let mut env = environment(options.cwd.as_deref().or(self.cwd.as_deref()))?;
        if let Some(cwd) = self.cwd {
            env.folders.cwd = std::path::absolute(cwd).context("the call's \"cwd\" is no folder")?;
        }
        let tool = match (self.server_name, tools::named(&self.name)) {
            (Some(server), _) => tools::of_server(&server, &self.name),
            // One that is not the client's is the app's own.
            (None, tool) => Tool { external: tool.built_in.is_none(), ..tool },
        };
        let id =
            CallId::new(&HOST, session.unwrap_or_else(|| HOST.name.into()), self.agent_id, given(self.id));
        let input = tool_input("input", Some(&self.input)).context(SHAPE)?;
        let mut call = HostCall::new(id, Call::new(tool, input, env), options.waiting.options());
        // Only a hook's answer can leave a call to the app.
        call.facts.shows_questions = self.hook_event_name.is_some();
        Ok(call)
    }
}
