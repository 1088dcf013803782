//! The kinds of statement in a piece of SQL.
//!
//! It goes by the library's tokens and not its grammar, which refuses much that databases accept.

use std::collections::BTreeSet;

use askgate_common::text::is_among;
use askgate_common::text_enum;
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

text_enum! {
    pub enum Statement {
        Select = "select",
        Insert = "insert",
        Update = "update",
        Delete = "delete",
        Truncate = "truncate",
        Create = "create",
        Alter = "alter",
        Drop = "drop",
        Grant = "grant",
        Revoke = "revoke",
    }
}

/// `None` if it cannot be read. Dialects differ in what is a string or a comment, so any of their readings counts.
pub(crate) fn statements(text: &str) -> Option<BTreeSet<Statement>> {
    let dialects: [&dyn Dialect; 2] = [&PostgreSqlDialect {}, &MySqlDialect {}];
    let readings = dialects.into_iter().filter_map(|dialect| in_dialect(text, dialect, 0));
    readings.reduce(|all, more| &all | &more)
}

/// Whether each of SQLite's statements is a query, or a pragma that describes the database.
pub(crate) fn only_selects(text: &str) -> bool {
    const PRAGMAS: &str = "database_list foreign_key_check foreign_key_list index_info index_list integrity_check \
        quick_check table_info table_list table_xinfo";
    let Ok(tokens) = Tokenizer::new(&SQLiteDialect {}, text).tokenize() else { return false };
    // To SQLite, `@a(')` is one variable, so the two would disagree on where a string starts.
    let may_be_variable = |token: &Token| match token {
        Token::SingleQuotedString(_) | Token::Whitespace(_) => false,
        Token::Word(word) if word.quote_style.is_some() => false,
        other => other.to_string().contains(['$', '@', ':', '#']),
    };
    if tokens.iter().any(may_be_variable) {
        return false;
    }
    tokens.split(|token| *token == Token::SemiColon).all(|statement| {
        let words = statement.iter().filter_map(|token| match token {
            Token::Whitespace(_) => None,
            Token::Word(word) if word.quote_style.is_none() => Some(word.value.as_str()),
            _ => Some(""),
        });
        match words.collect::<Vec<_>>().as_slice() {
            [] => true,
            [first, name, ..] if is_among("pragma", first) => is_among(PRAGMAS, name),
            // A write can follow `WITH` and `EXPLAIN`.
            [first, rest @ ..] => {
                is_among("select values with explain", first)
                    && !rest.iter().any(|word| is_among("into update delete pragma", word))
            }
        }
    })
}

fn in_dialect(text: &str, dialect: &dyn Dialect, depth: usize) -> Option<BTreeSet<Statement>> {
    let (mut found, mut words) = (BTreeSet::new(), vec![String::new()]);
    for token in Tokenizer::new(dialect, text).tokenize().ok()? {
        // The body of a `DO` block or a function, MySQL's comments that run, and what `EXECUTE` is given.
        let inner = match &token {
            Token::DollarQuotedString(body) => Some(body.value.as_str()),
            Token::Whitespace(Whitespace::MultiLineComment(comment)) => comment.strip_prefix('!'),
            Token::SingleQuotedString(body)
                if words
                    .last()
                    .is_some_and(|last| ["do", "execute", "exec", "immediate"].contains(&last.as_str())) =>
            {
                Some(body.as_str())
            }
            _ => None,
        };
        found.extend(
            inner
                .filter(|_| depth < 4)
                .and_then(|inner| in_dialect(inner, dialect, depth + 1))
                .unwrap_or_default(),
        );
        match token {
            Token::Whitespace(_) => {}
            Token::Word(word) if word.quote_style.is_none() => words.push(word.value.to_lowercase()),
            Token::Comma | Token::LParen | Token::RParen | Token::Period | Token::SemiColon => {
                words.push(token.to_string())
            }
            _ => words.push(String::new()),
        }
    }
    words.push(String::new());
    for at in 1..words.len() - 1 {
        found.extend(starting(&words[at - 1], &words[at], &words[at + 1..]).into_iter().flatten());
    }
    Some(found)
}

/// The statement that starts at `word`, and the one that it amounts to for the data that was there.
fn starting(before: &str, word: &str, rest: &[String]) -> [Option<Statement>; 2] {
    const IN_A_CLAUSE: [&str; 14] = [
        "on", "for", "before", "after", "or", "of", "do", "key", "grant", "revoke", "show", "explain", ",",
        ".",
    ];
    let next = |count: usize| rest.get(count).map_or("", String::as_str);
    let starts = match (before, word, next(0)) {
        // `truncate(1.5)`, `DROP NOT NULL`.
        (_, _, ".") | (_, "truncate", "(") | (_, "drop", "not" | "default") => false,
        // `ADD a, DROP b`, and T-SQL's `SET NOCOUNT ON` with no semicolon after it.
        (",", "drop", _) | ("on", "delete", "from") | ("on", "drop" | "truncate", "table" | "database") => {
            true
        }
        // `ON DELETE CASCADE`, `FOR UPDATE`, `GRANT SELECT, DELETE`.
        _ => !IN_A_CLAUSE.contains(&before),
    };
    if !starts {
        return [None, None];
    }
    let amounts_to = match (word, next(0)) {
        ("update", _) if before != "then" && sets_every_row(rest) => Some(Statement::Delete),
        ("purge", "binary" | "master") | ("reset", "master" | "binary") => Some(Statement::Delete),
        ("insert", "overwrite") => Some(Statement::Truncate),
        ("create", "or") if matches!(next(2), "table" | "schema" | "database") => Some(Statement::Drop),
        _ => None,
    };
    [word.parse().ok(), amounts_to]
}

/// Whether an `UPDATE` has no `WHERE` but in its subqueries.
fn sets_every_row(rest: &[String]) -> bool {
    let (mut depth, mut sets) = (0_usize, false);
    for word in rest {
        match word.as_str() {
            "(" => depth += 1,
            ")" if depth > 0 => depth -= 1,
            // Ending at the next `UPDATE` also keeps the whole search linear.
            ")" | ";" | "update" => break,
            "where" if depth == 0 => return false,
            "set" => sets = true,
            _ => {}
        }
    }
    sets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_counts_for_what_it_does_to_the_data() {
        for (text, kinds) in [
            ("update t set a = 1 where id = 2", "update"),
            ("update t set a = 1; select 1 where true", "select update delete"),
            ("update t set a = (select b from u where c)", "select update delete"),
            ("insert into t values (1) on conflict (a) do update set b = 2", "insert"),
            ("create or replace table t (a int)", "create drop"),
            ("create or replace view v as select 1", "select create"),
            ("create table t (a int references u on delete cascade)", "create"),
            ("insert overwrite table t values (1)", "insert truncate"),
            ("alter table t alter a drop not null", "alter"),
            ("alter table t add a int, drop b", "alter drop"),
            ("set nocount on delete from t", "delete"),
            ("explain delete from t", ""),
            ("explain analyze delete from t", "delete"),
            ("select 'drop table t', truncate(1.5)", "select"),
        ] {
            let expected = kinds.split_whitespace().filter_map(|kind| kind.parse().ok()).collect();
            assert_eq!(statements(text), Some(expected), "{text}");
        }
    }
}
