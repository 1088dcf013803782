//! Programs that run other programs, where a row alone cannot say what.

use super::args::Parsed;
use super::row::{GENERIC, Role, Row};
use super::{Invocation, environment, scripts};
use crate::listing::Passed;
use crate::shell::Stdin;
use crate::{Arg, ArgKind, Word};

pub(super) const SHELLS: &str = "bash sh dash zsh ksh ash mksh";

/// Parses a command that the policy's `wrappers` list names.
pub(super) fn of_policy(wrappers: &[String], name: &str, arguments: &[Word]) -> Option<Parsed> {
    const WRAPPER: Row = Row { names: "a wrapper of the policy", operands: &[Role::Command], ..GENERIC };
    let own_words = |wrapper: &String| {
        let mut words = wrapper.split_ascii_whitespace();
        let is_named = words.next()?.rsplit('/').next() == Some(name);
        let words: Vec<&str> = words.collect();
        (is_named && arguments.get(..words.len())?.iter().zip(&words).all(|(given, word)| given.is(word)))
            .then_some(words.len())
    };
    let (own, rest) = arguments.split_at(wrappers.iter().filter_map(own_words).max()?);
    let mut parsed = Parsed::new(&WRAPPER, rest);
    parsed.args.splice(..0, own.iter().map(|word| Arg { word: word.clone(), kind: ArgKind::Operand }));
    Some(parsed)
}

/// The script that a shell is given as text.
fn inline_script<'p>(parsed: &'p Parsed, stdin: Stdin<'p>) -> Option<&'p Word> {
    match parsed.operands.first() {
        script if parsed.has("-c") => script,
        Some(file) if !parsed.has("-s") && !file.is("-") && !file.start().starts_with("/dev/") => None,
        Some(file) if !parsed.has("-s") && !file.is("-") && !file.is("/dev/stdin") => {
            Some(const { &Word::ANY })
        }
        _ if parsed.has("--version|--help") => None,
        _ => stdin.or(Some(const { &Word::ANY })),
    }
}

/// `bash -c 'text'` is one more way to write `text`, and no action of its own.
pub(super) fn is_literal_script(parsed: &Parsed, stdin: Stdin) -> bool {
    parsed.row.names == SHELLS && inline_script(parsed, stdin).is_some_and(|script| script.text().is_some())
}

pub(super) fn shell(it: &mut Invocation) -> Word {
    let is_plain =
        |name: &Word| ["errexit", "nounset", "pipefail", "xtrace"].iter().any(|known| name.is(known));
    let is_unknown = |arg: &Arg| arg.kind == ArgKind::UnknownOption;
    if it.parsed.args.iter().any(is_unknown)
        || !it.parsed.values_of("-o").all(is_plain)
        || it.parsed.operands.first().is_some_and(|first| first.start().starts_with('+'))
    {
        it.unknown("has an option that changes what its script means");
    }
    it.state.traces = it.parsed.has("-x") || it.parsed.values_of("-o").any(|name| name.is("xtrace"));
    match inline_script(&it.parsed, it.stdin).cloned() {
        // After the script comes `$0`.
        Some(script) => {
            if may_misread(it.words[0].start(), script.start()) {
                it.unknown("may be a shell that reads this script otherwise than bash");
            }
            let is_counted =
                it.parsed.has("-c") && it.parsed.operands.get(1).is_none_or(|name| name.text().is_some());
            it.run_script(&script, is_counted.then(|| it.parsed.operands.iter().skip(2).cloned().collect()));
        }
        None => {
            for (index, word) in it.parsed.operands.clone().iter().enumerate() {
                it.apply(if index == 0 { Role::Read } else { Role::Guess }, word, None);
            }
            if !it.parsed.has("-n") {
                scripts::file(
                    it,
                    it.words[0].start(),
                    &it.parsed.operands.clone(),
                    it.words[0]
                        .start()
                        .contains('/')
                        .then_some("the shell is not the usual one")
                        .filter(|_| !it.words[0].start().starts_with("/bin/")),
                );
            }
        }
    }
    Word::ANY
}

