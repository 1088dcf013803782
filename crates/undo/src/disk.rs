//! Reads and writes files without ever following a symlink, so that a planted one leads nowhere.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, RawMode, Stat};
use rustix::io::Errno;

use crate::store::Time;

/// A restored file is written under one of these names first: a database and its two logs need one each. A later
/// restore replaces a draft that a kill has left behind.
pub(crate) const DRAFTS: [&str; 3] = [".askgate-restoring", ".askgate-restoring-1", ".askgate-restoring-2"];

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
/// Opens a folder that may be entered but not listed.
#[cfg(target_os = "linux")]
const ENTER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(NO_LINK);
#[cfg(not(target_os = "linux"))]
const ENTER: OFlags = OFlags::DIRECTORY.union(NO_LINK);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Link,
    Folder,
    /// A pipe, a socket or a device, which is never opened.
    Special,
}

impl Kind {
    pub(crate) fn of(mode: u32) -> Self {
        match FileType::from_raw_mode(mode as RawMode) {
            FileType::RegularFile => Self::File,
            FileType::Symlink => Self::Link,
            FileType::Directory => Self::Folder,
            _ => Self::Special,
        }
    }
}

/// What the file system tells of a file without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    /// The kind and the permissions.
    pub mode: u32,
    pub size: u64,
    /// Differs after any write, unless the write came within the same tick of the file system's clock.
    pub stamp: i64,
    pub modified: Time,
    /// From this time on, a write is sure to change the stamp.
    pub settles: Time,
}

impl Status {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn new(stat: &Stat) -> Self {
        let (mode, size) = (stat.st_mode as u32, stat.st_size as u64);
        let modified = (stat.st_mtime as i64, stat.st_mtime_nsec as i64);
        let changed = (stat.st_ctime as i64, stat.st_ctime_nsec as i64);
        let micros = |(secs, nanos): (i64, i64)| secs.saturating_mul(1_000_000).saturating_add(nanos / 1000);
        // A file system that keeps no fractions may count in steps of two seconds.
        let tick = if changed.1 == 0 { 2_100_000 } else { 50_000 };
        let stamp = digest((mode, size, stat.st_ino, modified, changed));
        Self { mode, size, stamp, modified: micros(modified), settles: micros(changed).saturating_add(tick) }
    }

    pub fn kind(&self) -> Kind {
        Kind::of(self.mode)
    }

    /// The stamp that a version records. A folder's own version is only its permissions.
    pub fn version_stamp(&self) -> i64 {
        if self.kind() == Kind::Folder { self.mode.into() } else { self.stamp }
    }
}

pub(crate) fn digest(value: impl Hash) -> i64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value).cast_signed()
}

/// The entries of a folder, up to `most` of them. Only the last part of `folder` is checked for being a symlink.
pub(crate) fn list(folder: &Path, most: usize) -> io::Result<Vec<(OsString, Status)>> {
    let mut folder = Dir::new(fs::open(folder, OFlags::DIRECTORY | NO_LINK, Mode::empty())?)?;
    let mut entries = Vec::new();
    while let Some(entry) = folder.read().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." || DRAFTS.iter().any(|draft| name == *draft) {
            continue;
        }
        match fs::statat(folder.fd()?, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW) {
            Ok(_) if entries.len() == most => return Err(ErrorKind::QuotaExceeded.into()),
            Ok(stat) => entries.push((name.to_owned(), Status::new(&stat))),
            Err(Errno::NOENT) => {}
            Err(why) => return Err(why.into()),
        }
    }
    Ok(entries)
}

/// `None` if nothing is at `path`, or if it could be reached only through a symlink.
pub(crate) fn status(path: &Path) -> io::Result<Option<Status>> {
    let (folder, name) = split(path);
    Folder::open(folder)?.map_or(Ok(None), |folder| folder.status(name))
}

pub(crate) fn split(path: &Path) -> (&Path, &OsStr) {
    (path.parent().unwrap_or(path), path.file_name().unwrap_or(".".as_ref()))
}

/// An open folder that was reached through no symlink.
pub(crate) struct Folder(OwnedFd);

