//! Where a shell call runs if the user's policy has a sandbox, and what that does to its decision.

use std::collections::BTreeSet;

use askgate_analysis::{Action, Actions, Environment, FileUse, Nested, Operation};

use super::openings::Wanted;
use super::stubs::StubCommand;
use super::{Layers, Ruling, Setting};
use crate::packs::SANDBOX_KEYS;
use crate::sandbox::{Need, Reach, named};
use crate::{
    Call, Confinement, Decision, Effect, Fallback, HostFacts, Opening, Openings, Placement, Rule,
    SandboxSpec, SessionSandbox, Strength, Tool, Walls, Way,
};

/// The reason code of a call that is allowed only because it is confined.
pub const SANDBOXED: &str = "sandboxed";
const LEAVES: &str = "leaves_sandbox";
const OPENS: &str = "opens_sandbox";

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
    /// Those that no person need approve.
    preapproved: Openings,
    commands: Vec<StubCommand>,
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

    /// The walls with all that the session has opened so far.
    pub(super) fn walls_in(&self, call: &Call, sandbox: &SessionSandbox) -> Option<Walls> {
        let mut walls = self.walls(&call.tool, &call.env)?;
        walls.strength = sandbox.strength;
        walls.open(&sandbox.openings, &call.env);
        Some(walls)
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
            return outside_on_request(judged, "the agent asks for that");
        }
        let sandbox = match &host.confinement {
            _ if judged.decision.effect == Effect::Deny || self.sandbox().is_none() => return judged,
            Confinement::None => return judged,
            _ if call.only_reads() => return judged,
            _ if call.asks_to_leave() => {
                return outside_on_request(judged, "the model asks for that");
            }
            Confinement::Unavailable(why) => {
                return Ruling { placement: Some(Placement::Unconfined(why.clone())), ..judged };
            }
            Confinement::Available(sandbox) => sandbox,
        };
        let Some(mut walls) = self.walls_in(call, sandbox) else { return judged };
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
        let commands = self.stub_commands(call, &judged.actions, &Reach::new(&walls, &call.env), setting);
        Placing { layers: self, call, setting, sandbox, walls, openings, preapproved, commands }.place(judged)
    }
}

