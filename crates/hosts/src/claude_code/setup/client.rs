//! What the installed Claude Code can read and do.

use std::fmt;
use std::process::{Command, Stdio};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// Whatever is installed later will be current.
    Absent,
    /// It is there but does not say which it is, so it may be old.
    Unknown,
    Version([u32; 3]),
}

const TAKES_ARGS: [u32; 3] = [2, 1, 200];
const HONOURS_ON_FAILURE: [u32; 3] = [2, 1, 295];
/// The earliest whose sandbox is known to have all the settings that askgate uses.
const CONFINES: [u32; 3] = [2, 1, 358];
/// The earliest client known to read each of the later events. One that does not stops at a warning, at best.
const LATER_EVENTS: [(&str, [u32; 3]); 3] =
    [("ConfigChange", [2, 1, 100]), ("PostToolBatch", [2, 1, 200]), ("PreSkillShellCommand", [2, 1, 332])];

impl Client {
    /// Asks the `claude` on PATH.
    pub fn detect() -> Self {
        let Ok(output) = Command::new("claude").arg("--version").stdin(Stdio::null()).output() else {
            return Self::Absent;
        };
        let version = |word: &str| {
            word.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<_>>().try_into().ok()
        };
        String::from_utf8_lossy(&output.stdout)
            .split_whitespace()
            .find_map(version)
            .map_or(Self::Unknown, Self::Version)
    }

    pub fn can_read(self, event: &str) -> bool {
        self == Self::Absent
            || LATER_EVENTS.iter().all(|(name, since)| *name != event || self.is_at_least(*since))
    }

    /// Whether it surely starts a hook without a shell.
    pub fn takes_args(self) -> bool {
        self.is_at_least(TAKES_ARGS)
    }

    /// Whether it runs the call when the hook is missing or killed.
    pub fn fails_open(self) -> bool {
        self != Self::Absent && !self.is_at_least(HONOURS_ON_FAILURE)
    }

    pub(crate) fn can_confine(self) -> bool {
        self == Self::Absent || self.is_at_least(CONFINES)
    }

    fn is_at_least(self, least: [u32; 3]) -> bool {
        matches!(self, Self::Version(version) if version >= least)
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("no Claude Code on PATH"),
            Self::Unknown => f.write_str("a Claude Code of unknown version"),
            Self::Version([major, minor, patch]) => write!(f, "Claude Code {major}.{minor}.{patch}"),
        }
    }
}
