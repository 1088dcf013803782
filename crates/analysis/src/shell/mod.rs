//! Walks a shell line as bash would run it, down every branch, without running anything.

mod arithmetic;
mod braces;
mod builtins;
mod compound;
mod expand;
mod functions;
mod globbing;
mod parameters;
mod parse;
mod redirect;
mod simple;
mod state;
mod variables;

use std::mem;
use std::rc::Rc;

use brush_parser::ast::{self, AndOr, Command, CompoundList, SeparatorOperator};

use self::expand::Expander;
pub use self::parse::hush_parser;
pub(crate) use self::state::ShellState;
use crate::recorder::Recorder;
use crate::{Word, programs};

const MOST_COMMANDS: usize = 20_000;
/// More than this are merged into one.
const MOST_STATES: usize = 16;

/// What feeds a command: `None` if it is neither piped nor redirected.
pub(super) type Stdin<'w> = Option<&'w Word>;

/// Follows a line's control flow. What the line changes as it goes is in a [`ShellState`].
pub(crate) struct Shell<'s> {
    pub recorder: Recorder<'s>,
    pub wrappers: &'s [String],
    depth: usize,
    commands: usize,
    /// The text of the script being walked, and of those around it.
    scripts: Vec<Rc<str>>,
    /// The states at each `break`, `continue` and `return`: a loop or function may end in any of them.
    escaped: Vec<ShellState>,
    functions: Vec<functions::Function>,
    /// The names declared in the function being walked, if one is.
    locals: Option<Vec<String>>,
    looks_up_a_program: bool,
}

/// The states after a command, by its exit status, and what it printed.
pub(super) struct Flow {
    ok: Vec<ShellState>,
    failed: Vec<ShellState>,
    prints: Word,
}

impl Flow {
    fn either(states: Vec<ShellState>) -> Self {
        Self { ok: states.clone(), failed: states, prints: Word::ANY }
    }

    fn states(self) -> Vec<ShellState> {
        [self.ok, self.failed].concat()
    }
}

/// Adds the actions of a line.
pub(crate) fn analyze<'s>(line: &str, recorder: Recorder<'s>, wrappers: &'s [String]) -> Recorder<'s> {
    let (depth, commands, scripts, escaped, functions, locals, looks_up_a_program) = Default::default();
    let mut shell = Shell {
        recorder,
        wrappers,
        depth,
        commands,
        scripts,
        escaped,
        functions,
        locals,
        looks_up_a_program,
    };
    shell.line(line);
    shell.recorder
}

impl<'s> Shell<'s> {
    fn unknown(&mut self, why: impl Into<String>) {
        self.recorder.unknown(why);
    }

