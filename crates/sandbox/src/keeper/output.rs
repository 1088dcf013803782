//! A call's output passes through the keeper, which masks secrets in it and remembers its end.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags, fcntl_setfl, fstat};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, OutputModes, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use crate::lock;
use crate::secrets::Mask;

const REMEMBERED: usize = 8 << 10;
const CHUNK: usize = 64 << 10;
/// Enough to empty the largest pipe. A background job may never stop writing.
const MOST_CHUNKS: usize = 256;

/// Standard output and standard error, which share a stream if they go to the same place, to keep their order.
pub(super) struct Output(Vec<Arc<Stream>>);

struct Stream {
    source: OwnedFd,
    sink: Mutex<Sink>,
}

struct Sink {
    client: OwnedFd,
    mask: Mask,
    tail: VecDeque<u8>,
}

impl Output {
    /// Copies until the last process has closed its end, which for a background job is after the call.
    pub fn between(command: &mut Command, stdout: OwnedFd, stderr: OwnedFd, mask: Mask) -> io::Result<Self> {
        let identity = |stream: &OwnedFd| fstat(stream).map(|found| (found.st_dev, found.st_ino));
        // On macOS, sockets have no inode numbers.
        let is_shared = identity(&stdout)? == identity(&stderr)? && identity(&stdout)?.1 != 0;
        let (errors, errors_end) = Stream::start(stderr, mask.clone())?;
        if is_shared {
            command.stdout(errors_end.try_clone()?).stderr(errors_end);
            return Ok(Self(vec![errors]));
        }
        let (output, output_end) = Stream::start(stdout, mask)?;
        command.stdout(output_end).stderr(errors_end);
        Ok(Self(vec![output, errors]))
    }

    /// Passes on all that the call has written, and returns the end of it.
    pub fn drain(&self) -> String {
        let drain = |stream: &Arc<Stream>| {
            stream.copy();
            let mut sink = lock(&stream.sink);
            sink.flush();
            String::from_utf8_lossy(sink.tail.make_contiguous()).into_owned() + "\n"
        };
        self.0.iter().map(drain).collect()
    }

    /// Adds lines to standard error.
    pub fn append(&self, lines: &str) {
        if let Some(errors) = self.0.last().filter(|_| !lines.is_empty()) {
            let mut sink = lock(&errors.sink);
            let start = if sink.tail.back().is_some_and(|byte| *byte != b'\n') { "\n" } else { "" };
            _ = sink.write([start, lines].concat().as_bytes());
        }
    }
}

impl Stream {
    /// Also returns the end for the call to write to.
    fn start(client: OwnedFd, mask: Mask) -> io::Result<(Arc<Self>, OwnedFd)> {
        let (source, end) = match client.is_terminal() {
            true => terminal_like(&client)?,
            false => io::pipe().map(|(read, write)| (read.into(), write.into()))?,
        };
        fcntl_setfl(&source, OFlags::NONBLOCK)?;
        let stream =
            Arc::new(Self { source, sink: Mutex::new(Sink { client, mask, tail: VecDeque::new() }) });
        let copying = Arc::clone(&stream);
        thread::Builder::new().spawn(move || {
            while wait_for(&copying.source, PollFlags::IN).is_ok() && copying.copy() {}
            lock(&copying.sink).flush();
        })?;
        Ok((stream, end))
    }

    /// Copies what is there now, and returns whether more may come.
    fn copy(&self) -> bool {
        let mut sink = lock(&self.sink);
        let mut chunk = Vec::with_capacity(CHUNK);
        for _ in 0..MOST_CHUNKS {
            chunk.clear();
            match rustix::io::read(&self.source, rustix::buffer::spare_capacity(&mut chunk)) {
                Err(Errno::AGAIN | Errno::INTR) => return true,
                Ok(0) | Err(_) => return false,
                Ok(_) => {}
            }
            let masked = sink.mask.apply(&chunk);
            // If the client has stopped reading, the call must not block on a full pipe.
            _ = sink.write(&masked);
        }
        true
    }
}

impl Sink {
    fn flush(&mut self) {
        let rest = self.mask.flush();
        _ = self.write(&rest);
    }

    fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.tail.extend(&bytes[bytes.len().saturating_sub(REMEMBERED)..]);
        self.tail.drain(..self.tail.len().saturating_sub(REMEMBERED));
        while !bytes.is_empty() {
            match rustix::io::write(&self.client, bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::AGAIN | Errno::INTR) => wait_for(&self.client, PollFlags::OUT)?,
                Err(why) => return Err(why.into()),
            }
        }
        Ok(())
    }
}

fn wait_for(stream: &OwnedFd, event: PollFlags) -> io::Result<()> {
    Ok(rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(stream, event)], None)).map(drop)?)
}

/// A new terminal of the same size, so that programs behave as they would on the client's.
fn terminal_like(client: &OwnedFd) -> io::Result<(OwnedFd, OwnedFd)> {
    let source = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&source, FdFlags::CLOEXEC)?;
    grantpt(&source)?;
    unlockpt(&source)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let end = rustix::fs::open(ptsname(&source, Vec::new())?, flags, Mode::empty())?;
    let mut modes = tcgetattr(&end)?;
    // The client's terminal already turns each newline into two characters.
    modes.output_modes.remove(OutputModes::OPOST);
    tcsetattr(&end, OptionalActions::Now, &modes)?;
    tcsetwinsize(&end, tcgetwinsize(client)?)?;
    Ok((source, end))
}
