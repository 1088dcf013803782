//! Runs the policy's `notify` program for a new request, and keeps how it ended.

use std::env;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use askgate_common::{files, text};
use nix::unistd::{AccessFlags, access};

use crate::store::RequestRecord;
use crate::{mask, process};

/// The hook may end before the program does, so a shell waits for it and prints its status. It expands no argument.
const SUPERVISOR: &str = r#"(exec "$@") >/dev/null; echo $?"#;

/// Starts each program and leaves it running. A failure is reported and changes nothing else.
pub(crate) fn announce(commands: &[Vec<String>], record: &RequestRecord, db: &Path, home: &Path) {
    for (layer, command) in commands.iter().enumerate() {
        let Some((program, args)) = command.split_first() else { continue };
        let masked = RequestRecord { input: mask::input(&record.input), ..record.clone() };
        let report = new_report(&report_file(db, layer), command).map_or_else(|_| Stdio::null(), Stdio::from);
        if let Err(why) = start(program, args, &masked, report, home) {
            text::warn(format!("cannot run the notify program {program}: {why}"));
        }
    }
}

/// The exit status of `command`, if it failed for the latest request.
pub fn last_failure(db: &Path, command: &[String]) -> Option<u8> {
    let mut reports = (0..).map_while(|layer| {
        let report = files::read_if_present(&report_file(db, layer)).ok()?;
        // The user's policy comes first, and may have no notifier.
        report.or_else(|| (layer == 0).then(String::new))
    });
    let heading = serde_json::to_string(command).ok()?;
    reports
        .find_map(|report| report.strip_prefix(&heading)?.trim().parse().ok())
        .filter(|status| *status != 0)
}

/// Whether the program can be started, as a notifier is: from the home folder.
pub fn is_runnable(program: &str, home: &Path) -> bool {
    let is_program = |file: PathBuf| file.is_file() && access(&file, AccessFlags::X_OK).is_ok();
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    if program.contains('/') {
        is_program(home.join(expanded(program, home)))
    } else {
        env::split_paths(&path).any(|folder| is_program(home.join(folder).join(program)))
    }
}

fn expanded(program: &str, home: &Path) -> PathBuf {
    program.strip_prefix("~/").map_or(program.into(), |rest| home.join(rest))
}

fn report_file(db: &Path, layer: usize) -> PathBuf {
    files::beside(db, &format!("-notify{layer}"))
}

/// A line with the command, for the status to follow. It is a new file, so an earlier run cannot write to it.
fn new_report(path: &Path, command: &[String]) -> Result<File> {
    let mut report = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    writeln!(report, "{}", serde_json::to_string(command)?)?;
    Ok(report.persist(path)?)
}

fn start(program: &str, args: &[String], record: &RequestRecord, report: Stdio, home: &Path) -> Result<()> {
    // A file and not a pipe, so that a program that never reads cannot hold up the call.
    let mut stdin = tempfile::tempfile()?;
    writeln!(stdin, "{}", serde_json::to_string(record)?)?;
    stdin.rewind()?;

    let mut command = Command::new("/bin/sh");
    command.args(["-c", SUPERVISOR, "askgate-notify"]).arg(expanded(program, home)).args(args);
    // The hook starts in the project, where the agent could plant whatever a relative name finds.
    process::detach(command.stdin(stdin).current_dir(home), report)?;
    // Only now, so that this failure is on record too.
    ensure!(is_runnable(program, home), "it is missing or not executable");
    Ok(())
}
