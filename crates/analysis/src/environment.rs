//! Where a call would run: its folders, its disk and its variables.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::fs::{Empty, FileKind, FileSystem, Remote};
use crate::loss::Created;
use crate::path::REMOTE_HOME;
use crate::{FilePath, Variables};

/// The folders that paths and patterns can start at.
#[derive(Clone, Debug)]
pub struct Folders {
    /// As the host spelled it.
    pub cwd: PathBuf,
    pub project: FilePath,
    pub home: FilePath,
    pub tmp: FilePath,
    /// Those of `/tmp`, `/etc` and `/var` that are symlinks, as all three are on macOS.
    pub links: Vec<FilePath>,
    /// The home folder is a guess, so the rules that start at it may miss what they are meant for.
    pub is_home_unsure: bool,
    /// The project is a guess from a folder that the model chose, so nothing may be allowed for being in it.
    pub is_project_unsure: bool,
    /// The call names its `cwd`, so working there is as if it began with a `cd` from the project.
    pub is_cwd_chosen: bool,
}

impl Folders {
    /// Whether a real path is inside the temporary folder, and in neither the project nor the home folder.
    pub fn is_scratch(&self, path: &str) -> bool {
        let is_in = |folder: &str| Path::new(path).starts_with(folder);
        let through_link = self.links.iter().find(|link| link.written() == "/tmp");
        (is_in(&self.tmp.real) || is_in(through_link.map_or("/tmp", |link| &link.real)))
            && !is_in(&self.project.real)
            && !is_in(&self.home.real)
    }
}

#[derive(Clone, Debug)]
pub struct Environment {
    pub folders: Folders,
    pub fs: Rc<dyn FileSystem>,
    pub variables: Variables,
    /// The host may give a shell line a terminal, and type into it without a call that askgate sees.
    pub may_have_terminal: bool,
    /// The model can choose the shell that runs a line, and the host does not say which it chose.
    pub may_be_any_shell: bool,
    /// The files that this session has made, and may therefore delete.
    pub created: Rc<dyn Created>,
    /// Every deletion outside a build folder counts as a loss, so that a policy's tests do not depend on git's state.
    pub assumes_loss: bool,
    /// The variables in which the user can name the shell that runs a line.
    pub shell_variables: &'static [&'static str],
}

impl Environment {
    pub fn new(
        fs: Rc<dyn FileSystem>,
        variables: fn(&str) -> Option<String>,
        cwd: &Path,
        project: &Path,
        home: &Path,
        tmp: &Path,
    ) -> Self {
        let [home, tmp] = [home, tmp].map(|folder| fs.resolve(folder));
        let project = resolve_beside(&fs, [&home], project);
        let links = ["/tmp", "/etc", "/var"]
            .map(Path::new)
            .into_iter()
            .filter(|folder| fs.kind(folder) == Some(FileKind::Link));
        let links = links.map(|link| fs.resolve(link)).collect();
        Self {
            folders: Folders {
                cwd: cwd.to_owned(),
                project,
                home,
                tmp,
                links,
                is_home_unsure: false,
                is_project_unsure: false,
                is_cwd_chosen: false,
            },
            fs,
            variables: Variables::new(variables),
            may_have_terminal: false,
            may_be_any_shell: false,
            created: Rc::new(BTreeSet::new()),
            assumes_loss: false,
            shell_variables: &["SHELL"],
        }
    }

    /// A container somewhere else, which works in `folder`.
    pub fn remote(folder: &Path) -> Self {
        Self::new(Rc::new(Remote), |_| None, folder, folder, Path::new(REMOTE_HOME), Path::new("/tmp"))
    }

    /// A project without any files, for judging a call by its text alone.
    pub fn empty() -> Self {
        let [project, home, tmp] = ["/home/user/project", "/home/user", "/tmp"].map(Path::new);
        Self { assumes_loss: true, ..Self::new(Rc::new(Empty), |_| None, project, project, home, tmp) }
    }

    pub fn cwd(&self) -> &Path {
        &self.folders.cwd
    }

    pub fn project(&self) -> &Path {
        self.folders.project.written().as_ref()
    }

    pub fn home(&self) -> &Path {
        self.folders.home.written().as_ref()
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name)
    }

    /// Resolves an absolute path, without looking again at the folders that lead to the project or the home.
    pub fn resolve(&self, path: &Path) -> FilePath {
        resolve_beside(&self.fs, [&self.folders.project, &self.folders.home], path)
    }

    /// A path as a tool writes it: absolute, from `~`, or relative to the current folder.
    pub fn absolute(&self, text: &str) -> PathBuf {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                format!("{}{rest}", self.home().display()).into()
            }
            _ => self.cwd().join(text),
        }
    }

    /// The top of the worktree that holds a real path, if `git worktree add` made that worktree in the project's
    /// repository. The worktree's own `.git` must say so, since confined code can write the repository's list.
    pub fn linked_worktree(&self, path: &str) -> Option<PathBuf> {
        let found = crate::Repository::around(path.as_ref(), self)?;
        let is_linked = self.resolve(&found.own).real != found.id() && found.id() == self.repository();
        Some(found.root).filter(|root| is_linked && !Path::new(&self.folders.home.real).starts_with(root))
    }

    /// What all worktrees of the project's repository have in common: git's folder, else the project.
    pub fn repository(&self) -> String {
        let project = &self.folders.project.real;
        crate::Repository::around(project.as_ref(), self).map_or_else(|| project.clone(), |found| found.id())
    }
}

/// Resolves `path` from the first of the `known` folders that holds it.
fn resolve_beside<const N: usize>(fs: &Rc<dyn FileSystem>, known: [&FilePath; N], path: &Path) -> FilePath {
    let mut plain = known.into_iter().filter(|folder| folder.aliases.is_empty());
    let within =
        plain.find_map(|folder| Some(fs.resolve_from(folder, path.strip_prefix(&folder.real).ok()?)));
    within.unwrap_or_else(|| fs.resolve(path))
}
