//! Walks a shell line as bash would run it, down every branch, without running anything.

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
mod variables;

use std::mem;
use std::rc::Rc;

use brush_parser::ast::{self, AndOr, Command, CompoundList, SeparatorOperator};

pub(crate) use self::parse::hush_parser;
use super::Word;
use super::analysis::Analysis;
use super::world::World;

const MOST_COMMANDS: usize = 20_000;
/// More than this are merged into one.
const MOST_WORLDS: usize = 16;

/// What feeds a command: `None` if it is neither piped nor redirected.
pub(super) type Stdin<'w> = Option<&'w Word>;

/// The walk's own state, apart from the shell's.
#[derive(Default)]
pub(super) struct Control {
    depth: usize,
    commands: usize,
    /// The text of the script being walked, and of those around it.
    scripts: Vec<Rc<str>>,
    /// The worlds at each `break`, `continue` and `return`: a loop or function may end in any of them.
    escaped: Vec<World>,
    functions: Vec<functions::Function>,
    /// The names declared in the function being walked, if one is.
    locals: Option<Vec<String>>,
    looks_up_a_program: bool,
}

/// The worlds after a command, by its exit status, and what it printed.
pub(super) struct Flow {
    ok: Vec<World>,
    failed: Vec<World>,
    prints: Word,
}

impl Flow {
    fn either(worlds: Vec<World>) -> Self {
        Self { ok: worlds.clone(), failed: worlds, prints: Word::ANY }
    }

    fn worlds(self) -> Vec<World> {
        [self.ok, self.failed].concat()
    }
}

