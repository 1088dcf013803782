//! Build tools that run every target they are given, so that `make test release` is more than `make test`.

use super::Invocation;
use super::row::Role;
use crate::budget::limit;
use crate::{Action, ArgKind, Run, Word};

const MOST_TARGETS: usize = 32;

/// Maven, Gradle and the like, whose every operand is a target.
pub(super) fn each(it: &mut Invocation) -> Word {
    split(it, |_| true);
    Word::ANY
}

/// `make CC=cmd test` sets a variable for all that it runs.
pub(super) fn with_variables(it: &mut Invocation) -> Word {
    let is_assignment = |word: &Word| word.start().contains('=');
    split(it, |word| !is_assignment(word));
    for word in it.parsed.operands.clone().iter().filter(|word| is_assignment(word)) {
        it.apply(Role::Assign, word, None);
        if word.text().is_none_or(|text| text.contains('$')) {
            it.unknown("expands a variable's value, which can run a command");
        }
    }
    Word::ANY
}

/// Each target after the first is a run of its own. A rule that spells out all of them covers those too.
fn split(it: &mut Invocation, is_target: impl Fn(&Word) -> bool) {
    let (mut later, count) = (Vec::new(), it.parsed.operands.len());
    it.amend(|run| {
        let is_operand = |at: &usize| matches!(run.args[*at].kind, ArgKind::Operand | ArgKind::Doubtful);
        let operands: Vec<usize> = (0..run.args.len()).filter(is_operand).collect();
        // Before them may stand a subcommand, as in `turbo run`.
        let first = operands.len().saturating_sub(count);
        run.unordered_from = Some(first);
        let (jobs, mut targets): (Vec<usize>, Vec<usize>) = operands[first..].iter().partition(|at| {
            run.args[**at].word.is_numeric() && run.args[..**at].last().is_some_and(|arg| arg.word.is("-j"))
        });
        jobs.into_iter().for_each(|at| run.args[at].kind = ArgKind::Option);
        targets.retain(|at| is_target(&run.args[*at].word));

        let alone = |target: &usize| {
            let others = run.args.iter().enumerate().filter(|(at, _)| at == target || !targets.contains(at));
            Run { args: others.map(|(_, arg)| arg.clone()).collect(), wraps_at: None, ..run.clone() }
        };
        later = targets.iter().skip(1).take(MOST_TARGETS).map(alone).collect();
        run.wraps_at = targets.last().copied().filter(|_| !later.is_empty());
    });
    if later.len() == MOST_TARGETS {
        it.shell.recorder.unknown(limit::TARGETS);
    }
    for run in later {
        it.shell.recorder.push(Action::Run(run), it.step);
    }
}
