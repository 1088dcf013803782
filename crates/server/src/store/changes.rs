//! Wakes those who wait for a change, and no others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch::{Receiver, Sender};

/// What those who wait should look at again.
pub(super) enum Change {
    Request(String),
    /// The people or the tokens.
    Lists,
    Anything,
}

/// By the request that they wait on, or `None` for a list. Dropping a sender wakes all of its receivers.
type Watchers = HashMap<Option<String>, Sender<()>>;

#[derive(Clone, Default)]
pub(crate) struct Changes(Arc<Mutex<Watchers>>);

impl Changes {
    /// It is closed at the next change of that request, or with none of any.
    pub fn next(&self, request: Option<&str>) -> Receiver<()> {
        self.lock().entry(request.map(str::to_owned)).or_default().subscribe()
    }

    pub fn count_watchers(&self) -> usize {
        self.lock().values().map(Sender::receiver_count).sum()
    }

    pub(super) fn announce(&self, change: Change) {
        let mut watchers = self.lock();
        match change {
            Change::Request(id) => drop((watchers.remove(&Some(id)), watchers.remove(&None))),
            Change::Lists => drop(watchers.remove(&None)),
            Change::Anything => watchers.clear(),
        }
    }

    pub(super) fn forget_unwatched(&self) {
        self.lock().retain(|_, sender| !sender.is_closed());
    }

    fn lock(&self) -> MutexGuard<'_, Watchers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
