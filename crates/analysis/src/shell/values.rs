//! Which variables' values reach a command, so that a rule can keep a secret from being printed.

use std::collections::BTreeSet;

#[derive(Default)]
pub(crate) struct Values {
    /// The variables that the command being followed was given, or one around it.
    pub given: Vec<String>,
    /// Those whose values the line has put in variables of its own. Which is in which is not followed.
    kept: BTreeSet<String>,
}

impl Values {
    /// Notes the use of a variable whose value the text does not show. `is_own` if the line has set it.
    pub fn used(&mut self, name: Option<&str>, is_own: bool) {
        for name in name.into_iter().chain(self.kept.iter().map(String::as_str).filter(|_| is_own)) {
            if !self.given.iter().any(|given| given == name) {
                self.given.push(name.to_owned());
            }
        }
    }

    /// Notes that what the command was given may now be in any of the line's variables.
    pub fn keep(&mut self) {
        self.kept.extend(self.given.iter().cloned());
    }
}
