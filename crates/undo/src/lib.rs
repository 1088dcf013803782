//! Saves a project's files before a call, and brings back what the call deleted or overwrote.
//!
//! The store is a history of files. A *look* compares the disk with that history, and adds a new version for each
//! file that differs. A call is the time between two looks, so what the call changed is whatever began or ended
//! in that time. Read `tree`, `look`, `record`, `calls`, `changes` and `restore`, in that order.
//!
//! Saving only reads the project, and never runs git.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod calls;
mod changes;
mod contents;
mod disk;
mod git;
mod look;
mod prune;
mod record;
mod repositories;
mod restore;
mod room;
mod store;
mod tree;
mod version;

use std::time::Duration;

pub use calls::Call;
pub use changes::{Change, Changes, Created, Doubt, Entry, Target};
pub use contents::Reader;
pub use disk::Kind;
pub use repositories::{LostHistory, Tip};
pub use restore::{Action, Obstacle, Restore, Restored, Step};
pub use store::Store;
pub use tree::{Bounds, Scope, Tree};
pub use version::{Flaw, Unsaved, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The largest file that is saved, in bytes.
    pub file: u64,
    /// The size of the whole store, in bytes.
    pub store: u64,
    /// How long an old version is kept.
    pub age: Duration,
    /// How long one look may take.
    pub time: Duration,
}
