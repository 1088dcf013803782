//! Rules for the calls that people keep approving.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use askgate_gate::{Judge, Request, Status, mask};
use askgate_hosts::restore;
use askgate_policy::{Call, Effect, RuleSpec};

use crate::propose::{Proposal, free_id, propose};

#[derive(Debug)]
pub struct Suggestion {
    /// The prompts that needed this rule, and that the suggested rules together would have spared.
    pub saves: usize,
    pub rule: RuleSpec,
}

#[derive(Debug, Default)]
pub struct Advice {
    /// The most useful first.
    pub suggestions: Vec<Suggestion>,
    /// The ask and deny rules that no allow can overcome, with the approvals that each has stood in the way of.
    pub obstacles: BTreeMap<String, usize>,
}

/// Like [`propose`], for rules that are to be written down: none of them may hold a secret or a file's contents.
pub fn lasting_rules(judge: &Judge, call: &Call) -> Result<Proposal> {
    let is_telling = |rule: &RuleSpec| {
        rule.command
            .as_deref()
            .unwrap_or_default()
            .iter()
            .any(|command| mask::credentials(command) != *command)
            || rule.input.is_some() && mask::input(&call.input) != call.input
    };
    Ok(match propose(judge.layers(&call.env)?, call) {
        Proposal::Rules(rules) if rules.iter().any(is_telling) => {
            Proposal::Impossible("its rule would hold a credential or a file's contents".into())
        }
        proposal => proposal,
    })
}

/// The rules that would each have saved at least `least` of the answered `requests`, and have no part in a call that was denied.
pub fn suggest(judge: &Judge, requests: &[Request], least: usize) -> Result<Advice> {
    let mut advice = Advice::default();
    let mut rules: Vec<RuleSpec> = Vec::new();
    let mut places = HashMap::new();
    // For each approved call: the places in `rules` of those that it needs, and how often it was made.
    let mut needs: Vec<(Vec<usize>, usize)> = Vec::new();
    for (call, times) in answered(requests, Status::Approved)? {
        match lasting_rules(judge, &call)? {
            Proposal::Rules(needed) => {
                let mut place = |rule: RuleSpec| -> Result<usize> {
                    let content = serde_json::to_string(&RuleSpec { id: String::new(), ..rule.clone() })?;
                    Ok(*places.entry(content).or_insert_with(|| {
                        rules.push(rule);
                        rules.len() - 1
                    }))
                };
                needs.push((needed.into_iter().map(&mut place).collect::<Result<_>>()?, times));
            }
            Proposal::Blocked(rule) => *advice.obstacles.entry(rule).or_default() += times,
            Proposal::Impossible(_) => {}
        }
    }
    advice.obstacles.retain(|_, approvals| *approvals >= least);

    let denied = answered(requests, Status::Denied)?;
    // To drop a rule is to lose the calls that need it, which can take other rules below the mark.
    let saves = loop {
        let mut saves: BTreeMap<usize, usize> = BTreeMap::new();
        for (needed, times) in &needs {
            needed.iter().for_each(|place| *saves.entry(*place).or_default() += times);
        }
        let mut dropped: Vec<usize> =
            saves.iter().filter(|(_, saved)| **saved < least).map(|(place, _)| *place).collect();
        if dropped.is_empty() {
            dropped = refuted(judge, &rules, saves.keys().copied(), &denied)?;
        }
        if dropped.is_empty() {
            break saves;
        }
        needs.retain(|(needed, _)| needed.iter().all(|place| dropped.binary_search(place).is_err()));
    };

    for (place, saves) in saves {
        let id = free_id(&rules[place].id, |id| advice.suggestions.iter().any(|other| other.rule.id == id));
        advice.suggestions.push(Suggestion { saves, rule: RuleSpec { id, ..rules[place].clone() } });
    }
    advice.suggestions.sort_by_key(|suggestion| std::cmp::Reverse(suggestion.saves));
    Ok(advice)
}

/// Each distinct call that got this answer, and how often.
fn answered(requests: &[Request], status: Status) -> Result<Vec<(Call, usize)>> {
    let (mut calls, mut places) = (Vec::new(), HashMap::new());
    for request in requests.iter().filter(|request| request.record.status == status) {
        let call = restore(request.call())?;
        let place = *places
            .entry((&request.record.tool_name, &request.record.input, &request.cwd, &request.project))
            .or_insert_with(|| {
                calls.push((call, 0));
                calls.len() - 1
            });
        calls[place].1 += 1;
    }
    Ok(calls)
}

/// Those of the rules at `places` that would allow a denied call, or a part of one. In ascending order.
fn refuted(
    judge: &Judge,
    rules: &[RuleSpec],
    places: impl Iterator<Item = usize>,
    denied: &[(Call, usize)],
) -> Result<Vec<usize>> {
    // Tells the rules on trial from those of the files.
    const MARK: &str = "\0";
    let on_trial: Vec<RuleSpec> =
        places.map(|place| RuleSpec { id: format!("{MARK}{place}"), ..rules[place].clone() }).collect();
    let mut refuted = Vec::new();
    for (call, _) in denied {
        let layers = judge.layers(&call.env)?.with_rules(&on_trial).map_err(|why| anyhow!(why))?;
        let explanation = layers.judge(call);
        let of_parts = layers
            .findings(call, &explanation.actions)
            .into_iter()
            .filter_map(|finding| Some(finding.rule?.1));
        let of_whole =
            explanation.decision.rule_id.clone().filter(|_| explanation.decision.effect == Effect::Allow);
        refuted
            .extend(of_parts.chain(of_whole).filter_map(|id| id.strip_prefix(MARK)?.parse::<usize>().ok()));
    }
    refuted.sort_unstable();
    Ok(refuted)
}
