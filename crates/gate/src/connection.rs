//! This machine's connections to a server and to a phone, and the start of the process that relays requests to them.
//!
//! Each is kept in a file beside the database, where self-protection covers it.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use askgate_common::address::Address;
use askgate_common::{files, text};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::store::Store;
use crate::{Files, process};

const SERVER_FILE: &str = "-connection";
const PHONE_FILE: &str = "-phone";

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

/// The way to a phone, through an ntfy server. All of it is secret.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phone {
    /// Its token is empty if the server needs none.
    #[serde(flatten)]
    pub route: Route,
    /// The topic that the phone subscribes to.
    pub topic: String,
    /// The topic that the buttons publish to.
    pub answers: String,
    /// Signs the buttons, and never leaves this machine.
    pub key: String,
    /// The server takes no answer without the token.
    pub buttons_need_token: bool,
}

impl Connection {
    pub fn read(db: &Path) -> Result<Option<Self>> {
        read(&files::beside(db, SERVER_FILE), "askgate connect")
    }

    pub fn write(&self, db: &Path) -> Result<()> {
        write(self, db, SERVER_FILE)
    }

    /// Says whether there was one.
    pub fn remove(db: &Path) -> Result<bool> {
        remove(&files::beside(db, SERVER_FILE))
    }
}

impl Phone {
    pub fn read(db: &Path) -> Result<Option<Self>> {
        read(&files::beside(db, PHONE_FILE), "askgate phone")
    }

    pub fn write(&self, db: &Path) -> Result<()> {
        write(self, db, PHONE_FILE)
    }

    /// Says whether there was one.
    pub fn remove(db: &Path) -> Result<bool> {
        remove(&files::beside(db, PHONE_FILE))
    }
}

fn read<T: DeserializeOwned>(path: &Path, written_by: &str) -> Result<Option<T>> {
    // serde's own words could quote the token.
    let parse = |text: String| {
        serde_json::from_str(text::without_bom(&text))
            .ok()
            .with_context(|| format!("{} is damaged; run `{written_by}` again", path.display()))
    };
    files::read_if_present(path)?.map(parse).transpose()
}

fn write(settings: &impl Serialize, db: &Path, suffix: &str) -> Result<()> {
    let path = files::beside(db, suffix);
    let write = || -> Result<()> {
        // This makes the folder, and a temporary file is its owner's alone.
        Store::open(db)?;
        let mut draft = tempfile::NamedTempFile::new_in(db.parent().unwrap_or(db))?;
        writeln!(draft, "{}", serde_json::to_string_pretty(settings)?)?;
        draft.as_file().sync_all()?;
        draft.persist(&path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn remove(path: &Path) -> Result<bool> {
    let is_there = path.exists();
    if is_there {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(is_there)
}

/// Starts `askgate relay`, if there is a server or a phone and no relay runs. Says whether it did.
pub(crate) fn ensure_relay(files: &Files, store: &Store) -> Result<bool> {
    let is_connected =
        [SERVER_FILE, PHONE_FILE].iter().any(|suffix| files::beside(&files.db, suffix).exists());
    if !is_connected || store.has_relay()? {
        return Ok(false);
    }
    let mut relay = Command::new(env::current_exe()?.with_file_name("askgate"));
    relay.arg("--db").arg(&files.db).arg("--policy").arg(&files.policy).arg("relay");
    relay.args((!files.policy_is_named).then_some("--or-starter"));
    // A project can set the hook's environment, and with it proxies and trusted certificates.
    relay.env_clear().env("HOME", files.home()).current_dir("/").stdin(Stdio::null());
    process::detach(&mut relay, Stdio::null(), &files.hosts)
        .context("cannot start `askgate relay`, which must be beside the hook")?;
    Ok(true)
}
