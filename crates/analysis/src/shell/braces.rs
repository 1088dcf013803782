//! Brace expansion: `src/{main,lib}.rs`, `{1..3}`.

use brush_parser::word::{BraceExpressionMember, BraceExpressionOrText};

use super::expand::LONGEST_VALUE;
use super::parse::{self, Unreadable};
use crate::budget::{Budget, limit};

const MOST_BRACE_WORDS: usize = 4_096;

pub(super) fn expand(text: &str, budget: &Budget) -> Result<Vec<String>, Unreadable> {
    let may_expand = text.contains('{') && (text.contains(',') || text.contains(".."));
    let Some(pieces) = (if may_expand { parse::braces(text, budget)? } else { None }) else {
        return Ok(vec![text.to_owned()]);
    };
    // The parser reads a sequence's ends as numbers, and so loses the padding of `{01..12}`.
    let width = |braced: &str| {
        let ends: Vec<&str> = braced.split('}').next()?.split("..").take(2).collect();
        let is_padded =
            |end: &&str| end.trim_start_matches('-').strip_prefix('0').is_some_and(|rest| !rest.is_empty());
        let is_sequence = ends.len() == 2 && ends.iter().all(|end| end.parse::<i64>().is_ok());
        is_sequence.then(|| if ends.iter().any(is_padded) { ends[0].len().max(ends[1].len()) } else { 0 })
    };
    let mut widths: Vec<usize> = text.split('{').skip(1).filter_map(width).collect();
    widths.dedup();
    if widths.len() > 1 {
        return Err("one word has sequences of different padding");
    }
    product(&pieces, widths.pop().unwrap_or(0), 0)
}

fn product(pieces: &[BraceExpressionOrText], width: usize, depth: usize) -> Result<Vec<String>, Unreadable> {
    let mut words = vec![String::new()];
    for piece in pieces {
        let mut choices = Vec::new();
        match piece {
            BraceExpressionOrText::Text(text) => choices.push(text.clone()),
            BraceExpressionOrText::Expr(members) => {
                for member in members {
                    choices.extend(member_words(member, width, depth)?);
                    if choices.len() > MOST_BRACE_WORDS {
                        return Err(limit::WORDS);
                    }
                }
            }
        }
        let bytes = |words: &[String]| words.iter().map(String::len).sum::<usize>();
        if words.len() * choices.len() > MOST_BRACE_WORDS
            || bytes(&words) * choices.len() + bytes(&choices) * words.len() > LONGEST_VALUE
        {
            return Err(limit::WORDS);
        }
        words = words
            .iter()
            .flat_map(|word| choices.iter().map(move |choice| format!("{word}{choice}")))
            .collect();
    }
    Ok(words)
}

fn member_words(
    member: &BraceExpressionMember,
    width: usize,
    depth: usize,
) -> Result<Vec<String>, Unreadable> {
    let sequence = |start: i64, end: i64, increment: i64| {
        let step = i128::from(increment.unsigned_abs().max(1));
        let (start, end) = (i128::from(start), i128::from(end));
        (0..=(end - start).abs() / step)
            .take(MOST_BRACE_WORDS + 1)
            .map(move |index| start + index * step * (end - start).signum())
    };
    match *member {
        BraceExpressionMember::Child(ref pieces) if depth < parse::DEEPEST => {
            product(pieces, width, depth + 1)
        }
        BraceExpressionMember::NumberSequence { start, end, increment } => {
            Ok(sequence(start, end, increment).map(|number| format!("{number:0width$}")).collect())
        }
        // From `Z` to `a` lie a backquote and a backslash.
        BraceExpressionMember::CharSequence { start, end, increment }
            if start.is_lowercase() == end.is_lowercase() =>
        {
            let codes = sequence(u32::from(start).into(), u32::from(end).into(), increment);
            Ok(codes
                .filter_map(|code| u8::try_from(code).ok())
                .map(|code| char::from(code).to_string())
                .collect())
        }
        BraceExpressionMember::Child(_) | BraceExpressionMember::CharSequence { .. } => Err(limit::WORDS),
    }
}