impl Placing<'_> {
    fn place(mut self, mut judged: Ruling) -> Ruling {
        if self.openings.contains(&Opening::Outside) {
            return match self.preapproved.contains(&Opening::Outside) {
                true => self.outside(judged, "a rule says so", None),
                false => self.outside(asked(judged, LEAVES), "the model or a rule asks for that", None),
            };
        }
        let mut needs = self.needs(&judged.actions);
        if !self.sandbox.is_search_complete {
            let advice = "askgate could not search the whole project for secret files, so the sandbox may leave some open.";
            judged = asked(judged, "search_unfinished");
            judged.decision.advice.get_or_insert_with(|| advice.into());
            return self.place_asked(judged, needs);
        }
        // A script may never come to the command that has the need, so only the line's own are asked about in advance.
        let is_in_line = |actions: &Actions, step: usize| actions.steps[step].nested.is_none();
        if judged.decision.effect == Effect::Allow {
            if self.sandbox.strength == Strength::Partial
                && let Some(need) = needs.iter().find(|need| is_in_line(&judged.actions, need.step))
            {
                // Such walls leave git's hooks open, so keeping the call in would protect nothing.
                return self.outside(judged, &need.why, Some(need.step));
            }
            self.open_allowed_files(&judged.actions, &mut needs);
        }
        let sure = needs.iter().filter(|need| need.is_sure && is_in_line(&judged.actions, need.step));
        let sure: Openings = sure.map(|need| need.opening.clone()).collect();
        if sure.contains(&Opening::Outside) {
            return self.place_asked(asked(judged, LEAVES), needs);
        }
        if judged.decision.effect != Effect::Allow {
            judged = self.within_walls(judged);
        }
        let mut alone = self.commands.iter().filter(|command| matches!(command.way, Way::Alone(_)));
        let held = alone.find(|command| {
            command.decision.effect != Effect::Allow && is_in_line(&judged.actions, command.step)
        });
        if let Some(StubCommand { decision, .. }) = held.filter(|_| judged.decision.effect < Effect::Ask) {
            judged.decision = match decision.effect {
                Effect::Ask => decision.clone(),
                _ => Decision::because(Effect::Ask, LEAVES),
            };
        }
        if !sure.is_empty() || self.openings.iter().any(|opening| !self.preapproved.contains(opening)) {
            judged = asked(judged, OPENS);
        }
        if judged.decision.effect == Effect::Ask {
            return self.place_asked(judged, needs);
        }
        let obstacle = needs.into_iter().find(|need| is_in_line(&judged.actions, need.step));
        self.inside(judged, obstacle.map(|need| need.why))
    }

    fn needs(&self, actions: &Actions) -> Vec<Need> {
        let reach = Reach::new(&self.walls, &self.call.env);
        let of_commands = self.commands.iter().filter_map(|&StubCommand { step, ref way, .. }| {
            let why = match way {
                Way::WithLine(why) => why.clone(),
                // Nothing keeps confined code from steering a stub there.
                Way::Alone(_) | Way::Inside(Some(_)) if self.sandbox.strength == Strength::Partial => {
                    format!("{} cannot work there", named(actions.run(step)?))
                }
                Way::Alone(_) | Way::Inside(_) => return None,
            };
            Some(Need { why, is_sure: true, opening: Opening::Outside, step })
        });
        of_commands.chain(Need::all(actions, &reach, &self.sandbox.closed_ports)).collect()
    }

    /// If a line does just what its text shows and rules allow all of that, its files are opened for this one call.
    fn open_allowed_files(&mut self, actions: &Actions, needs: &mut Vec<Need>) {
        if Layers::programs_needing_a_rule(actions).next().is_none() {
            needs.retain(|need| match &actions.steps[need.step].action {
                Action::File(file) if need.opening != Opening::Secrets => {
                    !self.walls.open_for_call(file, &self.call.env)
                }
                _ => true,
            });
        }
    }

    /// A person is asked in any case, so what the call's scripts need, and what it may need, counts too.
    fn place_asked(mut self, judged: Ruling, needs: Vec<Need>) -> Ruling {
        let (leaving, opening): (Vec<Need>, Vec<Need>) =
            needs.into_iter().partition(|need| need.opening == Opening::Outside);
        let leaving = leaving.into_iter().min_by_key(|need| !need.is_sure);
        // If the model has said what the call needs, only what is surely beyond that lets the call out.
        if let Some(need) = leaving.as_ref().filter(|need| need.is_sure || self.openings.is_empty()) {
            return self.outside(judged, &need.why, Some(need.step));
        }
        self.openings.extend(opening.into_iter().map(|need| need.opening));
        self.openings.extend(self.would_send_a_placeholder(&judged.actions).then_some(Opening::Secrets));
        self.walls.open(&self.openings, &self.call.env);
        self.inside(judged, leaving.map(|need| need.why))
    }

    /// As in `gh secret set KEY < .env`, which must not store a placeholder.
    fn would_send_a_placeholder(&self, actions: &Actions) -> bool {
        let is_env_file = |action: &Action| matches!(action, Action::File(FileUse { path: Some(path), .. }) if self.walls.is_env_file(&path.real, &self.call.env.folders));
        let is_named = |operation: &Operation| matches!(operation, Operation::Shell(line) if self.walls.names_secret_variable(line));
        let is_held = |command: &StubCommand| {
            matches!(command.way, Way::Alone(_)) && command.decision.effect != Effect::Allow
        };
        let mut in_line = actions.steps.iter().filter(|step| step.nested.is_none());
        let held = self.commands.iter().filter(|command| is_held(command));
        held.filter_map(|command| actions.run(command.step)).any(|run| run.name() != "git")
            && (in_line.any(|step| is_env_file(&step.action)) || self.call.operations().iter().any(is_named))
    }

    /// Judges a held call again, without the doubts that the walls settle and without the user's default.
    fn within_walls(&mut self, judged: Ruling) -> Ruling {
        let alone = self.commands.iter().filter(|command| matches!(command.way, Way::Alone(_)));
        let seen_by_stub = |command: &StubCommand| {
            // A stub does not see what its standard input has another machine or a database do.
            let has_input = judged.actions.run(command.step).is_some_and(|run| run.has_input);
            let mut steps = judged.actions.under(command.step);
            steps.retain(|step| {
                !has_input || !matches!(judged.actions.steps[*step].nested, Some(Nested::Elsewhere(_)))
            });
            steps
        };
        self.walls.judged_later = alone.flat_map(seen_by_stub).collect();
        let Self { layers, call, sandbox, walls, .. } = &*self;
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
            Effect::Allow if judged.actions.has_all_commands => {
                match layers.hidden_command(call, &judged.actions) {
                    None => Ruling { decision: Decision::because(Effect::Allow, SANDBOXED), ..confined },
                    Some(decision) if judged.decision.effect == Effect::Ask => Ruling { decision, ..judged },
                    Some(_) => judged,
                }
            }
            // The person should hear of what still holds it, and not of a doubt that the sandbox settles.
            Effect::Ask => confined,
            _ => judged,
        }
    }

    fn inside(self, judged: Ruling, obstacle: Option<String>) -> Ruling {
        let commands = self.commands.into_iter().filter(|_| self.sandbox.strength != Strength::Partial);
        let (mut stubs, mut held, mut obstacle) = (BTreeSet::new(), Vec::new(), obstacle);
        for command in commands {
            stubs.extend(judged.actions.run(command.step).map(|run| run.name().to_owned()));
            held.extend((judged.decision.effect == Effect::Ask).then_some(command.held));
            if let Way::Inside(Some(why)) = command.way {
                obstacle.get_or_insert(why);
            }
        }
        let Self { walls, openings, preapproved, .. } = self;
        let placement =
            Placement::Inside { walls: walls.into(), openings, preapproved, stubs, held, obstacle };
        Ruling { placement: Some(placement), ..judged }
    }

    /// `step` is the action that cannot work inside.
    fn outside(&self, judged: Ruling, why: &str, step: Option<usize>) -> Ruling {
        let program = step.filter(|step| judged.actions.run(*step).is_some());
        let follows_placeholders = self.sandbox.has_used_placeholders;
        Ruling {
            placement: Some(Placement::Outside { why: why.into(), program, follows_placeholders }),
            ..judged
        }
    }
}

fn asked(mut judged: Ruling, reason_code: &str) -> Ruling {
    if judged.decision.effect < Effect::Ask {
        judged.decision = Decision::because(Effect::Ask, reason_code);
    }
    judged
}

/// For a call that sets its client's own flag to leave.
fn outside_on_request(judged: Ruling, why: &str) -> Ruling {
    let placement = Placement::Outside { why: why.into(), program: None, follows_placeholders: false };
    Ruling { placement: Some(placement), ..asked(judged, LEAVES) }
}
