//! `askgate serve`, and the relay between it and a machine's queue.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod faults;
mod line;
mod relay;
mod rig;
mod roles;
mod setup;
mod trust;
