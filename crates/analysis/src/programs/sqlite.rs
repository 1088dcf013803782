//! Whether `sqlite3` only reads its database.

use askgate_common::text::is_among;

use super::row::Role;
use super::{Invocation, databases};
use crate::word::is_name_char;
use crate::{Presence, Word, sql};

/// The options and the client's own commands that only show things, or choose how.
const OPTIONS: [&str; 13] = [
    "-bail",
    "-box",
    "-column",
    "-csv",
    "-header",
    "-json",
    "-line",
    "-markdown",
    "-noheader",
    "-nullvalue",
    "-readonly",
    "-separator",
    "-table",
];
const COMMANDS: &str =
    ".databases .dump .exit .fullschema .header .headers .indexes .mode .quit .schema .tables .width";
/// With these functions and tables, a `SELECT` uses other files or runs code.
const ESCAPES: &str = "edit fsdir fts3_tokenizer load_extension readfile writefile zipfile";

/// A call that only reads counts as one with `-readonly` and `-safe`, since those two would refuse none of it.
pub(super) fn sqlite(it: &mut Invocation) -> Word {
    let operands = it.parsed.operands.clone();
    let Some((database, statements)) = operands.split_first() else { return databases::client(it) };
    let reads = it.parsed.only_has(&OPTIONS)
        && !it.parsed.open
        && !database.start().starts_with("file:")
        && statements.iter().chain(it.stdin).all(|text| text.text().is_some_and(only_reads));
    if reads {
        it.imply(&["-readonly", "-safe"], Presence::Yes);
    }
    if database.start().starts_with("file:") {
        // SQLite decodes such a name, and its options can open the file for writing.
        it.apply(Role::Edit, &Word::ANY, None);
    } else if !database.is(":memory:") {
        it.apply(if reads { Role::Read } else { Role::Guess }, database, None);
    }
    databases::client(it)
}

fn only_reads(text: &str) -> bool {
    // Inside an unfinished statement such a line would be SQL, and a quote or a semicolon in it would count.
    let is_command = |line: &&str| {
        line.split(' ').next().is_some_and(|name| is_among(COMMANDS, name))
            && line.chars().all(|c| is_name_char(c) || " .%".contains(c))
    };
    let statements: Vec<&str> = text.lines().filter(|line| !is_command(line)).collect();
    text.len() <= databases::LONGEST_SQL
        && !statements.iter().any(|line| line.trim_start().starts_with('.'))
        && !text.split(|c| !is_name_char(c)).any(|word| is_among(ESCAPES, word))
        && sql::only_selects(&statements.join("\n"))
}
