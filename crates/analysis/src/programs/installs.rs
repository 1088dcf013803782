//! Installs that bring in no package beyond those that the project's own files name.

use std::path::{Path, PathBuf};

use askgate_common::text::is_among;

use super::row::Row;
use super::{Invocation, scripts, workspaces};
use crate::{ArgKind, Word};

/// With one of these, packages go outside the project or come from another place than the usual registry.
const ELSEWHERE: &str = "-g|--global|--location|--user|--system|--break-system-packages|--root|--target|--registry|\
    -i|--index|--index-url|--extra-index-url|--default-index|--find-links|--git";

pub(super) fn note(it: &mut Invocation, row: &Row) {
    let is_plain = |word: &Word| word.text().is_some_and(|text| !text.contains("://"));
    if !it.is_toolchain || it.parsed.has(ELSEWHERE) || !it.words.iter().all(is_plain) {
        return;
    }
    let operands: Vec<&str> = it.parsed.operands.iter().map(Word::start).collect();
    // The `dev` of `uv sync --extra dev` is no package, but in `npm install --save left-pad` the same place holds one.
    let has_only_values = || it.parsed.args.iter().filter(|arg| arg.kind == ArgKind::Operand).count() == 1;
    let is_declared = match (row.names.split(' ').next().unwrap_or_default(), operands.as_slice()) {
        ("npm" | "pnpm", [verb, packages @ ..]) if is_among("install i ci add update", verb) => {
            packages.iter().all(|package| is_dependency(it, package))
        }
        ("pip", ["install", packages @ ..]) | ("uv", ["pip", "install", packages @ ..]) => {
            packages.iter().all(|package| is_own_package(it, package) || is_required(it, package))
                && it.parsed.values_of("-r").all(|file| in_project(it, file).is_some())
        }
        ("uv", ["sync", ..]) | ("poetry" | "bundle", ["install", ..]) => has_only_values(),
        // Maven builds the project, and copies the result to its cache.
        ("mvn", goals) => goals.contains(&"install"),
        // These only edit the manifest, and run none of a package's code.
        ("go", ["get", ..]) | ("cargo", ["add", ..]) => true,
        _ => false,
    };
    it.amend(|run| run.is_harmless_if_confined = is_declared);
}

/// Whether `package.json` has the package, given as `NAME` or `NAME@VERSION`.
fn is_dependency(it: &Invocation, package: &str) -> bool {
    let (name, version) =
        package.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((package, ""));
    let is_selected_apart = it.parsed.has("--workspace|-F");
    let manifest =
        it.state.cwd().filter(|_| !is_selected_apart).and_then(|cwd| workspaces::manifest(it, cwd));
    // In place of a version may stand another package or a repository.
    !version.contains([':', '/'])
        && manifest.is_some_and(|(_, keys)| {
            ["dependencies", "devDependencies", "optionalDependencies"]
                .iter()
                .any(|list| keys[list][name].is_string())
        })
}

/// `.`, `./api` or `.[dev]`: a folder of the project.
fn is_own_package(it: &Invocation, package: &str) -> bool {
    let folder = package.split('[').next().unwrap_or_default();
    (folder == "." || folder.contains('/'))
        && in_project(it, &folder.into()).is_some_and(|path| it.env.fs.is_folder(&path) == Some(true))
}

/// Whether one of pip's usual requirements files has the package, with whatever version.
fn is_required(it: &Invocation, package: &str) -> bool {
    fn name(requirement: &str) -> &str {
        requirement.split(|c: char| "<>=!~[;".contains(c) || c.is_whitespace()).next().unwrap_or_default()
    }
    let files = ["requirements.txt", "requirements-dev.txt"].into_iter();
    let mut texts = files.filter_map(|file| scripts::text_of(it, &it.path(&file.into())?));
    // After an `@` comes the place to take the package from.
    !package.contains('@')
        && texts.any(|(_, text)| text.lines().any(|line| name(line).eq_ignore_ascii_case(name(package))))
}

fn in_project(it: &Invocation, word: &Word) -> Option<PathBuf> {
    it.path(word)
        .filter(|path| Path::new(&it.env.resolve(path).real).starts_with(&it.env.folders.project.real))
}