impl Folder {
    /// `None` if a part of `path` is missing or is not a folder.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        Self::descend(path, |_, _| Ok(()))
    }

    /// Like [`Self::open`], but makes the folders that are missing.
    pub fn make(path: &Path) -> io::Result<Self> {
        let make = |parent: &Self, name: &OsStr| match parent.status(name)? {
            None => Ok(fs::mkdirat(&parent.0, name, permissions(0o777))?),
            Some(_) => Ok(()),
        };
        Self::descend(path, make)?.ok_or_else(|| ErrorKind::NotADirectory.into())
    }

    fn descend(path: &Path, prepare: impl Fn(&Self, &OsStr) -> io::Result<()>) -> io::Result<Option<Self>> {
        let mut folder = Self(fs::open("/", ENTER, Mode::empty())?);
        for name in path.iter().skip(1) {
            prepare(&folder, name)?;
            folder = match fs::openat(&folder.0, name, ENTER, Mode::empty()) {
                Ok(inner) => Self(inner),
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok(None),
                Err(why) => return Err(why.into()),
            };
        }
        Ok(Some(folder))
    }

    pub fn status(&self, name: &OsStr) -> io::Result<Option<Status>> {
        match fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(Status::new(&stat))),
            Err(Errno::NOENT | Errno::NAMETOOLONG) => Ok(None),
            Err(why) => Err(why.into()),
        }
    }

    /// A file's bytes, up to the size in `status`, or a symlink's target.
    pub fn read(&self, name: &OsStr, status: &Status) -> io::Result<Vec<u8>> {
        if status.kind() == Kind::Link {
            return Ok(fs::readlinkat(&self.0, name, Vec::new())?.into_bytes());
        }
        // A pipe may have taken the file's place.
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY | NO_LINK;
        let file = File::from(fs::openat(&self.0, name, flags, Mode::empty())?);
        if !file.metadata()?.is_file() {
            return Err(ErrorKind::InvalidInput.into());
        }
        let mut bytes = Vec::with_capacity(status.size as usize);
        file.take(status.size).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Makes `link` a hard link to the file `name`.
    pub fn link_out(&self, name: &OsStr, link: &Path) -> io::Result<()> {
        Ok(fs::linkat(&self.0, name, fs::CWD, link, AtFlags::empty())?)
    }

    /// Makes `name` a hard link to `file`.
    pub fn link_in(&self, file: &Path, name: &OsStr) -> io::Result<()> {
        Ok(fs::linkat(fs::CWD, file, &self.0, name, AtFlags::empty())?)
    }

    /// Puts a file or a symlink at `name` in one step, provided that what is there still has the stamp `expected`.
    pub fn put(&self, name: &OsStr, mode: u32, bytes: &[u8], expected: Option<i64>) -> io::Result<()> {
        self.draft(DRAFTS[0], mode, bytes, expected.is_some())?.put(name, expected)
    }

    /// Writes a file or a symlink under one of the [`DRAFTS`]. A draft that `replaces` a file is flushed to the disk.
    pub fn draft(
        &self,
        name: &'static str,
        mode: u32,
        bytes: &[u8],
        replaces: bool,
    ) -> io::Result<Draft<'_>> {
        let draft = Draft { folder: self, name };
        draft.remove();
        if Kind::of(mode) == Kind::Link {
            fs::symlinkat(bytes, &self.0, name)?;
        } else {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_LINK;
            let mut file = File::from(fs::openat(&self.0, name, flags, permissions(0o600))?);
            file.write_all(bytes)?;
            // Without the set-id bits, since the file's owner is now whoever restores it.
            fs::fchmod(&file, permissions(mode & 0o777))?;
            if replaces {
                file.sync_data()?;
            }
        }
        Ok(draft)
    }

    /// Makes `name` a folder with this mode, in place of whatever has the stamp `expected`.
    pub fn put_folder(&self, name: &OsStr, mode: u32, expected: Option<i64>) -> io::Result<()> {
        if self.status(name)?.is_none_or(|found| found.kind() != Kind::Folder) {
            self.remove(name, expected)?;
            fs::mkdirat(&self.0, name, permissions(mode | 0o700))?;
        }
        let folder = fs::openat(&self.0, name, OFlags::DIRECTORY | NO_LINK, Mode::empty())?;
        Ok(fs::fchmod(folder, permissions(mode))?)
    }

    /// Removes a file, a symlink or an empty folder, provided that it still has the stamp `expected`.
    pub fn remove(&self, name: &OsStr, expected: Option<i64>) -> io::Result<()> {
        match self.expect(name, expected)? {
            None => Ok(()),
            Some(Kind::Folder) => Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?),
            Some(_) => Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?),
        }
    }

    /// Fails unless what is at `name` has this stamp.
    pub fn expect(&self, name: &OsStr, stamp: Option<i64>) -> io::Result<Option<Kind>> {
        match self.status(name)? {
            found if found.map(|found| found.version_stamp()) == stamp => Ok(found.map(|found| found.kind())),
            _ => Err(io::Error::other("it changed while it was being restored")),
        }
    }
}

/// A file that is written and not yet in its place. Dropping the draft removes the file.
pub(crate) struct Draft<'f> {
    folder: &'f Folder,
    name: &'static str,
}

impl Draft<'_> {
    /// Renames the draft to `name`, provided that what is there still has the stamp `expected`.
    pub fn put(self, name: &OsStr, expected: Option<i64>) -> io::Result<()> {
        let folder = &self.folder.0;
        if self.folder.expect(name, expected)? == Some(Kind::Folder) {
            fs::unlinkat(folder, name, AtFlags::REMOVEDIR)?;
        }
        Ok(fs::renameat(folder, self.name, folder, name)?)
    }

    fn remove(&self) {
        fs::unlinkat(&self.folder.0, self.name, AtFlags::empty()).unwrap_or_default();
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.remove();
    }
}

fn permissions(mode: u32) -> Mode {
    Mode::from_bits_truncate((mode & 0o7777) as RawMode)
}
