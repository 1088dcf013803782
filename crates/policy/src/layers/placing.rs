//! Where a shell call runs if the user's policy has a sandbox, and what that does to its decision.

use std::borrow::Cow;
use std::collections::BTreeMap;

use askgate_analysis::{Action, Actions, Environment, Operation};

use super::openings::Wanted;
use super::{Layers, Ruling, Setting};
use crate::packs::SANDBOX_KEYS;
use crate::rule::Subject;
use crate::sandbox::{Need, Reach, fixed_variables};
use crate::{
    Call, Confinement, Decision, Effect, Fallback, HostFacts, Opening, Openings, Placement, Rule,
    SandboxSpec, SessionSandbox, Strength, Tool, Walls,
};

/// The reason code of a call that is allowed only because it is confined.
pub const SANDBOXED: &str = "sandboxed";
/// A longer line is not searched for commands that it may hide, and so is asked about.
const LONGEST_SEARCHED: usize = 256 << 10;
const STEERED: &str = "confined code may have changed what it runs";

/// A call whose walls are known, on its way to a placement.
struct Placing<'p> {
    layers: &'p Layers,
    call: &'p Call,
    setting: Setting<'p>,
    sandbox: &'p SessionSandbox,
    /// With the session's openings and the call's own in them.
    walls: Walls,
    /// The call's own.
    openings: Openings,
}

