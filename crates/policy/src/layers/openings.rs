//! What the rules and the model want the sandbox to open for a call.

use askgate_analysis::{Actions, Operation};

use super::{Layers, Ruling};
use crate::decide::Facts;
use crate::sandbox::is_plain;
use crate::{Call, Effect, Opening, Openings, Rule};

pub(super) struct Wanted {
    pub all: Openings,
    /// Those among them that no person need approve.
    pub preapproved: Openings,
}

impl Layers {
    /// What the model asks for in the command's first line. The error is for the model.
    pub fn requested_openings(call: &Call) -> Result<Openings, String> {
        match call.operations().first() {
            Some(Operation::Shell(command)) => Opening::requested_in(command),
            _ => Ok(Openings::new()),
        }
    }

    /// The programs that a rule must cover to give the call its secrets, or to let the call out. The others do just
    /// what their arguments say.
    pub fn programs_needing_a_rule(actions: &Actions) -> impl Iterator<Item = usize> {
        let is_one = |step: &usize| {
            actions.steps[*step].nested.is_none() && actions.run(*step).is_some_and(|run| !is_plain(run))
        };
        (0..actions.steps.len()).filter(is_one)
    }

    /// `added` are the rules beside the user's that `judged` came from.
    pub(super) fn wanted(&self, call: &Call, judged: &Ruling, added: &[Rule], requested: Openings) -> Wanted {
        let own = self.joined().flat_map(|policy| policy.active(&[], &[])).map(|active| active.rule);
        let mut rules: Vec<&Rule> =
            own.chain(added).filter(|rule| !rule.extras().openings.is_empty()).collect();
        let (actions, facts) = (&judged.actions, Facts::of(call, &judged.actions, &[]));
        let in_line = || (0..actions.steps.len()).filter(|step| actions.steps[*step].nested.is_none());
        rules.retain(|rule| rule.matches_whole(&facts) || in_line().any(|step| rule.covers(&facts, step)));

        let is_given = |opening: &&Opening| {
            let giving = || rules.iter().filter(|rule| rule.extras().openings.contains(opening));
            let is_covered = |step: usize| {
                let mut with_wrappers = std::iter::successors(Some(step), |step| actions.steps[*step].parent);
                with_wrappers
                    .any(|step| giving().any(|rule| rule.allows_whole(&facts) || rule.covers(&facts, step)))
            };
            opening.lasts()
                || judged.decision.effect == Effect::Allow
                    && Self::programs_needing_a_rule(actions).all(is_covered)
        };
        let by_rules = || rules.iter().flat_map(|rule| &rule.extras().openings);
        Wanted {
            preapproved: by_rules().filter(is_given).cloned().collect(),
            all: by_rules().cloned().chain(requested).collect(),
        }
    }
}
