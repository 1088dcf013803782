//! One program with its arguments, sorted into options and operands.

use std::fmt;
use std::path::PathBuf;

use crate::{Discard, FilePath, Push, Word};

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// As written: `git`, `/bin/rm`, `./build.sh`.
    pub program: String,
    /// The file that a program written with a slash names.
    pub file: Option<FilePath>,
    /// For a wrapper, these go on into the arguments of what it runs.
    pub args: Vec<Arg>,
    /// For a wrapper, the index in `args` of the program that it runs; for a build tool with several targets, of the last.
    pub wraps_at: Option<usize>,
    /// Each option given, under all its spellings.
    pub flags: Vec<(String, Presence)>,
    /// Long options that the program may take as short for others.
    pub abbreviations: Vec<(String, Presence)>,
    /// A word that only the run will tell may be one more option.
    pub open: bool,
    /// Operands that mean the same to the program, with `|` between them: `install|i`.
    pub synonyms: Vec<String>,
    /// From this operand on, any may be the one that a rule names: `make clean install`.
    pub unordered_from: Option<usize>,
    /// For an HTTP client: its method, if all of the request is in the text.
    pub method: Option<String>,
    pub push: Option<Box<Push>>,
    /// For `git push`, and a `gh pr` that writes: the repositories that it may go to. Empty if they are not sure.
    pub repositories: Vec<String>,
    /// The program table has no row for it, or none that knows its subcommands.
    pub is_generic: bool,
    pub script: Option<Script>,
    /// For a git command that throws work away: which work, if its arguments tell.
    pub discard: Option<Box<Discard>>,
    /// Whether it is handed code, SQL or a command for somewhere else, that is in no file.
    pub inline: Presence,
    /// Its standard input is piped or redirected.
    pub has_input: bool,
    /// In a sandbox it does nothing that editing the project and building it could not, though it is an install or
    /// changes git's settings.
    pub is_harmless_if_confined: bool,
}

/// The file that holds the code which a program runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Script {
    /// Absolute, and not resolved. `None` if only the run will tell.
    pub file: Option<PathBuf>,
    /// The index of the argument that names it, if one does.
    pub named_at: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Arg {
    pub word: Word,
    pub kind: ArgKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgKind {
    Operand,
    /// An option that the program's row names, or the value of one.
    Option,
    /// An option that it does not name.
    UnknownOption,
    /// An operand, unless it is the value of the unknown option before it.
    Doubtful,
}

/// How sure it is that an option was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    No,
    Maybe,
    /// By convention: the `-f` in `-fv`, for a program without a row.
    Likely,
    Yes,
}

impl Arg {
    /// It is more than one word, or only the run will tell.
    pub fn looks_like_code(&self) -> bool {
        self.word.text().is_none_or(|text| text.contains([' ', '\n', '(', ';']))
    }
}

impl Run {
    /// The words that are operands, or may be.
    pub fn operands(&self) -> impl Iterator<Item = &Word> {
        let is_operand = |arg: &&Arg| matches!(arg.kind, ArgKind::Operand | ArgKind::Doubtful);
        self.args.iter().filter(is_operand).map(|arg| &arg.word)
    }

    /// The program without its folder.
    pub fn name(&self) -> &str {
        // Asked for each rule, and `rsplit` is slow to start.
        &self.program[self.program.bytes().rposition(|byte| byte == b'/').map_or(0, |at| at + 1)..]
    }

    /// Whether the program is found on the `PATH`, or is named in one of the folders that only the system can write.
    pub fn is_system_program(&self) -> bool {
        is_system_program(&self.program)
    }

    /// `python3` and `python`, for `python3.12`.
    pub fn unversioned_names(&self) -> impl Iterator<Item = &str> {
        let name = self.name();
        let version = name.bytes().rev().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
        let stem = &name[..name.len() - version];
        [&name[..name.bytes().position(|byte| byte == b'.').unwrap_or(name.len())], stem]
            .into_iter()
            .filter(move |other| !self.is_generic && *other != name)
    }

    pub fn means_the_same(&self, one: &str, other: &str) -> bool {
        let has_both =
            |group: &String| [one, other].iter().all(|word| group.split('|').any(|own| own == *word));
        one == other || self.synonyms.iter().any(has_both)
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

pub(crate) fn is_system_program(program: &str) -> bool {
    ["", "/bin/", "/usr/bin/"].contains(&program.trim_end_matches(|c| c != '/'))
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.program)?;
        self.args.iter().try_for_each(|arg| write!(f, " {}", arg.word))
    }
}
