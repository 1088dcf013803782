//! What a line has done to the disk so far, which its later commands will find there.

mod effects;

use std::collections::BTreeMap;
use std::path::Path;

#[derive(Default)]
pub(crate) struct Changes {
    /// How often each real path was written.
    written: BTreeMap<String, u32>,
    /// One of them may be an ignore file.
    pub has_ignore_file: bool,
    /// git may have checked out another branch, or other files.
    pub has_moved_head: bool,
    pub has_changed_git_config: bool,
    pub has_background_job: bool,
    pub made_folders: Vec<String>,
    /// Symlinks that the line has made or moved, and folders with such links: the disk cannot say where they lead.
    pub made_links: Vec<String>,
}

impl Changes {
    pub fn write(&mut self, real: &str) {
        self.has_ignore_file |= real.ends_with("ignore") || real.ends_with("/info/exclude");
        self.has_changed_git_config |= real.contains("/.git/") || real.ends_with("/.gitconfig");
        *self.written.entry(real.to_owned()).or_default() += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// The written paths below a folder, relative to it.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = &str> {
        let inside = format!("{}/", folder.trim_end_matches('/'));
        self.written.range(inside.clone()..).map_while(move |(path, _)| path.strip_prefix(&inside))
    }

    /// Whether the path was written, or something below it.
    pub fn touches(&self, real: &str) -> bool {
        self.written.contains_key(real) || self.below(real).next().is_some()
    }

    /// How often the path or a folder above it was written.
    pub fn overwrites(&self, real: &str) -> u32 {
        Path::new(real).ancestors().filter_map(|path| self.written.get(path.to_str()?)).sum()
    }
}
