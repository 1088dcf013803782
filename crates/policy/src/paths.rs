//! Path patterns, and rules' tests on files.

use std::borrow::Cow;
use std::iter;

use askgate_analysis::{Access, Below, FilePath, FileUse, Folders, Treatment};
use askgate_common::glob;
use askgate_common::text::composed;

use crate::decide::{CacheKey, Effect, Match, MatchMode};
use crate::sieve::Sieve;
use crate::{Place, RuleSpec};

/// A rule's `path` and `access`.
#[derive(Clone, Debug)]
pub(crate) struct FileTest {
    pub cache_key: CacheKey,
    pub patterns: Vec<ListedPattern>,
    pub access: Vec<Access>,
    /// Whether git must ignore the files, or must not.
    pub ignored: Option<bool>,
    pub checkout: Option<bool>,
    pub worktree: bool,
    pub uncommitted: bool,
    pub loses: Option<bool>,
    when: Option<Treatment>,
}

#[derive(Clone, Debug)]
pub(crate) struct ListedPattern {
    pub pattern: Pattern,
    pub takes_back: bool,
}

impl FileTest {
    pub fn new(written: &[String], spec: &RuleSpec) -> Result<Self, String> {
        // Collected through a `Result`, the list would start with room for four, and then grow.
        let mut patterns = Vec::with_capacity(written.len());
        for written in written {
            let text = written.strip_prefix('!');
            let pattern = Pattern::new(text.unwrap_or(written))?;
            patterns.push(ListedPattern { pattern, takes_back: text.is_some() });
        }
        if patterns.first().is_some_and(|first| first.takes_back) {
            return Err(
                "a pattern with ! takes back an earlier one; put one before it, such as \"/**\"".into()
            );
        }
        let mut access = spec.access.as_deref().unwrap_or(&[Access::Read, Access::Write]).to_vec();
        if spec.effect == Effect::Allow && access.contains(&Access::Read) {
            access.push(Access::List);
        }
        Ok(Self {
            cache_key: CacheKey::unique(),
            patterns,
            access,
            ignored: spec.ignored,
            checkout: spec.checkout,
            worktree: spec.worktree,
            uncommitted: spec.uncommitted,
            loses: spec.loses,
            when: spec.when,
        })
    }

    pub fn asks_git(&self) -> bool {
        self.ignored.is_some()
            || self.checkout.is_some()
            || self.worktree
            || self.uncommitted
            || self.loses.is_some()
    }

    pub fn catches(&self, file: &FileUse, folders: &Folders) -> Match {
        let in_checkout = self.checkout.map_or(Match::Yes, |wanted| {
            file.is_in_checkout.map_or(Match::Maybe, |is_in| (is_in == wanted).into())
        });
        // A rule on creating or on overwriting only might match a write that could be either.
        let is_either = file.access == Access::Write && !self.names(file.access) && !self.may_be_read(file);
        let surely = if is_either { Match::Maybe } else { Match::Yes };
        match in_checkout.min(surely).min(self.catches_path(file, folders)) {
            Match::Yes if file.is_remote && !self.has_name_of(file, folders) => Match::Maybe,
            caught => caught,
        }
    }

    /// The files that the patterns match, among those that a use reaches.
    pub fn matching(&self, file: &FileUse, folders: &Folders) -> Vec<FilePath> {
        let Some(path) = file.path.as_ref().filter(|_| self.is_about(file)) else { return Vec::new() };
        let own = Some(path).filter(|path| self.holds(path, folders, MatchMode::Broad));
        own.into_iter().chain(self.caught_below(file, folders)).cloned().collect()
    }

    fn names(&self, access: Access) -> bool {
        self.access.iter().any(|own| own.includes(access))
    }

    fn may_be_read(&self, file: &FileUse) -> bool {
        file.guessed && file.access == Access::Write && self.names(Access::Read)
    }

    pub fn is_about(&self, file: &FileUse) -> bool {
        let may_be_named =
            file.access == Access::Write && (self.names(Access::Create) || self.names(Access::Overwrite));
        (self.names(file.access) || may_be_named || self.may_be_read(file))
            && self.when.is_none_or(|when| file.treatment == Some(when))
    }

