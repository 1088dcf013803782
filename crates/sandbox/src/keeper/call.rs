//! One call, from its ticket to its exit status.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::fs::Mode;
use rustix::process::{Pid, Signal, getpgid, kill_process_group};

use super::output::Output;
use super::stubs::Desk;
use super::{Keeper, Plan, Started};
use crate::enter::TICKET_VARIABLE;
use crate::layout::{Layer, Layout};
use crate::paths::Route;
use crate::refusal::Complaints;
use crate::secrets::{Mask, Secret};
use crate::ticket::{Terms, UNKNOWN};
use crate::wire::{Reply, Request};
use crate::{Found, Refusal, lock};

/// An older ticket has waited for a person, who may have saved a secret file meanwhile.
const FRESH: Duration = Duration::from_secs(2);
const MOST_TOLD: usize = 5;

pub(super) struct Call {
    pub request: Request,
    pub plan: Arc<Plan>,
    pub secrets: Vec<Secret>,
    desk: Option<Desk>,
    output: Output,
    began: Instant,
}

impl Keeper {
    pub(super) fn serve(&self, caller: &UnixStream) {
        let (request, streams, terms) = match self.admit(caller) {
            Ok(admitted) => admitted,
            Err(why) => return Reply::Refused(format!("{why:#}")).send(caller),
        };
        let (call, started) = match self.begin(request, streams, terms) {
            Ok(running) => running,
            Err(why) => {
                let cure = "If that cannot be mended, ask to run outside the sandbox with the first line `# askgate: outside`";
                return Reply::Refused(format!("{why:#}. {cure}")).send(caller);
            }
        };
        self.see_through(caller, call, started);
    }

    /// Waits for a call that has begun, and replies with how it ended.
    pub(super) fn see_through(
        &self,
        caller: &UnixStream,
        call: Call,
        Started { mut shell, namespace }: Started,
    ) {
        let (group, has_ended) = (Pid::from_child(&shell), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| relay_signals(caller, group, &has_ended));
            if let Some(desk) = &call.desk {
                let (call, namespace) = (&call, namespace.as_ref());
                scope.spawn(move || self.serve_stubs(scope, desk, call, namespace));
            }
            let status = shell.wait().unwrap_or(ExitStatus::from_raw(Signal::KILL.as_raw()));
            has_ended.store(true, Ordering::SeqCst);
            if self.is_nested {
                // Nothing may be left to make a file after the last sweep.
                self.backend.end();
            }
            call.desk.iter().for_each(|desk| desk.close(&self.shared.session));
            self.finish(&call, status);
            Reply::from(status).send(caller);
        });
    }

    fn admit(&self, caller: &UnixStream) -> Result<(Request, [OwnedFd; 3], Terms)> {
        let (request, streams) = Request::receive(caller, || lock(&self.shared.state))?;
        ensure!(request.ticket.parts().is_some_and(|(_, keeper)| keeper == self.name), UNKNOWN);
        let terms = request.ticket.redeem(&self.shared.session.folder)?;
        Ok((request, streams, terms))
    }

    pub(super) fn begin(
        &self,
        request: Request,
        streams: [OwnedFd; 3],
        terms: Terms,
    ) -> Result<(Call, Started)> {
        let (shared, began) = (&self.shared, Instant::now());
        let mut state = lock(&shared.state);
        state.client =
            Some(i32::try_from(terms.client_pid).ok().and_then(Pid::from_raw).context("no client")?);
        // What confined code has just made must be set aside before it is taken for the person's own.
        self.tend(&mut state);
        ensure!(
            !shared.is_broken.load(Ordering::SeqCst),
            "the sandbox is starting again; send the command again"
        );

        let umask = Mode::from_raw_mode(request.umask as _);
        rustix::process::umask(umask);
        let mut walls = shared.session.open(terms.walls)?;
        if !state.was_busy {
            state.submodules.trust_present(&walls.project);
        }
        walls.read_only.extend(state.submodules.trusted.iter().cloned());
        let is_fresh = terms.issued.elapsed().is_ok_and(|age| age < FRESH);
        let mut found = if is_fresh { terms.found } else { Found::search(&walls).unwrap_or(terms.found) };
        shared.committed.note_once(&found);
        self.backend.watch(&walls, &mut found)?;
        let mut layout = Layout::new(&walls, &found, &shared.committed, shared.session.state());
        if let Some(earlier) = state.plan.as_ref().filter(|_| state.was_busy) {
            // A running process may have made one of these since the sweep.
            layout.absent.extend(earlier.layout.absent.iter().cloned());
        }
        if walls.stubs.is_some() {
            fs::create_dir_all(shared.session.stubs())?;
            layout.layers.insert(Route::of(&shared.session.stubs()).real, Layer::Reopened);
        }
        if walls.may_build && !walls.secrets && layout.env_files.iter().any(|file| file.copy.is_some()) {
            shared.session.record_placeholders()?;
        }
        let plan = Arc::new(Plan { walls, layout, umask });
        state.plan = Some(Arc::clone(&plan));

        let mut command = shell_command(&request, self.backend.wrapper(&plan, &state.groups)?);
        command.envs(plan.walls.variables.iter().cloned());
        let mut secrets = Secret::among_variables(&request.variables, &plan.walls);
        if !plan.walls.secrets {
            command.envs(secrets.iter().map(|secret| (&secret.name, &secret.placeholder)));
        }
        secrets.extend(plan.layout.secrets().cloned());
        if let Some(proxy) = &self.proxy {
            proxy.take_over(&mut command, &request.variables);
        }
        let open = |stubs| Desk::open(stubs, terms.program, &request, &shared.session, &mut command);
        let desk = plan.walls.stubs.clone().map(open).transpose()?;
        let [stdin, stdout, stderr] = streams;
        let output = Output::between(command.stdin(input(stdin)?), stdout, stderr, Mask::new(&secrets))?;

        let started = self.backend.start(command, &plan)?;
        state.groups.push(Pid::from_child(&started.shell));
        state.was_busy = true;
        Ok((Call { request, plan, secrets, desk, output, began }, started))
    }

    /// Records the walls that the call met, and ends its output with them.
    fn finish(&self, call: &Call, status: ExitStatus) {
        let text = call.output.drain();
        self.tend(&mut lock(&self.shared.state));
        let mut met = BTreeSet::from_iter(self.shared.journal.refused_since(call.began));
        if !status.success() {
            met.extend(self.inferred_from(&text, call));
        }
        let mut news = self.shared.journal.take_news();
        news.retain(|news| !matches!(news, Refusal::SetAside { to, .. } if to.symlink_metadata().is_err()));
        for refusal in met.iter().take(MOST_TOLD).chain(&news) {
            _ = self.shared.session.record_refusal(&call.request.ticket, refusal);
        }
        let told = met.iter().filter(|_| !status.success()).take(MOST_TOLD).chain(&news);
        call.output.append(&told.map(|refusal| format!("{refusal}\n")).collect::<String>());
    }

    fn inferred_from(&self, text: &str, Call { request, plan, secrets, .. }: &Call) -> BTreeSet<Refusal> {
        let complaints = Complaints { text, folder: &request.folder, layout: &plan.layout };
        let mut refusals = complaints.files();
        if let Some(nesting) =
            plan.walls.nesting.as_ref().filter(|_| self.is_nested && complaints.suggest_a_wall())
        {
            refusals.insert(Refusal::Nested(nesting.hint.clone()));
        }
        if self.proxy.is_some() {
            refusals.extend(complaints.network(|| self.backend.closed_ports(plan)));
        }
        let replaced =
            secrets.iter().filter(|secret| !plan.walls.secrets && secret.placeholder != secret.value);
        refusals.extend(
            complaints.secrets(&replaced.map(|secret| secret.placeholder.as_str()).collect::<Vec<_>>()),
        );
        refusals
    }
}

