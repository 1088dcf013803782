//! Walks a shell line as bash would run it, down every branch, without running anything.

mod arithmetic;
mod braces;
mod builtins;
mod compound;
mod dash;
mod dialect;
mod expand;
mod functions;
mod parameters;
mod parse;
mod probe;
mod redirect;
mod simple;
mod state;
mod traps;
mod truncation;
mod values;
mod variables;
mod vetted;
mod zsh;

use std::collections::BTreeSet;
use std::mem;
use std::path::Path;
use std::rc::Rc;

use brush_parser::SourceSpan;
use brush_parser::ast::{self, AndOr, Command, CompoundList, SeparatorOperator};

pub(crate) use self::dialect::Dialect;
use self::expand::Expander;
pub use self::parse::hush_parser;
pub(crate) use self::state::ShellState;
use crate::budget::{limit, price};
use crate::recorder::Recorder;
use crate::{Nested, Word, programs};

const MOST_COMMANDS: usize = 20_000;
/// More than this are merged into one.
const MOST_STATES: usize = 16;

/// What feeds a command: `None` if it is neither piped nor redirected.
pub(super) type Stdin<'w> = Option<&'w Word>;

/// Follows a line's control flow. What the line changes as it goes is in a [`ShellState`].
pub(crate) struct Shell<'s> {
    pub recorder: Recorder<'s>,
    pub wrappers: &'s [String],
    pub dialect: Dialect,
    /// The shells that read some part of the line so far otherwise than bash.
    differs_in: BTreeSet<Dialect>,
    pub values: values::Values,
    /// The states at each expansion that may fail, from which bash goes on with its next line.
    aborted: Vec<ShellState>,
    has_trap: bool,
    traps: Vec<traps::Trap>,
    streams: truncation::Streams,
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
    let follow = |recorder, dialect| {
        let mut shell = Shell::new(recorder, wrappers, dialect);
        shell.line(line);
        shell.recorder.doubt_changed_scripts();
        (shell.recorder, shell.differs_in)
    };
    let env = recorder.env;
    let (mut recorder, differs_in) = follow(recorder, Dialect::Bash);
    for dialect in differs_in.into_iter().filter(|dialect| dialect.may_run_line(env)) {
        recorder = follow(Recorder { changes: Default::default(), ..recorder }, dialect).0;
    }
    recorder
}

impl<'s> Shell<'s> {
    fn new(recorder: Recorder<'s>, wrappers: &'s [String], dialect: Dialect) -> Self {
        let (depth, commands, scripts, escaped, functions, locals, looks_up_a_program) = Default::default();
        let (differs_in, values, aborted, has_trap) = Default::default();
        Self {
            recorder,
            wrappers,
            dialect,
            differs_in,
            values,
            aborted,
            has_trap,
            traps: Vec::new(),
            streams: Default::default(),
            depth,
            commands,
            scripts,
            escaped,
            functions,
            locals,
            looks_up_a_program,
        }
    }

    /// To be asked last, at a place where the answer matters.
    fn is_zsh(&mut self) -> bool {
        self.differs_in.insert(Dialect::Zsh);
        self.dialect == Dialect::Zsh
    }

    /// To be asked last, at a place where the answer matters.
    fn is_dash(&mut self) -> bool {
        self.differs_in.insert(Dialect::Dash);
        self.dialect == Dialect::Dash
    }

    /// A part of the script being walked.
    fn source(&self, span: &SourceSpan) -> String {
        let script = self.scripts.last().map_or("", |script| script);
        script.chars().take(span.end.index).skip(span.start.index).collect()
    }

    fn unknown(&mut self, why: impl Into<String>) {
        self.recorder.unknown(why);
    }

