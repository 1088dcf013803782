//! Setting variables, and when that reaches a program.

use super::{Shell, ShellState, zsh};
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
/// A longer value is not followed, since every state would hold a copy.
const LONGEST_VALUE: usize = 64 << 10;

impl ShellState {
    /// A plain assignment, which is an action only if more than the line itself will see it.
    pub(super) fn assign(&mut self, name: &str, value: Word, shell: &mut Shell) {
        let steers_zsh = zsh::steers(name) && shell.is_zsh();
        if self.frozen.contains(name) {
            shell.expander(self).may_fail();
        }
        shell.values.keep();
        let steers = STEERING.contains(&name)
            || STEERING_FAMILIES.iter().any(|start| name.starts_with(start))
            || steers_zsh;
        if !is_name(name) {
            // A subscript in a name is evaluated.
            shell.recorder.unknown("a variable's name is not plain");
        } else if steers
            || self.exports_all
            || self.exported.contains(name)
            || shell.recorder.env.variable(name).is_some()
        {
            self.export(name, Some(value), shell);
        } else {
            self.set(name, value);
        }
    }

    pub fn export(&mut self, name: &str, value: Option<Word>, shell: &mut Shell) {
        if !is_name(name) {
            return shell.recorder.unknown("a variable's name is not plain");
        }
        shell.recorder.push(Action::Env(name.to_owned()), None);
        self.exported.insert(name.to_owned());
        shell.values.keep();
        value.into_iter().for_each(|value| self.set(name, value));
    }

    fn set(&mut self, name: &str, value: Word) {
        self.variables
            .insert(name.to_owned(), if value.start().len() > LONGEST_VALUE { Word::ANY } else { value });
    }
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}
