//! The one way to the disk.

mod disk;
mod memory;

use std::ffi::OsString;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

pub use disk::Disk;
use ignore::overrides::Override;
use ignore::types::Types;
pub use memory::Memory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Link,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub enum Permission {
    Enter,
    Write,
}

/// What a search in the manner of ripgrep leaves out.
pub struct Skip<'s> {
    /// Where the search is started, which is what global ignore rules are relative to.
    pub cwd: &'s Path,
    pub hidden: bool,
    pub ignored: IgnoreFiles,
    pub globs: Override,
    pub types: Types,
}

/// Whose ignore files count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoreFiles {
    None,
    Git,
    /// git's, `.ignore` and `.rgignore`.
    Ripgrep,
}

/// Says whether a path below a search's root is left out, given whether it is a folder.
pub type Skips = Box<dyn FnMut(&Path, bool) -> bool>;

/// The files that a call would find. Each default is the answer for a disk on which nothing is found.
pub trait FileSystem: Debug {
    fn is_visible(&self) -> bool {
        true
    }

    /// What is at `path`, where a symlink counts as itself.
    fn kind(&self, _path: &Path) -> Option<FileKind> {
        None
    }

    /// What `path` leads to.
    fn target_kind(&self, _path: &Path) -> Option<FileKind> {
        None
    }

    fn read_link(&self, _link: &Path) -> Option<PathBuf> {
        None
    }

    fn read_folder(&self, _folder: &Path) -> Box<dyn Iterator<Item = (OsString, FileKind)> + '_> {
        Box::new(std::iter::empty())
    }

    /// The text of a small, regular file.
    fn read(&self, _file: &Path) -> Option<String> {
        None
    }

    /// When the file last changed, in nanoseconds. Unlike the time of modification, no program can set it.
    fn changed_at(&self, _file: &Path) -> Option<i64> {
        None
    }

    fn permits(&self, _folder: &Path, _permission: Permission) -> bool {
        false
    }

    /// Whether `path`, which exists, answers to its name in the other letter case too.
    fn folds_case(&self, _path: &Path) -> bool {
        false
    }

    fn skips(&self, _root: &Path, _skip: Skip) -> Skips {
        Box::new(|_, _| false)
    }
}

/// Another machine's disk.
#[derive(Debug)]
pub(crate) struct Remote;

impl FileSystem for Remote {
    fn is_visible(&self) -> bool {
        false
    }
}

#[derive(Debug)]
pub(crate) struct Empty;

impl FileSystem for Empty {}

impl dyn FileSystem {
    /// `None` where the disk cannot be seen.
    pub fn is_folder(&self, path: &Path) -> Option<bool> {
        self.is_visible().then(|| self.target_kind(path) == Some(FileKind::Folder))
    }

    /// The nearest folder up from `folder` that has a `.git`.
    pub fn work_tree(&self, folder: &Path) -> Option<PathBuf> {
        folder.ancestors().find(|folder| self.target_kind(&folder.join(".git")).is_some()).map(Path::to_owned)
    }
}
