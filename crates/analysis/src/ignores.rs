//! Which files git and ripgrep leave out.
//!
//! The `ignore` crate matches the patterns. The ignore files are read here, through [`FileSystem`](crate::FileSystem),
//! because the crate would open whatever has the name, and wait for ever on a FIFO.

use std::collections::HashMap;
use std::iter;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use askgate_common::text::without_bom;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::overrides::Override;
use ignore::types::Types;

use crate::fs::IgnoreFiles;
use crate::{Environment, Repository};

/// Compiling patterns is slow, so one search reads no more of them than this.
const MOST_BYTES: usize = 256 << 10;

/// What a search in the manner of ripgrep leaves out.
pub(crate) struct Skip<'s> {
    /// Where the search is started, which is what global ignore rules are relative to.
    pub cwd: &'s Path,
    pub hidden: bool,
    pub ignored: IgnoreFiles,
    pub globs: Override,
    pub types: Types,
}

/// Applies a [`Skip`] below one root, and reads each ignore file when it is first needed.
pub(crate) struct Skips<'s> {
    env: &'s Environment,
    skip: Skip<'s>,
    /// The root as the search names it, which is what globs see.
    root: PathBuf,
    real_root: PathBuf,
    /// By the path from the root; `None` for a folder that is left out.
    folders: HashMap<PathBuf, Option<Rc<Folder>>>,
    bytes_left: usize,
}

/// The ignore files of one folder.
struct Folder {
    parent: Option<Rc<Folder>>,
    /// `.rgignore`, then `.ignore`.
    ripgrep: [Gitignore; 2],
    git: Gitignore,
    /// At the top of a work tree: `info/exclude`, then the user's global file.
    repository: Option<[Gitignore; 2]>,
    is_in_repository: bool,
    /// An ignore file here or above could not be read. It may take back any pattern, so nothing counts as ignored.
    is_unsure: bool,
}

impl<'s> Skips<'s> {
    /// What git ignores below `root`.
    pub fn of_git(env: &'s Environment, root: &'s Path) -> Self {
        let (globs, types) = (Override::empty(), Types::empty());
        Self::new(env, root, Skip { cwd: root, hidden: false, ignored: IgnoreFiles::Git, globs, types })
    }

    pub fn new(env: &'s Environment, root: &Path, skip: Skip<'s>) -> Self {
        let real_root = PathBuf::from(env.resolve(root).real);
        let root = root.components().collect();
        Self { env, skip, root, real_root, folders: HashMap::new(), bytes_left: MOST_BYTES }
    }

    /// Whether a path below the root is left out, by itself or with a folder that it is in.
    pub fn leaves_out(&mut self, relative: &Path, is_folder: bool) -> bool {
        let Some(parent) = relative.parent() else { return false };
        let Some(folder) = self.folder(parent) else { return true };
        let written = self.root.join(relative);
        let by_glob = self.skip.globs.matched(&written, is_folder);
        if !by_glob.is_none() {
            return by_glob.is_ignore();
        }
        let by_file = folder.matched(&self.real_root.join(relative), is_folder);
        let by_type = self.skip.types.matched(&written, is_folder);
        let is_hidden = relative.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        by_file.is_ignore()
            || by_type.is_ignore()
            || self.skip.hidden && is_hidden && by_file.is_none() && by_type.is_none()
    }

    fn folder(&mut self, relative: &Path) -> Option<Rc<Folder>> {
        if let Some(known) = self.folders.get(relative) {
            return known.clone();
        }
        let path = self.real_root.join(relative);
        let folder = match relative.parent() {
            Some(_) if self.leaves_out(relative, true) => None,
            Some(parent) => self.folder(parent).map(|parent| self.read_folder(&path, Some(parent))),
            None => {
                let from_top = path.ancestors().collect::<Vec<_>>().into_iter().rev();
                from_top.fold(None, |parent, path| Some(self.read_folder(path, parent)))
            }
        };
        self.folders.insert(relative.to_owned(), folder.clone());
        folder
    }

    fn read_folder(&mut self, path: &Path, parent: Option<Rc<Folder>>) -> Rc<Folder> {
        let (env, cwd, ignored) = (self.env, self.skip.cwd, self.skip.ignored);
        let is_top = ignored != IgnoreFiles::None && env.fs.target_kind(&path.join(".git")).is_some();
        let is_in_repository = is_top || parent.as_ref().is_some_and(|parent| parent.is_in_repository);
        let mut is_unsure = parent.as_ref().is_some_and(|parent| parent.is_unsure);
        let mut read = |counts: bool, file: PathBuf, base: &Path| {
            let rules = if counts { self.read_file(&file, base) } else { Some(Gitignore::empty()) };
            is_unsure |= rules.is_none();
            rules.unwrap_or_else(Gitignore::empty)
        };
        let ripgrep =
            [".rgignore", ".ignore"].map(|name| read(ignored == IgnoreFiles::Ripgrep, path.join(name), path));
        let git = read(is_in_repository, path.join(".gitignore"), path);
        let repository = is_top.then(|| Repository::around(path, env)).flatten().map(|repository| {
            let exclude = read(true, repository.common.join("info/exclude"), path);
            [exclude, read(true, repository.global_ignore_file(), cwd)]
        });
        Rc::new(Folder { parent, ripgrep, git, repository, is_in_repository, is_unsure })
    }

    /// The rules in a file, relative to `base`. A missing file has none, and an unreadable one gives `None`.
    fn read_file(&mut self, file: &Path, base: &Path) -> Option<Gitignore> {
        // `core.excludesFile = /dev/null` is the usual way to have no global rules.
        if file == Path::new("/dev/null") || self.env.fs.target_kind(file).is_none() {
            return Some(Gitignore::empty());
        }
        let bytes = self.env.fs.read_start(file, self.bytes_left + 1)?;
        let left = self.bytes_left.checked_sub(bytes.len());
        self.bytes_left = left.unwrap_or(0);
        left?;
        let mut rules = GitignoreBuilder::new(base);
        // git and ripgrep pass over a line that is no valid pattern.
        without_bom(&String::from_utf8_lossy(&bytes))
            .lines()
            .for_each(|line| drop(rules.add_line(None, line)));
        rules.build().ok()
    }
}

impl Folder {
    /// The first kind of file that mentions the path decides, and of one kind the nearest file.
    fn matched(&self, path: &Path, is_folder: bool) -> Match<()> {
        if self.is_unsure {
            return Match::Whitelist(());
        }
        let upwards = || iter::successors(Some(self), |folder| folder.parent.as_deref());
        let ripgrep = (0..2).flat_map(|kind| upwards().map(move |folder| &folder.ripgrep[kind]));
        let in_repository = iter::successors(Some(self), |folder| {
            folder.parent.as_deref().filter(|_| folder.repository.is_none())
        });
        let git = in_repository
            .flat_map(|folder| iter::once(&folder.git).chain(folder.repository.iter().flatten()));
        let mut matches = ripgrep.chain(git).map(|rules| rules.matched(path, is_folder).map(drop));
        matches.find(|found| !found.is_none()).unwrap_or(Match::None)
    }
}
