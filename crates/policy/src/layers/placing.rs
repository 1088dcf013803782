//! Where a shell call runs if the user's policy has a sandbox, and what that does to its decision.

use std::borrow::Cow;
use std::collections::BTreeMap;

use askgate_analysis::{Action, Actions, Environment, Operation};

use super::{Layers, Ruling, Setting};
use crate::packs::SANDBOX_KEYS;
use crate::rule::Subject;
use crate::sandbox::{Need, Openings, fixed_variables};
use crate::{Call, Confinement, Decision, Effect, Fallback, HostFacts, Placement, Rule, Tool, Walls};

/// A longer line is not searched for commands that it may hide, and so is asked about.
const LONGEST_SEARCHED: usize = 256 << 10;

impl Layers {
    /// What the policies make of the sandbox for `shell`, or `None` if the user's has none.
    pub fn walls(&self, shell: &Tool, env: &Environment) -> Option<Walls> {
        let mut walls = Walls::new(self.user.document.sandbox.as_ref()?, &self.protected, env);
        let others = self.others.iter().map(|layer| {
            let root =
                (!layer.is_system).then(|| env.resolve(layer.root.as_deref().unwrap_or(env.project())).real);
            (&layer.policy, false, root)
        });
        for (policy, is_users, root) in [(&self.user, true, None)].into_iter().chain(others) {
            let from_packs = policy.read_pieces(SANDBOX_KEYS);
            for active in policy.active(&from_packs, &[]).iter().filter(|active| active.rule.concerns(shell))
            {
                walls.add(active, is_users, root.as_deref(), &env.folders);
            }
        }
        Some(walls.finished(env))
    }

    /// `added` are the rules beside the user's that `judged` came from.
    pub(super) fn place(&self, call: &Call, mut judged: Ruling, added: &[Rule], host: &HostFacts) -> Ruling {
        // A pass leaves it to the host, which shows it to a person or refuses it.
        if call.leaves_hosts_sandbox() && matches!(judged.decision.effect, Effect::Allow | Effect::Ask) {
            let risk = "confined code may have changed what it runs";
            return leaving(judged, "the agent asks for that".into(), Err(risk.into()));
        }
        if host.confinement == Confinement::None || judged.decision.effect == Effect::Deny {
            return judged;
        }
        let Some(walls) = self.walls(&call.tool, &call.env) else { return judged };
        if call.leaves_sandbox() {
            return leaving(
                judged,
                "the model asks for that".into(),
                Err("confined code may have changed what it runs".into()),
            );
        }
        let is_held = match judged.decision.effect {
            Effect::Pass => self.user.document.default == Some(Fallback::Host),
            effect => effect == Effect::Ask,
        };
        let openings = match host.confinement.clone() {
            Confinement::Proven { writable } => Openings::new(&walls, writable, &call.env),
            Confinement::None => return judged,
            Confinement::Unproven(why) => {
                return Ruling { placement: is_held.then_some(Placement::Unproven(why)), ..judged };
            }
        };
        let variables = |actions: &Actions| fixed_variables(actions, &openings, &call.env);
        let need = Need::of(&judged.actions, &openings, false);

        if judged.decision.effect == Effect::Allow {
            judged.placement = Some(match need.map(|need| (need.why, variables(&judged.actions))) {
                None => Placement::Inside,
                Some((why, Ok(variables))) => Placement::Outside { why, variables, risk: None },
                Some((why, Err(risk))) => {
                    Placement::Kept(format!("{why}. It could leave unasked, but {risk}"))
                }
            });
            return judged;
        }
        if need.as_ref().is_none_or(|need| !need.is_sure) {
            if !is_held {
                return Ruling { placement: Some(Placement::Inside), ..judged };
            }
            let confined = self.rule(
                call,
                judged.actions.clone(),
                Setting { added, walls: Some(&walls), is_attended: host.is_attended },
            );
            if confined.decision.effect == Effect::Allow
                && judged.actions.limit.is_none()
                && !self.hides_a_command(call, &judged.actions)
            {
                let placement = Some(Placement::Checked(need.map(|need| need.why)));
                return Ruling {
                    decision: Decision::because(Effect::Allow, "sandboxed"),
                    placement,
                    ..confined
                };
            }
            // The person should hear of what still holds it, and not of a doubt that the sandbox settles.
            if confined.decision.effect == Effect::Ask {
                judged = confined;
            } else if judged.decision.effect == Effect::Pass {
                return judged;
            }
        }
        // A person is asked in any case, so what its scripts need counts too.
        match Need::of(&judged.actions, &openings, true) {
            Some(need) => {
                let variables = variables(&judged.actions);
                leaving(judged, need.why, variables)
            }
            None => Ruling { placement: Some(Placement::Inside), ..judged },
        }
    }

    /// Whether an unknown part of the line may be a command that a rule stops, going by the line's bare words:
    /// `eval "git reset --hard $X"`. No wall would stop that.
    fn hides_a_command(&self, call: &Call, actions: &Actions) -> bool {
        if !actions
            .steps
            .iter()
            .any(|step| matches!(step.action, Action::Unknown(_)) && step.nested.is_none())
        {
            return false;
        }
        let operations = call.operations();
        let lines = operations
            .iter()
            .filter_map(|operation| if let Operation::Shell(line) = operation { Some(*line) } else { None });
        if lines.clone().any(|line| line.len() > LONGEST_SEARCHED) {
            return true;
        }
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"-_.:".contains(c)));
        words.for_each(|word| *counts.entry(word).or_default() += 1);
        let is_hidden = |command: Vec<Cow<str>>| {
            let Some(program) = command.first().and_then(|program| program.rsplit('/').next()) else {
                return false;
            };
            let seen = actions.runs().filter(|run| run.name() == program);
            counts.get(program).is_some_and(|count| *count > seen.count())
                || command.len() > 1 && command.iter().all(|word| counts.contains_key(&**word))
        };
        let keys: Vec<String> = counts.keys().map(|word| format!("run {}", word.to_lowercase())).collect();
        self.joined().chain(self.untrusted()).any(|policy| {
            let from_packs = policy.read_pieces(&keys);
            policy.active(&from_packs, &[]).iter().any(|active| {
                let stops = active.rule.effect != Effect::Allow && active.rule.concerns(&call.tool);
                stops && matches!(&active.rule.subject, Some(Subject::Run(commands, _)) if commands.plain_words().any(is_hidden))
            })
        })
    }
}

/// A call that runs outside once a person has approved it.
fn leaving(mut judged: Ruling, why: String, variables: Result<Vec<(String, String)>, String>) -> Ruling {
    if judged.decision.effect < Effect::Ask {
        judged.decision = Decision::because(Effect::Ask, "leaves_sandbox");
    }
    let risk = variables.as_ref().err().cloned();
    Ruling {
        placement: Some(Placement::Outside { why, variables: variables.unwrap_or_default(), risk }),
        ..judged
    }
}
