//! The flow that every call goes through, and the database behind it.
//!
//! The database is private. Hosts get a [`Gate`], which gives them an [`Answer`]. People get [`Approvals`] and the
//! [`Audit`], and a [`Judge`] to ask what would happen.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod ancestry;
mod call;
pub mod confine;
mod connection;
mod context;
mod created;
mod dialog;
mod dispatch;
mod existing;
mod files;
mod gate;
mod host;
mod judge;
pub mod mask;
pub mod notify;
pub mod process;
mod pushes;
mod report;
mod restriction;
mod saving;
mod store;
mod time;
mod undo;

pub use call::{CallId, HostCall, HostOptions, Parent, StoredCall, StoredEnvironment};
pub use connection::{Connection, Phone, Route};
pub use context::{Context, FindingRecord, gist};
pub use dialog::{Dialog, DialogEnd};
pub use dispatch::{Blocked, Dispatch, Side};
pub use existing::{ExistingFile, Unshown};
pub use files::Files;
pub use gate::{Gate, POLL};
pub use host::{Adapter, Host, Marks, NoSettings};
pub use judge::Judge;
pub use pushes::PushRecord;
pub use report::{Closed, Report};
pub use restriction::Restriction;
pub use saving::NotSaved;
pub use store::*;
pub use time::{Time, roughly};
pub use undo::Undo;
