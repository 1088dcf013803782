//! The policy: its files, its rules, and the verdict that they give a call.
//!
//! A [`Document`] is a policy as written, a [`Rule`] is ready to match, and [`Layers`] joins the files that apply.
//! Start with [`judge`].

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod call;
mod command;
mod condition;
mod credentials;
mod decide;
mod destination;
mod document;
mod hosts;
mod judge;
mod launchers;
mod layers;
mod lifetime;
mod or_false;
mod packs;
mod paths;
mod policy;
mod protect;
mod read_only;
mod retention;
mod rule;
mod sandbox;
mod shipping;
mod sieve;
mod source;
mod switches;
mod undo;

pub use call::{BuiltIn, Call, Input, Spelling, Tool, ToolKind, Translation};
pub use command::{WILDCARD, is_option, words};
pub use decide::{Decision, Effect, Match};
pub use document::{Document, Fallback, OneOrMore, RuleSpec, TestCase};
pub use judge::{
    Confinement, Denied, HOST_SANDBOX, HostDeny, HostFacts, Records, ReusedId, SchemaCheck, SessionSandbox,
    Verdict, judge,
};
pub use layers::{
    Finding, Grant, HeldCommand, Hold, Kind, Layers, Notifier, Objection, Pin, Quorum, Ruling, SANDBOXED,
    project_file,
};
pub use lifetime::{Lifetime, duration};
pub use or_false::OrFalse;
pub use packs::{PACKS, Pack};
pub use paths::below;
pub use policy::{Bounds, Content, Part, Policy};
pub use protect::Protected;
pub use retention::{Limits, Retention};
pub use rule::Rule;
pub use sandbox::{
    Alone, Gap, GitRepository, GitUse, Opening, Openings, OpeningsSpec, Place, Placement, Program,
    SandboxSpec, Strength, Walls, Way, local_ports,
};
pub use source::{Revision, STANDARD, STARTERS, Source};
pub use switches::{ConfigFolder, Switches};
pub use undo::{UndoSettings, UndoSpec};