/// To dash, `ls &> log rm x` runs `rm`, and so does `[[ a || rm ]]`.
pub(super) fn may_misread(shell: &str, script: &str) -> bool {
    let script = script.replace("$((", "");
    matches!(shell.rsplit('/').next(), Some("sh" | "dash" | "ash"))
        && ["$'", "$[", "&>", "[[", "((", "function "].iter().any(|mark| script.contains(mark))
}

/// Python and the like: with no script named, the code comes from the standard input.
pub(super) fn interpreter(it: &mut Invocation) -> Word {
    if let Some(module) = it.parsed.command.clone() {
        return it.run_wrapped(&module);
    }
    let reads_code =
        it.parsed.operands.first().is_none_or(|script| script.is("-") || script.start().starts_with("/dev/"));
    let is_shown = it.stdin.map_or(it.parsed.has("--version|--help"), |code| code.text().is_some());
    // `node --test` finds its files by itself.
    let finds_tests = it.parsed.operands.is_empty() && it.parsed.knows("--test") && it.parsed.has("--test");
    if !it.parsed.has_code() && reads_code && !is_shown && !finds_tests {
        it.unknown("runs code that the text does not show");
    }
    Word::ANY
}

pub(super) fn env(it: &mut Invocation) -> Word {
    let Some(mut command) = it.parsed.command.clone() else {
        return if it.words == ["env".into()] { Word::ANY } else { environment::printed(it) };
    };
    if it.parsed.has("-i") || command[0].is("-") {
        command.drain(..usize::from(command[0].is("-")));
        it.state.variables.extend(["HOME", "TMPDIR"].map(|name| (name.to_owned(), Word::ANY)));
    }
    it.run_wrapped(&command)
}

/// `watch` joins its words and hands them to a shell.
pub(super) fn joined_script(it: &mut Invocation) -> Word {
    let words = it.parsed.command.clone().unwrap_or_default();
    let texts: Option<Vec<&str>> = words.iter().map(Word::text).collect();
    it.run_script(
        &texts.filter(|_| !it.parsed.is_doubtful).map_or(Word::ANY, |texts| Word::Text(texts.join(" "))),
        None,
    );
    Word::ANY
}

pub(super) fn xargs(it: &mut Invocation) -> Word {
    let placeholder =
        it.parsed.values.iter().rfind(|value| value.is("-I") || value.is("-i") || value.is("-J"));
    let placeholder = placeholder.map(|value| value.word.clone().unwrap_or("{}".into()));
    let keeps_blanks = it.parsed.has("-0") || placeholder.is_some() && !it.parsed.has("-J|-L|-l|-n");
    let items = match it.stdin {
        Some(listed @ Word::Listed(_)) if !it.parsed.has("-a|-d") => listed.passed(match keeps_blanks {
            true if it.parsed.has("-0") => Passed::Whole,
            true => Passed::AsLines,
            false => Passed::AsWords,
        }),
        _ if placeholder.is_some() && keeps_blanks => Word::ANY,
        _ => Word::MANY,
    };
    let mut command = it.parsed.command.clone().unwrap_or_else(|| vec!["echo".into()]);
    match placeholder.as_ref().map(Word::text) {
        Some(Some(placeholder)) => command = substituted(&command, placeholder, &items),
        Some(None) => it.unknown("replaces text that is only known at run time"),
        None => {}
    }
    // A later `-n` or `-L` cancels the placeholder, and the items go to the end after all.
    if placeholder.is_none() || !keeps_blanks {
        command.push(items);
    }
    it.stdin = None;
    it.run_wrapped(&command);
    Word::ANY
}

/// `command` with `items` in the place of each `placeholder`.
pub(super) fn substituted(command: &[Word], placeholder: &str, items: &Word) -> Vec<Word> {
    let substitute = |word: &Word| match word.start().find(placeholder) {
        _ if word.is(placeholder) => items.clone(),
        Some(at) => Word::starting(word.start()[..at].to_owned(), word.splits()),
        None => word.clone(),
    };
    command.iter().map(substitute).collect()
}
