//! The way in: `inside` and `enter`. This runs in the static hook binary for every call.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, io};

use anyhow::{Context, Result, bail};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::Mode;
use rustix::io::Errno;
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use crate::ticket::{KeeperName, TicketId, UNKNOWN};
use crate::wire::{Reply, Request, Shell, write_all};
use crate::{Sandbox, Session, Ticket, stubs, sys};

/// The exit code of a call that did not run, as for `env` and `timeout`.
const NOT_RUN: u8 = 125;
/// The keeper sets this variable to the call's ticket. Nobody knows a ticket before its line has started to run.
pub(crate) const TICKET_VARIABLE: &str = "ASKGATE_TICKET";

/// The argument for a keeper that serves one call, inside the client's own sandbox.
pub(crate) const NESTED: &str = "nested";

const RELAYED: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH];

/// Starts the message of a call whose walls could not be built. No model knows the ticket when it writes its command.
pub(crate) fn not_confined(ticket: &str) -> String {
    format!("askgate: this command did not run, because the sandbox for {ticket} could not be built")
}

/// Runs `inside TICKET`, `enter TICKET`, `stub TICKET NAME ARGUMENT…` or `back TICKET FOLDER PROGRAM ARGUMENT…`.
pub fn run(sandbox: &Sandbox, arguments: &[OsString]) -> ExitCode {
    let [verb, ticket, rest @ ..] = arguments else {
        return not_run("expected inside or enter, and a ticket");
    };
    match (verb.to_str(), TicketId::find(&ticket.to_string_lossy()), rest) {
        (Some("inside"), Some(ticket), []) => inside(sandbox, &ticket),
        (Some("enter"), Some(ticket), []) => enter(sandbox, ticket),
        (Some("stub"), Some(ticket), [name, arguments @ ..]) => {
            let session = sandbox.session_by_key(ticket.parts().map_or("", |(key, _)| key));
            stubs::stub(&session.stubs_of(&ticket), ticket, name, arguments)
        }
        (Some("back"), Some(ticket), [scratch, program, arguments @ ..]) => {
            stubs::back(scratch.as_ref(), ticket, program, arguments)
        }
        _ => not_run(UNKNOWN),
    }
}

impl Reply {
    pub(crate) fn exit_code(self) -> ExitCode {
        match self {
            Self::Exited(code) => ExitCode::from(code as u8),
            Self::Killed(signal) => {
                // The other fatal signals would leave a core dump of this process.
                if [SIGHUP, SIGINT, SIGKILL, SIGTERM].contains(&signal) {
                    _ = signal_hook::low_level::emulate_default_handler(signal);
                }
                ExitCode::from(128 + signal as u8)
            }
            Self::Refused(why) => not_run(&why),
        }
    }
}

/// Outside, this saves the shell's arguments for `enter`, since `exec` is about to replace them.
fn inside(sandbox: &Sandbox, ticket: &TicketId) -> ExitCode {
    if env::var_os(TICKET_VARIABLE).is_some_and(|value| value == ticket.as_str()) {
        return ExitCode::SUCCESS;
    }
    let session = ticket.parts().map(|(key, _)| sandbox.session_by_key(key));
    if let Some(session) = session.filter(|session| ticket.file(&session.folder).exists()) {
        // `enter` reports a file that is missing.
        _ = sys::parent_command().and_then(|shell| fs::write(shell_file(ticket, &session), shell.to_bytes()));
    }
    ExitCode::FAILURE
}

fn enter(sandbox: &Sandbox, ticket: TicketId) -> ExitCode {
    let Some((key, keeper)) = ticket.parts() else { return not_run(UNKNOWN) };
    let session = sandbox.session_by_key(key);
    let nesting = ticket.nesting(&session.folder);
    let ended = match nesting.as_ref().is_some_and(|nesting| nesting.is_elsewhere()) {
        true => call_nested(sandbox, &session, keeper, ticket.clone()),
        false => call(sandbox, &session, keeper, ticket.clone()),
    };
    match ended {
        Ok(reply) => reply.exit_code(),
        Err(why) if session.has_had_walls() => not_run(&format!("{why:#}")),
        Err(why) => {
            _ = session.record_failure(&format!("{why:#}"));
            _ = writeln!(
                io::stderr(),
                "{}: {why:#}. Send it again, and it is judged without a sandbox.{}",
                not_confined(ticket.as_str()),
                nesting.map(|nesting| format!(" ({})", nesting.proof)).unwrap_or_default()
            );
            NOT_RUN.into()
        }
    }
}

fn call(sandbox: &Sandbox, session: &Session, name: KeeperName, ticket: TicketId) -> Result<Reply> {
    let saved_shell = take_saved_shell(&ticket, session);
    if !ticket.file(&session.folder).exists() {
        // Inside a client's own sandbox, the whole folder may be hidden.
        fs::metadata(&session.folder).with_context(|| format!("cannot read {}", session.folder.display()))?;
        return Ok(Reply::Refused(UNKNOWN.into()));
    }
    let shell = without_check(saved_shell?, &session.ticket(ticket.clone())?);
    let request = Request::here(ticket, shell, env::vars_os().collect())?;
    rustix::process::umask(Mode::from_raw_mode(0o077));
    // A socket's path may be only about 100 bytes long.
    env::set_current_dir(&session.folder)?;
    let keeper = UnixStream::connect(name.to_string()).or_else(|_| start_keeper(sandbox, name))?;
    let signals = Signals::catch()?;
    request.send(&keeper)?;
    signals.relay_to(&keeper)
}

