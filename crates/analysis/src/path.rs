//! Finds out which file a path names.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use crate::fs::{FileKind, FileSystem};

/// The kernel gives up after as many.
const MOST_LINKS: usize = 40;
/// macOS mounts its writable volume here, and joins folders such as `Users` to `/` with firmlinks.
const DATA_VOLUME: &str = "/System/Volumes/Data/";
/// Each line has a folder's usual path, a tab, and its path on the data volume.
const FIRMLINKS: &str = "/usr/share/firmlinks";
/// Stands for the home folder on a disk that cannot be seen.
pub(crate) const REMOTE_HOME: &str = "/root";

/// An absolute path without `.` or `..`, under every name that led to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePath {
    /// With all symlinks followed.
    pub real: String,
    /// The other spellings: as written, then at each symlink on the way.
    pub aliases: Vec<String>,
    /// Its file system takes `.ENV` for `.env`.
    pub folds_case: bool,
}

impl FilePath {
    pub fn spellings(&self) -> impl Iterator<Item = &str> + Clone {
        self.aliases.iter().chain([&self.real]).map(String::as_str)
    }

    pub fn written(&self) -> &str {
        self.aliases.first().unwrap_or(&self.real)
    }

    /// The memory that it takes.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>() + self.spellings().map(|spelling| spelling.len() + 16).sum::<usize>()
    }

    /// The path of something in this folder that is known to be no symlink.
    pub fn join(&self, relative: &str) -> Self {
        let join = |folder: &String| [folder.trim_end_matches('/'), "/", relative].concat();
        Self { real: join(&self.real), aliases: self.aliases.iter().map(join).collect(), ..*self }
    }
}

impl dyn FileSystem {
    /// Resolves an absolute path as the kernel would. What does not exist yet is taken as written.
    pub fn resolve(&self, path: &Path) -> FilePath {
        self.resolve_from(&FilePath { real: "/".into(), aliases: Vec::new(), folds_case: false }, path)
    }

    /// Resolves `relative` in a folder that is resolved already, and that no symlink led to.
    pub(crate) fn resolve_from(&self, folder: &FilePath, relative: &Path) -> FilePath {
        let mut real = PathBuf::from(&folder.real);
        let mut aliases = vec![tidy(&real.join(relative))];
        let mut ahead = steps_reversed(relative);
        let mut deepest = None;
        while let Some(step) = ahead.pop() {
            if step == ".." {
                real.pop();
                continue;
            }
            real.push(step);
            if let Some(usual) = self.firmlink_to(&real) {
                aliases.push(tidy(&real.join(ahead.iter().rev().collect::<PathBuf>())));
                real = usual;
            }
            // Links under /proc mean something else to the process that will open them.
            let Some(kind) = (!real.starts_with("/proc")).then(|| self.kind(&real)).flatten() else {
                continue;
            };
            if kind != FileKind::Link {
                deepest = Some(real.clone());
            } else if let Some(target) = self.read_link(&real)
                && aliases.len() <= MOST_LINKS
            {
                aliases.push(tidy(&real.join(ahead.iter().rev().collect::<PathBuf>())));
                real.pop();
                if target.is_absolute() {
                    real = "/".into();
                }
                ahead.extend(steps_reversed(&target));
            }
        }
        let real = real.to_string_lossy().into_owned();
        if !self.is_visible()
            && let Some(in_home) = real.strip_prefix("/home/")
        {
            // Any user's folder may be the `~` of a rule.
            aliases.push(format!("{REMOTE_HOME}{}", in_home.find('/').map_or("", |end| &in_home[end..])));
        }
        aliases.dedup();
        aliases.retain(|alias| *alias != real);
        let folds_case = deepest.map_or(folder.folds_case, |path| self.folds_case(&path));
        FilePath { real, aliases, folds_case }
    }

    /// Like [`Self::resolve`], for a program that acts on a symlink itself and not on its target.
    pub fn resolve_entry(&self, path: &Path) -> FilePath {
        let names_the_target = ["/", "/."].iter().any(|end| path.to_string_lossy().ends_with(end));
        match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if !names_the_target => {
                self.entry(&self.resolve(folder), &name.to_string_lossy())
            }
            _ => self.resolve(path),
        }
    }

    /// The entry at `relative` in a resolved folder. No symlink is on the way, and the entry is not followed.
    pub(crate) fn entry(&self, folder: &FilePath, relative: &str) -> FilePath {
        let mut path = folder.join(relative);
        if on_data_volume(&path.real).is_some() {
            let written = PathBuf::from(&path.real);
            let usual = written
                .ancestors()
                .find_map(|above| Some(self.firmlink_to(above)?.join(written.strip_prefix(above).ok()?)));
            path.aliases.extend(usual.map(|usual| std::mem::replace(&mut path.real, tidy(&usual))));
        }
        path
    }

    /// The usual path of a folder on macOS's data volume, such as `/Users` for `/System/Volumes/Data/Users`.
    fn firmlink_to(&self, folder: &Path) -> Option<PathBuf> {
        let inside = on_data_volume(folder.to_str()?)?;
        let table = self.read(FIRMLINKS.as_ref())?;
        let mut links = table.lines().filter_map(|line| line.split_once('\t'));
        links.find(|(_, target)| target.eq_ignore_ascii_case(inside)).map(|(usual, _)| usual.into())
    }
}

/// The part of `path` below the data volume, whose names are the same in either letter case.
fn on_data_volume(path: &str) -> Option<&str> {
    let (start, inside) = path.split_at_checked(DATA_VOLUME.len())?;
    start.eq_ignore_ascii_case(DATA_VOLUME).then_some(inside)
}

/// `path` without `.` and `..`, going by its text alone.
pub fn tidy(path: &Path) -> String {
    let mut tidy = PathBuf::from("/");
    for step in steps_reversed(path).into_iter().rev() {
        if step == ".." {
            tidy.pop();
        } else {
            tidy.push(step);
        }
    }
    tidy.to_string_lossy().into_owned()
}

fn steps_reversed(path: &Path) -> Vec<OsString> {
    let is_step = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(is_step).map(|part| part.as_os_str().to_owned()).collect()
}