    /// A bare name means the same on every machine, while `/var` and `~` are this machine's.
    fn has_name_of(&self, file: &FileUse, folders: &Folders) -> bool {
        let mut names =
            self.patterns.iter().filter(|listed| !listed.takes_back && listed.pattern.anchor == Anchor::Name);
        file.path.as_ref().is_some_and(|path| {
            names.any(|listed| {
                listed.pattern.contains(path.written(), folders, true, Fold::of(path, MatchMode::Broad))
            })
        })
    }

    fn catches_path(&self, file: &FileUse, folders: &Folders) -> Match {
        if !self.is_about(file) {
            return Match::No;
        }
        let caught = |path: &FilePath| self.holds(path, folders, MatchMode::Broad);
        if let (true, Some(files)) = (self.uncommitted && file.below != Below::Unknown, &file.uncommitted)
            && !files.iter().any(caught)
        {
            return Match::No;
        }
        match (self.loses, file.loss.as_deref()) {
            (Some(true), Some(loss)) if loss.files().any(caught) => return Match::Yes,
            (Some(true), Some(loss)) if !loss.is_unsure => return Match::No,
            (Some(false), Some(loss)) if loss.files().next().is_some() => return Match::No,
            (Some(false), Some(loss)) if !loss.is_unsure => {}
            (Some(_), _) => return Match::Maybe,
            (None, _) => {}
        }
        match (self.ignored, &file.unignored) {
            (Some(false), Some(files)) => return files.iter().any(caught).into(),
            (Some(true), Some(files)) if !files.is_empty() => return Match::No,
            (Some(_), None) => {
                return file
                    .path
                    .as_ref()
                    .map_or(Match::Maybe, |path| Match::from(caught(path)).min(Match::Maybe));
            }
            _ => {}
        }
        match (&file.path, &file.below) {
            (Some(path), _) if caught(path) => Match::Yes,
            (Some(_), Below::Nothing) => Match::No,
            (Some(_), Below::Files(_)) => {
                Match::from(self.caught_below(file, folders).next().is_some()).min(Match::Maybe)
            }
            (None, _) | (_, Below::Unknown) => Match::Maybe,
        }
    }

    pub fn covers(&self, file: &FileUse, folders: &Folders) -> bool {
        let covered = |path: &FilePath| self.holds(path, folders, MatchMode::Strict);
        self.names(file.access)
            && self
                .loses
                .is_none_or(|loses| file.loss.as_ref().is_some_and(|loss| loss.is_nothing() != loses))
            && (!self.worktree || file.is_in_worktree)
            && self.checkout.is_none_or(|wanted| file.is_in_checkout == Some(wanted))
            && self.ignored.is_none_or(|ignored| {
                file.unignored.as_ref().is_some_and(|files| files.is_empty() == ignored)
            })
            && file.path.as_ref().is_some_and(covered)
            && match &file.below {
                Below::Nothing => true,
                Below::Files(files) => files.iter().all(covered),
                Below::Unknown => self.patterns.iter().all(|listed| !listed.takes_back),
            }
    }

