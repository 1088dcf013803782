//! The thread that starts every shell of a session. A shell inherits all the limits that this thread has put on
//! itself.
//!
//! One thread means one Landlock domain for the session. Landlock keeps processes of different domains from
//! looking at each other, so with a domain for each call, `lsof` could not find an earlier call's server.

use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use anyhow::{Context, Result};
use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
};
use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set, set_no_new_privs};

use super::filter;
use super::init::{Init, join};
use crate::keeper::Started;
use crate::{lock, sys};

/// What root keeps, to work on other users' files and to start a server as another user. None of it reaches
/// past a read-only mount or out of the namespaces.
const ROOT_KEEPS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

type Job = (Command, OwnedFd, Mode);

pub(super) struct Launcher {
    channel: Mutex<(mpsc::Sender<Job>, mpsc::Receiver<io::Result<Started>>)>,
    /// Whether Landlock closes the Unix sockets that were made outside the session.
    pub closes_sockets: bool,
}

impl Launcher {
    /// `stubs` is the one folder in which confined code may reach a socket of the keeper's.
    pub fn start(init: &Arc<Init>, stubs: PathFd) -> Result<Self> {
        let ((jobs, inbox), (outbox, results), (report, ready)) =
            (mpsc::channel(), mpsc::channel(), mpsc::channel());
        let init = Arc::clone(init);
        thread::spawn(move || {
            _ = report.send(confine_this_thread(&init, stubs));
            for (mut command, namespace, umask) in inbox as mpsc::Receiver<Job> {
                rustix::process::umask(umask);
                let shell = join(&namespace).and_then(|()| command.spawn());
                drop(command);
                _ = outbox.send(shell.map(|shell| Started { shell, namespace: Some(namespace) }));
            }
        });
        Ok(Self { closes_sockets: ready.recv()??, channel: Mutex::new((jobs, results)) })
    }

    pub fn launch(&self, command: Command, namespace: OwnedFd, umask: Mode) -> Result<Started> {
        let (jobs, results) = &*lock(&self.channel);
        jobs.send((command, namespace, umask)).ok().context("the launcher has stopped")?;
        Ok(results.recv()??)
    }
}

fn confine_this_thread(init: &Init, stubs: PathFd) -> Result<bool> {
    sys::unshare_folders()?;
    ["net", "ipc", "pid"].into_iter().try_for_each(|kind| init.join(kind))?;
    limit_capabilities()?;
    filter::close_what_namespaces_leave_open().context("cannot filter system calls")?;
    close_sockets(Some(stubs)).context("cannot apply Landlock")
}

/// The bounding set limits what a program starts with. The thread itself can still change namespaces.
pub(super) fn limit_capabilities() -> Result<()> {
    let all = (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    for capability in all.filter(|capability| !ROOT_KEEPS.contains(*capability)) {
        match remove_capability_from_bounding_set(capability) {
            // The kernel has no more capabilities.
            Err(Errno::INVAL) => break,
            removed => removed?,
        }
    }
    Ok(set_no_new_privs(true)?)
}

/// Returns false if the kernel's Landlock cannot do that.
pub(super) fn close_sockets(stubs: Option<PathFd>) -> Result<bool> {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let Ok(ruleset) = required.handle_access(AccessFs::ResolveUnix | AccessFs::Refer) else {
        return Ok(false);
    };
    // Any Landlock domain forbids moving files between folders, unless a rule allows it.
    let moves = PathBeneath::new(PathFd::new("/")?, AccessFs::Refer);
    let ruleset = ruleset.scope(Scope::AbstractUnixSocket | Scope::Signal)?.create()?;
    let stubs = stubs.map(|folder| anyhow::Ok(PathBeneath::new(folder, AccessFs::ResolveUnix)));
    ruleset.add_rule(moves)?.add_rules(stubs)?.restrict_self()?;
    Ok(true)
}
