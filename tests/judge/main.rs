//! How calls are judged: actions, rules and layers.

mod bad_days;
mod documented;
mod explain;
mod layers;
mod starters;
#[path = "../support/mod.rs"]
mod support;
mod tools;
