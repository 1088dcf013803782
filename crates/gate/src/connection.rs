//! This machine's connection to a server, and the start of the process that relays requests to it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use askgate_common::address::Address;
use askgate_common::{files, text};
use serde::{Deserialize, Serialize};

use crate::store::Store;
use crate::{Files, process};

/// It is kept beside the database, where self-protection covers it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    #[serde(flatten)]
    pub route: Route,
    /// Where people find the server.
    pub public_url: Address,
    /// The server's public key. A decision counts only with its signature.
    pub key: String,
}

/// All that it takes to call a server. None of it comes from the environment, which a project can set.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    pub url: Address,
    pub token: String,
    /// Certificates to trust in place of the system's, as PEM.
    pub ca: Option<String>,
    pub proxy: Option<String>,
}

impl Connection {
    pub fn read(db: &Path) -> Result<Option<Self>> {
        let path = file(db);
        // serde's own words could quote the token.
        let parse = |text: String| {
            serde_json::from_str(text::without_bom(&text))
                .ok()
                .with_context(|| format!("{} is damaged; run `askgate connect` again", path.display()))
        };
        files::read_if_present(&path)?.map(parse).transpose()
    }

    pub fn write(&self, db: &Path) -> Result<()> {
        let write = || -> Result<()> {
            // This makes the folder, and a temporary file is its owner's alone.
            Store::open(db)?;
            let mut draft = tempfile::NamedTempFile::new_in(db.parent().unwrap_or(db))?;
            writeln!(draft, "{}", serde_json::to_string_pretty(self)?)?;
            draft.as_file().sync_all()?;
            draft.persist(file(db))?;
            Ok(())
        };
        write().with_context(|| format!("cannot write {}", file(db).display()))
    }

    /// Says whether there was one.
    pub fn remove(db: &Path) -> Result<bool> {
        let path = file(db);
        let is_there = path.exists();
        if is_there {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(is_there)
    }
}

fn file(db: &Path) -> PathBuf {
    files::beside(db, "-connection")
}

/// Starts `askgate relay`, if this machine is connected and none runs.
pub(crate) fn ensure_relay(files: &Files, store: &Store) -> Result<()> {
    if !file(&files.db).exists() || store.has_relay()? {
        return Ok(());
    }
    let mut relay = Command::new(env::current_exe()?.with_file_name("askgate"));
    relay.arg("--db").arg(&files.db).arg("--policy").arg(&files.policy).arg("relay");
    relay.args((!files.policy_is_named).then_some("--or-starter"));
    // A project can set the hook's environment, and with it proxies and trusted certificates.
    relay.env_clear().env("HOME", files.home()).current_dir("/").stdin(Stdio::null());
    process::detach(&mut relay, Stdio::null(), &files.hosts)
        .context("cannot start `askgate relay`, which must be beside the hook")
}
