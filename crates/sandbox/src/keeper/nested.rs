//! A keeper for one call that runs inside its client's own sandbox. There the session's folder is read-only.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;

use anyhow::Result;

use super::{Keeper, Shared, TICK};
use crate::linux::Nested;
use crate::sys::SingleThread;
use crate::ticket::{KeeperName, Terms};
use crate::wire::{Reply, Request};
use crate::{Openings, lock, stubs};

/// Serves the `enter` at the other end of standard input.
pub(super) fn serve(name: KeeperName, alone: SingleThread) -> Result<()> {
    let caller = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    run(name, alone, &caller).inspect_err(|why| Reply::Refused(format!("{why:#}")).send(&caller))
}

fn run(name: KeeperName, alone: SingleThread, caller: &UnixStream) -> Result<()> {
    let (request, streams) = Request::receive(caller, || ())?;
    let shared = Arc::new(Shared::here()?);
    let mut terms = request.ticket.read(&shared.session.folder)?;
    without_session(&mut terms);
    let backend = Box::new(Nested::new(alone)?);
    let keeper = Arc::new(Keeper { name, shared, backend, proxy: None, is_nested: true });
    let (call, started) = keeper.begin(request, streams, terms)?;
    let tending = Arc::clone(&keeper);
    thread::spawn(move || {
        while !tending.shared.is_broken.load(Ordering::SeqCst) {
            thread::sleep(TICK);
            tending.tend(&mut lock(&tending.shared.state));
        }
        lock(&tending.shared.state).kill_all();
    });
    keeper.see_through(caller, call, started);
    Ok(())
}

/// Takes out what only the session's keeper can give.
fn without_session(Terms { walls, .. }: &mut Terms) {
    (walls.lasting, walls.stubs, walls.may_build) = (Openings::default(), None, false);
    // The call's line may put this first on `PATH`, where an empty entry would stand for the current folder.
    walls.variables.push((stubs::FOLDER_VARIABLE.into(), "/nonexistent".into()));
}
