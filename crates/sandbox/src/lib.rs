//! Confines a session's shell calls. It takes paths and plain limits, and knows nothing of rules or clients.
//!
//! ```text
//! hook ── Session::issue ──▶ a ticket, and a line to put before the command
//! shell ── inside? no ──▶ enter ── ticket, arguments, streams ──▶ keeper ──▶ the same shell, confined
//! ```
//!
//! The keeper is one process for each session, outside the walls. It redeems tickets, starts each call's shell,
//! runs the proxy, and ends everything with the session. Start with `keeper/call.rs`, then `layout.rs`.
//! Inside a client's own sandbox, a call gets a keeper to itself: see `keeper/nested.rs`.

#![cfg_attr(not(test), deny(clippy::expect_used, clippy::panic, clippy::unwrap_used))]

mod enter;
mod found;
mod git;
mod keeper;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
mod network;
mod paths;
mod refusal;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod secrets;
mod session;
mod stubs;
mod sys;
mod ticket;
mod trial;
mod walls;
mod wire;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::enter::run;
pub use crate::found::Found;
pub use crate::keeper::keep;
pub use crate::refusal::Refusal;
pub use crate::session::{Openings, Session};
pub use crate::stubs::{Answer, Order, Question, Stubs};
pub use crate::ticket::Ticket;
pub use crate::trial::{Level, Trial};
pub use crate::walls::{Nesting, Walls};

/// Where the sandbox keeps its state, and how it starts its own programs.
#[derive(Clone, Debug)]
pub struct Sandbox {
    /// Holds tickets and the keepers' sockets. It is always closed to confined code.
    pub folder: PathBuf,
    /// The command that reaches [`run`].
    pub program: Vec<String>,
    /// The command that reaches [`keep`]. The keeper resolves host names, so it must be linked dynamically.
    pub keeper: Vec<String>,
}

/// One call's panic must not stop the keeper from serving the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
