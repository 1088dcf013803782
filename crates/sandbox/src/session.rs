//! A session's folder, where the hook, `enter` and the keeper meet.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use askgate_checkout::{HashKind, blob_id};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::enter::not_confined;
use crate::ticket::{KeeperName, NestingRecord, Terms, Ticket, TicketId};
use crate::{Found, Level, Refusal, Sandbox, Walls};

const FAILURE: &str = "failure";
const BUILT: &str = "built";
const PLACEHOLDERS: &str = "placeholders";
const OPENINGS: &str = "openings";
const REFUSALS: &str = "refusals";
const ACCEPTED: &str = "accepted";
const SET_ASIDE: &str = "set-aside";

#[derive(Clone, Debug)]
pub struct Session {
    pub(crate) folder: PathBuf,
    program: Vec<String>,
}

/// What has been opened for some call of a session. Any call can drive what an earlier one left running, so it
/// stays open for all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Openings {
    pub folders: BTreeSet<PathBuf>,
    pub hosts: BTreeSet<String>,
    pub ports: BTreeSet<u16>,
}

impl Sandbox {
    /// `id` is any text that the client knows the session by.
    pub fn session(&self, id: &str) -> Session {
        self.session_by_key(digest(id.as_bytes()).get(..16).unwrap_or_default())
    }

    pub(crate) fn session_by_key(&self, key: &str) -> Session {
        Session { folder: self.folder.join("sessions").join(key), program: self.program.clone() }
    }
}

impl Session {
    /// The call is confined at exactly `level`, or it does not run. The session ends when `client_pid` is gone.
    pub fn issue(&self, client_pid: u32, level: Level, walls: &Walls, found: &Found) -> Result<Ticket> {
        self.create()?;
        let key = self.folder.file_name().unwrap_or_default().to_string_lossy();
        let id = TicketId::new(&key, KeeperName { level, secrets: walls.secrets })?;
        let ticket = self.ticket(id)?;
        let (issued, program) = (SystemTime::now(), ticket.program.clone());
        let terms = Terms { client_pid, issued, program, walls: walls.clone(), found: found.clone() };
        fs::write(ticket.id.file(&self.folder), serde_json::to_vec(&terms)?)
            .with_context(|| format!("cannot write a ticket in {}", self.folder.display()))?;
        if walls.nesting.is_some() {
            fs::write(ticket.id.nesting_file(&self.folder), serde_json::to_vec(&NestingRecord::here()?)?)?;
        }
        Ok(ticket)
    }

