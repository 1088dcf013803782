//! The binary that Claude Code starts for each event. It links nothing that only people need.

use std::process::ExitCode;

use askgate_hosts::{FileFlags, claude_code};
use clap::Parser;

/// Serve one of Claude Code's hook events, from stdin
#[derive(Parser)]
#[command(name = "askgate-hook", version)]
struct Cli {
    #[command(flatten)]
    options: claude_code::Options,
    #[command(flatten)]
    files: FileFlags,
}

fn main() -> ExitCode {
    askgate_hosts::prepare_process();
    let Cli { options, files } = Cli::parse();
    claude_code::hook(&options, &files)
}
