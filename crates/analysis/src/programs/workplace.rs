//! Programs that use the folder they run in, though no operand says so.

use std::path::Path;

use super::row::Row;
use super::{Invocation, table};
use crate::{Access, Action, ArgKind, FileUse, Folders, Word};

const GIT_WRITERS: &str = "add stage commit mv rm reset revert cherry-pick merge stash switch checkout restore rebase pull \
    apply am init bisect worktree submodule branch tag notes clean";

/// Leave to list a folder is enough to enter it, and must not be enough for `cd ~/other && make` or `git -C ~/other show`.
pub(super) fn note(it: &mut Invocation, row: &Row) {
    let Folders { is_cwd_chosen, is_project_unsure, .. } = it.env.folders;
    let start = if is_cwd_chosen { it.env.project() } else { it.env.cwd() };
    let Some(cwd) = it.state.cwd().filter(|cwd| *cwd != start || is_project_unsure) else { return };
    let repository = |folder: &Path| it.env.fs.work_tree(it.env.resolve(folder).real.as_ref());
    let (access, folder) = match row {
        _ if table::is_toolchain(row) || row.is_named("terraform") => (Access::Write, cwd.to_owned()),
        // `python manage.py test` runs whichever project it is in. A shell's text and inline code speak for themselves.
        _ if it.parsed.has_code() => return,
        _ if table::is_interpreter(row) && !row.is_named("sh") && repository(cwd).is_some() => {
            (Access::Write, cwd.to_owned())
        }
        // From any of its folders git reaches the whole repository.
        _ if row.is_named("git") => match repository(cwd) {
            Some(top)
                if Some(&top) == repository(start).as_ref() && !(is_project_unsure && git_writes(it)) =>
            {
                return;
            }
            top => (if git_writes(it) { Access::Write } else { Access::Read }, top.unwrap_or(cwd.to_owned())),
        },
        _ => return,
    };
    // Not the folder itself, which a rule would take for its removal.
    let anything = it.env.resolve(&folder.join("*"));
    if is_project_unsure || !Path::new(&anything.real).starts_with(&it.env.folders.project.real) {
        let file = FileUse::new(access, Some(anything));
        it.shell.recorder.push(Action::File(file), None);
    }
}

fn git_writes(it: &Invocation) -> bool {
    let operands =
        it.parsed.args.iter().filter(|arg| matches!(arg.kind, ArgKind::Operand | ArgKind::Doubtful));
    let mut words = operands.map(|arg| &arg.word);
    let (verb, next) = (words.next().map_or("", Word::start), words.next());
    let only_lists = match verb {
        "branch" | "tag" => next.is_none() || it.parsed.has("-l|--contains|--merged|--no-merged|--points-at"),
        "stash" | "worktree" | "submodule" | "notes" => {
            next.is_some_and(|word| ["list", "show", "status"].iter().any(|listing| word.is(listing)))
        }
        _ => false,
    };
    !only_lists && GIT_WRITERS.split_whitespace().any(|writer| writer == verb)
}
