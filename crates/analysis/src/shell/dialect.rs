//! The shells that may run a line.
//!
//! A line is followed as bash would run it. If that comes by a place that another shell reads differently, and that
//! shell may be the one to run the line, the line is followed again in its dialect.

use std::path::Path;

use crate::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Dialect {
    Bash,
    Zsh,
    Dash,
}

impl Dialect {
    /// The dialect of a shell that the line starts. `sh` counts as bash, which it is on some systems.
    pub fn of(shell: &str) -> Self {
        if shell.ends_with("zsh") { Self::Zsh } else { Self::Bash }
    }

    /// Unless the model can choose, a client takes bash or zsh if the user names it, and else prefers zsh.
    pub(super) fn may_run_line(self, env: &Environment) -> bool {
        let named = || env.shell_variables.iter().filter_map(|name| env.variable(name));
        let is_named = |shell: &str| named().any(|path| path.contains(shell));
        let is_installed = |folder: &&str| env.fs.kind(&Path::new(folder).join("zsh")).is_some();
        match self {
            _ if env.may_be_any_shell => true,
            Self::Bash => true,
            Self::Zsh => {
                is_named("zsh")
                    || !is_named("bash") && ["/bin", "/usr/bin", "/usr/local/bin"].iter().any(is_installed)
            }
            Self::Dash => false,
        }
    }
}
