//! What programs do with their arguments: a table of rows, and the code that applies one.

mod args;
mod awk;
mod copy;
mod environment;
pub(super) mod find;
mod git;
mod net;
mod prints;
mod quirks;
mod rewrites;
mod row;
mod search;
mod sed;
mod table;
mod wrappers;

use std::path::PathBuf;

use self::args::{Parsed, Value};
use self::row::{ALWAYS, Role, Row, STRANGER};
use super::analysis::{Analysis, Usage, absolute};
use super::shell::Stdin;
use super::tree::{Filter, Links};
use super::world::World;
use super::{Access, Action, Run, Word};

/// Whether allowing the program as such would allow any code at all.
pub(crate) fn runs_any_code(program: &str) -> bool {
    table::find(program).is_some_and(table::is_interpreter)
}

/// One program being run.
pub(super) struct Invocation<'i, 's> {
    analysis: &'i mut Analysis<'s>,
    /// Its own, so `git -C` and `env X=1` reach no further.
    world: World,
    stdin: Stdin<'i>,
    words: &'i [Word],
    parsed: Parsed,
    /// Its place among the actions.
    step: Option<usize>,
}

impl Analysis<'_> {
    /// Adds the actions of an external command, and returns what it prints.
    pub fn program(&mut self, words: &[Word], world: &World, stdin: Stdin, parent: Option<usize>) -> Word {
        // zsh reads `=rm` as the path of `rm`.
        let Some(program) = words.first().and_then(Word::text).filter(|program| !program.starts_with('='))
        else {
            self.unknown("the program is only known at run time");
            return Word::ANY;
        };
        let name = program.rsplit('/').next().unwrap_or_default();
        let row = table::find(name).unwrap_or(&STRANGER);
        let mut parsed = Parsed::new(row, &words[1..]);
        if parsed.command.is_none() {
            parsed = wrappers::of_policy(self.wrappers, name, &words[1..]).unwrap_or(parsed);
        }
        let is_system_program = ["", "/bin/", "/usr/bin/"].contains(&&program[..program.len() - name.len()]);
        let is_syntax = is_system_program && wrappers::is_literal_script(&parsed, stdin);
        let step = if is_syntax {
            None
        } else {
            Some(self.push(Action::Run(self.run(program, row, &parsed, world)), parent))
        };

        let mut invocation = Invocation { analysis: self, world: world.child(), stdin, words, parsed, step };
        invocation.apply_roles();
        let prints = invocation.parsed.row.also.map_or(Word::ANY, |also| also(&mut invocation));
        // A program of the same name in another folder may print anything.
        if is_system_program { prints } else { Word::ANY }
    }

    fn run(&self, program: &str, row: &Row, parsed: &Parsed, world: &World) -> Run {
        let file = absolute(program, world.cwd()).filter(|_| program.contains('/'));
        let mut args = parsed.args.clone();
        let wraps_at = parsed.command.as_ref().map(|command| {
            let own = args.len();
            args.extend(Parsed::new(&STRANGER, command).args);
            own
        });
        Run {
            program: program.to_owned(),
            file: file.map(|file| self.scene.disk.resolve_entry(&file)),
            args,
            wraps_at,
            flags: parsed.flags.clone(),
            abbreviations: parsed.abbreviations.clone(),
            open: parsed.open,
            synonyms: row.synonyms.split_ascii_whitespace().map(str::to_owned).collect(),
            unordered_from: None,
            stranger: parsed.is_stranger(),
        }
    }
}

