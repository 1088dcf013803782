//! A session's events, read from lines and cut down to what bears on tool calls.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail};
use askgate_common::{text, text_enum};
use askgate_gate::Choice;
use askgate_policy::{Input, Tool};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::input::{LARGEST_INPUT, as_text, tool_input};
use crate::tools;

text_enum! {
    /// What the server made of a call.
    pub(super) enum Permission {
        Allow = "allow",
        Ask = "ask",
        Deny = "deny",
    }
}

#[derive(Debug)]
pub(super) enum Event {
    Call(ToolUse),
    Confirmation {
        call: String,
        choice: Choice,
    },
    Result {
        call: String,
        is_error: bool,
    },
    /// The session is blocked on these calls.
    Waiting(Vec<String>),
    /// A thread, or with none the whole session, no longer waits for the calls that it has made.
    TurnEnded {
        id: Option<String>,
        thread: Option<String>,
    },
    /// A line that could not be read, and may have been a call.
    Lost,
    Irrelevant,
}

#[derive(Debug)]
pub(super) struct ToolUse {
    pub id: String,
    pub thread: Option<String>,
    /// The app runs it, and not the platform.
    pub is_custom: bool,
    pub permission: Option<Permission>,
    /// A call that cannot be read must still be answered.
    pub content: Result<(Tool, Input)>,
}

/// All of an event but a call's content. It is small, so it can be read from a line of any size or depth.
#[derive(Deserialize)]
struct Head {
    #[serde(rename = "type")]
    kind: String,
    id: Option<String>,
    session_thread_id: Option<String>,
    #[serde(default)]
    evaluated_permission: Value,
    #[serde(alias = "mcp_tool_use_id", alias = "custom_tool_use_id")]
    tool_use_id: Option<String>,
    #[serde(default)]
    result: Value,
    is_error: Option<bool>,
    #[serde(default)]
    stop_reason: Value,
}

#[derive(Deserialize)]
struct Content {
    name: String,
    mcp_server_name: Option<String>,
    input: Box<RawValue>,
}

/// A tool of the platform's own set, where `web_fetch` is the `WebFetch` of rules.
pub(crate) fn tool(name: &str) -> Tool {
    Tool::new(name, tools::find(&name.replace('_', "")))
}

/// The events in `input`, one for each line. A line that is none is reported.
pub(super) fn read(mut input: impl BufRead) -> impl Iterator<Item = io::Result<Event>> {
    (1_u64..).map_while(move |number| {
        let mut line = Line { input: &mut input, is_over: false };
        let mut start = Vec::new();
        let mut read = || -> io::Result<Option<Event>> {
            if line.by_ref().take(LARGEST_INPUT as u64 + 1).read_to_end(&mut start)? == 0 {
                return Ok(None);
            }
            let event = parse(&start, &mut line).unwrap_or_else(|why| {
                text::warn(format!("line {number} is skipped: {why:#}; send one session event per line"));
                Event::Lost
            });
            io::copy(&mut line, &mut io::sink())?;
            Ok(Some(event))
        };
        read().transpose()
    })
}

/// `rest` is what an oversized line has beyond `start`.
fn parse(start: &[u8], rest: impl Read) -> Result<Event> {
    let json = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start();
    let head: Head = match json.first() {
        None => return Ok(Event::Irrelevant),
        Some(b'{') if start.len() > LARGEST_INPUT => {
            serde_json::from_reader(BufReader::new(json.chain(rest)))?
        }
        Some(b'{') => serde_json::from_slice(json)?,
        Some(_) => bail!("it is not a JSON object"),
    };
    let call = || head.tool_use_id.clone().context("it names no call");
    Ok(match head.kind.as_str() {
        "agent.tool_use" | "agent.mcp_tool_use" | "agent.custom_tool_use" => {
            Event::Call(head.tool_use(start)?)
        }
        "user.tool_confirmation" => {
            Event::Confirmation { call: call()?, choice: Choice::deserialize(&head.result)? }
        }
        "agent.tool_result" | "agent.mcp_tool_result" | "user.tool_result" | "user.custom_tool_result" => {
            Event::Result { call: call()?, is_error: head.is_error == Some(true) }
        }
        "session.status_idle" | "session.thread_status_idle" => match head.stop_reason["type"].as_str() {
            Some("requires_action") => Event::Waiting(Vec::deserialize(&head.stop_reason["event_ids"])?),
            Some("end_turn" | "refusal") => Event::TurnEnded { id: head.id, thread: head.session_thread_id },
            // Out of retries or of budget, a session may go on where it was.
            _ => Event::Irrelevant,
        },
        "session.status_terminated" | "session.thread_status_terminated" | "session.deleted" => {
            Event::TurnEnded { id: head.id, thread: head.session_thread_id }
        }
        _ => Event::Irrelevant,
    })
}

impl Head {
    fn tool_use(self, line: &[u8]) -> Result<ToolUse> {
        let id = self.id.filter(|id| !id.is_empty()).context("the call has no \"id\"")?;
        let is_custom = self.kind == "agent.custom_tool_use";
        let read = || {
            let Content { name, mcp_server_name, input } = serde_json::from_str(as_text(line)?)?;
            let tool = match (self.kind.as_str(), mcp_server_name) {
                ("agent.mcp_tool_use", Some(server)) => tools::of_server(&server, &name),
                ("agent.mcp_tool_use", None) => bail!("it has no \"mcp_server_name\""),
                _ if is_custom => Tool::external(&name),
                _ => tool(&name),
            };
            Ok((tool, tool_input("input", Some(&input))?))
        };
        let (permission, content) = match Option::deserialize(&self.evaluated_permission) {
            Ok(permission) => (permission, read()),
            Err(why) => {
                (Some(Permission::Ask), Err(anyhow!("its \"evaluated_permission\" is unknown: {why}")))
            }
        };
        let content = content.with_context(|| format!("cannot read the call {id}"));
        Ok(ToolUse { id, thread: self.session_thread_id, is_custom, permission, content })
    }
}

/// Reads up to and including the next line end.
struct Line<'i, R> {
    input: &'i mut R,
    is_over: bool,
}

impl<R: BufRead> Read for Line<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.is_over {
            return Ok(0);
        }
        let ready = self.input.fill_buf()?;
        let ready = &ready[..ready.len().min(into.len())];
        let end = ready.iter().position(|byte| *byte == b'\n');
        let length = end.map_or(ready.len(), |end| end + 1);
        into[..length].copy_from_slice(&ready[..length]);
        self.input.consume(length);
        self.is_over = end.is_some();
        Ok(length)
    }
}