impl Layers {
    /// What the policies make of the sandbox for `shell`, or `None` if the user's has none.
    pub fn walls(&self, shell: &Tool, env: &Environment) -> Option<Walls> {
        let mut walls = Walls::new(self.sandbox()?, &self.protected, env);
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

    /// What [`Self::ruling_with`] would say in a new session's sandbox.
    pub fn confined_ruling(&self, call: &Call, actions: Actions, added: &[Rule]) -> Ruling {
        let confinement = Confinement::Available(SessionSandbox::default());
        self.place(
            call,
            self.ruling_with(call, actions, added),
            added,
            &HostFacts { confinement, ..HostFacts::default() },
        )
    }

    /// `added` are the rules beside the user's that `judged` came from.
    pub(super) fn place(&self, call: &Call, judged: Ruling, added: &[Rule], host: &HostFacts) -> Ruling {
        // A pass leaves it to the host, which shows it to a person or refuses it.
        if call.leaves_clients_own_sandbox() && matches!(judged.decision.effect, Effect::Allow | Effect::Ask)
        {
            return outside_after_approval(judged, "the agent asks for that".into(), Err(STEERED.into()));
        }
        let sandbox = match &host.confinement {
            _ if judged.decision.effect == Effect::Deny || self.sandbox().is_none() => return judged,
            Confinement::None => return judged,
            _ if call.asks_to_leave() => {
                return outside_after_approval(judged, "the model asks for that".into(), Err(STEERED.into()));
            }
            Confinement::Unavailable(why) => {
                return Ruling { placement: Some(Placement::Unconfined(why.clone())), ..judged };
            }
            Confinement::Available(sandbox) => sandbox,
        };
        let Some(mut walls) = self.walls(&call.tool, &call.env) else { return judged };
        walls.strength = sandbox.strength;
        walls.open(&sandbox.openings, &call.env);
        let requested = Self::requested_openings(call).and_then(|requested| {
            requested.iter().try_for_each(|opening| walls.check(opening, &call.env)).map(|()| requested)
        });
        let Wanted { all: mut openings, preapproved } = match requested {
            Ok(requested) => self.wanted(call, &judged, added, requested),
            Err(advice) => {
                let decision =
                    Decision { advice: Some(advice), ..Decision::because(Effect::Deny, "cannot_open") };
                return Ruling { decision, ..judged };
            }
        };
        openings.retain(|opening| !walls.has(opening, &call.env));
        walls.open(&openings, &call.env);
        let setting = Setting { added, walls: None, is_attended: host.is_attended };
        Placing { layers: self, call, setting, sandbox, walls, openings }.place(judged, &preapproved)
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
        let lines = operations.iter().filter_map(|operation| {
            if let Operation::Shell(line) = operation { Some(Opening::without_request(line)) } else { None }
        });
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

impl Placing<'_> {
    /// `preapproved` are the openings that no person need approve.
    fn place(self, judged: Ruling, preapproved: &Openings) -> Ruling {
        if self.openings.contains(&Opening::Outside) {
            return if preapproved.contains(&Opening::Outside) {
                outside(judged, "a rule says so".into(), Ok(Vec::new()))
            } else {
                let variables = self.variables(&judged);
                outside_after_approval(judged, "the model or a rule asks for that".into(), variables)
            };
        }
        if !self.sandbox.is_search_complete {
            let advice = "askgate could not search the whole project for secret files, so the sandbox may leave some open.";
            let mut judged = asked(judged, "search_unfinished");
            judged.decision.advice.get_or_insert_with(|| advice.into());
            return self.place_asked(judged);
        }
        let needs_person = self.openings.iter().any(|opening| !preapproved.contains(opening));
        let need = Need::of(&judged.actions, &self.reach(), false);
        let judged = match judged.decision.effect {
            Effect::Allow if !needs_person => return self.place_allowed(judged, need),
            Effect::Allow => judged,
            _ if need.as_ref().is_some_and(|need| need.is_sure) => judged,
            _ => self.within_walls(judged),
        };
        match judged.decision.effect {
            Effect::Allow | Effect::Pass if needs_person => self.place_asked(asked(judged, "opens_sandbox")),
            Effect::Allow => self.inside(judged, need.map(|need| need.why)),
            Effect::Pass if need.is_none_or(|need| !need.is_sure) => self.inside(judged, None),
            _ => self.place_asked(judged),
        }
    }

    /// An allowed call leaves unasked only if nothing confined can steer it.
    fn place_allowed(self, judged: Ruling, need: Option<Need>) -> Ruling {
        let Some(Need { why, .. }) = need else { return self.inside(judged, None) };
        match self.variables(&judged) {
            Ok(variables) => outside(judged, why, Ok(variables)),
            // Such walls leave git's hooks open, so keeping the call in would protect nothing.
            Err(_) if self.sandbox.strength == Strength::Partial => outside(judged, why, Ok(Vec::new())),
            Err(risk) => self.inside(judged, Some(format!("{why}. It could leave unasked, but {risk}"))),
        }
    }

    /// A person is asked in any case, so what the call's scripts need counts too.
    fn place_asked(mut self, judged: Ruling) -> Ruling {
        match Need::of(&judged.actions, &self.reach(), true) {
            None => self.inside(judged, None),
            Some(Need { opening: Opening::Secrets, .. }) => {
                self.openings.insert(Opening::Secrets);
                self.walls.open(&self.openings, &self.call.env);
                self.inside(asked(judged, "opens_sandbox"), None)
            }
            // The model has said what the call needs, and the text shows nothing surely beyond that.
            Some(Need { why, is_sure: false, .. }) if !self.openings.is_empty() => {
                self.inside(judged, Some(why))
            }
            Some(Need { why, .. }) => {
                let variables = self.variables(&judged);
                outside_after_approval(judged, why, variables)
            }
        }
    }

    /// Judges a held call again, without the doubts that the walls settle and without the user's default.
    fn within_walls(&self, judged: Ruling) -> Ruling {
        let Self { layers, call, sandbox, walls, .. } = self;
        let is_held =
            judged.decision.effect == Effect::Ask || layers.user.document.default == Some(Fallback::Host);
        let can_rely = layers.sandbox().is_some_and(SandboxSpec::runs_unasked)
            && sandbox.strength != Strength::Partial
            && !walls.has_secrets;
        if !is_held || !can_rely {
            return judged;
        }
        let confined =
            layers.rule(call, judged.actions.clone(), Setting { walls: Some(walls), ..self.setting });
        match confined.decision.effect {
            Effect::Allow
                if judged.actions.limit.is_none() && !layers.hides_a_command(call, &judged.actions) =>
            {
                Ruling { decision: Decision::because(Effect::Allow, SANDBOXED), ..confined }
            }
            // The person should hear of what still holds it, and not of a doubt that the sandbox settles.
            Effect::Ask => confined,
            _ => judged,
        }
    }

    fn inside(self, judged: Ruling, obstacle: Option<String>) -> Ruling {
        let placement = Placement::Inside { walls: self.walls.into(), openings: self.openings, obstacle };
        Ruling { placement: Some(placement), ..judged }
    }

    fn reach(&self) -> Reach<'_> {
        Reach::new(&self.walls, &self.call.env)
    }

    fn variables(&self, judged: &Ruling) -> Result<Vec<(String, String)>, String> {
        fixed_variables(&judged.actions, &self.reach(), &self.call.env)
    }
}

fn asked(mut judged: Ruling, reason_code: &str) -> Ruling {
    if judged.decision.effect < Effect::Ask {
        judged.decision = Decision::because(Effect::Ask, reason_code);
    }
    judged
}

/// A call that runs outside once a person has approved it.
fn outside_after_approval(
    judged: Ruling,
    why: String,
    variables: Result<Vec<(String, String)>, String>,
) -> Ruling {
    outside(asked(judged, "leaves_sandbox"), why, variables)
}

fn outside(judged: Ruling, why: String, variables: Result<Vec<(String, String)>, String>) -> Ruling {
    let risk = variables.as_ref().err().cloned();
    Ruling {
        placement: Some(Placement::Outside { why, variables: variables.unwrap_or_default(), risk }),
        ..judged
    }
}
