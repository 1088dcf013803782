//! `brush-parser` behind guards: limits on what it is given, and checks where it reads a line otherwise than bash.

use std::panic::{self, AssertUnwindSafe};
use std::thread;

use brush_parser::ast::Program;
use brush_parser::word::{self, BraceExpressionOrText, WordPieceWithSource};
use brush_parser::{ParserOptions, Token};

use super::probe;
use crate::budget::{Budget, limit, price, thread_time};

/// Why a text cannot be read.
pub(super) type Unreadable = &'static str;

pub(super) const DEEPEST: usize = 32;
const LONGEST_LINE: usize = 4 << 20;
const MOST_TOKENS: usize = 20_000;
const MOST_COMPOUNDS: usize = 1_000;
/// Each costs the parser's thread 8 KB of address space.
const MOST_LEVELS: usize = 200_000;
/// The parser's time multiplies with each level of these.
const DEEPEST_BRACKET_OR_CASE: usize = 8;
const DEEPEST_SUBSCRIPT: usize = 2;
/// How many `)` are tried as the end of one substitution.
const MOST_ENDS: usize = 64;
/// Up to this many brackets, the parser's backtracking cannot take long.
const FEW_BRACKETS: usize = 6;
/// Up to this size, text with few brackets costs the parser little.
const SHORT: usize = 16 << 10;
/// Marks the place of a lifted substitution. No shell text can hold it.
pub(super) const MARK: char = '\0';

const BROKEN: Unreadable = "the line does not parse";

fn options() -> ParserOptions {
    ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() }
}

/// Keeps the parser's panics, which are caught here, from being reported.
pub fn hush_parser() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("brush-parser")) {
            report(panic);
        }
    }));
}

fn brackets(text: &str) -> usize {
    text.bytes().filter(|byte| matches!(byte, b'(' | b'{' | b'[')).count()
}

/// Runs a parser that may panic, recurse as many as `levels` times, or backtrack without end.
fn guarded<T: Send + 'static>(
    text: &str,
    levels: usize,
    budget: &Budget,
    parse: fn(&str) -> Result<T, Unreadable>,
) -> Result<T, Unreadable> {
    let has_few_brackets = brackets(text) + text.matches("case").count() <= FEW_BRACKETS;
    let run = move |text: &str| panic::catch_unwind(AssertUnwindSafe(|| parse(text))).unwrap_or(Err(BROKEN));
    let is_harmless = has_few_brackets && text.len() < SHORT && text.matches("<<").count() < 2;
    if is_harmless {
        budget.work(text.len(), price::PARSED_BYTE, limit::WORK)?;
        if text.len() < 512 && !text.contains("<<") {
            return run(text);
        }
    }
    if levels > MOST_LEVELS {
        return Err(limit::LENGTH);
    }
    // Only the part of a stack that is used takes memory.
    let stack = (64 << 20) + levels * (8 << 10);
    if !is_harmless {
        budget.work(1, price::FORK, limit::WORK)?;
        // The parser must have time to run twice.
        let (share, copy) = (budget.work_left() / 2, text.to_owned());
        if !probe::ends_within(share, stack, move || drop(run(&copy))) {
            budget.work(1, share, limit::WORK)?;
            return Err(limit::WORK);
        }
    }
    budget.work(1, price::THREAD, limit::WORK)?;
    let (parsed, time) = thread::scope(|threads| {
        let parser =
            thread::Builder::new().stack_size(stack).spawn_scoped(threads, || (run(text), thread_time()));
        parser.ok().and_then(|parser| parser.join().ok()).ok_or(limit::NESTING)
    })?;
    // Backtracking cannot be counted from outside, so both runs are charged the processor time that this one took.
    if !is_harmless {
        budget.work(2, time, limit::WORK)?;
    }
    parsed
}

pub(super) fn program(text: &str, budget: &Budget) -> Result<Program, Unreadable> {
    if text.len() > LONGEST_LINE {
        return Err(limit::LENGTH);
    }
    if text.contains(MARK) {
        return Err("the line holds a NUL");
    }
    if has_empty_marker(text) {
        return Err("a here-document's marker is empty");
    }
    if open_expansions(text) > MOST_COMPOUNDS {
        return Err(limit::NESTING);
    }
    // Only expansions make the tokenizer recurse, so the brackets in a here-document of JSON cost nothing.
    guarded(text, text.matches('$').count().min(brackets(text)), budget, |text| {
        let tokens =
            brush_parser::uncached_tokenize_str(text, &options().tokenizer_options()).map_err(|_| BROKEN)?;
        check(&tokens)?;
        brush_parser::parse_tokens(&tokens, &options()).map_err(|_| BROKEN)
    })
}

