//! The decision: a pure function of rules, a call and its facts.actions.

use askgate_common::text_enum;

use crate::call::Facts;
use crate::rule::Rule;

text_enum! {
    /// From the loosest to the strictest.
    pub enum Effect {
        Allow = "allow",
        /// No opinion: the host's own rules decide.
        Pass = "pass",
        Ask = "ask",
        Deny = "deny",
    }
}

text_enum! {
    /// Whether a rule applies. In this order, `min` is "and" and `max` is "or".
    pub enum Match {
        No = "no",
        Maybe = "maybe",
        Yes = "yes",
    }
}

impl Match {
    pub fn any(matches: impl IntoIterator<Item = Self>) -> Self {
        matches.into_iter().max().unwrap_or(Self::No)
    }

    pub fn all(matches: impl IntoIterator<Item = Self>) -> Self {
        matches.into_iter().min().unwrap_or(Self::Yes)
    }

    pub fn negated(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }
}

impl From<bool> for Match {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// How to match a thing that has several readings, such as a path with symlinks on its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MatchMode {
    /// For deny and ask: any reading will do.
    Broad,
    /// For allow: it must be the true one.
    Strict,
}

impl MatchMode {
    /// Under a negation, the other mode is what keeps a rule safe.
    pub fn negated(self) -> Self {
        if self == Self::Broad { Self::Strict } else { Self::Broad }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub effect: Effect,
    pub rule_id: Option<String>,
    pub reason_code: Option<String>,
    /// For the model, should the call be denied.
    pub advice: Option<String>,
}

impl Decision {
    /// A decision that no rule made.
    pub fn because(effect: Effect, reason_code: &str) -> Self {
        Self { effect, rule_id: None, reason_code: Some(reason_code.to_owned()), advice: None }
    }
}

/// A decision, and the index of the rule that made it.
pub(crate) fn decide(rules: &[Rule], default: Effect, facts: &Facts) -> (Decision, Option<usize>) {
    let rules_that = |effect| rules.iter().enumerate().filter(move |(_, rule)| rule.effect == effect);
    let by = |index: usize, effect| (rules[index].decision(effect), Some(index));

    let mut doubt = None;
    for effect in [Effect::Deny, Effect::Ask] {
        for (index, rule) in rules_that(effect) {
            match rule.catches(facts) {
                Match::Yes => return by(index, effect),
                Match::Maybe => doubt = doubt.or(Some(index)),
                Match::No => {}
            }
        }
    }

    let outcome = match first_allow(rules, facts) {
        Some(index) => by(index, Effect::Allow),
        None => (Decision::because(default, "default"), None),
    };
    let outcome = match doubt {
        Some(index) if outcome.0.effect < Effect::Ask => by(index, Effect::Ask),
        _ => outcome,
    };
    match facts.actions.limit {
        // Any rule may match what was not followed, and none is to blame for that.
        Some(limit) if outcome.0.effect >= Effect::Ask => {
            let advice = Some(format!("A limit of askgate's was reached: {limit}."));
            (Decision { advice, ..Decision::because(outcome.0.effect, "limit_reached") }, None)
        }
        _ => outcome,
    }
}

/// The first of the allow rules that let the call through, if they do.
fn first_allow(rules: &[Rule], facts: &Facts) -> Option<usize> {
    let whole = rules.iter().position(|rule| rule.allows_whole(facts));
    let mut needed = (0..facts.actions.steps.len())
        .filter(|step| facts.actions.steps[*step].action.needs_allow())
        .peekable();
    let by_actions = needed
        .peek()
        .is_some()
        .then(|| needed.try_fold(usize::MAX, |first, step| Some(first.min(covering(rules, facts, step)?))));
    whole.into_iter().chain(by_actions.flatten()).min()
}

/// The first allow rule that covers one action.
pub(crate) fn covering(rules: &[Rule], facts: &Facts, step: usize) -> Option<usize> {
    rules.iter().position(|rule| rule.covers(facts, step))
}