/// The client's shell as it was started, but in a process group of its own and with no controlling terminal.
fn shell_command(
    Request { shell, folder, variables, ticket, .. }: &Request,
    wrapper: Vec<OsString>,
) -> Command {
    let mut command = match wrapper.split_first() {
        Some((program, arguments)) => {
            let mut command = Command::new(program);
            command.args(arguments).arg(&shell.program);
            command
        }
        None => {
            let mut command = Command::new(&shell.program);
            command.arg0(shell.arguments.first().map_or(shell.program.as_os_str(), OsString::as_os_str));
            command
        }
    };
    command.args(shell.arguments.iter().skip(1)).current_dir(folder).process_group(0);
    command.env_clear().envs(variables.iter().cloned()).env(TICKET_VARIABLE, ticket.as_str());
    command
}

/// `/proc/self/fd/0` leads to a file on the machine's own mounts, where it is writable, so a call gets no file.
fn input(stdin: OwnedFd) -> io::Result<Stdio> {
    let mut stdin = File::from(stdin);
    let kind = stdin.metadata()?.file_type();
    if kind.is_fifo() || kind.is_socket() || stdin.is_terminal() {
        return Ok(stdin.into());
    }
    if kind.is_char_device() {
        return Ok(Stdio::null());
    }
    let (read, mut write) = io::pipe()?;
    thread::Builder::new().spawn(move || io::copy(&mut stdin, &mut write))?;
    Ok(read.into())
}

/// If `enter` is killed, as by a client's timeout, the call is killed too.
pub(super) fn relay_signals(mut caller: &UnixStream, group: Pid, has_ended: &AtomicBool) {
    let mut number = [0];
    while caller.read_exact(&mut number).is_ok() {
        if let Some(signal) = Signal::from_named_raw(number[0].into()) {
            signal_call(group, signal);
        }
    }
    if !has_ended.load(Ordering::SeqCst) {
        signal_call(group, Signal::KILL);
    }
}

/// A shell with job control starts each command in a group of its own, which a client finds by walking the shell's
/// descendants. Without `/proc`, only the shell's group gets the signal.
fn signal_call(shell: Pid, signal: Signal) {
    let (mut groups, mut unseen) = (vec![shell], vec![shell]);
    while let Some(process) = unseen.pop() {
        groups.extend(getpgid(Some(process)).ok().filter(|group| !groups.contains(group)));
        unseen.extend(children(process));
    }
    groups.into_iter().for_each(|group| _ = kill_process_group(group, signal));
}

pub(crate) fn children(process: Pid) -> impl Iterator<Item = Pid> {
    crate::paths::entries(format!("/proc/{}/task", process.as_raw_nonzero())).flat_map(|thread| {
        let list = fs::read_to_string(thread.join("children")).unwrap_or_default();
        list.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect::<Vec<_>>()
    })
}
