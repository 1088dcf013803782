//! What an argument means by its form or by the name of its option, whichever program it is given to.

use std::path::PathBuf;

use super::row::Role;
use super::{Invocation, table};
use crate::fs::FileKind;
use crate::recorder::{Usage, absolute};
use crate::{Access, Treatment, Word};

/// The last words of the names of options that take a program: `--runtime`, `--ssh-command`.
const RUNS: &str = "bin binary cmd command compiler editor exe exec executable helper hook interpreter linker pager program runtime shell wrapper";

/// The name and the value of each long option, whether or not a row lists it, and whether `=` or a space parts them.
fn long_options(words: &[Word]) -> impl Iterator<Item = (&str, Word)> {
    words.iter().enumerate().filter(|(_, word)| word.start().starts_with("--")).filter_map(|(at, word)| {
        match word.start().split_once('=') {
            Some((name, _)) => Some((name, word.after(name.len() + 1))),
            None => Some((word.text()?, words.get(at + 1)?.clone())),
        }
    })
}

/// The values of `--env-file` and its like, which a program loads and does not show.
pub(super) fn env_files(words: &[Word]) -> Vec<Word> {
    let loads = |name: &str| {
        let name = name.to_ascii_lowercase().replace(['-', '_'], "");
        name == "env" || ["envfile", "envpath", "dotenv"].iter().any(|part| name.contains(part))
    };
    long_options(words).filter(|(name, _)| loads(name)).map(|(_, value)| value).collect()
}

/// An option such as `--runtime ./x` runs its value, which then needs an allow of its own.
pub(super) fn programs_in_options(it: &mut Invocation) {
    if it.parsed.is_generic() || table::is_interpreter(it.parsed.row) || table::is_utility(it.parsed.row) {
        return;
    }
    let own = &it.words[..it.words.len().saturating_sub(it.parsed.command.as_ref().map_or(0, Vec::len))];
    for (name, value) in long_options(own) {
        let last = name.trim_end_matches("-path").rsplit(['-', '.']).next().unwrap_or_default();
        let is_program = RUNS.split(' ').any(|word| word == last)
            && !it.parsed.knows(name)
            && value.start().contains('/')
            && it.path(&value).is_none_or(|path| it.env.fs.is_folder(&path) != Some(true));
        if is_program {
            it.run_command(&[value], None);
        }
    }
}

/// Compilers and linters take more arguments from `@FILE`, and print the ones that they do not understand.
pub(super) fn argument_files(it: &mut Invocation) {
    for file in it.words.iter().filter(|word| word.start().starts_with('@')).map(|word| word.after(1)) {
        it.apply(Role::GuessRead, &file, None);
        // Else it is a package such as `@types/node`.
        let exists = |path: PathBuf| {
            it.env.fs.target_kind(&path) == Some(FileKind::File)
                || it.shell.recorder.changes.touches(&it.env.resolve(&path).real)
        };
        if it.path(&file).is_some_and(exists) {
            it.unknown("takes its arguments from a file");
        }
    }
}

impl Invocation<'_, '_> {
    /// A word that may be a path or a URL, or end in one: `@FILE`, `if=FILE`, `FILE:/in/container`.
    pub(super) fn guess(&mut self, usage: Usage, word: &Word) {
        let usage = Usage { guessed: true, treatment: Some(Treatment::Shown), ..usage };
        let start = word.start();
        let tail = start.rfind(['=', '@']).map(|mark| word.after(mark + 1));
        let mounted = start
            .split_once(":/")
            .filter(|(_, rest)| !rest.starts_with('/'))
            .map(|(source, _)| source.into());
        // `--env-file=.env`, where it is an operand for a script, stands or falls with its value.
        let is_loaded = tail.as_ref().is_some_and(|tail| self.loaded.contains(tail));
        self.use_file(Usage { treatment: usage.treatment.filter(|_| !is_loaded), ..usage }, word);
        tail.iter().chain(&mounted).for_each(|part| self.use_file(usage, part));

        let value = start
            .split_once('=')
            .filter(|(name, _)| !name.contains('/'))
            .map(|(name, _)| word.after(name.len() + 1));
        let value = value.as_ref().unwrap_or(word);
        if self.is_toolchain && is_url(value.start()) {
            self.shell.recorder.url(value, Some("GET".into()), self.state.cwd(), self.step);
        } else if self.names_a_place_outside(value) {
            self.use_file(Usage { guessed: false, ..usage }, value);
        }
    }

    /// Whether a guess is as good as sure, and so needs an allow: `tsc ~/other/app.ts` is no work in the project.
    /// Of the arguments of a script, or of a program without a row, too little is known to say so.
    fn names_a_place_outside(&self, word: &Word) -> bool {
        let env = self.env;
        let is_place = |path: PathBuf| {
            let real = PathBuf::from(env.resolve(&path).real);
            let mut folders = real.ancestors().take(2).filter(|folder| folder.parent().is_some());
            !real.starts_with(&env.folders.project.real)
                && folders.any(|folder| env.fs.is_folder(folder) != Some(false))
        };
        !self.parsed.is_generic()
            && !table::is_interpreter(self.parsed.row)
            && word
                .text()
                .filter(|text| text.contains('/') || *text == "..")
                .and_then(|text| absolute(text, self.state.cwd()))
                .is_some_and(is_place)
    }

    /// A tool that empties its output folder counts as `rm` of that folder.
    pub(super) fn empty(&mut self, folder: &Word) {
        let existing = self.path(folder).filter(|path| self.env.fs.is_folder(path) == Some(true));
        if let Some(real) = existing.map(|path| self.env.resolve(&path).real) {
            // `rm -r` is denied outside the project, where a person may well want to approve a build's output.
            let is_inside = real.starts_with(&format!("{}/", self.env.folders.project.real));
            let is_around = PathBuf::from(&self.env.folders.project.real).starts_with(&real);
            self.count_as(&[
                "rm".into(),
                if is_inside || is_around { "-r" } else { "-d" }.into(),
                Word::Text(real),
            ]);
        }
        self.use_file(Access::Write.into(), folder);
    }
}

fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, rest)| {
        !scheme.is_empty()
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
            && !rest.starts_with('/')
    })
}
