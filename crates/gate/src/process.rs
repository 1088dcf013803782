//! What the operating system says about this process and the client around it.

use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io, thread};

use anyhow::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{Pid, Uid, User};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub use crate::client::client_named;

/// The variables by which the clients mark what they start.
const AGENT_MARKS: [&str; 4] = ["CLAUDECODE", "CODEX_THREAD_ID", "COPILOT_CLI", "GEMINI_CLI"];
/// Those that hold the id of its session.
pub(crate) const SESSION_MARKS: [&str; 4] =
    ["CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID", "CODEX_THREAD_ID", "COPILOT_AGENT_SESSION_ID"];

/// `user:NAME`, from the uid: the environment is the caller's to forge.
pub fn actor() -> String {
    let uid = Uid::current();
    format!("user:{}", User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name))
}

/// Whether another user runs this through `sudo`, and `file` is in root's home.
pub fn is_roots_by_sudo(file: &Path) -> bool {
    env::var("SUDO_UID").is_ok_and(|uid| uid != "0")
        && User::from_uid(Uid::from_raw(0)).ok().flatten().is_some_and(|root| file.starts_with(root.dir))
}

/// Whether what this process prints may be read by a model.
pub fn is_run_by_an_agent() -> bool {
    AGENT_MARKS.iter().any(|mark| env::var_os(mark).is_some())
}

/// The Claude Code process that started this one.
pub fn client_pid() -> Option<i32> {
    env::var("CLAUDE_PID").ok()?.parse().ok().filter(|pid| *pid > 0)
}

/// Starts a program that is no part of the session, and leaves it running.
pub fn detach(command: &mut Command, stdout: Stdio) -> io::Result<()> {
    // Its own process group and no shared output: the client waits for, and kills, what a hook leaves behind.
    command.stdout(stdout).stderr(Stdio::null()).process_group(0);
    let marks = AGENT_MARKS.iter().chain(&SESSION_MARKS).chain(&["CLAUDE_PID"]);
    let mut child = marks.fold(command, Command::env_remove).spawn()?;
    thread::Builder::new().spawn(move || child.wait()).map(drop)
}

fn is_alive(pid: i32) -> bool {
    nix::sys::signal::kill(Pid::from_raw(pid), None) != Err(Errno::ESRCH)
}

/// Whether what this process prints would reach anyone.
pub fn has_reader() -> bool {
    let stdout = io::stdout();
    let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::POLLOUT)];
    let _ = poll(&mut watched, PollTimeout::ZERO);
    !watched[0].revents().is_some_and(|seen| seen.intersects(PollFlags::POLLERR | PollFlags::POLLHUP))
}

/// Tells a waiting process that it should stop: it was signalled, or its client is gone.
pub struct Interrupt {
    signalled: Arc<AtomicBool>,
    client: Option<i32>,
    needs_reader: bool,
}

impl Interrupt {
    pub fn watch(client: Option<i32>) -> Result<Self> {
        let signalled = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            signal_hook::flag::register(signal, Arc::clone(&signalled))?;
        }
        // A client that cannot be seen even now is in another pid namespace.
        Ok(Self { signalled, client: client.filter(|pid| is_alive(*pid)), needs_reader: false })
    }

    /// For a client that tells a hook nothing when it ends, and may not be found by its pid.
    pub fn or_lost_reader(self) -> Self {
        Self { needs_reader: true, ..self }
    }

    pub fn has_come(&self) -> bool {
        self.signalled.load(Ordering::Relaxed)
            || self.client.is_some_and(|pid| !is_alive(pid))
            || self.needs_reader && !has_reader()
    }
}
