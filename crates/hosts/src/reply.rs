//! Writing what a host is told.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use askgate_common::text::{self, visible};
use askgate_gate::Permit;
use serde::Serialize;
use serde_json::json;

/// How a hook ends, once it has printed what it has to say.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Exit code 0. The client reads the one JSON object that was printed, if any.
    Done,
    /// Exit code 2, the only one at which every client blocks. At any other failure, most run the call.
    Blocked,
    /// Nothing is printed yet, since the event is none that this client sends to askgate.
    UnknownEvent,
}

impl From<Reply> for ExitCode {
    fn from(reply: Reply) -> Self {
        if reply == Reply::Done { Self::SUCCESS } else { 2.into() }
    }
}

pub(crate) fn say(reply: &impl Serialize) -> Result<Reply> {
    print(reply).map(|()| Reply::Done)
}

/// Lets a call run, with the words that `words` makes for it. A client that takes silence for an allow makes none.
pub(crate) fn allow<'c, R: Serialize>(
    permit: Permit<'c>,
    words: impl FnOnce(Permit<'c>) -> Option<R>,
) -> Result<Reply> {
    words(permit).as_ref().map_or(Ok(Reply::Done), say)
}

/// The deny that every client obeys, even if a shell's start-up file has spoiled the JSON.
pub(crate) fn block(reason: &str) -> Reply {
    let reply = json!({
        "decision": "deny", "reason": reason, "permissionDecision": "deny", "permissionDecisionReason": reason,
    });
    let _ = print(&reply);
    text::warn(visible(reason.trim_start_matches("askgate: ")));
    Reply::Blocked
}

/// The deny that most clients take before a call, and whose reason their model reads.
pub(crate) fn deny_before_call(reason: &str) -> Result<Reply> {
    let deny = json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason });
    say(&json!({ "hookSpecificOutput": deny }))
}

/// Blocks a call that has yet to run. Any other fault is only reported.
pub(crate) fn fault(fault: &str, blocks: bool) -> Reply {
    if blocks {
        return block(&format!("askgate: {fault}"));
    }
    text::warn(fault);
    Reply::Done
}

/// Runs `work` with a panic turned into an error, so that its call can still be denied.
pub(crate) fn unpanicked<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(anyhow!("a bug in askgate stopped it; please report it")))
}

/// Reports a fault on stderr, and words it as a denial for the model.
pub(crate) fn denial_for(fault: &anyhow::Error) -> String {
    text::warn(format!("{fault:#}"));
    format!("askgate: {fault:#}")
}

/// Prints one JSON line. A usual one takes one write, since a client that is given half an object runs the call.
pub(crate) fn print(reply: &impl Serialize) -> Result<()> {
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
