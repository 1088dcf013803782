//! Walls for one call that a client runs inside a sandbox of its own, from where the session's keeper is out of reach.
//!
//! The client's walls all stay, and these are added within them. There is no proxy and there are no stubs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use rustix::process::{
    Signal, WaitOptions, getegid, geteuid, getpid, kill_process, set_child_subreaper, waitpid,
};
use tempfile::TempDir;

use super::init::{join, on_own_thread};
use super::{filter, launcher, mounts};
use crate::Refusal;
use crate::keeper::{Backend, Plan, Started};
use crate::layout::Layer;
use crate::sys::{self, SingleThread};

pub(crate) struct Nested {
    scratch: TempDir,
    namespace: OnceLock<OwnedFd>,
}

impl Nested {
    pub fn new(alone: SingleThread) -> Result<Self> {
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        let scratch = tempfile::tempdir_in("/dev/shm").context("cannot write in /dev/shm")?;
        alone.unshare_user().context("cannot make a user namespace")?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        // Mapping root takes a capability that the client has dropped. Root then shows as `nobody`, and still owns its files.
        if user != 0 {
            fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        }
        set_child_subreaper(Some(getpid()))?;
        Ok(Self { scratch, namespace: OnceLock::new() })
    }
}

impl Backend for Nested {
    fn start(&self, mut command: Command, plan: &Arc<Plan>) -> Result<Started> {
        command
            .env("XDG_RUNTIME_DIR", mounts::RUNTIME)
            .env("TMUX_TMPDIR", mounts::RUNTIME)
            .env_remove("TMUX");
        on_own_thread(|| {
            sys::unshare_folders()?;
            sys::unshare_mounts()?;
            _ = self.namespace.set(File::open("/proc/thread-self/ns/mnt")?.into());
            mounts::lay_out_nested(&plan.layout, self.scratch.path())?;
            if !plan.walls.nesting.as_ref().is_some_and(|nesting| nesting.keeps_network) {
                sys::unshare_network()?;
                // A client that forbids sockets altogether forbids this too.
                _ = sys::bring_up_loopback();
            }
            launcher::limit_capabilities()?;
            filter::close_what_namespaces_leave_open().context("cannot filter system calls")?;
            if !launcher::close_sockets(None).context("cannot apply Landlock")? {
                filter::forbid_unix_sockets()?;
            }
            Ok(Started { shell: command.spawn().context("cannot start the shell")?, namespace: None })
        })
    }

    /// Covers the files that have been replaced meanwhile. An env file is then closed, since its copy is out of date.
    fn tend(&self, plan: &Plan) -> Result<Vec<Refusal>> {
        let hidden = plan.layout.layers.iter().filter(|(_, layer)| layer.hides());
        let closed: BTreeMap<_, _> = hidden.map(|(path, _)| (path.clone(), Layer::Closed)).collect();
        let namespace = self.namespace.get().context("the call has not started")?;
        on_own_thread(|| {
            sys::unshare_folders()?;
            join(namespace)?;
            mounts::cover_again(&closed).map(|()| Vec::new())
        })
    }

    /// Every confined process that is left becomes a child of this one, once its parent has ended.
    fn end(&self) {
        while let Some(child) = crate::keeper::children(getpid()).next() {
            if kill_process(child, Signal::KILL)
                .and_then(|()| waitpid(Some(child), WaitOptions::empty()))
                .is_err()
            {
                return;
            }
        }
    }
}
