//! The ways to print the whole environment. Each also counts as a bare `env`, so that one rule holds for all.

use super::Invocation;
use crate::actions::Word;

pub(super) fn printed(it: &mut Invocation) -> Word {
    it.run_command(&["env".into()], None)
}

/// Among the letters that `ps` takes without a dash, `e` adds each process's environment. On macOS `-E` does.
pub(super) fn ps(it: &mut Invocation) -> Word {
    let mut is_value = false;
    let has_e = it.parsed.operands.iter().map(Word::start).any(|word| {
        // The letters end at the first that takes a value, which is the rest of the word or else the next.
        let value_at = word.find(['o', 'O', 'k', 'p', 't', 'U']).filter(|_| !is_value);
        let is_shown = !is_value && word[..value_at.unwrap_or(word.len())].contains('e');
        is_value = value_at.is_some_and(|at| at + 1 == word.len());
        is_shown
    });
    if has_e || it.parsed.has("-E") { printed(it) } else { Word::ANY }
}

/// Whether a filter uses `env` or `$ENV` for more than one named variable.
pub(super) fn is_in_jq(filter: &str) -> bool {
    let mut code = filter.split('"').enumerate();
    // Once a string has an escape, which may be an interpolation, its end takes a parser to find.
    let may_be_code = |index: usize| index.is_multiple_of(2) || filter.contains(['\\', '#']);
    code.any(|(index, part)| {
        let is_whole = |name| {
            mentions(part, name).any(|after| {
                !after.starts_with(':')
                    && !after.strip_prefix('.').is_some_and(|key| key.starts_with(is_name))
            })
        };
        may_be_code(index) && ["env", "$ENV"].into_iter().any(is_whole)
    })
}

/// Whether a program uses `ENVIRON` for more than one named variable.
pub(super) fn is_in_awk(program: &str) -> bool {
    mentions(program, "ENVIRON").any(|after| !after.starts_with("[\""))
}

/// What follows each place where `name` stands by itself, and is no field or part of a longer name.
fn mentions<'t>(text: &'t str, name: &'t str) -> impl Iterator<Item = &'t str> {
    text.match_indices(name)
        .filter(|(at, _)| !text[..*at].ends_with(|c| is_name(c) || c == '.' || c == '$'))
        .map(|(at, _)| &text[at + name.len()..])
        .filter(|after| !after.starts_with(is_name))
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
