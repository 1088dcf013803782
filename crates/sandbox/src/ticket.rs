//! A ticket lets one call into the sandbox, within the walls that its verdict assumed.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::session::digest;
use crate::stubs::FOLDER_VARIABLE;
use crate::{Found, Level, Walls};

const MARK: &str = "askgate-ticket-";
pub(crate) const UNKNOWN: &str = "its ticket is unknown, or has been used";

#[derive(Clone, Debug)]
pub struct Ticket {
    pub(crate) id: TicketId,
    /// Quoted for a shell.
    pub(crate) program: String,
}

impl Ticket {
    pub fn id(&self) -> &str {
        &self.id.0
    }

    /// The line to put before the command. It starts the same shell again, confined, where it does nothing.
    pub fn line(&self) -> String {
        let (program, id) = (&self.program, self.id());
        format!("{program} inside {id} || exec {program} enter {id}")
    }

    /// The line that puts the call's stubs first on `PATH`. A client's shell may set that anew when it starts.
    pub fn stubs_line() -> String {
        format!("export PATH=\"${FOLDER_VARIABLE}:$PATH\"")
    }

    /// The command that the lines run, quoted for a shell.
    pub fn program(&self) -> &str {
        &self.program
    }

    /// Two lines that do what [`Self::line`] does. The client's shell waits for the confined one, and exits as that did.
    /// `program` is [`Self::program`], in any quoting.
    pub fn lines_without_exec(&self, program: &str) -> String {
        let id = self.id();
        format!("{program} inside {id} || {program} enter {id} || exit\n{program} inside {id} || exit 0")
    }
}

/// What a ticket stands for. It is stored in the session's folder until the keeper redeems it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Terms {
    pub client_pid: u32,
    pub issued: SystemTime,
    /// See [`Ticket::program`].
    pub program: String,
    pub walls: Walls,
    pub found: Found,
}

/// A session has one keeper for its ordinary calls, and another for those with `secrets`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeeperName {
    pub level: Level,
    pub secrets: bool,
}

impl KeeperName {
    pub fn parse(text: &str) -> Option<Self> {
        let levels = [Level::Namespaces, Level::Landlock, Level::Seatbelt].into_iter();
        let mut all = levels.flat_map(|level| [false, true].map(|secrets| Self { level, secrets }));
        all.find(|name| name.to_string() == text)
    }
}

impl std::fmt::Display for KeeperName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.level.name(), if self.secrets { "_secrets" } else { "" })
    }
}

/// The mark, the session's key, the keeper's name and 128 random bits. It has no character that a shell or a
/// path treats specially.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TicketId(String);

impl TicketId {
    pub fn new(session_key: &str, keeper: KeeperName) -> Result<Self> {
        Ok(Self(format!("{MARK}{session_key}-{keeper}-{}", random()?)))
    }

    /// The first ticket in a text.
    pub fn find(text: &str) -> Option<Self> {
        let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        let mut words = text.split(|c| !is_part(c)).filter(|word| word.starts_with(MARK));
        words.find_map(|word| Some(Self(word.to_owned())).filter(|id| id.parts().is_some()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The session's key and the keeper's name.
    pub fn parts(&self) -> Option<(&str, KeeperName)> {
        let (session_key, rest) = self.0.strip_prefix(MARK)?.split_once('-')?;
        Some((session_key, KeeperName::parse(rest.split_once('-')?.0)?))
    }

    /// The file is named by a digest, since Landlock alone cannot keep a folder from being listed.
    pub fn file(&self, session: &Path) -> PathBuf {
        session.join(digest(self.0.as_bytes())).with_extension("ticket")
    }

    pub fn nesting_file(&self, session: &Path) -> PathBuf {
        self.file(session).with_extension("nesting")
    }

    pub fn nesting(&self, session: &Path) -> Option<NestingRecord> {
        serde_json::from_slice(&fs::read(self.nesting_file(session)).ok()?).ok()
    }

    pub fn read(&self, session: &Path) -> Result<Terms> {
        Ok(serde_json::from_slice(&fs::read(self.file(session)).ok().context(UNKNOWN)?)?)
    }

    /// Of several attempts, only the one that removes the file succeeds.
    pub fn redeem(&self, session: &Path) -> Result<Terms> {
        let terms = self.read(session)?;
        fs::remove_file(self.file(session)).ok().context(UNKNOWN).map(|()| terms)
    }
}

/// Stored beside a ticket whose call may run inside its client's own sandbox.
#[derive(Serialize, Deserialize)]
pub(crate) struct NestingRecord {
    /// The mount namespace of the hook, which the client does not confine.
    namespace: Option<PathBuf>,
    /// Comes with the message that the walls could not be built. Confined code knows its ticket, but not this.
    pub proof: String,
}

impl NestingRecord {
    pub fn here() -> Result<Self> {
        Ok(Self { namespace: own_namespace(), proof: random()? })
    }

    pub fn is_elsewhere(&self) -> bool {
        self.namespace != own_namespace()
    }
}

fn own_namespace() -> Option<PathBuf> {
    fs::read_link("/proc/self/ns/mnt").ok()
}

fn random() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|why| anyhow::anyhow!("cannot make a ticket: {why}"))?;
    Ok(hex::encode(bytes))
}
