//! The calls that a person has denied. Neither `suggest` nor the summary offers a rule that would allow a part of one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use askgate_analysis::Actions;
use askgate_gate::{Judge, StoredCall};
use askgate_hosts::restore;
use askgate_policy::{Call, Kind, Layers, Rule, RuleSpec};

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

pub(crate) struct Denials {
    calls: Vec<(Call, Actions)>,
    /// For each rule that was tried, without its id: whether a denial tells against it.
    tried: HashMap<String, bool>,
}

impl Denials {
    pub fn of(denied: impl Iterator<Item = StoredCall>, policies: &mut Policies) -> Result<Self> {
        let analysed = |call: Call| {
            let actions = policies.of(&call)?.ruling(&call).actions;
            Ok((call, actions))
        };
        Ok(Self { calls: denied.map(restore).map(analysed).collect::<Result<_>>()?, tried: HashMap::new() })
    }

    /// Whether one of the kinds would allow a denied call, or a part of one.
    pub fn tell_against(&mut self, kinds: &[Kind], policies: &mut Policies) -> Result<bool> {
        for Kind { rule, .. } in kinds {
            let content = serde_json::to_string(&RuleSpec { id: String::new(), ..rule.clone() })?;
            let is_refuted = match self.tried.get(&content) {
                Some(known) => *known,
                None => self.refute(rule, policies)?,
            };
            self.tried.insert(content, is_refuted);
            if is_refuted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn refute(&self, rule: &RuleSpec, policies: &mut Policies) -> Result<bool> {
        let rule = [Rule::try_from(rule.clone()).map_err(|why| anyhow!(why))?];
        for (call, actions) in self.calls.iter().filter(|(call, actions)| rule[0].bears_on(call, actions)) {
            let layers = policies.of(call)?;
            if layers.holds(call, actions, &rule) != layers.holds(call, actions, &[]) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
