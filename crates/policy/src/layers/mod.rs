//! The policies that apply to a call, and the one decision that they give together.

mod approvers;
mod findings;
mod grants;
mod hidden;
mod inputs;
mod openings;
mod pins;
mod placing;
mod reading;
mod showing;
mod stubs;

use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::{Actions, Environment, Folders};

use crate::decide::{Active, Facts, decide, sure_asks};
use crate::{
    Bounds, Call, Decision, Effect, Fallback, Lifetime, Placement, Policy, Protected, Revision, Rule,
    SandboxSpec, Source, UndoSettings, Walls, protect,
};
pub use approvers::Quorum;
pub use findings::{Finding, Hold, Objection};
pub use grants::{Grant, Kind};
pub use pins::Pin;
pub use placing::SANDBOXED;
pub use stubs::HeldCommand;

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
}

/// The system's policy, or a project's.
#[derive(Debug)]
struct Layer {
    policy: Policy,
    is_system: bool,
    /// Its rules and wrappers join the user's. If not, it is judged on its own, and counts only where it is stricter.
    is_trusted: bool,
    /// The folder that its `./` means, if that is above the project.
    root: Option<PathBuf>,
}

/// What the rules say of a call. A [`crate::Verdict`] also takes in grants, schemas and the host.
#[derive(Debug)]
pub struct Ruling {
    pub decision: Decision,
    /// The policy that decided.
    pub revision: Revision,
    pub actions: Actions,
    pub(crate) placement: Option<Placement>,
    /// The ask rules that surely apply, beside or including the one that decided.
    pub(crate) asking: Vec<Decision>,
}

impl Ruling {
    /// `None` unless a sandbox has a part in it.
    pub fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }
}

/// The circumstances under which rules are applied.
#[derive(Clone, Copy, Default)]
pub(crate) struct Setting<'s> {
    /// Rules that count as if the user's file had them.
    pub added: &'s [Rule],
    /// Within these, the doubts that they settle are gone, and the user's default has no say.
    pub walls: Option<&'s Walls>,
    /// See [`crate::HostFacts::is_attended`].
    pub is_attended: bool,
}

/// A program that hears of requests.
#[derive(Debug)]
pub struct Notifier<'p> {
    /// Empty if the policy names none.
    pub command: &'p [String],
    pub hears_end: bool,
}

