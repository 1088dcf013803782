//! The policy: its files, its rules, and the decision that they give for a call.
//!
//! A [`Document`] is a policy as written, a [`Rule`] is ready to match, and [`Layers`] joins the files that apply.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod call;
mod command;
mod condition;
mod decide;
mod document;
mod layers;
mod lifetime;
mod paths;
mod protect;
mod retention;
mod rule;
mod source;

pub use call::{BuiltIn, Call, Input, Tool, ToolKind};
pub use command::{is_option, words};
pub use decide::{Decision, Effect, Match};
pub use document::{Document, OneOrMore, RuleSpec, TestCase};
pub use layers::{Explanation, Finding, Layers, project_file};
pub use lifetime::{Lifetime, duration};
pub use paths::below;
pub use protect::{HostSettings, Protected};
pub use retention::{Limits, Retention};
pub use rule::Rule;
pub use source::{Policy, Revision, STANDARD, STARTERS, Source};
