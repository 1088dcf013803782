//! The packages of a JavaScript workspace that `--filter`, `--workspace` or `--recursive` select.

use std::path::{Path, PathBuf};

use askgate_common::glob;
use serde_json::Value;

use super::{Invocation, scripts};
use crate::Word;
use crate::budget::{limit, price};
use crate::fs::FileKind;

/// A folder's `package.json`, with its real path.
pub(super) fn manifest(it: &Invocation, folder: &Path) -> Option<(String, Value)> {
    let (real, text) = scripts::text_of(it, &folder.join("package.json"))?;
    Some((real, serde_json::from_str(askgate_common::text::without_bom(&text)).unwrap_or_default()))
}

/// The folders that the filters name, or all if there are none. What they depend on is left out.
pub(super) fn selected(it: &Invocation, filters: &[Word]) -> Vec<PathBuf> {
    let Some(cwd) = it.state.cwd() else { return Vec::new() };
    let is_selected = |folder: &PathBuf, name: &str| {
        let fits = |filter: &Word| {
            let Some(text) = filter.text().filter(|text| !text.contains(['!', '['])) else { return true };
            let text = text.trim_start_matches("...").trim_end_matches("...").trim_matches(['^', '{', '}']);
            let place = folder.strip_prefix(cwd).ok().and_then(Path::to_str).unwrap_or_default();
            glob::matches_text(text, name)
                || name.rsplit('/').next() == Some(text)
                || glob::matches(text.trim_start_matches("./").trim_end_matches('/'), place)
        };
        filters.is_empty() || filters.iter().any(fits)
    };
    let mut members =
        cwd.ancestors().map(|root| members(it, root)).find(|all| !all.is_empty()).unwrap_or_default();
    members.retain(|folder| {
        manifest(it, folder)
            .is_some_and(|(_, keys)| is_selected(folder, keys["name"].as_str().unwrap_or_default()))
    });
    members
}

fn members(it: &Invocation, root: &Path) -> Vec<PathBuf> {
    let keys = manifest(it, root).map(|(_, keys)| keys).unwrap_or_default();
    let listed = keys["workspaces"].as_array().or(keys["workspaces"]["packages"].as_array());
    let yaml =
        scripts::text_of(it, &root.join("pnpm-workspace.yaml")).map(|(_, text)| text).unwrap_or_default();
    // An item of any other list there names no folder with a package.
    let items = yaml.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split_whitespace().next());
    let patterns = listed.into_iter().flatten().filter_map(Value::as_str).chain(items);
    let mut folders: Vec<PathBuf> =
        patterns.flat_map(|text| expand(it, root, text.trim_matches(['"', '\'']))).collect();
    folders.sort();
    folders.dedup();
    folders
}

/// The folders that a workspace's pattern matches.
fn expand(it: &Invocation, root: &Path, pattern: &str) -> Vec<PathBuf> {
    let steps = pattern.split('/').filter(|step| !matches!(*step, "" | "."));
    steps.fold(vec![root.to_owned()], |folders, step| {
        let matching = |folder: &PathBuf| match step {
            "**" => down_to_packages(it, folder),
            _ if step.contains(glob::is_special) => subfolders(it, folder, step),
            _ => vec![folder.join(step)],
        };
        folders.iter().flat_map(matching).collect()
    })
}

/// `top` and the folders below it. A package is not entered, since it holds its dependencies and build products.
fn down_to_packages(it: &Invocation, top: &Path) -> Vec<PathBuf> {
    let (mut found, mut ahead) = (vec![top.to_owned()], subfolders(it, top, "[!.]*"));
    while let Some(folder) = ahead.pop() {
        if it.env.fs.kind(&folder) == Some(FileKind::Folder)
            && it.env.fs.kind(&folder.join("package.json")).is_none()
        {
            ahead.extend(subfolders(it, &folder, "[!.]*"));
        }
        found.push(folder);
    }
    found
}

fn subfolders(it: &Invocation, folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let is_paid = || it.shell.recorder.budget.work(1, price::OPEN, limit::FILES).is_ok();
    let entries = it.env.fs.read_folder(folder).take_while(|_| is_paid());
    let fitting = entries.filter(|(name, kind)| {
        *kind != FileKind::File && name != "node_modules" && glob::matches(pattern, &name.to_string_lossy())
    });
    fitting.map(|(name, _)| folder.join(name)).collect()
}
