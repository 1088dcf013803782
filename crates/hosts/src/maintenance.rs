//! Has the database tidied by a process that no call waits for.

use std::process::{Command, Stdio};
use std::{env, mem};

use askgate_gate::{Files, Gate, process};

/// Runs this command again with `--maintain`, if the database needs it.
pub(crate) fn start_if_due(gate: &Gate, files: &Files) {
    if gate.needs_maintenance() {
        // The same command line names the same files. If it cannot start, a later call tries again.
        let mut this = Command::new(env::current_exe().unwrap_or_default());
        let _ = process::detach(
            this.args(env::args_os().skip(1)).arg("--maintain").stdin(Stdio::null()),
            Stdio::null(),
            &files.hosts,
        );
    }
}

/// The same, for a process that is about to end. That closes the database faster than SQLite does.
pub(crate) fn leave(gate: Gate, files: &Files) {
    start_if_due(&gate, files);
    mem::forget(gate);
}
