//! The network between a machine and its server, which a test can cut at an exact step.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::eventually;

pub struct Line {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// `None` while the line is cut.
    server: Option<String>,
    /// The line is cut in place of passing on this text.
    trap: Option<&'static str>,
    /// A text to replace, in either direction, with one of the same length.
    swap: Option<(String, String)>,
    open: Vec<TcpStream>,
}

impl Line {
    pub fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let line = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        line.mend(server);
        let state = Arc::clone(&line.state);
        thread::spawn(move || listener.incoming().flatten().for_each(|machine| _ = join(machine, &state)));
        line
    }

    pub fn mend(&self, server: &str) {
        self.state.lock().unwrap().server = Some(server.trim_start_matches("http://").into());
    }

    pub fn cut(&self) {
        self.state.lock().unwrap().cut();
    }

    pub fn cut_at(&self, text: &'static str) {
        self.state.lock().unwrap().trap = Some(text);
    }

    pub fn swap(&self, old: &str, new: &str) {
        self.state.lock().unwrap().swap = Some((old.into(), new.into()));
    }

    pub fn is_cut(&self) -> bool {
        self.state.lock().unwrap().server.is_none()
    }

    #[track_caller]
    pub fn await_cut(&self) {
        eventually(|| self.is_cut().then_some(()));
    }
}

impl State {
    fn cut(&mut self) {
        (self.server, self.trap) = (None, None);
        self.open.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

fn join(machine: TcpStream, state: &Arc<Mutex<State>>) -> Option<()> {
    let mut now = state.lock().unwrap();
    let server = TcpStream::connect(now.server.as_ref()?).ok()?;
    for (from, to) in [(&machine, &server), (&server, &machine)] {
        let (from, to, state) = (from.try_clone().ok()?, to.try_clone().ok()?, Arc::clone(state));
        thread::spawn(move || (pass(&from, &to, &state), to.shutdown(Shutdown::Both)));
    }
    now.open.extend([machine, server]);
    Some(())
}

fn pass(mut from: &TcpStream, mut to: &TcpStream, state: &Mutex<State>) -> Option<()> {
    // The tests' messages are ASCII, and small enough to come in one piece.
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).ok().filter(|length| *length > 0)?;
        let (text, mut state) = (str::from_utf8(&buffer[..length]).unwrap(), state.lock().unwrap());
        if state.trap.is_some_and(|trap| text.contains(trap)) {
            state.cut();
        }
        let text = state.swap.as_ref().map_or(text.into(), |(old, new)| text.replace(old, new));
        to.write_all(text.as_bytes()).ok()?;
    }
}
