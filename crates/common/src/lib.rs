//! What all of askgate's crates share. Nothing here knows of calls or rules.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

pub mod address;
pub mod files;
pub mod glob;
pub mod json;
pub mod names;
pub mod patch;
pub mod text;
