//! What git would say of a file. Finding out takes time, so it is done only for the rules that ask.

use std::path::Path;

use crate::checkouts::Checkouts;
use crate::fs::FileKind;
use crate::ignores::Skips;
use crate::{Below, Environment, FilePath, FileUse};

impl FileUse {
    /// Fills in [`Self::unignored`], unless the files cannot be seen.
    pub fn look_up_ignored(&mut self, env: &Environment) {
        let (Some(path), None) = (&self.path, &self.unignored) else { return };
        if !env.fs.is_visible() || !self.is_seen() {
            return;
        }
        // A repository that is deleted whole takes its history with it, so it is the one around it that counts.
        let root = Path::new(&path.real).parent().and_then(|folder| env.fs.work_tree(folder));
        let mut rules = root.as_deref().map(|root| (root, Skips::of_git(env, root)));
        let is_kept = |file: &&FilePath| {
            let file = Path::new(&file.real);
            !rules.as_mut().is_some_and(|(root, skips)| {
                file.strip_prefix(root).is_ok_and(|file| skips.leaves_out(file, false))
            }) && env.fs.kind(file).is_some_and(|kind| kind != FileKind::Folder)
        };
        self.unignored = Some(self.reached().filter(is_kept).cloned().collect());
    }

    /// Adds to [`Self::uncommitted`] those of `files` that exist, and whose present content git does not have.
    pub fn look_up_uncommitted(&mut self, mut files: Vec<FilePath>, env: &Environment) {
        if self.path.is_some() && env.fs.is_visible() {
            files.retain(|file| env.fs.kind(file.real.as_ref()) == Some(FileKind::File));
            let mut checkouts = Checkouts::new(env);
            files.retain(|file| !checkouts.around(file.real.as_ref()).is_clean(file.real.as_ref()));
            self.uncommitted.get_or_insert_default().extend(files);
        }
    }

    pub fn look_up_worktree(&mut self, env: &Environment) {
        // Most writes are in the project, and must not pay for a look at git's files.
        if self.path.as_ref().is_some_and(|path| Path::new(&path.real).starts_with(&env.folders.project.real))
        {
            return;
        }
        let root =
            self.path.as_ref().filter(|_| self.is_seen()).and_then(|path| env.linked_worktree(&path.real));
        self.is_in_worktree =
            root.is_some_and(|root| self.reached().all(|file| Path::new(&file.real).starts_with(&root)));
    }

    /// Fills in [`Self::is_in_checkout`]. The home folder is no checkout, even with a `.git`, and neither are the
    /// hidden folders in it, where password stores and dotfiles live, nor git's own folder.
    pub fn look_up_checkout(&mut self, env: &Environment) {
        let (Some(path), true) = (&self.path, env.fs.is_visible()) else { return };
        let home = Path::new(&env.folders.home.real);
        let is_private = |root: &Path| {
            home.starts_with(root)
                || root.strip_prefix(home).is_ok_and(|inside| inside.to_string_lossy().starts_with('.'))
        };
        let root = env.fs.work_tree(path.real.as_ref()).filter(|root| !is_private(root));
        let is_inside =
            |file: &FilePath| root.as_ref().is_some_and(|root| Path::new(&file.real).starts_with(root));
        self.is_in_checkout = match &self.below {
            Below::Nothing => Some(is_inside(path) && !path.real.contains("/.git/")),
            Below::Files(files) => {
                Some(is_inside(path) && !path.real.contains("/.git/") && files.iter().all(is_inside))
            }
            Below::Unknown => None,
        };
    }
}
