//! Who counts as the session that asked, when all that is known is its client's pid.

use std::process::Command;

use super::{pull_request, sandbox};
use crate::support::{BINARY, HOOK, Running, Sandbox};

/// A client that queues a call, and then has a command with none of its marks try to approve it.
const CLIENT: &str = r#"CLAUDE_PID=$$ "$0" --ask dialog && "$1" approve call; exit $?"#;

fn assert_only_others_approve(sandbox: &Sandbox, shell: &mut Command) {
    let event = pull_request(sandbox, "call").to_string();
    Running::start(shell.args(["-c", CLIENT, HOOK, BINARY]), event).finish().fails(1, &["its own request"]);
    sandbox.run(&["approve", "call"]).ok();
}

#[test]
fn what_the_client_starts_cannot_approve() {
    let sandbox = sandbox();
    assert_only_others_approve(&sandbox, &mut sandbox.program("/bin/sh"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare and user namespaces"]
fn the_host_can_approve_for_a_client_that_is_pid_1_in_its_container() {
    let sandbox = sandbox();
    let mut container = sandbox.program("/usr/bin/unshare");
    container.args(["--map-root-user", "--pid", "--fork", "--mount-proc", "/bin/sh"]);
    assert_only_others_approve(&sandbox, &mut container);
}

#[test]
fn init_is_not_taken_for_a_client_elsewhere() {
    let sandbox = sandbox();
    let event = pull_request(&sandbox, "call").to_string();
    Running::start(sandbox.program(HOOK).args(["--ask", "dialog"]).env("CLAUDE_PID", "1"), event)
        .finish()
        .ok();
    let marked = Running::start(sandbox.command(&["approve", "call"]).env("CLAUDE_PID", "1"), "");
    marked.finish().fails(1, &["its own request"]);
    sandbox.run(&["approve", "call"]).ok();
}

#[test]
fn another_process_with_the_same_pid_is_not_the_client() {
    let sandbox = sandbox();
    let (event, pid) = (pull_request(&sandbox, "call").to_string(), std::process::id().to_string());
    Running::start(sandbox.program(HOOK).args(["--ask", "dialog"]).env("CLAUDE_PID", pid), event)
        .finish()
        .ok();
    sandbox.run(&["approve", "call"]).fails(1, &["its own request"]);
    let started_later = "UPDATE requests SET client_pid = client_pid + (1 << 32)";
    rusqlite::Connection::open(sandbox.db()).unwrap().execute_batch(started_later).unwrap();
    sandbox.run(&["approve", "call"]).ok();
}
