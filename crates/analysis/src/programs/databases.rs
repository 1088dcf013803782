//! Database clients: the SQL in their arguments, their files and their input.

use super::row::Role;
use super::{Invocation, scripts};
use crate::{Action, Word, sql};

/// A client that is given no statements reads them from its input.
pub(super) fn client(it: &mut Invocation) -> Word {
    let roles = it
        .parsed
        .values
        .iter()
        .map(|value| value.role)
        .chain(it.parsed.roles().take(it.parsed.operands.len()));
    let is_given = { roles }.any(|role| matches!(role, Role::Sql | Role::SqlFile));
    if let Some(input) = it.stdin.filter(|input| !is_given || input.text().is_some()) {
        statements(it, input);
    }
    Word::ANY
}

pub(super) fn statements(it: &mut Invocation, text: &Word) {
    // The clients' own commands that run a shell or read more statements.
    let escapes = |line: &str| {
        ["\\!", "\\i", "\\.", "\\gexec", "system ", "source ", ".sh", ".sy", ".read"]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let kinds = text.text().filter(|text| !text.split(['\n', ';']).any(escapes)).and_then(sql::statements);
    for kind in kinds.map_or_else(|| vec![None], |kinds| kinds.into_iter().map(Some).collect()) {
        it.shell.recorder.push(Action::Sql(kind), it.step);
    }
}

pub(super) fn file(it: &mut Invocation, file: &Word) {
    it.apply(Role::Read, file, None);
    let text = if file.is("-") {
        it.stdin.cloned()
    } else {
        it.path(file).and_then(|path| scripts::text_of(it, &path)).map(|(_, text)| Word::Text(text))
    };
    statements(it, &text.unwrap_or(Word::ANY));
}