    /// Why a call's walls could not be built. The session's next calls must be judged without them.
    ///
    /// A session that has had walls once keeps them. Confined code could otherwise provoke a failure to get out.
    pub fn failure(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(FAILURE)).ok().filter(|_| !self.has_had_walls())
    }

    /// Records a failure if a call's `output` says that its walls could not be built, and returns whether it does.
    /// Inside a client's own sandbox, the call itself can record nothing, so this also spends its ticket.
    pub fn find_failure(&self, ticket: &str, output: &str) -> Result<bool> {
        let mut has_failed = output.contains(&not_confined(ticket));
        if let Some(id) = TicketId::find(ticket)
            && let Some(nesting) = id.nesting(&self.folder)
        {
            has_failed &= output.contains(&nesting.proof);
            _ = (fs::remove_file(id.file(&self.folder)), fs::remove_file(id.nesting_file(&self.folder)));
            if !has_failed {
                self.record_walls()?;
            }
        }
        if has_failed && self.failure().is_none() {
            self.record_failure(
                "it could not be built for an earlier call, perhaps inside the client's own",
            )?;
        }
        Ok(has_failed)
    }

    pub(crate) fn record_failure(&self, why: &str) -> Result<()> {
        self.create()?;
        Ok(fs::write(self.folder.join(FAILURE), why)?)
    }

    pub fn openings(&self) -> Openings {
        self.records(OPENINGS).into_iter().fold(Openings::default(), |mut all, more: Openings| {
            all.folders.extend(more.folders);
            all.hosts.extend(more.hosts);
            all.ports.extend(more.ports);
            all
        })
    }

    /// Says that a call outside the sandbox has made this path. If the keeper has set it aside, it is put back.
    pub fn accept(&self, path: &Path) -> Result<()> {
        self.append(ACCEPTED, &path)?;
        for (from, to) in self.records::<(PathBuf, PathBuf)>(SET_ASIDE).iter().rev() {
            if path.starts_with(from) && from.symlink_metadata().is_err() && to.symlink_metadata().is_ok() {
                fs::rename(to, from).with_context(|| format!("cannot move {} back", to.display()))?;
            }
        }
        Ok(())
    }

    /// What calls have been refused since this was last called, each with the id of its ticket.
    pub fn take_refusals(&self) -> Vec<(String, Refusal)> {
        let mut text = String::new();
        if let Ok(mut file) = File::options().read(true).write(true).open(self.folder.join(REFUSALS)) {
            _ = file.lock().and_then(|()| file.read_to_string(&mut text)).and_then(|_| file.set_len(0));
        }
        parse_lines(&text)
    }

    /// The keepers notice within a moment that their folder is gone, and end the session's processes.
    pub fn end(&self) -> Result<()> {
        // Renaming takes one step, whatever a keeper is writing there.
        let ended = self.folder.with_extension(format!("ended{}", std::process::id()));
        match fs::rename(&self.folder, &ended) {
            Err(why) if why.kind() == ErrorKind::NotFound => Ok(()),
            renamed => renamed
                .and_then(|()| fs::remove_dir_all(ended))
                .with_context(|| format!("cannot remove {}", self.folder.display())),
        }
    }

    pub(crate) fn ticket(&self, id: TicketId) -> Result<Ticket> {
        let program = shlex::try_join(self.program.iter().map(String::as_str))?;
        Ok(Ticket { id, program })
    }

    /// Holds a folder for each running call that has stubs.
    pub(crate) fn stubs(&self) -> PathBuf {
        self.folder.join("stubs")
    }

    pub(crate) fn stubs_of(&self, ticket: &TicketId) -> PathBuf {
        self.stubs().join(digest(ticket.as_str().as_bytes()).get(..16).unwrap_or_default())
    }

    /// The ports on which a server of the machine's listens, and none of the session's.
    pub fn closed_ports(&self) -> BTreeSet<u16> {
        #[cfg(target_os = "linux")]
        return crate::linux::closed_ports(self);
        #[cfg(not(target_os = "linux"))]
        BTreeSet::new()
    }

    pub(crate) fn record_placeholders(&self) -> Result<()> {
        Ok(fs::write(self.folder.join(PLACEHOLDERS), "")?)
    }

    /// Whether a call that may build something has had placeholders in its env files.
    pub fn has_used_placeholders(&self) -> bool {
        self.folder.join(PLACEHOLDERS).exists()
    }

    /// The keeper issues no tickets, so it needs no program.
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self { folder, program: Vec::new() }
    }

    /// The [`Sandbox::folder`] that the session is in.
    pub(crate) fn state(&self) -> &Path {
        self.folder.ancestors().nth(2).unwrap_or(&self.folder)
    }

    /// Records what a call opens for good, and returns its walls with all that earlier calls opened.
    pub(crate) fn open(&self, mut walls: Walls) -> Result<Walls> {
        if walls.lasting != Openings::default() {
            self.append(OPENINGS, &walls.lasting)?;
        }
        let Openings { folders, hosts, ports } = self.openings();
        walls.writable =
            walls.writable.into_iter().chain(folders).collect::<BTreeSet<_>>().into_iter().collect();
        walls.hosts.extend(hosts);
        let ports: BTreeSet<u16> = walls.ports.into_iter().chain(ports).collect();
        walls.ports = ports.into_iter().filter(|port| !walls.own_ports.contains(port)).collect();
        Ok(walls)
    }

    pub(crate) fn record_walls(&self) -> Result<()> {
        Ok(fs::write(self.folder.join(BUILT), "")?)
    }

    pub fn has_had_walls(&self) -> bool {
        self.folder.join(BUILT).exists()
    }

    pub(crate) fn accepted(&self) -> Vec<PathBuf> {
        self.records(ACCEPTED)
    }

    pub(crate) fn record_set_aside(&self, from: &Path, to: &Path) -> Result<()> {
        self.append(SET_ASIDE, &(from, to))
    }

    pub(crate) fn record_refusal(&self, ticket: &TicketId, refusal: &Refusal) -> Result<()> {
        self.append(REFUSALS, &(ticket.as_str(), refusal))
    }

    fn create(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        created.with_context(|| format!("cannot make {}", self.folder.display()))
    }

    fn append(&self, name: &str, record: &impl Serialize) -> Result<()> {
        let mut file = File::options().append(true).create(true).open(self.folder.join(name))?;
        file.lock()?;
        Ok(file.write_all((serde_json::to_string(record)? + "\n").as_bytes())?)
    }

    fn records<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        parse_lines(&fs::read_to_string(self.folder.join(name)).unwrap_or_default())
    }
}

fn parse_lines<T: DeserializeOwned>(text: &str) -> Vec<T> {
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// A SHA-256 in hexadecimal.
pub(crate) fn digest(bytes: &[u8]) -> String {
    // Only SHA-1 can fail, on a collision.
    blob_id(HashKind::Sha256, bytes).map(|id| id.to_string()).unwrap_or_default()
}
