//! This machine, as the hosts that run on it find it.

use std::env;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use askgate_analysis::{Disk, Environment, FileSystem};
use askgate_common::files;
use askgate_gate::Files;

use crate::claude_code::setup;

#[derive(clap::Args)]
#[command(next_help_heading = "Files")]
pub struct FileFlags {
    /// The policy [default: policy.json in $ASKGATE_HOME or the config folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The database [default: askgate.db in $ASKGATE_HOME or the data folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub db: Option<PathBuf>,
}

impl FileFlags {
    pub fn locate(&self) -> Result<Files> {
        Files::locate(self.policy.as_deref(), self.db.as_deref(), setup::SETTINGS)
    }
}

/// What each binary does first.
pub fn prepare_process() {
    // Past a limit on file size, a write should fail and be reported, not kill the process.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    askgate_analysis::hush_parser();
}

/// The environment of a call in `cwd`, or in this process's folder, with the project that the client names.
pub fn environment(cwd: Option<&Path>) -> Result<Environment> {
    let cwd =
        cwd.map_or_else(env::current_dir, std::path::absolute).context("cannot find the current folder")?;
    let named = files::variable("CLAUDE_PROJECT_DIR").map(|project| cwd.join(project));
    at(&cwd, &named.or_else(|| <dyn FileSystem>::work_tree(&Disk, &cwd)).unwrap_or_else(|| cwd.clone()))
}

pub(crate) fn at(cwd: &Path, project: &Path) -> Result<Environment> {
    let tmp = files::variable("TMPDIR").filter(|tmp| tmp.is_absolute()).unwrap_or_else(|| "/tmp".into());
    Ok(Environment::new(Rc::new(Disk), |name| env::var(name).ok(), cwd, project, &files::home()?, &tmp))
}
