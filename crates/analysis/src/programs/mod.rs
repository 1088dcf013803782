//! What programs do with their arguments: a table of rows, and the code that applies one.

mod args;
mod awk;
mod containers;
mod conventions;
mod copy;
mod databases;
mod discards;
mod elsewhere;
mod environment;
mod find;
mod git;
mod inline;
mod installs;
mod launchers;
mod net;
mod patch;
mod prints;
mod processes;
mod pull_requests;
mod push;
mod quirks;
mod rewrites;
mod row;
mod scripts;
mod search;
mod sed;
mod sqlite;
mod table;
mod targets;
mod terminal;
mod workplace;
mod workspaces;
mod worktrees;
mod wrappers;

use std::path::PathBuf;

use self::args::{Parsed, Value};
use self::row::{ALWAYS, GENERIC, Role, Row};
use super::recorder::{Usage, absolute};
use super::run::is_system_program;
use super::shell::{Dialect, Shell, ShellState, Stdin};
use super::walk::{Filter, Links};
use super::{Access, Action, Environment, Nested, Presence, Run, Start, Treatment, Word};

/// Whether allowing the program as such would allow any code at all.
pub fn runs_any_code(program: &str) -> bool {
    table::find(program).is_some_and(table::is_interpreter)
}

/// Whether it is one of the system's small tools, whose operands are data and never a subcommand.
pub fn is_utility(program: &str) -> bool {
    table::find(program).is_some_and(table::is_utility)
}

/// One program being run.
pub(super) struct Invocation<'i, 's> {
    shell: &'i mut Shell<'s>,
    env: &'s Environment,
    /// Its own, so `git -C` and `env X=1` reach no further.
    state: ShellState,
    stdin: Stdin<'i>,
    words: &'i [Word],
    parsed: Parsed,
    /// The files that it loads into its environment.
    loaded: Vec<Word>,
    is_toolchain: bool,
    /// Its place among the actions.
    step: Option<usize>,
}

/// Adds the actions of an external command, and returns what it prints.
pub(crate) fn analyze(
    shell: &mut Shell,
    words: &[Word],
    state: &ShellState,
    stdin: Stdin,
    parent: Option<usize>,
) -> Word {
    // zsh reads `=rm` as the path of `rm`.
    let Some(program) = words.first().and_then(Word::text).filter(|program| !program.starts_with('=')) else {
        shell.recorder.unknown("the program is only known at run time");
        return Word::ANY;
    };
    let env = shell.recorder.env;
    if program.contains(' ') && !program.contains('/') && shell.dialect == Dialect::Zsh {
        // zsh does not split `$command`, and finds no such program.
        return Word::ANY;
    }
    let name = program.rsplit('/').next().unwrap_or_default();
    let row = table::find(name).unwrap_or(&GENERIC);
    let mut parsed = Parsed::new(row, &words[1..]);
    if parsed.command.is_none() {
        parsed = wrappers::of_policy(shell.wrappers, name, &words[1..]).unwrap_or(parsed);
    }
    let is_system_program = is_system_program(program);
    let is_syntax = is_system_program && wrappers::is_literal_script(&parsed, stdin);
    let step = if is_syntax {
        None
    } else {
        Some(shell.recorder.push(Action::Run(describe(env, program, row, &parsed, state)), parent))
    };

    if table::echoes(name, row) {
        shell.values.given.iter().for_each(|variable| shell.recorder.print(variable.clone(), step));
    }

    let offset = shell.recorder.offset;
    let (loaded, is_toolchain) = (conventions::env_files(words), table::is_toolchain(row));
    let mut invocation =
        Invocation { shell, env, state: state.child(), stdin, words, parsed, loaded, is_toolchain, step };
    invocation.apply_roles();
    let start = step.map(|step| Start { step, offset, round: Some(0), folder: invocation.state.cwd.clone() });
    invocation.shell.recorder.starts.extend(start);
    conventions::programs_in_options(&mut invocation);
    if is_toolchain {
        conventions::argument_files(&mut invocation);
    }
    git::note_changes(&mut invocation, name);
    workplace::note(&mut invocation, row);
    installs::note(&mut invocation, row);
    if is_toolchain || table::is_interpreter(row) {
        quirks::code_in_urls(&mut invocation);
    }
    if (row.names == GENERIC.names || row.is_open_ended) && program.contains('/') {
        scripts::executable(&mut invocation);
    }
    let prints = invocation.parsed.row.handler.map_or(Word::ANY, |handler| handler(&mut invocation));
    discards::note(&mut invocation, name);
    pull_requests::note(&mut invocation, name);
    inline::note(&mut invocation, row);
    terminal::note(&mut invocation, row);
    // A program of the same name in another folder may print anything.
    if is_system_program { prints } else { Word::ANY }
}

