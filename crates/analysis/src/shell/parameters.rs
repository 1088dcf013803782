//! `$name` and the forms of `${…}`.

use askgate_common::glob;
use brush_parser::word::{Parameter, ParameterExpr as Form, ParameterTransformOp, SpecialParameter};

use super::arithmetic::Assigns;
use super::expand::Expander;
use super::parse::{Context, Unreadable};
use crate::Word;
use crate::budget::Budget;

/// Trimming tries every cut, so it is done for short values only.
const LONGEST_TRIMMED: usize = 1_024;

pub(super) const ASSIGNS: Unreadable = "an expansion sets a variable";

impl Expander<'_, '_> {
    /// The words of an expansion: several only for `$@`. `outputs` are those of the word's substitutions.
    pub(super) fn parameter(&mut self, form: &Form, outputs: &[Word]) -> Result<Vec<Word>, Unreadable> {
        const EVALUATES: Unreadable = "an expansion evaluates a value as code";
        let (parameter, indirect, operands): (_, _, Vec<&String>) = match form {
            Form::Transform { op: ParameterTransformOp::PromptExpand, .. } => return Err(EVALUATES),
            Form::VariableNames { .. } | Form::MemberKeys { .. } => return Ok(vec![Word::MANY]),
            Form::Parameter { parameter, indirect }
            | Form::ParameterLength { parameter, indirect }
            | Form::Transform { parameter, indirect, .. } => (parameter, indirect, Vec::new()),
            Form::Substring { parameter, indirect, offset, length } => {
                for number in [offset].into_iter().chain(length) {
                    let parts = self.parts(&number.value, Context::Document, outputs)?;
                    self.evaluate(parts, Assigns::InPassing);
                    self.may_fail();
                }
                (parameter, indirect, Vec::new())
            }
            Form::ReplaceSubstring { parameter, indirect, pattern, replacement, .. } => {
                (parameter, indirect, [pattern].into_iter().chain(replacement).collect())
            }
            Form::UseDefaultValues { parameter, indirect, default_value: operand, .. }
            | Form::AssignDefaultValues { parameter, indirect, default_value: operand, .. }
            | Form::IndicateErrorIfNullOrUnset { parameter, indirect, error_message: operand, .. }
            | Form::UseAlternativeValue { parameter, indirect, alternative_value: operand, .. }
            | Form::RemoveSmallestSuffixPattern { parameter, indirect, pattern: operand }
            | Form::RemoveLargestSuffixPattern { parameter, indirect, pattern: operand }
            | Form::RemoveSmallestPrefixPattern { parameter, indirect, pattern: operand }
            | Form::RemoveLargestPrefixPattern { parameter, indirect, pattern: operand }
            | Form::UppercaseFirstChar { parameter, indirect, pattern: operand }
            | Form::UppercasePattern { parameter, indirect, pattern: operand }
            | Form::LowercaseFirstChar { parameter, indirect, pattern: operand }
            | Form::LowercasePattern { parameter, indirect, pattern: operand } => {
                (parameter, indirect, operand.iter().collect())
            }
        };
        if *indirect || operands.iter().any(|operand| operand.contains("<(") || operand.contains(">(")) {
            return Err(EVALUATES);
        }
        for operand in &operands {
            self.parts(operand, Context::Document, outputs)?;
        }

        let words = self.values(parameter, outputs)?;
        let is_hidden = words.iter().any(|word| matches!(word, Word::Dynamic { .. }));
        if is_hidden && !matches!(form, Form::ParameterLength { .. } | Form::UseAlternativeValue { .. }) {
            let name = match parameter {
                Parameter::Named(name)
                | Parameter::NamedWithIndex { name, .. }
                | Parameter::NamedWithAllIndices { name, .. } => Some(name.as_str()),
                Parameter::Positional(_) | Parameter::Special(_) => None,
            };
            self.shell.values.used(name, name.is_none_or(|name| self.state.variables.contains_key(name)));
        }
        let plain = operands
            .first()
            .map(|operand| operand.as_str())
            .filter(|operand| !operand.contains(['$', '"', '\'', '\\', '~', ' ']));
        let known = match (form, words.as_slice()) {
            (Form::Parameter { .. }, _) => return Ok(words),
            (Form::ParameterLength { .. }, _) => Some(Word::Number),
            _ if matches!(parameter, Parameter::NamedWithAllIndices { .. }) => return Ok(vec![Word::MANY]),
            (
                Form::UseDefaultValues { .. }
                | Form::AssignDefaultValues { .. }
                | Form::IndicateErrorIfNullOrUnset { .. },
                [Word::Text(text)],
            ) if !text.is_empty() => Some(text.as_str().into()),
            (Form::UseDefaultValues { parameter: Parameter::Named(name), .. }, _)
                if name == "TMPDIR" && !self.state.variables.contains_key(name) =>
            {
                plain.map(Word::from)
            }
            (Form::AssignDefaultValues { .. }, _) => return Err(ASSIGNS),
            (Form::IndicateErrorIfNullOrUnset { .. }, _) => {
                self.may_fail();
                None
            }
            (_, [Word::Text(text)]) => plain
                .and_then(|pattern| trimmed(form, text, pattern, &self.shell.recorder.budget))
                .map(Word::from),
            _ => None,
        };
        let is_list =
            words.len() != 1 || words[0].splits() || operands.iter().any(|operand| operand.contains('@'));
        Ok(vec![known.unwrap_or(if is_list { Word::MANY } else { Word::ANY })])
    }

