//! Path patterns, and rules' tests on files.

use std::iter;

use askgate_analysis::{Access, Below, FilePath, FileUse, Folders};
use askgate_common::glob;

use crate::decide::{Effect, Match, MatchMode};

/// A rule's `path` and `access`.
#[derive(Debug)]
pub(crate) struct FileTest {
    patterns: Vec<ListedPattern>,
    access: Vec<Access>,
}

#[derive(Debug)]
struct ListedPattern {
    pattern: Pattern,
    takes_back: bool,
}

impl FileTest {
    pub fn new(patterns: &[String], access: Option<&[Access]>, effect: Effect) -> Result<Self, String> {
        let listed = |written: &String| {
            let text = written.strip_prefix('!');
            Pattern::new(text.unwrap_or(written))
                .map(|pattern| ListedPattern { pattern, takes_back: text.is_some() })
        };
        let patterns: Vec<ListedPattern> = patterns.iter().map(listed).collect::<Result<_, _>>()?;
        if patterns.first().is_some_and(|first| first.takes_back) {
            return Err(
                "a pattern with ! takes back an earlier one; put one before it, such as \"/**\"".into()
            );
        }
        let mut access = access.unwrap_or(&[Access::Read, Access::Write]).to_vec();
        if effect == Effect::Allow && access.contains(&Access::Read) {
            access.push(Access::List);
        }
        Ok(Self { patterns, access })
    }

    pub fn catches(&self, file: &FileUse, folders: &Folders) -> Match {
        let may_read = file.guessed && file.access == Access::Write && self.access.contains(&Access::Read);
        if !self.access.contains(&file.access) && !may_read {
            return Match::No;
        }
        let caught = |path: &FilePath| self.holds(path, folders, MatchMode::Broad);
        match (&file.path, &file.below) {
            (Some(path), _) if caught(path) => Match::Yes,
            (Some(_), Below::Nothing) => Match::No,
            (Some(_), Below::Files(files)) => Match::from(files.iter().any(caught)).min(Match::Maybe),
            (None, _) | (_, Below::Unknown) => Match::Maybe,
        }
    }

    pub fn covers(&self, file: &FileUse, folders: &Folders) -> bool {
        let covered = |path: &FilePath| self.holds(path, folders, MatchMode::Strict);
        self.access.contains(&file.access)
            && file.path.as_ref().is_some_and(covered)
            && match &file.below {
                Below::Nothing => true,
                Below::Files(files) => files.iter().all(covered),
                Below::Unknown => self.patterns.iter().all(|listed| !listed.takes_back),
            }
    }

    fn holds(&self, path: &FilePath, folders: &Folders, mode: MatchMode) -> bool {
        let holds_for = |spelling: &str| {
            let last = self.patterns.iter().rev().find(|ListedPattern { pattern, takes_back }| {
                // What is taken back from a deny is as widely read as what the deny names.
                let anywhere = *takes_back || mode == MatchMode::Broad;
                let fold = path.folds_case && *takes_back == (mode == MatchMode::Strict);
                let loosens = *takes_back == (mode == MatchMode::Broad);
                pattern.contains(spelling, folders, anywhere, fold)
                    && !(loosens && pattern.anchor == Anchor::Tmp && is_in_temporary_home(spelling, folders))
            });
            last.is_some_and(|listed| !listed.takes_back)
        };
        match mode {
            MatchMode::Broad => path.spellings().any(holds_for),
            MatchMode::Strict => holds_for(&path.real),
        }
    }
}

/// A home folder inside the temporary one, as in some containers, is no scratch space.
fn is_in_temporary_home(path: &str, folders: &Folders) -> bool {
    below(&folders.tmp.real, &folders.home.real, false).is_some()
        && folders.home.spellings().any(|home| below(home, path, false).is_some())
}

