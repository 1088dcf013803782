//! What the keeper has to tell the model at the end of a call.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Instant;

use crate::{Refusal, lock};

/// A program that retries for ever must not fill the keeper's memory.
const MOST_KEPT: usize = 64;

#[derive(Default)]
pub(crate) struct Journal {
    /// The proxy cannot tell which call a connection is from, so each call that was running gets the refusal.
    refused: Mutex<VecDeque<(Instant, Refusal)>>,
    /// Each is told once, by the next call to end, even if that call succeeds.
    news: Mutex<Vec<Refusal>>,
}

impl Journal {
    pub fn refuse(&self, refusal: Refusal) {
        let mut refused = lock(&self.refused);
        refused.retain(|(_, other)| *other != refusal);
        refused.truncate(MOST_KEPT);
        refused.push_front((Instant::now(), refusal));
    }

    pub fn refused_since(&self, start: Instant) -> Vec<Refusal> {
        let refused = lock(&self.refused);
        refused.iter().filter(|(time, _)| *time >= start).map(|(_, refusal)| refusal.clone()).collect()
    }

    pub fn announce(&self, more: Vec<Refusal>) {
        let mut news = lock(&self.news);
        news.extend(more);
        news.truncate(MOST_KEPT);
    }

    pub fn take_news(&self) -> Vec<Refusal> {
        std::mem::take(&mut lock(&self.news))
    }
}