fn describe(env: &Environment, program: &str, row: &Row, parsed: &Parsed, state: &ShellState) -> Run {
    let file = absolute(program, state.cwd()).filter(|_| program.contains('/'));
    let mut args = parsed.args.clone();
    let wraps_at = parsed.command.as_ref().map(|command| {
        let own = args.len();
        args.extend(Parsed::new(&GENERIC, command).args);
        own
    });
    // To a rule, the options in `npx jest --watch` and `python -m pytest -x` are those of the whole command.
    let is_one_command = row.is_named("npx")
        || row.is_named("pdm")
        || parsed.row.is_named("dlx")
        || table::is_interpreter(row);
    let tool = parsed.command.as_deref().filter(|_| is_one_command).and_then(<[Word]>::split_first);
    let tool = tool.map(|(name, rest)| {
        Parsed::new(
            table::find(name.start().rsplit('/').next().unwrap_or_default()).unwrap_or(&GENERIC),
            rest,
        )
    });
    let of_tool = tool.iter().flat_map(|tool| &tool.flags).filter(|(flag, _)| !parsed.knows(flag));
    Run {
        program: program.to_owned(),
        file: file.map(|file| env.fs.resolve_entry(&file)),
        args,
        wraps_at,
        flags: parsed.flags.iter().chain(of_tool).cloned().collect(),
        abbreviations: tool.iter().chain([parsed]).flat_map(|one| one.abbreviations.clone()).collect(),
        open: parsed.open || tool.is_some_and(|tool| tool.open),
        synonyms: row.synonyms.split_ascii_whitespace().map(str::to_owned).collect(),
        unordered_from: None,
        method: None,
        push: None,
        repositories: Vec::new(),
        inline: Presence::No,
        discard: None,
        has_input: false,
        is_harmless_if_confined: false,
        is_generic: parsed.is_generic() || row.is_open_ended && parsed.command.is_none(),
        script: scripts::named(program, row, parsed, state.cwd(), env),
    }
}

impl Invocation<'_, '_> {
    fn apply_roles(&mut self) {
        let row = self.parsed.row;
        if self.parsed.open && self.parsed.has_potent_options() {
            self.unclear_argument("may be given an option that is only known at run time");
        }
        let is_recursive = row.recursive == ALWAYS || self.parsed.has(row.recursive);
        let links = if row.operands == [Role::Remove] { Links::Itself } else { Links::Opened };
        let recursion = is_recursive.then_some(Filter::All(links));

        let mut values = self.parsed.values.clone();
        values.sort_by_key(|value| value.role != Role::Folder);
        for Value { role, spellings, word } in values {
            match (role, word) {
                (Role::GitSetting, Some(setting)) if git::is_harmless_setting(&setting) => {}
                (Role::Opaque | Role::GitSetting, Some(Word::Text(_))) => {
                    self.unclear_argument(&format!("{spellings} can run, read or write anything"))
                }
                (Role::Opaque | Role::OpaqueFlag | Role::GitSetting, _) => {
                    self.unknown(&format!("{spellings} can run, read or write anything"))
                }
                (Role::Code, Some(code)) if code.text().is_none() => {
                    self.unknown("runs code that is only known at run time")
                }
                (Role::Read, Some(word)) => self.apply(role, &word, recursion.as_ref()),
                (role, Some(word)) => self.apply(role, &word, None),
                (_, None) => {}
            }
        }

        for (word, role) in self.parsed.operands.clone().iter().zip(self.parsed.roles()) {
            self.apply(role, word, recursion.as_ref());
            if word.splits() {
                // Its other words would be the operands that follow.
                row.operands.last().inspect(|last| self.apply(**last, word, None));
            }
        }
        if row.defaults_to_cwd && self.parsed.operands.is_empty() {
            self.use_file(Usage { guessed: true, ..Access::List.into() }, &".".into());
        }

        match self.parsed.command.clone() {
            Some(command) if row.handler.is_none() => drop(self.run_wrapped(&command)),
            None if self.parsed.open && matches!(row.operands.last(), Some(Role::Command | Role::Assign)) => {
                self.unknown("may find a command among words that are only known at run time");
            }
            Some(_) | None => {}
        }
    }

