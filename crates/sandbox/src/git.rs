//! The parts of a repository that commits need, and the parts that make git run a program.

use std::path::{Path, PathBuf};

use askgate_checkout::Checkout;

use crate::paths::{Route, entries, read_exactly};

#[derive(Default)]
pub(crate) struct GitWalls {
    pub checkout: Option<Checkout>,
    pub read_only: Vec<PathBuf>,
    pub read_only_folders: Vec<PathBuf>,
}

impl GitWalls {
    /// `is_writable` tells whether confined code can write a path, leaving git's folders aside.
    pub fn around(project: &Path, is_writable: impl Fn(&Path) -> bool) -> Self {
        let checkout = Checkout::around(project).filter(is_acknowledged);
        let mut walls = Self::default();
        // These hold with no repository too. Confined code could make one here, or make this one look broken.
        let dot_git = project.join(".git");
        walls.read_only.extend(["config", "hooks", "commondir"].map(|name| dot_git.join(name)));
        // If `.git` looks broken, git takes a folder with a `HEAD` for the repository, and obeys a config beside it.
        walls.read_only.push(project.join("HEAD"));
        let own = checkout.as_ref().map_or(dot_git.clone(), |checkout| checkout.root.join(".git"));
        let repository = checkout.as_ref().map_or(&dot_git, |checkout| &checkout.repository);
        if repository.is_dir() {
            walls.close_git_folder(repository);
        }
        for folder in entries(repository.join("worktrees")) {
            // A worktree that confined code can rewrite anyway is left open, so that it can be removed.
            let is_protected = |file: PathBuf| file == own || file.exists() && !is_writable(&file);
            if worktree_of(&folder).is_some_and(is_protected) {
                walls
                    .read_only
                    .extend(["commondir", "gitdir", "config.worktree"].map(|name| folder.join(name)));
                walls.close_submodules(&folder.join("modules"));
            }
        }
        walls.read_only.extend([own, dot_git].into_iter().filter(|file| file.is_file()));
        Self { checkout, ..walls }
    }

    fn close_git_folder(&mut self, folder: &Path) {
        self.read_only.extend(["config", "config.worktree", "commondir"].map(|name| folder.join(name)));
        self.read_only_folders.push(folder.join("hooks"));
        self.read_only
            .extend(submodule_of(folder).map(|root| root.join(".git")).filter(|file| file.is_file()));
        self.close_submodules(&folder.join("modules"));
    }

    /// A submodule's name may have slashes in it, and a submodule may have submodules.
    fn close_submodules(&mut self, modules: &Path) {
        for folder in entries(modules).filter(|folder| !folder.is_symlink()) {
            if folder.join("config").is_file() {
                self.close_git_folder(&folder);
            } else {
                self.close_submodules(&folder);
            }
        }
    }
}

/// Whether the repository knows the checkout as its own. A `.git` file can name any repository, and would
/// otherwise make that one writable.
fn is_acknowledged(Checkout { root, repository, .. }: &Checkout) -> bool {
    let dot_git = root.join(".git");
    let is_worktree = || {
        entries(repository.join("worktrees")).any(|folder| worktree_of(&folder).as_ref() == Some(&dot_git))
    };
    *repository == dot_git || is_worktree() || submodule_of(repository).as_ref() == Some(root)
}

/// The `.git` file of the worktree that a folder in `worktrees/` belongs to.
fn worktree_of(folder: &Path) -> Option<PathBuf> {
    let text = String::from_utf8(read_exactly(&folder.join("gitdir"))?).ok()?;
    Some(Route::of(&folder.join(text.trim_end())).real)
}

/// The checkout that a submodule's git folder belongs to, as git itself writes it in the config.
fn submodule_of(folder: &Path) -> Option<PathBuf> {
    let config = String::from_utf8(read_exactly(&folder.join("config"))?).ok()?;
    let path = config.lines().find_map(|line| line.trim().strip_prefix("worktree = "))?;
    Some(Route::of(&folder.join(path.trim_matches('"'))).real)
}
