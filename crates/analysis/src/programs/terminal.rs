//! Programs that take commands from a terminal, on a host that can type into one unseen.
//!
//! A shell or an interpreter with no script is unknown on every host. These are the others.

use askgate_common::text::is_among;

use super::row::Row;
use super::{Invocation, table, wrappers};
use crate::{Action, ArgKind, Nested, Presence, Run, Word};

/// They read their keys from the terminal whatever their input is, and have one that runs a shell.
const SCREENS: &str = "emacs ex less lynx mc more most nano nvim tig vi view vim vimdiff w3m";
/// They prompt for commands, unless they are given some.
const PROMPTS: &str = "clickhouse-client duckdb ed erl ftp gdb ghci iex ipython irb jshell lftp lldb mariadb mongo mongosh \
    mosh mysql nc ncat nix-shell pdb pry psql runuser screen script sftp socat sqlite3 ssh su telnet tmux";
/// They prompt if they have no operand.
const PROMPTS_IF_BARE: &str = "bun deno julia r redis-cli swift tclsh valkey-cli";
const SUBCOMMANDS: &str = "attach console dbshell repl shell tinker";
const CONTAINERS: &str = "docker docker-compose kubectl nerdctl oc podman";

pub(super) fn note(it: &mut Invocation, row: &Row) {
    let Some(step) = it.step.filter(|_| it.env.may_have_terminal) else { return };
    let steps = &it.shell.recorder.steps;
    let Action::Run(run) = &steps[step].action else { return };
    let has_commands = steps[step..].iter().any(|later| {
        later.nested == Some(Nested::Elsewhere(step))
            || later.parent == Some(step) && matches!(later.action, Action::Sql(_))
    });
    let takes_commands = is_among(SCREENS, run.name())
        || opens_editor(run) && it.state.variables.get("GIT_EDITOR").is_none_or(|editor| !editor.is("true"))
        || it.stdin.is_none() && prompts(run, row, has_commands);
    if takes_commands && !has_any(run, "--help --version") {
        it.unknown("could be typed into later, and askgate would not see what");
    }
}

fn prompts(run: &Run, row: &Row, has_commands: bool) -> bool {
    let operands: Vec<&str> = run.operands().map(Word::start).collect();
    let last = operands.last().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
    match run.name() {
        name if is_among(PROMPTS, name) => !has_commands,
        name if is_among(PROMPTS_IF_BARE, name) && operands.is_empty() => true,
        name if is_among(CONTAINERS, name)
            && operands.iter().any(|verb| is_among("run exec debug", verb)) =>
        {
            is_among(wrappers::SHELLS, last) || !has_commands && has_any(run, "-i --interactive --stdin")
        }
        // The subcommand comes after the script, as in `python manage.py shell`.
        _ if table::is_interpreter(row) => {
            has_any(run, "-i --interactive")
                && operands.first().is_some_and(|_| run.args[0].word.start().starts_with('-'))
                || matches!(operands[..], [_, verb] if is_among(SUBCOMMANDS, verb))
        }
        _ => !table::is_utility(row) && operands.first().is_some_and(|verb| is_among(SUBCOMMANDS, verb)),
    }
}

fn opens_editor(run: &Run) -> bool {
    // Before the subcommand, `-C` names a folder.
    let mut own = run.args.iter().skip_while(|arg| arg.kind != ArgKind::Operand);
    let verb = own.next().filter(|_| run.name() == "git").map(|arg| arg.word.start());
    let has_message = has_any(run, "-m --message -F --file --no-edit --fixup --dry-run")
        || own.any(|arg| arg.word.is("-C") || arg.word.start().starts_with("--reuse-message"));
    match verb {
        Some("commit") => !has_message || has_any(run, "-e --edit -p --patch --interactive"),
        Some("tag") => !has_message && has_any(run, "-a --annotate -s --sign"),
        Some("add") => has_any(run, "-e --edit -p --patch -i --interactive"),
        Some("checkout" | "reset" | "restore") => has_any(run, "-p --patch"),
        Some("stash") => {
            has_any(run, "-p --patch") && !run.operands().any(|word| word.is("show") || word.is("list"))
        }
        Some("rebase") => has_any(run, "-i --interactive"),
        _ => false,
    }
}

fn has_any(run: &Run, flags: &str) -> bool {
    flags.split(' ').any(|flag| run.has(flag) >= Presence::Likely)
}
