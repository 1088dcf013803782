//! The flow that every call goes through, and the database behind it.
//!
//! The database is private. Hosts get a [`Gate`], which gives them an [`Answer`]. People get [`Approvals`] and the
//! [`Audit`], and a [`Judge`] to ask what would happen.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod call;
mod client;
mod connection;
mod context;
mod dispatch;
mod files;
mod gate;
mod judge;
pub mod mask;
pub mod notify;
pub mod process;
mod quorum;
pub mod schema;
mod store;
mod time;

pub use call::{CallId, Host, HostCall, HostOptions, StoredCall, Transcript};
pub use connection::{Connection, Route};
pub use context::{Context, FindingRecord, gist};
pub use dispatch::{Blocked, Dispatch, Sandbox, Side};
pub use files::Files;
pub use gate::{Closed, Gate, POLL};
pub use judge::Judge;
pub use store::*;
pub use time::{Time, roughly};
