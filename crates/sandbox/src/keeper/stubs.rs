//! The keeper's side of a call's stubs: from a stub's request to the exit status of its program.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Scope};

use anyhow::{Context, Result, ensure};
use askgate_common::files::program_on;
use rustix::process::Pid;

use super::call::{Call, relay_signals};
use super::loan::Loan;
use super::{Keeper, Plan, Started};
use crate::layout::Layer;
use crate::paths::Route;
use crate::stubs::{FOLDER_VARIABLE, SOCKET, Turn};
use crate::wire::{self, Reply, Request};
use crate::{Answer, Order, Question, Refusal, Session, Stubs, lock};

/// Each use starts a judge, and may add a record to the audit.
const MOST_USES: usize = 2_000;

/// The stubs of a running call.
pub(super) struct Desk {
    stubs: Stubs,
    folder: PathBuf,
    /// The words that start a stub or the way back, up to their verb.
    program: String,
    socket: UnixListener,
    /// The variables that the call's shell started with.
    given: BTreeMap<OsString, OsString>,
    /// The stubs that are being served, by their number. `None` once the call has ended.
    callers: Mutex<Option<BTreeMap<usize, UnixStream>>>,
}

impl Desk {
    /// Writes the stubs, and tells the call's `shell` where they are.
    pub fn open(
        stubs: Stubs,
        program: String,
        request: &Request,
        session: &Session,
        shell: &mut Command,
    ) -> Result<Self> {
        let folder = session.stubs_of(&request.ticket);
        fs::create_dir_all(&folder)?;
        let path = request.variables.iter().find(|(name, _)| name == "PATH").map(|(_, path)| path);
        let is_installed = |name: &&String| {
            name.starts_with("askgate-")
                || path.is_some_and(|path| program_on(env::split_paths(path), name.as_ref()).is_some())
        };
        for name in stubs.programs.iter().filter(is_installed) {
            let line =
                format!("exec {program} stub {} {} \"$@\"", request.ticket.as_str(), shlex::try_quote(name)?);
            let mut file =
                File::options().write(true).create_new(true).mode(0o700).open(folder.join(name))?;
            writeln!(file, "#!/bin/sh\n{line}")?;
        }
        shell.env(FOLDER_VARIABLE, &folder);
        let given = shell.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let socket = UnixListener::bind(socket_in(&folder, session))?;
        Ok(Self {
            stubs,
            folder,
            program,
            socket,
            given: given.collect(),
            callers: Mutex::new(Some(BTreeMap::new())),
        })
    }

    /// Ends the programs that are still running, and serves no more.
    pub fn close(&self, session: &Session) {
        let callers = lock(&self.callers).take();
        callers.iter().flat_map(BTreeMap::values).for_each(|caller| _ = caller.shutdown(Shutdown::Both));
        // This wakes the thread that waits for the next stub.
        _ = UnixStream::connect(socket_in(&self.folder, session));
        _ = fs::remove_dir_all(&self.folder);
    }
}

/// A socket's path may be only about 100 bytes long, and the keeper works in the session's folder.
fn socket_in(folder: &Path, session: &Session) -> PathBuf {
    folder.strip_prefix(&session.folder).unwrap_or(folder).join(SOCKET)
}

impl Keeper {
    /// Returns when the desk is closed.
    pub(super) fn serve_stubs<'s>(
        &'s self,
        threads: &'s Scope<'s, '_>,
        desk: &'s Desk,
        call: &'s Call,
        walls: Option<&OwnedFd>,
    ) {
        for (number, caller) in desk.socket.incoming().flatten().enumerate() {
            let mut callers = lock(&desk.callers);
            let Some(callers) = callers.as_mut() else { return };
            let Ok(handle) = caller.try_clone() else { continue };
            if number >= MOST_USES || !self.backend.is_in_call(&caller, walls) {
                continue;
            }
            callers.insert(number, handle);
            let serve = move || {
                let scratch = self.shared.session.folder.join(desk.folder.file_name().unwrap_or_default());
                let scratch = scratch.with_extension(number.to_string());
                if let Err(why) = self.serve_stub(&caller, desk, call, &scratch) {
                    _ = tell(&caller, &Turn::Refused(format!("{why:#}")), &[]);
                }
                _ = fs::remove_dir_all(scratch);
                lock(&desk.callers).as_mut().map(|callers| callers.remove(&number));
            };
            _ = thread::Builder::new().spawn_scoped(threads, serve);
        }
    }

    fn serve_stub(&self, caller: &UnixStream, desk: &Desk, call: &Call, scratch: &Path) -> Result<()> {
        let (request, streams) = Request::receive(caller, || lock(&self.shared.state))?;
        let name = request.shell.program.to_string_lossy().into_owned();
        ensure!(desk.stubs.programs.contains(&name), "this call has no stub for {name}");
        fs::create_dir(scratch)?;
        let Some(question) = question(&request, desk, call, scratch) else {
            return tell(caller, &Turn::Inside { program: name, variables: Vec::new() }, &[]);
        };
        match self.ask_judge(&question, desk, call).context("askgate could not judge it")? {
            Answer::Inside { program, variables, why } => {
                why.into_iter().for_each(|why| self.shared.journal.refuse(Refusal::NoStub(why)));
                tell(caller, &Turn::Inside { program, variables }, &[])
            }
            Answer::Refused(why) => tell(caller, &Turn::Refused(why), &[]),
            Answer::Outside(order) => self.carry_out(&order, &question, streams, caller, desk, call),
        }
    }

    fn ask_judge(&self, question: &Question, desk: &Desk, call: &Call) -> Result<Answer> {
        let (program, arguments) = desk.stubs.judge.split_first().context("no judge is named")?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(call.request.variables.iter().cloned()).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut judge = {
            let _no_descriptor_arrives = lock(&self.shared.state);
            command.spawn()?
        };
        // If the judge does not read it, its own message says why.
        _ = judge.stdin.take().map(|mut input| input.write_all(&serde_json::to_vec(question)?));
        let output = judge.wait_with_output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn carry_out(
        &self,
        order: &Order,
        question: &Question,
        [stdin, stdout, stderr]: [OwnedFd; 3],
        caller: &UnixStream,
        desk: &Desk,
        call: &Call,
    ) -> Result<()> {
        let loans: Vec<Loan> =
            order.lent.iter().map(|(file, copy)| Loan::of(file, copy)).collect::<Result<_>>()?;
        let way_back = UnixListener::bind(socket_in(&question.scratch, &self.shared.session))?;
        let layout = call.plan.layout.for_order(order, &question.scratch);
        let plan = Plan { walls: call.plan.walls.clone(), layout, umask: call.plan.umask };
        let words =
            self.backend.wrapper_outside(&plan)?.into_iter().chain(order.command.iter().map(OsString::from));
        let words: Vec<OsString> = words.collect();
        let (program, arguments) = words.split_first().context("the order names no program")?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(order.variables.iter().cloned());
        command.current_dir(&question.folder).process_group(0).stdin(input(stdin));

        let has_ended = AtomicBool::new(false);
        let status = thread::scope(|threads| {
            command.stdout(output(stdout, threads)?).stderr(output(stderr, threads)?);
            let mut state = lock(&self.shared.state);
            ensure!(lock(&desk.callers).is_some(), "its call has ended");
            let Started { mut shell, .. } = self.backend.start_outside(command, &plan, &call.plan.layout)?;
            let group = Pid::from_child(&shell);
            state.groups.push(group);
            drop(state);
            // From here on, a stub that is gone ends the program.
            _ = tell(caller, &Turn::Started, &[way_back]);
            let has_ended = &has_ended;
            threads.spawn(move || relay_signals(caller, group, has_ended));
            let status = shell.wait();
            has_ended.store(true, Ordering::SeqCst);
            _ = caller.shutdown(Shutdown::Read);
            Ok(status?)
        })?;
        let returned = {
            let _one_at_a_time = lock(&self.shared.state);
            loans.iter().try_for_each(Loan::take_back)
        };
        returned.map_or_else(|why| Reply::Refused(format!("{why:#}")), |()| status.into()).send(caller);
        Ok(())
    }
}

