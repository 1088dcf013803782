//! This machine's disk.

use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use askgate_checkout::Checkout;
use nix::unistd::{AccessFlags, access};

use super::{FileKind, FileSystem, Permission};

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

    fn read_start(&self, file: &Path, most: usize) -> Option<Vec<u8>> {
        // Merely opening a device can have effects.
        let length = fs::metadata(file).ok().filter(fs::Metadata::is_file)?.len().min(most as u64);
        // The file may have been swapped since, and some regular files in `/proc` wait too.
        let file = fs::File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(file).ok()?;
        let mut start = Vec::with_capacity(length as usize);
        file.take(most as u64).read_to_end(&mut start).ok()?;
        Some(start)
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

    fn checkout(&self, root: &Path) -> Option<Checkout> {
        Checkout::at(root)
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
}

fn kind(found: FileType) -> FileKind {
    match found {
        _ if found.is_file() => FileKind::File,
        _ if found.is_dir() => FileKind::Folder,
        _ if found.is_symlink() => FileKind::Link,
        _ => FileKind::Other,
    }
}
