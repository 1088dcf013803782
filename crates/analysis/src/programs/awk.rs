//! `awk`: whether a program does more than print.
//!
//! Whether a slash divides or starts a regular expression takes a whole parser to tell. So this looks at the
//! text as such, and where a slash leaves doubt it assumes the worst.

use super::row::Role;
use super::{Invocation, environment};
use crate::Word;
use crate::word::is_name_char;

/// Each print statement is read to its end, which takes quadratic time at worst.
const LONGEST_PROGRAM: usize = 16 << 10;

pub(super) fn awk(it: &mut Invocation) -> Word {
    let mut programs: Vec<Word> = it.parsed.values_of("-e").cloned().collect();
    for (word, role) in it.parsed.operands.clone().into_iter().zip(it.parsed.roles()) {
        let is_assignment =
            word.start().split_once('=').is_some_and(|(name, _)| name.chars().all(is_name_char));
        match role {
            Role::Pattern if !it.parsed.has("-f") => programs.push(word),
            _ if is_assignment && !word.splits() => {}
            _ => it.apply(Role::Read, &word, None),
        }
    }
    for program in programs {
        environment::named_in(it, program.start());
        if environment::is_in_awk(program.start()) {
            environment::printed(it);
        }
        match program
            .text()
            .filter(|text| it.shell.recorder.budget.admits(text, LONGEST_PROGRAM))
            .and_then(files_written)
        {
            Some(files) => files.into_iter().for_each(|file| it.apply(Role::Write, &file.into(), None)),
            None => it.unknown("has a program that may run a command or open a file"),
        }
    }
    Word::ANY
}

/// `None` if the program may do more than write to files that it names.
fn files_written(program: &str) -> Option<Vec<&str>> {
    let is_followed_by = |word: &str, next: fn(char) -> bool| {
        program.split(word).skip(1).any(|after| after.trim_start().starts_with(next))
    };
    let reads_elsewhere = program.contains("getline") && program.replace("||", "").contains(['<', '|']);
    if is_followed_by("system", |c| c == '(')
        || is_followed_by("@", |c| c.is_alphabetic() || c == '_')
        || reads_elsewhere
        || ["ARGV", "SYMTAB", "\\\n"].iter().any(|mark| program.contains(mark))
    {
        return None;
    }
    // Only in a print statement do `>` and `|` redirect.
    let mut files = Vec::new();
    for (at, _) in program.match_indices("print") {
        let word = program[at..].split(|c: char| !c.is_ascii_alphabetic()).next();
        if matches!(word, Some("print" | "printf")) {
            files.extend(redirection(&program[at..])?);
        }
    }
    Some(files)
}

/// The file that the print statement at the start of `text` writes, if any; `None` if there is no telling.
fn redirection(text: &str) -> Option<Option<&str>> {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    for (at, c) in text.char_indices() {
        match c {
            _ if in_string => (in_string, is_escaped) = (c != '"' || is_escaped, c == '\\' && !is_escaped),
            '"' => in_string = true,
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            ';' | '}' => break,
            '/' | '#' => return (!text[at..].replace("||", "").contains(['>', '|'])).then_some(None),
            '|' if !text[at..].starts_with("||") && !text[..at].ends_with('|') => return None,
            '>' if depth == 0 => {
                let (file, rest) =
                    text[at..].trim_start_matches('>').trim_start().strip_prefix('"')?.split_once('"')?;
                let is_whole = rest.trim_start_matches(' ').starts_with([';', '}', '\n']);
                return (is_whole && !file.contains('\\')).then_some(Some(file));
            }
            _ => {}
        }
    }
    Some(None)
}
