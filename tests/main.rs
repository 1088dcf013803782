//! The tests that run the real binaries. They are one program, so that their helpers are compiled and linked once.
//!
//! `cargo test --test main inbox::` runs one folder's tests.

mod agents;
mod away;
mod dialog;
mod gate;
mod hosts;
mod inbox;
mod judge;
mod policy_tools;
mod reliability;
mod sandbox;
mod server;
mod support;
mod undo;
