//! This machine's disk.

use std::ffi::OsString;
use std::fs::{self, FileType};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::{FileKind, FileSystem, IgnoreFiles, Permission, Skip, Skips};

const LARGEST_FILE: u64 = 1 << 20;

#[derive(Debug)]
pub struct Disk;

impl FileSystem for Disk {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        Some(kind(fs::symlink_metadata(path).ok()?.file_type()))
    }

    fn target_kind(&self, path: &Path) -> Option<FileKind> {
        Some(kind(fs::metadata(path).ok()?.file_type()))
    }

    fn read_link(&self, link: &Path) -> Option<PathBuf> {
        fs::read_link(link).ok()
    }

    fn read_folder(&self, folder: &Path) -> Box<dyn Iterator<Item = (OsString, FileKind)>> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        Box::new(entries.filter_map(|entry| Some((entry.file_name(), kind(entry.file_type().ok()?)))))
    }

    fn read(&self, file: &Path) -> Option<String> {
        fs::metadata(file).ok().filter(|found| found.is_file() && found.len() <= LARGEST_FILE)?;
        fs::read_to_string(file).ok()
    }

    fn changed_at(&self, file: &Path) -> Option<i64> {
        let found = fs::metadata(file).ok()?;
        Some(found.ctime().saturating_mul(1_000_000_000).saturating_add(found.ctime_nsec()))
    }

    fn permits(&self, folder: &Path, permission: Permission) -> bool {
        let flags = match permission {
            Permission::Enter => AccessFlags::X_OK,
            Permission::Write => AccessFlags::W_OK,
        };
        access(&folder.join("."), flags).is_ok()
    }

    fn folds_case(&self, path: &Path) -> bool {
        let swap =
            |c: char| if c.is_ascii_lowercase() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() };
        let identity = |path: &Path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
        // The nearest name that has letters tells.
        let folds = |path: &Path| {
            let name = path.file_name()?.to_string_lossy();
            let swapped =
                Some(name.chars().map(swap).collect::<String>()).filter(|swapped| *swapped != name)?;
            Some(identity(&path.with_file_name(swapped)).is_some_and(|twin| Some(twin) == identity(path)))
        };
        path.ancestors().find_map(folds).unwrap_or(false)
    }

    /// The `ignore` crate is ripgrep's own, so this leaves out what ripgrep would.
    fn skips(&self, root: &Path, Skip { cwd, hidden, ignored, globs, types }: Skip) -> Skips {
        let mut walk = ignore::WalkBuilder::new(root);
        walk.standard_filters(ignored != IgnoreFiles::None)
            .ignore(ignored == IgnoreFiles::Ripgrep)
            .hidden(hidden)
            .current_dir(cwd)
            .overrides(globs)
            .types(types);
        if ignored == IgnoreFiles::Ripgrep {
            walk.add_custom_ignore_filename(".rgignore");
        }
        let mut matchers = walk.build_matchers();
        Box::new(move |path, is_folder| {
            matchers.iter_mut().any(|rules| rules.matched(path, is_folder).is_ignore())
        })
    }
}

fn kind(found: FileType) -> FileKind {
    match found {
        _ if found.is_file() => FileKind::File,
        _ if found.is_dir() => FileKind::Folder,
        _ if found.is_symlink() => FileKind::Link,
        _ => FileKind::Other,
    }
}
