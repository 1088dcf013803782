//! A simple command: its assignments, its words, and what its first word turns out to name.

use brush_parser::ast::{
    self, AssignmentName, AssignmentValue, CommandPrefixOrSuffixItem as Item, IoRedirect,
};

use super::variables::is_name;
use super::{Flow, Shell, ShellState, Stdin, builtins, dash, zsh};
use crate::budget::limit;
use crate::recorder::PIPE;
use crate::{Word, programs};

const MOST_WORDS: usize = 4_096;
/// Their `NAME=value` arguments are assignments, and so are neither split nor globbed.
const DECLARATIONS: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];

impl Shell<'_> {
    pub(super) fn simple(
        &mut self,
        command: &ast::SimpleCommand,
        mut state: ShellState,
        stdin: Stdin,
    ) -> Flow {
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let suffix = command.suffix.iter().flat_map(|suffix| &suffix.0);
        let has_redirects = suffix.clone().any(|item| matches!(item, Item::IoRedirect(_)));
        // To zsh `{rm x}` and `{cd,sub}` are groups.
        if command.word_or_name.as_ref().is_some_and(|name| name.value.starts_with('{')) && self.is_zsh() {
            self.unknown(zsh::OTHERWISE);
        }
        let mut words = command
            .word_or_name
            .as_ref()
            .map_or_else(Vec::new, |name| self.expander(&mut state).words(&name.value));
        let declares =
            command.word_or_name.as_ref().is_some_and(|name| DECLARATIONS.contains(&name.value.as_str()));
        let first_step = self.recorder.steps.len();
        let (mut assignments, mut redirects): (Vec<&ast::Assignment>, Vec<&IoRedirect>) = Default::default();
        for (item, is_prefix) in prefix.map(|item| (item, true)).chain(suffix.map(|item| (item, false))) {
            match item {
                Item::IoRedirect(redirect) => redirects.push(redirect),
                Item::AssignmentWord(assignment, _) if is_prefix => assignments.push(assignment),
                Item::AssignmentWord(assignment, _) if declares => {
                    let (name, value, _) = self.assigned(assignment, &mut state);
                    words.push(joined(&name, &value));
                }
                // `of=~/x` has its tilde expanded, though it is no assignment.
                Item::AssignmentWord(_, word) => words
                    .extend(self.expander(&mut state).words(&word.value.replacen("=~/", "=\"$HOME\"/", 1))),
                Item::Word(word) => {
                    if has_redirects && names_descriptor(&word.value) {
                        self.unknown("a redirection may set a variable");
                    }
                    words.extend(self.expander(&mut state).words(&word.value));
                }
                Item::ProcessSubstitution(_, inner) => {
                    self.subshell(|this| this.list(&inner.list, vec![state.clone()], None));
                    words.push(PIPE.into());
                }
            }
            if words.len() > MOST_WORDS {
                self.unknown(limit::WORDS);
                words.truncate(MOST_WORDS);
            }
        }

        let name = command.word_or_name.as_ref().and_then(|name| name.loc.as_ref());
        self.recorder.offset = name.map_or(0, |name| name.start.index);

        // `export $(xargs < .env)` loads the file.
        if words.len() > 1 && ["export", "eval"].iter().any(|loader| words[0].is(loader))
            || words.len() > 2 && words[0].is("env")
        {
            self.recorder.mark_loaded(first_step);
        }
        self.note_operands(&words, &state);
        if self.recorder.budget.spend(words.len() * 256, limit::WORK).is_err() {
            return Flow::either(vec![state]);
        }
        if words.is_empty() {
            // Bash opens the files before it assigns, or after, depending on its mode.
            self.with_redirects(&redirects, state.clone(), stdin, |_, state, _| Flow::either(vec![state]));
            for assignment in assignments.drain(..) {
                let (name, value, elements) = self.assigned(assignment, &mut state);
                state.assign(&name, value, self);
                state.arrays.extend(
                    elements.filter(|_| !state.frozen.contains(&name)).map(|elements| (name, elements)),
                );
            }
        }
        self.with_redirects(&redirects, state, stdin, |this, mut state, stdin| {
            let mut names = Vec::new();
            for assignment in assignments {
                let (name, value, _) = this.assigned(assignment, &mut state);
                // `IFS= read` steers that one builtin, and reaches no program.
                if name != "IFS" || !words[0].is("read") {
                    names.push((name.clone(), state.clone()));
                    state.export(&name, Some(value), this);
                }
            }
            let mut flow = this.invoke(&words, state, stdin, true);
            for state in flow.ok.iter_mut().chain(&mut flow.failed) {
                // Whether such a value outlasts its command depends on the command and on the shell's mode.
                for (name, before) in &names {
                    state.set(name, Word::ANY);
                    if !before.exported.contains(name) {
                        state.exported.remove(name);
                    }
                }
            }
            flow
        })
    }

    /// Runs `words` as a function, a builtin or a program, in the order that the shell looks for them.
    pub(super) fn invoke(
        &mut self,
        words: &[Word],
        state: ShellState,
        stdin: Stdin,
        with_functions: bool,
    ) -> Flow {
        let Some((name, arguments)) = words.split_first() else { return Flow::either(vec![state]) };
        if let Some(index) = name.text().and_then(|name| state.functions.get(name)).filter(|_| with_functions)
        {
            return self.call(*index, state.clone(), Some(arguments.to_vec()), stdin);
        }
        if zsh::is_more_than_a_command(name.start(), arguments) && self.is_zsh() {
            self.unknown(zsh::OTHERWISE);
        }
        match builtins::run(self, words, state.clone(), stdin) {
            Some(flow) if dash::may_refuse(name.start(), arguments) && self.is_dash() => {
                Flow::either([flow.states(), vec![state]].concat())
            }
            Some(flow) => flow,
            None => {
                let prints = programs::analyze(self, words, &state, stdin, None);
                Flow { prints, ..Flow::either(vec![state]) }
            }
        }
    }

    /// The name that an assignment sets, its new value, and its elements if it is an array that the text shows.
    fn assigned(
        &mut self,
        assignment: &ast::Assignment,
        state: &mut ShellState,
    ) -> (String, Word, Option<Vec<Word>>) {
        let (value, mut elements) = match &assignment.value {
            // A tilde after a colon is expanded too.
            AssignmentValue::Scalar(word) => {
                (Some(self.expander(state).value(&word.value)).filter(|_| !word.value.contains(":~")), None)
            }
            AssignmentValue::Array(items) => {
                let mut elements = Vec::new();
                for (key, item) in items {
                    key.iter().for_each(|key| self.expander(state).arithmetic(&key.value));
                    elements.extend(self.expander(state).words(&item.value));
                }
                (None, Some(elements).filter(|_| items.iter().all(|(key, _)| key.is_none())))
            }
        };
        match &assignment.name {
            AssignmentName::VariableName(name) => {
                if assignment.append {
                    elements =
                        state.arrays.get(name).zip(elements).map(|(old, new)| [old.clone(), new].concat());
                }
                (name.clone(), value.filter(|_| !assignment.append).unwrap_or(Word::ANY), elements)
            }
            AssignmentName::ArrayElementName(name, index) => {
                self.expander(state).arithmetic(index);
                (name.clone(), Word::ANY, None)
            }
        }
    }
}

/// `NAME=value` as one word.
fn joined(name: &str, value: &Word) -> Word {
    match value {
        Word::Text(text) => Word::Text(format!("{name}={text}")),
        other => Word::starting(format!("{name}={}", other.start()), false),
    }
}

/// `{NAME}>file` puts a descriptor's number in `NAME`, where the parser sees a plain word.
fn names_descriptor(word: &str) -> bool {
    let name = word.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or_default();
    let name = name.split('[').next().unwrap_or_default();
    is_name(name)
}
