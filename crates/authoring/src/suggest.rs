//! Rules for the calls that people keep approving.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use askgate_analysis::Actions;
use askgate_gate::{Choice, Judge, StoredCall, mask};
use askgate_hosts::restore;
use askgate_policy::{Call, HostFacts, Kind, Layers, Pin, Rule, RuleSpec};

use crate::propose::{Breadth, Obstacle, free_id, keep_to_project, propose};

#[derive(Debug)]
pub struct Suggestion {
    /// The prompts that needed this rule, and that the suggested rules together would have spared.
    pub saves: usize,
    pub kind: Kind,
}

#[derive(Debug, Default)]
pub struct Advice {
    /// The most useful first.
    pub suggestions: Vec<Suggestion>,
    /// The ask and deny rules that held approved calls, and how many. To lift one is a choice of its own.
    pub obstacles: BTreeMap<String, usize>,
}

/// Like [`propose`], for rules that are to be written down: none of them may hold a secret or a file's contents.
pub fn lasting(
    layers: &Layers,
    call: &Call,
    host: &HostFacts,
    breadth: Breadth,
) -> Result<Vec<Kind>, Obstacle> {
    // A variable can carry a credential to where no name gives it away.
    let secrets = mask::secrets_in(&call.input);
    let has_secret = |text: &String| {
        secrets.iter().any(|secret| secret.len() >= mask::SHORTEST_SECRET && text.contains(secret))
    };
    let is_telling = |Kind { rule, words, .. }: &Kind| {
        let mut texts = rule.command.as_deref().unwrap_or_default().iter().chain([words]);
        texts.any(|text| mask::credentials(text) != *text || has_secret(text))
            || rule.input.is_some() && mask::input(&call.tool.name, &call.input) != call.input
    };
    let mut kinds = propose(layers, call, host, breadth)?;
    if kinds.iter().any(is_telling) {
        return Err(Obstacle::Other("its rule would hold a credential or a file's contents".into()));
    }
    // A script's rule may outlive its text, but this one would go on to push other branches.
    if kinds.iter().any(|kind| kind.pins.first().is_some_and(Pin::is_head)) {
        return Err(Obstacle::Other(
            "it is not sure where the push would land, so no rule can name its branch".into(),
        ));
    }
    // In another project the same words name another script, and what this one needs opened stays closed.
    let local = kinds
        .iter_mut()
        .filter(|kind| kind.pins.iter().any(Pin::is_in_project) || kind.rule.sandbox.is_some());
    local.for_each(|kind| keep_to_project(kind, &call.env));
    Ok(kinds)
}

/// The policies of each project, read once for many calls.
pub(crate) struct Policies<'j> {
    judge: &'j Judge,
    read: HashMap<PathBuf, Layers>,
}

impl<'j> Policies<'j> {
    pub fn new(judge: &'j Judge) -> Self {
        Self { judge, read: HashMap::new() }
    }

    pub fn of(&mut self, call: &Call) -> Result<&Layers> {
        Ok(match self.read.entry(call.env.project().to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.judge.layers(&call.env)?),
        })
    }
}

