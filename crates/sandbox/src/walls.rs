//! The limits of one call, as plain data.

use std::path::{Path, PathBuf};

use askgate_common::glob;
use serde::{Deserialize, Serialize};

use crate::{Openings, Stubs};

/// Confined code may read all but what is closed, and write only the project and the `writable` folders.
///
/// Paths are absolute. Where two entries nest, the deeper one wins. At the same path, the stricter one does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Walls {
    /// A path with no symlink in it. Its git folders are writable too, except for their config and hooks.
    pub project: PathBuf,
    /// These are made if they are missing.
    pub writable: Vec<PathBuf>,
    /// Files or folders. If one is missing and confined code makes it, it is set aside.
    pub read_only: Vec<PathBuf>,
    /// Like `read_only`, but a missing one is made as an empty folder.
    pub read_only_folders: Vec<PathBuf>,
    /// Absolute globs without braces. Each takes in all that is below what it matches.
    pub closed: Vec<String>,
    /// Absolute globs for the exceptions to `closed`, `secret_files` and `env_files`.
    pub reopened: Vec<String>,
    /// Globs from the project's root, for files that are closed.
    pub secret_files: Vec<String>,
    /// Globs from the project's root, for files that are shown as a copy with placeholders.
    pub env_files: Vec<String>,
    /// Lists of globs for variables' names. In each list the last match wins, and `!` takes a name back.
    pub secret_variables: Vec<Vec<String>>,
    /// Names, `*.` patterns or addresses. A name must resolve to a public address.
    pub hosts: Vec<String>,
    /// Each a `host` or `host:port` that may have a private address, such as a company's registry.
    pub private_hosts: Vec<String>,
    /// These win over `hosts` and `private_hosts`.
    pub denied_hosts: Vec<String>,
    /// Ports on the machine's loopback. They are never published.
    pub ports: Vec<u16>,
    /// askgate's own ports, which are never opened or published.
    pub own_ports: Vec<u16>,
    /// The call gets the real env files and variables, and runs apart from the session's other calls.
    pub secrets: bool,
    /// Those of the folders, hosts and ports that stay open for the session's later calls.
    pub lasting: Openings,
    /// Set for the call, so that its programs work within the walls.
    pub variables: Vec<(String, String)>,
    pub stubs: Option<Stubs>,
    /// Set if the client may run the call inside a sandbox of its own.
    pub nesting: Option<Nesting>,
    /// The call runs a program that may build something, with whatever the env files hold.
    pub may_build: bool,
}

/// How a call is confined if it finds itself inside its client's own sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nesting {
    /// Tells the model how to leave the client's sandbox, if the call seems to have failed for being there.
    pub hint: String,
    /// The call gets whatever network the client gives it, instead of none.
    pub keeps_network: bool,
}

/// Why confined code may not see a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hidden {
    Closed,
    SecretFile,
    EnvFile,
}

impl Walls {
    /// Makes an exception for a folder that is in a closed one.
    pub fn reopen(&mut self, folder: Option<&Path>) {
        let real = folder.and_then(|folder| folder.canonicalize().ok());
        self.reopened.extend(real.map(|folder| glob::escape(&folder.to_string_lossy())));
    }

    /// What the globs say of the path itself, whether or not it exists. A folder above it does not count, since
    /// the project may lie in a closed folder.
    pub(crate) fn hides(&self, path: &Path) -> Option<Hidden> {
        self.hides_in_project(path).or_else(|| {
            let is_closed = self.closed.iter().any(|glob| names(glob, &path.to_string_lossy()));
            (is_closed && !covers(&self.reopened, path)).then_some(Hidden::Closed)
        })
    }

    pub(crate) fn hides_in_project(&self, path: &Path) -> Option<Hidden> {
        let relative = path.strip_prefix(&self.project).ok()?.to_string_lossy();
        let is_among = |globs: &[String]| globs.iter().any(|glob| names(glob, &relative));
        let hidden = if is_among(&self.env_files) {
            Hidden::EnvFile
        } else {
            is_among(&self.secret_files).then_some(Hidden::SecretFile)?
        };
        (!covers(&self.reopened, path)).then_some(hidden)
    }

    pub(crate) fn is_secret_variable(&self, name: &str) -> bool {
        self.secret_variables.iter().any(|globs| glob::list_has(globs, name))
    }
}

/// A glob for all that is in a folder names the folder itself.
fn names(glob: &str, path: &str) -> bool {
    let glob = glob.trim_end_matches("/**");
    // A project has many files, and nearly all end otherwise than a glob does.
    if glob
        .bytes()
        .last()
        .is_some_and(|last| last.is_ascii_alphanumeric() && path.as_bytes().last() != Some(&last))
    {
        return false;
    }
    // Most globs are for a name at any depth, and matching the name alone is far quicker.
    match glob.strip_prefix("**/").filter(|name| !name.contains('/')) {
        Some(name) => glob::matches(name, path.rsplit('/').next().unwrap_or(path)),
        None => glob::matches(glob, path),
    }
}

/// Whether one of the globs names the path, or a folder above it.
pub(crate) fn covers(globs: &[String], path: &Path) -> bool {
    path.ancestors().any(|path| globs.iter().any(|glob| names(glob, &path.to_string_lossy())))
}
