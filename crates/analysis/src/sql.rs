//! The kinds of statement in a piece of SQL.
//!
//! It goes by the library's tokens and not its grammar, which refuses much that databases accept.

use std::collections::BTreeSet;

use askgate_common::text_enum;
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

const LONGEST: usize = 256 << 10;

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
    let readings = dialects
        .into_iter()
        .filter(|_| text.len() <= LONGEST)
        .filter_map(|dialect| in_dialect(text, dialect, 0));
    readings.reduce(|all, more| &all | &more)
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
            Token::Comma | Token::LParen | Token::Period => words.push(token.to_string()),
            _ => words.push(String::new()),
        }
    }
    words.push(String::new());
    // `ON DELETE CASCADE`, `FOR UPDATE`, `GRANT SELECT, DELETE`, `truncate(1.5)`.
    let names_no_statement = |before: &str, after: &str| {
        ["on", "for", "before", "after", "or", "of", "do", "key", "grant", "revoke", "show", ",", "."]
            .contains(&before)
            || after == "."
    };
    let starts = words.windows(3).filter(|near| {
        !names_no_statement(&near[0], &near[2]) && (near[1] != "truncate" || near[2] != "(")
            || near[1] == "drop" && near[0] == ","
    });
    found.extend(starts.filter_map(|near| near[1].parse::<Statement>().ok()));
    Some(found)
}
