//! `sed`: editing in place, and the commands in a script that read, write or run.

use super::Invocation;
use super::row::Role;
use crate::Word;
use crate::fs::FileKind;

pub(super) fn sed(it: &mut Invocation) -> Word {
    let mut operands = it.parsed.operands.clone();
    let mut scripts: Vec<Word> = it.parsed.values_of("-e").cloned().collect();
    let in_place = it.parsed.values.iter().rfind(|value| value.is("-i")).map(|value| value.word.clone());
    let mut suffix = in_place.clone().flatten();
    // BSD's `-i` always takes a word. No script is empty or starts with a dot, and no file has an empty name.
    let is_suffix = |word: &Word| word.is("") || scripts.is_empty() && word.start().starts_with('.');
    if in_place == Some(None) && operands.first().is_some_and(is_suffix) {
        suffix = Some(operands.remove(0));
        // To GNU's, the script that follows is one more file.
        let is_file = |word: &&Word| {
            it.path(word).and_then(|path| it.env.fs.target_kind(&path)) == Some(FileKind::File)
        };
        if let Some(file) = operands.first().filter(is_file) {
            it.apply(Role::Edit, file, None);
        }
    }
    // To BSD's, any other word there is the suffix too, and so GNU's first file is the script.
    if let (Some(None), None, [], [_, script, ..]) = (&in_place, &suffix, &scripts[..], &operands[..]) {
        let is_file = !script.start().contains(char::is_whitespace)
            && it.path(script).is_some_and(|path| it.env.fs.kind(&path).is_some());
        let files = script.text().filter(|_| !is_file).and_then(files_in).unwrap_or_default();
        files.into_iter().for_each(|(role, file)| it.apply(role, &Word::Text(file), None));
    }
    if scripts.is_empty() && !operands.is_empty() && !it.parsed.has("-f") {
        scripts.push(operands.remove(0));
    }

    let texts: Option<Vec<&str>> = scripts.iter().map(|script| script.text()).collect();
    match texts.map(|texts| texts.join("\n")).as_deref().and_then(files_in) {
        Some(files) => files.into_iter().for_each(|(role, file)| it.apply(role, &Word::Text(file), None)),
        None => it.unknown("has a script that runs a command, or that askgate cannot follow"),
    }
    for file in &operands {
        it.apply(if in_place.is_some() { Role::Edit } else { Role::Read }, file, None);
        match (suffix.as_ref().map(Word::text), file.text()) {
            (None | Some(Some("")), _) => {}
            (Some(Some(suffix)), file) if !suffix.contains(['*', '/']) => file
                .iter()
                .for_each(|file| it.apply(Role::Write, &Word::Text(format!("{file}{suffix}")), None)),
            (Some(_), _) => it.apply(Role::Write, &Word::ANY, None),
        }
    }
    Word::ANY
}

/// The files that a script names; `None` if it runs a command or is not understood.
fn files_in(script: &str) -> Option<Vec<(Role, String)>> {
    let mut files = Vec::new();
    let mut rest = script;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ';');
        if rest.is_empty() {
            return Some(files);
        }
        rest = after_address(rest)?;
        if let Some(second) = rest.strip_prefix(',') {
            rest = after_address(second.trim_start())?;
        }
        let mut chars = rest.trim_start_matches([' ', '\t', '!']).chars();
        let mut command = chars.next()?;
        rest = chars.as_str();
        if matches!(command, 's' | 'y') {
            let delimiter = chars.next().filter(|c| !matches!(c, '\\' | '\n' | '['))?;
            rest = after(after(chars.as_str(), delimiter, command == 's')?, delimiter, false)?;
            rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "gpiImM \t".contains(c));
            match rest.strip_prefix('w') {
                Some(file) => (command, rest) = ('w', file),
                None if rest.starts_with('e') => return None,
                None => continue,
            }
        }
        let (line, next_lines) = rest.split_once('\n').unwrap_or((rest, ""));
        rest = match command {
            'r' | 'R' | 'w' | 'W' => {
                files.push((
                    if matches!(command, 'r' | 'R') { Role::Read } else { Role::Write },
                    line.trim_start().to_owned(),
                ));
                next_lines
            }
            '#' => next_lines,
            'a' | 'i' | 'c' => after(rest, '\n', false).unwrap_or_default(),
            ':' | 'b' | 't' | 'T' => rest
                .trim_start_matches([' ', '\t'])
                .trim_start_matches(|c: char| c.is_alphanumeric() || c == '_'),
            'q' | 'Q' | 'l' | 'L' => rest.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()),
            '{' | '}' | '=' | 'd' | 'D' | 'F' | 'g' | 'G' | 'h' | 'H' | 'n' | 'N' | 'p' | 'P' | 'x' | 'z' => {
                rest
            }
            _ => return None,
        };
    }
}

fn after_address(text: &str) -> Option<&str> {
    let mut chars = text.chars();
    let rest = match chars.next() {
        Some('/') => after(chars.as_str(), '/', true)?.trim_start_matches(['I', 'M']),
        Some('\\') => {
            let delimiter = chars.next()?;
            after(chars.as_str(), delimiter, true)?.trim_start_matches(['I', 'M'])
        }
        _ => text.trim_start_matches(|c: char| c.is_ascii_digit() || "$~+".contains(c)),
    };
    Some(rest.trim_start_matches([' ', '\t']))
}

/// What follows the first `delimiter` that is not escaped nor, in a regular expression, between brackets.
fn after(text: &str, delimiter: char, is_regex: bool) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            c if c == delimiter => return Some(chars.as_str()),
            '\\' => drop(chars.next()),
            '[' if is_regex => chars = after_brackets(chars.as_str())?.chars(),
            _ => {}
        }
    }
}

fn after_brackets(text: &str) -> Option<&str> {
    let text = text.strip_prefix('^').unwrap_or(text);
    let mut rest = text.strip_prefix(']').unwrap_or(text);
    loop {
        rest = &rest[rest.find(['[', ']'])?..];
        rest = match rest.as_bytes() {
            [b']', ..] => return Some(&rest[1..]),
            [_, kind @ (b':' | b'.' | b'='), ..] => {
                rest[2..].split_once(&format!("{}]", char::from(*kind)))?.1
            }
            _ => &rest[1..],
        };
    }
}
