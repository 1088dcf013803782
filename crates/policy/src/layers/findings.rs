//! What the rules say of each action of a call, for those who explain a decision or want to change it.

use std::{fmt, ptr};

use askgate_analysis::{Action, Actions, FilePath};
use askgate_common::text::counted;

use super::Layers;
use crate::decide::{Active, Facts, allowing, needing_allow};
use crate::{Call, Content, Effect, Fallback, Lifetime, Match, Rule};

/// What the rules say of one action.
#[derive(Debug)]
pub struct Finding<'j> {
    pub action: &'j Action,
    /// The strictest rule that applies, and how surely.
    pub rule: Option<(Effect, String, Match)>,
    pub origin: Option<String>,
    /// The files below the action's folder for whose sake the rule holds it.
    caught: Vec<FilePath>,
}

impl Finding<'_> {
    /// The files that a search or the like is held for, as in `read /shop/.env and 2 more such files`.
    pub fn cause(&self) -> Option<String> {
        let (Action::File(file), [first, others @ ..]) = (self.action, self.caught.as_slice()) else {
            return None;
        };
        let (access, first) = (file.access, first.written());
        Some(match others.len() {
            0 => format!("{access} {first}"),
            more => format!("{access} {first} and {}", counted(more, "more such file")),
        })
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.action)?;
        self.cause().map_or(Ok(()), |cause| write!(f, ", which would {cause}"))
    }
}

/// A part of a call that keeps it from being allowed.
#[derive(Debug, PartialEq)]
pub struct Hold {
    /// `None` for a call whose actions need no allow, and which is judged by its tool and input.
    pub step: Option<usize>,
    /// Empty if all that it lacks is an allow.
    pub objections: Vec<Objection>,
}

/// A deny or ask rule that applies, or may.
#[derive(Clone, Debug, PartialEq)]
pub struct Objection {
    pub rule_id: String,
    pub effect: Effect,
    pub is_sure: bool,
    pub reason_code: Option<String>,
    pub expires_after: Option<Lifetime>,
    /// It is in the user's policy or in what that includes, and not built in or from another layer.
    pub is_users: bool,
    pub is_from_pack: bool,
}

impl Layers {
    /// For each action, the rule that has the most to say about it.
    pub fn findings<'j>(&self, call: &Call, actions: &'j Actions) -> Vec<Finding<'j>> {
        self.examine(call, actions, &[], |facts, rules, strict| {
            let finding = |step: usize| {
                let caught = strict.iter().rev().map(|active| (*active, active.catches_step(facts, step)));
                let caught = caught.filter(|(_, how)| *how != Match::No);
                let allowed = || {
                    let whole = || rules.iter().position(|active| active.rule.allows_whole(facts));
                    allowing(rules, facts, step).or_else(whole).map(|index| (&rules[index], Match::Yes))
                };
                let found = caught.max_by_key(|(active, how)| (*how, active.rule.effect)).or_else(allowed);
                Finding {
                    action: &actions.steps[step].action,
                    rule: found.map(|(Active { rule, .. }, how)| (rule.effect, rule.id.clone(), how)),
                    origin: found.and_then(|(active, _)| active.origin_name()),
                    caught: found
                        .map(|(active, _)| active.rule.caught_below(facts, step))
                        .unwrap_or_default(),
                }
            };
            (0..actions.steps.len()).map(finding).collect()
        })
    }

    /// All that would keep the call from being allowed if the user's file had these rules too.
    pub fn holds(&self, call: &Call, actions: &Actions, added: &[Rule]) -> Vec<Hold> {
        self.examine(call, actions, added, |facts, rules, strict| {
            let is_allowed_whole = self.user.document.default == Some(Fallback::Allow)
                || rules.iter().any(|active| active.rule.allows_whole(facts));
            let needed: Vec<usize> = needing_allow(facts, None).collect();
            let on_call: Vec<(&Active, Match)> = (strict.iter().filter(|active| !active.rule.has_subject()))
                .map(|active| (*active, active.catches(facts)))
                .collect();
            let hold = |step: Option<usize>| {
                let is_needed = step.is_none_or(|step| needed.binary_search(&step).is_ok());
                // A rule on the whole call is lifted action by action.
                let on_call = on_call.iter().copied().filter(|(active, _)| {
                    is_needed && step.is_none_or(|step| !active.is_overridden(facts, step))
                });
                let on_step =
                    strict.iter().filter_map(|active| Some((*active, active.catches_step(facts, step?))));
                let objections: Vec<Objection> =
                    on_call.chain(on_step).filter_map(|(active, how)| self.objection(active, how)).collect();
                let lacks_allow = is_needed
                    && !is_allowed_whole
                    && step.is_none_or(|step| allowing(rules, facts, step).is_none());
                (lacks_allow || !objections.is_empty()).then_some(Hold { step, objections })
            };
            (0..actions.steps.len())
                .map(Some)
                .chain(needed.is_empty().then_some(None))
                .filter_map(hold)
                .collect()
        })
    }

    fn objection(&self, Active { rule, origin, .. }: &Active, how: Match) -> Option<Objection> {
        (how != Match::No).then(|| Objection {
            rule_id: rule.id.clone(),
            effect: rule.effect,
            is_sure: how == Match::Yes,
            reason_code: rule.extras().reason_code.clone(),
            expires_after: rule.extras().expires_after,
            is_users: origin.is_some_and(|(policy, _)| ptr::eq(policy, &self.user)),
            is_from_pack: matches!(origin, Some((_, Content::Pack(_)))),
        })
    }

    /// Gives `look` the rules that can allow the call, and the denies and asks of every layer.
    fn examine<T>(
        &self,
        call: &Call,
        actions: &Actions,
        added: &[Rule],
        look: impl FnOnce(&Facts, &[Active], &[&Active]) -> T,
    ) -> T {
        let (from_packs, built_in) =
            (self.read_packs(call, actions), self.protected.rules(&call.env, actions));
        let others: Vec<_> =
            self.untrusted().map(|policy| (policy, policy.read_packs(call, actions))).collect();
        let others = others.iter().flat_map(|(policy, from_packs)| policy.active(from_packs, &[]));
        let others: Vec<Active> = others.chain(built_in.iter().map(Active::built_in)).collect();
        let rules = self.joined_rules(&from_packs, added);
        let strict: Vec<&Active> =
            rules.iter().chain(&others).filter(|active| active.rule.effect != Effect::Allow).collect();
        look(&Facts::of(call, actions, &rules), &rules, &strict)
    }
}