    fn expander<'e>(&'e mut self, state: &'e mut ShellState) -> Expander<'e, 's> {
        Expander { shell: self, state }
    }

    fn line(&mut self, text: &str) {
        let state = ShellState { cwd: Some(self.recorder.env.cwd().to_owned()), ..ShellState::default() };
        // The environment may give the shell another home folder than the rules mean.
        let env = self.recorder.env;
        let home = env.variable("HOME").filter(|home| Path::new(home) != env.home());
        let elsewhere = home.map(|home| ShellState {
            variables: [("HOME".to_owned(), Word::Text(home))].into(),
            exported: ["HOME".to_owned()].into(),
            ..state.clone()
        });
        for start in [state.clone()].into_iter().chain(elsewhere) {
            self.script(text, start, None);
        }
        // A function that nothing here calls may still be called: by a trap, or by the next line.
        while let Some(index) = self.functions.iter().position(|function| !function.was_called) {
            self.recorder.nested = self.functions[index].nested;
            self.call(index, ShellState { has_sourced: true, ..state.clone() }, None, None);
        }
        self.revisit_traps();
        self.recorder.nested = None;
        // `command -v` is no action, but a line without any could never be allowed.
        if self.recorder.steps.is_empty() && self.looks_up_a_program {
            programs::analyze(self, &["command".into(), "-v".into()], &state, None, None);
        }
        if self.recorder.is_exhausted() || self.recorder.budget.has_skipped_code() {
            self.unknown(self.recorder.budget.reach(limit::WORK));
        }
    }

    pub fn script(&mut self, text: &str, state: ShellState, stdin: Stdin) -> Flow {
        let budget = &self.recorder.budget;
        match budget.spend(8 * text.len(), limit::LENGTH).and_then(|()| parse::program(text, budget)) {
            Ok(program) => self.parsed_script(text, &program, state, stdin),
            Err(why) => {
                self.unknown(why);
                Flow::either(vec![state])
            }
        }
    }

    fn parsed_script(&mut self, text: &str, program: &ast::Program, state: ShellState, stdin: Stdin) -> Flow {
        self.scripts.push(text.into());
        let (outer, mut flow) = (mem::take(&mut self.aborted), Flow::either(vec![state.clone()]));
        let mut last = vec![state];
        for (index, list) in program.complete_commands.iter().enumerate() {
            // What follows an `exit` is judged all the same.
            last = Some(self.distinct(flow.states())).filter(|states| !states.is_empty()).unwrap_or(last);
            flow = self.list(list, last.clone(), if index == 0 { stdin } else { rest_of(stdin) });
            flow.failed.extend(self.aborted.iter().cloned());
            if index > 0 || !self.aborted.is_empty() {
                flow.prints = Word::ANY;
            }
        }
        // The error may end the scripts around this one too.
        let aborted = mem::take(&mut self.aborted);
        self.aborted = self.distinct([outer, aborted].concat());
        self.scripts.pop();
        flow
    }

    /// Walks something whose changes to the shell do not last.
    pub fn subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (mem::take(&mut self.escaped), mem::take(&mut self.aborted));
        let result = walk(self);
        (self.escaped, self.aborted) = outer;
        result
    }

    /// Walks a subshell that may run at any later time.
    fn deferred<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.recorder.is_deferred, true);
        let result = self.subshell(walk);
        self.recorder.is_deferred = outer;
        result
    }

    /// Walks something that the line does not do itself.
    pub fn within(&mut self, nested: Nested, walk: impl FnOnce(&mut Self)) {
        let outer = (self.recorder.nested.replace(nested), mem::take(&mut self.values.given), self.has_trap);
        self.subshell(|this| this.nested(walk));
        (self.recorder.nested, self.values.given, self.has_trap) = outer;
    }

    /// Walks a script that one shell in particular runs.
    pub fn in_dialect(&mut self, dialect: Dialect, walk: impl FnOnce(&mut Self)) {
        let outer = (mem::replace(&mut self.dialect, dialect), mem::take(&mut self.differs_in));
        walk(self);
        (self.dialect, self.differs_in) = outer;
    }

    /// Walks one level deeper, unless that is past a limit.
    pub fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= parse::DEEPEST || self.commands > MOST_COMMANDS || self.recorder.is_exhausted() {
            // Whatever repeats here would go on repeating.
            self.commands += MOST_COMMANDS / 20;
            self.unknown(if self.depth >= parse::DEEPEST { limit::NESTING } else { limit::WORK });
            return None;
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        Some(result)
    }

    fn list(&mut self, list: &CompoundList, states: Vec<ShellState>, stdin: Stdin) -> Flow {
        let mut flow = Flow::either(states.clone());
        let mut last = states;
        for (index, ast::CompoundListItem(chain, separator)) in list.0.iter().enumerate() {
            // What follows an `exit` is judged all the same.
            let states = self.distinct(flow.states());
            if !states.is_empty() {
                last = states;
            }
            let stdin = if index == 0 { stdin } else { rest_of(stdin) };
            flow = match separator {
                SeparatorOperator::Sequence => self.chain(chain, last.clone(), stdin),
                SeparatorOperator::Async => {
                    // It may run after any later part of the line, such as a checkout.
                    self.recorder.changes.has_background_job = true;
                    self.deferred(|this| this.chain(chain, last.clone(), stdin));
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
        let mut flow = self.link(&chain.first, states.clone(), &states, stdin);
        for link in &chain.additional {
            let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = link;
            let (is_and, is_silent) = (matches!(link, AndOr::And(_)), flow.prints.is(""));
            let (going_on, skipping) = if is_and { (flow.ok, flow.failed) } else { (flow.failed, flow.ok) };
            flow = self.branch(going_on, &states, |this, entering| {
                this.link(pipeline, entering, &states, rest_of(stdin))
            });
            // `cd "$here" && pwd`.
            let prints =
                if is_and && is_silent && skipping.is_empty() { flow.prints.clone() } else { Word::ANY };
            if is_and { &mut flow.failed } else { &mut flow.ok }.extend(skipping);
            flow = Flow { ok: self.distinct(flow.ok), failed: self.distinct(flow.failed), prints };
        }
        flow
    }

    /// Walks one pipeline of a chain that began in the states `before`.
    fn link(
        &mut self,
        pipeline: &ast::Pipeline,
        states: Vec<ShellState>,
        before: &[ShellState],
        stdin: Stdin,
    ) -> Flow {
        // To dash `time` is a program, so the command after it cannot change this shell.
        let unchanged = (pipeline.timed.is_some() && self.is_dash()).then(|| states.clone());
        let flow = self.pipeline(pipeline, states, stdin);
        let flow = unchanged.map_or(flow, Flow::either);
        let Some(rest) = dash::after_ampersand(pipeline).filter(|_| self.is_dash()) else { return flow };
        if rest == dash::AfterAmpersand::Words {
            self.unknown(dash::OTHERWISE);
        }
        // The chain so far was a background job, so it has not changed this shell.
        self.recorder.changes.has_background_job = true;
        Flow::either(before.to_vec())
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
        let named_outside = mem::take(&mut self.streams.named);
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
        self.streams.named = named_outside;
        if pipeline.bang { Flow { ok: flow.failed, failed: flow.ok, ..flow } } else { flow }
    }

    fn command(&mut self, command: &Command, states: Vec<ShellState>, stdin: Stdin) -> Flow {
        let mut all = Flow::either(Vec::new());
        for (index, state) in states.into_iter().enumerate() {
            self.commands += 1;
            // Running out shows in `nested`.
            let _ = self.recorder.budget.spend(6 * state.size(), limit::WORK);
            let _ = self.recorder.budget.work(1, price::COMMAND, limit::WORK);
            let (given, emptied) = (self.values.given.len(), self.streams.emptied.len());
            self.may_trap_in(&state);
            let flow = self.nested(|this| match command {
                Command::Simple(simple) => this.simple(simple, state.clone(), stdin),
                Command::Compound(compound, redirects) => {
                    this.redirected(redirects.as_ref(), state.clone(), stdin, |this, state, stdin| {
                        this.compound(compound, state, stdin)
                    })
                }
                Command::ExtendedTest(test, redirects) => {
                    if dash::splits_test(&this.source(&test.loc)) && this.is_dash() {
                        this.unknown(dash::OTHERWISE);
                    }
                    this.redirected(redirects.as_ref(), state.clone(), stdin, |this, state, _| {
                        this.extended_test(&test.expr, state)
                    })
                }
                Command::Function(definition) => this.define(definition, state.clone()),
            });
            if state.traces {
                self.values.given[given..].iter().for_each(|name| self.recorder.print(name.clone(), None));
            }
            self.values.given.truncate(given);
            self.streams.emptied.truncate(emptied);
            let Some(flow) = flow else { return Flow::either(vec![state]) };
            flow.ok.iter().chain(&flow.failed).for_each(|after| self.may_trap_in(after));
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
