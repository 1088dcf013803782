//! The clients that have no command hooks. `install` gives each a plugin, which starts the hook for every event.
//!
//! Both ends are askgate's, so all such clients share one protocol. `hook.ts` sends an [`Event`] as one line of JSON,
//! and runs the call only after exit code 0 and a last line that says so. Before that line the hook may print a
//! question for the client's dialog, whose answer comes as a second line on stdin.

mod setup;

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::text::{shortened, visible};
use askgate_gate::process::Interrupt;
use askgate_gate::{Admission, Answer, CallId, Choice, Gate, HostCall, NoSettings, Report, Ticket, Time};
use askgate_policy::{Call, Input, Tool, ToolKind};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::client::{Client, Hook, Profile, grounds};
use crate::flags::AskMode;
use crate::input::{self, absolute_cwd, required, tool_input};
use crate::reply::{self, Reply};
use crate::setup::Check;
use crate::tools::text;
use crate::translate::{self, Row};

/// A plugin gives the hook as long as it takes. This many seconds outlast any request.
const TIMEOUT: u32 = crate::setup::LONG_TIMEOUT;
/// The most characters of an input that a dialog shows.
const LONGEST_QUESTION: usize = 2000;

pub(crate) struct Plugin {
    pub profile: &'static Profile,
    /// The plugin's place in the client's folder.
    pub file: &'static str,
    /// The client's own part of the plugin, which follows `hook.ts`.
    pub source: &'static str,
    pub has_dialog: bool,
    /// What the user must know once the plugin is installed.
    pub advice: &'static str,
    /// What would keep the client from loading the plugin.
    pub gaps: fn(&Environment) -> Result<Vec<Check>>,
    pub resume_arguments: fn(&str, &str) -> Vec<String>,
    /// The name of the shell tool.
    pub shell: &'static str,
    pub tools: &'static [Row],
    pub mcp_tool: fn(&str) -> Option<Tool>,
    /// Adapts a new call's input and folder, by the name of its tool, before the call is judged and stored.
    pub prepare: fn(&str, &mut Input, &mut Environment),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum EventName {
    BeforeTool,
    AfterTool,
    SessionEnd,
}

#[derive(Deserialize)]
struct Event<'t> {
    event: EventName,
    session: Option<String>,
    agent: Option<String>,
    id: Option<String>,
    /// Where the session started.
    folder: Option<PathBuf>,
    tool: Option<String>,
    #[serde(borrow)]
    input: Option<&'t RawValue>,
    /// The client's process.
    pid: Option<i32>,
    arguments: Option<Vec<String>>,
    /// A person is at the client, and the plugin can ask them.
    #[serde(default)]
    has_dialog: bool,
}

impl Client for Plugin {
    fn profile(&self) -> &'static Profile {
        self.profile
    }

    fn call(&self, tool: &str, input: Input, mut env: Environment) -> Call {
        env.folders.is_cwd_chosen = true;
        translate::call(self.tools, self.mcp_tool, tool, input, env)
    }

    fn resume_arguments(&self, session: &str, message: &str) -> Vec<String> {
        (self.resume_arguments)(session, message)
    }

    fn read_event(&self) -> io::Result<Vec<u8>> {
        input::read_line()
    }

    fn serve(&self, bytes: &[u8], hook: &Hook) -> Result<Reply> {
        let event: Event = input::event(self.profile.title, bytes)?;
        match event.event {
            EventName::BeforeTool => hook.at_gate(|gate| before_call(gate, &self.host_call(event, hook)?)),
            EventName::AfterTool => {
                hook.report(Report::Finished(&self.host_call(event, hook)?, input::as_text(bytes)?))
            }
            EventName::SessionEnd => hook.report(Report::SessionEnded {
                host: &self.profile.host,
                session: &required("session", event.session)?,
            }),
        }
    }

    /// The plugin ignores a failure where there is no call to stop.
    fn reply_to_fault(&self, _: &[u8], fault: &str, is_observer: bool) -> Reply {
        reply::fault(fault, !is_observer)
    }
}

impl Plugin {
    fn host_call(&self, event: Event, hook: &Hook) -> Result<HostCall> {
        let (session, id) = (required("session", event.session)?, required("id", event.id)?);
        let (tool, mut input) = (required("tool", event.tool)?, tool_input("input", event.input)?);
        let folder = absolute_cwd(event.folder)?;
        let mut env = hook.flags.folders.at(&folder, &folder);
        (self.prepare)(&tool, &mut input, &mut env);
        let mut options = hook.flags.options(TIMEOUT, event.pid);
        options.can_confine = tool == self.shell;
        options.opens_dialog = event.has_dialog && hook.flags.ask.is_none_or(|way| way == AskMode::Dialog);
        options.client_arguments = event.arguments;
        let id = CallId::new(&self.profile.host, session, event.agent, Some(id));
        Ok(HostCall::new(id, self.call(&tool, input, env), options))
    }
}

fn before_call(gate: &Gate, call: &HostCall) -> Result<Reply> {
    let interrupt = Interrupt::watch(call.options.client_pid)?.or_lost_reader();
    let recorded = match gate.present(call, &NoSettings, Time::now())? {
        Admission::Answered(recorded) => recorded,
        Admission::Held(ticket) if call.options.opens_dialog && gate.dialog().may_answer(&ticket) => {
            reply::print(&json!({ "question": question(&ticket, &call.call) }))?;
            let answer = dialog_answer();
            gate.dialog().wait_for_either(call, ticket, &interrupt, || answer.try_recv().ok())?
        }
        Admission::Held(ticket) => gate.wait(call, ticket, &interrupt)?,
    };
    gate.deliver(recorded, |answer| match answer {
        _ if call.options.is_observed => Ok(Reply::Done),
        Answer::Allow(permit) => reply::allow(permit, |permit| {
            Some(json!({ "decision": "allow", "input": permit.is_rewritten().then_some(permit) }))
        }),
        Answer::Pass(input) => reply::say(&json!({ "decision": "pass", "input": input })),
        Answer::Deny(reason) => reply::say(&json!({ "decision": "deny", "reason": reason })),
    })
}

/// The dialog shows nothing of the call by itself.
fn question(ticket: &Ticket, Call { tool, input, .. }: &Call) -> String {
    let whole = match text(input, "command").filter(|_| tool.is(ToolKind::Shell)) {
        Some(command) => command.to_owned(),
        None => format!("{} {:#}", tool.name, json!(input)),
    };
    let (shown, id) = (shortened(&whole, LONGEST_QUESTION), &ticket.request);
    let rest = if shown == whole { "" } else { " This is only the start of the call." };
    let lines: Vec<_> = shown.split('\n').map(visible).collect();
    format!(
        "{}\n\naskgate: {}{rest} For more: askgate show {id}",
        lines.join("\n"),
        visible(&grounds(ticket))
    )
}

fn dialog_answer() -> mpsc::Receiver<Choice> {
    let (sender, answer) = mpsc::channel();
    thread::spawn(move || match io::stdin().lock().lines().next()?.ok()?.as_str() {
        "yes" => sender.send(Choice::Allow).ok(),
        _ => sender.send(Choice::Deny).ok(),
    });
    answer
}