/// The client's shell is still the parent, since the lines for such a client have no `exec`.
fn call_nested(sandbox: &Sandbox, session: &Session, name: KeeperName, ticket: TicketId) -> Result<Reply> {
    let shell = with_ticket(sys::parent_command()?, &ticket)?;
    let shell = without_check(shell, &session.ticket(ticket.clone())?);
    let request = Request::here(ticket, shell, env::vars_os().collect())?;
    let (keeper, far_end) = UnixStream::pair()?;
    let started = keeper_command(sandbox, name)?
        .arg(NESTED)
        .current_dir(&session.folder)
        .stdin(OwnedFd::from(far_end))
        .stdout(Stdio::null())
        .status();
    started.context("cannot start the keeper")?;
    let signals = Signals::catch()?;
    request.send(&keeper)?;
    match signals.relay_to(&keeper)? {
        Reply::Refused(why) => bail!("{why}"),
        reply => Ok(reply),
    }
}

fn keeper_command(sandbox: &Sandbox, name: KeeperName) -> Result<Command> {
    let (program, arguments) = sandbox.keeper.split_first().context("no keeper is named")?;
    let mut command = Command::new(program);
    command.args(arguments).arg(name.to_string()).env_clear().stderr(Stdio::null());
    Ok(command)
}

fn shell_file(ticket: &TicketId, session: &Session) -> PathBuf {
    ticket.file(&session.folder).with_extension("shell")
}

fn take_saved_shell(ticket: &TicketId, session: &Session) -> Result<Shell> {
    let file = shell_file(ticket, session);
    let bytes = fs::read(&file).with_context(|| format!("cannot write in {}", session.folder.display()))?;
    fs::remove_file(file)?;
    with_ticket(Shell::from_bytes(&bytes), ticket)
}

fn with_ticket(shell: Shell, ticket: &TicketId) -> Result<Shell> {
    if memchr::memmem::find(&shell.to_bytes(), ticket.as_str().as_bytes()).is_none() {
        bail!("the client's shell did not get the command as an argument, so it cannot be started again");
    }
    Ok(shell)
}

/// Saves the confined shell from starting `inside`. A line that the client has quoted differently stays, and passes.
fn without_check(mut shell: Shell, ticket: &Ticket) -> Shell {
    let check = format!("{} inside {}", ticket.program(), ticket.id());
    for argument in &mut shell.arguments {
        if let Some(text) = argument.to_str() {
            *argument = text.replace(&check, "true").into();
        }
    }
    shell
}

/// Of parallel calls, the first to get the lock starts the keeper, and the others find it.
fn start_keeper(sandbox: &Sandbox, name: KeeperName) -> Result<UnixStream> {
    let socket = name.to_string();
    let lock = File::create(Path::new(&socket).with_extension("lock"))?;
    lock.lock()?;
    if let Ok(keeper) = UnixStream::connect(&socket) {
        return Ok(keeper);
    }
    let starter = keeper_command(sandbox, name)?.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut starter = starter.with_context(|| format!("cannot start {}", sandbox.keeper.join(" ")))?;
    let mut problem = String::new();
    BufReader::new(starter.stdout.take().context("the keeper has no output")?).read_line(&mut problem)?;
    starter.wait()?;
    match problem.trim() {
        "" => UnixStream::connect(&socket).context("the keeper did not start"),
        problem => bail!("{problem}"),
    }
}

/// The signals for a command that another process runs.
pub(crate) struct Signals(SignalDelivery<UnixStream, SignalOnly>);

impl Signals {
    pub fn catch() -> Result<Self> {
        let (read, write) = UnixStream::pair()?;
        Ok(Self(SignalDelivery::with_pipe(read, write, SignalOnly, RELAYED)?))
    }

    /// Relays signals until the keeper replies. If this process is killed, the keeper kills the call.
    pub fn relay_to(self, keeper: &UnixStream) -> Result<Reply> {
        let Self(mut signals) = self;
        loop {
            let mut ready =
                [PollFd::new(keeper, PollFlags::IN), PollFd::new(signals.get_read(), PollFlags::IN)];
            // Where `send` is forbidden, a signal shows only by interrupting this call.
            poll(&mut ready, None).or_else(|why| if why == Errno::INTR { Ok(0) } else { Err(why) })?;
            if !ready[0].revents().is_empty() {
                let mut replies = serde_json::Deserializer::from_reader(BufReader::new(keeper)).into_iter();
                return Ok(replies.next().and_then(Result::ok).unwrap_or_else(|| {
                    _ = writeln!(io::stderr(), "askgate: the sandbox ended while this command ran.");
                    Reply::Killed(SIGKILL)
                }));
            }
            _ = write_all(keeper, &signals.pending().map(|signal| signal as u8).collect::<Vec<u8>>());
        }
    }
}

pub(crate) fn not_run(why: &str) -> ExitCode {
    _ = writeln!(io::stderr(), "askgate: this command did not run: {why}.");
    NOT_RUN.into()
}
