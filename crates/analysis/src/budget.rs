//! How much work one call may cause, and what to say when it would cause more.

use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_millis(if cfg!(debug_assertions) { 20_000 } else { 900 });
/// With the process itself and a parser's own share, a call stays within 100 MB.
const MOST_BYTES: usize = 72 << 20;

/// The limits, each with a way round it.
pub(crate) mod limit {
    pub const WORK: &str = "the line takes over 1 s or 100 MB to follow; split it into shorter lines";
    pub const FILES: &str =
        "the line reaches more files than can be checked in 1 s and 100 MB; name a smaller folder";
    pub const LENGTH: &str = "the line is too long; put its text in a file";
    pub const NESTING: &str = "the line is nested too deeply; split it into simpler lines";
    pub const WORDS: &str = "a command has over 4,096 words; name a folder, or split the command";
    pub const ALL: [&str; 5] = [WORK, FILES, LENGTH, NESTING, WORDS];
}

pub(crate) struct Budget {
    pub deadline: Instant,
    /// What is freed is not given back, so this bounds the peak.
    bytes_left: Option<usize>,
    /// The first limit that was reached.
    pub reached: Option<&'static str>,
}

impl Budget {
    pub fn new() -> Self {
        Self { deadline: Instant::now() + LONGEST, bytes_left: Some(MOST_BYTES), reached: None }
    }

    pub fn is_spent(&self) -> bool {
        self.bytes_left.is_none() || Instant::now() > self.deadline
    }

    /// Pays for memory that is about to be used, or gives the limit to name if that is too much.
    pub fn spend(&mut self, bytes: usize, limit: &'static str) -> Result<(), &'static str> {
        self.bytes_left = self.bytes_left.and_then(|left| left.checked_sub(bytes));
        if self.is_spent() { Err(*self.reached.get_or_insert(limit)) } else { Ok(()) }
    }
}
