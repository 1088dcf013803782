//! Claude Code.

mod added_rules;
mod attendance;
mod config_change;
mod event;
mod examine;
mod install;
pub mod mcp;
mod own_sandbox;
mod permissions;
mod profile;
mod reply;
mod serve;
pub mod settings;
pub mod transcript;
mod version;

pub use event::read_call;
pub use serve::{ClaudeCode, facts};
pub use version::Version;