    /// The files below a use's path that the patterns match. There may be a hundred thousand, so the patterns are tried
    /// only on a file with a name on its way that a pattern could end in.
    fn caught_below<'f>(&self, file: &'f FileUse, folders: &Folders) -> impl Iterator<Item = &'f FilePath> {
        let files = if let Below::Files(files) = &file.below { &files[..] } else { &[] };
        let wanted =
            || self.patterns.iter().filter(|listed| !listed.takes_back).map(|listed| &listed.pattern);
        let mut sieve = file.path.as_ref().filter(|_| !files.is_empty()).and_then(|root| {
            let fold = Fold::of(root, MatchMode::Broad);
            let is_in_match = |path| wanted().any(|pattern| pattern.contains(path, folders, true, fold));
            let ends = wanted().map(|pattern| pattern.glob.as_str());
            (!root.spellings().any(is_in_match)).then(|| Sieve::new(root, ends))
        });
        files.iter().filter(move |file| {
            sieve.as_mut().is_none_or(|sieve| sieve.passes(file))
                && self.holds(file, folders, MatchMode::Broad)
        })
    }

    fn holds(&self, path: &FilePath, folders: &Folders, mode: MatchMode) -> bool {
        let holds_for = |spelling: &str| {
            let last = self.patterns.iter().rev().find(|ListedPattern { pattern, takes_back }| {
                // What is taken back from a deny is as widely read as what the deny names.
                let anywhere = *takes_back || mode == MatchMode::Broad;
                let loosens = *takes_back == (mode == MatchMode::Broad);
                let reading = if loosens { MatchMode::Strict } else { MatchMode::Broad };
                pattern.contains(spelling, folders, anywhere, Fold::of(path, reading))
                    && !(loosens && pattern.takes_home_for_scratch(spelling, folders))
            });
            last.is_some_and(|listed| !listed.takes_back)
        };
        match mode {
            MatchMode::Broad => path.spellings().any(holds_for),
            MatchMode::Strict => holds_for(&path.real),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    anchor: Anchor,
    /// How many `..` lead up from the anchor.
    ups: usize,
    /// Relative to the anchor, without `.`, `..` or a final `/**`.
    glob: String,
    /// It ended in `/**`.
    pub deep: bool,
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
        let (mut ups, mut glob) = (0, String::with_capacity(relative.len()));
        let pop = |glob: &mut String| glob.truncate(glob.bytes().rposition(|byte| byte == b'/').unwrap_or(0));
        for step in relative.split('/') {
            match step {
                "" | "." => {}
                ".." if glob.is_empty() => ups += 1,
                ".." => pop(&mut glob),
                _ if glob.is_empty() => glob.push_str(step),
                _ => glob.extend(["/", step]),
            }
        }
        let deep = glob == "**" || glob.ends_with("/**");
        if deep {
            pop(&mut glob);
        }
        Self { anchor, ups, glob, deep }
    }

    /// The same in terms that a sandbox has, if there are any. `project` is where `./` leads, unless that is
    /// wherever the session is.
    pub fn places(&self, folders: &Folders, project: Option<&str>) -> Option<Vec<Place>> {
        let base = match self.anchor {
            Anchor::Root => Some(""),
            Anchor::Home => Some(folders.home.real.as_str()),
            Anchor::Tmp => Some(folders.tmp.real.as_str()),
            Anchor::Project | Anchor::Name => project,
        };
        let place = |glob: String| {
            // A sandbox knows no escapes, and reads `[!a]` as `!` or `a`.
            let is_spelled =
                self.ups == 0 && !glob.contains('\\') && !glob.contains("[!") && !glob.contains("[^");
            let anywhere = glob.strip_prefix("**/").filter(|_| self.anchor == Anchor::Root);
            let name = anywhere.or((self.anchor == Anchor::Name).then_some(&glob));
            is_spelled.then(|| match (name, project, base) {
                (Some(name), None, _) => Place::Anywhere(name.to_owned()),
                (Some(name), Some(root), _) => Place::Absolute(format!("{root}/**/{name}")),
                (None, _, None) => Place::InProject(glob.clone()),
                (None, _, Some(base)) if glob.is_empty() && !base.is_empty() => {
                    Place::Absolute(base.to_owned())
                }
                (None, _, Some(base)) => Place::Absolute(format!("{base}/{glob}")),
            })
        };
        glob::choices(&self.glob)?.into_iter().map(place).collect()
    }

    /// Whether the pattern matches the path itself; matching a folder above it is not enough.
    pub fn names(&self, path: &FilePath, folders: &Folders, mode: MatchMode) -> bool {
        match mode {
            MatchMode::Broad => path
                .spellings()
                .any(|spelling| self.matches(spelling, folders, self.deep, Fold::of(path, mode))),
            MatchMode::Strict => self.matches(&path.real, folders, self.deep, Fold::of(path, mode)),
        }
    }

    /// Whether the pattern matches `path` or a folder above it. A bare name counts outside the project only
    /// if `anywhere`, and never in the project's own path: `src` must not match all of `~/src/app`.
    fn contains(&self, path: &str, folders: &Folders, anywhere: bool, fold: Fold) -> bool {
        if self.anchor != Anchor::Name {
            return self.matches(path, folders, true, fold);
        }
        let mut project = folders.project.spellings().filter(|_| !folders.is_project_unsure);
        let within = project.find_map(|project| fold.below(project, path));
        within
            .or(anywhere.then_some(path))
            .is_some_and(|path| path.split('/').any(|name| self.is(name, fold)))
    }

    fn matches(&self, path: &str, folders: &Folders, or_folder_above: bool, fold: Fold) -> bool {
        let from = |base: &str, path: &str| {
            let base =
                (0..self.ups).fold(base, |base, _| base.rsplit_once('/').map_or("", |(folder, _)| folder));
            let Some(relative) = fold.below(base, path) else { return false };
            if self.glob.is_empty() {
                return or_folder_above || relative.is_empty();
            }
            let folders =
                relative.match_indices('/').map(|(end, _)| &relative[..end]).filter(|_| or_folder_above);
            iter::once(relative).chain(folders).any(|candidate| self.is(candidate, fold))
        };
        match self.anchor {
            Anchor::Root => {
                // `/tmp/x` is also `/private/tmp/x`.
                let through =
                    |link: &FilePath| Some(format!("{}/{}", link.written(), fold.below(&link.real, path)?));
                from("", path)
                    || folders
                        .links
                        .iter()
                        .filter_map(through)
                        .any(|path| from("", path.trim_end_matches('/')))
            }
            Anchor::Home => folders.home.spellings().any(|base| from(base, path)),
            Anchor::Tmp => folders.tmp.spellings().any(|base| from(base, path)),
            // Any folder on the way may be the project.
            Anchor::Project | Anchor::Name if folders.is_project_unsure => {
                let mut bases = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
                fold.mode == MatchMode::Broad && bases.any(|base| from(base, path))
            }
            Anchor::Project | Anchor::Name => folders.project.spellings().any(|base| from(base, path)),
        }
    }

    /// A home folder inside the temporary one, as in some containers, is no scratch space.
    fn takes_home_for_scratch(&self, path: &str, folders: &Folders) -> bool {
        let is_around_home = match self.anchor {
            Anchor::Tmp => below(&folders.tmp.real, &folders.home.real).is_some(),
            Anchor::Root => matches!(self.glob.as_str(), "tmp" | "tmp/*"),
            Anchor::Home | Anchor::Project | Anchor::Name => false,
        };
        is_around_home && folders.home.spellings().any(|home| below(home, path).is_some())
    }

    fn is(&self, text: &str, fold: Fold) -> bool {
        !text.is_empty()
            && (glob::matches(&self.glob, text)
                || fold.matters(&self.glob, text)
                    && glob::matches(&fold.apply(&self.glob), &fold.apply(text)))
    }
}

