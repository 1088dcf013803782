//! How calls are judged: actions, rules and layers.

mod bad_days;
mod documented;
mod explain;
mod host_default;
mod layers;
mod starters;
mod tools;
