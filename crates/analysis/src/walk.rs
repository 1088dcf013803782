//! The files that a recursive program would really reach.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use askgate_common::glob;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};

use crate::budget::{limit, price};
use crate::find::{Entry, Search};
use crate::fs::{FileKind, IgnoreFiles};
use crate::ignores::{Skip, Skips};
use crate::recorder::Recorder;
use crate::{Below, FilePath};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Filter {
    All(Links),
    Grep(Grep),
    Ripgrep(Ripgrep),
    /// What reaches one of the actions in a `find` expression.
    Find {
        search: Rc<Search>,
        action: usize,
        links: Links,
    },
}

/// What a program makes of a symlink that it comes across.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Links {
    Itself,
    Opened,
    /// Opened, and entered if it leads to a folder.
    Followed,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grep {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub exclude_folders: Vec<String>,
    /// An `--include` came first, so what no pattern matches is left out.
    pub only_included: bool,
    pub links: Links,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Ripgrep {
    /// Hidden files are searched too.
    pub hidden: bool,
    pub ignored: IgnoreFiles,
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

    /// Whether the program takes the entry, and whether it goes on into it.
    fn judge(&self, entry: &Entry) -> (bool, bool) {
        let is_folder = entry.kind == FileKind::Folder;
        let name = entry.shown.rsplit('/').next().unwrap_or_default();
        let named = |patterns: &[String]| patterns.iter().any(|pattern| glob::matches_shell(pattern, name));
        match self {
            Self::All(_) => (entry.depth > 0, true),
            Self::Ripgrep(_) => (!is_folder, true),
            Self::Grep(grep) if is_folder => (false, entry.depth == 0 || !named(&grep.exclude_folders)),
            Self::Grep(grep) => (named(&grep.include) || !grep.only_included && !named(&grep.exclude), true),
            Self::Find { search, action, .. } => search.judge(*action, entry),
        }
    }
}

/// What `filter` reaches below `root`, which the program knows as `text`. If `whole_folders`, all that is in a
/// folder that it takes is reached too.
pub(crate) fn below(
    recorder: &mut Recorder,
    root: &FilePath,
    text: &str,
    cwd: Option<&Path>,
    filter: &Filter,
    whole_folders: bool,
) -> Below {
    let (fs, cwd) = (&recorder.env.fs, cwd.map(Path::to_owned));
    let start = cwd.as_deref().unwrap_or(Path::new("/")).join(text);
    let Some(is_folder) = fs.is_folder(&start) else { return Below::Unknown };
    let written: Vec<FilePath> =
        recorder.changes.below(&root.real).map(|relative| root.join(relative)).collect();
    if recorder.budget.spend(written.iter().map(FilePath::size).sum(), limit::FILES).is_err() {
        return Below::Unknown;
    }
    let found = if is_folder && fs.kind(root.real.as_ref()) != Some(FileKind::Link) {
        let is_sure = !recorder.changes.has_ignore_file;
        let walk = Walk {
            root: root.clone(),
            text: text.to_owned(),
            cwd,
            filter: filter.clone(),
            whole_folders,
            is_sure,
        };
        let found = recorder.last_walk.take().filter(|(last, _)| *last == walk).map(|(_, found)| found);
        let found = found.unwrap_or_else(|| on_disk(recorder, &walk, &start));
        recorder.last_walk = Some((walk, found.clone()));
        found
    } else {
        Below::Nothing
    };
    match found {
        Below::Nothing if !written.is_empty() => Below::Files(written.into()),
        Below::Files(files) if !written.is_empty() => {
            match recorder.budget.spend(files.iter().map(FilePath::size).sum(), limit::FILES) {
                Ok(()) => Below::Files(written.into_iter().chain(files.iter().cloned()).collect()),
                Err(_) => Below::Unknown,
            }
        }
        found => found,
    }
}

/// All that decides what a walk finds on the disk.
#[derive(PartialEq)]
pub(crate) struct Walk {
    root: FilePath,
    text: String,
    cwd: Option<PathBuf>,
    filter: Filter,
    whole_folders: bool,
    is_sure: bool,
}

fn on_disk(recorder: &Recorder, walk: &Walk, start: &Path) -> Below {
    let Walk { root, text, cwd, filter, .. } = walk;
    let (env, whole_folders) = (recorder.env, walk.whole_folders);
    let mut skips = match filter {
        Filter::Ripgrep(ripgrep) => Some(ripgrep.skips(recorder, start, cwd.as_deref().unwrap_or(start))),
        Filter::All(_) | Filter::Grep(_) | Filter::Find { .. } => None,
    };

    let (takes, enters) = filter.judge(&Entry { shown: text, depth: 0, kind: FileKind::Folder });
    let mut files = Vec::from_iter(takes.then(|| root.clone()));
    // Each folder that is still to be read: its path from the start, and whether it is taken whole.
    let mut ahead =
        Vec::from_iter((enters || takes && whole_folders).then(|| (PathBuf::new(), takes && whole_folders)));
    while let Some((folder, is_whole)) = ahead.pop() {
        if recorder.budget.list(price::OPEN).is_none() {
            return Below::Unknown;
        }
        for (name, found) in env.fs.read_folder(&start.join(&folder)) {
            if recorder.budget.list(price::NAME).is_none() {
                return Below::Unknown;
            }
            let relative = folder.join(name);
            let is_link = found == FileKind::Link;
            let path = match filter.links() {
                Links::Followed => env.resolve(&start.join(&relative)),
                Links::Opened if is_link => env.resolve(&start.join(&relative)),
                Links::Opened | Links::Itself => env.fs.entry(root, &relative.to_string_lossy()),
            };
            let follows = is_link && filter.links() == Links::Followed;
            let kind = if follows { env.fs.target_kind(path.real.as_ref()).unwrap_or(found) } else { found };
            let is_loop =
                || folder.ancestors().any(|above| env.resolve(&start.join(above)).real == path.real);
            if follows && is_loop()
                || skips.as_mut().is_some_and(|skips| skips.leaves_out(&relative, kind == FileKind::Folder))
            {
                continue;
            }
            let (shown, depth) = (Path::new(text).join(&relative), relative.iter().count());
            let (takes, enters) = if is_whole {
                (true, true)
            } else {
                filter.judge(&Entry { shown: &shown.to_string_lossy(), depth, kind })
            };
            if kind == FileKind::Folder && (enters || takes && whole_folders) {
                ahead.push((relative, takes && whole_folders));
            }
            if takes && recorder.budget.spend(path.size(), limit::FILES).is_err() {
                return Below::Unknown;
            }
            files.extend(takes.then_some(path));
        }
    }
    Below::Files(files.into())
}

impl Ripgrep {
    fn skips<'s>(&self, recorder: &Recorder<'s>, root: &Path, cwd: &'s Path) -> Skips<'s> {
        // An ignore file that the line writes first, or a configuration file, could bring anything back.
        let is_sure = !recorder.changes.has_ignore_file
            && (self.ignored == IgnoreFiles::Git || recorder.env.variable("RIPGREP_CONFIG_PATH").is_none());
        let mut globs = OverrideBuilder::new(cwd);
        let globs =
            self.globs.iter().try_for_each(|glob| globs.add(glob).map(drop)).and_then(|()| globs.build());
        let mut types = TypesBuilder::new();
        if !self.types.is_empty() {
            self.types.iter().fold(types.add_defaults(), |types, name| types.select(name));
        }
        // If a rule does not compile, nothing is left out.
        let (globs, types, is_sure) = match (globs, types.build()) {
            (Ok(globs), Ok(types)) => (globs, types, is_sure),
            _ => (Override::empty(), Types::empty(), false),
        };
        let skip = Skip {
            cwd,
            hidden: is_sure && !self.hidden,
            ignored: if is_sure { self.ignored } else { IgnoreFiles::None },
            globs,
            types,
        };
        Skips::new(recorder.env, root, skip)
    }
}
