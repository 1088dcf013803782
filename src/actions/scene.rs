//! The folders and the disk that a call's paths are read against.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::disk::REMOTE_HOME;
use super::{Disk, FilePath};
use crate::call::Host;
use crate::files;

#[derive(Clone, Debug)]
pub(crate) struct Scene {
    pub disk: Disk,
    /// Where the call would run, as the host spelled it.
    pub cwd: PathBuf,
    pub project: FilePath,
    pub home: FilePath,
    pub tmp: FilePath,
}

impl Scene {
    /// The scene of a call in `cwd`, or in this process's folder, with the project that the client names.
    pub fn here(cwd: Option<&Path>) -> Result<Self> {
        let cwd = cwd
            .map_or_else(env::current_dir, std::path::absolute)
            .context("cannot find the current folder")?;
        let named = files::variable("CLAUDE_PROJECT_DIR").map(|project| cwd.join(project));
        let project = named.or_else(|| work_tree(&cwd)).unwrap_or_else(|| cwd.clone());
        Self::local(&cwd, &project)
    }

    pub fn local(cwd: &Path, project: &Path) -> Result<Self> {
        let tmp = files::variable("TMPDIR").filter(|tmp| tmp.is_absolute()).unwrap_or_else(|| "/tmp".into());
        Ok(Self::on(Disk::Local, cwd, project, &files::home()?, &tmp))
    }

    /// The scene of a call in a container somewhere else, which works in `folder`.
    pub fn remote(folder: &Path) -> Self {
        Self::on(Disk::Remote, folder, folder, Path::new(REMOTE_HOME), Path::new("/tmp"))
    }

    /// The scene of a stored call.
    pub fn recorded(host: Host, cwd: &Path, project: &Path) -> Result<Self> {
        if host == Host::ManagedAgents { Ok(Self::remote(project)) } else { Self::local(cwd, project) }
    }

    pub fn on(disk: Disk, cwd: &Path, project: &Path, home: &Path, tmp: &Path) -> Self {
        let [project, home, tmp] = [project, home, tmp].map(|folder| disk.resolve(folder));
        Self { disk, cwd: cwd.to_owned(), project, home, tmp }
    }

    /// Resolves an absolute path, without looking again at the folders that lead to the project or the home.
    pub fn resolve(&self, path: &Path) -> FilePath {
        let mut known = [&self.project, &self.home].into_iter().filter(|folder| folder.aliases.is_empty());
        let within = known
            .find_map(|folder| Some(self.disk.resolve_from(folder, path.strip_prefix(&folder.real).ok()?)));
        within.unwrap_or_else(|| self.disk.resolve(path))
    }

    /// A path as a tool or a policy writes it: absolute, from `~`, or relative to `base`.
    pub fn absolute(&self, text: &str, base: &Path) -> PathBuf {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                format!("{}{rest}", self.home.written()).into()
            }
            _ => base.join(text),
        }
    }

    /// A variable that the call's shell starts with, going by this process's environment.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok().filter(|_| self.disk == Disk::Local)
    }

    /// What all worktrees of the project's repository have in common: git's folder, else the project.
    pub fn repository(&self) -> String {
        let project = Path::new(&self.project.real);
        let Some(root) = work_tree(project) else { return self.project.real.clone() };
        let pointer = |file: PathBuf| fs::read_to_string(file).ok();
        let mut folder = root.join(".git");
        if let Some(target) = pointer(folder.clone()).as_deref().and_then(|text| text.strip_prefix("gitdir:"))
        {
            folder = root.join(target.trim());
        }
        if let Some(common) = pointer(folder.join("commondir")) {
            folder.push(common.trim());
        }
        self.disk.resolve(&folder).real
    }
}

/// The nearest folder up from `folder` that has a `.git`.
pub(super) fn work_tree(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}
