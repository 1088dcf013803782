//! Reading and replacing files, with errors that name them.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

use anyhow::{Context, Result, anyhow};

const LARGEST_FILE: u64 = 64 << 20;

/// A path from the environment. An empty variable counts as unset.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn home() -> Result<PathBuf> {
    env::home_dir().context("cannot find the home folder; set HOME")
}

/// The file that a shell would run for this word.
pub fn program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").filter(|_| !name.contains('/')).unwrap_or_default();
    let name =
        name.strip_prefix("~/").and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or(name.into());
    program_on(env::split_paths(&path), &name)
}

/// The first file of this name in one of the folders that can be run.
pub fn program_on(folders: impl IntoIterator<Item = PathBuf>, name: &Path) -> Option<PathBuf> {
    let is_program = |file: &PathBuf| {
        file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
    };
    folders.into_iter().map(|folder| folder.join(name)).find(is_program)
}

/// `path` with `suffix` added to its name.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The text of a file that askgate found by itself, or `None` if there is no such file.
pub fn read_if_present(path: &Path) -> Result<Option<String>> {
    // A checkout can make its policy a link to a pipe or a terminal, where a read never ends.
    let open = |found: fs::Metadata| {
        if !found.is_file() {
            return Err(io::Error::other("it is not a regular file; remove it, or put a file in its place"));
        }
        // It may have been swapped since, and some files of `/proc` wait too.
        fs::File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)
    };
    text_of(path, fs::metadata(path).and_then(open))
}

fn text_of(path: &Path, file: io::Result<fs::File>) -> Result<Option<String>> {
    let read = |file: fs::File| {
        let mut text = String::with_capacity(file.metadata()?.len().min(LARGEST_FILE) as usize);
        file.take(LARGEST_FILE + 1).read_to_string(&mut text).map(|_| text)
    };
    match file.and_then(read) {
        Ok(text) if text.len() as u64 > LARGEST_FILE => {
            Err(anyhow!("{}: the file is over the limit of 64 MiB", path.display()))
        }
        Ok(text) => Ok(Some(text)),
        Err(why) if matches!(why.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(why) if why.kind() == ErrorKind::InvalidData => {
            Err(anyhow!("{}: the file is not UTF-8; save it as UTF-8", path.display()))
        }
        Err(why) => Err(why).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn read(path: &Path) -> Result<String> {
    read_if_present(path)?.with_context(|| format!("{}: no such file", path.display()))
}

/// Like [`read`], for a file that a person named. It may be a pipe.
pub fn read_named(path: &Path) -> Result<String> {
    text_of(path, fs::File::open(path))?.with_context(|| format!("{}: no such file", path.display()))
}

/// Replaces a file in one step, through any symlink, and keeps its mode. A reader sees all of it or none.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || -> Result<()> {
        // Not `canonicalize`: a link may lead to a file that is not there yet.
        let follow = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
        let target =
            &iter::successors(Some(std::path::absolute(path)?), follow).take(40).last().unwrap_or_default();
        let folder = target.parent().context("it is no file")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        if let Ok(old) = fs::metadata(target) {
            draft.as_file().set_permissions(old.permissions())?;
        } else {
            draft.as_file().set_permissions(PermissionsExt::from_mode(0o644))?;
        }
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        draft.persist(target)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Copies a file, if there is one, to a name beside it. No earlier backup is lost.
pub fn back_up(path: &Path) -> Result<Option<PathBuf>> {
    let Some(Ok(contents)) = path.is_file().then(|| fs::read(path)) else { return Ok(None) };
    let mut names = (1..).map(|n| beside(path, &if n == 1 { ".bak".to_owned() } else { format!(".bak{n}") }));
    let backup = names
        .find(|name| !name.exists() || name.is_file() && fs::read(name).is_ok_and(|kept| kept == contents));
    if let Some(backup) = &backup {
        fs::copy(path, backup).with_context(|| format!("cannot write the backup {}", backup.display()))?;
    }
    Ok(backup)
}
