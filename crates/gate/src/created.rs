//! Tells the rules on deleting which files a session has created.

use std::cell::OnceCell;
use std::path::Path;

use crate::Files;

/// The undo store is opened only if a rule asks. If it cannot be read, the session has created nothing.
#[derive(Debug)]
pub(crate) struct Created {
    session: String,
    files: OnceCell<Files>,
    found: OnceCell<Option<askgate_undo::Created>>,
}

impl Created {
    pub fn by(session: &str) -> Self {
        Self { session: session.to_owned(), files: OnceCell::new(), found: OnceCell::new() }
    }

    /// A host makes its call before the gate says where the store is.
    pub fn locate(&self, files: &Files) {
        self.files.get_or_init(|| files.clone());
    }
}

impl askgate_analysis::Created for Created {
    fn contains(&self, file: &Path) -> bool {
        let read = || self.files.get()?.open_undo_if_made().ok()??.created_by(&self.session).ok();
        self.found.get_or_init(read).as_ref().is_some_and(|created| created.contains(file))
    }
}
