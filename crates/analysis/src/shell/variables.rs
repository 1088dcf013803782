//! Setting variables, and when that reaches a program.

use super::{Shell, ShellState, vetted, zsh};
use crate::word::is_name_char;
use crate::{Action, Nested, Setting, Word};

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
            || shell.recorder.env.variables.is_set(name)
        {
            self.export(name, Some(value), shell);
        } else {
            self.set(name, followed(value, shell));
        }
    }

    pub fn export(&mut self, name: &str, value: Option<Word>, shell: &mut Shell) {
        if !is_name(name) {
            return shell.recorder.unknown("a variable's name is not plain");
        }
        let known =
            value.as_ref().and_then(Word::text).filter(|text| text.len() <= LONGEST_VALUE).map(str::to_owned);
        let (env, held) =
            (shell.recorder.env, value.clone().unwrap_or_else(|| self.value(name, shell.recorder.env)));
        let setting = Setting {
            name: name.to_owned(),
            value: known,
            is_vetted: vetted::is_vetted(name, &held, self.cwd(), env),
        };
        let step = shell.recorder.push(Action::Env(setting), None);
        if let Some(command) = value.as_ref().and_then(Word::text).filter(|_| holds_a_command(name)) {
            let state = self.child();
            shell.within(Nested::Elsewhere(step), |shell| drop(shell.script(command, state, None)));
        }
        self.exported.insert(name.to_owned());
        shell.values.keep();
        value.into_iter().for_each(|value| self.set(name, followed(value, shell)));
    }

    pub(super) fn set(&mut self, name: &str, value: Word) {
        self.arrays.remove(name);
        self.variables.insert(name.to_owned(), value);
    }
}

/// The value, unless it is too long to follow.
fn followed(value: Word, shell: &Shell) -> Word {
    if shell.recorder.budget.admits(value.start(), LONGEST_VALUE) { value } else { Word::ANY }
}

/// `GIT_SSH_COMMAND`, `PAGER` and their kin, whose value some program will run.
fn holds_a_command(name: &str) -> bool {
    [
        "_COMMAND",
        "_CMD",
        "EDITOR",
        "VISUAL",
        "PAGER",
        "BROWSER",
        "ASKPASS",
        "_EXTERNAL_DIFF",
        "GIT_SSH",
        "_RSH",
        "_WRAPPER",
    ]
    .iter()
    .any(|end| name.ends_with(end))
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}
