//! `inbox`: the queue as a full-screen program.

mod detail;
mod draw;
mod list;
mod prompt;
mod screen;
mod state;
#[cfg(test)]
mod tests;
mod undoing;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use askgate_gate::{Approvals, Files, Time, process};
use screen::Screen;
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use state::Inbox;

use askgate_review::Approver;

/// How often the queue is read while no key is pressed.
const REFRESH: Duration = Duration::from_millis(200);

pub(crate) fn run(files: &Files) -> Result<()> {
    ensure!(
        io::stdin().is_terminal() && io::stdout().is_terminal(),
        "the inbox needs a terminal; in a script, use `askgate pending`, `approve` and `deny`"
    );
    let approvals = Approvals::open_to_follow(files)?;
    approvals.watch()?;
    approvals.revive_relay(files)?;
    let mut inbox = Inbox::new(Approver::new(approvals, files, process::actor())?);
    let caught = Arc::new(AtomicUsize::new(0));
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2] {
        signal_hook::flag::register_usize(signal, Arc::clone(&caught), signal.try_into()?)?;
    }

    let mut screen = Screen::take_over()?;
    while !inbox.is_closed && caught.load(Ordering::Relaxed) == 0 {
        if inbox.refresh(Time::now())? {
            screen.ring()?;
        }
        screen.set_title(inbox.title())?;
        screen.draw(|frame| draw::inbox(frame, &mut inbox, Time::now()))?;
        inbox.mark_drawn(Instant::now());
        if let Some((event, at)) = screen.next_event(REFRESH)? {
            inbox.handle(&event, at);
        }
    }
    drop(screen);
    match caught.load(Ordering::Relaxed) {
        0 => Ok(()),
        signal => Ok(signal_hook::low_level::emulate_default_handler(signal.try_into()?)?),
    }
}
