//! What every client's hook shares: its flags, and finding out whose event it has.

use std::process::ExitCode;

use anyhow::Result;
use askgate_common::{text, text_enum};
use askgate_gate::{Files, Gate};
use askgate_policy::Lifetime;

use crate::FileFlags;
use crate::agents::{self, AgentFlag};
use crate::claude_code::setup::Scope;
use crate::claude_code::{self, sandbox};
use crate::local::FolderFlags;

/// The one exit code at which every client blocks. At any other failure, most run the call.
pub(crate) const BLOCK: u8 = 2;

text_enum! {
    /// How an ask reaches a person.
    #[derive(clap::ValueEnum)]
    pub enum AskMode {
        /// Claude Code's dialog opens, and either it or the queue answers
        Dialog = "dialog",
        /// The call waits for an answer from the queue
        Wait = "wait",
        /// Nobody can answer, so the call is refused at once
        Deny = "deny",
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    agent: AgentFlag,
    /// How an ask reaches a person [default: dialog if Claude Code is attended, else wait]
    #[arg(long, value_name = "WAY", ignore_case = true)]
    pub ask: Option<AskMode>,
    /// The longest that a request may live; keep it below the hook's timeout [default: a little less than the
    /// client's own default timeout, so 570s for Claude Code]
    #[arg(long, value_name = "DURATION")]
    max_wait: Option<Lifetime>,
    /// Judge and audit every call, but tell the client nothing
    #[arg(long)]
    pub observe: bool,
    /// The settings file that registers this hook, which a running session must not empty
    #[arg(long, value_name = "SCOPE")]
    pub registered_in: Option<Scope>,
    #[command(flatten)]
    pub(crate) folders: FolderFlags,
    /// Serve no event, and tidy the database
    #[arg(long, hide = true)]
    maintain: bool,
    #[command(flatten)]
    prelude: sandbox::Prelude,
}

impl Options {
    /// `None` if nobody can answer. After `timeout` seconds a client that was told no other would run the call.
    pub(crate) fn max_wait(&self, timeout: u32) -> Option<Lifetime> {
        (self.ask != Some(AskMode::Deny)).then(|| self.max_wait.unwrap_or(Lifetime::within(timeout)))
    }

    pub(crate) fn locate(&self, flags: &FileFlags) -> Result<Files> {
        let mut files = Files { home: self.folders.home.clone(), ..flags.locate()? };
        // It was `install` that named the policy.
        files.policy_may_be_pipe &= self.registered_in.is_none();
        Ok(files)
    }
}

/// Serves the event on stdin.
pub fn run(options: &Options, files: &FileFlags) -> ExitCode {
    if options.maintain {
        let done = files.locate().and_then(Gate::open).and_then(|gate| gate.maintain());
        return if done.is_ok() { ExitCode::SUCCESS } else { BLOCK.into() };
    }
    if let Some(exit) = options.prelude.run(files) {
        return exit;
    }
    match (crate::read_stdin(), options.agent.other()) {
        (Ok(input), Some(agent)) => agents::serve(agent, &input, options, files),
        (Ok(input), None) => claude_code::serve(input, options, files),
        (Err(why), _) => {
            text::warn(format!("cannot read the event: {why}"));
            if options.observe { ExitCode::SUCCESS } else { BLOCK.into() }
        }
    }
}
