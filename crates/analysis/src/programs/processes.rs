//! The ways in which `kill` and its kin end more than one named process.

use super::Invocation;
use crate::{Action, Word};

pub(super) fn kill(it: &mut Invocation) -> Word {
    // The first word may be the signal 1. After that, -1 stands for every process of the user.
    if it.words.iter().skip(2).any(|word| word.is("-1")) {
        it.count_as(&["killall5".into()]);
    }
    // `kill $(pgrep node)` is `pkill node`.
    let search = it.shell.recorder.steps.iter().rev().find_map(|step| match &step.action {
        Action::Run(run) if matches!(run.name(), "pgrep" | "pidof") => Some(run),
        _ => None,
    });
    if let Some(search) =
        search.filter(|_| it.words.iter().any(|word| word.text().is_none()) && !it.parsed.has("-0"))
    {
        let arguments = search.args.iter().map(|arg| arg.word.clone());
        it.count_as(&["pkill".into()].into_iter().chain(arguments).collect::<Vec<_>>());
    }
    Word::ANY
}

/// Given a user and no name, `pkill` and `killall` end every process of that user.
pub(super) fn kill_by_name(it: &mut Invocation) -> Word {
    if it.parsed.has("-u|-U") && it.parsed.operands.is_empty() {
        it.count_as(&["killall5".into()]);
    }
    Word::ANY
}
