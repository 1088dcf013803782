//! Which checkout a file is in, and whether it is in a build folder. Each folder is looked at once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use askgate_checkout::{Checkout, is_build_folder, is_placed_like_output};

use crate::Environment;

pub(crate) struct Checkouts<'e> {
    env: &'e Environment,
    folders: HashMap<PathBuf, Place>,
}

/// What holds for the files in one folder.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub checkout: Option<Rc<Checkout>>,
    /// The folder holds dependencies or a build's output, or lies in one that does.
    pub is_built: bool,
    pub is_in_git_folder: bool,
}

impl<'e> Checkouts<'e> {
    pub fn new(env: &'e Environment) -> Self {
        Self { env, folders: HashMap::new() }
    }

    pub fn around(&mut self, file: &Path) -> Place {
        file.parent().map(|folder| self.inside(folder)).unwrap_or_default()
    }

    pub fn inside(&mut self, folder: &Path) -> Place {
        if let Some(known) = self.folders.get(folder) {
            return known.clone();
        }
        let (outer, project) = (self.around(folder), Path::new(&self.env.folders.project.real));
        let own = self.env.fs.checkout(folder).map(Rc::new);
        // A project that is kept in `~/build` is no build output, and neither is a checkout beside it.
        let holds_work = project.starts_with(folder) || own.is_some() && !folder.starts_with(project);
        let is_tracked =
            || own.is_some() || outer.checkout.as_ref().is_some_and(|checkout| checkout.tracks_below(folder));
        // Where the disk must not or cannot be consulted, the name alone decides.
        let is_misplaced = || {
            self.env.fs.is_visible()
                && !self.env.assumes_loss
                && folder.parent() != Some(project)
                && !is_placed_like_output(folder, outer.checkout.as_deref())
        };
        let place = Place {
            is_built: !holds_work
                && (outer.is_built || is_build_folder(folder, || is_tracked() || is_misplaced())),
            is_in_git_folder: outer.is_in_git_folder || folder.ends_with(".git"),
            checkout: own.or(outer.checkout),
        };
        self.folders.insert(folder.to_owned(), place.clone());
        place
    }
}

impl Place {
    pub fn is_clean(&self, file: &Path) -> bool {
        self.checkout.as_ref().is_some_and(|checkout| checkout.is_clean(file))
    }

    pub fn tracks(&self, file: &Path) -> bool {
        self.checkout.as_ref().is_some_and(|checkout| checkout.blob(file).is_some())
    }
}
