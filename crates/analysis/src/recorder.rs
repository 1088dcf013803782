//! Collects the actions of one call, and turns words into the files and hosts that they name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use askgate_common::glob;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::budget::{Budget, limit, price};
use crate::changes::Changes;
use crate::fs::FileKind;
use crate::path::tidy;
use crate::walk::{self, Filter, Walk};
use crate::{
    Access, Action, Below, Environment, FilePath, FileUse, HostUse, Nested, Start, Step, Treatment, Word,
    globbing, listing,
};

const MOST_ACTIONS: usize = 10_000;
/// The kernel takes no longer one.
pub const LONGEST_PATH: usize = 4_096;

pub(crate) struct Recorder<'s> {
    pub env: &'s Environment,
    pub steps: Vec<Step>,
    /// For each step, how many of the steps may have run by the last time that it runs.
    pub horizons: Vec<usize>,
    pub starts: Vec<Start>,
    /// Where the command that is being followed begins.
    pub offset: usize,
    /// The actions that are found now are in a trap or a background job, and may run after any later one.
    pub is_deferred: bool,
    pub changes: Changes,
    pub budget: Budget,
    /// Where the actions that are found now are.
    pub nested: Option<Nested>,
    /// Whether they are in a container or on another machine.
    pub is_remote: bool,
    /// The real path of each script that was read, and the step that runs it.
    pub scripts: Vec<(String, usize)>,
    /// Moving or editing a folder looks at the same files several times.
    pub last_walk: Option<(Walk, Below)>,
}

/// How a word is used as a path.
#[derive(Clone, Copy)]
pub(crate) struct Usage<'u> {
    pub access: Access,
    pub treatment: Option<Treatment>,
    pub guessed: bool,
    /// What is reached below a folder, if anything is.
    pub recursion: Option<&'u Filter>,
    /// A symlink itself is meant, and not its target.
    pub of_entry: bool,
}

impl From<Access> for Usage<'_> {
    fn from(access: Access) -> Self {
        let treatment = (access == Access::Read).then_some(Treatment::Shown);
        Self { access, treatment, guessed: false, recursion: None, of_entry: false }
    }
}

impl Usage<'_> {
    pub const REPLACE: Self = Self {
        access: Access::Write,
        treatment: Some(Treatment::Replaced),
        guessed: false,
        recursion: None,
        of_entry: false,
    };
}

impl<'s> Recorder<'s> {
    pub fn new(env: &'s Environment) -> Self {
        Self {
            env,
            steps: Vec::new(),
            horizons: Vec::new(),
            starts: Vec::new(),
            offset: 0,
            is_deferred: false,
            changes: Changes::default(),
            budget: Budget::new(),
            last_walk: None,
            nested: None,
            is_remote: false,
            scripts: Vec::new(),
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps.len() > MOST_ACTIONS || self.budget.is_spent()
    }

    /// Adds an action and returns its index. Loops and branches repeat actions, so a recent twin stands for it.
    pub fn push(&mut self, action: Action, parent: Option<usize>) -> usize {
        let step = Step { action, parent, nested: self.nested };
        let recent = self.steps.len().saturating_sub(32);
        let horizon = if self.is_deferred { usize::MAX } else { self.steps.len() };
        if let Some(twin) = self.steps[recent..].iter().position(|other| *other == step).map(|at| recent + at)
        {
            self.horizons[twin] = horizon.max(self.horizons[twin]);
            return twin;
        }
        self.steps.push(step);
        self.horizons.push(horizon);
        self.steps.len() - 1
    }

    pub fn unknown(&mut self, why: impl Into<String>) {
        let why = why.into();
        if let Some(limit) = limit::ALL.into_iter().find(|limit| *limit == why) {
            self.budget.reach(limit);
        }
        self.push(Action::Unknown(why), None);
    }

    pub fn print(&mut self, variable: String, parent: Option<usize>) {
        self.push(Action::Print(variable), parent);
    }

    /// Notes each script whose text, as it was read, may not be the text that runs.
    pub fn doubt_changed_scripts(&mut self) {
        for (script, runner) in std::mem::take(&mut self.scripts) {
            if self.changes.has_moved_head || self.changes.overwrites(&script) > 0 {
                self.nested = Some(Nested::Script(runner));
                self.unknown("the line may change this script");
            }
        }
        self.nested = None;
    }

    pub fn file<'u>(
        &mut self,
        usage: impl Into<Usage<'u>>,
        word: &Word,
        cwd: Option<&Path>,
        parent: Option<usize>,
    ) {
        let usage = usage.into();
        if let Some(text) = word.text().filter(|text| text.contains(Word::STAMP)) {
            match globbing::matches(self, &glob::escape(text).replace(Word::STAMP, "*"), cwd) {
                Some(names) => {
                    names.into_iter().for_each(|name| self.named_file(usage, &Word::Text(name), cwd, parent))
                }
                None => self.named_file(usage, &Word::ANY, cwd, parent),
            }
        }
        self.named_file(usage, word, cwd, parent);
    }