impl Invocation<'_, '_> {
    fn apply_roles(&mut self) {
        let row = self.parsed.row;
        if self.parsed.open && self.parsed.has_potent_options() {
            self.unknown("may be given an option that is only known at run time");
        }
        let is_recursive = row.recursive == ALWAYS || self.parsed.has(row.recursive);
        let links = if row.operands == [Role::Remove] { Links::Itself } else { Links::Opened };
        let recursion = is_recursive.then_some(Filter::All(links));

        let mut values = self.parsed.values.clone();
        values.sort_by_key(|value| value.role != Role::Folder);
        for Value { role, spellings, word } in values {
            match (role, word) {
                (Role::GitSetting, Some(setting)) if git::is_harmless_setting(&setting) => {}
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
            Some(command) if row.also.is_none() => drop(self.run_wrapped(&command)),
            None if self.parsed.open && matches!(row.operands.last(), Some(Role::Command | Role::Assign)) => {
                self.unknown("may find a command among words that are only known at run time");
            }
            Some(_) | None => {}
        }
    }

    fn apply(&mut self, role: Role, word: &Word, recursion: Option<&Filter>) {
        let usage = |access: Access| Usage { recursion, ..access.into() };
        let guess = |access| Usage { guessed: true, ..usage(access) };
        match role {
            Role::List => self.use_file(Access::List.into(), word),
            Role::Read | Role::PatternFile | Role::TextAndFile => self.use_file(usage(Access::Read), word),
            Role::Write => self.use_file(usage(Access::Write), word),
            Role::Edit => [Access::Read, Access::Write]
                .into_iter()
                .for_each(|access| self.use_file(usage(access), word)),
            Role::Remove => self.analysis.file(
                Usage { of_entry: true, ..usage(Access::Write) },
                word,
                self.world.cwd(),
                self.step,
            ),
            Role::Guess | Role::GuessRead if word.start().contains('\n') => {}
            Role::Guess | Role::GuessRead => {
                let usage = guess(if role == Role::Guess { Access::Write } else { Access::Read });
                self.use_file(usage, word);
                if self.names_a_place_outside(word) {
                    self.use_file(Usage { guessed: false, ..usage }, word);
                }
                // `@FILE`, `if=FILE`.
                word.start().rfind(['=', '@']).inspect(|mark| self.use_file(usage, &word.after(mark + 1)));
            }
            Role::Folder => {
                self.analysis.file(Access::List, word, self.world.cwd(), None);
                let folder = word.text().and_then(|text| absolute(text, self.world.cwd()));
                self.world.cwd =
                    folder.map(|folder| PathBuf::from(self.analysis.scene.resolve(&folder).real));
            }
            Role::Url => self.analysis.url(word, self.world.cwd(), self.step),
            Role::Data => net::data(self, word),
            Role::Script => self.run_script(word, None),
            Role::Assign => {
                let name = word.start().split('=').next().unwrap_or_default();
                self.analysis.export(name, Some(word.after(name.len() + 1)), &mut self.world);
            }
            Role::Unset => {
                self.analysis.export(word.text().unwrap_or_default(), Some(Word::ANY), &mut self.world)
            }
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

    /// Whether a guess is as good as sure, and so needs an allow: `tsc ~/other/app.ts` is no work in the project.
    /// Of a stranger's or a script's arguments, too little is known to say so.
    fn names_a_place_outside(&self, word: &Word) -> bool {
        let scene = self.analysis.scene;
        let is_place = |path: PathBuf| {
            let real = PathBuf::from(scene.resolve(&path).real);
            let mut folders = real.ancestors().take(2).filter(|folder| folder.parent().is_some());
            !real.starts_with(&scene.project.real)
                && folders.any(|folder| scene.disk.is_folder(folder) != Some(false))
        };
        !self.parsed.is_stranger()
            && !table::is_interpreter(self.parsed.row)
            && word
                .text()
                .filter(|text| text.contains('/') || *text == "..")
                .and_then(|text| absolute(text, self.world.cwd()))
                .is_some_and(is_place)
    }

    fn use_file(&mut self, usage: Usage, word: &Word) {
        // A lone dash is the standard input or output.
        if !word.is("-") {
            self.analysis.file(usage, word, self.world.cwd(), self.step);
        }
    }

    /// Runs the command of a wrapper, which is sure only if all the wrapper's own words are.
    fn run_wrapped(&mut self, command: &[Word]) -> Word {
        if self.parsed.is_doubtful || self.parsed.open {
            self.unknown("has arguments that leave it unclear what it runs");
        }
        self.run_command(command, self.stdin)
    }

    fn run_command(&mut self, command: &[Word], stdin: Stdin) -> Word {
        let (world, step) = (&self.world, self.step);
        self.analysis.nested(|analysis| analysis.program(command, world, stdin, step)).unwrap_or(Word::ANY)
    }

    fn run_script(&mut self, script: &Word, arguments: Option<Vec<Word>>) {
        let Some(text) = script.text() else {
            return self.unknown("runs a script that is only known at run time");
        };
        let (world, stdin) = (World { arguments, ..self.world.clone() }, self.stdin.and(Some(Word::ANY)));
        self.analysis.subshell(|analysis| analysis.script(text, world, stdin.as_ref()));
    }

    fn unknown(&mut self, why: &str) {
        self.analysis.unknown(format!("{} {why}", self.words[0]));
    }

    /// Records that the program behaves as if it had been given these options.
    fn imply(&mut self, flags: &[&str], presence: super::Presence) {
        self.amend(|run| run.flags.extend(flags.iter().map(|flag| ((*flag).to_owned(), presence))));
    }

    /// Adds to what the rules will see of this program.
    fn amend(&mut self, change: impl FnOnce(&mut Run)) {
        if let Some(Action::Run(run)) = self.step.map(|step| &mut self.analysis.steps[step].action) {
            change(run);
        }
    }
}
