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

use crate::Host;
pub use crate::ancestry::{client_arguments, client_named};

/// `user:NAME`, from the uid: the environment is the caller's to forge.
pub fn actor() -> String {
    let uid = Uid::current();
    format!("user:{}", User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name))
}

pub(crate) fn is_by_sudo() -> bool {
    env::var("SUDO_UID").is_ok_and(|uid| uid != "0")
}

/// Whether another user runs this through `sudo`, and `file` is in root's home.
pub fn is_roots_by_sudo(file: &Path) -> bool {
    is_by_sudo()
        && User::from_uid(Uid::from_raw(0)).ok().flatten().is_some_and(|root| file.starts_with(root.dir))
}

/// Starts a program that is no part of the session, and leaves it running.
pub fn detach(command: &mut Command, stdout: Stdio, hosts: &[&Host]) -> io::Result<()> {
    // Its own process group and no shared output: the client waits for, and kills, what a hook leaves behind.
    command.stdout(stdout).stderr(Stdio::null()).process_group(0);
    let marks = hosts.iter().flat_map(|host| host.marks.all());
    let mut child = marks.fold(command, Command::env_remove).spawn()?;
    thread::Builder::new().spawn(move || child.wait()).map(drop)
}

pub(crate) fn is_alive(pid: i32) -> bool {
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

    pub fn is_raised(&self) -> bool {
        self.signalled.load(Ordering::Relaxed)
            || self.client.is_some_and(|pid| !is_alive(pid))
            || self.needs_reader && !has_reader()
    }
}
