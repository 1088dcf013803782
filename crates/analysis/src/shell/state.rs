//! One state that the shell may be in. A branch, or a `cd` that may fail, makes several.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::{Environment, Word};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ShellState {
    /// `None` once the text no longer tells.
    pub cwd: Option<PathBuf>,
    /// Those that the line has set. The others come from the environment.
    pub variables: BTreeMap<String, Word>,
    /// The elements of those variables that are arrays, where the text tells.
    pub arrays: BTreeMap<String, Vec<Word>>,
    /// `$0`, in a script.
    pub script: Option<String>,
    pub exported: BTreeSet<String>,
    /// Read-only: an assignment to one fails, so its value is not followed.
    pub frozen: BTreeSet<String>,
    /// `$1` and on, if known.
    pub arguments: Option<Vec<Word>>,
    /// Indexes into the definitions seen so far.
    pub functions: BTreeMap<String, usize>,
    /// `set -a`.
    pub exports_all: bool,
    /// `set -x`, which prints the words of each command.
    pub traces: bool,
    /// A file was sourced, and may have set anything.
    pub has_sourced: bool,
}

impl ShellState {
    pub fn cwd(&self) -> Option<&Path> {
        self.cwd.as_deref()
    }

    pub fn value(&self, name: &str, env: &Environment) -> Word {
        let known = match name {
            _ if self.frozen.contains(name) => None,
            "RANDOM" => Some(Word::UNCHOSEN.into()),
            "SECONDS" | "LINENO" | "PPID" | "UID" | "EUID" | "BASHPID" | "EPOCHSECONDS" => Some(Word::Number),
            "BASH_SOURCE" => self.script.as_deref().map(Word::from),
            // The shell sets these as it goes.
            _ if matches!(
                name,
                "_" | "REPLY" | "OPTARG" | "FUNCNAME" | "PIPESTATUS" | "DIRSTACK" | "GROUPS"
            ) || name.starts_with("BASH") =>
            {
                None
            }
            _ if self.variables.contains_key(name) => self.variables.get(name).cloned(),
            "PWD" => self.cwd().and_then(Path::to_str).map(Word::from),
            "HOME" => Some(env.folders.home.written().into()),
            "TMPDIR" => env.variable(name).map(Word::Text),
            _ => None,
        };
        known.unwrap_or(Word::ANY)
    }

    /// The memory that it takes, roughly.
    pub fn size(&self) -> usize {
        let words =
            self.variables.values().chain(self.arguments.iter().chain(self.arrays.values()).flatten());
        words.map(|word| word.start().len() + 128).sum::<usize>()
            + 64 * (self.exported.len() + self.functions.len())
    }

    /// The state of a program that this one starts.
    pub fn child(&self) -> Self {
        let inherited = |(name, value): (&String, &Word)| {
            (name.clone(), if self.exported.contains(name) { value.clone() } else { Word::ANY })
        };
        let variables = self.variables.iter().map(inherited).collect();
        Self {
            cwd: self.cwd.clone(),
            variables,
            exported: self.exported.clone(),
            has_sourced: self.has_sourced,
            ..Self::default()
        }
    }

    /// A state that stands for both: what differs is unknown. `None` if they differ in what they would run.
    pub fn merged(mut self, other: &Self) -> Option<Self> {
        for name in other.variables.keys() {
            // Only one branch has set it, so it may still be what the environment says.
            self.variables.entry(name.clone()).or_insert(Word::ANY);
        }
        for (name, value) in &mut self.variables {
            match other.variables.get(name) {
                Some(theirs) if theirs == value => {}
                Some(theirs) if theirs.is_numeric() && value.is_numeric() => *value = Word::Number,
                _ => *value = Word::ANY,
            }
        }
        self.arrays.retain(|name, elements| other.arrays.get(name) == Some(elements));
        self.cwd = self.cwd.filter(|cwd| Some(cwd) == other.cwd.as_ref());
        self.arguments = self.arguments.filter(|arguments| Some(arguments) == other.arguments.as_ref());
        self.exported.extend(other.exported.iter().cloned());
        self.frozen.extend(other.frozen.iter().cloned());
        self.exports_all |= other.exports_all;
        self.traces |= other.traces;
        self.has_sourced |= other.has_sourced;
        (self.functions == other.functions).then_some(self)
    }
}
