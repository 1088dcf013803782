//! Programs that make files from files: which they make, and from what.

use std::path::Path;

use super::Invocation;
use super::row::Role;
use crate::budget::limit;
use crate::recorder::{Usage, absolute};
use crate::walk::{self, Filter, Links};
use crate::{Below, FilePath, Word};

pub(super) fn cp(it: &mut Invocation) -> Word {
    if it.parsed.has("-l|-s") {
        return ln(it);
    }
    let links = if it.parsed.has("-L") { Links::Followed } else { Links::Opened };
    let recursion = it.parsed.has("-r|-R|-a").then_some(Filter::All(links));
    transfer(it, Role::Read, recursion.as_ref())
}

pub(super) fn mv(it: &mut Invocation) -> Word {
    transfer(it, Role::Move, Some(&Filter::All(Links::Opened)))
}

/// Whatever a link leads to can be read and written through it.
pub(super) fn ln(it: &mut Invocation) -> Word {
    if it.parsed.operands.len() == 1 && !it.parsed.has("-t") {
        it.parsed.operands.push(".".into());
    }
    transfer(it, Role::Edit, Some(&Filter::All(Links::Opened)))
}

pub(super) fn dd(it: &mut Invocation) -> Word {
    for word in it.parsed.operands.clone() {
        match word.start().split_once('=') {
            Some(("if", _)) if !word.splits() => it.apply(Role::Read, &word.after(3), None),
            Some(("of", _)) if !word.splits() => it.apply(Role::Write, &word.after(3), None),
            Some(_) if !word.splits() => {}
            _ => it.apply(Role::Edit, &Word::ANY, None),
        }
    }
    Word::ANY
}

fn transfer(it: &mut Invocation, source_role: Role, recursion: Option<&Filter>) -> Word {
    let mut sources = it.parsed.operands.clone();
    let named = it.parsed.values_of("-t").last().cloned();
    let Some(target) = named.clone().or_else(|| sources.pop()) else { return Word::ANY };
    let disk = &it.env.fs;
    let path = it.path(&target);
    let is_written =
        path.as_ref().is_some_and(|path| it.shell.recorder.changes.touches(&disk.resolve(path).real));
    let is_folder = match path.as_deref().and_then(|path| disk.is_folder(path)) {
        _ if it.parsed.has("-T") => Some(false),
        _ if named.is_some() || sources.len() > 1 => Some(true),
        // `ln -n` replaces a link to a folder, and `mv a b/` may make `b`.
        Some(is_folder)
            if !is_written && !it.parsed.has("-n|-h") && (is_folder || !target.start().ends_with('/')) =>
        {
            Some(is_folder)
        }
        _ => None,
    };

    for source in &sources {
        let inside = match (source.text(), target.text()) {
            (Some(source), Some(folder)) => {
                let name = if it.parsed.has("--parents") {
                    source
                } else {
                    source.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
                };
                Word::Text(format!("{folder}/{name}"))
            }
            _ => Word::ANY,
        };
        let made =
            [(is_folder != Some(false)).then_some(inside), (is_folder != Some(true)).then(|| target.clone())];
        for made in made.into_iter().flatten() {
            let source = if it.parsed.has("-s") && !it.parsed.has("--relative") {
                seen_from(&made, source)
            } else {
                source.clone()
            };
            make(it, &source, &made, recursion);
            it.apply(source_role, &source, recursion);
            if source_role == Role::Move {
                note_move(it, &source, &made, &target);
            }
        }
    }
    if sources.is_empty() {
        it.apply(source_role, &target, None);
    }
    Word::ANY
}

/// Notes where a file goes, so that deleting it there counts as deleting it here.
fn note_move(it: &mut Invocation, source: &Word, made: &Word, target: &Word) {
    if target.is("/dev/null") {
        return it.apply(Role::GuessRemove, source, Some(&Filter::All(Links::Itself)));
    }
    let real = |word: &Word| it.path(word).map(|path| it.env.fs.resolve_entry(&path).real);
    match (real(source), real(made)) {
        (Some(from), Some(to)) => it.shell.recorder.changes.note_move(from, to),
        _ => it.shell.recorder.changes.has_unknown_move = true,
    }
}

/// A symlink's relative target starts at the link's own folder.
fn seen_from(link: &Word, target: &Word) -> Word {
    let joined = link
        .text()
        .zip(target.text())
        .and_then(|(link, target)| Some(Path::new(link).parent()?.join(target)));
    joined.map_or(Word::ANY, |path| Word::from(&*path))
}

