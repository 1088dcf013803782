//! A permission gate for coding agents.
//!
//! The stable interface is the `askgate` command and its JSON formats; this library only holds the code that
//! faces people. `ARCHITECTURE.md` is the map.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod cli;
mod doctor;
mod inbox;
mod relay;
mod schemas;

pub use cli::main;