impl Layers {
    /// One policy and the built-in protection, with no other layer.
    pub fn new(user: Policy, protected: Protected) -> Self {
        let mut layers = Self { protected, user, others: Vec::new() };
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
            policy.check_names_server()?;
            self.others.push(Layer { policy, is_system: true, is_trusted: false, root: None });
        }
        let folders: Vec<&Path> =
            if env.fs.is_visible() { project_folders(env).collect() } else { Vec::new() };
        let repository = folders.last().map(|root| PathBuf::from(env.resolve(root).real));
        for folder in folders {
            if let Some(policy) = read(&folder.join(PROJECT_FILE), repository.as_deref())? {
                let root = (folder != env.project()).then(|| folder.to_owned());
                self.others.push(Layer {
                    is_trusted: !env.folders.is_project_unsure && is_trusted(&policy.revision.digest)?,
                    policy,
                    is_system: false,
                    root,
                });
            }
        }
        self.protected.policies.extend(self.others.iter().flat_map(|layer| included_files(&layer.policy)));
        Ok(self)
    }

    pub fn user(&self) -> &Policy {
        &self.user
    }

    /// The policies that can only tighten the user's.
    pub fn untrusted(&self) -> impl Iterator<Item = &Policy> {
        self.others.iter().filter(|layer| !layer.is_trusted).map(|layer| &layer.policy)
    }

    /// The user's and then the system's. A project has none, since it is a program that gets run.
    pub fn notifiers(&self) -> impl Iterator<Item = Notifier<'_>> {
        let system = self.others.iter().filter(|layer| layer.is_system).map(|layer| &layer.policy);
        let documents = [&self.user].into_iter().chain(system).map(|policy| &policy.document);
        documents.map(|document| Notifier { command: &document.notify, hears_end: document.notify_end })
    }

    /// Whether a new request raises a desktop notification. The user's policy has the last word, and a project has none.
    pub fn notifies_desktop(&self) -> bool {
        let system = || self.others.iter().find(|layer| layer.is_system)?.policy.document.notify_desktop;
        self.user.document.notify_desktop.or_else(system).unwrap_or(true)
    }

    /// The user's settings for undo, with the system's over them. A project has no say.
    pub fn undo(&self) -> UndoSettings {
        let system = self.others.iter().find(|layer| layer.is_system);
        UndoSettings::of(&self.user, system.map(|layer| &layer.policy))
    }

    /// How long a request lives: as the most pressing of its rules says, or else as the user's policy does.
    pub fn lifetime(&self, call: &Call, actions: &Actions) -> Lifetime {
        let usual = self.user.document.expires_after.unwrap_or(Lifetime::DEFAULT);
        let mut policies = self.joined().chain(self.untrusted());
        let holds =
            if policies.any(Policy::has_lifetimes) { self.holds(call, actions, &[]) } else { Vec::new() };
        // Another layer can only tighten.
        let own =
            |objection: &Objection| objection.expires_after.filter(|own| objection.is_users || *own < usual);
        holds.iter().flat_map(|hold| &hold.objections).filter_map(own).min().unwrap_or(usual)
    }

    pub fn requires_schema(&self) -> bool {
        self.user.document.require_schema
            || self.others.iter().any(|layer| layer.policy.document.require_schema)
    }

    /// The sandbox that the user's policy asks for.
    pub fn sandbox(&self) -> Option<&SandboxSpec> {
        self.user.document.sandbox.as_ref()?.object()
    }

    /// Each policy's digest, and whether it is trusted. Layers that agree in these give the same verdicts.
    pub fn versions(&self) -> Vec<(&str, bool)> {
        let others =
            self.others.iter().map(|layer| (layer.policy.revision.digest.as_str(), layer.is_trusted));
        [(self.user.revision.digest.as_str(), true)].into_iter().chain(others).collect()
    }

    /// What a call would do, with the wrappers that the policies name.
    pub fn actions(&self, call: &Call) -> Actions {
        call.actions(&self.wrappers())
    }

    /// What the rules alone say of a call, for the tools that work on policies.
    pub fn ruling(&self, call: &Call) -> Ruling {
        self.ruling_with(call, self.actions(call), &[])
    }

    /// What the rules would say if the user's file had the `added` ones too.
    pub fn ruling_with(&self, call: &Call, actions: Actions, added: &[Rule]) -> Ruling {
        self.rule(call, actions, Setting { added, ..Setting::default() })
    }

    pub(crate) fn rule(&self, call: &Call, mut actions: Actions, setting: Setting) -> Ruling {
        let Setting { added, walls, is_attended } = setting;
        let from_packs = self.read_packs(call, &actions);
        let rules = self.joined_rules(&from_packs, added);
        call.look_up(&mut actions, &rules);

        let mut facts = Facts::of(call, &actions, &rules);
        facts.walls = walls;
        let default = || if walls.is_some() { Effect::Allow } else { self.default(is_attended) };
        let (mut decision, rule) = decide(&rules, default, &facts);
        let mut policy = rule.and_then(|rule| rules[rule].origin).map_or(&self.user, |(policy, _)| policy);
        let mut asking = rule.map(|first| sure_asks(&rules[first..], &facts)).unwrap_or_default();
        let built_in = self.protected.rules(&call.env, &actions);
        let own = [
            Some(decide(&built_in.each_ref().map(Active::built_in), || Effect::Pass, &facts).0),
            protect::without_home(&facts),
        ];
        let is_known = actions.steps.iter().all(|step| !step.action.is_unknown());
        let apart = self.others.iter().filter(|layer| !layer.is_trusted || layer.root.is_some());
        let apart =
            apart.map(|layer| (self.decide_apart(layer, call, &facts, &rules, is_attended), &layer.policy));
        for (tighter, its_policy) in apart.chain(own.into_iter().flatten().map(|own| (own, &self.user))) {
            asking.extend((is_known && tighter.effect == Effect::Ask).then(|| tighter.clone()));
            // Where a rule asks as well as the default, the rule is the reason to give.
            let rank = |decision: &Decision| (decision.effect, decision.rule_id.is_some());
            if tighter.effect >= Effect::Ask
                && (tighter.effect > decision.effect || is_known && rank(&tighter) > rank(&decision))
            {
                (decision, policy) = (tighter, its_policy);
            }
        }
        if call.env.folders.is_project_unsure && decision.effect == Effect::Ask && decision.rule_id.is_none()
        {
            let advice = "askgate did not see this session start, so it knows no project; restart or resume the session.";
            decision.advice.get_or_insert_with(|| advice.into());
        }
        Ruling { decision, revision: policy.revision.clone(), actions, placement: None, asking }
    }

    /// What a layer says by itself, with its own wrappers and its own root.
    fn decide_apart(
        &self,
        layer: &Layer,
        call: &Call,
        joined: &Facts,
        allows: &[Active],
        is_attended: bool,
    ) -> Decision {
        let stated = layer.policy.document.default.filter(|_| !layer.is_trusted);
        let default = || stated.unwrap_or(Fallback::Pass).effect(is_attended);
        self.look_apart(layer, call, joined, allows, |rules, facts| decide(rules, default, facts).0)
    }

    /// Gives `look` a layer's rules, and the call as that layer sees it.
    fn look_apart<T>(
        &self,
        layer: &Layer,
        call: &Call,
        joined: &Facts,
        allows: &[Active],
        look: impl FnOnce(&[Active], &Facts) -> T,
    ) -> T {
        let (policy, wrappers) = (&layer.policy, &self.wrappers()[..]);
        let has_own_wrappers = policy.document.wrappers.iter().any(|wrapper| !wrappers.contains(wrapper));
        let mut actions = if has_own_wrappers {
            call.actions(&[wrappers, &policy.document.wrappers].concat())
        } else {
            joined.actions.clone()
        };
        let from_packs = policy.read_packs(call, &actions);
        let rules = policy.active(&from_packs, &[]);
        call.look_up(&mut actions, &rules);
        let folders = layer
            .root
            .as_ref()
            .map(|root| Folders { project: call.env.resolve(root), ..call.env.folders.clone() });
        let mut facts = Facts::of(call, &actions, allows);
        facts.folders = folders.as_ref().unwrap_or(facts.folders);
        facts.walls = joined.walls;
        look(&rules, &facts)
    }

    /// The user's default.
    fn default(&self, is_attended: bool) -> Effect {
        self.user.document.default.unwrap_or(Fallback::Ask).effect(is_attended)
    }

    fn joined(&self) -> impl Iterator<Item = &Policy> {
        [&self.user]
            .into_iter()
            .chain(self.others.iter().filter(|layer| layer.is_trusted).map(|layer| &layer.policy))
    }

    fn wrappers(&self) -> Vec<String> {
        self.joined().flat_map(|policy| &policy.document.wrappers).cloned().collect()
    }

    fn read_packs(&self, call: &Call, actions: &Actions) -> Vec<Vec<(usize, Rule)>> {
        self.joined().map(|policy| policy.read_packs(call, actions)).collect()
    }

    fn joined_rules<'r>(
        &'r self,
        from_packs: &'r [Vec<(usize, Rule)>],
        added: &'r [Rule],
    ) -> Vec<Active<'r>> {
        let added = [added].into_iter().chain(std::iter::repeat(&[][..]));
        let policies = self.joined().zip(from_packs).zip(added);
        let mut lists = policies.map(|((policy, from_packs), added)| policy.active(from_packs, added));
        // The user's may be long, and is not copied.
        let mut rules = lists.next().unwrap_or_default();
        rules.extend(lists.flatten());
        rules
    }
}

fn included_files(policy: &Policy) -> impl Iterator<Item = PathBuf> {
    policy.files().skip(1).map(|source| source.name.as_str().into())
}
