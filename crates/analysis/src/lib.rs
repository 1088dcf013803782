//! What a call would do: the programs it runs, the files it touches, the hosts it reaches.
//!
//! [`analyze`] turns [`Operation`]s into [`Actions`]. It knows no host and no policy, runs nothing of the call, and sees the
//! disk only through a [`FileSystem`].

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod action;
mod budget;
mod changes;
mod checkouts;
mod effects;
mod environment;
mod find;
mod fs;
mod git;
mod globbing;
mod ignores;
mod listing;
mod loss;
mod operation;
mod path;
mod programs;
mod push;
mod recorder;
mod remote;
mod repository;
mod run;
mod shell;
mod sql;
mod survey;
mod variables;
mod walk;
mod word;

pub use action::{Access, Action, Actions, Below, FileUse, HostUse, Nested, Setting, Start, Step, Treatment};
pub use environment::{Environment, Folders};
pub use fs::{Disk, FileKind, FileSystem, IgnoreFiles, Memory};
pub use loss::{Created, Discard, Loss, Losses};
pub use operation::{Operation, analyze};
pub use path::{FilePath, tidy};
pub use programs::{is_utility, runs_any_code};
pub use push::Push;
pub use recorder::LONGEST_PATH;
pub use remote::Remote;
pub use repository::{Config, Repository};
pub use run::{Arg, ArgKind, Presence, Run, Script};
pub use shell::hush_parser;
pub use sql::Statement;
pub use variables::Variables;
pub use word::Word;
