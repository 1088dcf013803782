//! The policies that apply to a call, and the one decision that they give together.

use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::{Action, Actions, Environment};

use crate::call::Facts;
use crate::decide::{covering, decide};
use crate::{
    Call, Decision, Effect, Lifetime, Match, Policy, Protected, Revision, Rule, RuleSpec, Source, protect,
};

pub fn project_file(env: &Environment) -> PathBuf {
    env.project().join(".askgate/policy.json")
}

#[derive(Debug)]
pub struct Layers {
    protected: Protected,
    /// With the rules and wrappers of a trusted project file after its own.
    user: Policy,
    /// That project file, and the index of its first rule.
    joined: Option<(Revision, usize)>,
    /// Each is judged on its own, and counts only where it is stricter.
    tightening: Vec<Policy>,
    pub notify: Vec<Vec<String>>,
}

/// A decision with all that led to it. The hook, `explain` and `show` print this one value.
#[derive(Debug)]
pub struct Explanation {
    pub decision: Decision,
    /// The file that decided.
    pub revision: Revision,
    pub actions: Actions,
}

/// What the rules say of one action.
#[derive(Debug)]
pub struct Finding<'j> {
    pub action: &'j Action,
    /// The strictest rule that applies, and how surely.
    pub rule: Option<(Effect, String, Match)>,
}

impl Layers {
    /// Adds the system's policy and the project's. `is_trusted` says whether the user trusts a project file with the given digest.
    pub fn with_other_layers(
        mut self,
        system: &Path,
        env: &Environment,
        is_trusted: impl FnOnce(&str) -> Result<bool>,
    ) -> Result<Self> {
        let read = |path: &Path| Source::read_if_present(path)?.as_ref().map(Policy::parse).transpose();
        if let Some(system) = read(system)? {
            self.notify.push(system.document.notify.clone());
            self.tightening.push(system);
        }
        match if env.fs.is_visible() { read(&project_file(env))? } else { None } {
            Some(project) if is_trusted(&project.revision.digest)? => {
                let user = &mut self.user.document;
                self.joined = Some((project.revision, user.rules.len()));
                user.rules.extend(project.document.rules);
                user.wrappers.extend(project.document.wrappers);
                user.require_schema |= project.document.require_schema;
            }
            untrusted => self.tightening.extend(untrusted),
        }
        Ok(self)
    }

    /// One policy and the built-in protection, with no other layer.
    pub fn new(user: Policy, protected: Protected) -> Self {
        let notify = vec![user.document.notify.clone()];
        Self { protected, user, joined: None, tightening: Vec::new(), notify }
    }

    pub fn revision(&self) -> &Revision {
        &self.user.revision
    }

    pub fn lifetime(&self) -> Lifetime {
        self.user.document.expires_after.unwrap_or(Lifetime::DEFAULT)
    }

    pub fn requires_schema(&self) -> bool {
        self.tightening.iter().chain([&self.user]).any(|layer| layer.document.require_schema)
    }

    pub fn judge(&self, call: &Call) -> Explanation {
        let user = &self.user.document;
        let mut actions = call.actions(&user.wrappers);
        call.look_up(
            &mut actions,
            user.rules.iter().chain(self.tightening.iter().flat_map(|layer| &layer.document.rules)),
        );
        let facts = Facts::of(call, &actions);
        let (mut decision, rule) = decide(&user.rules, user.default.unwrap_or(Effect::Ask), &facts);
        let mut revision = match &self.joined {
            Some((project, first)) if rule.is_some_and(|rule| rule >= *first) => project,
            _ => &self.user.revision,
        };

        let (built_in, _) = decide(&self.protected.rules(&call.env, &actions), Effect::Pass, &facts);
        let layers = self.tightening.iter().map(|Policy { revision, document }| {
            let own = (!document.wrappers.is_empty()).then(|| {
                let mut own = call.actions(&[&user.wrappers[..], &document.wrappers].concat());
                call.look_up(&mut own, document.rules.iter());
                own
            });
            let default = document.default.unwrap_or(Effect::Pass);
            (decide(&document.rules, default, &Facts::of(call, own.as_ref().unwrap_or(&actions))).0, revision)
        });
        for (tighter, its_revision) in layers.chain(
            [built_in].into_iter().chain(protect::without_home(&facts)).map(|own| (own, &self.user.revision)),
        ) {
            if tighter.effect >= Effect::Ask && tighter.effect > decision.effect {
                (decision, revision) = (tighter, its_revision);
            }
        }
        Explanation { decision, revision: revision.clone(), actions }
    }

    /// For each action, the rule that has the most to say about it.
    pub fn findings<'j>(&self, call: &Call, actions: &'j Actions) -> Vec<Finding<'j>> {
        let user = &self.user.document.rules;
        let (built_in, facts) = (self.protected.rules(&call.env, actions), &Facts::of(call, actions));
        let others = self.tightening.iter().flat_map(|layer| &layer.document.rules);
        let strict: Vec<&Rule> =
            user.iter().chain(others).chain(&built_in).filter(|rule| rule.effect != Effect::Allow).collect();
        let finding = |step: usize| {
            let caught = strict.iter().rev().map(|rule| (*rule, rule.catches_step(facts, step)));
            let caught =
                caught.filter(|(_, how)| *how != Match::No).max_by_key(|(rule, how)| (*how, rule.effect));
            let allowed = || {
                let whole = || user.iter().position(|rule| rule.allows_whole(facts));
                covering(user, facts, step).or_else(whole).map(|index| (&user[index], Match::Yes))
            };
            let rule = caught.or_else(allowed).map(|(rule, how)| (rule.effect, rule.id.clone(), how));
            Finding { action: &actions.steps[step].action, rule }
        };
        (0..actions.steps.len()).map(finding).collect()
    }

    /// These layers with more rules at the end of the user's.
    pub fn with_rules(mut self, rules: &[RuleSpec]) -> Result<Self, String> {
        for rule in rules {
            self.user.document.rules.push(rule.clone().try_into()?);
        }
        Ok(self)
    }

    pub fn has_rule(&self, id: &str) -> bool {
        self.user.document.rules.iter().any(|rule| rule.id == id)
    }
}
