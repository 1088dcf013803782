//! What git has of a project: the files that it or a build can give back, and the commits that a push would send.
//!
//! None of a repository's hooks, filters or monitors can start here. Only the questions about a push run git at all.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod build_folders;
mod ci;
mod git;
mod head;
mod outgoing;
#[cfg(test)]
mod tests;
mod work;

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use askgate_common::files::read_if_present;
use gix_index::entry::{Flags, Mode, Stage, stat};
pub use gix_index::hash::{Kind as HashKind, ObjectId};

pub use crate::build_folders::{is_build_folder, is_placed_like_output};
pub use crate::ci::is_ci_path;
pub use crate::outgoing::{Commit, Outgoing};

/// [`Checkout::is_clean`] reads no larger file.
const LARGEST_READ: u64 = 8 << 20;

/// One worktree of a git repository. The paths that its methods take must be absolute, with no symlink in a folder.
pub struct Checkout {
    pub root: PathBuf,
    /// The git folder that all worktrees of the repository share. It holds the objects and the branches.
    pub repository: PathBuf,
    index_file: PathBuf,
    hash_kind: OnceCell<HashKind>,
    index: OnceCell<Option<gix_index::File>>,
}

impl Checkout {
    /// The innermost checkout that contains `folder`.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// The checkout whose top is `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let own = if fs::metadata(&dot_git).ok()?.is_dir() {
            dot_git
        } else {
            root.join(text(&dot_git)?.strip_prefix("gitdir:")?.trim())
        };
        let repository = own.join(text(&own.join("commondir")).unwrap_or_default().trim());
        Some(Self {
            root: root.to_owned(),
            repository: repository.canonicalize().ok().filter(|folder| folder.join("objects").is_dir())?,
            index_file: own.join("index"),
            hash_kind: OnceCell::new(),
            index: OnceCell::new(),
        })
    }

    /// Whether git has the file as it is now. A file that changed in the moment when the index was written, or
    /// that was only touched, is read to find out.
    pub fn is_clean(&self, file: &Path) -> bool {
        let content = || match fs::symlink_metadata(file).ok()? {
            found if found.is_symlink() => Some(fs::read_link(file).ok()?.into_os_string().into_vec()),
            found if found.is_file() && found.len() <= LARGEST_READ => fs::read(file).ok(),
            _ => None,
        };
        self.blob(file).is_some_and(|blob| {
            self.looks_clean(file) || content().and_then(|bytes| blob_id(blob.kind(), &bytes)) == Some(blob)
        })
    }

    /// Whether the file's status alone shows that it has not changed since git last read it. Even so, a filter or
    /// a conversion of line endings can make the file differ from its blob.
    pub fn looks_clean(&self, file: &Path) -> bool {
        let (Some(index), Some(entry), Ok(now)) =
            (self.index(), self.entry(file), fs::symlink_metadata(file))
        else {
            return false;
        };
        // The index keeps the low 32 bits of each number.
        let time = |secs: i64, nsecs: i64| stat::Time { secs: secs as u32, nsecs: nsecs as u32 };
        entry.stat.mtime == time(now.mtime(), now.mtime_nsec())
            && entry.stat.ctime == time(now.ctime(), now.ctime_nsec())
            && (entry.stat.ino, entry.stat.size) == (now.ino() as u32, now.len() as u32)
            && !entry.stat.is_racy(index.timestamp(), stat::Options { use_nsec: true, ..Default::default() })
    }

    /// When a tracked file had last been modified as git read it, in microseconds since 1970.
    pub fn modified(&self, file: &Path) -> Option<i64> {
        self.entry(file).map(|entry| {
            i64::from(entry.stat.mtime.secs) * 1_000_000 + i64::from(entry.stat.mtime.nsecs / 1000)
        })
    }

    /// The blob that the index has for a tracked file.
    pub fn blob(&self, file: &Path) -> Option<ObjectId> {
        self.entry(file).map(|entry| entry.id)
    }

    /// Whether git tracks a file below `folder`, or `folder` itself as a submodule.
    pub fn tracks_below(&self, folder: &Path) -> bool {
        let (Some(index), Some(name)) = (self.index(), self.name_of(folder)) else { return false };
        let prefix = if name.is_empty() { Vec::new() } else { [name, b"/"].concat() };
        index.entry_by_path(name.into()).is_some()
            || index.prefixed_entries(prefix.as_slice().into()).is_some_and(|entries| !entries.is_empty())
    }

    /// The files, symlinks and submodules that git tracks at `path` or below it.
    pub fn tracked(&self, path: &Path) -> Vec<PathBuf> {
        let (Some(index), Some(name)) = (self.index(), self.name_of(path)) else { return Vec::new() };
        let entries = index.prefixed_entries(name.into()).unwrap_or_default().iter();
        let files = entries.map(|entry| self.root.join(OsStr::from_bytes(entry.path(index))));
        files.filter(|file| file.starts_with(path)).collect()
    }

    /// Whether `path` is a dependency or build folder of this checkout, or lies in one.
    pub fn is_in_build_folder(&self, path: &Path) -> bool {
        let mut folders =
            path.ancestors().take_while(|folder| self.name_of(folder).is_some_and(|name| !name.is_empty()));
        let may_hold_source =
            |folder| self.tracks_below(folder) || !is_placed_like_output(folder, Some(self));
        folders.any(|folder| is_build_folder(folder, || may_hold_source(folder)) && folder.is_dir())
    }

    /// The hash by which the repository names its objects.
    pub fn hash_kind(&self) -> HashKind {
        *self.hash_kind.get_or_init(|| hash_kind(&text(&self.repository.join("config")).unwrap_or_default()))
    }

    /// An index that is missing or damaged tracks nothing.
    fn index(&self) -> Option<&gix_index::File> {
        let options = gix_index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let read = || gix_index::File::at(&self.index_file, self.hash_kind(), true, options).ok();
        // Opening a pipe would never return.
        self.index.get_or_init(|| self.index_file.is_file().then(read)?).as_ref()
    }

    fn entry(&self, file: &Path) -> Option<&gix_index::Entry> {
        let entry = self.index()?.entry_by_path_and_stage(self.name_of(file)?.into(), Stage::Unconflicted)?;
        let has_blob = [Mode::FILE, Mode::FILE_EXECUTABLE, Mode::SYMLINK].contains(&entry.mode);
        (has_blob && !entry.flags.contains(Flags::INTENT_TO_ADD)).then_some(entry)
    }

    fn name_of<'p>(&self, path: &'p Path) -> Option<&'p [u8]> {
        Some(path.strip_prefix(&self.root).ok()?.as_os_str().as_bytes())
    }
}

/// The name that git gives to a blob of these bytes. `None` if they are one half of a SHA-1 collision.
pub fn blob_id(kind: HashKind, bytes: &[u8]) -> Option<ObjectId> {
    let mut hasher = gix_index::hash::hasher(kind);
    hasher.update(format!("blob {}\0", bytes.len()).as_bytes());
    hasher.update(bytes);
    hasher.try_finalize().ok()
}

/// The hash that a repository with this `config` file uses.
pub fn hash_kind(config: &str) -> HashKind {
    let names_sha256 = |line: &str| line.contains("objectformat") && line.contains("sha256");
    if config.to_ascii_lowercase().lines().any(names_sha256) { HashKind::Sha256 } else { HashKind::Sha1 }
}

fn text(file: &Path) -> Option<String> {
    read_if_present(file).ok().flatten()
}