fn tell(stub: &UnixStream, turn: &Turn, sockets: &[UnixListener]) -> Result<()> {
    wire::send(stub, &sockets.iter().map(AsFd::as_fd).collect::<Vec<_>>(), &serde_json::to_vec(turn)?)
}

/// `None` if an argument or the folder is not UTF-8, and so cannot be judged.
fn question(
    request: &Request,
    desk: &Desk,
    Call { plan, secrets, .. }: &Call,
    scratch: &Path,
) -> Option<Question> {
    let text = |word: &OsString| word.to_str().map(str::to_owned);
    let now: BTreeMap<OsString, OsString> = request.variables.iter().cloned().collect();
    let set = now.iter().filter(|(name, value)| desk.given.get(*name) != Some(value));
    let set = set.filter_map(|(name, value)| Some((text(name)?, Some(value.to_string_lossy().into_owned()))));
    let unset = desk
        .given
        .keys()
        .filter(|name| !now.contains_key(*name))
        .filter_map(|name| Some((text(name)?, None)));
    let replaced = secrets.iter().filter(|secret| !plan.walls.secrets && secret.placeholder != secret.value);
    let layers = || plan.layout.layers.iter().filter(|(path, _)| path.to_str().is_some());
    let absent = plan.layout.absent.iter().map(|path| (path.clone(), true));
    Some(Question {
        brief: desk.stubs.brief.clone(),
        program: request.shell.program.to_str()?.to_owned(),
        arguments: request.shell.arguments.iter().map(text).collect::<Option<_>>()?,
        folder: Route::of(&request.folder).real.to_str()?.into(),
        changed: set.chain(unset).collect(),
        placeholders: replaced.map(|secret| secret.placeholder.clone()).collect(),
        copies: layers()
            .filter(|(_, layer)| matches!(layer, Layer::Copy(_)))
            .map(|(path, _)| path.clone())
            .collect(),
        stubs: desk.folder.clone(),
        scratch: scratch.to_owned(),
        back: format!(
            "{} back {} {}",
            desk.program,
            request.ticket.as_str(),
            shlex::try_quote(scratch.to_str()?).ok()?
        ),
        places: layers()
            .map(|(path, layer)| (path.clone(), *layer == Layer::Writable))
            .chain(absent)
            .collect(),
    })
}

/// On a terminal a program would start a pager or an editor, which takes commands. Through a folder's descriptor it
/// would follow symlinks after all.
fn is_plain_stream(stream: &File) -> bool {
    let kind = stream.metadata().map(|found| found.file_type());
    kind.is_ok_and(|kind| kind.is_file() || kind.is_fifo() || kind.is_socket())
}

fn input(stream: OwnedFd) -> Stdio {
    Some(File::from(stream)).filter(is_plain_stream).map_or_else(Stdio::null, Stdio::from)
}

fn output<'s>(stream: OwnedFd, threads: &'s Scope<'s, '_>) -> io::Result<Stdio> {
    let mut stream = File::from(stream);
    if !stream.is_terminal() {
        return Ok(if is_plain_stream(&stream) { stream.into() } else { Stdio::null() });
    }
    let (mut read, write) = io::pipe()?;
    threads.spawn(move || io::copy(&mut read, &mut stream));
    Ok(write.into())
}
