//! Whether a program is handed code that is in no file: in an argument, or on its standard input.

use super::row::Row;
use super::{Invocation, table};
use crate::{Action, Arg, ArgKind, Nested, Presence, Run, Step};

/// Subcommands and options that take code, in many a program.
const EVALUATORS: &str = "console dbshell eval evaluate repl runner sh shell tinker -c -e -E -eval --cmd --command --eval --exec --execute --run --script";

/// To be called once all that the program leads to has been recorded.
pub(super) fn note(it: &mut Invocation, row: &Row) {
    let Some((step, [Step { action: Action::Run(run), .. }, later @ ..])) =
        it.step.map(|step| (step, &it.shell.recorder.steps[step..]))
    else {
        return;
    };
    let handed = |other: &Step| match &other.action {
        _ if other.nested == Some(Nested::Elsewhere(step)) => Presence::Yes,
        Action::Sql(_) if other.parent == Some(step) => Presence::Yes,
        Action::Run(wrapped) if other.parent == Some(step) => wrapped.inline,
        _ => Presence::No,
    };
    let has_input = it.stdin.is_some();
    let own = match run.script {
        _ if run.wraps_at.is_some() || table::is_utility(row) => Presence::No,
        None if table::is_interpreter(row) => Presence::Yes,
        _ if evaluates(run) => Presence::Maybe,
        // What a script is given is most likely data.
        None if has_input || has_loose_text(run) => Presence::Maybe,
        _ => Presence::No,
    };
    let inline = later.iter().map(handed).fold(own, Ord::max);
    it.amend(|run| (run.inline, run.has_input) = (inline, has_input));
}

/// The value of a long option, such as `--title`, is data unless the option is an evaluator.
fn has_loose_text(run: &Run) -> bool {
    let before = [""].into_iter().chain(run.args.iter().map(|arg| arg.word.start()));
    let is_named = |option: &str| option.len() > 2 && option.starts_with("--") && !option.contains('=');
    before.zip(&run.args).any(|(before, arg)| arg.looks_like_code() && !is_named(before))
}

fn evaluates(run: &Run) -> bool {
    // `-c app.toml`, `-e NAME=value` and `-c 3` are settings.
    let is_code = |next: &Arg| {
        let text = next.word.start();
        next.looks_like_code()
            || !text.contains(['.', '/', '=']) && !text.starts_with('-') && !next.word.is_numeric()
    };
    run.args.iter().enumerate().any(|(at, arg)| {
        EVALUATORS.split(' ').any(|word| arg.word.is(word))
            && (arg.kind == ArgKind::Operand || run.args.get(at + 1).is_some_and(is_code))
    })
}
