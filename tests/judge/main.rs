//! How calls are judged: actions, rules and layers.

mod bad_days;
mod documented;
mod explain;
mod host_default;
mod layers;
mod starters;
#[path = "../support/mod.rs"]
mod support;
mod tools;
