//! This machine, as the hosts that run on it find it.

use std::env;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use askgate_analysis::{Disk, Environment, FileSystem};
use askgate_common::files;
use nix::unistd::{Uid, User};

use crate::client::Profile;
use crate::clients::CLIENTS;

/// What each binary does first.
pub fn prepare_process() {
    // Past a limit on file size, a write should fail and be reported, not kill the process.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    askgate_analysis::hush_parser();
}

/// The environment of a call in `cwd`, or in this process's folder, as the default client would give it.
pub fn environment(cwd: Option<&Path>) -> Result<Environment> {
    FolderFlags::default().environment(CLIENTS[0].profile(), cwd)
}

// A project's settings can set the hook's environment, so `install` names these. clap would print a doc comment.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct FolderFlags {
    /// The folder that `~` stands for in the policy [default: $HOME]
    #[arg(long, value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// The folder that `$TMPDIR` stands for in the policy [default: $TMPDIR, else /tmp]
    #[arg(long, value_name = "DIR")]
    pub tmp: Option<PathBuf>,
}

impl FolderFlags {
    pub fn environment(&self, client: &Profile, cwd: Option<&Path>) -> Result<Environment> {
        let cwd = cwd
            .map_or_else(env::current_dir, std::path::absolute)
            .context("cannot find the current folder")?;
        let named = client.project_variable.and_then(files::variable).map(|project| cwd.join(project));
        let project =
            named.or_else(|| <dyn FileSystem>::work_tree(&Disk, &cwd)).unwrap_or_else(|| cwd.clone());
        Ok(Environment { shell_variables: client.shell_variables, ..self.at(&cwd, &project) })
    }

    /// For a call whose project is not known. What `cwd` suggests can then only tighten.
    pub fn without_project(&self, cwd: &Path) -> Environment {
        let mut env = self.at(cwd, <dyn FileSystem>::work_tree(&Disk, cwd).as_deref().unwrap_or(cwd));
        env.folders.is_project_unsure = true;
        env
    }

    pub fn at(&self, cwd: &Path, project: &Path) -> Environment {
        let is_usable = |folder: &PathBuf| folder.is_absolute() && folder.file_name().is_some();
        let tmp = self
            .tmp
            .clone()
            .or_else(|| files::variable("TMPDIR"))
            .filter(is_usable)
            .unwrap_or_else(|| "/tmp".into());
        let home = self.home.clone().or_else(env::home_dir).filter(|home| is_usable(home) && home.is_dir());
        let is_home_unsure = home.is_none();
        let home = home
            .or_else(|| Some(User::from_uid(Uid::current()).ok()??.dir))
            .unwrap_or_else(|| "/nonexistent".into());
        let mut local =
            Environment::new(Rc::new(Disk), |name| env::var(name).ok(), cwd, project, &home, &tmp);
        local.folders.is_home_unsure = is_home_unsure;
        local
    }
}
