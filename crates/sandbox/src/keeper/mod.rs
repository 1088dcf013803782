//! The keeper: a process outside the walls that serves a session's calls, and ends what they leave running.

mod aside;
mod call;
mod journal;
mod loan;
#[cfg(target_os = "linux")]
mod nested;
mod output;
mod stubs;
mod submodules;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use rustix::fs::Mode;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process, test_kill_process_group};

#[cfg(target_os = "linux")]
pub(crate) use self::call::children;
pub(crate) use self::journal::Journal;
use self::submodules::Submodules;
#[cfg(target_os = "linux")]
use crate::enter::NESTED;
use crate::layout::Layout;
use crate::network::Proxy;
use crate::paths::entries;
use crate::secrets::Committed;
use crate::sys::SingleThread;
use crate::ticket::KeeperName;
use crate::{Found, Level, Refusal, Session, Walls, lock};

const TICK: Duration = Duration::from_millis(100);
/// A keeper that nobody has brought a valid ticket by then exits.
const PATIENCE: Duration = Duration::from_secs(30);
/// A session's folder outlives its client only if no keeper was running.
const ABANDONED: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// A call's walls, ready to be enforced.
pub(crate) struct Plan {
    pub walls: Walls,
    pub layout: Layout,
    pub umask: Mode,
}

/// A call's shell, which leads a process group.
pub(crate) struct Started {
    pub shell: Child,
    /// Freeing a mount namespace is slow. Holding it until after the reply keeps that out of the call's time.
    pub namespace: Option<OwnedFd>,
}

/// One way of enforcing walls. The defaults suit a back end that has no processes or network of its own.
pub(crate) trait Backend: Send + Sync {
    /// The program and arguments to put before the shell's.
    fn wrapper(&self, _plan: &Plan, _groups: &[Pid]) -> Result<Vec<OsString>> {
        Ok(Vec::new())
    }

    fn start(&self, command: Command, plan: &Arc<Plan>) -> Result<Started>;

    /// Whether the process at the other end is in the call that has this [`Started::namespace`].
    fn is_in_call(&self, _caller: &UnixStream, _namespace: Option<&OwnedFd>) -> bool {
        true
    }

    /// Like [`Self::wrapper`], for a program that a stub starts.
    fn wrapper_outside(&self, _plan: &Plan) -> Result<Vec<OsString>> {
        Ok(Vec::new())
    }

    /// Starts such a program. `confined` is the layout of the stub's call.
    fn start_outside(&self, _command: Command, _plan: &Plan, _confined: &Layout) -> Result<Started> {
        bail!("these walls have no stubs")
    }

    /// Starts to watch for secret files, and adds those that have appeared since a search.
    fn watch(&self, _walls: &Walls, _found: &mut Found) -> Result<()> {
        Ok(())
    }

    /// Whether any confined process is running, if the back end can tell.
    fn is_busy(&self) -> Option<bool> {
        None
    }

    /// Called often while confined processes run, and once after the last has ended.
    fn tend(&self, _plan: &Plan) -> Result<Vec<Refusal>> {
        Ok(Vec::new())
    }

    /// The ports that something outside listens on, and that confined code cannot reach.
    fn closed_ports(&self, _plan: &Plan) -> BTreeSet<u16> {
        BTreeSet::new()
    }

    /// Ends the confined processes that have left their process group, if the back end can.
    fn end(&self) {}
}

/// What a back end shares with its keeper.
pub(crate) struct Shared {
    pub session: Session,
    pub journal: Journal,
    pub committed: Committed,
    /// Held while a call starts, so that nothing changes between laying out its walls and its first process.
    pub state: Mutex<State>,
    /// A cover could not be kept up, so the confined processes must end. The next call gets a new keeper.
    pub is_broken: AtomicBool,
}

#[derive(Default)]
pub(crate) struct State {
    /// That of the latest call.
    pub plan: Option<Arc<Plan>>,
    client: Option<Pid>,
    /// The calls' process groups that still have members.
    groups: Vec<Pid>,
    /// Confined processes were running at the last look.
    pub was_busy: bool,
    submodules: Submodules,
}

impl Shared {
    /// For the session whose folder is the current one.
    fn here() -> Result<Self> {
        let session = Session::at(env::current_dir()?);
        let committed = Committed::new(session.folder.join("committed"));
        let (journal, state, is_broken) = Default::default();
        Ok(Self { session, journal, committed, state, is_broken })
    }
}

impl State {
    fn kill_all(&self) {
        self.groups.iter().for_each(|group| _ = kill_process_group(*group, Signal::KILL));
    }
}

struct Keeper {
    name: KeeperName,
    shared: Arc<Shared>,
    backend: Box<dyn Backend>,
    proxy: Option<Arc<Proxy>>,
    /// It serves one call, inside the client's own sandbox.
    is_nested: bool,
}

