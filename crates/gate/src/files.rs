//! Where askgate's own files are.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use askgate_common::files::{self, beside, variable};
use askgate_policy::{Bounds, Layers, Policy, Protected, Source, Switches, UndoSettings};

use crate::Host;
use crate::store::Store;

/// Names the file beside the database that lists the other private files.
const PRIVATE_LIST: &str = "-private";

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
    /// The clients that askgate serves.
    pub hosts: Vec<&'static Host>,
    /// Their settings, which are protected like askgate's own files.
    pub switches: Vec<&'static Switches>,
}

impl Files {
    pub fn locate(policy: Option<&Path>, db: Option<&Path>) -> Result<Self> {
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
            hosts: Vec::new(),
            switches: Vec::new(),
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
    pub fn protect(&self, policy: Policy) -> Result<Layers> {
        let mut protected = Protected::new(self.db.clone(), self.switches.clone());
        protected.policies = vec![self.policy.clone(), self.system_policy.clone()];
        (protected.binaries, protected.private) = (binaries(), self.private_files()?);
        Ok(Layers::new(policy, protected))
    }

    /// Has the built-in protection close these files to every call, as it closes the database.
    pub fn keep_private(&self, named: &[&Path]) -> Result<()> {
        let (mut all, list) = (self.private_files()?, beside(&self.db, PRIVATE_LIST));
        let known = all.len();
        for file in named {
            let file = std::path::absolute(file)?;
            all.extend((!all.contains(&file)).then_some(file));
        }
        if all.len() == known {
            return Ok(());
        }
        // This makes the folder, for its owner alone.
        Store::open(&self.db)?;
        files::replace(&list, &serde_json::to_string(&all)?)
    }

    /// Makes a folder for policies that are being edited. Like the database, it is closed to agents.
    pub fn drafts_folder(&self) -> Result<PathBuf> {
        // This makes the database's folder, for its owner alone.
        Store::open(&self.db)?;
        let folder = beside(&self.db, "-drafts");
        std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(folder)
    }

    pub fn undo_folder(&self) -> PathBuf {
        beside(&self.db, "-undo")
    }

    /// The settings for undo where no call is being judged.
    pub fn undo_settings(&self) -> Result<UndoSettings> {
        // A pipe has been read already.
        let user = Self { policy_may_be_pipe: false, ..self.clone() }
            .user_policy()
            .and_then(|source| Policy::parse(&source))?;
        let system = Source::read_if_present(&self.system_policy)?.as_ref().map(Policy::parse).transpose()?;
        Ok(UndoSettings::of(&user, system.as_ref()))
    }

    pub(crate) fn open_undo(
        &self,
        UndoSettings { file_size, size, age, time, .. }: UndoSettings,
    ) -> Result<askgate_undo::Store> {
        let limits = askgate_undo::Limits { file: file_size, store: size, age, time };
        let mut store = askgate_undo::Store::open(&self.undo_folder(), &self.home(), limits)?;
        store.exclude(&self.db);
        Ok(store)
    }

    /// A policy that cannot be read keeps nobody from their files, so the default limits stand in for it.
    pub fn open_undo_if_made(&self) -> Result<Option<askgate_undo::Store>> {
        let open = || self.open_undo(self.undo_settings().unwrap_or(UndoSettings::DEFAULT));
        askgate_undo::Store::exists(&self.undo_folder()).then(open).transpose()
    }

    /// Whether what this process prints may be read by a model.
    pub fn is_run_by_an_agent(&self) -> bool {
        self.hosts.iter().any(|host| host.marks.are_set())
    }

    fn private_files(&self) -> Result<Vec<PathBuf>> {
        let list = beside(&self.db, PRIVATE_LIST);
        let Some(text) = files::read_if_present(&list)? else { return Ok(Vec::new()) };
        serde_json::from_str(&text).with_context(|| {
            format!("{} is damaged; remove it, and start `askgate serve` again", list.display())
        })
    }
}

/// This program, and where the two binaries would be beside it.
pub(crate) fn binaries() -> Vec<PathBuf> {
    let with_both = |own: PathBuf| [own.with_file_name("askgate"), own.with_file_name("askgate-hook"), own];
    env::current_exe().into_iter().flat_map(with_both).collect()
}
