//! Evaluates a `find` expression for one file.

use askgate_common::glob;

use crate::fs::FileKind;

/// Something that a walk comes across.
pub(crate) struct Entry<'e> {
    /// Its path as the program would print it.
    pub shown: &'e str,
    pub depth: usize,
    pub kind: FileKind,
}

/// A `find` expression, as far as it picks files by name and kind.
#[derive(Debug, PartialEq)]
pub(crate) struct Search {
    pub test: Test,
    pub max_depth: usize,
    /// With `-depth` or `-delete`, `-prune` does nothing.
    pub prunes: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    Name {
        pattern: String,
        of_path: bool,
        folds_case: bool,
    },
    Kind(char),
    Prune,
    /// The index of something that is done with the file.
    FindAction(usize),
    Unfollowed,
}

#[derive(Default)]
struct Outcome {
    may_reach: bool,
    is_pruned: bool,
}

impl Search {
    /// Whether the file may reach the action with this index, and whether `find` goes on into it.
    pub fn judge(&self, action: usize, file: &Entry) -> (bool, bool) {
        let mut outcome = Outcome::default();
        self.test.run(file, action, true, &mut outcome);
        (
            outcome.may_reach && file.depth <= self.max_depth,
            file.depth < self.max_depth && !(outcome.is_pruned && self.prunes),
        )
    }
}

impl Test {
    /// `None` if only the run will tell. `is_sure` says that this test is certain to be reached.
    fn run(&self, file: &Entry, action: usize, is_sure: bool, outcome: &mut Outcome) -> Option<bool> {
        match self {
            Self::All(tests) | Self::Any(tests) => {
                let decisive = matches!(self, Self::Any(_));
                let mut is_known = true;
                for test in tests {
                    match test.run(file, action, is_sure && is_known, outcome) {
                        Some(result) if result == decisive => return Some(decisive),
                        result => is_known &= result.is_some(),
                    }
                }
                is_known.then_some(!decisive)
            }
            Self::Not(test) => test.run(file, action, is_sure, outcome).map(|result| !result),
            Self::Name { pattern, of_path, folds_case } => {
                let text = if *of_path {
                    file.shown
                } else {
                    file.shown.trim_end_matches('/').rsplit('/').next()?
                };
                Some(if *folds_case {
                    glob::matches_shell(&pattern.to_lowercase(), &text.to_lowercase())
                } else {
                    glob::matches_shell(pattern, text)
                })
            }
            Self::Kind('f') => Some(file.kind == FileKind::File),
            Self::Kind('d') => Some(file.kind == FileKind::Folder),
            Self::Kind(_) | Self::Unfollowed => None,
            Self::Prune => {
                outcome.is_pruned |= is_sure;
                Some(true)
            }
            Self::FindAction(index) => {
                outcome.may_reach |= *index == action;
                None
            }
        }
    }
}
