//! Traps, which run later, in whatever state the shell is by then.

use super::{Dialect, Shell, ShellState};
use crate::{Nested, Word};

pub(super) struct Trap {
    script: String,
    is_at_exit: bool,
    nested: Option<Nested>,
    dialect: Dialect,
    /// What has held ever since the trap was set.
    state: ShellState,
    /// The script was followed with a value or a folder that has changed since.
    is_stale: bool,
}

impl Trap {
    /// Forgets what is different in a state in which the trap may run.
    fn meet(&mut self, other: &ShellState) {
        let own = &mut self.state;
        for (name, value) in own.variables.iter_mut().filter(|(_, value)| **value != Word::ANY) {
            if other.variables.get(name) != Some(value) {
                (*value, self.is_stale) = (Word::ANY, true);
            }
        }
        self.is_stale |=
            own.cwd.take_if(|cwd| other.cwd.as_ref() != Some(cwd)).is_some() || other.traces && !own.traces;
        own.traces |= other.traces;
    }
}

impl Shell<'_> {
    /// Follows the script at once, so that the rest of the line sees what it may have written.
    pub(super) fn set_trap(&mut self, operands: &[Word], state: &ShellState) {
        let [script, signals @ ..] = operands else { return };
        match script.text() {
            Some("" | "-") => {}
            Some(script) => {
                self.has_trap = true;
                let trap = Trap {
                    script: script.to_owned(),
                    is_at_exit: signals.iter().all(|signal| signal.is("EXIT") || signal.is("0")),
                    nested: self.recorder.nested,
                    dialect: self.dialect,
                    state: ShellState {
                        arguments: None,
                        arrays: Default::default(),
                        has_sourced: true,
                        ..state.clone()
                    },
                    is_stale: false,
                };
                self.follow_trap(&trap);
                self.traps.push(trap);
            }
            None => self.unknown("a trap runs text that is only known at run time"),
        }
    }

    /// Notes that the traps of the script being walked may run in this state.
    pub(super) fn may_trap_in(&mut self, state: &ShellState) {
        self.traps
            .iter_mut()
            .filter(|trap| trap.nested == self.recorder.nested)
            .for_each(|trap| trap.meet(state));
    }

    /// At the end of the line, follows again each trap whose variables or folder have changed.
    pub(super) fn revisit_traps(&mut self) {
        while let Some(at) = self.traps.iter().position(|trap| trap.is_stale) {
            let trap = self.traps.swap_remove(at);
            self.recorder.nested = trap.nested;
            self.in_dialect(trap.dialect, |this| this.follow_trap(&trap));
        }
    }

    fn follow_trap(&mut self, trap: &Trap) {
        let after = self.deferred(|this| this.script(&trap.script, trap.state.clone(), None)).states();
        if !trap.is_at_exit && after.iter().any(|after| *after != trap.state) {
            self.unknown("a trap changes the shell at a time that the text does not show");
        }
    }
}
