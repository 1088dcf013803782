//! Collects the actions of one call, and turns words into the files and hosts that they name.

use std::path::{Path, PathBuf};

use url::Url;

use crate::budget::Budget;
use crate::path::tidy;
use crate::walk::{self, Filter, Listing};
use crate::{Access, Action, Below, Environment, FilePath, FileUse, Step, Word};

const MOST_ACTIONS: usize = 10_000;
/// The kernel takes no longer one.
pub const LONGEST_PATH: usize = 4_096;

pub(crate) struct Recorder<'s> {
    pub env: &'s Environment,
    pub steps: Vec<Step>,
    pub changes: Changes,
    pub budget: Budget,
}

/// What the line has done to the disk so far, which its later commands will find there.
#[derive(Default)]
pub(crate) struct Changes {
    pub written: Vec<FilePath>,
    pub made_folders: Vec<String>,
    /// Symlinks that the line has made or moved, and folders with such links: the disk cannot say where they lead.
    pub made_links: Vec<String>,
}

/// How a word is used as a path.
#[derive(Clone, Copy)]
pub(crate) struct Usage<'u> {
    pub access: Access,
    pub guessed: bool,
    /// What is reached below a folder, if anything is.
    pub recursion: Option<&'u Filter>,
    /// A symlink itself is meant, and not its target.
    pub of_entry: bool,
}

impl From<Access> for Usage<'_> {
    fn from(access: Access) -> Self {
        Self { access, guessed: false, recursion: None, of_entry: false }
    }
}

impl<'s> Recorder<'s> {
    pub fn new(env: &'s Environment) -> Self {
        Self { env, steps: Vec::new(), changes: Changes::default(), budget: Budget::new() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps.len() > MOST_ACTIONS || self.budget.is_spent()
    }

    /// Adds an action and returns its index. Loops and branches repeat actions, so a recent twin stands for it.
    pub fn push(&mut self, action: Action, parent: Option<usize>) -> usize {
        let step = Step { action, parent };
        let recent = self.steps.len().saturating_sub(32);
        self.steps[recent..].iter().position(|other| *other == step).map(|at| recent + at).unwrap_or_else(
            || {
                self.steps.push(step);
                self.steps.len() - 1
            },
        )
    }

    pub fn unknown(&mut self, why: impl Into<String>) {
        self.push(Action::Unknown(why.into()), None);
    }

    pub fn file<'u>(
        &mut self,
        usage: impl Into<Usage<'u>>,
        word: &Word,
        cwd: Option<&Path>,
        parent: Option<usize>,
    ) {
        let usage = usage.into();
        let found = match word {
            Word::Text(text) if text.is_empty() => return,
            Word::Listed(listing) if cwd == Some(&listing.cwd) => return self.listed(usage, listing, parent),
            Word::Text(text) if text.len() > LONGEST_PATH && usage.guessed => return,
            Word::Text(text) => absolute(text, cwd),
            Word::Number => absolute("0", cwd),
            Word::Listed(_) | Word::Dynamic { .. } => None,
        };
        if !usage.of_entry && found.as_deref().is_some_and(|path| is_stream(path, usage.access)) {
            return;
        }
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

    fn listed(&mut self, usage: Usage, listing: &Listing, parent: Option<usize>) {
        let filter = if usage.of_entry { listing.filter.clone() } else { listing.filter.opening_links() };
        for text in &listing.roots {
            let root = self.env.resolve(&listing.cwd.join(text));
            let mut below = match usage.access {
                Access::List => Below::Nothing,
                _ => walk::below(self, &root, text, Some(&listing.cwd), &filter, usage.recursion.is_some()),
            };
            let is_option = |file: &FilePath| {
                file.written()
                    .strip_prefix(root.written())
                    .is_some_and(|name| name.starts_with("/-") || listing.splits && name.contains(" -"))
            };
            if matches!(&below, Below::Files(files) if files.iter().any(is_option)) {
                self.unknown("a listed file has a name that would be taken for an option");
            }
            if let (Below::Files(files), true) = (&mut below, listing.splits) {
                // "a .env" is two names to whoever splits at blanks.
                let names = files.iter().filter_map(|file| file.written().strip_prefix(root.written()));
                let pieces = names
                    .flat_map(|name| name.split_whitespace().skip(1))
                    .map(|piece| piece.replace(['\'', '"', '\\'], ""));
                let pieces: Vec<_> = pieces.map(|piece| self.env.resolve(&listing.cwd.join(piece))).collect();
                files.extend(pieces);
            }
            // The folder is not itself among the names, so one nameless entry stands for them.
            let is_folder = self.env.fs.is_folder(Path::new(&root.real)) != Some(false);
            self.record(usage, Some(if is_folder { root.join("*") } else { root }), below, parent);
        }
    }

    pub fn record(&mut self, usage: Usage, path: Option<FilePath>, below: Below, parent: Option<usize>) {
        // Where these lead depends on the process that opens them.
        let is_indirect = |path: &FilePath| {
            path.real
                .strip_prefix("/proc/")
                .is_some_and(|rest| rest.split('/').any(|step| matches!(step, "cwd" | "root" | "fd" | "exe")))
        };
        let path = path.filter(|path| !is_indirect(path));
        if usage.access == Access::Write && !usage.guessed {
            self.changes.written.extend(path.clone());
            if let (Below::Files(files), false) = (&below, usage.of_entry) {
                self.changes.written.extend(files.iter().cloned());
            }
        }
        self.push(
            Action::File(FileUse { access: usage.access, path, below, guessed: usage.guessed }),
            parent,
        );
    }

    pub fn url(&mut self, word: &Word, cwd: Option<&Path>, parent: Option<usize>) {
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
                self.push(
                    Action::Host(host.map(|host| host.to_string().trim_end_matches('.').to_owned())),
                    parent,
                );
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
        || access != Access::Write && is_one_of(&["/dev/stdin", "/dev/zero", "/dev/random", "/dev/urandom"])
}
