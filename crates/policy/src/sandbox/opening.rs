//! What a call can get beyond the usual walls, and how a model asks for that.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::spec::{is_folder, is_host};

const CURE: &str = "Write the first line as `# askgate: ` and then, with commas between them, any of: \
    host NAME, port NUMBER, write FOLDER, secrets, outside.";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Opening {
    Host(String),
    Port(u16),
    /// A folder, from `/` or `~/`.
    Write(String),
    /// The real env files and secret variables.
    Secrets,
    /// No walls at all.
    Outside,
}

pub type Openings = BTreeSet<Opening>;

impl Opening {
    /// Whether it stays open for the session. Any call can drive what an earlier one has left running.
    pub fn lasts(&self) -> bool {
        !matches!(self, Self::Secrets | Self::Outside)
    }

    /// Reads a first line such as `# askgate: port 5432, secrets`. The error is for the model.
    pub(crate) fn requested_in(command: &str) -> Result<Openings, String> {
        let items = request_in(command).into_iter().flat_map(|list| list.split(','));
        items.map(|item| Self::parse(item.trim()).ok_or_else(|| CURE.to_owned())).collect()
    }

    /// The command after its request, if it starts with one.
    pub(crate) fn without_request(command: &str) -> &str {
        request_in(command).map_or(command, |_| command.trim_start().split_once('\n').unwrap_or_default().1)
    }

    fn parse(text: &str) -> Option<Self> {
        let (word, value) = text.split_once(' ').unwrap_or((text, ""));
        match (word.to_lowercase().as_str(), value.trim()) {
            ("host", host) if is_host(host) => Some(Self::Host(host.to_lowercase())),
            ("port", port) => port.parse().ok().map(Self::Port),
            ("write", folder) if is_folder(folder) => {
                Some(Self::Write(folder.trim_end_matches("/**").into()))
            }
            ("secrets", "") => Some(Self::Secrets),
            ("outside", "") => Some(Self::Outside),
            _ => None,
        }
    }

    /// `the host example.com and port 5432`.
    pub fn in_words<'o>(openings: impl IntoIterator<Item = &'o Self>) -> String {
        openings.into_iter().map(Self::to_string).collect::<Vec<_>>().join(" and ")
    }
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => write!(f, "the host {host}"),
            Self::Port(port) => write!(f, "port {port}"),
            Self::Write(folder) => write!(f, "the folder {folder}"),
            Self::Secrets => f.write_str("the real secrets"),
            Self::Outside => f.write_str("no sandbox"),
        }
    }
}

/// What follows `# askgate:` on the command's first line.
fn request_in(command: &str) -> Option<&str> {
    let (name, list) = command.trim_start().lines().next()?.strip_prefix('#')?.split_once(':')?;
    name.trim().eq_ignore_ascii_case("askgate").then_some(list)
}
