//! `git worktree add` and `remove`.

use std::path::{Path, PathBuf};

use super::Invocation;
use super::row::Role;
use crate::loss::{Discard, Discarded};
use crate::walk::{Filter, Grep, Links};
use crate::{FilePath, Repository, Word};

pub(super) fn add(it: &mut Invocation) -> Word {
    // Where something exists git makes no worktree, and a later `remove` would take what was there.
    let new = it.parsed.operands.first().and_then(|name| it.path(name));
    let new = new.filter(|root| it.env.fs.kind(root).is_none() && !it.parsed.is_doubtful);
    it.shell.recorder.changes.made_worktrees.extend(new.map(|root| it.env.resolve(&root).real));
    Word::ANY
}

/// Even without `--force`, git deletes the worktree's ignored files. With it, the uncommitted changes go too.
pub(super) fn remove(it: &mut Invocation) -> Word {
    let names = it.parsed.operands.clone();
    let linked = linked(it);
    let namesakes = linked
        .iter()
        .map(|(root, _)| root)
        .filter(|root| names.iter().filter_map(Word::text).any(|end| root.ends_with(end)));
    let roots: Vec<Word> = namesakes.map(|root| root.as_path().into()).chain(names.iter().cloned()).collect();
    // The `.git` file only points at the repository, so rules on git's own files are not concerned.
    let all_but_pointer = Filter::Grep(Grep {
        include: Vec::new(),
        exclude: vec![".git".into()],
        exclude_folders: Vec::new(),
        only_included: false,
        links: Links::Itself,
    });
    for root in &roots {
        it.apply(Role::Guess, root, None);
        it.apply(Role::GuessRemove, root, Some(&all_but_pointer));
    }

    let paths: Option<Vec<_>> = roots.iter().map(|root| Some(it.env.resolve(&it.path(root)?))).collect();
    let made = &it.shell.recorder.changes.made_worktrees;
    let loses_commits = |paths: &[FilePath]| {
        let mut named =
            linked.iter().filter(|(root, _)| paths.iter().any(|path| *path == it.env.resolve(root)));
        named.any(|(_, record)| has_commits_on_no_branch(it, record))
    };
    let target =
        paths.filter(|paths| !it.parsed.open && !loses_commits(paths)).map(|paths| match paths.as_slice() {
            [root] if made.contains(&root.real) => Discarded::OwnWorktree,
            _ => Discarded::Uncommitted(paths),
        });
    it.amend(|run| run.discard = target.map(|target| Box::new(Discard { target, loss: None })));
    Word::ANY
}

/// Whether a commit was made in a worktree whose `HEAD` is detached. Only that `HEAD` may still lead to it.
fn has_commits_on_no_branch(it: &Invocation, record: &Path) -> bool {
    let read = |name: &str| it.env.fs.read(&record.join(name)).unwrap_or_default();
    let moves = read("logs/HEAD");
    let commits = ["commit", "cherry-pick", "merge", "rebase", "revert", "am"];
    !read("HEAD").starts_with("ref:") && commits.iter().any(|verb| moves.contains(&format!("\t{verb}")))
}

/// The root of each linked worktree, and git's folder for it. git finds one by the end of its path too.
fn linked(it: &Invocation) -> Vec<(PathBuf, PathBuf)> {
    let Some(repository) = it.state.cwd().and_then(|cwd| Repository::around(cwd, it.env)) else {
        return Vec::new();
    };
    let (fs, records) = (&it.env.fs, repository.common.join("worktrees"));
    let root =
        |record: &Path| Some(record.join(fs.read(&record.join("gitdir"))?.trim()).parent()?.to_owned());
    let folders = fs.read_folder(&records).map(|(name, _)| records.join(name));
    folders.filter_map(|record| Some((root(&record)?, record))).collect()
}
