//! The kinds of file use: this file, or that repository's files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use askgate_analysis::{Access, Environment, FileUse};
use askgate_common::glob;
use askgate_hosts::tools;
use askgate_policy::{Kind, OneOrMore, RuleSpec, ToolKind, below};

use super::{Breadth, Held, allow};

impl Held<'_> {
    pub(super) fn file(&self, step: usize, file: &FileUse, breadth: Breadth) -> Option<Kind> {
        let (env, path) = (&self.call.env, Path::new(real(file)?));
        let (writes, is_edit) = (file.access.is_write(), self.call.tool.is(ToolKind::Edit));
        // What a rule asks about is a reason to name that file, and no reason to open its neighbours.
        let breadth = if self.objections.is_empty() { breadth } else { breadth.narrower() };
        let repository = env
            .fs
            .work_tree(path)
            .filter(|root| !is_private(root, env) && !path.iter().any(|name| name == ".git"));
        let folder = match breadth {
            Breadth::Narrow => None,
            Breadth::Usual => repository.or_else(|| topical_folder(path, env)).filter(|_| !writes || is_edit),
            Breadth::Wide => repository
                .or_else(|| Some(path.parent()?.to_owned()).filter(|folder| !holds_home(folder, env))),
        };
        let edit_tools =
            OneOrMore::of(tools::names(ToolKind::Edit).into_iter().filter(|_| is_edit).map(str::to_owned));
        let program =
            self.actions.steps[step].parent.and_then(|parent| Some((parent, self.actions.run(parent)?)));
        match (folder, program) {
            (Some(folder), _) => {
                let folder = anchored(&folder.to_string_lossy(), env);
                // Whoever writes git's hooks or settings runs code.
                let patterns = [format!("{}/**", glob::escape(folder.trim_end_matches('/')))]
                    .into_iter()
                    .chain(writes.then(|| "!.git".into()));
                let access = if writes { Access::Write } else { Access::Read };
                let place = if folder == "./" { "the project" } else { &folder };
                let verb = if is_edit { "edit" } else { access.as_str() };
                Some(allow(
                    &format!("{verb} {}", last_name(place)),
                    format!("{verb} the files in {place}"),
                    |rule| {
                        (rule.path, rule.access) = (OneOrMore::of(patterns), Some(OneOrMore::one(access)));
                        rule.tool = edit_tools;
                    },
                ))
            }
            // A pattern takes in all below it, so `mkdir ~/x` alone must not open `~/x` to `rm`.
            (None, Some((parent, run))) if writes || breadth == Breadth::Narrow || holds_home(path, env) => {
                let mut kind = self.exactly(parent, run)?;
                limit(&mut kind.rule, self.actions.operands(parent), env)?;
                Some(kind)
            }
            (None, _) => {
                let (access, name) = (file.access.broad(), anchored(real(file)?, env));
                let mut kind =
                    allow(&format!("{access} {}", last_name(&name)), format!("{access} {name}"), |_| {});
                limit(&mut kind.rule, [file], env)?;
                if env.fs.is_folder(path) == Some(true) {
                    kind.words += " and all that is in it";
                }
                kind.rule.tool = edit_tools;
                // What is written to such a file matters more than that it is.
                if writes && !is_edit && self.is_grave() { self.in_this_line(kind) } else { Some(kind) }
            }
        }
    }
}

/// Keeps a rule to these uses of files.
pub(super) fn limit<'f>(
    rule: &mut RuleSpec,
    files: impl IntoIterator<Item = &'f FileUse>,
    env: &Environment,
) -> Option<()> {
    let (mut patterns, mut access) = (BTreeSet::new(), BTreeSet::new());
    for file in files {
        patterns.insert(glob::escape(&anchored(real(file)?, env)));
        // A file that is created now is overwritten the next time.
        access.insert(file.access.broad());
    }
    (rule.path, rule.access) = (OneOrMore::of(patterns), OneOrMore::of(access));
    Some(())
}

/// An absolute path as a policy would write it.
pub(super) fn anchored(path: &str, env: &Environment) -> String {
    let from = |(start, folder): (&str, &str)| Some(format!("{start}/{}", below(folder, path)?));
    [(".", env.folders.project.real.as_str()), ("~", &env.folders.home.real)]
        .into_iter()
        .find_map(from)
        .unwrap_or_else(|| path.to_owned())
}

/// Keeps a kind to the project's repository, for a rule in a file that applies to all.
pub fn keep_to_project(kind: &mut Kind, env: &Environment) {
    let (repository, own) = (env.repository(), env.folders.project.real.as_str());
    let main = repository.strip_suffix("/.git").unwrap_or(own);
    let folders = [main].into_iter().chain(below(main, own).is_none().then_some(own));
    let written = |folder: &str| {
        glob::escape(
            &below(&env.folders.home.real, folder).map_or(folder.to_owned(), |rest| format!("~/{rest}")),
        )
    };
    if kind.rule.project.is_none() {
        kind.rule.project = OneOrMore::of(folders.map(written));
        kind.words += &format!(", in {} only", last_name(main));
    }
}

/// The path, or the folder of the names that only the run will tell.
fn real(file: &FileUse) -> Option<&str> {
    let real = &file.path.as_ref()?.real;
    Some(real.strip_suffix("/*").unwrap_or(real))
}

fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder of a file, if it lies so deep in the home folder that its files are likely about one thing.
fn topical_folder(file: &Path, env: &Environment) -> Option<PathBuf> {
    const LEVELS: usize = 3;
    let folder = file.parent().filter(|_| env.fs.is_folder(file) != Some(true))?;
    let inside = folder.strip_prefix(&env.folders.home.real).ok()?;
    (inside.iter().count() >= LEVELS && !inside.iter().any(|name| name == ".git")).then(|| folder.to_owned())
}

fn holds_home(folder: &Path, env: &Environment) -> bool {
    Path::new(&env.folders.home.real).starts_with(folder)
}

/// Dotfiles and password stores are repositories too, and one file of theirs says nothing of the next.
fn is_private(root: &Path, env: &Environment) -> bool {
    let is_hidden =
        below(&env.folders.home.real, &root.to_string_lossy()).is_some_and(|inside| inside.starts_with('.'));
    root != Path::new(&env.folders.project.real) && is_hidden || holds_home(root, env)
}
