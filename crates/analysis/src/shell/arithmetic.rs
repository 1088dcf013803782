//! `$((…))` and the other places where the shell does arithmetic.

use brush_parser::ast::{ArithmeticExpr, ArithmeticTarget, BinaryOperator};

use super::expand::{Expander, Part};
use super::parse::Context;
use crate::Word;
use crate::word::is_name_char;

/// What becomes of the assignments in an expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Assigns {
    /// It is a command of its own.
    Surely,
    /// It is part of a word, so whether and when it is evaluated depends on much else.
    InPassing,
}

impl Expander<'_, '_> {
    pub(super) fn arithmetic(&mut self, text: &str) {
        let parts = self.all_parts(text, Context::Document);
        self.evaluate(parts, Assigns::Surely);
    }

    /// The value of an expression that only adds, subtracts, multiplies and divides numbers that the text shows.
    pub(super) fn result_of(&self, parts: &[Part]) -> Option<i64> {
        let texts = parts.iter().map(|part| match part {
            Part::Bare(text) | Part::Quoted(Word::Text(text)) | Part::Unquoted(Word::Text(text)) => {
                Some(text.as_str())
            }
            Part::Quoted(_) | Part::Unquoted(_) | Part::Break => None,
        });
        let text = texts
            .collect::<Option<String>>()
            .filter(|text| is_well_formed(text) && !text.contains(Word::UNCHOSEN))?;
        self.computed(&brush_parser::arithmetic::parse(&text).ok()?)
    }

    fn computed(&self, expression: &ArithmeticExpr) -> Option<i64> {
        match expression {
            ArithmeticExpr::Literal(number) => Some(*number),
            ArithmeticExpr::Reference(ArithmeticTarget::Variable(name)) => {
                let value = self.state.value(name, self.shell.recorder.env);
                value.text().filter(|text| !is_octal(text) && !text.contains(Word::UNCHOSEN))?.parse().ok()
            }
            ArithmeticExpr::BinaryOp(operator, left, right) => {
                let (left, right) = (self.computed(left)?, self.computed(right)?);
                match operator {
                    BinaryOperator::Add => left.checked_add(right),
                    BinaryOperator::Subtract => left.checked_sub(right),
                    BinaryOperator::Multiply => left.checked_mul(right),
                    BinaryOperator::Divide => left.checked_div(right),
                    BinaryOperator::Modulo => left.checked_rem(right),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Bash evaluates a variable's value as an expression in turn, and `a[$(cmd)]` in it runs `cmd`. So arithmetic
    /// is harmless only on what is known to be numbers.
    pub(super) fn evaluate(&mut self, parts: Vec<Part>, how: Assigns) {
        const WHY: &str = "arithmetic on a value that is not known to be a number can run code";
        // A program that should print a number can fail, and leave a gap.
        let mut may_fail = parts
            .iter()
            .any(|part| matches!(part, Part::Quoted(Word::Number) | Part::Unquoted(Word::Number)));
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
        may_fail |= !is_well_formed(&text);
        let (mut rest, mut assigned) = (text.as_str(), Vec::new());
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
                && !self.shell.recorder.env.variables.is_set(name);
            if !is_only_set && !is_unset && !self.state.value(name, self.shell.recorder.env).is_numeric()
                || after.starts_with(" 0")
            {
                self.shell.unknown(WHY);
            }
            let value = self.state.value(name, self.shell.recorder.env);
            may_fail |= value.text().is_some_and(is_octal) || assigns && self.state.frozen.contains(name);
            if assigns && how == Assigns::InPassing && !value.is_numeric() && !is_unset {
                self.shell.unknown(super::parameters::ASSIGNS);
            }
            // Under a condition the assignment may not happen, and the old value stays.
            let is_sure = !text.contains(['?', '&', '|', '/', '%']) || !is_only_set;
            assigned.extend(assigns.then_some((name, is_sure, is_only_set)));
        }
        if may_fail && how == Assigns::InPassing {
            self.may_fail();
        }
        for (name, is_sure, is_only_set) in assigned {
            let value = if is_sure && !(may_fail && is_only_set) { Word::Number } else { Word::ANY };
            self.state.assign(name, value, self.shell);
        }
    }
}

/// Whether the expression surely gives no error, given numbers in its variables.
fn is_well_formed(text: &str) -> bool {
    let is_plain_divisor = |after: &str| after.trim_start().starts_with(|c| matches!(c, '1'..='9'));
    let is_plain_number = |word: &str| {
        !word.starts_with(|c: char| c.is_ascii_digit()) || word.parse::<u32>().is_ok() && !is_octal(word)
    };
    text.len() < 200
        && text.matches('(').count() < 5
        && !text.contains("**")
        && !text.contains('#')
        && text.split(['/', '%']).skip(1).all(is_plain_divisor)
        && text.split(|c| !is_name_char(c)).all(is_plain_number)
        && brush_parser::arithmetic::parse(text).is_ok()
}

/// `08` is an error.
fn is_octal(number: &str) -> bool {
    number.trim_start_matches(['-', '+']).strip_prefix('0').is_some_and(|rest| !rest.is_empty())
}
