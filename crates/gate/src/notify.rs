//! Runs the policy's `notify` program for a new request.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use askgate_common::text;

use crate::store::RequestRecord;
use crate::{mask, process};

/// Starts each program and leaves it running. A failure is reported and changes nothing else.
pub fn announce(commands: &[Vec<String>], record: &RequestRecord, home: &Path) {
    for (program, args) in commands.iter().filter_map(|command| command.split_first()) {
        let masked = RequestRecord { input: mask::input(&record.input), ..record.clone() };
        if let Err(why) = start(program, args, &masked, home) {
            text::warn(format!("cannot run the notify program {program}: {why}"));
        }
    }
}

fn start(program: &str, args: &[String], record: &RequestRecord, home: &Path) -> Result<()> {
    // A file and not a pipe, so that a program that never reads cannot hold up the call.
    let mut stdin = tempfile::tempfile()?;
    writeln!(stdin, "{}", serde_json::to_string(record)?)?;
    stdin.rewind()?;

    let mut command = Command::new(program.strip_prefix("~/").map_or(program.into(), |rest| home.join(rest)));
    // The hook starts in the project, where the agent could plant whatever a relative name finds.
    Ok(process::detach(command.args(args).stdin(stdin).current_dir(home))?)
}
