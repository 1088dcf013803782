//! The hook's command: it finds the client, and has that client serve the event.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use askgate_common::text;
use askgate_gate::Gate;
use askgate_gate::confine::stubs;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::client::{Client, Hook};
use crate::clients::{AgentFlag, CLIENTS};
use crate::flags::HookFlags;
use crate::reply::{self, Reply, unpanicked};
use crate::{FileFlags, input, restore};

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    agent: AgentFlag,
    #[command(flatten)]
    flags: HookFlags,
    /// Serve no event, and tidy the database
    #[arg(long, hide = true)]
    maintain: bool,
    /// Serve no event, and judge the command that a stub in the sandbox was given
    #[arg(long = stubs::JUDGE_FLAG, hide = true)]
    judge_stub: bool,
}

/// Serves the event on stdin. It exits 0 with one whole JSON object or nothing, else 2.
pub fn run(options: &Options, files: &FileFlags) -> ExitCode {
    let Options { agent, flags, maintain, judge_stub } = options;
    if *maintain {
        let done = files.locate().and_then(Gate::open).and_then(|gate| gate.maintain());
        return if done.is_ok() { Reply::Done } else { Reply::Blocked }.into();
    }
    if *judge_stub {
        let answer = unpanicked(|| stubs::judge(&input::read_stdin()?, files.locate()?, restore));
        let printed = answer.and_then(|answer| Ok(std::io::stdout().write_all(answer.as_bytes())?));
        return printed.map_or_else(|why| reply::block(&format!("{why:#}")), |()| Reply::Done).into();
    }
    let client = agent.client();
    let event = match client.read_event() {
        Ok(event) => event,
        Err(why) => return reply::fault(&format!("cannot read the event: {why}"), !flags.observe).into(),
    };
    let served = unpanicked(|| {
        let mut files = files.locate()?;
        files.home.clone_from(&flags.folders.home);
        // It was `install` that named the policy.
        files.policy_may_be_pipe &= flags.registered_in.is_none();
        match client.serve(&event, &Hook { flags, files })? {
            Reply::UnknownEvent if flags.observe => Ok(Reply::Done),
            Reply::UnknownEvent => reply_to_unknown(client, &event),
            reply => Ok(reply),
        }
    });
    served.unwrap_or_else(|fault| client.reply_to_fault(&event, &format!("{fault:#}"), flags.observe)).into()
}

/// An unknown event about a tool may come before a call, which silence would let run unjudged.
fn reply_to_unknown(client: &dyn Client, event: &[u8]) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Unknown {
        #[serde(alias = "hookName", default)]
        hook_event_name: String,
        #[serde(alias = "toolInput", alias = "toolArgs")]
        tool_input: Option<IgnoredAny>,
    }
    let title = client.profile().title;
    let Unknown { hook_event_name, tool_input } = input::event(title, event)?;
    if tool_input.is_none() && !hook_event_name.to_lowercase().contains("tool") {
        return Ok(Reply::Done);
    }
    let mut others = CLIENTS.iter().filter(|other| other.profile().host != client.profile().host);
    others.find_map(|other| other.reply_to_stray(event)).unwrap_or_else(|| {
        Ok(reply::block(&format!(
            "askgate: this hook serves {title}, which has no event {:?} that askgate knows, so the call was not judged. \
             The user can run `askgate install --agent NAME` for the client that sent it.",
            text::shortened(&hook_event_name, 100)
        )))
    })
}
