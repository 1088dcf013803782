//! Where askgate's own files are.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use askgate_common::files::variable;
use askgate_policy::{Bounds, HostSettings, Layers, Policy, Protected, Source};

#[derive(Clone, Debug)]
pub struct Files {
    pub policy: PathBuf,
    /// A policy that was asked for by name must exist. In the usual place the starter stands in for it.
    pub policy_is_named: bool,
    /// Only if a person has just named it.
    pub policy_may_be_pipe: bool,
    pub system_policy: PathBuf,
    pub db: PathBuf,
    /// The home folder, if the hook was told it. A project can set `HOME`.
    pub home: Option<PathBuf>,
    /// A database that was asked for by name must exist to be read. In the usual place it may not be made yet.
    pub db_is_named: bool,
    pub host_settings: HostSettings,
}

impl Files {
    pub fn locate(policy: Option<&Path>, db: Option<&Path>, host_settings: HostSettings) -> Result<Self> {
        let usual =
            |name: &str, folder: fn(&directories::ProjectDirs) -> &Path| match variable("ASKGATE_HOME") {
                Some(home) => Ok(home.join(name)),
                None => directories::ProjectDirs::from("", "", "askgate")
                    .map(|folders| folder(&folders).join(name))
                    .context("cannot find the home folder; set HOME or ASKGATE_HOME"),
            };
        let chosen = |flag: Option<&Path>, name, folder| -> Result<PathBuf> {
            Ok(std::path::absolute(flag.map_or_else(|| usual(name, folder), |path| Ok(path.to_owned()))?)?)
        };
        Ok(Self {
            policy: chosen(policy, "policy.json", directories::ProjectDirs::config_dir)?,
            policy_is_named: policy.is_some(),
            policy_may_be_pipe: policy.is_some(),
            system_policy: "/etc/askgate/policy.json".into(),
            db: chosen(db, "askgate.db", directories::ProjectDirs::data_dir)?,
            home: None,
            db_is_named: db.is_some(),
            host_settings,
        })
    }

    pub fn user_policy(&self) -> Result<Source> {
        if self.policy_may_be_pipe && self.policy.exists() {
            return Source::read_named(&self.policy);
        }
        Source::of_user(&self.policy, self.policy_is_named)
    }

    pub fn home(&self) -> PathBuf {
        self.home.clone().or_else(env::home_dir).unwrap_or_default()
    }

    pub fn load_user_policy(&self) -> Result<Policy> {
        Policy::load(self.user_policy()?, Bounds { home: &self.home(), within: None })
    }

    /// One policy and the built-in protection of these files, with no other layer.
    pub fn protect(&self, policy: Policy) -> Layers {
        let (policies, database) = (vec![self.policy.clone(), self.system_policy.clone()], self.db.clone());
        Layers::new(
            policy,
            Protected { policies, database, binaries: binaries(), settings: self.host_settings },
        )
    }
}

/// This program, and where the two binaries would be beside it.
pub(crate) fn binaries() -> Vec<PathBuf> {
    let with_both = |own: PathBuf| [own.with_file_name("askgate"), own.with_file_name("askgate-hook"), own];
    env::current_exe().into_iter().flat_map(with_both).collect()
}
