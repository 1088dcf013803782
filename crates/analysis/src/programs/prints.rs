//! Programs whose output can be told from the text, so that `cd "$(git rev-parse --show-toplevel)"` is followed.

use std::path::Path;

use super::Invocation;
use super::row::Role;
use crate::fs::Permission;
use crate::{Access, Word};

pub(super) fn pwd(it: &mut Invocation) -> Word {
    it.state.cwd().and_then(Path::to_str).filter(|_| it.words.len() == 1).map_or(Word::ANY, Word::from)
}

/// Shells differ on its options and escapes.
pub(super) fn echo(it: &mut Invocation) -> Word {
    let texts: Option<Vec<&str>> = it.words[1..].iter().map(Word::text).collect();
    texts
        .map(|texts| texts.join(" "))
        .filter(|text| !text.starts_with('-') && !text.contains('\\'))
        .map_or(Word::ANY, |text| Word::Text(text + "\n"))
}

/// `cat` hands on a here-document.
pub(super) fn cat(it: &mut Invocation) -> Word {
    it.stdin.filter(|input| it.words.len() == 1 && input.text().is_some()).cloned().unwrap_or(Word::ANY)
}

/// `basename` and `dirname` of one plain path.
pub(super) fn path_part(it: &mut Invocation) -> Word {
    let [program, Word::Text(path)] = it.words else { return Word::ANY };
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    let is_plain = !name.is_empty()
        && !folder.is_empty()
        && !folder.ends_with('/')
        && !path.starts_with('-')
        && !path.contains('\n');
    if !is_plain {
        Word::ANY
    } else if program.start().ends_with("basename") {
        name.into()
    } else {
        folder.into()
    }
}

/// A short `seq` is written out, as `{1..3}` would be.
pub(super) fn seq(it: &mut Invocation) -> Word {
    let plain = |word: &Word| word.text()?.parse::<u8>().ok().filter(|number| word.is(&number.to_string()));
    let range = match it.words[1..].iter().map(plain).collect::<Vec<_>>()[..] {
        [Some(last @ 1..=20)] => 1..=last,
        [Some(first), Some(last @ ..=20)] if first <= last => first..=last,
        _ => return numbers(it),
    };
    Word::Text(range.map(|number| number.to_string()).collect::<Vec<_>>().join("\n"))
}

/// `wc -l < file`, `seq 100` and `nproc`.
pub(super) fn numbers(it: &mut Invocation) -> Word {
    let has_text_options = it.parsed.values.iter().any(|value| value.role != Role::Flag)
        || it.words.iter().any(|word| word.start().starts_with("--"));
    if it.parsed.operands.iter().all(Word::is_numeric) && !has_text_options {
        Word::Number
    } else {
        Word::ANY
    }
}

pub(super) fn date(it: &mut Invocation) -> Word {
    match it.parsed.operands.as_slice() {
        [format] if format.is("+%s") || format.is("+%s%N") => {
            if it.words.len() == 2 {
                Word::UNCHOSEN.into()
            } else {
                Word::Number
            }
        }
        // With another option it may fail, and print nothing.
        [Word::Text(format)] if format.starts_with('+') && it.parsed.only_has(&["-u"]) => {
            stamped(&format[1..]).map_or(Word::ANY, Word::Text)
        }
        [] if matches!(it.words, [_, option] if option.is("-I")) => Word::STAMP.into(),
        [time] if !time.start().starts_with('+') && !it.parsed.has("-j") => {
            it.unknown("may set the clock");
            Word::ANY
        }
        _ => Word::ANY,
    }
}

/// A format of `date` with a stand-in for each conversion, unless one may print a blank, a slash or nothing.
fn stamped(format: &str) -> Option<String> {
    let mut parts = format.split('%');
    let start = parts.next()?.to_owned();
    parts.try_fold(start, |text, part| {
        let rest = part
            .strip_prefix('3')
            .unwrap_or(part)
            .strip_prefix(|letter| "CdFGgHIjMmNRSsTUuVWwYy".contains(letter))?;
        Some(if text.ends_with(Word::STAMP) { text + rest } else { text + Word::STAMP + rest })
    })
}

pub(super) fn uuid(it: &mut Invocation) -> Word {
    if it.words.len() == 1 { Word::UNCHOSEN.into() } else { Word::ANY }
}

/// `head`, `sort` and the like hand on some of a listing's lines, whole.
pub(super) fn some_lines(it: &mut Invocation) -> Word {
    let keeps_lines = it.parsed.only_has(&["-n", "-r", "-u", "-V"]);
    match it.stdin {
        Some(listed @ Word::Listed(_)) if keeps_lines && it.parsed.operands.is_empty() => listed.clone(),
        _ => Word::ANY,
    }
}

pub(super) fn mkdir(it: &mut Invocation) -> Word {
    let disk = &it.env.fs;
    for path in it.parsed.operands.iter().filter_map(|word| it.path(word)).collect::<Vec<_>>() {
        // `mkdir -p a/../b` makes `a` on its way.
        for left in path.ancestors().filter(|step| step.ends_with("..")).filter_map(Path::parent) {
            if it.parsed.has("-p") && disk.is_folder(left) != Some(true) {
                it.shell.recorder.file(Access::Write, &Word::from(left), None, it.step);
            }
        }
        // It will be there if its first missing part can be made.
        let has_room =
            path.ancestors().skip(1).find(|folder| disk.kind(folder).is_some()).is_some_and(|folder| {
                (it.parsed.has("-p") || path.parent() == Some(folder))
                    && disk.permits(folder, Permission::Write)
            });
        let real = disk.resolve(&path).real;
        let earlier = it.shell.recorder.changes.overwrites(&real);
        if has_room
            && (disk.is_folder(&path) == Some(true) || disk.kind(&path).is_none())
            && earlier == 1
            && !it.parsed.has("-m")
        {
            it.shell.recorder.changes.made_folders.push(real);
        }
    }
    Word::ANY
}

/// The name is random, so any new name in the temporary folder stands for it.
pub(super) fn mktemp(it: &mut Invocation) -> Word {
    let is_plain =
        it.words[1..].iter().all(|word| word.is("-d")) && !it.state.variables.contains_key("TMPDIR");
    if !is_plain {
        let template = it.parsed.operands.first().cloned().filter(|_| !it.parsed.has("-p|-t|--tmpdir"));
        let stem = template.as_ref().and_then(Word::text).filter(|text| text.ends_with("XXX"));
        let made = stem
            .filter(|_| it.parsed.flags.iter().all(|(flag, _)| flag == "-d") && it.parsed.operands.len() == 1)
            .map(|text| Word::Text(format!("{}{}", text.trim_end_matches('X'), Word::UNCHOSEN)));
        it.use_file(
            Access::Write.into(),
            made.as_ref().or(template.as_ref()).unwrap_or(const { &Word::ANY }),
        );
        return made.unwrap_or(Word::ANY);
    }
    let made = Word::Text(format!("{}/tmp.{}", it.env.folders.tmp.written(), Word::UNCHOSEN));
    it.use_file(Access::Write.into(), &made);
    made
}