    /// Notes that the files which were read from step `first` on are loaded, and not shown.
    pub fn mark_loaded(&mut self, first: usize) {
        for step in &mut self.steps[first..] {
            if let Action::File(file) = &mut step.action {
                file.treatment.take_if(|treatment| *treatment == Treatment::Shown);
            }
        }
    }

    /// Whether a word that starts with `prefix` may lead to a file that exists, or to a hidden one that does not yet.
    fn may_start_path(&self, prefix: &str, cwd: Option<&Path>) -> bool {
        let (folder, name) = prefix.split_at(prefix.rfind('/').map_or(0, |slash| slash + 1));
        let Some(folder) = absolute(folder, cwd).filter(|_| self.env.fs.is_visible()) else { return true };
        let starts_so = |entry: &str| entry.to_lowercase().starts_with(&name.to_lowercase());
        prefix.is_empty()
            || prefix.ends_with(['=', '@'])
            || prefix.split('/').any(|step| step.starts_with('.'))
            || self.changes.touches(&self.env.resolve(&folder).real)
            || name.is_empty() && self.env.fs.kind(&folder).is_some()
            || self.env.fs.read_folder(&folder).any(|(entry, _)| starts_so(&entry.to_string_lossy()))
    }

    fn named_file(&mut self, usage: Usage, word: &Word, cwd: Option<&Path>, parent: Option<usize>) {
        let found = match word {
            Word::Text(text) if text.is_empty() => return,
            Word::Listed(listing) if cwd == Some(&listing.cwd) => {
                return listing::record(self, usage, listing, parent);
            }
            Word::Text(text) if text.len() > LONGEST_PATH && usage.guessed => return,
            Word::Text(text) => absolute(text, cwd),
            // Among words that may be no paths at all, a number is none.
            Word::Number if usage.guessed => return,
            Word::Dynamic { prefix, splits: false, .. }
                if usage.guessed && !self.may_start_path(prefix, cwd) =>
            {
                return;
            }
            Word::Number | Word::Listed(_) | Word::Dynamic { .. } => None,
        };
        if !usage.of_entry && found.as_deref().is_some_and(|path| is_stream(path, usage.access)) {
            return;
        }
        let names = found.as_ref().map_or(0, |path| path.iter().count());
        let found = found.filter(|_| self.budget.work(names, price::NAME, limit::WORK).is_ok());
        let path = found.as_deref().filter(|path| !self.is_behind_made_link(path, usage)).map(|path| {
            if usage.of_entry { self.env.fs.resolve_entry(path) } else { self.env.resolve(path) }
        });
        let below = match (&path, word.text(), usage.recursion) {
            (Some(path), Some(text), Some(filter)) => walk::below(self, path, text, cwd, filter, false),
            _ => Below::Nothing,
        };
        self.record(usage, path, below, parent);
    }

    fn is_behind_made_link(&self, path: &Path, usage: Usage) -> bool {
        let stops_at_link = usage.of_entry || usage.access == Access::List;
        let is_made = |step: &Path| {
            self.env
                .resolve(step)
                .spellings()
                .any(|name| self.changes.made_links.iter().any(|link| link == name))
        };
        !self.changes.made_links.is_empty() && path.ancestors().skip(usize::from(stops_at_link)).any(is_made)
    }

    pub fn record(&mut self, usage: Usage, path: Option<FilePath>, below: Below, parent: Option<usize>) {
        // Where these lead depends on the process that opens them.
        let is_indirect = |path: &FilePath| {
            path.real
                .strip_prefix("/proc/")
                .is_some_and(|rest| rest.split('/').any(|step| matches!(step, "cwd" | "root" | "fd" | "exe")))
        };
        let path = path.filter(|path| !is_indirect(path));
        let is_sure_write = usage.access == Access::Write && !usage.guessed && !self.is_remote;
        let access = path
            .as_ref()
            .filter(|_| is_sure_write)
            .map_or(usage.access, |path| self.kind_of_write(path, &below));
        if access.is_write() && !usage.guessed && !matches!(self.nested, Some(Nested::Elsewhere(_))) {
            path.iter().for_each(|path| self.changes.write(&path.real));
            if let (Below::Files(files), false) = (&below, usage.of_entry) {
                // Past the budget nothing more is followed, so nothing would ask for them.
                if self.budget.spend(files.iter().map(FilePath::size).sum(), limit::FILES).is_ok() {
                    files.iter().for_each(|file| self.changes.write(&file.real));
                }
            }
        }
        let (Usage { treatment, guessed, .. }, is_remote) = (usage, self.is_remote);
        let file = FileUse { treatment, below, guessed, is_remote, ..FileUse::new(access, path) };
        let moved_here = self.moved_into(&file);
        self.push(Action::File(file), parent);
        moved_here.into_iter().for_each(|file| _ = self.push(Action::File(file), None));
    }

