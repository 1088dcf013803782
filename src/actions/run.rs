//! One program with its arguments, sorted into options and operands.

use std::fmt;

use super::{FilePath, Word};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Run {
    /// As written: `git`, `/bin/rm`, `./build.sh`.
    pub program: String,
    /// The file that a program written with a slash names.
    pub file: Option<FilePath>,
    /// For a wrapper, these go on into the arguments of what it runs.
    pub args: Vec<Arg>,
    /// For a wrapper, the index in `args` of the program that it runs.
    pub wraps_at: Option<usize>,
    /// Each option given, under all its spellings.
    pub flags: Vec<(String, Presence)>,
    /// Long options that the program may take as short for others.
    pub abbreviations: Vec<(String, Presence)>,
    /// A word that only the run will tell may be one more option.
    pub open: bool,
    /// The program table has no row for it.
    pub stranger: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Arg {
    pub word: Word,
    pub kind: ArgKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArgKind {
    Operand,
    /// An option that the program's row names, or the value of one.
    Option,
    /// An option that it does not name.
    StrangeOption,
    /// An operand, unless it is the value of the strange option before it.
    Doubtful,
}

/// How sure it is that an option was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Presence {
    No,
    Maybe,
    /// By convention: the `-f` in `-fv`, for a program without a row.
    Likely,
    Yes,
}

impl Run {
    /// The program without its folder.
    pub fn name(&self) -> &str {
        self.program.rsplit('/').next().unwrap_or_default()
    }

    pub fn has(&self, flag: &str) -> Presence {
        let given = self.flags.iter().filter(|(name, _)| name == flag);
        let abbreviated = self.abbreviations.iter().filter(|(start, _)| flag.starts_with(start.as_str()));
        let unseen = if self.open { Presence::Maybe } else { Presence::No };
        let presence = given.chain(abbreviated).map(|(_, presence)| *presence).fold(unseen, Ord::max);
        let taken_back = |name: &String| {
            name.strip_prefix("--no-").is_some_and(|rest| flag.strip_prefix("--") == Some(rest))
        };
        if self.flags.iter().any(|(name, _)| taken_back(name)) {
            presence.min(Presence::Maybe)
        } else {
            presence
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.program)?;
        self.args.iter().try_for_each(|arg| write!(f, " {}", arg.word))
    }
}
