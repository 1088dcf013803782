//! The binary that a client starts for each event. It links nothing that only people need.

use std::process::ExitCode;

use askgate_gate::confine;
use askgate_hosts::{FileFlags, hook};
use clap::Parser;

/// Serve one of a client's hook events, from stdin
#[derive(Parser)]
#[command(name = "askgate-hook", version)]
struct Cli {
    #[command(flatten)]
    options: hook::Options,
    #[command(flatten)]
    files: FileFlags,
}

fn main() -> ExitCode {
    if let [_, verb, folder, arguments @ ..] = &std::env::args_os().collect::<Vec<_>>()[..]
        && verb == confine::ENTER
    {
        return confine::enter(folder.as_ref(), arguments);
    }
    askgate_hosts::prepare_process();
    let Cli { options, files } = Cli::parse();
    hook::run(&options, &files)
}