/// Given `<<''` and a second `<<` at the end of the text, the tokenizer never returns.
fn has_empty_marker(text: &str) -> bool {
    let is_empty = |after: &str| {
        let marker = after.trim_start_matches(['-', ' ', '\t', '\\', '\n']);
        let lead = marker.chars().take_while(|c| "'\"\\\n".contains(*c));
        lead.filter(|c| matches!(c, '\'' | '"')).count() > 1
    };
    text.split("<<").skip(1).any(is_empty)
}

/// How many `$(` and `${` are open at once, going by the brackets alone.
fn open_expansions(text: &str) -> usize {
    deepest(text.as_bytes().windows(2).map(|pair| match pair {
        [b'$', b'(' | b'{' | b'['] => 1,
        [_, b')' | b'}' | b']'] => -1,
        _ => 0,
    }))
}

/// How many `${name[` are open at once.
fn open_subscripts(text: &str) -> usize {
    deepest(text.match_indices(['[', ']']).map(|(at, bracket)| {
        let lead = text[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_#!".contains(c));
        if bracket == "]" { -1 } else { lead.ends_with("${").into() }
    }))
}

/// How many `{` are open at once outside quotes.
fn open_braces(word: &str) -> usize {
    let mut quote = None;
    deepest(word.bytes().map(|byte| {
        match (byte, quote) {
            (b'{', None) => return 1,
            (b'}', None) => return -1,
            (b'"' | b'\'', None) => quote = Some(byte),
            _ => quote = quote.filter(|open| *open != byte),
        }
        0
    }))
}

fn deepest(steps: impl Iterator<Item = isize>) -> usize {
    let depths = steps.scan(0_usize, |depth, step| {
        *depth = depth.saturating_add_signed(step);
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

fn check(tokens: &[Token]) -> Result<(), Unreadable> {
    if tokens.len() > MOST_TOKENS {
        return Err(limit::LENGTH);
    }
    let (mut compounds, mut open, mut cases) = (0, 0_usize, 0_usize);
    for token in tokens {
        match token.to_str() {
            "(" => open += 1,
            ")" => open = open.saturating_sub(1),
            "case" => cases += 1,
            "esac" => cases = cases.saturating_sub(1),
            _ => {}
        }
        compounds += usize::from(matches!(token.to_str(), "(" | "{" | "if" | "do" | "case" | "!" | "coproc"));
        if open.max(cases) > DEEPEST_BRACKET_OR_CASE || compounds > MOST_COMPOUNDS {
            return Err(limit::NESTING);
        }
    }
    // After a here-document's marker, the tokenizer spills the inside of a substitution out of its word, so that
    // `cat <<E "$(rm x)"` reads as `cat rm x "$()"`. The emptied word then begins before what it lost.
    let is_marker = |token: &Token| matches!(token, Token::Operator(operator, _) if operator == "<<" || operator == "<<-");
    let Some(first) = tokens.iter().position(is_marker) else { return Ok(()) };
    let spills = tokens[first..].windows(2).any(|pair| {
        let (lost, word) = (pair[0].location(), pair[1].location());
        pair[1].to_str().contains('$')
            && word.start.index < lost.start.index
            && lost.end.index <= word.end.index
    });
    if spills { Err("a substitution follows a here-document's marker on the same line") } else { Ok(()) }
}

/// Where a word stands, which settles what its quotes mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Word,
    /// An unquoted here-document, or the like: quotes are plain characters.
    Document,
}

pub(super) fn pieces(
    text: &str,
    context: Context,
    budget: &Budget,
) -> Result<Vec<WordPieceWithSource>, Unreadable> {
    if open_subscripts(text) > DEEPEST_SUBSCRIPT {
        return Err(limit::NESTING);
    }
    match context {
        Context::Word => {
            guarded(text, brackets(text), budget, |text| word::parse(text, &options()).map_err(|_| BROKEN))
        }
        Context::Document => guarded(text, brackets(text), budget, |text| {
            word::parse_heredoc(text, &options()).map_err(|_| BROKEN)
        }),
    }
}

pub(super) fn braces(text: &str, budget: &Budget) -> Result<Option<Vec<BraceExpressionOrText>>, Unreadable> {
    if open_braces(text) > DEEPEST_BRACKET_OR_CASE || open_subscripts(text) > DEEPEST_SUBSCRIPT {
        return Err(limit::NESTING);
    }
    guarded(text, brackets(text), budget, |text| {
        word::parse_brace_expansions(text, &options()).map_err(|_| BROKEN)
    })
}

/// Takes the command substitutions out of a word, and leaves `$(␀N)` for the Nth.
///
/// The word parser cannot find their ends: it knows nothing of here-documents or `case`, and a commit message
/// with one `)` in it misleads it. Bash ends one where its text first parses as a program, and so does this.
pub(super) fn lift(
    word: &str,
    context: Context,
    budget: &Budget,
) -> Result<(String, Vec<(String, Program)>), Unreadable> {
    let (mut lifted, mut scripts) = (String::new(), Vec::new());
    let mut is_quoted = context == Context::Document;
    let mut rest = word;
    while let Some(at) = rest.find(['\\', '\'', '"', '$', '`']) {
        lifted.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, script) = match rest.as_bytes() {
            [b'\\', ..] => (rest.ceil_char_boundary(2), None),
            [b'\'', ..] if !is_quoted => (rest[1..].find('\'').ok_or(BROKEN)? + 2, None),
            [b'$', b'\'', ..] if !is_quoted => (closing(&rest[2..], '\'').ok_or(BROKEN)? + 3, None),
            [b'$', b'(', next, ..] if *next != b'(' => {
                let (end, script) = substitution(&rest[2..], budget)?;
                (end + 3, Some((rest[2..end + 2].to_owned(), script)))
            }
            [b'`', ..] => {
                let end = closing(&rest[1..], '`').ok_or(BROKEN)?;
                let text = unescaped(&rest[1..=end], is_quoted && context == Context::Word);
                let script = program(&text, budget)?;
                (end + 2, Some((text, script)))
            }
            [first, ..] => {
                is_quoted ^= *first == b'"' && context == Context::Word;
                (1, None)
            }
            [] => break,
        };
        match script {
            Some(script) => {
                lifted.push_str(&format!("$({MARK}{})", scripts.len()));
                scripts.push(script);
            }
            None => lifted.push_str(&rest[..length]),
        }
        rest = &rest[length..];
    }
    Ok((lifted + rest, scripts))
}

/// The index of the `)` that ends the substitution which `text` starts in, and its program.
fn substitution(text: &str, budget: &Budget) -> Result<(usize, Program), Unreadable> {
    // Only one end can parse. Behind a here-document it is most likely the last.
    let likely = text.rfind(')').filter(|_| text.lines().next().is_some_and(|line| line.contains("<<")));
    let ends = likely.into_iter().chain(text.match_indices(')').map(|(at, _)| at));
    let is_in_comment = |end: &usize| {
        text[..*end]
            .rsplit('\n')
            .next()
            .is_some_and(|line| line.contains('#') && program(&format!("{})", &text[..*end]), budget).is_ok())
    };
    let mut failure = BROKEN;
    for (tried, end) in ends.enumerate() {
        if tried == MOST_ENDS {
            return Err(limit::NESTING);
        }
        if !is_in_comment(&end) {
            match program(&text[..end], budget) {
                Ok(script) => return Ok((end, script)),
                Err(why) if limit::ALL.contains(&why) => failure = why,
                Err(_) => {}
            }
        }
    }
    Err(failure)
}

/// The index of the first `quote` that no backslash escapes.
fn closing(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    })
}

/// The script between backquotes, where a backslash escapes once more.
fn unescaped(text: &str, in_double_quotes: bool) -> String {
    let mut chars = text.chars().peekable();
    let is_escapable = |c: &char| matches!(c, '$' | '`' | '\\') || in_double_quotes && *c == '"';
    std::iter::from_fn(|| {
        chars.next().map(|c| if c == '\\' { chars.next_if(is_escapable).unwrap_or(c) } else { c })
    })
    .collect()
}
