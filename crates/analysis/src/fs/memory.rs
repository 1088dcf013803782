//! A file system in memory, for tests.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{FileKind, FileSystem, Permission};
use crate::Environment;

/// Each entry with a file's text or a link's target.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Memory(BTreeMap<PathBuf, (FileKind, String)>);

impl Memory {
    pub const HOME: &str = "/home/me";
    pub const PROJECT: &str = "/home/me/project";

    /// A repository with these entries: `file`, `file = text`, `folder/` or `link -> target`.
    pub fn project<'e>(entries: impl IntoIterator<Item = &'e str>) -> Environment {
        let mut fs = Self::default();
        for entry in entries.into_iter().chain([".git/", "/tmp/"]) {
            let (path, kind, text) = match (entry.split_once(" = "), entry.split_once(" -> ")) {
                (Some((path, text)), _) => (path, FileKind::File, text),
                (_, Some((path, target))) => (path, FileKind::Link, target),
                _ => (entry, if entry.ends_with('/') { FileKind::Folder } else { FileKind::File }, ""),
            };
            let path = PathBuf::from(crate::path::tidy(&Path::new(Self::PROJECT).join(path)));
            for folder in path.ancestors().skip(1) {
                fs.0.entry(folder.to_owned()).or_insert((FileKind::Folder, String::new()));
            }
            fs.0.entry(path).or_insert((kind, text.to_owned()));
        }
        let [project, home, tmp] = [Self::PROJECT, Self::HOME, "/tmp"].map(Path::new);
        Environment::new(Rc::new(fs), |_| None, project, project, home, tmp)
    }

    /// `path` with every symlink followed, if it exists.
    fn target(&self, path: &Path) -> Option<PathBuf> {
        let Some(folder) = path.parent() else { return Some(path.to_owned()) };
        let folder = self.target(folder)?;
        let Some(name) = path.file_name() else { return Some(folder.parent().unwrap_or(&folder).to_owned()) };
        match self.0.get_key_value(&folder.join(name))? {
            (_, (FileKind::Link, target)) => self.target(&folder.join(target)),
            (path, _) => Some(path.clone()),
        }
    }

    fn entry(&self, path: &Path) -> Option<&(FileKind, String)> {
        let inside = path.parent().zip(path.file_name()).filter(|_| !path.to_string_lossy().ends_with('/'));
        self.0.get(
            &inside
                .map_or_else(|| self.target(path), |(folder, name)| Some(self.target(folder)?.join(name)))?,
        )
    }
}

impl FileSystem for Memory {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        let kind = self.entry(path)?.0;
        (kind == FileKind::Folder || !path.to_string_lossy().ends_with('/')).then_some(kind)
    }

    fn target_kind(&self, path: &Path) -> Option<FileKind> {
        self.kind(&self.target(path)?)
    }

    fn read_link(&self, link: &Path) -> Option<PathBuf> {
        self.entry(link).map(|(_, target)| target.into())
    }

    fn read_folder(&self, folder: &Path) -> Box<dyn Iterator<Item = (OsString, FileKind)> + '_> {
        let Some(folder) = self.target(folder) else { return Box::new(std::iter::empty()) };
        let below = self.0.range(folder.clone()..).take_while(|(path, _)| path.starts_with(&folder));
        let inside = below.filter(|(path, _)| path.parent() == Some(&folder));
        let named = inside.filter_map(|(path, (kind, _))| Some((path.file_name()?.to_owned(), *kind)));
        Box::new(named.collect::<Vec<_>>().into_iter())
    }

    fn read_start(&self, file: &Path, most: usize) -> Option<Vec<u8>> {
        self.0
            .get(&self.target(file)?)
            .filter(|(kind, _)| *kind == FileKind::File)
            .map(|(_, text)| text.bytes().take(most).collect())
    }

    fn permits(&self, folder: &Path, _: Permission) -> bool {
        self.target_kind(folder) == Some(FileKind::Folder)
    }
}
