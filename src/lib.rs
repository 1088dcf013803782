//! A permission gate for Claude agents.
//!
//! The stable interface is the `askgate` command and its JSON formats; this library only holds its code.
//! `ARCHITECTURE.md` is the map.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod actions;
mod authoring;
mod call;
mod cli;
mod doctor;
mod files;
#[cfg(fuzzing)]
pub mod fuzz;
mod gate;
mod glob;
mod hosts;
mod inbox;
mod json;
mod mask;
mod notify;
mod policy;
mod process;
mod schemas;
mod setup;
mod store;
mod text;
mod time;

pub use cli::main;
