//! The one way to the disk.

mod disk;
mod memory;

use std::ffi::OsString;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use askgate_checkout::Checkout;
pub use disk::Disk;
pub use memory::Memory;

/// No larger file is read whole.
pub(crate) const LARGEST_FILE: usize = 1 << 20;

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

/// Whose ignore files count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IgnoreFiles {
    None,
    Git,
    /// git's, `.ignore` and `.rgignore`.
    Ripgrep,
}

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

    /// Up to `_most` bytes from the start of a regular file. It never waits, whatever is at the path.
    fn read_start(&self, _file: &Path, _most: usize) -> Option<Vec<u8>> {
        None
    }

    /// When the file last changed, in nanoseconds. Unlike the time of modification, no program can set it.
    fn changed_at(&self, _file: &Path) -> Option<i64> {
        None
    }

    /// The text of a small, regular file.
    fn read(&self, file: &Path) -> Option<String> {
        String::from_utf8(self.read_start(file, LARGEST_FILE + 1).filter(|all| all.len() <= LARGEST_FILE)?)
            .ok()
    }

    fn permits(&self, _folder: &Path, _permission: Permission) -> bool {
        false
    }

    /// The git checkout whose top is `root`.
    fn checkout(&self, _root: &Path) -> Option<Checkout> {
        None
    }

    /// Whether `path`, which exists, answers to its name in the other letter case too.
    fn folds_case(&self, _path: &Path) -> bool {
        false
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
