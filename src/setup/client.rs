//! What the installed Claude Code can read and do.

use std::fmt;
use std::process::{Command, Stdio};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Client {
    /// Whatever is installed later will be current.
    Absent,
    /// It is there but does not say which it is, so it may be old.
    Unknown,
    Version([u32; 3]),
}

/// Before this, `args` is ignored, and one unknown event in a settings file turns off all of its hooks.
const TOLERANT: [u32; 3] = [2, 1, 200];
const HONOURS_ON_FAILURE: [u32; 3] = [2, 1, 295];
const LATER_EVENTS: [&str; 2] = ["PreSkillShellCommand", "PostToolBatch"];
const KNOWS_CONFIG_CHANGE: [u32; 3] = [2, 1, 100];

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
        match self {
            Self::Version(version) if version < KNOWS_CONFIG_CHANGE && event == "ConfigChange" => false,
            _ => self == Self::Absent || self.is_at_least(TOLERANT) || !LATER_EVENTS.contains(&event),
        }
    }

    /// Whether it surely starts a hook without a shell.
    pub fn takes_args(self) -> bool {
        self.is_at_least(TOLERANT)
    }

    /// Whether it runs the call when the hook is missing or killed.
    pub fn fails_open(self) -> bool {
        self != Self::Absent && !self.is_at_least(HONOURS_ON_FAILURE)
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
