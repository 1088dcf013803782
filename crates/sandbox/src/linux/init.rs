//! The first process of a session's namespaces. When it ends, the kernel ends all the others.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use rustix::fs::{Mode, OFlags, openat};
use rustix::process::{Pid, Signal, WaitOptions, getegid, geteuid, kill_process, waitpid};
use rustix::thread::{UnshareFlags, move_into_link_name_space};

use super::mounts;
use crate::layout::Layer;
use crate::paths::entries;
use crate::sys::{self, SingleThread};

pub(super) struct Init {
    pub pid: Pid,
    /// The init process exits when this closes, even if the keeper is killed.
    _lifeline: UnixStream,
}

impl Init {
    /// Also moves the keeper into the new user namespace, where it may enter the others.
    pub fn start(alone: SingleThread) -> Result<Self> {
        let (near_end, far_end) = UnixStream::pair()?;
        let namespaces = UnshareFlags::NEWUSER
            | UnshareFlags::NEWPID
            | UnshareFlags::NEWNET
            | UnshareFlags::NEWIPC
            | UnshareFlags::NEWNS;
        let mut near_end = Some(near_end);
        let pid = alone.fork_into(namespaces, || {
            // The init process's copy of the keeper's end would keep the lifeline open.
            near_end = None;
            _ = run(&far_end);
        });
        drop(far_end);
        let pid = pid.context("cannot make a user namespace")?;
        let mut lifeline = near_end.context("only the init process closes the keeper's end")?;

        map_ids(pid).context("cannot map the user into a namespace")?;
        lifeline.write_all(b"!")?;
        let mut problem = String::new();
        lifeline.read_to_string(&mut problem)?;
        ensure!(problem.is_empty(), problem);
        let init = Self { pid, _lifeline: lifeline };
        init.join("user").context("cannot join the user namespace")?;
        Ok(init)
    }

    /// The init process's own folder in the machine's `/proc`.
    pub fn proc(&self) -> PathBuf {
        format!("/proc/{}", self.pid.as_raw_nonzero()).into()
    }

    /// Moves this thread into one of the session's namespaces.
    pub fn join(&self, kind: &str) -> io::Result<()> {
        join(File::open(self.proc().join("ns").join(kind))?)
    }

    /// The folders in the session's `/proc` of all confined processes.
    pub fn processes(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let number = |folder: &PathBuf| folder.file_name()?.to_str()?.parse::<u32>().ok();
        entries(self.proc().join("root/proc")).filter(move |folder| number(folder) > Some(1))
    }

    /// A socket stays in the network where it was made, whichever thread uses it later.
    pub fn in_network<T: Send>(&self, make: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        on_own_thread(|| Ok(self.join("net").and_then(|()| make()))).map_err(io::Error::other)?
    }

    /// Copies the init process's mounts, and has `change` work on the copy.
    pub fn new_mount_namespace(&self, change: impl FnOnce() -> Result<()> + Send) -> Result<OwnedFd> {
        on_own_thread(|| {
            // The session's `/proc` does not show this thread.
            let own = File::open("/proc/thread-self/ns")?;
            sys::unshare_folders()?;
            self.join("mnt")?;
            sys::unshare_mounts()?;
            change()?;
            Ok(openat(own, "mnt", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)
        })
    }

    /// Adds layers for the processes that are already running.
    pub fn cover_in_every_call(&self, layers: &BTreeMap<PathBuf, Layer>) -> Result<()> {
        if layers.is_empty() {
            return Ok(());
        }
        // A process whose first thread has exited shows its namespace only in its other threads.
        let threads = self.processes().flat_map(|process| entries(process.join("task")));
        let links = threads.map(|thread| thread.join("ns/mnt"));
        let namespaces: BTreeMap<PathBuf, File> =
            links.filter_map(|link| Some((fs::read_link(&link).ok()?, File::open(&link).ok()?))).collect();
        on_own_thread(|| {
            sys::unshare_folders()?;
            namespaces.values().try_for_each(|namespace| {
                join(namespace)?;
                mounts::cover_again(layers)
            })
        })
    }

    /// Returns when every confined process is gone.
    pub fn end(&self) {
        _ = kill_process(self.pid, Signal::KILL);
        _ = waitpid(Some(self.pid), WaitOptions::empty());
    }
}

pub(super) fn join(namespace: impl AsFd) -> io::Result<()> {
    Ok(move_into_link_name_space(namespace.as_fd(), None)?)
}

/// A thread cannot return from a namespace or a Landlock domain, so each visit takes a new thread.
pub(super) fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, work)?.join().map_err(|_| anyhow!("a thread panicked"))?
    })
}

/// The life of the init process.
fn run(mut keeper: &UnixStream) -> io::Result<()> {
    keeper.read_exact(&mut [0])?;
    let prepared =
        mounts::prepare().and_then(|()| sys::bring_up_loopback().context("cannot bring up loopback"));
    if let Err(why) = prepared {
        return write!(keeper, "{why:#}");
    }
    keeper.shutdown(Shutdown::Write)?;
    keeper.read_exact(&mut [0])
}

/// Everyone keeps their id. Only root can map the other users, and needs to, to work on their files.
fn map_ids(init: Pid) -> io::Result<()> {
    let file = |name: &str| format!("/proc/{}/{name}", init.as_raw_nonzero());
    for (name, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
        let unchanged = |range: &str| match range.split_whitespace().collect::<Vec<_>>()[..] {
            [first, _, count] => Some(format!("{first} {first} {count}\n")),
            _ => None,
        };
        let all: String =
            fs::read_to_string(format!("/proc/self/{name}"))?.lines().filter_map(unchanged).collect();
        if fs::write(file(name), all).is_err() {
            fs::write(file("setgroups"), "deny")?;
            fs::write(file(name), format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}
