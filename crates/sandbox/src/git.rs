//! The parts of a repository that commits need, and the parts that make git run a program.

use std::fs;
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
        let mut walls = Self::default();
        // Confined code could otherwise make a repository here, which the person's next `git status` would obey.
        walls.read_only.extend(["config", "hooks", "commondir"].map(|name| project.join(".git").join(name)));
        let Some(checkout) = Checkout::around(project).filter(is_acknowledged) else { return walls };

        walls.close_git_folder(&checkout.repository);
        walls.close_submodules(&checkout.repository.join("modules"));
        let own = checkout.root.join(".git");
        for folder in entries(checkout.repository.join("worktrees")) {
            // A worktree that confined code can rewrite anyway is left open, so that it can be removed.
            let is_protected = |file: PathBuf| file == own || file.exists() && !is_writable(&file);
            if worktree_of(&folder).is_some_and(is_protected) {
                walls
                    .read_only
                    .extend(["commondir", "gitdir", "config.worktree"].map(|name| folder.join(name)));
                walls.close_submodules(&folder.join("modules"));
            }
        }
        let submodules = submodule_paths(&checkout.root).into_iter().map(|folder| folder.join(".git"));
        walls.read_only.extend(submodules.chain([own]).filter(|file| file.is_file()));
        Self { checkout: Some(checkout), ..walls }
    }

    fn close_git_folder(&mut self, folder: &Path) {
        self.read_only.extend(["config", "config.worktree", "commondir"].map(|name| folder.join(name)));
        self.read_only_folders.push(folder.join("hooks"));
    }

    /// A submodule's name may have slashes in it, and a submodule may have submodules.
    fn close_submodules(&mut self, modules: &Path) {
        for folder in entries(modules).filter(|folder| !folder.is_symlink()) {
            if folder.join("config").is_file() {
                self.close_git_folder(&folder);
                self.close_submodules(&folder.join("modules"));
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
    let is_submodule = || {
        values(&repository.join("config"), "worktree")
            .any(|path| Route::of(&repository.join(path)).real == *root)
    };
    *repository == dot_git || is_worktree() || is_submodule()
}

/// The `.git` file of the worktree that a folder in `worktrees/` belongs to.
fn worktree_of(folder: &Path) -> Option<PathBuf> {
    let text = String::from_utf8(read_exactly(&folder.join("gitdir"))?).ok()?;
    Some(Route::of(&folder.join(text.trim_end())).real)
}

fn submodule_paths(root: &Path) -> Vec<PathBuf> {
    let folders = values(&root.join(".gitmodules"), "path").map(|path| root.join(path));
    folders.filter(|folder| fs::canonicalize(folder).is_ok_and(|real| real.starts_with(root))).collect()
}

/// The values of a key in a config file, in the form that git itself writes.
fn values(file: &Path, key: &str) -> impl Iterator<Item = String> + use<> {
    let bytes = read_exactly(file).unwrap_or_default();
    let value = |line: &str| {
        let (name, value) = line.split_once('=')?;
        (name.trim() == key).then(|| value.trim().trim_matches('"').to_owned())
    };
    String::from_utf8_lossy(&bytes).lines().filter_map(value).collect::<Vec<_>>().into_iter()
}
