//! Programs with one habit that their row cannot describe.

use super::row::Role;
use super::{Invocation, environment, scripts};
use crate::Word;

/// A build tool runs every target that it is given.
pub(super) fn targets(it: &mut Invocation) -> Word {
    it.amend(|run| run.unordered_from = Some(0));
    Word::ANY
}

/// In `yarn workspace api add` and `yarn npm publish` the verb comes later.
pub(super) fn yarn(it: &mut Invocation) -> Word {
    let is_scope = |word: &Word| {
        ["workspace", "workspaces", "global", "npm", "recursive"].iter().any(|scope| word.is(scope))
    };
    if it.parsed.operands.first().is_some_and(is_scope) {
        targets(it);
    }
    package(it)
}

/// A JavaScript package manager.
pub(super) fn package(it: &mut Invocation) -> Word {
    scripts::package(it);
    settings(it)
}

/// `--cov-report=html:DIR`.
pub(super) fn pytest(it: &mut Invocation) -> Word {
    for report in it.parsed.values_of("--cov-report").cloned().collect::<Vec<_>>() {
        match report.start().split_once(':') {
            Some((kind, _)) if !kind.starts_with("term") => {
                it.apply(Role::Write, &report.after(kind.len() + 1), None)
            }
            None if report.text().is_none() => it.apply(Role::Write, &Word::ANY, None),
            _ => {}
        }
    }
    Word::ANY
}

/// `make CC=cmd test` sets a variable for all that it runs.
pub(super) fn make(it: &mut Invocation) -> Word {
    targets(it);
    for word in it.parsed.operands.clone().iter().filter(|word| word.start().contains('=')) {
        it.apply(Role::Assign, word, None);
        if word.text().is_none_or(|text| text.contains('$')) {
            it.unknown("expands a variable's value, which can run a command");
        }
    }
    Word::ANY
}

/// Settings that name a program: `pnpm --config.script-shell=sh`, `cargo clippy -- -C linker=cc`.
pub(super) fn settings(it: &mut Invocation) -> Word {
    let is_setting = |text: &str| {
        text.starts_with("--config.") || ["linker=", "link-arg"].iter().any(|key| text.contains(key))
    };
    if it.words.iter().any(|word| is_setting(word.start())) {
        it.unknown("has a setting that can run anything");
    }
    Word::ANY
}

/// `strings @FILE` takes its arguments from the file.
pub(super) fn option_files(it: &mut Invocation) -> Word {
    if it.words.iter().any(|word| word.start().starts_with('@')) {
        it.unknown("takes its arguments from a file");
    }
    Word::ANY
}

/// A filter that starts with a module directive can load any JSON file.
pub(super) fn jq(it: &mut Invocation) -> Word {
    let may_load = |filter: &Word| {
        let start = filter.start().trim_start();
        let may_start_with =
            |word| start.starts_with(word) || filter.text().is_none() && str::starts_with(word, start);
        ["import", "include", "module", "#"].into_iter().any(may_start_with)
    };
    if it.parsed.has("-f") || it.parsed.operands.first().is_some_and(may_load) {
        it.apply(Role::Read, &Word::ANY, None);
    }
    it.parsed.operands.first().cloned().inspect(|filter| environment::named_in(it, filter.start()));
    if it.parsed.operands.first().is_some_and(|filter| environment::is_in_jq(filter.start())) {
        environment::printed(it);
    }
    Word::ANY
}
