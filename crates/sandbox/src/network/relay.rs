//! Accepting connections, and joining two of them.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

/// Serves each connection on a thread of its own. Dropping it frees the port, and leaves open connections alone.
pub(crate) struct Server(Arc<TcpListener>);

impl Server {
    pub fn start(
        listener: TcpListener,
        serve: impl Fn(TcpStream) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let listener = Arc::new(listener);
        let accepting = Arc::clone(&listener);
        thread::Builder::new().spawn(move || {
            while Arc::strong_count(&accepting) > 1 {
                match (accepting.accept(), serve.clone()) {
                    (Ok((connection, _)), serve) => {
                        let turn = wait_for_turn();
                        _ = thread::Builder::new().spawn(move || (serve(connection), drop(turn)));
                    }
                    // The server is being dropped, or the keeper is out of descriptors for now.
                    (Err(_), _) => thread::sleep(Duration::from_millis(10)),
                }
            }
        })?;
        Ok(Self(listener))
    }
}

/// Limits the connections of all servers together. A keeper that has no descriptors left cannot keep up the walls.
fn wait_for_turn() -> Arc<()> {
    static TURNS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
    // A connection takes two sockets, and on Linux two pipes as well. The rest of its share is the keeper's.
    let share = if cfg!(target_os = "linux") { 9 } else { 3 };
    let most = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / share;
    while Arc::strong_count(&TURNS) as u64 > most {
        thread::sleep(Duration::from_millis(10));
    }
    Arc::clone(&TURNS)
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = rustix::net::shutdown(&*self.0, rustix::net::Shutdown::Read);
    }
}

/// Copies in both directions until both have ended.
pub(crate) fn relay(one: &TcpStream, other: &TcpStream) {
    thread::scope(|scope| {
        if thread::Builder::new().spawn_scoped(scope, || pass_on(one, other)).is_ok() {
            pass_on(other, one);
        }
    });
}

/// Copies in one direction, and then passes the end of the stream on.
pub(super) fn pass_on(from: &TcpStream, to: &TcpStream) {
    _ = to.set_nodelay(true);
    match copy(from, to) {
        Ok(()) => _ = to.shutdown(Shutdown::Write),
        Err(_) => [from, to].iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both)),
    }
}

/// Through a pipe, the data never enters the keeper's memory.
#[cfg(target_os = "linux")]
fn copy(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    use rustix::io::retry_on_intr;
    use rustix::pipe::{SpliceFlags, splice};

    let (read, write) = io::pipe()?;
    loop {
        let mut pending = retry_on_intr(|| splice(from, None, &write, None, 1 << 20, SpliceFlags::empty()))?;
        if pending == 0 {
            return Ok(());
        }
        while pending > 0 {
            pending -= retry_on_intr(|| splice(&read, None, to, None, pending, SpliceFlags::empty()))?;
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn copy(from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    io::copy(&mut io::BufReader::with_capacity(64 << 10, from), &mut to).map(drop)
}
