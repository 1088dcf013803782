//! Tries a parser out in a child process, since a thread that has run away cannot be stopped.

use std::thread;
use std::time::Duration;

use fork::Fork;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, raise};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;

const MOST_BYTES: i64 = 40 << 20;

/// Whether `parse` ends within this much processor time and its share of memory. It will do the same when it is run again.
pub(super) fn ends_within(time: Duration, stack: usize, parse: impl FnOnce() + Send + 'static) -> bool {
    // A signal ends the child without the clean-up that is the parent's to do, and tells the result.
    let (ended, ran_away) = (Signal::SIGKILL, Signal::SIGALRM);
    match fork::fork() {
        Ok(Fork::Parent(child)) => {
            matches!(waitpid(Pid::from_raw(child), None), Ok(WaitStatus::Signaled(_, signal, _)) if signal == ended)
        }
        Ok(Fork::Child) => {
            let most = peak_bytes() + MOST_BYTES;
            let parser = thread::Builder::new().stack_size(stack).spawn(move || {
                parse();
                raise(ended)
            });
            while parser.as_ref().is_ok_and(|parser| !parser.is_finished())
                && clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID)
                    .is_ok_and(|used| Duration::from(used) < time)
                && peak_bytes() < most
            {
                thread::sleep(Duration::from_millis(2));
            }
            let _ = raise(ran_away);
            std::process::abort()
        }
        Err(_) => false,
    }
}

fn peak_bytes() -> i64 {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    getrusage(UsageWho::RUSAGE_SELF).map_or(0, |usage| usage.max_rss() * unit)
}