    fn expander<'e>(&'e mut self, state: &'e mut ShellState) -> Expander<'e, 's> {
        Expander { shell: self, state }
    }

    fn line(&mut self, text: &str) {
        let state = ShellState { cwd: Some(self.recorder.env.cwd().to_owned()), ..ShellState::default() };
        self.script(text, state.clone(), None);
        // A function that nothing here calls may still be called: by a trap, or by the next line.
        while let Some(index) = self.functions.iter().position(|function| !function.was_called) {
            self.call(index, ShellState { has_sourced: true, ..state.clone() }, None, None);
        }
        // `command -v` is no action, but a line without any could never be allowed.
        if self.recorder.steps.is_empty() && self.looks_up_a_program {
            programs::analyze(self, &["command".into(), "-v".into()], &state, None, None);
        }
        if self.recorder.is_exhausted() {
            self.unknown("the line does too much to follow");
        }
    }

    pub fn script(&mut self, text: &str, state: ShellState, stdin: Stdin) -> Flow {
        match parse::program(text, self.recorder.budget.deadline) {
            Ok(program) => self.parsed_script(text, &program, state, stdin),
            Err(why) => {
                self.unknown(why);
                Flow::either(vec![state])
            }
        }
    }

    fn parsed_script(&mut self, text: &str, program: &ast::Program, state: ShellState, stdin: Stdin) -> Flow {
        self.scripts.push(text.into());
        let flow =
            self.sequence(program.complete_commands.iter().flat_map(|list| &list.0), vec![state], stdin);
        self.scripts.pop();
        flow
    }

    /// Walks something whose changes to the shell do not last.
    pub fn subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::take(&mut self.escaped);
        let result = walk(self);
        self.escaped = outer;
        result
    }

    /// Walks one level deeper, unless that is past a limit.
    pub fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= parse::DEEPEST || self.commands > MOST_COMMANDS || self.recorder.is_exhausted() {
            // Whatever repeats here would go on repeating.
            self.commands += MOST_COMMANDS / 20;
            self.unknown("the line nests or repeats too much to follow");
            return None;
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        Some(result)
    }

    fn list(&mut self, list: &CompoundList, states: Vec<ShellState>, stdin: Stdin) -> Flow {
        self.sequence(list.0.iter(), states, stdin)
    }

    fn sequence<'a>(
        &mut self,
        items: impl Iterator<Item = &'a ast::CompoundListItem>,
        states: Vec<ShellState>,
        stdin: Stdin,
    ) -> Flow {
        let mut flow = Flow::either(states.clone());
        let mut last = states;
        for (index, ast::CompoundListItem(chain, separator)) in items.enumerate() {
            // What follows an `exit` is judged all the same.
            let states = self.distinct(flow.states());
            if !states.is_empty() {
                last = states;
            }
            let stdin = if index == 0 { stdin } else { rest_of(stdin) };
            flow = match separator {
                SeparatorOperator::Sequence => self.chain(chain, last.clone(), stdin),
                SeparatorOperator::Async => {
                    self.subshell(|this| this.chain(chain, last.clone(), stdin));
                    Flow::either(last.clone())
                }
            };
            if index > 0 {
                flow.prints = Word::ANY;
            }
        }
        flow
    }

    fn chain(&mut self, chain: &ast::AndOrList, states: Vec<ShellState>, stdin: Stdin) -> Flow {
        let mut flow = self.pipeline(&chain.first, states.clone(), stdin);
        for link in &chain.additional {
            let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = link;
            let is_and = matches!(link, AndOr::And(_));
            let (going_on, skipping) = if is_and { (flow.ok, flow.failed) } else { (flow.failed, flow.ok) };
            flow = self
                .branch(going_on, &states, |this, states| this.pipeline(pipeline, states, rest_of(stdin)));
            if is_and { &mut flow.failed } else { &mut flow.ok }.extend(skipping);
            flow = Flow { ok: self.distinct(flow.ok), failed: self.distinct(flow.failed), prints: Word::ANY };
        }
        flow
    }

    /// Walks a branch. One that seems out of reach is judged in the states `before` it, and leads nowhere.
    fn branch(
        &mut self,
        states: Vec<ShellState>,
        before: &[ShellState],
        walk: impl FnOnce(&mut Self, Vec<ShellState>) -> Flow,
    ) -> Flow {
        if states.is_empty() {
            walk(self, before.to_vec());
            return Flow::either(Vec::new());
        }
        let states = self.distinct(states);
        walk(self, states)
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, states: Vec<ShellState>, stdin: Stdin) -> Flow {
        let flow = match pipeline.seq.as_slice() {
            [] => Flow::either(states),
            [command] => self.command(command, states, stdin),
            [earlier @ .., last] => {
                let mut piped = stdin.cloned();
                for command in earlier {
                    piped = Some(
                        self.subshell(|this| this.command(command, states.clone(), piped.as_ref())).prints,
                    );
                }
                // zsh runs the last stage in the shell itself; bash does not.
                let last = self.command(last, states.clone(), piped.as_ref());
                let prints = last.prints.clone();
                Flow { prints, ..Flow::either(self.distinct([states, last.states()].concat())) }
            }
        };
        if pipeline.bang { Flow { ok: flow.failed, failed: flow.ok, ..flow } } else { flow }
    }

    fn command(&mut self, command: &Command, states: Vec<ShellState>, stdin: Stdin) -> Flow {
        let mut all = Flow::either(Vec::new());
        for (index, state) in states.into_iter().enumerate() {
            self.commands += 1;
            let flow = self.nested(|this| match command {
                Command::Simple(simple) => this.simple(simple, state.clone(), stdin),
                Command::Compound(compound, redirects) => {
                    this.redirected(redirects.as_ref(), state.clone(), stdin, |this, state, stdin| {
                        this.compound(compound, state, stdin)
                    })
                }
                Command::ExtendedTest(test, redirects) => {
                    this.redirected(redirects.as_ref(), state.clone(), stdin, |this, state, _| {
                        this.extended_test(&test.expr, state)
                    })
                }
                Command::Function(definition) => this.define(definition, state.clone()),
            });
            let flow = flow.unwrap_or_else(|| Flow::either(vec![state]));
            all.prints = if index == 0 || all.prints == flow.prints { flow.prints } else { Word::ANY };
            all.ok.extend(flow.ok);
            all.failed.extend(flow.failed);
        }
        all
    }

    fn distinct(&mut self, states: Vec<ShellState>) -> Vec<ShellState> {
        let mut distinct = Vec::new();
        for state in states {
            if !distinct.contains(&state) {
                distinct.push(state);
            }
        }
        if distinct.len() > MOST_STATES { self.merged(distinct) } else { distinct }
    }

    fn merged(&mut self, mut states: Vec<ShellState>) -> Vec<ShellState> {
        let Some(last) = states.pop() else { return states };
        let merged = states.iter().try_fold(last.clone(), ShellState::merged);
        vec![merged.unwrap_or_else(|| {
            self.unknown("a function is defined on some branches only");
            last
        })]
    }
}

/// What is left of an input after an earlier command may have read some of it.
fn rest_of(stdin: Stdin) -> Stdin<'static> {
    const REST: &Word = &Word::ANY;
    stdin.and(Some(REST))
}
