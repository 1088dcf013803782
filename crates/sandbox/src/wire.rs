//! What `enter` and the keeper say to each other: one request, then a byte for each signal, then one reply.

use std::ffi::{OsStr, OsString};
use std::io::{IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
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

impl Request {
    /// Sends this process's standard streams along.
    pub fn send(&self, mut keeper: &UnixStream) -> Result<()> {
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
        let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&streams));
        let length = u32::try_from(body.len())?.to_ne_bytes();
        sendmsg(keeper, &[IoSlice::new(&length)], &mut control, SendFlags::empty())?;
        Ok(keeper.write_all(&body)?)
    }

    /// The streams lack their close-on-exec flag for a moment, so no program may be started meanwhile.
    pub fn receive_streams(caller: &UnixStream) -> Result<([OwnedFd; 3], u32)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut length = [0; 4];
        recvmsg(caller, &mut [IoSliceMut::new(&mut length)], &mut control, RecvFlags::DONTWAIT)?;
        let streams: Vec<OwnedFd> = match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(streams)) => streams.collect(),
            _ => Vec::new(),
        };
        streams.iter().try_for_each(|stream| fcntl_setfd(stream, FdFlags::CLOEXEC))?;
        Ok((streams.try_into().ok().context("the request has no streams")?, u32::from_ne_bytes(length)))
    }

    pub fn receive(mut caller: &UnixStream, length: u32) -> Result<Self> {
        ensure!(length <= LARGEST_REQUEST, "the request is too long");
        let mut body = vec![0; length as usize];
        caller.read_exact(&mut body)?;
        let mut words = split(&body);
        let mut next = || words.next().context("the request is cut short");
        let ticket = TicketId::find(&next()?.to_string_lossy()).context(UNKNOWN)?;
        let folder = next()?.into();
        let umask = next()?.to_string_lossy().parse()?;
        let count: usize = next()?.to_string_lossy().parse()?;
        let variables = (0..count).map(|_| Ok((next()?, next()?))).collect::<Result<_>>()?;
        let shell = Shell { program: next()?.into(), arguments: words.collect() };
        Ok(Self { ticket, shell, folder, umask, variables })
    }
}

/// Ends each word with a zero byte, as the kernel does for arguments.
fn join<'a>(words: impl Iterator<Item = &'a OsStr>) -> Vec<u8> {
    words.flat_map(|word| [word.as_bytes(), b"\0"]).collect::<Vec<_>>().concat()
}

pub(crate) fn split(bytes: &[u8]) -> impl Iterator<Item = OsString> {
    let words = bytes.strip_suffix(b"\0").unwrap_or(bytes).split(|byte| *byte == 0);
    words.map(|word| OsString::from_vec(word.to_vec()))
}