    fn apply(&mut self, role: Role, word: &Word, recursion: Option<&Filter>) {
        let usage = |access: Access| Usage { recursion, ..access.into() };
        match role {
            Role::List => self.use_file(Access::List.into(), word),
            Role::Read | Role::PatternFile | Role::TextAndFile => self.use_file(usage(Access::Read), word),
            Role::Write if !self.parsed.has("--append") => {
                self.use_file(Usage { recursion, ..Usage::REPLACE }, word)
            }
            Role::Write | Role::Touch => self.use_file(usage(Access::Write), word),
            Role::Edit => [Access::Read, Access::Write]
                .into_iter()
                .for_each(|access| self.use_file(usage(access), word)),
            Role::Move => {
                [Access::Read, Access::Move].into_iter().for_each(|access| self.use_file(usage(access), word))
            }
            Role::Remove | Role::GuessRemove => self.shell.recorder.file(
                Usage { of_entry: true, guessed: role == Role::GuessRemove, ..usage(Access::Delete) },
                word,
                self.state.cwd(),
                self.step,
            ),
            Role::Guess | Role::GuessRead | Role::Source if word.start().contains('\n') => {}
            Role::Guess => self.guess(usage(Access::Write), word),
            Role::GuessRead | Role::Source => self.guess(usage(Access::Read), word),
            Role::Emptied => self.empty(word),
            Role::Interpreter if word.text().is_some_and(quirks::is_python_version) => {}
            Role::Interpreter => self.unknown("is given a program to run as Python"),
            Role::Folder => {
                self.shell.recorder.file(Access::List, word, self.state.cwd(), None);
                let folder = self.path(word);
                self.state.cwd = folder.map(|folder| PathBuf::from(self.env.resolve(&folder).real));
            }
            Role::Url => {
                let method = net::method(self);
                self.amend(|run| run.method.clone_from(&method));
                self.shell.recorder.url(word, method, self.state.cwd(), self.step);
            }
            Role::RemoteScript => elsewhere::line(self, word),
            Role::Sql => databases::statements(self, word),
            Role::SqlFile => databases::file(self, word),
            Role::Data => net::data(self, word),
            Role::Script => self.run_script(word, None),
            Role::Assign => {
                let name = word.start().split('=').next().unwrap_or_default();
                self.state.export(name, Some(word.after(name.len() + 1)), self.shell);
            }
            Role::Unset => self.state.export(word.text().unwrap_or_default(), Some(Word::ANY), self.shell),
            Role::Flag
            | Role::Attached
            | Role::Text
            | Role::TwoTexts
            | Role::Pattern
            | Role::Revision
            | Role::Command
            | Role::Module
            | Role::Code
            | Role::GitSetting
            | Role::Opaque
            | Role::OpaqueFlag => {}
        }
    }

    fn use_file(&mut self, mut usage: Usage, word: &Word) {
        usage.treatment.take_if(|treatment| {
            *treatment == Treatment::Shown && (self.is_silent() || self.loaded.contains(word))
        });
        // A lone dash is the standard input or output.
        if !word.is("-") {
            self.shell.recorder.file(usage, word, self.state.cwd(), self.step);
        }
    }

    /// Whether it keeps what it reads from its output. `cp .env /dev/stdout` does not.
    fn is_silent(&self) -> bool {
        let silent = self.parsed.row.silent;
        let names_stream =
            |word: &Word| ["/dev/", "/proc/"].iter().any(|folder| word.start().contains(folder));
        (silent == ALWAYS || self.parsed.has(silent)) && !self.words.iter().any(names_stream)
    }

    /// Shows deny and ask rules another command that has the same effect. That command needs no allow.
    fn count_as(&mut self, command: &[Word]) {
        let (Some(step), state) = (self.step, &self.state) else { return };
        self.shell.within(Nested::Elsewhere(step), |shell| drop(analyze(shell, command, state, None, None)));
    }

    /// Runs the command of a wrapper, which is sure only if all the wrapper's own words are.
    fn run_wrapped(&mut self, command: &[Word]) -> Word {
        if self.parsed.is_doubtful || self.parsed.open {
            self.unknown("has arguments that leave it unclear what it runs");
        }
        self.run_command(command, self.stdin)
    }

    fn run_command(&mut self, command: &[Word], stdin: Stdin) -> Word {
        let (state, step) = (&self.state, self.step);
        self.shell.nested(|shell| analyze(shell, command, state, stdin, step)).unwrap_or(Word::ANY)
    }

    fn run_script(&mut self, script: &Word, arguments: Option<Vec<Word>>) {
        let Some(text) = script.text() else {
            return self.unknown("runs a script that is only known at run time");
        };
        let (state, stdin) =
            (ShellState { arguments, ..self.state.clone() }, self.stdin.and(Some(Word::ANY)));
        let dialect = Dialect::of(self.words[0].start());
        self.shell.in_dialect(dialect, |shell| {
            drop(shell.subshell(|shell| shell.script(text, state, stdin.as_ref())))
        });
    }

    /// The absolute path that a word names, if the text tells.
    fn path(&self, word: &Word) -> Option<PathBuf> {
        absolute(word.text()?, self.state.cwd())
    }

    fn unknown(&mut self, why: &str) {
        self.shell.recorder.unknown(format!("{} {why}", self.words[0]));
    }

    /// An unknown action that has the program as its parent, since only the program's own arguments can cause it.
    fn unclear_argument(&mut self, why: &str) {
        self.shell.recorder.push(Action::Unknown(format!("{} {why}", self.words[0])), self.step);
    }

    /// Records that the program behaves as if it had been given these options.
    fn imply(&mut self, flags: &[&str], presence: Presence) {
        self.amend(|run| run.flags.extend(flags.iter().map(|flag| ((*flag).to_owned(), presence))));
    }

    /// Adds to what the rules will see of this program.
    fn amend(&mut self, change: impl FnOnce(&mut Run)) {
        if let Some(Action::Run(run)) = self.step.map(|step| &mut self.shell.recorder.steps[step].action) {
            change(run);
        }
    }
}
