//! Programs that find the files to change by themselves, in a folder or from a pattern of their own.

use askgate_common::glob;

use super::row::Role;
use super::{Invocation, git};
use crate::fs::IgnoreFiles;
use crate::walk::{Filter, Links, Ripgrep};
use crate::{Presence, Word};

const PYTHON: &str = "*.{py,pyi,ipynb}";
const SCRIPTS: &str = "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}";
const WEB: &str =
    "*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte,json,jsonc,md,mdx,yml,yaml,css,scss,less,html}";

pub(super) fn formatter(it: &mut Invocation) -> Word {
    let parsed = &it.parsed;
    let only_checks = parsed.has("-c|--check|--check-only|--diff");
    let formats = parsed.operands.first().is_some_and(|verb| verb.is("format"));
    let (names, writes) = match it.words[0].start().rsplit('/').next().unwrap_or_default() {
        "black" | "isort" => (PYTHON, !only_checks),
        "ruff" => (PYTHON, formats && !only_checks || parsed.has("--fix|--fix-only")),
        "gofmt" | "goimports" | "gofumpt" => ("*.go", parsed.has("-w")),
        "eslint" => (SCRIPTS, parsed.has("--fix")),
        "prettier" | "biome" => (WEB, parsed.has("-w|--write|--fix")),
        _ => return Word::ANY,
    };
    let places = parsed.operands.iter().zip(parsed.roles()).filter(|(_, role)| *role == Role::Edit);
    let places = or_current_folder(places.map(|(place, _)| place.clone()).collect());
    places
        .iter()
        .filter(|_| writes)
        .for_each(|place| change_below(it, Role::Guess, place, names, IgnoreFiles::Git));
    Word::ANY
}

/// `git rm`, `restore` and `checkout`, which leave the files alone when told to change only the index.
pub(super) fn pathspecs(it: &mut Invocation) -> Word {
    if it.parsed.row.is_named("checkout") {
        it.imply(&["--worktree"], checks_out_files(it));
    } else if it.parsed.row.is_named("restore") && !surely_has(it, "--staged") {
        it.imply(&["-W", "--worktree"], Presence::Yes);
    }
    if !surely_has(it, "--cached|--staged") || it.parsed.has("--worktree") {
        (it.parsed.operands.clone().iter().filter(|word| !word.is_commit()))
            .for_each(|pathspec| change(it, Role::Guess, pathspec, IgnoreFiles::Git));
    }
    Word::ANY
}

/// Whether `git checkout` overwrites files, as `git restore` does, and does not switch branches.
fn checks_out_files(it: &Invocation) -> Presence {
    let operands = &it.parsed.operands;
    let is_file = |word: &Word| {
        word.start().contains(['*', '?', '[', ':'])
            || it.path(word).is_some_and(|path| it.env.fs.kind(&path).is_some())
    };
    let has_paths =
        it.words.iter().rev().skip(1).any(|word| word.is("--")) || it.parsed.has("-p|--ours|--theirs");
    match operands.as_slice() {
        _ if has_paths || operands.len() > 1 => Presence::Yes,
        [] => Presence::No,
        [_] if it.parsed.has("-b|-B|--detach|--orphan|-t") => Presence::No,
        [word] if is_file(word) => Presence::Yes,
        [word] if word.is_commit() || word.text().is_some() && it.env.fs.is_visible() => Presence::No,
        _ => Presence::Maybe,
    }
}

/// `git add` copies the files that git does not ignore to where a push will find them.
pub(super) fn add(it: &mut Invocation) -> Word {
    if surely_has(it, "--dry-run|--update") {
        return Word::ANY;
    }
    let ignored = if it.parsed.has("-f") { IgnoreFiles::None } else { IgnoreFiles::Git };
    let top = git::toplevel(it).unwrap_or_else(|| ".".into());
    let everything =
        (it.parsed.operands.is_empty() && it.parsed.has("-A|--no-ignore-removal")).then_some(":/");
    let pathspecs: Vec<String> =
        it.parsed.operands.iter().filter_map(Word::text).chain(everything).map(str::to_owned).collect();
    for pathspec in pathspecs {
        // After a colon come words that change where it starts and how it matches. A glob would undo an ignore.
        let (folder, mut found) =
            files_below(if pathspec.starts_with(':') { &top } else { &pathspec }, "", ignored);
        found.globs.retain(|glob| glob.starts_with('!'));
        it.apply(Role::GuessRead, &folder, Some(&Filter::Ripgrep(found)));
    }
    Word::ANY
}

/// Which files git tracks is not looked up here, so `git clean` may remove any.
pub(super) fn clean(it: &mut Invocation) -> Word {
    let ignored = if it.parsed.has("-x|-X") || it.parsed.open { IgnoreFiles::None } else { IgnoreFiles::Git };
    if !surely_has(it, "--dry-run") {
        or_current_folder(it.parsed.operands.clone())
            .iter()
            .for_each(|place| change(it, Role::GuessRemove, place, ignored));
    }
    Word::ANY
}

fn or_current_folder(places: Vec<Word>) -> Vec<Word> {
    if places.is_empty() { vec![".".into()] } else { places }
}

/// git lets a later `--no-…` take an option back.
fn surely_has(it: &Invocation, options: &str) -> bool {
    let may_be_undone = it.parsed.open || it.parsed.flags.iter().any(|(flag, _)| flag.starts_with("--no-"));
    it.parsed.has(options) && !may_be_undone
}

fn change(it: &mut Invocation, role: Role, pathspec: &Word, ignored: IgnoreFiles) {
    // After a colon come words that change where it starts and how it matches.
    let pathspec = if pathspec.start().starts_with(':') { const { &Word::ANY } } else { pathspec };
    it.apply(role, pathspec, None);
    change_below(it, role, pathspec, "", ignored);
}

/// Notes that the files in a folder may change, as far as `names`, unless empty, matches them. A pattern stands
/// for its fixed folder and its ending.
fn change_below(it: &mut Invocation, role: Role, place: &Word, names: &str, ignored: IgnoreFiles) {
    if let Some((folder, mut found)) = place.text().map(|text| files_below(text, names, ignored)) {
        found.globs.push("!node_modules".into());
        it.apply(role, &folder, Some(&Filter::Ripgrep(found)));
    }
}

fn files_below(text: &str, names: &str, ignored: IgnoreFiles) -> (Word, Ripgrep) {
    let (folder, names) = match text.find(glob::is_special).zip(text.rfind(glob::is_special)) {
        Some((first, last)) => {
            let ending = text[last + 1..].rsplit('/').next().filter(|ending| !ending.is_empty());
            let folder = text[..first].rfind('/').map_or(".", |slash| &text[..=slash]);
            (folder, ending.map_or(names.to_owned(), |ending| format!("*{ending}")))
        }
        None => (text, names.to_owned()),
    };
    let globs = [&names, "!.git"].into_iter().filter(|glob| !glob.is_empty());
    let globs = globs.map(str::to_owned).collect();
    (folder.into(), Ripgrep { hidden: true, ignored, globs, types: Vec::new(), links: Links::Itself })
}
