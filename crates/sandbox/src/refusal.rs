//! What a call was refused, and how the model can ask for it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};

use crate::layout::{Layer, Layout};
use crate::paths::Route;

/// Its text is for the model.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// The call ran inside its client's own sandbox. This says how to leave that.
    Nested(String),
    Host(String),
    /// The host is open, but its name leads to a private address.
    PrivateHost(String),
    Port(u16),
    /// A program tried to reach the network without the proxy.
    Network,
    /// A folder that is not writable.
    Write(PathBuf),
    /// A path that stays read-only in a writable folder.
    ReadOnly(PathBuf),
    Closed(PathBuf),
    /// The call seems to have failed on a placeholder.
    Secrets,
    SetAside {
        path: PathBuf,
        to: PathBuf,
    },
    /// A program that has a stub ran confined, for this reason.
    NoStub(String),
    /// The session listens on a port that is taken outside.
    Unpublished(u16),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (wall, request) = match self {
            Self::Host(host) => (format!("the host {host} is closed"), format!("host {host}")),
            Self::PrivateHost(host) => {
                (format!("{host} leads to a private address, which is closed"), "outside".into())
            }
            Self::Port(port) => (format!("the machine's own port {port} is closed"), format!("port {port}")),
            Self::Network => {
                ("only programs that use HTTPS_PROXY can reach other hosts".into(), "outside".into())
            }
            Self::Write(folder) => {
                (format!("{} is read-only", folder.display()), format!("write {}", folder.display()))
            }
            Self::ReadOnly(path) => {
                (format!("{} cannot be changed or moved", path.display()), "outside".into())
            }
            Self::Closed(path) => (format!("{} is closed", path.display()), "outside".into()),
            Self::Secrets => ("env files and secret variables hold placeholders".into(), "secrets".into()),
            Self::NoStub(why) => (format!("a program got no credentials, since {why}"), "outside".into()),
            Self::SetAside { path, to } => (
                format!("nothing may make {}, so it was moved to {}", path.display(), to.display()),
                "outside".into(),
            ),
            Self::Nested(hint) => return write!(f, "askgate: {hint}"),
            Self::Unpublished(port) => {
                return write!(
                    f,
                    "askgate: port {port} works for your commands, but it is taken on the machine, so the user's \
                     browser cannot reach your server there. If the user needs it, listen on another port."
                );
            }
        };
        write!(
            f,
            "askgate: in the sandbox, {wall}. If you need that, ask the user by sending the command again with \
             this first line: # askgate: {request}"
        )
    }
}

const FILE_ERRORS: [&str; 9] = [
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "resource busy",
    "no such file",
    "erofs",
    "eacces",
    "eperm",
    "ebusy",
];
const NETWORK_ERRORS: [&str; 6] = [
    "network is unreachable",
    "enetunreach",
    "could not resolve",
    "eai_again",
    "name resolution",
    "bad address",
];
const CONNECTION_ERRORS: [&str; 4] = ["refused", "failed to connect", "could not connect", "can't connect"];
const LOGIN_ERRORS: [&str; 6] =
    ["401", "unauthorized", "authentication", "api key", "api_key", "credentials"];

/// The end of a failed call's output. The kernel does not report which files or ports it refused, so the walls
/// that a call met are inferred from its error messages.
pub(crate) struct Complaints<'a> {
    pub text: &'a str,
    pub folder: &'a Path,
    pub layout: &'a Layout,
}

impl Complaints<'_> {
    pub fn files(&self) -> BTreeSet<Refusal> {
        let lines = self.text.lines().filter(|line| mentions(line, &FILE_ERRORS));
        lines.filter_map(|line| self.file_in(line)).collect()
    }

    /// `closed_ports` gives the ports that something outside listens on, and that the call could not reach.
    pub fn network(&self, closed_ports: impl FnOnce() -> BTreeSet<u16>) -> BTreeSet<Refusal> {
        let mut refusals =
            BTreeSet::from_iter(mentions(self.text, &NETWORK_ERRORS).then_some(Refusal::Network));
        if mentions(self.text, &CONNECTION_ERRORS) {
            let numbers = self.text.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse().ok());
            refusals.extend(closed_ports().intersection(&numbers.collect()).map(|port| Refusal::Port(*port)));
        }
        refusals
    }

    pub fn suggest_a_wall(&self) -> bool {
        [
            &["read-only", "erofs", "not permitted", "eperm", "permission denied", "login"][..],
            &NETWORK_ERRORS,
            &CONNECTION_ERRORS,
            &LOGIN_ERRORS,
        ]
        .iter()
        .any(|errors| mentions(self.text, errors))
    }

    pub fn secrets(&self, placeholders: &[&str]) -> Option<Refusal> {
        let is_quoted = placeholders.iter().any(|text| text.len() >= 8 && self.text.contains(text));
        (is_quoted || !placeholders.is_empty() && mentions(self.text, &LOGIN_ERRORS))
            .then_some(Refusal::Secrets)
    }

    /// A message names the program before the file, so the last path that fits is the likeliest.
    fn file_in(&self, line: &str) -> Option<Refusal> {
        let quoted = line.split(|c| "'\"`‘’:".contains(c)).map(str::trim);
        let words = quoted.flat_map(|text| text.split(' ').chain([text])).filter(|word| !word.is_empty());
        words.rev().find_map(|word| {
            let path = Route::of(&self.folder.join(word)).real;
            let is_missing = mentions(line, &["no such file"]);
            match self.layout.layer_around(&path) {
                Some((closed, Layer::Closed)) => Some(Refusal::Closed(closed.to_owned())),
                _ if is_missing => None,
                Some((file, Layer::Copy(_) | Layer::ReadOnly | Layer::Reopened)) => {
                    Some(Refusal::ReadOnly(file.to_owned()))
                }
                Some((_, Layer::Writable)) => (self.layout.pins.contains(&path) && mentions(line, &["busy"]))
                    .then_some(Refusal::ReadOnly(path)),
                None => {
                    let folder =
                        if mentions(line, &["director"]) || path.is_dir() { &path } else { path.parent()? };
                    let nearest = folder.ancestors().find(|folder| folder.exists())?;
                    let is_walled = word.contains('/') && access(nearest, Access::WRITE_OK).is_ok();
                    is_walled.then(|| Refusal::Write(folder.to_owned()))
                }
            }
        })
    }
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}
