//! Commands that are handed to another machine, a container or a later process. Deny and ask rules see them.

use super::{Invocation, analyze, wrappers};
use crate::shell::{Dialect, Shell};
use crate::{Nested, Word};

/// Walks what the program hands on. Only `tmux` and `parallel` run that on this machine's disk.
fn hand_on(it: &mut Invocation, walk: impl FnOnce(&mut Shell)) {
    let Some(step) = it.step else { return };
    let was_remote = it.shell.recorder.is_remote;
    it.shell.recorder.is_remote |= !["tmux", "parallel"].iter().any(|local| it.parsed.row.is_named(local));
    it.shell.within(Nested::Elsewhere(step), walk);
    it.shell.recorder.is_remote = was_remote;
}

/// A line for the shell over there.
pub(super) fn line(it: &mut Invocation, line: &Word) {
    let (state, stdin) = (it.state.clone(), it.stdin);
    hand_on(it, |shell| match line.text() {
        Some(text) if stdin.is_none() && is_a_shell(text) => {}
        Some(text) => shell.in_dialect(Dialect::Bash, |shell| drop(shell.script(text, state, stdin))),
        None => shell.recorder.unknown("a command that is only known at run time is handed on"),
    });
}

/// A shell with nothing to run is for a person.
fn is_a_shell(command: &str) -> bool {
    wrappers::SHELLS
        .split(' ')
        .any(|shell| command.rsplit('/').next() == Some(shell) && !command.contains(' '))
}

fn joined(words: &[Word]) -> Word {
    let texts: Option<Vec<&str>> = words.iter().map(Word::text).collect();
    texts.map_or(Word::ANY, |texts| Word::Text(texts.join(" ")))
}

fn words(it: &mut Invocation, command: &[Word]) {
    let (state, stdin) = (it.state.clone(), it.stdin);
    if !(command.is_empty() || stdin.is_none() && is_a_shell(joined(command).start())) {
        hand_on(it, |shell| drop(analyze(shell, command, &state, stdin, None)));
    }
}

/// `docker exec NAME COMMAND…`: the operands after the first.
pub(super) fn after_name(it: &mut Invocation) -> Word {
    let operands = it.parsed.operands.clone();
    // An option that the row does not know may have taken the first.
    for skipped in 1..=1 + usize::from(it.parsed.is_doubtful) {
        words(it, operands.get(skipped..).unwrap_or_default());
    }
    Word::ANY
}

/// `ddev artisan migrate`: a development environment runs the tool that is named in its container.
pub(super) fn tool(it: &mut Invocation) -> Word {
    words(it, &it.parsed.operands.clone());
    Word::ANY
}

/// `kubectl exec POD -- COMMAND…`.
pub(super) fn after_dashes(it: &mut Invocation) -> Word {
    match it.words.iter().position(|word| word.is("--")) {
        Some(dashes) => words(it, &it.words[dashes + 1..]),
        None => drop(after_name(it)),
    }
    Word::ANY
}

/// `heroku run COMMAND…`: all operands, as a line.
pub(super) fn operands(it: &mut Invocation) -> Word {
    line(it, &joined(&it.parsed.operands));
    Word::ANY
}

/// With no command, its input is one.
pub(super) fn ssh(it: &mut Invocation) -> Word {
    let command = it.parsed.command.clone().map(|command| joined(&command)).or_else(|| it.stdin.cloned());
    let settings = it.parsed.values_of("-o").filter_map(|setting| {
        let (key, _) = setting.start().split_once(['=', ' '])?;
        key.to_lowercase().ends_with("command").then(|| setting.after(key.len() + 1))
    });
    settings.chain(command).collect::<Vec<_>>().iter().for_each(|command| line(it, command));
    Word::ANY
}

/// Its commands are separated by `;`, and those that start or type something take it last.
pub(super) fn tmux(it: &mut Invocation) -> Word {
    const STARTS: [&str; 10] =
        ["new", "split", "respawn", "run", "send", "popup", "display-popup", "if", "pipe", "-c"];
    const WITH_VALUE: &str = "cefFlLnNpsStTxy";
    for mut rest in it.words[1..].split(|word| word.is(";")) {
        let mut verb = None;
        while let [word, after @ ..] = rest {
            let text = word.start();
            rest = match verb {
                None if text == "-c" => after,
                _ if text.starts_with('-') => after
                    .get(
                        usize::from(
                            text.ends_with(|last| WITH_VALUE.contains(last))
                                && !(text == "-l" && verb.is_some_and(|verb: &str| verb.starts_with("send"))),
                        )..,
                    )
                    .unwrap_or_default(),
                None => after,
                Some(_) => break,
            };
            verb = verb.or(Some(text).filter(|text| *text == "-c" || !text.starts_with('-')));
        }
        if verb.is_some_and(|verb| STARTS.iter().any(|start| verb.starts_with(start))) && !rest.is_empty() {
            let key = |word: &Word| {
                if ["Enter", "C-m", "KPEnter"].iter().any(|enter| word.is(enter)) {
                    "\n".into()
                } else if word.is("Space") {
                    " ".into()
                } else {
                    word.clone()
                }
            };
            line(it, &joined(&rest.iter().map(key).collect::<Vec<_>>()));
        }
    }
    Word::ANY
}

/// GNU `parallel` runs its command for each argument, or with no command the arguments themselves.
pub(super) fn parallel(it: &mut Invocation) -> Word {
    let all = it.parsed.command.clone().unwrap_or_default();
    let (command, arguments) =
        all.split_at(all.iter().position(|word| word.start().starts_with(":::")).unwrap_or(all.len()));
    let is_listed = arguments.first().is_some_and(|mark| mark.is(":::"))
        && arguments.iter().skip(1).all(|word| !word.start().starts_with(":::"));
    let unseen = [it.stdin.filter(|_| command.is_empty()).cloned().unwrap_or(Word::ANY)];
    for argument in if is_listed { &arguments[1..] } else { &unseen } {
        let quoted = argument
            .text()
            .filter(|text| !text.contains('\''))
            .map_or("\"$1\"".to_owned(), |text| format!("'{text}'"));
        match joined(command) {
            _ if command.is_empty() => line(it, argument),
            Word::Text(text) if text.contains("{}") => line(it, &Word::Text(text.replace("{}", &quoted))),
            Word::Text(text) => line(it, &Word::Text(format!("{text} {quoted}"))),
            unknown => line(it, &unknown),
        }
    }
    Word::ANY
}
