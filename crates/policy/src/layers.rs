//! The policies that apply to a call, and the one decision that they give together.

use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::{Action, Actions, Environment, Folders};

use crate::decide::{Active, Facts, allowing, decide};
use crate::{
    Bounds, Call, Decision, Effect, Fallback, Lifetime, Match, Policy, Protected, Revision, Rule, RuleSpec,
    Source, protect,
};

pub(crate) const PROJECT_FILE: &str = ".askgate/policy.json";

/// The nearest policy of the project, or the place for one.
pub fn project_file(env: &Environment) -> PathBuf {
    let mut files = project_folders(env).map(|folder| folder.join(PROJECT_FILE));
    files.find(|file| env.fs.kind(file).is_some()).unwrap_or_else(|| env.project().join(PROJECT_FILE))
}

/// The project's folder and those above it in its repository, since a session can start anywhere in that.
fn project_folders(env: &Environment) -> impl Iterator<Item = &Path> {
    let root = env.fs.work_tree(env.project());
    env.project().ancestors().take_while(move |folder| {
        root.as_ref().map_or(*folder == env.project(), |root| folder.starts_with(root))
    })
}

#[derive(Debug)]
pub struct Layers {
    protected: Protected,
    user: Policy,
    others: Vec<Layer>,
    pub notify: Vec<Vec<String>>,
    /// Says whether a person is at a client that judges for itself. Finding out reads files, so it is asked last.
    pub host_decides: fn(&Environment) -> bool,
}

/// The system's policy, or a project's.
#[derive(Debug)]
struct Layer {
    policy: Policy,
    /// Its rules and wrappers join the user's. If not, it is judged on its own, and counts only where it is stricter.
    is_trusted: bool,
    /// The folder that its `./` means, if that is above the project.
    root: Option<PathBuf>,
}

/// A decision with all that led to it. The hook, `explain` and `show` print this one value.
#[derive(Debug)]
pub struct Explanation {
    pub decision: Decision,
    /// The policy that decided.
    pub revision: Revision,
    pub actions: Actions,
}

/// What the rules say of one action.
#[derive(Debug)]
pub struct Finding<'j> {
    pub action: &'j Action,
    /// The strictest rule that applies, and how surely.
    pub rule: Option<(Effect, String, Match)>,
    pub origin: Option<String>,
}

impl Layers {
    /// One policy and the built-in protection, with no other layer.
    pub fn new(user: Policy, protected: Protected) -> Self {
        let mut layers = Self {
            protected,
            notify: vec![user.document.notify.clone()],
            user,
            others: Vec::new(),
            host_decides: |_| false,
        };
        layers.protected.policies.extend(included_files(&layers.user));
        layers
    }

    /// Adds the system's policy and the project's. `is_trusted` says whether the user trusts one with this digest.
    pub fn with_other_layers(
        mut self,
        system: &Path,
        env: &Environment,
        is_trusted: impl Fn(&str) -> Result<bool>,
    ) -> Result<Self> {
        let read = |path: &Path, within| {
            Source::read_if_present(path)?
                .map(|source| Policy::load(source, Bounds { home: env.home(), within }))
                .transpose()
        };
        if let Some(policy) = read(system, None)? {
            self.notify.push(policy.document.notify.clone());
            self.others.push(Layer { policy, is_trusted: false, root: None });
        }
        let folders: Vec<&Path> =
            if env.fs.is_visible() { project_folders(env).collect() } else { Vec::new() };
        let repository = folders.last().map(|root| PathBuf::from(env.resolve(root).real));
        for folder in folders {
            if let Some(policy) = read(&folder.join(PROJECT_FILE), repository.as_deref())? {
                let root = (folder != env.project()).then(|| folder.to_owned());
                self.others.push(Layer { is_trusted: is_trusted(&policy.revision.digest)?, policy, root });
            }
        }
        self.protected.policies.extend(self.others.iter().flat_map(|layer| included_files(&layer.policy)));
        Ok(self)
    }

    /// These layers with more rules at the end of the user's.
    pub fn with_rules(mut self, rules: &[RuleSpec]) -> Result<Self, String> {
        for rule in rules {
            self.user.add(rule.clone().try_into()?);
        }
        Ok(self)
    }

    pub fn user(&self) -> &Policy {
        &self.user
    }

    /// The policies that can only tighten the user's.
    pub fn untrusted(&self) -> impl Iterator<Item = &Policy> {
        self.others.iter().filter(|layer| !layer.is_trusted).map(|layer| &layer.policy)
    }

    pub fn lifetime(&self) -> Lifetime {
        self.user.document.expires_after.unwrap_or(Lifetime::DEFAULT)
    }

    pub fn requires_schema(&self) -> bool {
        self.user.document.require_schema
            || self.others.iter().any(|layer| layer.policy.document.require_schema)
    }

