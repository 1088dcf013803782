//! The hosts that ask the gate. Each translates its own JSON to calls, and answers back, and judges nothing.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

pub mod agent_sdk;
pub mod agents;
pub mod claude_code;
pub mod hook;
mod local;
mod maintenance;
pub mod managed_agents;
mod switches;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::panic::{self, AssertUnwindSafe};

use anyhow::{Context, Result, anyhow, bail};
use askgate_analysis::Environment;
use askgate_common::text::{self, without_bom};
use askgate_common::text_enum;
use askgate_gate::{Host, HostOptions, StoredCall};
use askgate_policy::{Call, Lifetime, Tool};
pub use local::{FileFlags, environment, prepare_process};
use serde::Serialize;

const LARGEST_INPUT: usize = 16 << 20;

text_enum! {
    /// What becomes of an ask on a host that has no dialog.
    #[derive(clap::ValueEnum)]
    enum Ask {
        /// The call waits for an answer from the queue
        Wait = "wait",
        /// Nobody can answer, so the call is refused at once
        Deny = "deny",
    }
}

// The options of the hosts that have no dialog, and no time limit of their own. clap would print a doc comment.
#[derive(Clone, Copy, Debug, clap::Args)]
struct Waiting {
    /// What becomes of a call that needs a person
    #[arg(long, value_name = "WAY", default_value = "wait", ignore_case = true)]
    ask: Ask,
    /// The longest that a request may live, if that is less than the policy gives it
    #[arg(long, value_name = "DURATION", default_value = "24h")]
    max_wait: Lifetime,
    /// Serve no call, and tidy the database
    #[arg(long, hide = true)]
    maintain: bool,
}

impl Waiting {
    fn options(self, has_dialog: bool) -> HostOptions {
        let max_wait = (self.ask == Ask::Wait).then_some(self.max_wait);
        // The app is not the agent: it may have its own way for people to approve.
        HostOptions::plain(max_wait, has_dialog)
    }
}

/// A stored call, as it would be judged today.
pub fn restore(StoredCall { host, tool, external, input, cwd, project }: StoredCall) -> Result<Call> {
    let (known, env) = match host {
        Host::Codex => return Ok(agents::Agent::Codex.restore(&tool, input, &cwd, &project)),
        Host::Gemini => return Ok(agents::Agent::Gemini.restore(&tool, input, &cwd, &project)),
        Host::Copilot => return Ok(agents::Agent::Copilot.restore(&tool, input, &cwd, &project)),
        Host::ManagedAgents => (managed_agents::tool(&tool), Environment::remote(&project)),
        Host::ClaudeCode | Host::Skill | Host::AgentSdk => {
            (claude_code::tools::named(&tool), local::FolderFlags::default().at(&cwd, &project))
        }
    };
    Ok(Call::new(if external { Tool::external(&tool) } else { known }, input, env))
}

/// Runs `work` with a panic turned into an error, so that its call can still be denied.
fn unpanicked<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("a bug in askgate stopped it; please report it")))
}

/// Reports a fault on stderr, and words it as a denial for the model.
fn denial_for(fault: &anyhow::Error) -> String {
    text::warn(format!("{fault:#}"));
    format!("askgate: {fault:#}")
}

/// All of stdin, or one byte more than is accepted.
fn read_stdin() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    io::stdin().lock().take(LARGEST_INPUT as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn as_text(bytes: &[u8]) -> Result<&str> {
    match str::from_utf8(bytes) {
        _ if bytes.len() > LARGEST_INPUT => {
            bail!("the input is over the limit of 16 MiB; make the call smaller")
        }
        Ok(text) if text.trim().is_empty() => bail!("the input is empty; send one JSON object on stdin"),
        Ok(text) => Ok(without_bom(text)),
        Err(why) => bail!("the input is not UTF-8 at byte {}; send it as UTF-8", why.valid_up_to()),
    }
}

fn required(field: &str, value: Option<String>) -> Result<String> {
    value.filter(|text| !text.is_empty()).with_context(|| format!("the event has no {field:?}"))
}

/// Prints one JSON line. A usual one takes one write, and given half an object Claude Code would run the call.
fn print(reply: &impl Serialize) -> Result<()> {
    // Not through `Stdout` itself, which would search a large input for line ends.
    let mut stdout =
        BufWriter::with_capacity(32 << 10, File::from(io::stdout().as_fd().try_clone_to_owned()?));
    serde_json::to_writer(&mut stdout, reply)?;
    stdout.write_all(b"\n")?;
    Ok(stdout.flush()?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_is_a_fault_like_any_other() {
        let fault = super::unpanicked::<()>(|| panic!("on purpose")).unwrap_err();
        assert!(fault.to_string().contains("a bug in askgate"));
    }
}
