//! The hosts that ask the gate. Each translates its own JSON to calls, and answers back, and judges nothing.
//!
//! [`clients`] are the hosts that run a hook, each in a folder of its own. They build on the modules beside that one,
//! which name no client. Only [`hook`], [`restore`], [`environment`] and [`FileFlags`] use the list of clients.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

pub mod agent_sdk;
mod client;
pub mod clients;
mod files;
mod flags;
pub mod hook;
mod input;
mod local;
mod maintenance;
pub mod managed_agents;
mod plugin;
mod reply;
mod restore;
pub mod setup;
pub mod tools;
mod translate;

pub use client::{Client, Profile};
pub use files::FileFlags;
pub use flags::{AskMode, Scope};
pub use local::{environment, prepare_process};
pub use restore::restore;
