//! The decision: a pure function of rules, a call and its actions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use askgate_analysis::{Actions, FilePath, Folders, LONGEST_PATH, Nested, Step};
use askgate_common::text_enum;

use crate::shipping::reaches_out;
use crate::{Call, Content, Input, Policy, Rule, Tool, Walls};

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
    /// The file or pack that the rule is in.
    pub origin: Option<String>,
    pub reason_code: Option<String>,
    /// For the model, should the call be denied.
    pub advice: Option<String>,
}

impl Decision {
    /// A decision that no rule made.
    pub fn because(effect: Effect, reason_code: &str) -> Self {
        Self { effect, rule_id: None, origin: None, reason_code: Some(reason_code.to_owned()), advice: None }
    }
}

/// A rule that is in force.
pub(crate) struct Active<'r> {
    pub rule: &'r Rule,
    /// Its policy and its part of that; `None` for a built-in rule.
    pub origin: Option<(&'r Policy, &'r Content)>,
    /// The allows that override it.
    pub exceptions: Vec<&'r Rule>,
}

/// All that rules may know of a call. It has no way to the disk, which keeps deciding pure.
pub(crate) struct Facts<'c> {
    pub uses: Vec<ToolUse<'c>>,
    pub folders: &'c Folders,
    pub actions: &'c Actions,
    /// Set if the call is judged as it would run within them.
    pub walls: Option<&'c Walls>,
    /// For each step, whether a doubt about it is no reason to ask: it is in a script, and the script is not allowed
    /// for what its text shows. No doubt is excused once a limit is reached, since a script can be padded to get there.
    is_excused: Vec<bool>,
    /// Answers that take long to find, by the rule that asked and the step that it asked about.
    answers: RefCell<BTreeMap<(CacheKey, usize), bool>>,
}

/// Identifies a rule's cached answers. An address could not, since a later rule may be built in the same place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CacheKey(u64);

impl CacheKey {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

pub(crate) struct ToolUse<'c> {
    pub tool: &'c Tool,
    pub input: &'c Input,
    /// The tool's path field, resolved.
    pub path: Option<FilePath>,
}

impl<'c> Facts<'c> {
    /// `allows` are the rules that could allow the call.
    pub fn of(call @ Call { env, .. }: &'c Call, actions: &'c Actions, allows: &[Active]) -> Self {
        let resolved = |(tool, input): (&'c Tool, &'c Input)| {
            let written = tool.path_field().and_then(|field| input.get(field)?.as_str());
            let path = written.filter(|path| path.len() <= LONGEST_PATH).map(|path| env.absolute(path));
            ToolUse { tool, input, path: path.map(|path| env.resolve(&path)) }
        };
        let mut facts = Self {
            uses: call.uses().map(resolved).collect(),
            folders: &env.folders,
            actions,
            walls: None,
            is_excused: Vec::new(),
            answers: RefCell::default(),
        };
        let mut by_text = BTreeMap::new();
        // A step comes after the one that leads to it.
        for step in &actions.steps {
            let is_excused = match step.nested {
                None => false,
                Some(_) if actions.limit.is_some() => false,
                Some(Nested::Elsewhere(runner)) => facts.is_excused[runner],
                Some(Nested::Script(runner)) => {
                    let is_allowed_by_text = || {
                        covering(allows, &facts, runner).is_none()
                            && allowing(allows, &facts, runner).is_some()
                    };
                    facts.is_excused[runner] || !*by_text.entry(runner).or_insert_with(is_allowed_by_text)
                }
            };
            facts.is_excused.push(is_excused);
        }
        facts
    }

    pub fn cached(&self, rule: CacheKey, step: usize, find: impl FnOnce() -> bool) -> bool {
        let key = (rule, step);
        let known = self.answers.borrow().get(&key).copied();
        let answer = known.unwrap_or_else(find);
        self.answers.borrow_mut().insert(key, answer);
        answer
    }
}

impl<'r> Active<'r> {
    pub fn built_in(rule: &'r Rule) -> Self {
        Self { rule, origin: None, exceptions: Vec::new() }
    }

    pub fn is_from_pack(&self) -> bool {
        matches!(self.origin, Some((_, Content::Pack(_))))
    }

    /// Whether a pack's rule might match only as every rule might: the text does not show what the call is about.
    fn is_bystander(&self, facts: &Facts) -> bool {
        let mut known = facts.actions.steps.iter().enumerate().filter(|(_, step)| !step.action.is_unknown());
        self.is_from_pack()
            && self.rule.has_subject()
            && known.all(|(step, _)| self.catches_step(facts, step) == Match::No)
    }

    pub fn origin_name(&self) -> Option<String> {
        self.origin.map(|(_, part)| part.name().into_owned())
    }

    /// For a deny or ask rule: whether it applies to the call or to any of its actions.
    pub fn catches(&self, facts: &Facts) -> Match {
        match self.rule.matches_call(facts) {
            Match::No => Match::No,
            _ if self.rule.has_subject() => {
                Match::any((0..facts.actions.steps.len()).map(|step| self.catches_step(facts, step)))
            }
            _ if self.exceptions.iter().any(|allow| allow.allows_whole(facts)) => Match::No,
            whole => {
                let mut needed = needing_allow(facts, None).peekable();
                let is_lifted = needed.peek().is_some() && needed.all(|step| self.is_overridden(facts, step));
                if is_lifted { Match::No } else { whole }
            }
        }
    }

