//! `$((…))` and the other places where the shell does arithmetic.

use super::expand::{Expander, Part};
use super::parse::Context;
use crate::Word;
use crate::word::is_name_char;

impl Expander<'_, '_> {
    pub(super) fn arithmetic(&mut self, text: &str) {
        let parts = self.all_parts(text, Context::Document);
        self.evaluate(parts);
    }

    /// Bash evaluates a variable's value as an expression in turn, and `a[$(cmd)]` in it runs `cmd`. So arithmetic
    /// is harmless only on what is known to be numbers.
    pub(super) fn evaluate(&mut self, parts: Vec<Part>) {
        const WHY: &str = "arithmetic on a value that is not known to be a number can run code";
        let text = |part| match part {
            Part::Bare(text) | Part::Quoted(Word::Text(text)) | Part::Unquoted(Word::Text(text)) => {
                Some(text)
            }
            Part::Quoted(Word::Number) | Part::Unquoted(Word::Number) => Some(" 0".to_owned()),
            Part::Quoted(_) | Part::Unquoted(_) | Part::Break => None,
        };
        let Some(text) = parts
            .into_iter()
            .map(text)
            .collect::<Option<String>>()
            .filter(|text| !text.contains(['[', '$', '`', '\'', '\\']))
        else {
            return self.shell.unknown(WHY);
        };
        let text = text.replace('"', "");
        let assigns = ["++", "--"].iter().any(|step| text.contains(step))
            || text.replace("==", "").replace("!=", "").contains('=');
        let mut rest = text.as_str();
        while let Some(start) = rest.find(is_name_char) {
            let (name, after) = rest[start..]
                .split_at(rest[start..].find(|c| !is_name_char(c)).unwrap_or(rest.len() - start));
            rest = after;
            if name.starts_with(|c: char| c.is_ascii_digit()) {
                continue;
            }
            let is_only_set =
                after.trim_start().strip_prefix('=').is_some_and(|value| !value.starts_with('='))
                    && text.matches(name).count() == 1;
            let is_unset = !self.state.variables.contains_key(name)
                && !self.state.has_sourced
                && name.contains(char::is_lowercase)
                && self.shell.recorder.env.variable(name).is_none();
            if !is_only_set && !is_unset && !self.state.value(name, self.shell.recorder.env).is_numeric()
                || after.starts_with(" 0")
            {
                self.shell.unknown(WHY);
            }
            if assigns {
                // Under a condition the assignment may not happen, and the old value stays.
                let is_sure = !text.contains(['?', '&', '|', '/', '%']) || !is_only_set;
                self.state.assign(
                    name,
                    if is_sure { Word::Number } else { Word::ANY },
                    &mut self.shell.recorder,
                );
            }
        }
    }
}
