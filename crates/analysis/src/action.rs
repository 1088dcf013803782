//! The things that a call can do.

use std::fmt;

use askgate_common::text_enum;

use crate::{FilePath, Run};

/// Everything that one call would do, in the order of its text.
#[derive(Debug, Default)]
pub struct Actions {
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// The index of the program whose operand this is, or which wraps it.
    pub parent: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Run(Run),
    File(FileUse),
    /// Reaches a host; `None` if only the run will tell which.
    Host(Option<String>),
    /// Sets a variable for a program.
    Env(String),
    /// Something that the text does not show, and why not.
    Unknown(String),
}

text_enum! {
    pub enum Access {
        /// Learns names, and no contents.
        List = "list",
        Read = "read",
        Write = "write",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FileUse {
    pub access: Access,
    /// `None` if only the run will tell.
    pub path: Option<FilePath>,
    pub below: Below,
    /// The word may be no path at all: it can meet a deny or ask rule, and needs no allow.
    /// A guessed write may as well be a read.
    pub guessed: bool,
}

/// What a recursive read or write reaches under its path.
#[derive(Clone, Debug, PartialEq)]
pub enum Below {
    Nothing,
    Files(Vec<FilePath>),
    /// Too many entries to look at, or a disk that is not here.
    Unknown,
}

impl Actions {
    /// The files among the operands of the program at `index`.
    pub fn operands(&self, index: usize) -> impl Iterator<Item = &FileUse> + Clone {
        self.steps.iter().skip(index).filter_map(move |step| match &step.action {
            Action::File(file) if step.parent == Some(index) => Some(file),
            _ => None,
        })
    }
}

impl Action {
    pub fn needs_allow(&self) -> bool {
        !matches!(self, Self::File(FileUse { guessed: true, .. }))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(run) => write!(f, "run {run}"),
            Self::File(FileUse { access, path, below, guessed }) => {
                let path = path.as_ref().map_or("a path known only at run time", |path| &path.real);
                write!(f, "{}{access} {path}", if *guessed { "perhaps " } else { "" })?;
                match below {
                    Below::Nothing => Ok(()),
                    Below::Files(files) => write!(f, " ({} below)", files.len()),
                    Below::Unknown => write!(f, " (and what is below, unseen)"),
                }
            }
            Self::Host(host) => {
                write!(f, "reach {}", host.as_deref().unwrap_or("a host known only at run time"))
            }
            Self::Env(name) => write!(f, "set {name}"),
            Self::Unknown(why) => write!(f, "unknown: {why}"),
        }
    }
}