    /// For a deny or ask rule: whether it applies to one action.
    pub fn catches_step(&self, facts: &Facts, step: usize) -> Match {
        match self.rule.catches(facts, step) {
            Match::Maybe if facts.is_excused[step] => Match::No,
            Match::Maybe if facts.walls.is_some_and(|walls| walls.remove_doubt(self, facts, step)) => {
                Match::No
            }
            Match::Maybe | Match::Yes
                if facts.walls.is_some_and(|walls| walls.make_harmless(self, facts, step)) =>
            {
                Match::No
            }
            Match::Maybe | Match::Yes if self.is_overridden(facts, step) => Match::No,
            caught => caught,
        }
    }

    pub fn is_overridden(&self, facts: &Facts, step: usize) -> bool {
        self.exceptions.iter().any(|allow| allow.lifts(facts, step))
    }

    fn decision(&self, effect: Effect) -> Decision {
        Decision { origin: self.origin_name(), ..self.rule.decision(effect) }
    }
}

/// A decision, and the index of the rule that made it.
pub(crate) fn decide(
    rules: &[Active],
    default: impl FnOnce() -> Effect,
    facts: &Facts,
) -> (Decision, Option<usize>) {
    let by = |index: usize, effect| (rules[index].decision(effect), Some(index));
    let mut doubts = Vec::new();
    for effect in [Effect::Deny, Effect::Ask] {
        for (index, active) in rules.iter().enumerate().filter(|(_, active)| active.rule.effect == effect) {
            match active.catches(facts) {
                Match::Yes => return by(index, effect),
                Match::Maybe => doubts.push(index),
                Match::No => {}
            }
        }
    }

    let outcome = match first_allow(rules, facts) {
        Some(index) => by(index, Effect::Allow),
        None => (Decision::because(default(), "default"), None),
    };
    let outcome = if doubts.is_empty() || outcome.0.effect >= Effect::Ask {
        outcome
    } else if let Some(index) = doubts.into_iter().find(|index| !rules[*index].is_bystander(facts)) {
        by(index, Effect::Ask)
    } else {
        let advice = "Part of the call is only known when it runs. Write out its commands, paths and hosts.";
        (Decision { advice: Some(advice.into()), ..Decision::because(Effect::Ask, "unknown_action") }, None)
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

/// The ask rules that surely apply, if the first of `rules` is one. Only a call that is held pays for the search.
pub(crate) fn sure_asks(rules: &[Active], facts: &Facts) -> Vec<Decision> {
    let asks = |active: &&Active| active.rule.effect == Effect::Ask && active.catches(facts) == Match::Yes;
    let held = rules.iter().filter(asks).map(|active| active.decision(Effect::Ask));
    if rules.first().as_ref().is_some_and(asks) { held.collect() } else { Vec::new() }
}

/// The first of the allow rules that let the call through, if they do.
fn first_allow(rules: &[Active], facts: &Facts) -> Option<usize> {
    let whole = rules.iter().position(|active| active.rule.allows_whole(facts));
    whole.into_iter().chain(allowing_all(rules, facts, None)).min()
}

/// The steps of the line itself, or of one script, that need an allow.
pub(crate) fn needing_allow(facts: &Facts, nested: Option<Nested>) -> impl Iterator<Item = usize> {
    let steps = facts.actions.steps.iter().enumerate();
    steps.filter(move |(_, step)| step.nested == nested && step.action.needs_allow()).map(|(index, _)| index)
}

/// The first of the rules that allow all of those steps, if there are any.
fn allowing_all(rules: &[Active], facts: &Facts, nested: Option<Nested>) -> Option<usize> {
    let mut allows = needing_allow(facts, nested).map(|step| allowing(rules, facts, step));
    let first = allows.next()??;
    allows.try_fold(first, |first, next| Some(first.min(next?)))
}

/// The rule that allows one action: by covering it, or all that its script does.
pub(crate) fn allowing(rules: &[Active], facts: &Facts, step: usize) -> Option<usize> {
    let by_name = covering(rules, facts, step)
        .filter(|index| !rules[*index].is_from_pack() || !script_overreaches(rules, facts, step));
    by_name.or_else(|| allowing_all(rules, facts, Some(Nested::Script(step))))
}

/// Whether the program at `step` runs a script that reaches out of the project in a way that no rule allows.
fn script_overreaches(rules: &[Active], facts: &Facts, step: usize) -> bool {
    let overreaches = |inner: usize| {
        let Step { action, nested, .. } = &facts.actions.steps[inner];
        matches!(nested, Some(Nested::Script(_)))
            && reaches_out(action, facts.folders)
            && covering(rules, facts, inner).is_none()
            && allowing_all(rules, facts, Some(Nested::Script(inner))).is_none()
    };
    facts.actions.run(step).is_some_and(|run| run.script.is_some())
        && facts.actions.under(step).into_iter().any(overreaches)
}

fn covering(rules: &[Active], facts: &Facts, step: usize) -> Option<usize> {
    rules.iter().position(|active| active.rule.covers(facts, step))
}
