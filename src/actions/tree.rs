//! The files that a recursive program would really reach.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use ignore::{DirEntry, WalkBuilder};

use super::analysis::Analysis;
use super::programs::find::{Candidate, Search};
use super::{Below, FilePath};
use crate::glob;

/// The names that a program prints, to be looked up only if another program opens them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Listing {
    pub(super) cwd: PathBuf,
    pub(super) roots: Vec<String>,
    pub(super) filter: Filter,
    /// The names are split at blanks on their way.
    pub(super) splits: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Filter {
    All(Links),
    Grep(Grep),
    Ripgrep(Ripgrep),
    /// What reaches one of the actions in a `find` expression.
    Find {
        search: Arc<Search>,
        action: usize,
        links: Links,
    },
}

/// What a program makes of a symlink that it comes across.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Links {
    Itself,
    Opened,
    /// Opened, and entered if it leads to a folder.
    Followed,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Grep {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub exclude_folders: Vec<String>,
    /// An `--include` came first, so what no pattern matches is left out.
    pub only_included: bool,
    pub links: Links,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ripgrep {
    /// Hidden files are searched too.
    pub hidden: bool,
    /// So are files that ignore rules name.
    pub ignored: bool,
    pub globs: Vec<String>,
    pub types: Vec<String>,
    pub links: Links,
}

impl Filter {
    /// The filter for a program that is handed these names and opens them.
    pub fn opening_links(&self) -> Self {
        let mut filter = self.clone();
        let (Self::All(links)
        | Self::Grep(Grep { links, .. })
        | Self::Ripgrep(Ripgrep { links, .. })
        | Self::Find { links, .. }) = &mut filter;
        *links = Links::Opened.max(*links);
        filter
    }

    fn links(&self) -> Links {
        let (Self::All(links)
        | Self::Grep(Grep { links, .. })
        | Self::Ripgrep(Ripgrep { links, .. })
        | Self::Find { links, .. }) = self;
        *links
    }

    /// Whether the program takes the entry, and whether it goes on into it. `shown` is its path as printed.
    fn judge(&self, entry: &DirEntry, shown: &str) -> (bool, bool) {
        let name = entry.file_name().to_string_lossy();
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let named = |patterns: &[String]| patterns.iter().any(|pattern| glob::matches_shell(pattern, &name));
        match self {
            Self::All(_) => (true, true),
            Self::Ripgrep(_) => (!is_folder, true),
            Self::Grep(grep) if is_folder => (false, entry.depth() == 0 || !named(&grep.exclude_folders)),
            Self::Grep(grep) => (named(&grep.include) || !grep.only_included && !named(&grep.exclude), true),
            Self::Find { search, action, .. } => {
                search.judge(*action, &Candidate { shown, depth: entry.depth(), kind: entry.file_type() })
            }
        }
    }
}

impl Analysis<'_> {
    /// What `filter` reaches below `root`, which the program knows as `text`. If `whole_folders`, all that is
    /// in a folder that it takes is reached too.
    pub fn below(
        &mut self,
        root: &FilePath,
        text: &str,
        cwd: Option<&Path>,
        filter: &Filter,
        whole_folders: bool,
    ) -> Below {
        let start = cwd.unwrap_or(Path::new("/")).join(text);
        let prefix = format!("{}/", root.real.trim_end_matches('/'));
        let mut files: Vec<FilePath> =
            self.written.iter().filter(|file| file.real.starts_with(&prefix)).cloned().collect();
        let Some(is_folder) = self.scene.disk.is_folder(&start) else { return Below::Unknown };
        if !is_folder || Path::new(&root.real).is_symlink() {
            return if files.is_empty() { Below::Nothing } else { Below::Files(files) };
        }

        let shown = |entry: &DirEntry, start: &Path, text: &str| match entry.path().strip_prefix(start) {
            Ok(relative) if entry.depth() > 0 => {
                Path::new(text).join(relative).to_string_lossy().into_owned()
            }
            _ => text.to_owned(),
        };
        let mut walk = WalkBuilder::new(&start);
        walk.standard_filters(false).follow_links(filter.links() == Links::Followed);
        if let Filter::Ripgrep(ripgrep) = filter {
            self.ripgrep_rules(&mut walk, ripgrep, cwd.unwrap_or(&start));
        }
        if !whole_folders {
            let (filter, start, text) = (filter.clone(), start.clone(), text.to_owned());
            walk.filter_entry(move |entry| {
                !entry.file_type().is_some_and(|kind| kind.is_dir())
                    || filter.judge(entry, &shown(entry, &start, &text)) != (false, false)
            });
        }

        let (mut taken_folder, mut closed_folder): (Option<PathBuf>, Option<PathBuf>) = (None, None);
        for entry in walk.build().flatten() {
            let Some(left) = self.entries_left.checked_sub(1).filter(|_| !self.is_exhausted()) else {
                return Below::Unknown;
            };
            self.entries_left = left;
            let is_in = |folder: &Option<PathBuf>| {
                folder.as_ref().is_some_and(|folder| entry.path().starts_with(folder))
            };
            if !is_in(&taken_folder) {
                let (takes, enters) = if is_in(&closed_folder) {
                    (false, true)
                } else {
                    filter.judge(&entry, &shown(&entry, &start, text))
                };
                if !enters {
                    closed_folder = Some(entry.path().to_owned());
                }
                if !takes {
                    continue;
                }
                if whole_folders {
                    taken_folder = Some(entry.path().to_owned());
                }
            }
            let relative = entry.path().strip_prefix(&start).unwrap_or(entry.path()).to_string_lossy();
            files.push(match filter.links() {
                _ if entry.depth() == 0 && matches!(filter, Filter::All(_)) => continue,
                _ if entry.depth() == 0 => root.clone(),
                Links::Followed => self.scene.resolve(entry.path()),
                Links::Opened if entry.path_is_symlink() => self.scene.resolve(entry.path()),
                Links::Opened | Links::Itself => root.join(&relative),
            });
        }
        Below::Files(files)
    }

    /// The `ignore` crate is ripgrep's own, so this is the walk that it would make. If a rule does not compile,
    /// nothing is left out.
    fn ripgrep_rules(&self, walk: &mut WalkBuilder, ripgrep: &Ripgrep, cwd: &Path) {
        // An ignore file that the line writes first, or a configuration file, could bring anything back.
        let is_unsure = self.written.iter().any(|file| file.real.ends_with("ignore"))
            || self.scene.variable("RIPGREP_CONFIG_PATH").is_some();
        if !ripgrep.ignored && !is_unsure {
            walk.standard_filters(true).add_custom_ignore_filename(".rgignore");
        }
        walk.hidden(!ripgrep.hidden && !is_unsure).current_dir(cwd);

        let mut globs = OverrideBuilder::new(cwd);
        let overrides =
            ripgrep.globs.iter().try_for_each(|glob| globs.add(glob).map(drop)).and_then(|()| globs.build());
        let mut types = TypesBuilder::new();
        if !ripgrep.types.is_empty() {
            ripgrep.types.iter().fold(types.add_defaults(), |types, name| types.select(name));
        }
        match (overrides, types.build()) {
            (Ok(overrides), Ok(types)) => walk.overrides(overrides).types(types),
            _ => walk.standard_filters(false),
        };
    }
}
