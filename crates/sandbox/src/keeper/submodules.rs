//! git enters every repository that the index lists, and obeys its config and hooks. Confined code can write the
//! index, so a repository that joins it must have nothing that makes git run a program.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use askgate_checkout::Checkout;
use regex_lite::Regex;

use crate::paths::{Route, entries, read_exactly};

/// The lines that `git init` and `git clone` write in a config, and an author's name.
const PLAIN_LINE: &str = r#"^(\[(core|user|(remote|branch|submodule) "[^"\\]*")\]|\t(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|url|fetch|remote|merge|active|name|email) = [^\\]*)$"#;

/// The inode and the change time of an index, which is read again only when they differ.
type IndexVersion = (u64, i64, i64);

#[derive(Default)]
pub(super) struct Submodules {
    /// The settings of the person's own submodules, which must be read-only.
    pub trusted: BTreeSet<PathBuf>,
    /// The index entries that have no blob, for each checkout.
    listed: HashMap<PathBuf, (IndexVersion, Vec<PathBuf>)>,
}

/// A checkout's files and folders that can make git run a program, whether or not they exist.
struct Settings {
    root: PathBuf,
    is_in_modules: bool,
    paths: Vec<PathBuf>,
}

impl Submodules {
    /// Call this only while no confined code runs. An embedded repository with plain settings stays removable.
    pub fn trust_present(&mut self, project: &Path) {
        let is_persons =
            |it: &Settings| it.is_in_modules || it.paths.iter().any(|path| !is_plain(path, &it.root));
        self.trusted =
            self.settings(project).into_iter().filter(is_persons).flat_map(|it| it.paths).collect();
    }

    /// The settings that confined code may have written, and that are not plain.
    pub fn suspects(&mut self, project: &Path) -> Vec<PathBuf> {
        let mut all = self.settings(project);
        all.iter_mut()
            .for_each(|it| it.paths.retain(|path| !self.trusted.contains(path) && !is_plain(path, &it.root)));
        all.into_iter().flat_map(|it| it.paths).collect()
    }

    fn settings(&mut self, project: &Path) -> Vec<Settings> {
        let Some(top) = Checkout::around(project) else { return Vec::new() };
        let (mut pending, mut all) = (self.listed_in(&top), Vec::new());
        while let Some(root) = pending.pop() {
            // A symlink, or a forged entry such as `..`, could lead in a circle.
            if Route::of(&root).real != root {
                continue;
            }
            let (own, checkout) = (own_folder(&root), Checkout::at(&root));
            let mut paths = Vec::from_iter(Some(root.join(".git")).filter(|file| *file != own));
            paths.extend(["commondir", "config.worktree"].map(|name| own.join(name)));
            let repository = checkout.as_ref().map(|it| &it.repository).filter(|it| **it != top.repository);
            paths.extend(repository.into_iter().flat_map(|it| [it.join("config"), it.join("hooks")]));
            let is_in_modules = repository.is_some_and(|it| it.starts_with(top.repository.join("modules")));
            pending.extend(checkout.iter().flat_map(|it| self.listed_in(it)));
            all.push(Settings { root, is_in_modules, paths });
        }
        all
    }

    fn listed_in(&mut self, checkout: &Checkout) -> Vec<PathBuf> {
        let root = &checkout.root;
        let Ok(index) = own_folder(root).join("index").metadata() else { return Vec::new() };
        let version = (index.ino(), index.ctime(), index.ctime_nsec());
        let (known, paths) = self.listed.entry(root.clone()).or_default();
        if *known != version {
            (*known, *paths) = (version, checkout.tracked(root));
            paths.retain(|path| checkout.blob(path).is_none() && path != root);
        }
        paths.clone()
    }
}

/// The git folder that holds a checkout's index.
fn own_folder(root: &Path) -> PathBuf {
    let dot_git = Route::of(&root.join(".git")).real;
    let named = text(&dot_git).and_then(|text| Some(root.join(text.strip_prefix("gitdir:")?.trim())));
    named.map_or(dot_git, |folder| Route::of(&folder).real)
}

fn is_plain(path: &Path, root: &Path) -> bool {
    static SYNTAX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PLAIN_LINE).ok());
    let is_plain_line = |line: &str| match line.strip_prefix("\tworktree = ") {
        Some(folder) => {
            Route::of(&path.with_file_name(folder)).real == root && !line.contains(['"', '\\', '#', ';'])
        }
        // `Checkout` would take that word, even in a value, for the setting, and misread the index.
        None => {
            SYNTAX.as_ref().is_some_and(|it| it.is_match(line))
                && !line.to_lowercase().contains("objectformat")
        }
    };
    match (path.symlink_metadata(), text(path)) {
        (Err(_), _) => true,
        (Ok(found), _) if found.is_dir() => {
            entries(path).all(|hook| hook.extension() == Some("sample".as_ref()))
        }
        (_, None) => false,
        // git keeps the spaces around a folder's name, and so would go to another folder than `Checkout` does.
        (_, Some(text)) if path.ends_with(".git") || path.ends_with("commondir") => {
            let folder = text.strip_prefix("gitdir: ").unwrap_or(&text).trim_end_matches('\n');
            folder == folder.trim() && !folder.contains('\0')
        }
        (_, Some(text)) => text.lines().all(is_plain_line),
    }
}

fn text(file: &Path) -> Option<String> {
    String::from_utf8(read_exactly(file)?).ok()
}