/// Records the write of `made`, and of each file that a folder brings with it.
fn make(it: &mut Invocation, source: &Word, made: &Word, recursion: Option<&Filter>) {
    let (disk, cwd) = (&it.env.fs, it.state.cwd());
    let place = |word: &Word| absolute(word.text()?, cwd);
    let (Some(from), Some(to), Some(filter)) = (place(source), place(made), recursion) else {
        return it.shell.recorder.file(Usage::REPLACE, made, cwd, it.step);
    };
    let from = disk.resolve(&from);
    let found = walk::below(&mut it.shell.recorder, &from, source.start(), cwd, filter, false);
    let is_link = |file: &FilePath| {
        !file.aliases.is_empty() && disk.resolve_entry(file.written().as_ref()).real != file.real
    };
    if it.parsed.has("-s")
        || is_link(&from)
        || it.shell.recorder.changes.made_links.iter().any(|link| Path::new(link).starts_with(&from.real))
        || matches!(&found, Below::Files(files) if files.iter().any(is_link))
    {
        it.shell.recorder.changes.made_links.push(disk.resolve_entry(&to).real);
    }
    let below = match found {
        Below::Files(files) => {
            let relative = files.iter().filter_map(|file| {
                file.spellings().find_map(|spelling| {
                    from.spellings().find_map(|root| Path::new(spelling).strip_prefix(root).ok())
                })
            });
            // Below what is not there yet, there is no symlink to follow.
            let (target, is_new) = (disk.resolve(&to), disk.kind(&to).is_none());
            let budget = &it.shell.recorder.budget;
            let placed = relative.map(|relative| {
                let file = if is_new {
                    target.join(&relative.to_string_lossy())
                } else {
                    it.env.resolve(&to.join(relative))
                };
                budget.spend(file.size(), limit::FILES).map(|()| file)
            });
            placed.collect::<Result<_, _>>().map_or(Below::Unknown, Below::Files)
        }
        other => other,
    };
    it.shell.recorder.record(Usage::REPLACE, Some(disk.resolve(&to)), below, it.step);
}

/// The first operand is the mode or owner, unless that came as `-x`, as `-022` or by `--reference`.
pub(super) fn chmod(it: &mut Invocation) -> Word {
    let is_mode_option = |word: &Word| {
        word.start()
            .strip_prefix('-')
            .is_some_and(|letters| !letters.starts_with('-') && letters.contains(|c| !"RHLPcfhv".contains(c)))
    };
    let has_mode_option = it.parsed.has("--reference") || it.words.iter().any(is_mode_option);
    let recursion = it.parsed.has("-R").then_some(Filter::All(Links::Itself));
    let operands = it.parsed.operands.clone();
    let is_mode = operands.first().is_some_and(|first| !has_mode_option && !first.splits());
    operands
        .iter()
        .skip(usize::from(is_mode))
        .for_each(|file| it.apply(Role::Touch, file, recursion.as_ref()));
    Word::ANY
}

/// What an archive holds is not in the text.
pub(super) fn tar(it: &mut Invocation) -> Word {
    // The first word may be options without their dash.
    let old_style =
        it.words.get(1).map(Word::start).filter(|first| !first.starts_with('-')).unwrap_or_default();
    let archive = if old_style.contains('f') { it.words.get(2) } else { it.parsed.values_of("-f").last() };
    if archive
        .is_some_and(|archive| archive.start().split('/').next().is_some_and(|first| first.contains(':')))
    {
        it.unknown("may take its archive from another machine");
    }
    if it.parsed.has("-x") || old_style.contains(['x', 'I', 'F', 'T', 'C']) {
        it.apply(Role::Write, &Word::ANY, None);
    } else if it.parsed.has("-c|-r|-u|--create|--append|--update") || old_style.contains(['c', 'r', 'u']) {
        let mut operands = it.parsed.operands.clone().into_iter().skip(usize::from(!old_style.is_empty()));
        let archive =
            if old_style.contains('f') { operands.next() } else { it.parsed.values_of("-f").last().cloned() };
        archive.iter().for_each(|archive| it.apply(Role::Write, archive, None));
        operands.for_each(|member| it.apply(Role::Read, &member, None));
    }
    Word::ANY
}
