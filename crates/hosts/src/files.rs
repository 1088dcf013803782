//! The flags that name askgate's own files.

use std::path::PathBuf;

use anyhow::Result;
use askgate_gate::Files;

use crate::clients::CLIENTS;

#[derive(Clone, clap::Args)]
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
        let profiles = CLIENTS.iter().map(|client| client.profile());
        let (hosts, switches) = profiles.map(|profile| (&profile.host, &profile.switches)).unzip();
        Ok(Files { hosts, switches, ..Files::locate(self.policy.as_deref(), self.db.as_deref())? })
    }
}
