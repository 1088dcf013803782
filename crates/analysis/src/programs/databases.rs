//! Database clients: the statements in their arguments, their files and their input.

use std::collections::BTreeSet;

use super::row::Role;
use super::{Invocation, scripts};
use crate::word::is_name_char;
use crate::{Action, Statement, Word, sql};

pub(super) const LONGEST_SQL: usize = 256 << 10;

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
    let text = text.text().filter(|text| it.shell.recorder.budget.admits(text, LONGEST_SQL));
    record(it, text.filter(|text| !text.split(['\n', ';']).any(escapes)).and_then(sql::statements));
}

/// `None` for statements that cannot be read.
fn record(it: &mut Invocation, kinds: Option<BTreeSet<Statement>>) {
    for kind in kinds.map_or_else(|| vec![None], |kinds| kinds.into_iter().map(Some).collect()) {
        it.shell.recorder.push(Action::Sql(kind), it.step);
    }
}

pub(super) fn file(it: &mut Invocation, file: &Word) {
    it.apply(Role::Read, file, None);
    let text = contents(it, file);
    statements(it, &text);
}

fn contents(it: &mut Invocation, file: &Word) -> Word {
    let text = if file.is("-") {
        it.stdin.cloned()
    } else {
        it.path(file)
            .and_then(|path| scripts::start_of(it, &path, LONGEST_SQL + 1))
            .map(|(_, text)| Word::Text(text))
    };
    text.unwrap_or(Word::ANY)
}

/// To Athena `--query-string` is SQL, and to CloudWatch a search.
pub(super) fn cloud(it: &mut Invocation) -> Word {
    if it.words.iter().any(|word| word.is("athena")) {
        it.parsed
            .values_of("--query-string")
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|text| statements(it, text));
    }
    Word::ANY
}

/// `redis-cli` takes one command as its operands, or else one on each line of its input.
pub(super) fn redis(it: &mut Invocation) -> Word {
    let operands = &it.parsed.operands;
    // After an option that the row does not know, any operand may be the command.
    let verbs = operands.iter().take(if it.parsed.is_doubtful { usize::MAX } else { 1 });
    let mut commands: Vec<Option<&str>> = verbs.map(Word::text).collect();
    if commands.iter().flatten().any(|verb| verb.eq_ignore_ascii_case("eval")) {
        commands.extend(operands.iter().skip(1).take(1).map(Word::text));
    }
    if operands.is_empty() || it.parsed.is_doubtful && operands.len() == 1 {
        match it.stdin.map(Word::text) {
            Some(Some(lines)) => commands.extend(lines.lines().filter_map(redis_verb).map(Some)),
            Some(None) => commands.push(None),
            None => {}
        }
    }
    let scripts: Vec<Word> = it.parsed.values_of("--eval").cloned().collect();
    let mut commands: Vec<Option<String>> =
        commands.into_iter().map(|text| text.map(str::to_owned)).collect();
    commands.extend(scripts.iter().map(|script| contents(it, script).text().map(str::to_owned)));
    for command in commands {
        let kinds = |text: String| text.split(|c| !is_name_char(c)).filter_map(redis_statement).collect();
        record(it, command.map(kinds));
    }
    Word::ANY
}

/// The part of a line that says what it does: all of a script, and else the first word after a repeat count.
fn redis_verb(line: &str) -> Option<&str> {
    let verb = line.split_whitespace().find(|word| word.parse::<u64>().is_err())?;
    Some(if verb.eq_ignore_ascii_case("eval") { line } else { verb })
}

fn redis_statement(verb: &str) -> Option<Statement> {
    match verb.to_lowercase().as_str() {
        "flushall" | "flushdb" => Some(Statement::Truncate),
        "del" | "unlink" | "hdel" | "xdel" | "xtrim" | "ltrim" | "zremrangebyscore" | "zremrangebyrank"
        | "zremrangebylex" => Some(Statement::Delete),
        "dropindex" => Some(Statement::Drop),
        _ => None,
    }
}

/// `mongosh` runs the JavaScript in `--eval`, in its files, or else in its input.
pub(super) fn mongo(it: &mut Invocation) -> Word {
    let is_script = |word: &&Word| word.text().is_some_and(|name| name.ends_with(".js"));
    let files: Vec<Word> =
        it.parsed.operands.iter().filter(is_script).chain(it.parsed.values_of("--file")).cloned().collect();
    let mut scripts: Vec<Word> = it.parsed.values_of("--eval").cloned().collect();
    for file in &files {
        it.apply(Role::Read, file, None);
        scripts.push(contents(it, file));
    }
    let input = it.stdin.filter(|input| scripts.is_empty() || input.text().is_some());
    for script in scripts.iter().chain(input) {
        record(it, script.text().and_then(mongo_statements));
    }
    Word::ANY
}

/// Goes by the names that are called, as in `db.users.drop()`, or are keys, as in `runCommand({drop: "users"})`.
fn mongo_statements(script: &str) -> Option<BTreeSet<Statement>> {
    let (mut found, mut rest) = (BTreeSet::new(), script);
    while let Some(start) = rest.find(is_name_char) {
        let name;
        (name, rest) =
            rest[start..].split_at(rest[start..].find(|c| !is_name_char(c)).unwrap_or(rest.len() - start));
        let after = rest.trim_start_matches(['"', '\'', ']']).trim_start();
        let has_no_filter = || {
            let filter = after.trim_start_matches(['(', ' ']).strip_prefix('{');
            filter.is_some_and(|filter| filter.trim_start().starts_with('}'))
        };
        found.extend(match name {
            _ if !after.starts_with(['(', ':']) => None,
            "load" if after.starts_with('(') => return None,
            "drop" | "dropDatabase" | "dropCollection" | "dropIndex" | "dropIndexes" | "dropUser"
            | "dropRole" | "dropAllUsers" | "dropAllRoles" | "dropSearchIndex" | "dropTarget" => {
                Some(Statement::Drop)
            }
            "remove" | "delete" | "deleteOne" | "deleteMany" | "findOneAndDelete" => Some(Statement::Delete),
            "updateMany" if has_no_filter() => Some(Statement::Delete),
            _ => None,
        });
    }
    Some(found)
}