    pub fn judge(&self, call: &Call) -> Explanation {
        let wrappers: Vec<String> =
            self.joined().flat_map(|policy| &policy.document.wrappers).cloned().collect();
        let mut actions = call.actions(&wrappers);
        let from_packs = self.read_packs(call, &actions);
        let rules = self.joined_rules(&from_packs);
        call.look_up(&mut actions, &rules);

        let facts = Facts::of(call, &actions, &rules);
        let (mut decision, rule) = decide(&rules, || self.default(&self.user, Fallback::Ask, call), &facts);
        let mut policy = rule.and_then(|rule| rules[rule].origin).map_or(&self.user, |(policy, _)| policy);
        let built_in = self.protected.rules(&call.env, &actions);
        let own = [
            Some(decide(&built_in.each_ref().map(Active::built_in), || Effect::Pass, &facts).0),
            protect::without_home(&facts),
        ];
        let apart = self.others.iter().filter(|layer| !layer.is_trusted || layer.root.is_some());
        let apart =
            apart.map(|layer| (self.judge_apart(layer, call, &wrappers, &actions, &rules), &layer.policy));
        for (tighter, its_policy) in apart.chain(own.into_iter().flatten().map(|own| (own, &self.user))) {
            if tighter.effect >= Effect::Ask && tighter.effect > decision.effect {
                (decision, policy) = (tighter, its_policy);
            }
        }
        Explanation { decision, revision: policy.revision.clone(), actions }
    }

    /// For each action, the rule that has the most to say about it.
    pub fn findings<'j>(&self, call: &Call, actions: &'j Actions) -> Vec<Finding<'j>> {
        let (from_packs, built_in) =
            (self.read_packs(call, actions), self.protected.rules(&call.env, actions));
        let others: Vec<_> =
            self.untrusted().map(|policy| (policy, policy.read_packs(&call.tool, actions))).collect();
        let (rules, others) = (
            self.joined_rules(&from_packs),
            others.iter().flat_map(|(policy, from_packs)| policy.active(from_packs)),
        );
        let others: Vec<Active> = others.chain(built_in.iter().map(Active::built_in)).collect();
        let facts = &Facts::of(call, actions, &rules);
        let finding = |step: usize| {
            let strict =
                rules.iter().chain(&others).rev().filter(|active| active.rule.effect != Effect::Allow);
            let caught = strict
                .map(|active| (active, active.catches_step(facts, step)))
                .filter(|(_, how)| *how != Match::No);
            let allowed = || {
                let whole = || rules.iter().position(|active| active.rule.allows_whole(facts));
                allowing(&rules, facts, step).or_else(whole).map(|index| (&rules[index], Match::Yes))
            };
            let found = caught.max_by_key(|(active, how)| (*how, active.rule.effect)).or_else(allowed);
            let rule = found.map(|(Active { rule, .. }, how)| (rule.effect, rule.id.clone(), how));
            Finding {
                action: &actions.steps[step].action,
                rule,
                origin: found.and_then(|(active, _)| active.origin_name()),
            }
        };
        (0..actions.steps.len()).map(finding).collect()
    }

    /// What a layer says by itself, with its own wrappers and its own root.
    fn judge_apart(
        &self,
        layer: &Layer,
        call: &Call,
        wrappers: &[String],
        actions: &Actions,
        allows: &[Active],
    ) -> Decision {
        let policy = &layer.policy;
        let has_own_wrappers = policy.document.wrappers.iter().any(|wrapper| !wrappers.contains(wrapper));
        let mut actions = if has_own_wrappers {
            call.actions(&[wrappers, &policy.document.wrappers].concat())
        } else {
            actions.clone()
        };
        let from_packs = policy.read_packs(&call.tool, &actions);
        let rules = policy.active(&from_packs);
        call.look_up(&mut actions, &rules);
        let folders = layer
            .root
            .as_ref()
            .map(|root| Folders { project: call.env.resolve(root), ..call.env.folders.clone() });
        let mut facts = Facts::of(call, &actions, allows);
        facts.folders = folders.as_ref().unwrap_or(facts.folders);
        decide(
            &rules,
            || if layer.is_trusted { Effect::Pass } else { self.default(policy, Fallback::Pass, call) },
            &facts,
        )
        .0
    }

    fn default(&self, policy: &Policy, if_absent: Fallback, call: &Call) -> Effect {
        policy.document.default.unwrap_or(if_absent).effect(|| (self.host_decides)(&call.env))
    }

    fn joined(&self) -> impl Iterator<Item = &Policy> {
        [&self.user]
            .into_iter()
            .chain(self.others.iter().filter(|layer| layer.is_trusted).map(|layer| &layer.policy))
    }

    fn read_packs(&self, call: &Call, actions: &Actions) -> Vec<Vec<(usize, Rule)>> {
        self.joined().map(|policy| policy.read_packs(&call.tool, actions)).collect()
    }

    fn joined_rules<'r>(&'r self, from_packs: &'r [Vec<(usize, Rule)>]) -> Vec<Active<'r>> {
        self.joined().zip(from_packs).flat_map(|(policy, from_packs)| policy.active(from_packs)).collect()
    }
}

fn included_files(policy: &Policy) -> impl Iterator<Item = PathBuf> {
    policy.files().skip(1).map(|source| source.name.as_str().into())
}
