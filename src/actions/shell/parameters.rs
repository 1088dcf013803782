//! `$name` and the forms of `${…}`.

use brush_parser::word::{Parameter, ParameterExpr as Form, ParameterTransformOp, SpecialParameter};

use super::expand::Part;
use super::parse::{Context, Unreadable};
use crate::actions::Word;
use crate::actions::analysis::Analysis;
use crate::actions::word::is_name_char;
use crate::actions::world::World;
use crate::glob;

/// Trimming tries every cut, so it is done for short values only.
const LONGEST_TRIMMED: usize = 1_024;

impl Analysis<'_> {
    /// The words of an expansion: several only for `$@`. `outputs` are those of the word's substitutions.
    pub(super) fn parameter(
        &mut self,
        form: &Form,
        outputs: &[Word],
        world: &mut World,
    ) -> Result<Vec<Word>, Unreadable> {
        const EVALUATES: Unreadable = "an expansion evaluates a value as code";
        let (parameter, indirect, operands): (_, _, Vec<&String>) = match form {
            Form::Transform { op: ParameterTransformOp::PromptExpand, .. } => return Err(EVALUATES),
            Form::VariableNames { .. } | Form::MemberKeys { .. } => return Ok(vec![Word::MANY]),
            Form::Parameter { parameter, indirect }
            | Form::ParameterLength { parameter, indirect }
            | Form::Transform { parameter, indirect, .. } => (parameter, indirect, Vec::new()),
            Form::Substring { parameter, indirect, offset, length } => {
                for number in [offset].into_iter().chain(length) {
                    let parts = self.parts(&number.value, Context::Document, outputs, world)?;
                    self.evaluate(parts, world);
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
            self.parts(operand, Context::Document, outputs, world)?;
        }

        let words = self.values(parameter, outputs, world)?;
        let plain = operands
            .first()
            .map(|operand| operand.as_str())
            .filter(|operand| !operand.contains(['$', '"', '\'', '\\', '~', ' ']));
        let known = match (form, words.as_slice()) {
            (Form::Parameter { .. }, _) => return Ok(words),
            (Form::ParameterLength { .. }, _) => Some(Word::Number),
            (
                Form::UseDefaultValues { .. }
                | Form::AssignDefaultValues { .. }
                | Form::IndicateErrorIfNullOrUnset { .. },
                [Word::Text(text)],
            ) if !text.is_empty() => Some(text.as_str().into()),
            (Form::UseDefaultValues { parameter: Parameter::Named(name), .. }, _)
                if name == "TMPDIR" && !world.variables.contains_key(name) =>
            {
                plain.map(Word::from)
            }
            (
                Form::AssignDefaultValues {
                    parameter: Parameter::Named(name) | Parameter::NamedWithIndex { name, .. },
                    ..
                },
                _,
            ) => {
                self.assign(name, Word::ANY, world);
                None
            }
            (_, [Word::Text(text)]) => plain.and_then(|pattern| trimmed(form, text, pattern)).map(Word::from),
            _ => None,
        };
        let is_list =
            words.len() != 1 || words[0].splits() || operands.iter().any(|operand| operand.contains('@'));
        Ok(vec![known.unwrap_or(if is_list { Word::MANY } else { Word::ANY })])
    }

    fn values(
        &mut self,
        parameter: &Parameter,
        outputs: &[Word],
        world: &mut World,
    ) -> Result<Vec<Word>, Unreadable> {
        // Behind a word that may be several, no argument's number is known.
        let counted = world.arguments.as_ref().filter(|words| !words.iter().any(|word| word.splits()));
        Ok(vec![match parameter {
            Parameter::Named(name) => world.value(name, self.scene),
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
                return Ok(world.arguments.clone().unwrap_or_else(|| vec![Word::MANY]));
            }
            Parameter::Special(SpecialParameter::ProcessId) => Word::UNCHOSEN.into(),
            Parameter::Special(
                SpecialParameter::LastExitStatus
                | SpecialParameter::PositionalParameterCount
                | SpecialParameter::LastBackgroundProcessId,
            ) => Word::Number,
            Parameter::Special(_) => Word::ANY,
            Parameter::NamedWithAllIndices { .. } => Word::MANY,
            Parameter::NamedWithIndex { name, index } => {
                let parts = self.parts(index, Context::Document, outputs, world)?;
                self.evaluate(parts, world);
                if name == "PIPESTATUS" { Word::Number } else { Word::ANY }
            }
        }])
    }

    pub(super) fn arithmetic(&mut self, text: &str, world: &mut World) {
        let parts = self.all_parts(text, Context::Document, world);
        self.evaluate(parts, world);
    }

    /// Bash evaluates a variable's value as an expression in turn, and `a[$(cmd)]` in it runs `cmd`. So arithmetic
    /// is harmless only on what is known to be numbers.
    pub(super) fn evaluate(&mut self, parts: Vec<Part>, world: &mut World) {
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
            return self.unknown(WHY);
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
            let is_unset = !world.variables.contains_key(name)
                && !world.has_sourced
                && name.contains(char::is_lowercase)
                && self.scene.variable(name).is_none();
            if !is_only_set && !is_unset && !world.value(name, self.scene).is_numeric()
                || after.starts_with(" 0")
            {
                self.unknown(WHY);
            }
            if assigns {
                // Under a condition the assignment may not happen, and the old value stays.
                let is_sure = !text.contains(['?', '&', '|', '/', '%']) || !is_only_set;
                self.assign(name, if is_sure { Word::Number } else { Word::ANY }, world);
            }
        }
    }
}

/// `${name%pattern}` and its kin.
fn trimmed<'t>(form: &Form, text: &'t str, pattern: &str) -> Option<&'t str> {
    if text.len() > LONGEST_TRIMMED || text.contains(Word::UNCHOSEN) || !glob::is_portable(pattern) {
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
