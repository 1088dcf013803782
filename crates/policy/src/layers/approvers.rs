//! Who must approve a held call, where rules name them.

use askgate_common::address::Address;
use askgate_common::names::Approvers;
use serde::{Deserialize, Serialize};

use super::{Explanation, Layer, Layers};
use crate::decide::{Active, Facts, decide};
use crate::{Call, Effect, Fallback, Match, Placement, Policy};

/// What it takes to approve a call. It is empty if the user's own word will do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Quorum {
    /// Each of these is needed.
    pub approvers: Vec<Approvers>,
    /// The decision must come from the server that has all of these addresses.
    pub servers: Vec<Address>,
}

impl Quorum {
    pub fn is_empty(&self) -> bool {
        self.approvers.is_empty()
    }

    /// Whether meeting this one meets the other too.
    pub fn includes(&self, other: &Self) -> bool {
        other.approvers.iter().all(|needed| self.approvers.contains(needed))
            && other.servers.iter().all(|server| self.servers.contains(server))
    }

    /// A server that it names, and that is not this one.
    pub fn server_other_than(&self, server: &Address) -> Option<&Address> {
        self.servers.iter().find(|named| *named != server)
    }

    fn add(&mut self, rules: &[Active], facts: &Facts) {
        for active in rules {
            // Past a limit nothing was followed, and a script can be padded to get there.
            let is_unseen = facts.actions.limit.is_some()
                && active.rule.has_subject()
                && facts.uses.iter().any(|one| active.rule.concerns(one.tool));
            let Some(needed) = active
                .rule
                .extras()
                .approvers
                .as_ref()
                .filter(|_| is_unseen || active.catches(facts) != Match::No)
            else {
                continue;
            };
            if !self.approvers.contains(needed) {
                self.approvers.push(needed.clone());
            }
            self.servers
                .extend(active.origin.iter().flat_map(|(policy, part)| policy.servers_of(part)).cloned());
        }
    }
}

impl Layers {
    /// From every rule of every layer that matches the judged call, or might.
    pub fn quorum(&self, call: &Call, judged: &Explanation) -> Quorum {
        let mut quorum = Quorum::default();
        if judged.decision.effect != Effect::Ask
            || !self.joined().chain(self.untrusted()).any(Policy::has_approvers)
        {
            return quorum;
        }
        let from_packs = self.read_packs(call, &judged.actions);
        let rules = self.joined_rules(&from_packs, &[]);
        let facts = Facts::of(call, &judged.actions, &rules);
        quorum.add(&rules, &facts);
        let (foreign, own): (Vec<&Layer>, Vec<&Layer>) =
            self.others.iter().partition(|layer| !layer.is_trusted && !layer.is_system);
        for layer in &own {
            self.look_apart(layer, call, &facts, &rules, |rules, facts| quorum.add(rules, facts));
        }
        let is_owners = quorum.is_empty();
        for layer in foreign {
            self.look_apart(layer, call, &facts, &rules, |rules, facts| quorum.add(rules, facts));
        }

        // Any checkout can name approvers. It must not hand them a say that would have been the user's.
        let is_held_anyway = || {
            let built_in = self.protected.rules(&call.env, &judged.actions);
            decide(&rules, || self.default(&self.user, Fallback::Ask, call), &facts).0.effect != Effect::Allow
                || matches!(judged.placement, Some(Placement::Outside { .. }))
                || built_in.iter().any(|rule| Active::built_in(rule).catches(&facts) != Match::No)
                || crate::protect::without_home(&facts).is_some()
                || own.iter().any(|layer| self.judge_apart(layer, call, &facts, &rules).effect >= Effect::Ask)
        };
        if is_owners && !quorum.is_empty() && is_held_anyway() {
            quorum.approvers.push(Approvers::OWNER);
        }
        quorum
    }
}
