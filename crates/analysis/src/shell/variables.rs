//! Setting variables, and when that reaches a program.

use super::ShellState;
use crate::recorder::Recorder;
use crate::word::is_name_char;
use crate::{Action, Word};

/// These steer the shell, or are exported wherever they exist.
#[rustfmt::skip]
const STEERING: &[&str] = &[
    "PATH", "IFS", "HOME", "CDPATH", "ENV", "SHELL", "SHELLOPTS", "GLOBIGNORE", "EXECIGNORE", "PS4", "PROMPT_COMMAND",
    "POSIXLY_CORRECT", "HISTFILE", "TMPDIR", "PWD", "OLDPWD", "EDITOR", "VISUAL", "PAGER", "MANPAGER", "BROWSER",
    "PYTHONPATH", "NODE_OPTIONS", "OPTIND", "RANDOM", "SRANDOM", "SECONDS", "HISTCMD",
];
const STEERING_FAMILIES: [&str; 5] = ["BASH", "LD_", "DYLD_", "GIT_", "XDG_"];
const STEERING_IN_ZSH: [&str; 5] = ["path", "cdpath", "fpath", "NULLCMD", "READNULLCMD"];

impl ShellState {
    /// A plain assignment, which is an action only if more than the line itself will see it.
    pub(super) fn assign(&mut self, name: &str, value: Word, recorder: &mut Recorder) {
        let steers_zsh = STEERING_IN_ZSH.contains(&name)
            && recorder.env.variable("SHELL").is_some_and(|shell| shell.ends_with("zsh"));
        let steers = STEERING.contains(&name)
            || STEERING_FAMILIES.iter().any(|start| name.starts_with(start))
            || steers_zsh;
        if !is_name(name) {
            // A subscript in a name is evaluated.
            recorder.unknown("a variable's name is not plain");
        } else if steers
            || self.exports_all
            || self.exported.contains(name)
            || recorder.env.variable(name).is_some()
        {
            self.export(name, Some(value), recorder);
        } else {
            self.variables.insert(name.to_owned(), value);
        }
    }

    pub fn export(&mut self, name: &str, value: Option<Word>, recorder: &mut Recorder) {
        if !is_name(name) {
            return recorder.unknown("a variable's name is not plain");
        }
        recorder.push(Action::Env(name.to_owned()), None);
        self.exported.insert(name.to_owned());
        self.variables.extend(value.map(|value| (name.to_owned(), value)));
    }
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}
