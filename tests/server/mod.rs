//! `askgate serve`, and the relay between it and a machine's queue.

mod api;
mod approvers;
mod database;
pub mod faults;
mod line;
mod parked;
mod people;
mod postgres;
mod processes;
mod relay;
mod released;
pub mod rig;
mod roles;
mod running;
mod setup;
mod sso;
mod trust;
