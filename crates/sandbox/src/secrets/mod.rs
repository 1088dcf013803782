//! Programs may load secrets, but the model may not see them.

mod env_file;
mod mask;
mod placeholder;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;

use askgate_checkout::{Checkout, blob_id};

pub(crate) use self::env_file::EnvFile;
pub(crate) use self::mask::Mask;
use crate::paths::{Route, read_exactly};
use crate::session::digest;
use crate::{Found, Walls};

/// A value of an env file or a variable that must not show in a call's output.
#[derive(Clone, Debug)]
pub(crate) struct Secret {
    pub name: String,
    pub value: String,
    /// What confined code gets instead. A URL on loopback stays as it is.
    pub placeholder: String,
}

impl Secret {
    fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.to_owned(), placeholder: placeholder::of(name, value) }
    }

    pub fn among_variables(variables: &[(OsString, OsString)], walls: &Walls) -> Vec<Self> {
        let named =
            variables.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_string_lossy())));
        let secret =
            named.filter(|(name, value)| walls.is_secret_variable(name) && !placeholder::is_flag(value));
        secret.map(|(name, value)| Self::new(name, &value)).collect()
    }
}

/// The contents of the secret files that git had when the session began, such as a test's certificates.
/// `git show` would print them anyway, and covering them would make them look changed.
pub(crate) struct Committed {
    /// Keeps the digests for the session's later keepers.
    file: PathBuf,
    digests: OnceLock<BTreeSet<String>>,
}

impl Committed {
    pub fn new(file: PathBuf) -> Self {
        Self { file, digests: OnceLock::new() }
    }

    /// Only the session's first call counts, since later ones can change the index.
    pub fn note_once(&self, found: &Found) {
        self.digests.get_or_init(|| {
            let text = fs::read_to_string(&self.file).unwrap_or_else(|_| {
                let text = digests_in_git(found);
                _ = fs::write(&self.file, &text);
                text
            });
            text.lines().map(str::to_owned).collect()
        });
    }

    pub fn has(&self, content: &[u8]) -> bool {
        self.digests.get().is_some_and(|digests| !digests.is_empty() && digests.contains(&digest(content)))
    }
}

/// Compares contents and not times, which a forged index could match. Submodules have indexes of their own.
fn digests_in_git(found: &Found) -> String {
    let mut checkouts = BTreeMap::new();
    let digest_of = |file: &PathBuf| {
        let file = Route::of(file).real;
        let checkout = Checkout::around(file.parent()?)?;
        let blob = checkouts.entry(checkout.root.clone()).or_insert(checkout).blob(&file)?;
        let content = read_exactly(&file)?;
        (blob_id(blob.kind(), &content)? == blob).then(|| digest(&content) + "\n")
    };
    found.secret.iter().filter_map(digest_of).collect()
}
