//! The back ends for Linux: namespaces, Landlock alone where those are refused, and one for a client's own sandbox.

mod fallback;
mod filter;
mod init;
mod launcher;
mod mounts;
mod nested;
mod outside;
mod ports;
mod sockets;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use landlock::PathFd;

pub(crate) use self::fallback::LandlockAlone;
use self::init::Init;
use self::launcher::Launcher;
pub(crate) use self::nested::Nested;
use self::ports::Ports;
pub(crate) use self::ports::closed_ports;
use self::sockets::ForeignSockets;
use self::watch::Watch;
use crate::keeper::{Backend, Plan, Shared, Started};
use crate::layout::{Layer, Layout};
use crate::sys::SingleThread;
use crate::{Found, Refusal, Walls, lock};

/// A session's calls share user, pid, network and IPC namespaces. Each call has a mount namespace of its own.
pub(crate) struct Namespaces {
    init: Arc<Init>,
    launcher: Launcher,
    watch: Arc<Watch>,
    ports: Mutex<Ports>,
    /// The previous call's layers, which every running process has.
    layers: Mutex<BTreeMap<PathBuf, Layer>>,
    /// Needed only where Landlock cannot close sockets.
    sockets: Option<Mutex<ForeignSockets>>,
}

impl Namespaces {
    pub fn new(alone: SingleThread, shared: &Arc<Shared>) -> Result<Self> {
        let init = Arc::new(Init::start(alone)?);
        std::fs::create_dir_all(shared.session.stubs())?;
        let launcher = Launcher::start(&init, PathFd::new(shared.session.stubs())?)?;
        let sockets = ForeignSockets::new(&shared.session, &init)?;
        Ok(Self {
            sockets: (!launcher.closes_sockets).then(|| Mutex::new(sockets)),
            watch: Watch::start(&init, shared)?,
            ports: Mutex::new(Ports::new(&init)),
            layers: Mutex::default(),
            launcher,
            init,
        })
    }

    /// A listener on the session's own loopback, which is never published.
    pub fn listen(&self) -> Result<TcpListener> {
        let listener = self.init.in_network(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        lock(&self.ports).reserved = Some(listener.local_addr()?.port());
        Ok(listener)
    }

    /// Any call can drive what an earlier one left running, so a new wall must hold there too.
    fn tighten(&self, layout: &Layout) -> Result<()> {
        let mut earlier = lock(&self.layers);
        let mut new = layout.layers.clone();
        new.retain(|path, layer| {
            let has_opening =
                |(inner, layer): (&PathBuf, &Layer)| *layer < Layer::ReadOnly && inner.starts_with(path);
            matches!(layer, Layer::ReadOnly | Layer::Closed)
                && earlier.get(path) != Some(layer)
                && !layout.layers.iter().any(has_opening)
        });
        self.init.cover_in_every_call(&new)?;
        earlier.clone_from(&layout.layers);
        Ok(())
    }
}

impl Backend for Namespaces {
    fn start(&self, mut command: Command, plan: &Arc<Plan>) -> Result<Started> {
        lock(&self.ports).open(&plan.walls);
        self.watch.add_layers(&plan.layout)?;
        self.tighten(&plan.layout)?;
        let sockets = self.sockets.as_ref().map(|sockets| lock(sockets).list()).unwrap_or_default();
        let namespace = self.init.new_mount_namespace(|| mounts::lay_out(&plan.layout, &sockets))?;
        // The person's own sockets are closed, and another session's tmux must not be in the way.
        command
            .env("XDG_RUNTIME_DIR", mounts::RUNTIME)
            .env("TMUX_TMPDIR", mounts::RUNTIME)
            .env_remove("TMUX");
        // Chromium does not start without a profile that it can write, and the person's own is closed.
        command.env("CHROME_CONFIG_HOME", mounts::RUNTIME);
        self.launcher.launch(command, namespace, plan.umask).context("cannot start the shell")
    }

    fn is_in_call(&self, caller: &UnixStream, namespace: Option<&OwnedFd>) -> bool {
        namespace.and_then(|namespace| outside::is_in(namespace, caller)) == Some(true)
    }

    fn start_outside(&self, command: Command, plan: &Plan, confined: &Layout) -> Result<Started> {
        outside::start(command, plan, confined)
    }

    fn watch(&self, walls: &Walls, found: &mut Found) -> Result<()> {
        self.watch.add_search(walls, found)
    }

    fn is_busy(&self) -> Option<bool> {
        Some(self.init.processes().next().is_some())
    }

    fn tend(&self, plan: &Plan) -> Result<Vec<Refusal>> {
        let is_busy = self.is_busy() == Some(true);
        if let Some(sockets) = self.sockets.as_ref().filter(|_| is_busy) {
            self.init.cover_in_every_call(&lock(sockets).new_ones())?;
        }
        Ok(lock(&self.ports).publish(&plan.walls, is_busy))
    }

    fn closed_ports(&self, plan: &Plan) -> BTreeSet<u16> {
        lock(&self.ports).closed(&plan.walls)
    }

    fn end(&self) {
        self.init.end();
    }
}
