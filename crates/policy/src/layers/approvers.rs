//! Who must approve a held call, where rules name them.

use askgate_common::address::Address;
use askgate_common::names::Approvers;
use serde::{Deserialize, Serialize};

use super::{Layer, Layers, Ruling};
use crate::decide::{Active, Facts, decide};
use crate::{Call, Decision, Effect, Match, Placement, Policy};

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

    /// The denial of a call that needs these approvers. `fault` says why it cannot have their approval.
    pub fn denial(&self, reason_code: &str, fault: &str) -> Decision {
        Decision {
            rule_id: self.approvers.first().and_then(|needed| needed.rule.clone()),
            advice: Some(format!(
                "It needs the approval of {}, and {fault}.",
                Approvers::in_words(&self.approvers)
            )),
            ..Decision::because(Effect::Deny, reason_code)
        }
    }

    /// A denial, if the approvers cannot be asked through the server that this machine is connected to.
    pub(crate) fn unreachable_from(&self, server: Option<&Address>) -> Option<Decision> {
        let (reason_code, fault) = match server {
            _ if self.is_empty() => return None,
            None => ("no_server", "is connected to no server".to_owned()),
            Some(server) => {
                ("wrong_server", format!("is not connected to {}", self.server_other_than(server)?))
            }
        };
        Some(self.denial(reason_code, &format!("this machine {fault}; the user can run `askgate connect`")))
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
    /// The approvers of a held call, from every rule of every layer that matches it or might.
    pub(crate) fn quorum(&self, call: &Call, judged: &Ruling, is_attended: bool) -> Quorum {
        let mut quorum = Quorum::default();
        if !self.joined().chain(self.untrusted()).any(Policy::has_approvers) {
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
            decide(&rules, || self.default(is_attended), &facts).0.effect != Effect::Allow
                || matches!(judged.placement, Some(Placement::Outside { .. }))
                || built_in.iter().any(|rule| Active::built_in(rule).catches(&facts) != Match::No)
                || crate::protect::without_home(&facts).is_some()
                || own.iter().any(|layer| {
                    self.decide_apart(layer, call, &facts, &rules, is_attended).effect >= Effect::Ask
                })
        };
        if is_owners && !quorum.is_empty() && is_held_anyway() {
            quorum.approvers.push(Approvers::OWNER);
        }
        quorum
    }
}
