//! How much work one call may cause, and what to say when it would cause more.
//!
//! Each step of the analysis is charged a fixed price instead of being timed. So a call gets the same verdict on a
//! busy machine as on an idle one, and in a debug build as in a release.

use std::cell::Cell;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};

const MOST_WORK: Duration = Duration::from_millis(900);
/// With the process itself and a parser's own share, a call stays within 100 MB.
const MOST_BYTES: usize = 72 << 20;
/// What listing files must leave of each, so that the commands after a search of a large folder are still followed.
const RESERVE: (Duration, usize) = (Duration::from_millis(50), 4 << 20);
/// Ends a call whose steps take far longer than their prices, before its client gives up on the hook.
const MOST_PROCESSOR_TIME: Duration = Duration::from_secs(5);

/// About what each step takes in an optimised build, including the rules that later look at its result.
pub(crate) mod price {
    use std::time::Duration;

    pub const COMMAND: Duration = Duration::from_micros(20);
    /// One name in a folder, or one component of a path that is resolved.
    pub const NAME: Duration = Duration::from_micros(2);
    /// Opening a folder or a file.
    pub const OPEN: Duration = Duration::from_micros(10);
    /// One byte that the parser reads without much backtracking.
    pub const PARSED_BYTE: Duration = Duration::from_nanos(200);
    pub const THREAD: Duration = Duration::from_micros(100);
    pub const FORK: Duration = Duration::from_millis(1);
}

/// The limits, each with a way round it.
pub(crate) mod limit {
    pub const WORK: &str = "the line takes over 1 s or 100 MB to follow; split it into shorter lines";
    pub const FILES: &str =
        "the line reaches more files than can be checked in 1 s and 100 MB; name a smaller folder";
    pub const LENGTH: &str =
        "the line, or a script that it runs, is too long; split it, or put its text in a file";
    pub const NESTING: &str = "the line is nested too deeply; split it into simpler lines";
    pub const WORDS: &str = "a command has over 4,096 words; name a folder, or split the command";
    pub const FILE_SIZE: &str = "a script or a package.json is over 1 MiB; run the commands in it directly";
    pub const VALUE: &str = "a value, an awk program or SQL text is too long to follow; split it";
    pub const ROUNDS: &str = "a loop keeps changing the shell; simplify the loop";
    pub const TARGETS: &str = "a command has over 32 targets; split the command";
    pub const ALL: [&str; 9] = [WORK, FILES, LENGTH, NESTING, WORDS, FILE_SIZE, VALUE, ROUNDS, TARGETS];
}

/// `None` in a balance means that it is overdrawn.
pub(crate) struct Budget {
    work_left: Cell<Option<Duration>>,
    /// What is freed is not given back, so this bounds the peak.
    bytes_left: Cell<Option<usize>>,
    started: (Instant, Duration),
    reached: Cell<Option<&'static str>>,
    has_skipped_code: Cell<bool>,
    has_skipped_files: Cell<bool>,
}

impl Budget {
    pub fn new() -> Self {
        Self {
            work_left: Some(MOST_WORK).into(),
            bytes_left: Some(MOST_BYTES).into(),
            started: (Instant::now(), thread_time()),
            reached: None.into(),
            has_skipped_code: false.into(),
            has_skipped_files: false.into(),
        }
    }

    pub fn is_spent(&self) -> bool {
        let (wall, processor) = self.started;
        // Reading the processor's clock takes a system call, and that clock never runs ahead of the wall clock.
        let has_run_away = wall.elapsed() > MOST_PROCESSOR_TIME
            && thread_time().saturating_sub(processor) > MOST_PROCESSOR_TIME;
        self.bytes_left.get().is_none() || self.work_left.get().is_none() || has_run_away
    }

    pub fn work_left(&self) -> Duration {
        self.work_left.get().unwrap_or_default()
    }

    /// Pays for memory that is about to be used, or gives the limit to name if that is too much.
    pub fn spend(&self, bytes: usize, limit: &'static str) -> Result<(), &'static str> {
        self.bytes_left.update(|left| left?.checked_sub(bytes));
        self.check(limit)
    }

    /// Pays for `count` steps at one of the [`price`]s, or gives the limit to name if that is too much.
    pub fn work(&self, count: usize, price: Duration, limit: &'static str) -> Result<(), &'static str> {
        self.work_left.update(|left| left?.checked_sub(price.checked_mul(count.try_into().ok()?)?));
        self.check(limit)
    }

    fn check(&self, limit: &'static str) -> Result<(), &'static str> {
        if self.is_spent() { Err(self.reach(limit)) } else { Ok(()) }
    }

    /// Notes that a limit has kept something from being followed. Returns the first limit that did.
    pub fn reach(&self, limit: &'static str) -> &'static str {
        let first = self.reached.get().unwrap_or(limit);
        self.reached.set(Some(first));
        first
    }

    /// Whether `text` is at most `longest` bytes long. If not, a limit is noted as reached.
    pub fn admits(&self, text: &str, longest: usize) -> bool {
        let fits = text.len() <= longest;
        if !fits {
            self.reach(limit::VALUE);
        }
        fits
    }

    /// Notes that a limit has kept code from being read, so that the call's actions are incomplete.
    pub fn skip_code(&self, limit: &'static str) {
        self.reach(limit);
        self.has_skipped_code.set(true);
    }

    /// Pays for one step of listing files, if that is not too much. If it is, the listing must be given up.
    pub fn list(&self, price: Duration) -> Option<()> {
        let has_more = self.work_left() > RESERVE.0 && self.bytes_left.get() > Some(RESERVE.1);
        self.has_skipped_files.update(|earlier| earlier || !has_more);
        has_more.then(|| self.work(1, price, limit::FILES).ok())?
    }

    pub fn has_skipped_files(&self) -> bool {
        self.has_skipped_files.get()
    }

    pub fn has_skipped_code(&self) -> bool {
        self.has_skipped_code.get()
    }

    pub fn reached(&self) -> Option<&'static str> {
        self.reached.get()
    }
}

/// The processor time that this thread has used. Waiting for the processor does not add to it.
pub(crate) fn thread_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Duration::from)
}
