//! Groups, conditionals and loops.

use std::mem;

use brush_parser::ast::{self, BinaryPredicate, CompoundCommand, ExtendedTestExpr as Test, UnaryPredicate};

use super::arithmetic::Assigns;
use super::expand::Part;
use super::parse::Context;
use super::variables::is_name;
use super::{Flow, Shell, ShellState, Stdin, dash, rest_of};
use crate::Word;
use crate::budget::limit;

impl Shell<'_> {
    pub(super) fn compound(
        &mut self,
        compound: &CompoundCommand,
        mut state: ShellState,
        stdin: Stdin,
    ) -> Flow {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, vec![state], stdin),
            CompoundCommand::Subshell(inner) => {
                let prints = self.subshell(|this| this.list(&inner.list, vec![state.clone()], stdin)).prints;
                Flow { prints, ..Flow::either(vec![state]) }
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.unknown("a coprocess sets variables and descriptors of its own");
                self.subshell(|this| this.command(&coprocess.body, vec![state.clone()], Some(&Word::ANY)));
                Flow::either(vec![state])
            }
            CompoundCommand::Arithmetic(arithmetic) => {
                // The parser takes `( (ls) )` for arithmetic too.
                let text = self.source(&arithmetic.loc);
                match text
                    .trim_start_matches(['\\', '\n', ' ', '\t'])
                    .strip_prefix('(')
                    .and_then(|rest| rest.strip_suffix(')'))
                {
                    // To dash `((rm x))` is always two subshells.
                    Some(inner) if inner.starts_with('(') && inner.ends_with(')') && self.is_dash() => {
                        self.unknown(dash::OTHERWISE)
                    }
                    Some(inner) if inner.starts_with('(') && inner.ends_with(')') => {
                        self.expander(&mut state).arithmetic(&arithmetic.expr.value)
                    }
                    Some(inner) => drop(self.subshell(|this| this.script(inner, state.clone(), stdin))),
                    None => self.unknown("the line does not parse"),
                }
                Flow::either(vec![state])
            }
            CompoundCommand::IfClause(clause) => self.if_clause(clause, state, stdin),
            CompoundCommand::CaseClause(clause) => self.case_clause(clause, state, stdin),
            CompoundCommand::ForClause(clause) => self.for_clause(clause, state, stdin),
            CompoundCommand::WhileClause(ast::WhileOrUntilClauseCommand(condition, body, _))
            | CompoundCommand::UntilClause(ast::WhileOrUntilClauseCommand(condition, body, _)) => self
                .repeat(vec![state], |this, states| {
                    let tested = this.list(condition, states, stdin).states();
                    [this.list(&body.list, tested.clone(), rest_of(stdin)).states(), tested].concat()
                }),
            CompoundCommand::ArithmeticForClause(clause) => {
                clause
                    .initializer
                    .iter()
                    .for_each(|start| self.expander(&mut state).arithmetic(&start.value));
                self.repeat(vec![state], |this, mut states| {
                    for state in &mut states {
                        clause
                            .condition
                            .iter()
                            .chain(&clause.updater)
                            .for_each(|step| this.expander(state).arithmetic(&step.value));
                    }
                    this.list(&clause.body.list, states, rest_of(stdin)).states()
                })
            }
        }
    }

    fn if_clause(&mut self, clause: &ast::IfClauseCommand, state: ShellState, stdin: Stdin) -> Flow {
        let others = clause.elses.iter().flatten().map(|other| (other.condition.as_ref(), &other.body));
        let (before, stdin) = (vec![state], rest_of(stdin));
        let (mut untested, mut after) = (before.clone(), Vec::new());
        for (condition, body) in [(Some(&clause.condition), &clause.then)].into_iter().chain(others) {
            let tested = match condition {
                Some(condition) => {
                    self.branch(untested, &before, |this, states| this.list(condition, states, stdin))
                }
                None => Flow { ok: untested, ..Flow::either(Vec::new()) },
            };
            after.extend(
                self.branch(tested.ok, &before, |this, states| this.list(body, states, stdin)).states(),
            );
            untested = tested.failed;
        }
        Flow::either(self.distinct([after, untested].concat()))
    }

    fn case_clause(&mut self, clause: &ast::CaseClauseCommand, mut state: ShellState, stdin: Stdin) -> Flow {
        for word in [&clause.value].into_iter().chain(clause.cases.iter().flat_map(|case| &case.patterns)) {
            self.expander(&mut state).value(&word.value);
        }
        let (mut entering, mut after) = (vec![state.clone()], vec![state]);
        for case in &clause.cases {
            let left = case
                .cmd
                .as_ref()
                .map_or_else(Vec::new, |body| self.list(body, entering.clone(), rest_of(stdin)).states());
            if !matches!(case.post_action, ast::CaseItemPostAction::ExitCase) {
                entering.extend(left.iter().cloned());
            }
            after.extend(left);
        }
        Flow::either(self.distinct(after))
    }

    fn for_clause(&mut self, clause: &ast::ForClauseCommand, mut state: ShellState, stdin: Stdin) -> Flow {
        let values = match &clause.values {
            Some(words) => {
                words.iter().flat_map(|word| self.expander(&mut state).words(&word.value)).collect()
            }
            None => vec![Word::MANY],
        };
        let round = |this: &mut Self, value: &Word, mut states: Vec<ShellState>| {
            states.iter_mut().for_each(|state| state.assign(&clause.variable_name, value.clone(), this));
            this.list(&clause.body.list, states, rest_of(stdin)).states()
        };
        let (mut states, mut left_early) = (vec![state], Vec::new());
        if values.is_empty() {
            round(self, &Word::ANY, states.clone());
        }
        for (number, value) in values.iter().enumerate() {
            let first = self.recorder.starts.len();
            let (done, escaped) = self.catching_escapes(|this| match value {
                Word::Text(_) => round(this, value, states.clone()),
                Word::Dynamic { is_commit, .. } => {
                    let each = if *is_commit { Word::COMMIT } else { Word::ANY };
                    this.repeat(states.clone(), |this, states| round(this, &each, states)).ok
                }
                Word::Number | Word::Listed(_) => {
                    this.repeat(states.clone(), |this, states| round(this, value, states)).ok
                }
            });
            for start in &mut self.recorder.starts[first..] {
                start.round = start.round.map(|inner| inner.wrapping_mul(values.len()).wrapping_add(number));
            }
            left_early = self.distinct([left_early, escaped.clone()].concat());
            if !done.is_empty() || !escaped.is_empty() {
                states = self.distinct([done, escaped].concat());
            }
        }
        Flow::either(self.distinct([states, left_early].concat()))
    }

    /// Walks a loop until another round would show nothing new, forgetting whatever keeps changing.
    fn repeat(
        &mut self,
        mut states: Vec<ShellState>,
        mut round: impl FnMut(&mut Self, Vec<ShellState>) -> Vec<ShellState>,
    ) -> Flow {
        for rounds in 0..8 {
            let had_moved_head = self.recorder.changes.has_moved_head;
            let first = self.recorder.starts.len();
            let (done, escaped) = self.catching_escapes(|this| round(this, states.clone()));
            self.recorder.starts[first..].iter_mut().for_each(|start| start.round = None);
            let mut reached = self.distinct([states.clone(), done, escaped].concat());
            if rounds > 0 && reached != states {
                reached = self.merged(reached);
            }
            if reached == states && had_moved_head == self.recorder.changes.has_moved_head {
                return Flow::either(states);
            }
            states = reached;
        }
        self.unknown(limit::ROUNDS);
        Flow::either(states)
    }

    /// The escapes stay on record too, since `break 2` or `return` leaves more than this.
    pub(super) fn catching_escapes<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> (T, Vec<ShellState>) {
        let outer = mem::take(&mut self.escaped);
        let result = walk(self);
        let escaped = mem::take(&mut self.escaped);
        self.escaped = self.distinct([outer, escaped.clone()].concat());
        (result, escaped)
    }

    /// `[[ … ]]` is syntax and no action, but its words are expanded and some of them evaluated.
    pub(super) fn extended_test(&mut self, test: &Test, mut state: ShellState) -> Flow {
        use BinaryPredicate as Is;
        let mut open = vec![test];
        while let Some(test) = open.pop() {
            match test {
                Test::And(left, right) | Test::Or(left, right) => open.extend([&**right, &**left]),
                Test::Not(inner) | Test::Parenthesized(inner) => open.push(inner),
                Test::UnaryTest(predicate, word) => {
                    let word = self.expander(&mut state).value(&word.value);
                    if matches!(predicate, UnaryPredicate::ShellVariableIsSetAndAssigned)
                        && !word.text().is_some_and(is_name)
                    {
                        self.unknown("a variable's name is not plain");
                    }
                }
                Test::BinaryTest(predicate, left, right) => {
                    for word in [left, right] {
                        match predicate {
                            Is::ArithmeticEqualTo
                            | Is::ArithmeticNotEqualTo
                            | Is::ArithmeticLessThan
                            | Is::ArithmeticLessThanOrEqualTo
                            | Is::ArithmeticGreaterThan
                            | Is::ArithmeticGreaterThanOrEqualTo => {
                                let value = self.expander(&mut state).value(&word.value);
                                self.expander(&mut state)
                                    .evaluate(vec![Part::Quoted(value)], Assigns::InPassing);
                            }
                            Is::StringMatchesRegex | Is::StringContainsSubstring
                                if word.value.contains("<(") || word.value.contains(">(") =>
                            {
                                self.unknown("a pattern may hold a process substitution");
                            }
                            // A regular expression has brackets and bars that no other word may have.
                            Is::StringMatchesRegex | Is::StringContainsSubstring => {
                                drop(self.expander(&mut state).all_parts(&word.value, Context::Document))
                            }
                            _ => drop(self.expander(&mut state).value(&word.value)),
                        }
                    }
                }
            }
        }
        Flow::either(vec![state])
    }
}