    fn kind_of_write(&self, path: &FilePath, below: &Below) -> Access {
        // A listing's names stand under a nameless entry of their folder.
        let kind = if path.real.ends_with("/*") {
            Some(FileKind::Folder)
        } else {
            self.env.fs.kind(path.real.as_ref())
        };
        match kind {
            None if self.env.fs.is_visible() && !self.changes.touches(&path.real) => Access::Create,
            None => Access::Write,
            Some(FileKind::Folder) if *below == Below::Nothing => Access::Write,
            Some(_) => Access::Overwrite,
        }
    }

    /// For a deletion of files that the line has moved: their deletion under the names that they have on the disk now.
    fn moved_into(&self, deletion: &FileUse) -> Vec<FileUse> {
        if deletion.access != Access::Delete || !self.changes.has_moves() {
            return Vec::new();
        }
        let origins: Option<Vec<_>> =
            deletion.reached().map(|path| self.changes.origins(&path.real, &self.budget)).collect();
        let Some(origins) = origins.filter(|_| !self.changes.has_unknown_move) else {
            return vec![FileUse::new(Access::Delete, None)];
        };
        // In order, a folder comes just before its files, which can then be below it in one action.
        let origins: BTreeSet<PathBuf> = origins.into_iter().flatten().map(PathBuf::from).collect();
        let mut groups: Vec<(PathBuf, FilePath, Vec<FilePath>)> = Vec::new();
        for origin in origins {
            match groups.last_mut().and_then(|group| Some((origin.strip_prefix(&group.0).ok()?, group))) {
                Some((rest, (_, top, files))) => files.push(top.join(&rest.to_string_lossy())),
                None => groups.push((origin.clone(), self.env.fs.resolve_entry(&origin), Vec::new())),
            }
        }
        // The move has needed an allow for these paths already.
        let deleted = |(_, top, files): (_, _, Vec<FilePath>)| FileUse {
            below: if files.is_empty() { Below::Nothing } else { Below::Files(files.into()) },
            guessed: true,
            is_remote: self.is_remote,
            ..FileUse::new(Access::Delete, Some(top))
        };
        groups.into_iter().map(deleted).collect()
    }

    pub fn url(&mut self, word: &Word, method: Option<String>, cwd: Option<&Path>, parent: Option<usize>) {
        let text = word.start();
        let has_scheme = text
            .split_once(":/")
            .is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+'));
        let whole = if has_scheme { text.to_owned() } else { format!("http://{text}") };
        let rest = whole.split_once(":/").map_or("", |(_, rest)| rest.trim_start_matches('/'));
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        // Parsers disagree on these, and curl expands braces and brackets.
        let is_ambiguous = authority.contains(|c: char| c.is_whitespace() || "\\{}".contains(c))
            || authority.matches('@').count() > 1;
        let is_complete = word.text().is_some() || !word.splits() && authority.len() < rest.len();

        match Url::parse(&whole).ok().filter(|_| is_complete && !is_ambiguous) {
            Some(url) if url.scheme() == "file" => {
                let path =
                    url.to_file_path().ok().filter(|_| word.text().is_some() && !text.contains(['{', '[']));
                let path = path.map_or(Word::ANY, |path| Word::from(&*path));
                self.file(Access::Read, &path, cwd, parent);
            }
            url => {
                // Under a scheme that it does not know, the parser leaves the host as written.
                let host = url.as_ref().and_then(|url| url::Host::parse(url.host_str()?).ok());
                let name = host.map(|host| host.to_string().trim_end_matches('.').to_owned());
                let port = url.as_ref().and_then(Url::port_or_known_default);
                // curl makes several URLs of one with braces.
                let url = url
                    .filter(|_| word.text().is_some() && !text.contains('{'))
                    .zip(name.as_ref())
                    .map(|(url, name)| {
                        let rest = percent_decode_str(&url[Position::BeforePath..Position::AfterQuery]);
                        format!(
                            "{name}:{}{}",
                            port.unwrap_or_default(),
                            rest.decode_utf8_lossy().to_lowercase()
                        )
                    });
                self.push(Action::Host(HostUse { name, port, method, url }), parent);
            }
        }
    }
}

pub(crate) fn absolute(text: &str, cwd: Option<&Path>) -> Option<PathBuf> {
    let path = if text.starts_with('/') { text.into() } else { cwd?.join(text) };
    (path.as_os_str().len() <= LONGEST_PATH).then_some(path)
}

/// The name under which bash hands over a process substitution.
pub(crate) const PIPE: &str = "/dev/fd/63";

/// Whether the path is a stream and no file. Writing to an input would reopen the file behind it.
fn is_stream(path: &Path, access: Access) -> bool {
    let is_one_of = |names: &[&str]| {
        path.starts_with("/dev")
            && names.contains(&tidy(path).as_str())
            && !path.iter().any(|step| step == "..")
    };
    is_one_of(&["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2", "/dev/tty", PIPE])
        || !access.is_write() && is_one_of(&["/dev/stdin", "/dev/zero", "/dev/random", "/dev/urandom"])
}
