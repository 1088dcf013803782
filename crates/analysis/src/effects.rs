//! What a call may do to the disk, as a whole.

use askgate_common::text::is_among;

use crate::{Access, Action, Actions, FilePath, Run, Word, is_utility};

/// They write nothing themselves, and the command that they run is an action of its own.
const WRAPPERS: &str = "env genv gtime gtimeout gxargs ionice nice rtk stdbuf time timeout xargs";
const GIT_READS: &str = "annotate blame cat-file check-attr check-ignore cherry count-objects describe diff diff-files \
    diff-index diff-tree for-each-ref grep log ls-files ls-remote ls-tree merge-base name-rev range-diff rev-list \
    rev-parse shortlog show show-branch show-ref status version whatchanged";
/// They change the index or the refs, and no file that is not among their operands.
const GIT_RECORDS: &str = "add branch fetch mv remote rm stage tag";

/// What an action may write, beyond the files that are actions of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unseen {
    Nothing,
    Repository,
    AnyFile,
}

impl Action {
    pub(crate) fn writes_unseen(&self) -> Unseen {
        match self {
            Self::Run(run) => of_program(run),
            // Such a variable changes which code a program runs, or which repository git works on.
            Self::Env(setting)
                if !setting.is_vetted || setting.name == "PATH" || setting.name.starts_with("GIT_") =>
            {
                Unseen::AnyFile
            }
            Self::Unknown(_) => Unseen::AnyFile,
            Self::File(_) | Self::Host(_) | Self::Sql(_) | Self::Env(_) | Self::Print(_) => Unseen::Nothing,
        }
    }

    pub(crate) fn may_write(&self) -> bool {
        matches!(self, Self::File(file) if file.access.is_write()) || self.writes_unseen() != Unseen::Nothing
    }
}

fn of_program(run: &Run) -> Unseen {
    let operands: Vec<&str> = run.operands().map(Word::start).collect();
    match (run.name(), operands.as_slice()) {
        _ if !run.is_system_program() => Unseen::AnyFile,
        ("source" | ".", _) => Unseen::AnyFile,
        ("git", [] | ["branch" | "remote" | "tag"] | ["stash" | "worktree", "list" | "show", ..]) => {
            Unseen::Nothing
        }
        ("git", [verb, ..]) if is_among(GIT_READS, verb) => Unseen::Nothing,
        ("git", [verb, ..]) if is_among(GIT_RECORDS, verb) => Unseen::Repository,
        (
            "gh",
            ["issue" | "pr" | "release" | "repo" | "run", "checks" | "diff" | "list" | "status" | "view", ..],
        ) => Unseen::Nothing,
        (name, _) if is_utility(name) || is_among(WRAPPERS, name) => Unseen::Nothing,
        _ => Unseen::AnyFile,
    }
}

impl Actions {
    /// False only if the actions surely change no file and no ref of git's.
    pub fn may_write(&self) -> bool {
        self.steps.iter().any(|step| step.action.may_write())
    }

    /// The paths that the call plainly overwrites, deletes or moves away, with all that it reaches below them.
    pub fn destroyed(&self) -> impl Iterator<Item = (Access, &FilePath)> {
        let files = self.steps.iter().filter_map(|step| match &step.action {
            Action::File(file)
                if matches!(file.access, Access::Overwrite | Access::Delete | Access::Move) =>
            {
                Some(file).filter(|file| !file.is_remote)
            }
            _ => None,
        });
        files.flat_map(|file| file.reached().map(|path| (file.access, path)))
    }
}
