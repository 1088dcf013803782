//! What a call would lose for good: files that git cannot give back, no build makes again, and the session did not create.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::{Action, Actions, FilePath};

/// Knows the files that calls of the current session have created.
pub trait Created: fmt::Debug {
    /// Asked with a real path, and only about a file whose deletion would otherwise be a loss.
    fn contains(&self, file: &Path) -> bool;
}

impl Created for BTreeSet<PathBuf> {
    fn contains(&self, file: &Path) -> bool {
        Self::contains(self, file)
    }
}

/// What one action would lose.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loss {
    pub(crate) files: Vec<(FilePath, Why)>,
    /// The action may lose more than its files.
    pub is_unsure: bool,
}

/// Why git cannot give a file back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Why {
    Changed,
    Untracked,
    Ignored,
    /// The file is one of git's own objects.
    History,
    /// The file may change before it is deleted, or the disk was not looked at.
    Assumed,
}

impl Loss {
    pub(crate) const UNSURE: Self = Self { files: Vec::new(), is_unsure: true };

    pub fn files(&self) -> impl Iterator<Item = &FilePath> {
        self.files.iter().map(|(file, _)| file)
    }

    pub fn is_nothing(&self) -> bool {
        self.files.is_empty() && !self.is_unsure
    }
}

/// The work that a git command throws away, for a command whose arguments tell.
#[derive(Clone, Debug, PartialEq)]
pub struct Discard {
    pub(crate) target: Discarded,
    /// Set by [`Actions::look_up_losses`].
    pub loss: Option<Loss>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Discarded {
    /// The changes to the tracked files at or below these paths that are not staged.
    Unstaged(Vec<FilePath>),
    /// The staged changes too.
    Uncommitted(Vec<FilePath>),
    /// Among the files that the command deletes, those that the checkout at this root does not track.
    Untracked(PathBuf),
    /// A worktree that the same line has made, which therefore holds no earlier work.
    OwnWorktree,
}

/// How much a whole call would lose, of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    pub changed: usize,
    pub untracked: usize,
    pub ignored: usize,
    pub repositories: usize,
    /// The call may lose more than was counted.
    pub is_unsure: bool,
}

impl Losses {
    pub fn is_empty(&self) -> bool {
        self.changed + self.untracked + self.ignored + self.repositories == 0
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            (self.changed, "file with uncommitted changes", "files with uncommitted changes"),
            (self.untracked, "untracked file", "untracked files"),
            (self.ignored, "ignored file", "ignored files"),
            (self.repositories, "repository's history", "repositories' histories"),
        ];
        let parts: Vec<String> = (kinds.into_iter().filter(|(count, ..)| *count > 0))
            .map(|(count, one, many)| format!("{count} {}", if count == 1 { one } else { many }))
            .collect();
        match parts.split_last() {
            None => f.write_str("nothing"),
            Some((only, [])) => f.write_str(only),
            Some((last, others)) => write!(f, "{} and {last}", others.join(", ")),
        }
    }
}

impl Actions {
    /// The losses that rules have asked about, with each file counted once.
    pub fn losses(&self) -> Losses {
        let mut losses =
            Losses { is_unsure: self.known_losses().any(|loss| loss.is_unsure), ..Losses::default() };
        let mut repositories = BTreeSet::new();
        let files = self.known_losses().flat_map(|loss| &loss.files);
        for (file, why) in files.map(|(file, why)| (&file.real, why)).collect::<BTreeMap<_, _>>() {
            match why {
                Why::Changed => losses.changed += 1,
                Why::Untracked => losses.untracked += 1,
                Why::Ignored => losses.ignored += 1,
                Why::History => _ = repositories.insert(file.split("/.git/").next()),
                Why::Assumed => losses.is_unsure = true,
            }
        }
        Losses { repositories: repositories.len(), ..losses }
    }

    /// The files behind [`Self::losses`]. A file may come more than once.
    pub fn lost_files(&self) -> impl Iterator<Item = &FilePath> {
        self.known_losses().flat_map(Loss::files)
    }

    fn known_losses(&self) -> impl Iterator<Item = &Loss> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::File(file) => file.loss.as_deref(),
            Action::Run(run) => run.discard.as_ref()?.loss.as_ref(),
            _ => None,
        })
    }
}
