//! The ways to print the whole environment. Each also counts as a bare `env`, so that one rule holds for all.

use super::Invocation;
use crate::Word;
use crate::word::is_name_char;

pub(super) fn printed(it: &mut Invocation) -> Word {
    it.run_command(&["env".into()], None)
}

/// Only a name that is spelled out narrows it: any other word may turn out to be an option, or nothing.
pub(super) fn printenv(it: &mut Invocation) -> Word {
    let names: Vec<String> = it.parsed.operands.iter().filter_map(Word::text).map(str::to_owned).collect();
    if names.is_empty() || names.len() < it.parsed.operands.len() {
        printed(it);
    }
    names.into_iter().for_each(|name| it.shell.recorder.print(name, it.step));
    Word::ANY
}

/// Among the letters that `ps` takes without a dash, `e` adds each process's environment. On macOS `-E` does.
pub(super) fn ps(it: &mut Invocation) -> Word {
    let mut words = it.parsed.operands.iter().map(Word::start);
    while let Some(word) = words.next() {
        // The letters end at the first that takes a value, which is the rest of the word or else the next.
        let (letters, value) = word.split_at(word.find(['o', 'O', 'k', 'p', 't', 'U']).unwrap_or(word.len()));
        if letters.contains('e') {
            return printed(it);
        }
        if value.len() == 1 {
            words.next();
        }
    }
    if it.parsed.has("-E") { printed(it) } else { Word::ANY }
}

/// Whether a filter uses `env` or `$ENV` for more than one named variable.
pub(super) fn is_in_jq(filter: &str) -> bool {
    // Once a string has an escape, which may be an interpolation, its end takes a parser to find.
    let has_plain_strings = !filter.contains(['\\', '#']);
    let code = filter.split('"').step_by(if has_plain_strings { 2 } else { 1 });
    code.flat_map(|part| mentions(part, "env").chain(mentions(part, "$ENV"))).any(|after| {
        !after.starts_with(':') && !after.strip_prefix('.').is_some_and(|key| key.starts_with(is_name_char))
    })
}

/// Whether a program uses `ENVIRON` for more than one named variable.
pub(super) fn is_in_awk(program: &str) -> bool {
    mentions(program, "ENVIRON").any(|after| !after.starts_with("[\""))
}

/// Notes each variable that a jq filter or an awk program names.
pub(super) fn named_in(it: &mut Invocation, code: &str) {
    for after in ["env", "$ENV", "ENVIRON"].into_iter().flat_map(|all| mentions(code, all)) {
        let name = after
            .strip_prefix('.')
            .or(after.strip_prefix("[\""))
            .and_then(|rest| rest.split(|c| !is_name_char(c)).next());
        name.inspect(|name| it.shell.recorder.print((*name).to_owned(), it.step));
    }
}

/// What follows each place where `name` stands by itself, and is no field or part of a longer name.
fn mentions<'t>(text: &'t str, name: &'t str) -> impl Iterator<Item = &'t str> {
    text.match_indices(name)
        .filter(|(at, _)| !text[..*at].ends_with(|c| is_name_char(c) || c == '.' || c == '$'))
        .map(|(at, _)| &text[at + name.len()..])
        .filter(|after| !after.starts_with(is_name_char))
}
