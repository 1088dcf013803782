//! What git's commands throw away, and the programs that delete files which are not their operands.

use super::row::Role;
use super::{Invocation, git};
use crate::fs::FileKind;
use crate::loss::{Discard, Discarded};
use crate::walk::{Filter, Links};
use crate::{FilePath, Word};

pub(super) fn note(it: &mut Invocation, program: &str) {
    match program {
        "git" if !it.parsed.open => {
            if let Some(target) = discarded(it) {
                it.amend(|run| run.discard = Some(Box::new(Discard { target, loss: None })));
            }
        }
        "rsync" => mirror(it),
        _ => {}
    }
}

/// `None` unless the arguments show all that the command throws away.
fn discarded(it: &Invocation) -> Option<Discarded> {
    let (parsed, operands) = (&it.parsed, it.parsed.operands.as_slice());
    // Every one of these commands has `-q`, and `git rm` has `-r`, though their rows need not say so.
    let only_has = |known: &str| {
        let known = known.split(' ').chain(["-C", "-q", "--quiet"]);
        // A bundle such as `-fd` is listed letter by letter too.
        let is_bundle = |flag: &str| flag.len() > 2 && !flag.starts_with("--");
        parsed.flags.iter().all(|(flag, _)| is_bundle(flag) || known.clone().any(|name| name == flag))
    };
    let everything = || Some(Discarded::Uncommitted(vec![it.env.resolve(git::toplevel(it)?.as_ref())]));
    match parsed.row.names {
        "reset" if parsed.has("--hard") && only_has("--hard") => {
            everything().filter(|_| operands.is_empty() || operands == ["HEAD".into()])
        }
        "checkout" if only_has("-f --force") => {
            let after_dashes = it.words.iter().rev().position(|word| word.is("--"));
            match (after_dashes, operands) {
                (None, []) if parsed.has("-f") => everything(),
                // The operand may be a branch as well as a file, and switching by force discards every change.
                (None, _) if parsed.has("-f") => None,
                (None, _) if paths(it, operands.get(..1)?).is_some() => restored(it, None, operands, false),
                (None, [revision, files @ ..]) => restored(it, Some(revision), files, true),
                (Some(count), _) => match operands.split_at(operands.len().checked_sub(count)?) {
                    ([], files) => restored(it, None, files, false),
                    ([revision], files) => restored(it, Some(revision), files, true),
                    _ => None,
                },
                (None, []) => None,
            }
        }
        "restore" if only_has("-S --staged -W --worktree -s --source") => {
            restored(it, parsed.values_of("--source").last(), operands, parsed.has("--staged"))
        }
        "rm" if parsed.has("-f") && only_has("-f --force -r --cached") => {
            paths(it, operands).map(Discarded::Uncommitted)
        }
        "clean"
            if only_has("-f --force -d -x -X") && (operands.is_empty() || paths(it, operands).is_some()) =>
        {
            git::toplevel(it).map(|root| Discarded::Untracked(root.into()))
        }
        _ => None,
    }
}

/// What is thrown away when files are set to their content in a revision, or else in the index.
fn restored(it: &Invocation, revision: Option<&Word>, files: &[Word], with_index: bool) -> Option<Discarded> {
    let paths = paths(it, files)?;
    let has_folder = paths.iter().any(|path| it.env.fs.kind(path.real.as_ref()) == Some(FileKind::Folder));
    match revision {
        None if !with_index => Some(Discarded::Unstaged(paths)),
        // Another commit may have a file where the folder now has an untracked one.
        Some(revision) if has_folder && !revision.is("HEAD") => None,
        _ => Some(Discarded::Uncommitted(paths)),
    }
}

/// The paths, if there are any and each is the plain name of something that exists.
fn paths(it: &Invocation, pathspecs: &[Word]) -> Option<Vec<FilePath>> {
    let plain = |word: &Word| {
        let is_pattern = word.start().contains(['*', '?', '[', '\\', ':']);
        let path = it.path(word).filter(|path| !is_pattern && it.env.fs.kind(path).is_some())?;
        Some(it.env.fs.resolve_entry(&path))
    };
    pathspecs.iter().map(plain).collect::<Option<Vec<_>>>().filter(|paths| !paths.is_empty())
}

/// `rsync --delete` may delete any file in the folder that it copies to.
fn mirror(it: &mut Invocation) {
    let is_deleting = |(flag, _): &(String, _)| flag == "--del" || flag.starts_with("--delete");
    if !it.parsed.flags.iter().any(is_deleting) || it.parsed.has("--dry-run|--list-only") {
        return;
    }
    let Some((target, sources)) = it.parsed.operands.split_last() else { return };
    if target.start().split('/').next().is_some_and(|first| first.contains(':')) {
        return;
    }
    let copy_of = |source: &Word| match (target.text(), source.text()) {
        // A source without a final slash is copied into the target under its own name.
        (Some(folder), Some(source)) => {
            Word::Text(format!("{folder}/{}", source.rsplit(['/', ':']).next().unwrap_or_default()))
        }
        _ => target.clone(),
    };
    for folder in sources.iter().map(copy_of).collect::<Vec<_>>() {
        if it.path(&folder).is_none_or(|path| it.env.fs.target_kind(&path) != Some(FileKind::File)) {
            it.apply(Role::GuessRemove, &folder, Some(&Filter::All(Links::Itself)));
        }
    }
}

/// `rimraf` and its kin expand a quoted glob themselves.
pub(super) fn rimraf(it: &mut Invocation) -> Word {
    for operand in it.parsed.operands.clone() {
        let is_pattern = operand.start().contains(['*', '?', '[', '{', '!']);
        it.apply(
            Role::Remove,
            if is_pattern { const { &Word::MANY } } else { &operand },
            Some(&Filter::All(Links::Itself)),
        );
    }
    Word::ANY
}
