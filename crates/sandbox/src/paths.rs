//! Using paths that confined code can tamper with.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};

/// The kernel follows no more symlinks in one path.
const MOST_LINKS: usize = 40;
const LARGEST_READ: u64 = 1 << 20;

/// Where a path leads, and by which symlinks. Its end need not exist.
#[derive(Debug)]
pub(crate) struct Route {
    pub real: PathBuf,
    pub links: Vec<PathBuf>,
}

impl Route {
    pub fn of(path: &Path) -> Self {
        // Nearly every path has no symlink in it, which one system call can tell.
        let is_plain = path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
        let outcome = || open_exactly(path, OFlags::DIRECTORY).map(drop).map_err(|why| why.kind());
        if is_plain && matches!(outcome(), Ok(()) | Err(ErrorKind::NotFound | ErrorKind::NotADirectory)) {
            return Self { real: path.components().collect(), links: Vec::new() };
        }
        let mut route = Self { real: "/".into(), links: Vec::new() };
        route.follow(path);
        route
    }

    fn follow(&mut self, path: &Path) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => _ = self.real.pop(),
                _ => self.real.push(part),
            }
            if matches!(part, Component::Normal(_))
                && self.links.len() < MOST_LINKS
                && let Ok(target) = fs::read_link(&self.real)
            {
                self.links.push(self.real.clone());
                self.real.pop();
                self.follow(&target);
            }
        }
    }
}

/// Opens a path only if no symlink is in it, so that it cannot have been redirected since it was checked.
pub(crate) fn open_exactly(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::CLOEXEC;
    #[cfg(target_os = "linux")]
    let opened = rustix::fs::openat2(
        rustix::fs::CWD,
        path,
        flags,
        Mode::empty(),
        rustix::fs::ResolveFlags::NO_SYMLINKS,
    );
    #[cfg(target_os = "macos")]
    let opened =
        rustix::fs::open(path, flags | OFlags::from_bits_retain(libc::O_NOFOLLOW_ANY as u32), Mode::empty());
    Ok(opened?)
}

/// The content of a small regular file with no symlink in its path.
pub(crate) fn read_exactly(path: &Path) -> Option<Vec<u8>> {
    let file = File::from(open_exactly(path, OFlags::RDONLY | OFlags::NONBLOCK).ok()?);
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST_READ)?;
    let mut bytes = Vec::new();
    file.take(LARGEST_READ).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The paths in a folder, or none if it cannot be listed.
pub(crate) fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Serialises paths whose names need not be UTF-8.
pub(crate) mod as_bytes {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::PathBuf;

    use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
    use serde::{Deserialize, Deserializer, Serializer};

    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

    pub fn serialize<S: Serializer>(paths: &[PathBuf], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(
            paths.iter().map(|path| percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string()),
        )
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
        let decode = |text: &String| OsString::from_vec(percent_decode_str(text).collect()).into();
        Ok(Vec::<String>::deserialize(from)?.iter().map(decode).collect())
    }
}
