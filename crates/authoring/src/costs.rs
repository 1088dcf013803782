//! Which kinds of call cost a person the most prompts, and an agent the most waiting.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use askgate_gate::{Judge, Request, Status, Time, gist, mask};
use askgate_hosts::restore;
use askgate_policy::RuleSpec;
use serde::Serialize;

use crate::denials::{Denials, Policies};
use crate::propose::Breadth;
use crate::suggest::lasting;

#[derive(Debug, Serialize)]
pub struct Cost {
    /// In words, masked.
    pub kind: String,
    pub prompts: usize,
    pub waited_ms: i64,
    /// How many of them a person denied.
    pub denied: usize,
    /// The request on which `approve --always` would end these prompts, if there is one.
    pub cure: Option<String>,
}

/// A call's kind, for the summary.
struct Name {
    /// The same for calls that count together.
    group: String,
    words: String,
    /// The rules that would allow it, if any can and no denial tells against them.
    rules: Option<Vec<RuleSpec>>,
}

/// The costliest first. The requests come latest first, and `denied` are all that a person ever denied.
pub fn costs(judge: &Judge, requests: &[Request], denied: &[Request], now: Time) -> Result<Vec<Cost>> {
    let mut policies = Policies::new(judge);
    let mut denials = Denials::of(denied.iter().map(Request::call), &mut policies)?;
    let mut groups: HashMap<String, (Cost, Option<Vec<RuleSpec>>)> = HashMap::new();
    for request in requests {
        let Some(Name { group, words, rules }) = name(request, &mut denials, &mut policies)? else {
            continue;
        };
        let (cost, shared) = groups.entry(group).or_insert_with(|| {
            (
                Cost {
                    kind: request.context.masked(&words),
                    prompts: 0,
                    waited_ms: 0,
                    denied: 0,
                    cure: None,
                },
                rules.clone(),
            )
        });
        // A rule for one of several lines of code would not stop the others.
        shared.take_if(|shared| Some(&*shared) != rules.as_ref());
        cost.prompts += 1;
        cost.waited_ms += waited(request, now);
        if request.choice() == Some(askgate_gate::Choice::Deny) {
            cost.denied += usize::from(
                request.decision.as_ref().is_some_and(|decision| askgate_gate::is_person(&decision.actor)),
            );
        } else {
            cost.cure.get_or_insert_with(|| request.record.id.clone());
        }
    }
    let mut costs: Vec<Cost> =
        groups.into_values().map(|(cost, shared)| Cost { cure: shared.and(cost.cure), ..cost }).collect();
    costs.sort_by_cached_key(|cost| (Reverse((cost.prompts, cost.waited_ms)), cost.kind.clone()));
    Ok(costs)
}

/// `None` if the policy has come to allow the call.
fn name(request: &Request, denials: &mut Denials, policies: &mut Policies) -> Result<Option<Name>> {
    let call = restore(request.call());
    let example =
        format!("{} {}", call.tool.name, gist(&call.tool.name, &mask::input(&call.tool.name, &call.input)));
    Ok(match lasting(policies.of(&call)?, &call, &request.context.host, Breadth::Usual) {
        Ok(kinds) if kinds.is_empty() => None,
        Ok(kinds) => {
            let words = kinds.iter().map(|kind| kind.words.as_str()).collect::<Vec<_>>().join("; ");
            let is_one_line = kinds.iter().any(|kind| kind.rule.input.is_some());
            let is_wanted = !denials.tell_against(&kinds, policies)?;
            let rules = is_wanted.then(|| kinds.into_iter().map(|kind| kind.rule).collect());
            Some(Name {
                words: if is_one_line { format!("lines such as {example}") } else { words.clone() },
                group: words,
                rules,
            })
        }
        Err(obstacle) => {
            let program = example.split(' ').nth(1).unwrap_or_default();
            Some(Name {
                group: format!("{program} {obstacle}"),
                words: format!("{example}: {obstacle}"),
                rules: None,
            })
        }
    })
}

/// A yes in the client's dialog is dated only when the call has finished, so it tells nothing.
fn waited(Request { record, decision, .. }: &Request, now: Time) -> i64 {
    let end = match decision {
        Some(decision) if record.status == Status::Approved && decision.actor.starts_with("host:") => {
            record.created_at
        }
        Some(decision) if record.status != Status::Expired => decision.decided_at,
        _ => record.expires_at.min(now),
    };
    (end.millis() - record.created_at.millis()).max(0)
}
