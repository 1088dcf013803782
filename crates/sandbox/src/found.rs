//! The search for the files that a call's globs name.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use askgate_checkout::{Checkout, is_build_folder};
use askgate_common::glob;
use serde::{Deserialize, Serialize};

use crate::paths;
use crate::walls::{Hidden, Walls, covers};

const LONGEST_SEARCH: Duration = Duration::from_secs(5);

/// What the globs of some [`Walls`] match on the disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Found {
    /// The project's secret files and env files.
    #[serde(with = "paths::as_bytes")]
    pub(crate) secret: Vec<PathBuf>,
    #[serde(with = "paths::as_bytes")]
    pub(crate) closed: Vec<PathBuf>,
    #[serde(with = "paths::as_bytes")]
    pub(crate) reopened: Vec<PathBuf>,
    /// The folders that were searched, where the keeper watches for new secret files.
    #[serde(with = "paths::as_bytes")]
    pub(crate) folders: Vec<PathBuf>,
}

impl Found {
    /// Searches the project, except for its dependency and build folders.
    pub fn search(walls: &Walls) -> Result<Self> {
        Ok(Self::below(&walls.project, walls, |_| {})?.with_absolute_globs(walls))
    }

    /// For a call that must be confined although [`search`](Self::search) has failed. Of the project's secret files
    /// it has only those in the top folder, so the call must not run unasked.
    pub fn at_top(walls: &Walls) -> Self {
        let mut found = Self { folders: vec![walls.project.clone()], ..Self::default() };
        paths::entries(&walls.project).for_each(|path| found.add_file(path, walls));
        found.with_absolute_globs(walls)
    }

    /// Takes the project's files and folders from a walk that the caller has made anyway. A file comes as its folder
    /// and its name, and a symlink counts as one. What is outside the project is ignored.
    pub fn among<'w>(
        walls: &Walls,
        files: impl Iterator<Item = (&'w Path, &'w OsStr)>,
        folders: impl Iterator<Item = &'w Path>,
    ) -> Self {
        let mut found = Self::default();
        files.for_each(|(folder, name)| found.add_file(folder.join(name), walls));
        for folder in folders.filter(|folder| folder.starts_with(&walls.project)) {
            found.add_folder(folder.to_owned(), walls);
        }
        found.with_absolute_globs(walls)
    }

    /// Searches one folder of the project. `before_listing` lets a watch start without missing a file.
    pub(crate) fn below(top: &Path, walls: &Walls, mut before_listing: impl FnMut(&Path)) -> Result<Self> {
        let started = Instant::now();
        let checkout = LazyCell::new(|| Checkout::around(&walls.project));
        let is_skipped = |folder: &Path| {
            let has_tracked_files =
                || checkout.as_ref().is_some_and(|checkout| checkout.tracks_below(folder));
            folder != walls.project
                && (folder.ends_with(".git") || is_build_folder(folder, has_tracked_files))
        };
        let mut found = Self::default();
        let mut pending = vec![top.to_owned()];
        while let Some(folder) = pending.pop() {
            if is_skipped(&folder) || !found.add_folder(folder.clone(), walls) {
                continue;
            }
            ensure!(
                started.elapsed() < LONGEST_SEARCH,
                "{} is too large to search for secret files; start the session in a smaller folder",
                top.display()
            );
            before_listing(&folder);
            let entries = match fs::read_dir(&folder) {
                Ok(entries) => entries,
                Err(why) if matches!(why.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
                // Confined code could take the folder's permissions away, to hide a secret file from the search.
                Err(why) if why.kind() == ErrorKind::PermissionDenied => {
                    found.closed.extend(is_ours(&folder).then_some(folder));
                    continue;
                }
                Err(why) => return Err(why).with_context(|| format!("cannot search {}", folder.display())),
            };
            for entry in entries {
                let entry = entry.with_context(|| format!("cannot search {}", folder.display()))?;
                match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    true => pending.push(entry.path()),
                    false => found.add_file(entry.path(), walls),
                }
            }
        }
        Ok(found)
    }

    fn add_file(&mut self, file: PathBuf, walls: &Walls) {
        self.secret.extend(walls.hides_in_project(&file).map(|_| file));
    }

    /// Returns whether the folder is open, so that its entries matter. One named `.env` is a Python environment.
    fn add_folder(&mut self, folder: PathBuf, walls: &Walls) -> bool {
        let is_open = walls.hides_in_project(&folder) != Some(Hidden::SecretFile);
        if is_open { &mut self.folders } else { &mut self.closed }.push(folder);
        is_open
    }

    fn with_absolute_globs(mut self, walls: &Walls) -> Self {
        let mut listings = Listings::default();
        for glob in &walls.closed {
            // A glob such as `~/*/.env` must not close the file of which the project gets a copy.
            let is_closed = |path: &PathBuf| walls.hides(path) == Some(Hidden::Closed);
            self.closed.extend(listings.expand(glob).into_iter().filter(is_closed));
        }
        // A glob for a name at any depth is an exception to the secret files, and opens no folder.
        let inside_closed = walls
            .reopened
            .iter()
            .filter(|glob| !glob.contains("/**/"))
            .flat_map(|glob| listings.expand(glob));
        self.reopened = inside_closed.filter(|path| covers(&walls.closed, path)).collect();
        self
    }
}

fn is_ours(path: &Path) -> bool {
    // Where a folder cannot be examined, the one above it is what lacks permissions.
    fs::symlink_metadata(path).map_or(true, |found| found.uid() == rustix::process::geteuid().as_raw())
}

/// What has been read for earlier globs, since many share their folders.
#[derive(Default)]
struct Listings {
    entries: HashMap<PathBuf, Vec<(OsString, FileType)>>,
    folders: HashMap<String, Vec<PathBuf>>,
}

impl Listings {
    /// The paths that exist and that an absolute glob matches.
    fn expand(&mut self, glob: &str) -> Vec<PathBuf> {
        let glob = glob.trim_end_matches("/**");
        if !glob.contains(glob::is_special) {
            return Vec::from_iter(fs::symlink_metadata(glob).ok().map(|_| glob.into()));
        }
        self.matching(glob, |_| true)
    }

    /// The folders that a glob matches, other than dependency and build folders behind a wildcard.
    fn folders(&mut self, glob: &str) -> Vec<PathBuf> {
        if !glob.contains(glob::is_special) {
            return vec![Path::new("/").join(glob)];
        }
        if let Some(known) = self.folders.get(glob) {
            return known.clone();
        }
        let mut folders = self.matching(glob, |kind| !kind.is_file());
        folders.retain(|folder| !glob.ends_with('*') || !is_build_folder(folder, || true));
        self.folders.insert(glob.to_owned(), folders.clone());
        folders
    }

    fn matching(&mut self, glob: &str, is_wanted: fn(FileType) -> bool) -> Vec<PathBuf> {
        let (above, name) = glob.rsplit_once('/').unwrap_or(("", glob));
        let mut matched = Vec::new();
        for folder in self.folders(above) {
            let entries = self.entries.entry(folder.clone()).or_insert_with(|| {
                let listed = fs::read_dir(&folder).into_iter().flatten().flatten();
                listed.filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?))).collect()
            });
            let is_match = |(own, kind): &&(OsString, FileType)| {
                is_wanted(*kind) && glob::matches(name, &own.to_string_lossy())
            };
            matched.extend(entries.iter().filter(is_match).map(|(own, _)| folder.join(own)));
        }
        matched
    }
}
