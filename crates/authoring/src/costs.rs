//! Which kinds of call cost a person the most prompts, and an agent the most waiting.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use askgate_gate::{Judge, Request, Status, StoredCall, Time, mask};
use askgate_hosts::restore;
use serde::Serialize;

use crate::propose::Breadth;
use crate::suggest::{Policies, lasting};

/// Naming a call's kind takes judging it anew, so only this many distinct calls are named: the latest.
const MOST_CALLS: usize = 1000;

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

/// The costliest first, and how many of the oldest requests were left out. The requests come latest first.
pub fn costs(judge: &Judge, requests: &[Request], now: Time) -> Result<(Vec<Cost>, usize)> {
    let (mut policies, mut costs, mut left_out) = (Policies::new(judge), HashMap::new(), 0);
    let mut named: HashMap<StoredCall, Option<(String, bool)>> = HashMap::new();
    for request in requests {
        let stored = request.call();
        if !named.contains_key(&stored) && named.len() < MOST_CALLS {
            named.insert(stored.clone(), name(request, &mut policies)?);
        }
        let Some(name) = named.get(&stored) else {
            left_out += 1;
            continue;
        };
        let Some((kind, is_curable)) = name else { continue };
        let cost = costs.entry(kind.clone()).or_insert_with(|| Cost {
            kind: kind.clone(),
            prompts: 0,
            waited_ms: 0,
            denied: 0,
            cure: None,
        });
        cost.prompts += 1;
        cost.waited_ms += waited(request, now);
        if request.record.status == Status::Denied {
            cost.denied += usize::from(
                request.decision.as_ref().is_some_and(|decision| decision.actor.starts_with("user:")),
            );
        } else if *is_curable {
            cost.cure.get_or_insert_with(|| request.record.id.clone());
        }
    }
    let mut costs: Vec<Cost> = costs.into_values().collect();
    costs.sort_by_cached_key(|cost| (Reverse((cost.prompts, cost.waited_ms)), cost.kind.clone()));
    Ok((costs, left_out))
}

/// The call's kind, and whether a rule can allow it. `None` if the policy has come to allow it.
fn name(request: &Request, policies: &mut Policies) -> Result<Option<(String, bool)>> {
    let call = restore(request.call())?;
    let (words, is_curable) = match lasting(policies.of(&call)?, &call, Breadth::Usual) {
        Ok(kinds) if kinds.is_empty() => return Ok(None),
        Ok(kinds) => (kinds.into_iter().map(|kind| kind.words).collect::<Vec<_>>().join("; "), true),
        Err(obstacle) => (obstacle.to_string(), false),
    };
    Ok(Some((mask::credentials(&words), is_curable)))
}

/// A yes in the client's dialog is dated only when the call has finished, so it tells nothing.
fn waited(Request { record, decision, .. }: &Request, now: Time) -> i64 {
    let end = match decision {
        Some(decision) if record.status == Status::Approved && decision.actor.starts_with("host:") => {
            record.created_at
        }
        Some(decision) => decision.decided_at,
        None => record.expires_at.min(now),
    };
    (end.millis() - record.created_at.millis()).max(0)
}