/// Which differences between two names do not count.
#[derive(Clone, Copy)]
pub(crate) struct Fold {
    case: bool,
    /// `é` as one character or as two.
    form: bool,
    mode: MatchMode,
}

impl Fold {
    /// On macOS neither difference counts. A case-sensitive disk there still ignores the form, and cannot be told.
    pub fn of(path: &FilePath, mode: MatchMode) -> Self {
        let is_broad = mode == MatchMode::Broad;
        Self { case: is_broad && path.folds_case, form: is_broad || path.folds_case, mode }
    }

    fn matters(self, one: &str, other: &str) -> bool {
        self.case || self.form && !(one.is_ascii() && other.is_ascii())
    }

    fn apply(self, text: &str) -> Cow<'_, str> {
        let text = if self.form { composed(text) } else { text.into() };
        if self.case && text.contains(char::is_uppercase) { text.to_lowercase().into() } else { text }
    }

    /// Like [`below`], with these differences left aside.
    pub fn below<'p>(self, folder: &str, path: &'p str) -> Option<&'p str> {
        below(folder, path).or_else(|| {
            let folder = Some(folder.trim_end_matches('/')).filter(|folder| self.matters(folder, path))?;
            let end =
                path.match_indices('/').nth(folder.matches('/').count()).map_or(path.len(), |(at, _)| at);
            (self.apply(&path[..end]) == self.apply(folder)).then(|| path[end..].trim_start_matches('/'))
        })
    }
}

/// `path` relative to `folder`, if it is that folder or in it.
pub fn below<'p>(folder: &str, path: &'p str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}
