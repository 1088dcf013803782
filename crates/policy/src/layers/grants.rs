//! Allow rules that a person gave for a while, and what they do to a call that would be held.

use askgate_analysis::Environment;
use serde::{Deserialize, Serialize};

use super::{Layers, Pin, Ruling, Setting};
use crate::decide::Facts;
use crate::{Call, Decision, Effect, HostFacts, Rule, RuleSpec};

#[derive(Clone, Debug)]
pub struct Grant {
    pub id: String,
    pub kinds: Vec<Kind>,
}

/// A kind of action, as a person would say it and as a rule does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    pub words: String,
    pub rule: RuleSpec,
    /// If there are any, a grant of this kind covers a program only while its files are as these say.
    pub pins: Vec<Pin>,
}

impl Kind {
    /// Its words as a grant means them. A rule in a file has no pins.
    pub fn while_pinned(&self) -> String {
        match self.pins.iter().find(|pin| !pin.is_binary()) {
            Some(pin) if pin.is_head() => format!("{}, while this branch is checked out", self.words),
            Some(pin) => {
                format!("{}, until {} changes", self.words, pin.file_name())
            }
            None => self.words.clone(),
        }
    }

    /// Its rule, unless that would cover a program whose files are not as they were.
    fn rule_for(&self, facts: &Facts, env: &Environment) -> Option<Rule> {
        let (rule, actions) = (Rule::try_from(self.rule.clone()).ok()?, facts.actions);
        let is_pinned = |step: usize| {
            Pin::all(actions, step, env)
                .is_some_and(|pins| !pins.is_empty() && pins.iter().all(|pin| self.pins.contains(pin)))
        };
        let is_covered = |step: usize| actions.run(step).is_some() && rule.covers(facts, step);
        // A wrapper's pins take in those of what it runs.
        let mut outermost = (0..actions.steps.len())
            .filter(|step| is_covered(*step) && !actions.steps[*step].parent.is_some_and(is_covered));
        (self.pins.is_empty() || outermost.all(is_pinned)).then_some(rule)
    }
}

impl Layers {
    /// What becomes of a ruling under these grants and in the host's sandbox. Neither lifts a deny, and no grant
    /// covers a call that sets the client's own flag to leave.
    pub(crate) fn apply_grants_and_sandbox(
        &self,
        grants: &[Grant],
        call: &Call,
        judged: Ruling,
        host: &HostFacts,
    ) -> Ruling {
        if grants.is_empty() || judged.decision.effect == Effect::Deny || call.asks_to_leave() {
            return self.place(call, judged, &[], host);
        }
        let facts = Facts::of(call, &judged.actions, &[]);
        let lifts = |rule: &Rule, step: Option<usize>| {
            step.map_or_else(|| rule.allows_whole(&facts), |step| rule.lifts(&facts, step))
        };
        let bears = |rule: &Rule| rule.matches_whole(&facts) || rule.bears_on(call, &judged.actions);
        let kinds = grants.iter().flat_map(|grant| grant.kinds.iter().map(move |kind| (&grant.id, kind)));
        let (ids, rules): (Vec<&String>, Vec<Rule>) = kinds
            .filter_map(|(id, kind)| Some((id, kind.rule_for(&facts, &call.env).filter(bears)?)))
            .unzip();
        // An allowed call needs a grant only to open the sandbox.
        if rules.is_empty() || judged.decision.effect == Effect::Allow {
            return self.place(call, judged, &rules, host);
        }
        let holds = self.holds(call, &judged.actions, &[]);
        let needed = rules.iter().position(|rule| holds.iter().any(|hold| lifts(rule, hold.step)));
        let id = ids[needed.unwrap_or(0)];

        let mut granted = self.rule(
            call,
            judged.actions.clone(),
            Setting { added: &rules, walls: None, is_attended: host.is_attended },
        );
        if granted.decision.effect == Effect::Allow {
            granted.decision =
                Decision { rule_id: Some(id.clone()), ..Decision::because(Effect::Allow, "granted") };
        }
        self.place(call, granted, &rules, host)
    }
}
