//! Rules for the calls that people keep being asked about.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use askgate_gate::{Choice, Judge, Request, StoredCall, mask};
use askgate_hosts::restore;
use askgate_policy::{Call, Confinement, HostFacts, Kind, Layers, Pin, RuleSpec, SessionSandbox};

use crate::denials::{Denials, Policies};
use crate::propose::{Breadth, Obstacle, free_id, keep_to_project, propose};

/// A call that a person was asked about, or would have been.
#[derive(Debug)]
pub struct Prompt {
    call: StoredCall,
    host: HostFacts,
    /// `None` if no person answered.
    answer: Option<Choice>,
    request: Option<String>,
}

impl From<&Request> for Prompt {
    fn from(request: &Request) -> Self {
        let (host, id) = (request.context.host.clone(), request.record.id.clone());
        Self { call: request.call(), host, answer: request.persons_choice(), request: Some(id) }
    }
}

impl Prompt {
    /// A call from a client's own records. It would run in the sandbox now, if the policy has one.
    pub fn before_askgate((call, choice): (StoredCall, Choice)) -> Self {
        let confinement = Confinement::Available(SessionSandbox::default());
        Self {
            call,
            host: HostFacts { confinement, ..HostFacts::default() },
            answer: Some(choice),
            request: None,
        }
    }
}

#[derive(Debug)]
pub struct Suggestion {
    /// The prompts that needed this rule, and that the suggested rules together would have spared.
    pub saves: usize,
    pub kind: Kind,
    /// Set if the rule is a choice of its own, since it lifts an ask rule or too few of its calls were approved: the
    /// request on which `approve --always` writes it at this breadth.
    pub choice: Option<(String, Breadth)>,
}

#[derive(Debug, Default)]
pub struct Advice {
    /// The most useful first.
    pub suggestions: Vec<Suggestion>,
    /// The rules that held approved calls for which there is no suggestion, and how many.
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

/// The rules that would each have saved at least `least` of the prompts, and have no part in a denied call. The prompts
/// come oldest first.
pub fn suggest(judge: &Judge, prompts: Vec<Prompt>, least: usize) -> Result<Advice> {
    let (mut advice, mut policies) = (Advice::default(), Policies::new(judge));
    let (denied, others): (Vec<_>, Vec<_>) =
        distinct(prompts).into_iter().partition(|(prompt, _)| prompt.answer == Some(Choice::Deny));
    let mut denials = Denials::of(denied.into_iter().map(|(prompt, _)| prompt.call), &mut policies)?;
    let (mut found, mut needs): (Vec<Suggestion>, Vec<Need>) = Default::default();
    for (Prompt { call, host, answer, request }, times) in others {
        let call = restore(call);
        // Where a denial tells against a kind, the very command may still be wanted.
        for breadth in [Breadth::Usual, Breadth::Narrow] {
            let lifted =
                |kinds: &[Kind]| kinds.iter().find_map(|kind| kind.rule.overrides.as_ref()?.first().cloned());
            let obstacle = match lasting(policies.of(&call)?, &call, &host, breadth) {
                Ok(kinds) if request.is_none() && lifted(&kinds).is_some() => lifted(&kinds),
                Ok(kinds) if denials.tell_against(&kinds, &mut policies)? => continue,
                Ok(kinds) => {
                    let is_settled = answer.is_some() && lifted(&kinds).is_none();
                    let choice = request.clone().map(|id| (id, breadth));
                    let places = kinds.into_iter().map(|kind| place_of(kind, &choice, &mut found)).collect();
                    needs.push(Need { places, times, is_settled });
                    None
                }
                Err(Obstacle::Rule(id)) => Some(id),
                Err(Obstacle::Other(_)) => None,
            };
            obstacle
                .filter(|_| answer.is_some())
                .inspect(|id| *advice.obstacles.entry(id.clone()).or_default() += times);
            break;
        }
    }
    advice.obstacles.retain(|_, approvals| *approvals >= least);

    let settled = savings(needs.iter().filter(|need| need.is_settled).collect(), least);
    for (place, saves) in savings(needs.iter().collect(), least) {
        let Suggestion { kind, choice, .. } = &found[place];
        let (mut kind, choice) = (kind.clone(), choice.clone().filter(|_| !settled.contains_key(&place)));
        if choice.is_some() || settled.contains_key(&place) {
            let is_taken = |id: &str| advice.suggestions.iter().any(|other| other.kind.rule.id == id);
            kind.rule.id = free_id(&kind.rule.id, is_taken);
            advice.suggestions.push(Suggestion { saves, kind, choice });
        }
    }
    advice.suggestions.sort_by_key(|suggestion| Reverse(suggestion.saves));
    Ok(advice)
}

/// The kinds that one call needs, by their places among all that were found.
struct Need {
    places: Vec<usize>,
    times: usize,
    /// A person approved the call, and none of its kinds lifts an ask rule.
    is_settled: bool,
}

/// Where `kind` is among those that were found. A new one is added.
fn place_of(kind: Kind, choice: &Option<(String, Breadth)>, found: &mut Vec<Suggestion>) -> usize {
    let is_same = |other: &Suggestion| {
        other.kind.words == kind.words
            && RuleSpec { id: kind.rule.id.clone(), ..other.kind.rule.clone() } == kind.rule
    };
    let place = found.iter().position(is_same).unwrap_or(found.len());
    if place == found.len() {
        found.push(Suggestion { saves: 0, kind, choice: None });
    }
    found[place].choice = choice.clone().or(found[place].choice.take());
    place
}

/// How many prompts each kind would save, for those that reach `least`.
fn savings(mut needs: Vec<&Need>, least: usize) -> BTreeMap<usize, usize> {
    // To drop a rule is to lose the calls that need it, which can take other rules below the mark.
    loop {
        let mut saves: BTreeMap<usize, usize> = BTreeMap::new();
        for Need { places, times, .. } in &needs {
            places.iter().for_each(|place| *saves.entry(*place).or_default() += times);
        }
        if saves.values().all(|saved| *saved >= least) {
            return saves;
        }
        needs.retain(|need| need.places.iter().all(|place| saves[place] >= least));
    }
}

/// Each call once for each answer that it got, and how often it got that.
fn distinct(prompts: Vec<Prompt>) -> Vec<(Prompt, usize)> {
    let (mut counted, mut places): (Vec<(Prompt, usize)>, _) = (Vec::new(), HashMap::new());
    for prompt in prompts {
        let place = *places.entry((prompt.call.clone(), prompt.answer)).or_insert(counted.len());
        match counted.get_mut(place) {
            Some((first, times)) => {
                (first.request, *times) = (prompt.request.or(first.request.take()), *times + 1)
            }
            None => counted.push((prompt, 1)),
        }
    }
    counted
}
