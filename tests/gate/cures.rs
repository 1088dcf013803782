//! Doing what an error about the database says, while a call waits.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::{pull_request, sandbox, search};
use crate::support::{BINARY, HOOK, Output, Running, Sandbox};

/// Runs the shell line in an error's message.
fn follow(sandbox: &Sandbox, failure: &Output) {
    let cure = failure.stderr.split('`').nth(1).unwrap();
    Running::start(sandbox.program("/bin/sh").args(["-c", cure]).env("PATH", "/usr/bin:/bin"), "")
        .finish()
        .ok();
}

/// A program that must obey file modes, even if the tests run as root.
fn bound_by_modes(sandbox: &Sandbox, program: &str) -> Command {
    if !nix::unistd::Uid::effective().is_root() {
        return sandbox.program(program);
    }
    let mut command = sandbox.program("/usr/bin/setpriv");
    command.args(["--inh-caps=-all", "--bounding-set=-all", program]);
    command
}

#[test]
fn the_cure_for_a_damaged_database_works() {
    let sandbox = sandbox();
    let waiting = sandbox.start_hook(&[], &pull_request(&sandbox, "held"));
    sandbox.await_pending(1);
    let damage = "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = 'CREATE junk' WHERE name = 'tool_schemas'";
    rusqlite::Connection::open(sandbox.db()).unwrap().execute_batch(damage).unwrap();

    follow(
        &sandbox,
        &sandbox
            .hook(&[], &search(&sandbox, "1"))
            .fails(2, &["move it aside", "askgate.db-wal", "askgate.db-shm"]),
    );
    assert_eq!(sandbox.hook(&[], &search(&sandbox, "2")).decision(), "allow");
    // Nobody could answer it any more.
    waiting.finish().fails(2, &["was moved or replaced"]);
}

#[test]
fn moving_the_database_alone_works_too() {
    let sandbox = sandbox();
    let mut waiting = sandbox.start_hook(&[], &pull_request(&sandbox, "held"));
    sandbox.await_pending(1);
    // So that it keeps the files beside the database open.
    waiting.signal(nix::sys::signal::Signal::SIGSTOP);
    fs::rename(sandbox.db(), sandbox.root.join("aside")).unwrap();
    assert_eq!(sandbox.hook(&[], &search(&sandbox, "1")).decision(), "allow");
    assert_eq!(sandbox.records(&["audit"]).len(), 1);
}

#[test]
fn the_cure_for_a_read_only_database_works() {
    let sandbox = sandbox();
    let waiting = sandbox.start_hook(&[], &pull_request(&sandbox, "held"));
    sandbox.await_pending(1);
    for name in ["askgate.db", "askgate.db-wal", "askgate.db-shm", "askgate.db-lock", ""] {
        fs::set_permissions(sandbox.db().with_file_name(name), Permissions::from_mode(0o500)).unwrap();
    }
    let hook =
        || Running::start(&mut bound_by_modes(&sandbox, HOOK), search(&sandbox, "1").to_string()).finish();

    follow(&sandbox, &hook().fails(2, &["readonly", "-wal and -shm"]));
    assert_eq!(hook().decision(), "allow");
    Running::start(bound_by_modes(&sandbox, BINARY).args(["approve", "held"]), "").finish().ok();
    assert_eq!(waiting.finish().decision(), "allow");
}

#[test]
fn a_database_in_a_closed_folder_does_not_read_as_empty() {
    let sandbox = sandbox();
    sandbox.hook(&["--ask", "dialog"], &pull_request(&sandbox, "held")).ok();
    fs::set_permissions(sandbox.home.join("askgate"), Permissions::from_mode(0o000)).unwrap();
    let pending =
        || Running::start(bound_by_modes(&sandbox, BINARY).args(["pending", "--json"]), "").finish();
    follow(&sandbox, &pending().fails(1, &["askgate.db", "Permission denied"]));
    assert_eq!(pending().ok().lines().len(), 1);
}
