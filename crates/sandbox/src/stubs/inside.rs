//! The stub itself, and the way back into the sandbox. Nothing that runs here is trusted.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::thread;

use anyhow::{Context, Result};
use askgate_common::files::program_on;

use super::{SOCKET, Turn};
use crate::enter::{Signals, not_run};
use crate::ticket::TicketId;
use crate::wire::{self, Reply, Request, Shell};

/// As a shell has it.
const NOT_FOUND: u8 = 127;

/// `stubs` is the folder of the call's stubs.
pub(crate) fn stub(stubs: &Path, ticket: TicketId, name: &OsStr, arguments: &[OsString]) -> ExitCode {
    let turn = send(stubs, ticket, name, arguments, env::vars_os().collect()).and_then(|keeper| {
        let (descriptors, body) = wire::receive(&keeper, || ())?;
        Ok((serde_json::from_slice(&body)?, descriptors, keeper))
    });
    match turn {
        Ok((Turn::Started, descriptors, keeper)) => {
            descriptors.into_iter().for_each(|socket| _ = thread::Builder::new().spawn(|| serve(socket)));
            Signals::catch()
                .and_then(|signals| signals.relay_to(&keeper))
                .map_or_else(|why| not_run(&format!("{why:#}")), Reply::exit_code)
        }
        Ok((Turn::Refused(why), ..)) => not_run(&why),
        Ok((Turn::Inside { program, variables }, ..)) => run_confined(stubs, &program, arguments, variables),
        // The call has ended, or this process is not one of its own.
        Err(_) => run_confined(stubs, &name.to_string_lossy(), arguments, Vec::new()),
    }
}

/// Runs outside, and has the stub of the program whose folder is `scratch` run a command.
pub(crate) fn back(scratch: &Path, ticket: TicketId, program: &OsStr, arguments: &[OsString]) -> ExitCode {
    let reply = send(scratch, ticket, program, arguments, Vec::new())
        .and_then(|stub| Signals::catch()?.relay_to(&stub));
    reply.map_or_else(|why| not_run(&format!("{why:#}")), Reply::exit_code)
}

fn send(
    to: &Path,
    ticket: TicketId,
    program: &OsStr,
    arguments: &[OsString],
    variables: Vec<(OsString, OsString)>,
) -> Result<UnixStream> {
    let shell = Shell { program: program.into(), arguments: arguments.to_vec() };
    let request = Request::here(ticket, shell, variables)?;
    // A socket's path may be only about 100 bytes long.
    let here = File::open(".")?;
    env::set_current_dir(to)?;
    let connected = UnixStream::connect(SOCKET);
    rustix::process::fchdir(here)?;
    let stream = connected?;
    request.send(&stream)?;
    Ok(stream)
}

fn run_confined(
    stubs: &Path,
    name: &str,
    arguments: &[OsString],
    variables: Vec<(String, String)>,
) -> ExitCode {
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    // Another call's stubs may be on it too.
    let others = folders.into_iter().filter(|folder| folder.parent() != stubs.parent());
    let why = match program_on(others, name.as_ref()) {
        Some(program) => Command::new(program).arg0(name).args(arguments).envs(variables).exec(),
        None => io::ErrorKind::NotFound.into(),
    };
    _ = writeln!(io::stderr(), "{name}: {why}");
    NOT_FOUND.into()
}

fn serve(socket: OwnedFd) {
    for caller in UnixListener::from(socket).incoming().flatten() {
        let run = move || {
            let reply = run_for_program(&caller).unwrap_or_else(|why| Reply::Refused(format!("{why:#}")));
            reply.send(&caller);
        };
        _ = thread::Builder::new().spawn(run);
    }
}

fn run_for_program(caller: &UnixStream) -> Result<Reply> {
    let (Request { shell, folder, .. }, [stdin, stdout, stderr]) = Request::receive(caller, || ())?;
    let mut command = Command::new(&shell.program);
    command.args(&shell.arguments).current_dir(folder).stdin(stdin).stdout(stdout).stderr(stderr);
    Ok(command.status().with_context(|| format!("cannot run {}", shell.program.display()))?.into())
}