/// The rules that would each have saved at least `least` of the answered calls, and have no part in a denied one.
pub fn suggest(judge: &Judge, answered: Vec<(StoredCall, Choice)>, least: usize) -> Result<Advice> {
    let (mut advice, mut policies) = (Advice::default(), Policies::new(judge));
    let (approved, denied): (Vec<_>, Vec<_>) =
        distinct(answered)?.into_iter().partition(|(_, choice, _)| *choice == Choice::Allow);
    let analysed = |(call, ..): (Call, _, _)| {
        policies.of(&call).map(|layers| layers.ruling(&call).actions).map(|actions| (call, actions))
    };
    let mut trial = Trial {
        denied: denied.into_iter().map(analysed).collect::<Result<_>>()?,
        kinds: Vec::new(),
        places: HashMap::new(),
    };
    // For each approved call: the places of the kinds that it needs, and how often it was made.
    let mut needs: Vec<(Vec<usize>, usize)> = Vec::new();
    for (call, _, times) in approved {
        // Where a denial tells against a kind, the very command may still be wanted.
        for breadth in [Breadth::Usual, Breadth::Narrow] {
            let obstacle = match lasting(policies.of(&call)?, &call, &HostFacts::default(), breadth) {
                Ok(kinds) if kinds.iter().any(|kind| kind.rule.overrides.is_some()) => {
                    kinds.into_iter().find_map(|kind| kind.rule.overrides?.first().cloned())
                }
                Ok(kinds) => match trial.places(kinds, &mut policies)? {
                    Some(places) => {
                        needs.push((places, times));
                        None
                    }
                    None => continue,
                },
                Err(Obstacle::Rule(id)) => Some(id),
                Err(Obstacle::Other(_)) => None,
            };
            obstacle.into_iter().for_each(|id| *advice.obstacles.entry(id).or_default() += times);
            break;
        }
    }
    advice.obstacles.retain(|_, approvals| *approvals >= least);

    // To drop a rule is to lose the calls that need it, which can take other rules below the mark.
    let saves = loop {
        let mut saves: BTreeMap<usize, usize> = BTreeMap::new();
        for (needed, times) in &needs {
            needed.iter().for_each(|place| *saves.entry(*place).or_default() += times);
        }
        if saves.values().all(|saved| *saved >= least) {
            break saves;
        }
        needs.retain(|(needed, _)| needed.iter().all(|place| saves[place] >= least));
    };
    for (place, saves) in saves {
        let mut kind = trial.kinds[place].clone();
        kind.rule.id =
            free_id(&kind.rule.id, |id| advice.suggestions.iter().any(|other| other.kind.rule.id == id));
        advice.suggestions.push(Suggestion { saves, kind });
    }
    advice.suggestions.sort_by_key(|suggestion| Reverse(suggestion.saves));
    Ok(advice)
}

/// Each call once for each answer that it got, and how often it got that.
fn distinct(answered: Vec<(StoredCall, Choice)>) -> Result<Vec<(Call, Choice, usize)>> {
    let (mut calls, mut places) = (Vec::new(), HashMap::new());
    for (call, choice) in answered {
        let place = *places.entry((call.clone(), choice)).or_insert(calls.len());
        if place == calls.len() {
            calls.push((restore(call), choice, 0));
        }
        calls[place].2 += 1;
    }
    Ok(calls)
}

/// Holds each kind against the denied calls, once.
struct Trial {
    denied: Vec<(Call, Actions)>,
    kinds: Vec<Kind>,
    /// By the rule without its id. `None` for one that would allow a denied call, or a part of one.
    places: HashMap<String, Option<usize>>,
}

impl Trial {
    /// Where these kinds are kept, unless a denial tells against one.
    fn places(&mut self, kinds: Vec<Kind>, policies: &mut Policies) -> Result<Option<Vec<usize>>> {
        let mut places = Vec::new();
        for kind in kinds {
            let content = serde_json::to_string(&RuleSpec { id: String::new(), ..kind.rule.clone() })?;
            if !self.places.contains_key(&content) {
                let place = (!self.is_refuted(&kind.rule, policies)?).then_some(self.kinds.len());
                self.places.insert(content.clone(), place);
                self.kinds.push(kind);
            }
            places.push(self.places[&content]);
        }
        Ok(places.into_iter().collect())
    }

    fn is_refuted(&self, rule: &RuleSpec, policies: &mut Policies) -> Result<bool> {
        let rule = [Rule::try_from(rule.clone()).map_err(|why| anyhow!(why))?];
        for (call, actions) in self.denied.iter().filter(|(call, actions)| rule[0].bears_on(call, actions)) {
            let layers = policies.of(call)?;
            if layers.holds(call, actions, &rule) != layers.holds(call, actions, &[]) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
