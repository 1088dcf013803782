//! Groups, conditionals and loops.

use std::mem;

use brush_parser::ast::{self, CompoundCommand};

use super::{Flow, Stdin, rest_of};
use crate::actions::Word;
use crate::actions::analysis::Analysis;
use crate::actions::world::World;

impl Analysis<'_> {
    pub(super) fn compound(&mut self, compound: &CompoundCommand, mut world: World, stdin: Stdin) -> Flow {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, vec![world], stdin),
            CompoundCommand::Subshell(inner) => {
                let prints = self.subshell(|this| this.list(&inner.list, vec![world.clone()], stdin)).prints;
                Flow { prints, ..Flow::either(vec![world]) }
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.unknown("a coprocess sets variables and descriptors of its own");
                self.subshell(|this| this.command(&coprocess.body, vec![world.clone()], Some(&Word::ANY)));
                Flow::either(vec![world])
            }
            CompoundCommand::Arithmetic(arithmetic) => {
                // The parser takes `( (ls) )` for arithmetic too.
                let script = self.control.scripts.last().cloned().unwrap_or_default();
                let text: String =
                    script.chars().take(arithmetic.loc.end.index).skip(arithmetic.loc.start.index).collect();
                match text
                    .trim_start_matches(['\\', '\n', ' ', '\t'])
                    .strip_prefix('(')
                    .and_then(|rest| rest.strip_suffix(')'))
                {
                    Some(inner) if inner.starts_with('(') && inner.ends_with(')') => {
                        self.arithmetic(&arithmetic.expr.value, &mut world)
                    }
                    Some(inner) => drop(self.subshell(|this| this.script(inner, world.clone(), stdin))),
                    None => self.unknown("the line does not parse"),
                }
                Flow::either(vec![world])
            }
            CompoundCommand::IfClause(clause) => self.if_clause(clause, world, stdin),
            CompoundCommand::CaseClause(clause) => self.case_clause(clause, world, stdin),
            CompoundCommand::ForClause(clause) => self.for_clause(clause, world, stdin),
            CompoundCommand::WhileClause(ast::WhileOrUntilClauseCommand(condition, body, _))
            | CompoundCommand::UntilClause(ast::WhileOrUntilClauseCommand(condition, body, _)) => self
                .repeat(vec![world], |this, worlds| {
                    let tested = this.list(condition, worlds, stdin).worlds();
                    [this.list(&body.list, tested.clone(), rest_of(stdin)).worlds(), tested].concat()
                }),
            CompoundCommand::ArithmeticForClause(clause) => {
                clause.initializer.iter().for_each(|start| self.arithmetic(&start.value, &mut world));
                self.repeat(vec![world], |this, mut worlds| {
                    for world in &mut worlds {
                        clause
                            .condition
                            .iter()
                            .chain(&clause.updater)
                            .for_each(|step| this.arithmetic(&step.value, world));
                    }
                    this.list(&clause.body.list, worlds, rest_of(stdin)).worlds()
                })
            }
        }
    }

    fn if_clause(&mut self, clause: &ast::IfClauseCommand, world: World, stdin: Stdin) -> Flow {
        let others = clause.elses.iter().flatten().map(|other| (other.condition.as_ref(), &other.body));
        let (before, stdin) = (vec![world], rest_of(stdin));
        let (mut untested, mut after) = (before.clone(), Vec::new());
        for (condition, body) in [(Some(&clause.condition), &clause.then)].into_iter().chain(others) {
            let tested = match condition {
                Some(condition) => {
                    self.branch(untested, &before, |this, worlds| this.list(condition, worlds, stdin))
                }
                None => Flow { ok: untested, ..Flow::either(Vec::new()) },
            };
            after.extend(
                self.branch(tested.ok, &before, |this, worlds| this.list(body, worlds, stdin)).worlds(),
            );
            untested = tested.failed;
        }
        Flow::either(self.distinct([after, untested].concat()))
    }

    fn case_clause(&mut self, clause: &ast::CaseClauseCommand, mut world: World, stdin: Stdin) -> Flow {
        for word in [&clause.value].into_iter().chain(clause.cases.iter().flat_map(|case| &case.patterns)) {
            self.expand_whole(&word.value, &mut world);
        }
        let (mut entering, mut after) = (vec![world.clone()], vec![world]);
        for case in &clause.cases {
            let left = case
                .cmd
                .as_ref()
                .map_or_else(Vec::new, |body| self.list(body, entering.clone(), rest_of(stdin)).worlds());
            if !matches!(case.post_action, ast::CaseItemPostAction::ExitCase) {
                entering.extend(left.iter().cloned());
            }
            after.extend(left);
        }
        Flow::either(self.distinct(after))
    }

    fn for_clause(&mut self, clause: &ast::ForClauseCommand, mut world: World, stdin: Stdin) -> Flow {
        let values = match &clause.values {
            Some(words) => words.iter().flat_map(|word| self.expand(&word.value, &mut world)).collect(),
            None => vec![Word::MANY],
        };
        let round = |this: &mut Self, value: &Word, mut worlds: Vec<World>| {
            worlds.iter_mut().for_each(|world| this.assign(&clause.variable_name, value.clone(), world));
            this.list(&clause.body.list, worlds, rest_of(stdin)).worlds()
        };
        let (mut worlds, mut left_early) = (vec![world], Vec::new());
        if values.is_empty() {
            round(self, &Word::ANY, worlds.clone());
        }
        for value in &values {
            let (done, escaped) = self.catching_escapes(|this| match value {
                Word::Text(_) => round(this, value, worlds.clone()),
                Word::Dynamic { .. } => {
                    this.repeat(worlds.clone(), |this, worlds| round(this, &Word::ANY, worlds)).ok
                }
                Word::Number | Word::Listed(_) => {
                    this.repeat(worlds.clone(), |this, worlds| round(this, value, worlds)).ok
                }
            });
            left_early = self.distinct([left_early, escaped.clone()].concat());
            if !done.is_empty() || !escaped.is_empty() {
                worlds = self.distinct([done, escaped].concat());
            }
        }
        Flow::either(self.distinct([worlds, left_early].concat()))
    }

    /// Walks a loop until another round would show nothing new, forgetting whatever keeps changing.
    fn repeat(
        &mut self,
        mut worlds: Vec<World>,
        mut round: impl FnMut(&mut Self, Vec<World>) -> Vec<World>,
    ) -> Flow {
        for rounds in 0..8 {
            let (done, escaped) = self.catching_escapes(|this| round(this, worlds.clone()));
            let mut reached = self.distinct([worlds.clone(), done, escaped].concat());
            if rounds > 0 && reached != worlds {
                reached = self.merged(reached);
            }
            if reached == worlds {
                return Flow::either(worlds);
            }
            worlds = reached;
        }
        self.unknown("a loop keeps changing the shell");
        Flow::either(worlds)
    }

    /// The escapes stay on record too, since `break 2` or `return` leaves more than this.
    pub(super) fn catching_escapes<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> (T, Vec<World>) {
        let outer = mem::take(&mut self.control.escaped);
        let result = walk(self);
        let escaped = mem::take(&mut self.control.escaped);
        self.control.escaped = self.distinct([outer, escaped.clone()].concat());
        (result, escaped)
    }
}
