//! A policy file's text.

use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::files;

use crate::layers::PROJECT_FILE;
use crate::{Bounds, Policy};

/// Which policy file, at which revision.
#[derive(Clone, Debug)]
pub struct Revision {
    pub name: String,
    pub version: u32,
    pub digest: String,
}

/// The files that `policy init` writes, by name.
pub const STARTERS: [(&str, &str); 2] = [("standard", STANDARD), ("guard", GUARD)];
pub const STANDARD: &str = r#"{
  "version": 1,
  "default": "host",
  "expires_after": "1h",
  "include": ["standard"],
  "rules": []
}
"#;
const GUARD: &str = r#"{
  "version": 1,
  "default": "pass",
  "expires_after": "1h",
  "include": ["guard"],
  "rules": []
}
"#;

/// The text of a policy, and what to call it in a message.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { name: path.display().to_string(), text: files::read(path)? })
    }

    /// A file that a person named, which may be a pipe.
    pub fn read_named(path: &Path) -> Result<Self> {
        Ok(Self { name: path.display().to_string(), text: files::read_named(path)? })
    }

    pub fn read_if_present(path: &Path) -> Result<Option<Self>> {
        Ok(files::read_if_present(path)?.map(|text| Self { name: path.display().to_string(), text }))
    }

    /// Loads it as the hook would: if it stands where a project's policy does, it includes nothing from outside.
    pub fn load_where_it_stands(self, env: &Environment) -> Result<Policy> {
        let file = env.cwd().join(&self.name);
        let folder = file.ancestors().nth(2).filter(|_| file.ends_with(PROJECT_FILE));
        let root = folder.map(|folder| env.resolve(folder).real).map(PathBuf::from);
        let root = root.map(|folder| env.fs.work_tree(&folder).unwrap_or(folder));
        Policy::load(self, Bounds { home: env.home(), within: root.as_deref() })
    }

    /// The user's policy, or the standard one if they have none. One that was asked for by name must exist.
    pub fn of_user(path: &Path, is_named: bool) -> Result<Self> {
        match Self::read_if_present(path)? {
            Some(source) => Ok(source),
            None if is_named || path.is_symlink() => anyhow::bail!(
                "{0}: no such policy file; restore it, or write one with `askgate policy init --policy {0}`",
                path.display()
            ),
            None => Ok(Self {
                name: "the built-in standard policy".into(),
                text: r#"{ "version": 1, "default": "ask", "expires_after": "1h", "include": ["standard"] }"#
                    .into(),
            }),
        }
    }
}