    fn element(&mut self, array: &str, index: &str) -> Option<Word> {
        let elements = self
            .state
            .arrays
            .get(array)
            .filter(|elements| elements.iter().all(|word| word.text().is_some()))?;
        let index = index.parse::<usize>().ok().filter(|number| number.to_string() == index)?;
        // zsh counts from one.
        let element = index.checked_sub(self.shell.is_zsh().into()).and_then(|index| elements.get(index));
        Some(element.cloned().unwrap_or("".into()))
    }

    fn values(&mut self, parameter: &Parameter, outputs: &[Word]) -> Result<Vec<Word>, Unreadable> {
        // Behind a word that may be several, no argument's number is known.
        let counted = self.state.arguments.as_ref().filter(|words| !words.iter().any(|word| word.splits()));
        Ok(vec![match parameter {
            Parameter::Named(name) => self.state.value(name, self.shell.recorder.env),
            Parameter::Positional(number) => {
                match counted.map(|words| &words[..words.len().min(*number as usize)]) {
                    Some([.., listed @ Word::Listed(_)]) if *number == 1 => listed.clone(),
                    Some(words) if words.iter().all(|word| !matches!(word, Word::Listed(_))) => {
                        words.get(*number as usize - 1).cloned().unwrap_or("".into())
                    }
                    _ => Word::ANY,
                }
            }
            Parameter::Special(SpecialParameter::AllPositionalParameters { concatenate: false }) => {
                return Ok(self.state.arguments.clone().unwrap_or_else(|| vec![Word::MANY]));
            }
            Parameter::Special(SpecialParameter::ProcessId) => Word::UNCHOSEN.into(),
            Parameter::Special(
                SpecialParameter::LastExitStatus
                | SpecialParameter::PositionalParameterCount
                | SpecialParameter::LastBackgroundProcessId,
            ) => Word::Number,
            Parameter::Special(SpecialParameter::ShellName) => {
                self.state.script.as_deref().map_or(Word::ANY, Word::from)
            }
            Parameter::Special(_) => Word::ANY,
            Parameter::NamedWithAllIndices { name, concatenate } => {
                return Ok(self
                    .state
                    .arrays
                    .get(name)
                    .filter(|_| !concatenate)
                    .cloned()
                    .unwrap_or_else(|| vec![Word::MANY]));
            }
            Parameter::NamedWithIndex { name, index } if name == "BASH_SOURCE" && index == "0" => {
                self.state.value(name, self.shell.recorder.env)
            }
            Parameter::NamedWithIndex { name, index } if let Some(element) = self.element(name, index) => {
                element
            }
            Parameter::NamedWithIndex { name, index } => {
                let parts = self.parts(index, Context::Document, outputs)?;
                self.evaluate(parts, Assigns::InPassing);
                self.may_fail();
                if name == "PIPESTATUS" { Word::Number } else { Word::ANY }
            }
        }])
    }
}

/// `${name%pattern}` and its kin.
fn trimmed<'t>(form: &Form, text: &'t str, pattern: &str, budget: &Budget) -> Option<&'t str> {
    if !budget.admits(text, LONGEST_TRIMMED) || text.contains(Word::UNCHOSEN) || !glob::is_portable(pattern) {
        return None;
    }
    let mut cuts = (0..=text.len()).filter_map(|at| text.split_at_checked(at));
    let starts = |(start, _): &(&str, &str)| glob::matches_shell(pattern, start);
    let ends = |(_, end): &(&str, &str)| glob::matches_shell(pattern, end);
    let kept = match form {
        Form::RemoveSmallestPrefixPattern { .. } => cuts.find(starts).map(|(_, end)| end),
        Form::RemoveLargestPrefixPattern { .. } => cuts.rfind(starts).map(|(_, end)| end),
        Form::RemoveLargestSuffixPattern { .. } => cuts.find(ends).map(|(start, _)| start),
        Form::RemoveSmallestSuffixPattern { .. } => cuts.rfind(ends).map(|(start, _)| start),
        _ => return None,
    };
    Some(kept.unwrap_or(text))
}
