//! The audit in figures.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use askgate_policy::Effect;
use serde::Serialize;

use super::filter::{ALL, AuditFilter};
use super::{Audit, Parsed, Status};
use crate::time::Time;

/// The host's decisions are dated when the call has finished, so only a person's tell how long an answer took.
const FACTS: &str = "SELECT c.at, c.effect, c.rule_id, r.status,
    iif(d.actor NOT GLOB 'host:*' AND d.actor NOT GLOB 'askgate:*' AND d.reason_code IS NOT 'answered_late', d.decided_at - r.created_at, NULL)
    FROM calls c LEFT JOIN requests r ON r.id = c.approval_id LEFT JOIN decisions d ON d.approval_id = c.approval_id
    WHERE c.id = ? AND c.input IS NOT NULL";

#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub calls: u64,
    pub effects: BTreeMap<Effect, u64>,
    pub requests: BTreeMap<Status, u64>,
    /// The busiest first.
    pub rules: Vec<RuleCount>,
    pub time_to_answer: Option<AnswerTimes>,
}

#[derive(Debug, Serialize)]
pub struct RuleCount {
    pub rule_id: Option<String>,
    pub calls: u64,
}

#[derive(Debug, Serialize)]
pub struct AnswerTimes {
    pub answers: usize,
    pub median_ms: i64,
    pub p90_ms: i64,
    pub longest_ms: i64,
}

impl Audit {
    pub fn stats(&self, filter: &AuditFilter, now: Time) -> Result<Stats> {
        self.0.catch_up(now)?;
        let (mut stats, mut rules, mut waits) = (Stats::default(), HashMap::new(), Vec::new());
        let facts = |row: &rusqlite::Row| {
            <(Time, Parsed<Effect>, Option<String>, Option<Status>, Option<i64>)>::try_from(row)
        };
        filter.scan(&self.0.db, ALL, FACTS, facts, |(_, Parsed(effect), rule, status, wait)| {
            stats.calls += 1;
            *stats.effects.entry(effect).or_default() += 1;
            *rules.entry(rule).or_default() += 1;
            if let Some(status) = status {
                *stats.requests.entry(status).or_default() += 1;
            }
            waits.extend(wait);
            Ok(())
        })?;
        stats.rules = rules.into_iter().map(|(rule_id, calls)| RuleCount { rule_id, calls }).collect();
        stats.rules.sort_by_cached_key(|rule| (Reverse(rule.calls), rule.rule_id.clone()));

        waits.sort_unstable();
        let percentile = |percent: usize| waits[(waits.len() * percent).div_ceil(100) - 1];
        stats.time_to_answer = (!waits.is_empty()).then(|| AnswerTimes {
            answers: waits.len(),
            median_ms: percentile(50),
            p90_ms: percentile(90),
            longest_ms: percentile(100),
        });
        Ok(stats)
    }
}
