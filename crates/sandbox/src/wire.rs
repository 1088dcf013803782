//! What `enter` or a stub and the keeper say to each other: one request, then a byte for each signal, then one reply.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::Mode;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};

use crate::ticket::{TicketId, UNKNOWN};

/// More than any kernel allows for arguments and environment together.
const LARGEST_REQUEST: u32 = 16 << 20;

/// A program and its arguments, of which the first is the name that the program was started by.
pub(crate) struct Shell {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Shell {
    pub fn to_bytes(&self) -> Vec<u8> {
        join([self.program.as_os_str()].into_iter().chain(self.arguments.iter().map(OsString::as_os_str)))
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut words = split(bytes);
        Self { program: words.next().unwrap_or_default().into(), arguments: words.collect() }
    }
}

pub(crate) struct Request {
    pub ticket: TicketId,
    pub shell: Shell,
    pub folder: PathBuf,
    pub umask: u32,
    pub variables: Vec<(OsString, OsString)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Exited(i32),
    Killed(i32),
    /// The call did not run.
    Refused(String),
}

impl From<ExitStatus> for Reply {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or(Self::Killed(status.signal().unwrap_or(0)), Self::Exited)
    }
}

impl Reply {
    pub fn send(&self, caller: &UnixStream) {
        _ = write_all(caller, &serde_json::to_vec(self).unwrap_or_default());
        _ = caller.shutdown(Shutdown::Both);
    }
}

impl Request {
    /// With this process's folder and umask.
    pub fn here(ticket: TicketId, shell: Shell, variables: Vec<(OsString, OsString)>) -> Result<Self> {
        let umask = rustix::process::umask(Mode::empty());
        rustix::process::umask(umask);
        let folder = std::env::current_dir().context("the current folder is gone")?;
        Ok(Self { ticket, shell, folder, umask: umask.as_raw_mode() as _, variables })
    }

    /// Sends this process's standard streams along.
    pub fn send(&self, keeper: &UnixStream) -> Result<()> {
        let numbers = [self.umask.to_string(), self.variables.len().to_string()];
        let head = [
            self.ticket.as_str().as_ref(),
            self.folder.as_os_str(),
            numbers[0].as_ref(),
            numbers[1].as_ref(),
        ];
        let variables = self.variables.iter().flat_map(|(name, value)| [name.as_os_str(), value]);
        let body = [join(head.into_iter().chain(variables)), self.shell.to_bytes()].concat();

        let (stdin, stdout, stderr) = (std::io::stdin(), std::io::stdout(), std::io::stderr());
        send(keeper, &[stdin.as_fd(), stdout.as_fd(), stderr.as_fd()], &body)
    }

    /// See [`receive`] for `guard`.
    pub fn receive<G>(caller: &UnixStream, guard: impl FnOnce() -> G) -> Result<(Self, [OwnedFd; 3])> {
        let (streams, body) = receive(caller, guard)?;
        let streams = streams.try_into().ok().context("the request has no streams")?;
        let mut words = split(&body);
        let mut next = || words.next().context("the request is cut short");
        let ticket = TicketId::find(&next()?.to_string_lossy()).context(UNKNOWN)?;
        let folder = next()?.into();
        let umask = next()?.to_string_lossy().parse()?;
        let count: usize = next()?.to_string_lossy().parse()?;
        let variables = (0..count).map(|_| Ok((next()?, next()?))).collect::<Result<_>>()?;
        let shell = Shell { program: next()?.into(), arguments: words.collect() };
        Ok((Self { ticket, shell, folder, umask, variables }, streams))
    }
}

/// Sends a message with up to three descriptors.
pub(crate) fn send(to: &UnixStream, descriptors: &[BorrowedFd], body: &[u8]) -> Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(descriptors));
    }
    let length = u32::try_from(body.len())?.to_ne_bytes();
    sendmsg(to, &[IoSlice::new(&length)], &mut control, SendFlags::empty())?;
    Ok(write_all(to, body)?)
}

/// A client's own sandbox may forbid `send`, which the standard library would use for a socket.
pub(crate) fn write_all(to: &UnixStream, bytes: &[u8]) -> std::io::Result<()> {
    File::from(to.as_fd().try_clone_to_owned()?).write_all(bytes)
}

/// The descriptors lack their close-on-exec flag for a moment. `guard` keeps programs from being started meanwhile.
pub(crate) fn receive<G>(
    mut from: &UnixStream,
    guard: impl FnOnce() -> G,
) -> Result<(Vec<OwnedFd>, Vec<u8>)> {
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(from, PollFlags::IN)], None))?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut length = [0; 4];
    let guard = guard();
    recvmsg(from, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::DONTWAIT)?;
    let descriptors: Vec<OwnedFd> = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    descriptors.iter().try_for_each(|descriptor| fcntl_setfd(descriptor, FdFlags::CLOEXEC))?;
    drop(guard);

    let length = u32::from_ne_bytes(length);
    ensure!(length <= LARGEST_REQUEST, "the request is too long");
    let mut body = vec![0; length as usize];
    from.read_exact(&mut body)?;
    Ok((descriptors, body))
}

/// Ends each word with a zero byte, as the kernel does for arguments.
fn join<'a>(words: impl Iterator<Item = &'a OsStr>) -> Vec<u8> {
    words.flat_map(|word| [word.as_bytes(), b"\0"]).collect::<Vec<_>>().concat()
}

pub(crate) fn split(bytes: &[u8]) -> impl Iterator<Item = OsString> {
    let words = bytes.strip_suffix(b"\0").unwrap_or(bytes).split(|byte| *byte == 0);
    words.map(|word| OsString::from_vec(word.to_vec()))
}