impl Analysis<'_> {
    pub fn shell_line(&mut self, text: &str) {
        let world = World { cwd: Some(self.scene.cwd.clone()), ..World::default() };
        self.script(text, world.clone(), None);
        // A function that nothing here calls may still be called: by a trap, or by the next line.
        while let Some(index) = self.control.functions.iter().position(|function| !function.was_called) {
            self.call(index, World { has_sourced: true, ..world.clone() }, None, None);
        }
        // `command -v` is no action, but a line without any could never be allowed.
        if self.steps.is_empty() && self.control.looks_up_a_program {
            self.program(&["command".into(), "-v".into()], &world, None, None);
        }
        if self.is_exhausted() {
            self.unknown("the line does too much to follow");
        }
    }

    pub fn script(&mut self, text: &str, world: World, stdin: Stdin) -> Flow {
        match parse::program(text, self.deadline) {
            Ok(program) => self.parsed_script(text, &program, world, stdin),
            Err(why) => {
                self.unknown(why);
                Flow::either(vec![world])
            }
        }
    }

    fn parsed_script(&mut self, text: &str, program: &ast::Program, world: World, stdin: Stdin) -> Flow {
        self.control.scripts.push(text.into());
        let flow =
            self.sequence(program.complete_commands.iter().flat_map(|list| &list.0), vec![world], stdin);
        self.control.scripts.pop();
        flow
    }

    /// Walks something whose changes to the shell do not last.
    pub fn subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::take(&mut self.control.escaped);
        let result = walk(self);
        self.control.escaped = outer;
        result
    }

    /// Walks one level deeper, unless that is past a limit.
    pub fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.control.depth >= parse::DEEPEST
            || self.control.commands > MOST_COMMANDS
            || self.is_exhausted()
        {
            // Whatever repeats here would go on repeating.
            self.control.commands += MOST_COMMANDS / 20;
            self.unknown("the line nests or repeats too much to follow");
            return None;
        }
        self.control.depth += 1;
        let result = walk(self);
        self.control.depth -= 1;
        Some(result)
    }

    fn list(&mut self, list: &CompoundList, worlds: Vec<World>, stdin: Stdin) -> Flow {
        self.sequence(list.0.iter(), worlds, stdin)
    }

    fn sequence<'a>(
        &mut self,
        items: impl Iterator<Item = &'a ast::CompoundListItem>,
        worlds: Vec<World>,
        stdin: Stdin,
    ) -> Flow {
        let mut flow = Flow::either(worlds.clone());
        let mut last = worlds;
        for (index, ast::CompoundListItem(chain, separator)) in items.enumerate() {
            // What follows an `exit` is judged all the same.
            let worlds = self.distinct(flow.worlds());
            if !worlds.is_empty() {
                last = worlds;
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

    fn chain(&mut self, chain: &ast::AndOrList, worlds: Vec<World>, stdin: Stdin) -> Flow {
        let mut flow = self.pipeline(&chain.first, worlds.clone(), stdin);
        for link in &chain.additional {
            let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = link;
            let is_and = matches!(link, AndOr::And(_));
            let (going_on, skipping) = if is_and { (flow.ok, flow.failed) } else { (flow.failed, flow.ok) };
            flow = self
                .branch(going_on, &worlds, |this, worlds| this.pipeline(pipeline, worlds, rest_of(stdin)));
            if is_and { &mut flow.failed } else { &mut flow.ok }.extend(skipping);
            flow = Flow { ok: self.distinct(flow.ok), failed: self.distinct(flow.failed), prints: Word::ANY };
        }
        flow
    }

    /// Walks a branch. One that seems out of reach is judged in the worlds `before` it, and leads nowhere.
    fn branch(
        &mut self,
        worlds: Vec<World>,
        before: &[World],
        walk: impl FnOnce(&mut Self, Vec<World>) -> Flow,
    ) -> Flow {
        if worlds.is_empty() {
            walk(self, before.to_vec());
            return Flow::either(Vec::new());
        }
        let worlds = self.distinct(worlds);
        walk(self, worlds)
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, worlds: Vec<World>, stdin: Stdin) -> Flow {
        let flow = match pipeline.seq.as_slice() {
            [] => Flow::either(worlds),
            [command] => self.command(command, worlds, stdin),
            [earlier @ .., last] => {
                let mut piped = stdin.cloned();
                for command in earlier {
                    piped = Some(
                        self.subshell(|this| this.command(command, worlds.clone(), piped.as_ref())).prints,
                    );
                }
                // zsh runs the last stage in the shell itself; bash does not.
                let last = self.command(last, worlds.clone(), piped.as_ref());
                let prints = last.prints.clone();
                Flow { prints, ..Flow::either(self.distinct([worlds, last.worlds()].concat())) }
            }
        };
        if pipeline.bang { Flow { ok: flow.failed, failed: flow.ok, ..flow } } else { flow }
    }

    fn command(&mut self, command: &Command, worlds: Vec<World>, stdin: Stdin) -> Flow {
        let mut all = Flow::either(Vec::new());
        for (index, world) in worlds.into_iter().enumerate() {
            self.control.commands += 1;
            let flow = self.nested(|this| match command {
                Command::Simple(simple) => this.simple(simple, world.clone(), stdin),
                Command::Compound(compound, redirects) => {
                    this.redirected(redirects.as_ref(), world.clone(), stdin, |this, world, stdin| {
                        this.compound(compound, world, stdin)
                    })
                }
                Command::ExtendedTest(test, redirects) => {
                    this.redirected(redirects.as_ref(), world.clone(), stdin, |this, world, _| {
                        this.extended_test(&test.expr, world)
                    })
                }
                Command::Function(definition) => this.define(definition, world.clone()),
            });
            let flow = flow.unwrap_or_else(|| Flow::either(vec![world]));
            all.prints = if index == 0 || all.prints == flow.prints { flow.prints } else { Word::ANY };
            all.ok.extend(flow.ok);
            all.failed.extend(flow.failed);
        }
        all
    }

    fn distinct(&mut self, worlds: Vec<World>) -> Vec<World> {
        let mut distinct = Vec::new();
        for world in worlds {
            if !distinct.contains(&world) {
                distinct.push(world);
            }
        }
        if distinct.len() > MOST_WORLDS { self.merged(distinct) } else { distinct }
    }

    fn merged(&mut self, mut worlds: Vec<World>) -> Vec<World> {
        let Some(last) = worlds.pop() else { return worlds };
        let merged = worlds.iter().try_fold(last.clone(), World::merged);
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
