//! The shape of a row in the program table.

use super::Invocation;
use crate::Word;

/// What a program does with its arguments.
pub(super) struct Row {
    /// Separated by spaces.
    pub names: &'static str,
    /// For each role, the options that have it, separated by spaces, with `|` between spellings of one.
    /// An option that is not listed is taken to have no value.
    pub options: &'static [(Role, &'static str)],
    /// The role of each operand in turn; the last holds for all the rest.
    pub operands: &'static [Role],
    pub style: Style,
    /// The options that make it enter folders, or [`ALWAYS`].
    pub recursive: &'static str,
    /// The options with which it shows nothing of the files that it reads, or [`ALWAYS`].
    pub silent: &'static str,
    /// With no operand it works on the current folder.
    pub defaults_to_cwd: bool,
    pub subcommands: &'static [Row],
    /// Its options may follow a subcommand too.
    pub shares_options: bool,
    /// Subcommands that have several names, separated by spaces, with `|` between the names of one.
    pub synonyms: &'static str,
    /// The row does not know all its subcommands or tasks, so rules on those of unknown programs hold for it.
    pub is_open_ended: bool,
    /// What the roles cannot say. Returns what the program prints, where that is known.
    pub handler: Option<fn(&mut Invocation) -> Word>,
}

pub(super) const ALWAYS: &str = "always";

/// The row of a program that the table does not list.
pub(super) const GENERIC: Row = Row {
    names: "",
    options: &[],
    operands: &[Role::Guess],
    style: Style::Gnu,
    recursive: "",
    silent: "",
    defaults_to_cwd: false,
    subcommands: &[],
    shares_options: true,
    synonyms: "",
    is_open_ended: false,
    handler: None,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// Letters bundle, long options abbreviate, and options may follow operands.
    Gnu,
    /// The same, but the first operand ends the options.
    Ordered,
    /// Every option is a whole word, even behind one dash.
    Words,
}

/// What an option's value, or an operand, is to the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// An option without a value, or with one only when attached by `=`.
    Flag,
    /// An option whose value, if any, is the rest of its word: `sed -i.bak`.
    Attached,
    Text,
    /// Two values: `jq --arg NAME VALUE`.
    TwoTexts,
    /// Two values: `jq --rawfile NAME FILE`.
    TextAndFile,
    /// A search pattern or a filter. Given by an option, it is not an operand too.
    Pattern,
    /// A file of them.
    PatternFile,
    /// A revision or a path, which git tells apart by itself.
    Revision,
    List,
    Read,
    Write,
    /// Written without losing what it holds: `touch`, `mkdir`.
    Touch,
    /// A folder that it empties, and then writes to.
    Emptied,
    /// Read and written.
    Edit,
    /// Deleted: a symlink itself, and not its target.
    Remove,
    /// The same for a folder in which the program picks the files to delete. It needs no allow of its own.
    GuessRemove,
    /// Read, and taken from its place.
    Move,
    /// Perhaps a path, and perhaps written.
    Guess,
    /// Perhaps a path, and only read.
    GuessRead,
    /// The script that an interpreter runs. If an option gives the code, no operand is one.
    Source,
    /// The folder to work in.
    Folder,
    Url,
    /// Text, or `@FILE` to send.
    Data,
    /// A shell line that it runs.
    Script,
    /// A shell line that it has run somewhere else.
    RemoteScript,
    /// Statements for a database.
    Sql,
    /// A file of them.
    SqlFile,
    /// `NAME=value` for what it runs.
    Assign,
    /// A variable that it removes for what it runs.
    Unset,
    /// The rest of the words are a command that it runs.
    Command,
    /// An option whose value, with the rest, is such a command: `python -m`.
    Module,
    /// An option whose value is source code, and which ends the options: `python -c`.
    Code,
    /// A version of Python, or else a program to run as Python.
    Interpreter,
    /// `git -c`: opaque, but for a few keys.
    GitSetting,
    /// An option with a value that can make it run, read or write anything.
    Opaque,
    /// The same without a value.
    OpaqueFlag,
}

impl Role {
    pub fn values(self) -> usize {
        match self {
            Self::Flag | Self::Attached | Self::OpaqueFlag => 0,
            Self::TwoTexts | Self::TextAndFile => 2,
            _ => 1,
        }
    }

    /// Whether an option that slips in unseen could do harm.
    pub fn is_potent(self) -> bool {
        matches!(
            self,
            Self::Write
                | Self::Emptied
                | Self::Interpreter
                | Self::Edit
                | Self::Script
                | Self::Module
                | Self::Code
                | Self::GitSetting
                | Self::Opaque
                | Self::OpaqueFlag
        )
    }
}

impl Row {
    pub fn is_named(&self, name: &str) -> bool {
        self.names.as_bytes().split(|byte| *byte == b' ').any(|own| own == name.as_bytes())
    }
}
