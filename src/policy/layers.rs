//! The policies that apply to a call, and the one judgement that they give together.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::decide::{Decision, Effect, Match, covering, decide};
use super::rule::Rule;
use super::{Policy, Source, protect};
use crate::actions::{self, Action, Actions, Disk, Scene};
use crate::call::Call;
use crate::files::Files;
use crate::time::Lifetime;

/// Which policy file, at which revision.
#[derive(Clone, Debug)]
pub(crate) struct Stamp {
    pub name: String,
    pub version: u32,
    pub digest: String,
}

pub(crate) fn project_file(scene: &Scene) -> PathBuf {
    Path::new(scene.project.written()).join(".askgate/policy.json")
}

#[derive(Debug)]
pub(crate) struct Layers {
    files: Files,
    /// With the rules and wrappers of a trusted project file after its own.
    user: Policy,
    /// That project file, and the index of its first rule.
    joined: Option<(Stamp, usize)>,
    /// Each is judged on its own, and counts only where it is stricter.
    tightening: Vec<Policy>,
    pub notify: Vec<Vec<String>>,
}

/// A decision with all that led to it. The hook, `explain` and `show` print this one value.
#[derive(Debug)]
pub(crate) struct Judgement {
    pub decision: Decision,
    /// The file that decided.
    pub stamp: Stamp,
    pub actions: Actions,
}

/// What the rules say of one action.
#[derive(Debug)]
pub(crate) struct Finding<'j> {
    pub action: &'j Action,
    /// The strictest rule that applies, and how surely.
    pub rule: Option<(Effect, String, Match)>,
}

impl Layers {
    /// `is_trusted` says whether the user trusts a project file with the given digest.
    pub fn load(files: &Files, scene: &Scene, is_trusted: impl FnOnce(&str) -> Result<bool>) -> Result<Self> {
        let read = |path: &Path| Source::read_if_present(path)?.as_ref().map(Policy::parse).transpose();
        let mut layers = Self::alone(Policy::parse(&Source::of_user(files)?)?, files);
        if let Some(system) = read(&files.system_policy)? {
            layers.notify.push(system.document.notify.clone());
            layers.tightening.push(system);
        }
        match if scene.disk == Disk::Local { read(&project_file(scene))? } else { None } {
            Some(project) if is_trusted(&project.stamp.digest)? => {
                let user = &mut layers.user.document;
                layers.joined = Some((project.stamp, user.rules.len()));
                user.rules.extend(project.document.rules);
                user.wrappers.extend(project.document.wrappers);
            }
            untrusted => layers.tightening.extend(untrusted),
        }
        Ok(layers)
    }

    /// One policy and the built-in protection, with no other layer.
    pub fn alone(user: Policy, files: &Files) -> Self {
        let notify = vec![user.document.notify.clone()];
        Self { files: files.clone(), user, joined: None, tightening: Vec::new(), notify }
    }

    pub fn stamp(&self) -> &Stamp {
        &self.user.stamp
    }

    pub fn lifetime(&self) -> Lifetime {
        self.user.document.expires_after.unwrap_or(Lifetime::DEFAULT)
    }

    pub fn requires_schema(&self) -> bool {
        self.user.document.require_schema
    }

    pub fn judge(&self, call: &Call) -> Judgement {
        let user = &self.user.document;
        let actions = actions::of(call, &user.wrappers);
        let (mut decision, rule) = decide(&user.rules, user.default.unwrap_or(Effect::Ask), call, &actions);
        let mut stamp = match &self.joined {
            Some((project, first)) if rule.is_some_and(|rule| rule >= *first) => project,
            _ => &self.user.stamp,
        };

        let (built_in, _) =
            decide(&protect::rules(&self.files, &call.scene, &actions), Effect::Pass, call, &actions);
        let layers = self.tightening.iter().map(|Policy { stamp, document }| {
            let own = (!document.wrappers.is_empty())
                .then(|| actions::of(call, &[&user.wrappers[..], &document.wrappers].concat()));
            let default = document.default.unwrap_or(Effect::Pass);
            (decide(&document.rules, default, call, own.as_ref().unwrap_or(&actions)).0, stamp)
        });
        for (tighter, its_stamp) in layers.chain([(built_in, &self.user.stamp)]) {
            if tighter.effect >= Effect::Ask && tighter.effect > decision.effect {
                (decision, stamp) = (tighter, its_stamp);
            }
        }
        Judgement { decision, stamp: stamp.clone(), actions }
    }

    /// For each action, the rule that has the most to say about it.
    pub fn findings<'j>(&self, call: &Call, actions: &'j Actions) -> Vec<Finding<'j>> {
        let user = &self.user.document.rules;
        let built_in = protect::rules(&self.files, &call.scene, actions);
        let others = self.tightening.iter().flat_map(|layer| &layer.document.rules);
        let strict: Vec<&Rule> =
            user.iter().chain(others).chain(&built_in).filter(|rule| rule.effect != Effect::Allow).collect();
        let finding = |step: usize| {
            let caught = strict.iter().rev().map(|rule| (*rule, rule.catches_step(call, actions, step)));
            let caught =
                caught.filter(|(_, how)| *how != Match::No).max_by_key(|(rule, how)| (*how, rule.effect));
            let allowed = || {
                let whole = || user.iter().position(|rule| rule.allows_whole(call, actions));
                covering(user, call, actions, step).or_else(whole).map(|index| (&user[index], Match::Yes))
            };
            let rule = caught.or_else(allowed).map(|(rule, how)| (rule.effect, rule.id.clone(), how));
            Finding { action: &actions.steps[step].action, rule }
        };
        (0..actions.steps.len()).map(finding).collect()
    }

    /// These layers with more rules at the end of the user's.
    pub(super) fn with_rules(mut self, rules: Vec<Rule>) -> Self {
        self.user.document.rules.extend(rules);
        self
    }

    pub(super) fn has_rule(&self, id: &str) -> bool {
        self.user.document.rules.iter().any(|rule| rule.id == id)
    }
}
