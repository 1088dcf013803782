//! Which Claude Code is installed, and what that version can do.

use std::fmt;
use std::process::{Command, Stdio};

use super::profile::PROFILE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// Whatever is installed later will be current.
    Absent,
    /// The program does not say, so it may be old.
    Unknown,
    Number([u32; 3]),
}

/// An earlier version runs the call when the hook is missing or killed.
const OLDEST: [u32; 3] = [2, 1, 295];
const HAS_SKILL_EVENT: [u32; 3] = [2, 1, 332];

impl Version {
    /// Asks the `claude` on PATH.
    pub fn detect() -> Self {
        let Ok(output) = Command::new(PROFILE.program).arg("--version").stdin(Stdio::null()).output() else {
            return Self::Absent;
        };
        let number = |word: &str| {
            word.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<_>>().try_into().ok()
        };
        String::from_utf8_lossy(&output.stdout)
            .split_whitespace()
            .find_map(number)
            .map_or(Self::Unknown, Self::Number)
    }

    /// Why askgate does not serve this version, and the cure.
    pub(super) fn fault(self) -> Option<(String, &'static str)> {
        let cure = "run `claude update`, so that `claude --version` says 2.1.295 or later, and then `askgate install`";
        (!self.is_at_least(OLDEST))
            .then(|| (format!("{self} may run a call when its hook is missing or killed"), cure))
    }

    /// An event that Claude Code does not know stops it at a warning, at best.
    pub(super) fn knows(self, event: &str) -> bool {
        event != "PreSkillShellCommand" || self.is_at_least(HAS_SKILL_EVENT)
    }

    fn is_at_least(self, least: [u32; 3]) -> bool {
        self == Self::Absent || matches!(self, Self::Number(number) if number >= least)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("no Claude Code on PATH"),
            Self::Unknown => f.write_str("a Claude Code of unknown version"),
            Self::Number([major, minor, patch]) => write!(f, "Claude Code {major}.{minor}.{patch}"),
        }
    }
}
