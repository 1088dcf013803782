//! A person's side of a request: what they are shown, and what their answer allows. The command line, the terminal
//! inbox and the relay all use it. None of this runs in the hook.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod approver;
pub mod diffs;
pub mod layout;
pub mod losses;
pub mod masked;
mod offer;
pub mod view;

pub use approver::{Approver, add_to_policy};
pub use offer::{Offer, Reach};