#[derive(Debug)]
pub(crate) struct Pattern {
    anchor: Anchor,
    /// How many `..` lead up from the anchor.
    ups: usize,
    /// Relative to the anchor, without `.`, `..` or a final `/**`.
    glob: String,
    /// It ended in `/**`.
    deep: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Anchor {
    Root,
    Home,
    Tmp,
    Project,
    /// The glob is one name, at any depth.
    Name,
}

impl Pattern {
    fn new(text: &str) -> Result<Self, String> {
        glob::validate(text)?;
        let pattern = Self::rooted(text, MatchMode::Broad);
        if text.is_empty() || text != text.trim() {
            return Err(format!("the path {text:?} is empty or has a space at one end"));
        }
        if pattern.anchor != Anchor::Project {
            return Ok(pattern);
        }
        if text.starts_with(['$', '~']) && text.contains('/') {
            return Err(format!("{text:?} starts at an unknown folder; use /, ./, ~/ or $TMPDIR/"));
        }
        let is_name = !text.trim_end_matches('/').contains('/') && !pattern.glob.is_empty();
        Ok(if is_name { Self { anchor: Anchor::Name, ..pattern } } else { pattern })
    }

    /// A pattern in which even a bare name starts at the project root.
    pub fn rooted(text: &str, mode: MatchMode) -> Self {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let (anchor, relative) = match first {
            "" if !text.is_empty() => (Anchor::Root, rest),
            "~" | "$HOME" => (Anchor::Home, rest),
            "$TMPDIR" => (Anchor::Tmp, rest),
            "**" if mode == MatchMode::Broad => (Anchor::Root, text),
            _ => (Anchor::Project, text),
        };
        let (mut ups, mut steps) = (0, Vec::new());
        for step in relative.split('/') {
            match step {
                "" | "." => {}
                ".." => ups += usize::from(steps.pop().is_none()),
                _ => steps.push(step),
            }
        }
        let deep = steps.pop_if(|last| *last == "**").is_some();
        Self { anchor, ups, glob: steps.join("/"), deep }
    }

    /// Whether the pattern matches the path itself; matching a folder above it is not enough.
    pub fn names(&self, path: &FilePath, folders: &Folders, mode: MatchMode) -> bool {
        match mode {
            MatchMode::Broad => {
                path.spellings().any(|spelling| self.matches(spelling, folders, self.deep, path.folds_case))
            }
            MatchMode::Strict => self.matches(&path.real, folders, self.deep, false),
        }
    }

    /// Whether the pattern matches `path` or a folder above it. A bare name counts outside the project only
    /// if `anywhere`, and never in the project's own path: `src` must not match all of `~/src/app`.
    fn contains(&self, path: &str, folders: &Folders, anywhere: bool, fold: bool) -> bool {
        if self.anchor != Anchor::Name {
            return self.matches(path, folders, true, fold);
        }
        let within = folders.project.spellings().find_map(|project| below(project, path, fold));
        within
            .or(anywhere.then_some(path))
            .is_some_and(|path| path.split('/').any(|name| self.is(name, fold)))
    }

    fn matches(&self, path: &str, folders: &Folders, or_folder_above: bool, fold: bool) -> bool {
        let from = |base: &str| {
            let base =
                (0..self.ups).fold(base, |base, _| base.rsplit_once('/').map_or("", |(folder, _)| folder));
            let Some(relative) = below(base, path, fold) else { return false };
            if self.glob.is_empty() {
                return or_folder_above || relative.is_empty();
            }
            let folders =
                relative.match_indices('/').map(|(end, _)| &relative[..end]).filter(|_| or_folder_above);
            iter::once(relative).chain(folders).any(|candidate| self.is(candidate, fold))
        };
        match self.anchor {
            Anchor::Root => from(""),
            Anchor::Home => folders.home.spellings().any(from),
            Anchor::Tmp => folders.tmp.spellings().any(from),
            Anchor::Project | Anchor::Name => folders.project.spellings().any(from),
        }
    }

    fn is(&self, text: &str, fold: bool) -> bool {
        !text.is_empty()
            && (glob::matches(&self.glob, text)
                || fold && glob::matches(&self.glob.to_lowercase(), &text.to_lowercase()))
    }
}

/// `path` relative to `folder`, if it is that folder or in it.
pub fn below<'p>(folder: &str, path: &'p str, fold: bool) -> Option<&'p str> {
    let folder = folder.trim_end_matches('/');
    let (start, rest) = path.split_at_checked(folder.len())?;
    if start != folder && !(fold && start.to_lowercase() == folder.to_lowercase()) {
        return None;
    }
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}