/// Runs a keeper in the session's folder, which is the current one. Call this first in `main`: it forks, and
/// closes every descriptor but the standard streams.
pub fn keep(arguments: &[OsString]) -> ExitCode {
    let started = match SingleThread::detach() {
        Ok(None) => return ExitCode::SUCCESS,
        #[cfg(target_os = "linux")]
        Ok(Some(alone))
            if let [name, mode] = arguments
                && mode == NESTED
                && let Some(name) = name.to_str().and_then(KeeperName::parse) =>
        {
            return nested::serve(name, alone).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
        }
        Ok(Some(alone)) => Keeper::start(arguments, alone),
        Err(why) => Err(why.into()),
    };
    // `enter` waits for one line, which is empty if all is well.
    _ = writeln!(
        std::io::stdout(),
        "{}",
        started.as_ref().err().map(|why| format!("{why:#}")).unwrap_or_default()
    );
    started.map_or(ExitCode::FAILURE, |keeper| keeper.run())
}

impl Keeper {
    fn start(arguments: &[OsString], alone: SingleThread) -> Result<Arc<Self>> {
        let name = arguments.first().and_then(|name| KeeperName::parse(name.to_str()?));
        let name = name.context("the keeper is started by askgate itself, for a session")?;
        let shared = Arc::new(Shared::here()?);
        let (backend, proxy) = backend(name.level, alone, &shared)?;
        shared.session.record_walls()?;
        let keeper = Arc::new(Self { name, shared, backend, proxy, is_nested: false });

        _ = fs::remove_file(name.to_string());
        let socket = UnixListener::bind(name.to_string()).context("cannot make the keeper's socket")?;
        let serving = Arc::clone(&keeper);
        thread::spawn(move || {
            for caller in socket.incoming().flatten() {
                let keeper = Arc::clone(&serving);
                _ = thread::Builder::new().spawn(move || keeper.serve(&caller));
            }
        });
        Ok(keeper)
    }

    fn run(&self) -> ExitCode {
        self.remove_abandoned_sessions();
        let started = Instant::now();
        let socket = self.shared.session.folder.join(self.name.to_string());
        let identity = |path: &PathBuf| rustix::fs::stat(path).ok().map(|found| found.st_ino);
        let own = identity(&socket);
        let is_client_gone = loop {
            thread::sleep(TICK);
            let mut state = lock(&self.shared.state);
            let client = state.client;
            match client {
                Some(client) if !is_running(client) => break true,
                None if started.elapsed() > PATIENCE => break false,
                _ if own.is_none() || identity(&socket) != own => break false,
                _ if self.shared.is_broken.load(Ordering::SeqCst) => break false,
                _ => self.tend(&mut state),
            }
        };
        let state = &mut *lock(&self.shared.state);
        state.kill_all();
        self.backend.end();
        if let Some(plan) = state.plan.as_ref().filter(|_| state.was_busy) {
            aside::sweep(plan, &mut state.submodules, &self.shared.session);
        }
        if is_client_gone {
            _ = self.shared.session.end();
        }
        // The lock is still held, so no call starts meanwhile.
        std::process::exit(0)
    }

    /// Does what must be done whenever confined code may have run.
    fn tend(&self, state: &mut State) {
        state.groups.retain(|group| test_kill_process_group(*group).is_ok());
        let is_busy = !state.groups.is_empty() || state.was_busy && self.backend.is_busy() == Some(true);
        let was_busy = std::mem::replace(&mut state.was_busy, is_busy);
        if let Some(plan) = state.plan.as_ref().filter(|_| was_busy) {
            let set_aside = aside::sweep(plan, &mut state.submodules, &self.shared.session);
            self.shared.journal.announce(set_aside);
            match self.backend.tend(plan) {
                Ok(news) => self.shared.journal.announce(news),
                Err(_) => self.shared.is_broken.store(true, Ordering::SeqCst),
            }
        }
    }

    fn remove_abandoned_sessions(&self) {
        let age = |folder: &PathBuf| folder.metadata().ok()?.modified().ok()?.elapsed().ok();
        let sessions = self.shared.session.folder.parent().into_iter().flat_map(entries);
        sessions
            .filter(|folder| age(folder) > Some(ABANDONED))
            .for_each(|folder| _ = fs::remove_dir_all(folder));
    }
}

type Enforcement = (Box<dyn Backend>, Option<Arc<Proxy>>);

fn backend(level: Level, _alone: SingleThread, shared: &Arc<Shared>) -> Result<Enforcement> {
    match level {
        #[cfg(target_os = "linux")]
        Level::Namespaces => {
            let namespaces = crate::linux::Namespaces::new(_alone, shared)?;
            let proxy = Proxy::start(namespaces.listen()?, shared)?;
            Ok((Box::new(namespaces), Some(proxy)))
        }
        #[cfg(target_os = "linux")]
        Level::Landlock => Ok((Box::new(crate::linux::LandlockAlone::new(shared)?), None)),
        #[cfg(target_os = "macos")]
        Level::Seatbelt => {
            let proxy = Proxy::start(std::net::TcpListener::bind(("127.0.0.1", 0))?, shared)?;
            Ok((Box::new(crate::seatbelt::Seatbelt::new(proxy.port)), Some(proxy)))
        }
        _ => bail!("this system has no {}", level.name()),
    }
}

/// A client that was killed stays as a zombie until its parent notices.
fn is_running(process: Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/stat", process.as_raw_nonzero())).unwrap_or_default();
    let is_zombie = status.rsplit_once(") ").is_some_and(|(_, fields)| fields.starts_with('Z'));
    test_kill_process(process) != Err(rustix::io::Errno::SRCH) && !is_zombie
}
