//! The kinds of action that a held call needs allowed, each in words and as a rule.

mod code_hosts;
mod files;
mod openings;
mod others;
mod programs;
mod subcommands;

use askgate_analysis::{Action, Actions, FileUse, HostUse};
use askgate_common::text_enum;
use askgate_policy::{
    Call, Confinement, Effect, Hold, HostFacts, Input, Kind, Layers, Objection, OneOrMore, Rule, RuleSpec,
    Ruling, Strength,
};
pub use code_hosts::companion;
pub use files::keep_to_project;
use serde_json::json;

/// Nobody could take in more at once.
const MOST_KINDS: usize = 16;
/// In the sandbox, most of the kinds that are tried turn out to be needless.
const MOST_TRIED: usize = 3 * MOST_KINDS;
/// The packs' ask rules that hold everyday work. Their others stand for a loss, a leak or a way round askgate. One
/// such call says little about the next, so its usual kind is the narrow one.
const ROUTINE: [&str; 2] = ["ask-install", "ask-publish"];
/// The same goes for these reason codes in a user's own file, as in a copy of the first starters.
const GRAVE: [&str; 7] = [
    "client_settings",
    "data_loss",
    "discards_work",
    "git_config",
    "may_be_secret",
    "privileged",
    "shell_setup",
];

text_enum! {
    /// How much a kind takes in beside the call that it came from.
    pub enum Breadth {
        Narrow = "narrower",
        /// What a person would say that the call does.
        Usual = "usual",
        Wide = "wider",
    }
}

impl Breadth {
    pub fn narrower(self) -> Self {
        if self == Self::Wide { Self::Usual } else { Self::Narrow }
    }

    pub fn wider(self) -> Self {
        if self == Self::Narrow { Self::Usual } else { Self::Wide }
    }
}

/// Why no rule of the user's can allow a call.
#[derive(Debug, PartialEq)]
pub enum Obstacle {
    /// The id of a deny, a built-in rule or another layer's ask.
    Rule(String),
    Other(String),
}

impl std::fmt::Display for Obstacle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Rule(id) => write!(f, "the rule {id} stands in the way, and wins over any allow"),
            Self::Other(why) => f.write_str(why),
        }
    }
}

impl std::error::Error for Obstacle {}

/// Names the kinds, and tries them out: with their rules in the user's file the call is allowed at this host. If it is
/// allowed already, there are none.
pub fn propose(
    layers: &Layers,
    call: &Call,
    host: &HostFacts,
    breadth: Breadth,
) -> Result<Vec<Kind>, Obstacle> {
    let Ruling { decision, actions, .. } = layers.ruling(call);
    let openings = openings::requested(layers, call, &actions, breadth)?;
    let is_confined = !openings.is_empty()
        || matches!(&host.confinement, Confinement::Available(sandbox) if sandbox.strength != Strength::Partial);
    let mut trial =
        Trial { layers, call, actions: &actions, is_confined, kinds: Vec::new(), rules: Vec::new() };
    if call.asks_to_leave() {
        return Err(Obstacle::Other("a call that leaves the sandbox is approved each time".into()));
    }
    if trial.is_allowed() {
        return Ok(Vec::new());
    }
    if let Some(limit) = actions.limit.filter(|_| decision.rule_id.is_none()) {
        return Err(Obstacle::Other(limit.into()));
    }
    openings.into_iter().try_for_each(|kind| trial.add(kind))?;
    let obstacle = if trial.is_allowed() { None } else { trial.lift_holds(breadth) };
    if is_confined && !trial.is_allowed() {
        openings::shown(call, &trial.ruling(&trial.rules), breadth)?
            .into_iter()
            .try_for_each(|kind| trial.add(kind))?;
    }

    let Ruling { decision, revision, .. } = trial.ruling(&trial.rules);
    if decision.effect != Effect::Allow {
        let reason = decision.reason_code.unwrap_or_default();
        let unexplained = Obstacle::Other(format!("{} holds it for the reason {reason}", revision.name));
        return Err(obstacle.or(decision.rule_id.map(Obstacle::Rule)).unwrap_or(unexplained));
    }
    if is_confined {
        trial.drop_needless_kinds();
    }
    if trial.kinds.len() > MOST_KINDS {
        return Err(too_many());
    }
    Ok(trial.kinds)
}

/// The kinds that have been named for a call so far, and their rules.
struct Trial<'t> {
    layers: &'t Layers,
    call: &'t Call,
    actions: &'t Actions,
    /// The call runs in the sandbox, where much needs no rule.
    is_confined: bool,
    kinds: Vec<Kind>,
    rules: Vec<Rule>,
}

impl Trial<'_> {
    fn ruling(&self, rules: &[Rule]) -> Ruling {
        let rule = if self.is_confined { Layers::confined_ruling } else { Layers::ruling_with };
        rule(self.layers, self.call, self.actions.clone(), rules)
    }

    fn is_allowed(&self) -> bool {
        self.ruling(&self.rules).decision.effect == Effect::Allow
    }

    fn add(&mut self, mut kind: Kind) -> Result<(), Obstacle> {
        let is_taken =
            |id: &str| self.layers.user().has_rule(id) || self.kinds.iter().any(|other| other.rule.id == id);
        kind.rule.id = free_id(&kind.rule.id, is_taken);
        self.rules.push(kind.rule.clone().try_into().map_err(Obstacle::Other)?);
        self.kinds.push(kind);
        Ok(())
    }

    /// Adds a kind for each held part that can have one, and says what kept another from having one.
    fn lift_holds(&mut self, breadth: Breadth) -> Option<Obstacle> {
        let (actions, mut stuck) = (self.actions, Vec::new());
        let holds = self.layers.holds(self.call, actions, &self.rules);
        // A part that a rule surely holds is a better reason than a doubt, which the sandbox may settle.
        let is_sure = |hold: &Hold| hold.objections.iter().any(|objection| objection.is_sure);
        let (sure, doubtful): (Vec<_>, Vec<_>) = holds.into_iter().partition(is_sure);
        let mut obstacle = sure.iter().chain(&doubtful).find_map(|hold| check(hold, actions).err());
        // Files come first, since the rule for one may cover its program too.
        let is_file =
            |hold: &Hold| hold.step.is_some_and(|step| matches!(actions.steps[step].action, Action::File(_)));
        while self.kinds.len() <= MOST_TRIED {
            let holds = self.layers.holds(self.call, actions, &self.rules).into_iter();
            let open = holds.filter(|hold| check(hold, actions).is_ok() && !stuck.contains(&hold.step));
            let Some(hold) = open.min_by_key(|hold| !is_file(hold)) else { return obstacle };
            let held = Held { call: self.call, actions, objections: &hold.objections };
            let breadth = if held.is_grave() { breadth.narrower() } else { breadth };
            let mut kinds =
                [breadth, Breadth::Narrow].into_iter().filter_map(|breadth| held.kind(hold.step, breadth));
            if kinds.find(|kind| self.lifts(kind, &hold)).is_none_or(|kind| self.add(kind).is_err()) {
                obstacle.get_or_insert_with(|| uncoverable(&hold, actions));
                stuck.push(hold.step);
            }
            if stuck.len() > MOST_TRIED {
                break;
            }
        }
        obstacle.or(Some(too_many()))
    }

    fn lifts(&self, kind: &Kind, hold: &Hold) -> bool {
        Rule::try_from(kind.rule.clone()).is_ok_and(|rule| {
            let left = self.layers.holds(self.call, self.actions, &[&self.rules[..], &[rule]].concat());
            left.iter().all(|other| other.step != hold.step)
        })
    }

    /// What runs unasked in the sandbox must not come to be allowed outside it, too.
    fn drop_needless_kinds(&mut self) {
        for at in (0..self.kinds.len()).rev() {
            let others = [&self.rules[..at], &self.rules[at + 1..]].concat();
            if self.ruling(&others).decision.effect == Effect::Allow {
                self.kinds.remove(at);
                self.rules = others;
            }
        }
    }
}

fn too_many() -> Obstacle {
    Obstacle::Other(format!("it does more than {MOST_KINDS} kinds of thing that no rule allows"))
}

fn check(hold: &Hold, actions: &Actions) -> Result<(), Obstacle> {
    let is_unseen = hold.step.is_some_and(|step| {
        matches!(
            actions.steps[step].action,
            Action::Unknown(_)
                | Action::Host(HostUse { name: None, .. })
                | Action::File(FileUse { path: None, .. })
                | Action::Sql(None)
        )
    });
    match hold.objections.iter().find(|objection| objection.effect == Effect::Deny || !objection.is_users) {
        _ if is_unseen => Err(uncoverable(hold, actions)),
        Some(objection) => Err(Obstacle::Rule(objection.rule_id.clone())),
        None => Ok(()),
    }
}

fn uncoverable(hold: &Hold, actions: &Actions) -> Obstacle {
    let what =
        hold.step.map_or_else(|| "the call".to_owned(), |step| format!("\"{}\"", actions.steps[step].action));
    Obstacle::Other(format!("no rule can cover {what}"))
}

/// One held part of a call, to be named.
struct Held<'h> {
    call: &'h Call,
    actions: &'h Actions,
    objections: &'h [Objection],
}

impl Held<'_> {
    fn is_grave(&self) -> bool {
        self.objections.iter().any(|Objection { rule_id, reason_code, is_sure, is_from_pack, .. }| {
            !is_sure
                || *is_from_pack && !ROUTINE.contains(&rule_id.as_str())
                || reason_code.as_deref().is_some_and(|code| GRAVE.contains(&code))
        })
    }

    fn kind(&self, step: Option<usize>, breadth: Breadth) -> Option<Kind> {
        let mut kind = match step {
            // What a script or another machine does must not become what the agent may do here.
            Some(step) if self.actions.steps[step].nested.is_some() => {
                self.in_this_line(self.action(step, Breadth::Narrow)?)?
            }
            Some(step) => self.action(step, breadth)?,
            None => self.tool(breadth),
        };
        let mut ids: Vec<String> =
            self.objections.iter().map(|objection| objection.rule_id.clone()).collect();
        ids.dedup();
        if let Some(ids) = OneOrMore::of(ids) {
            kind.words += &format!(", despite {}", ids.join(" and "));
            kind.rule.overrides = Some(ids);
        }
        Some(kind)
    }

    fn action(&self, step: usize, breadth: Breadth) -> Option<Kind> {
        match &self.actions.steps[step].action {
            Action::Run(run) => self.program(step, run, breadth),
            Action::File(file) => self.file(step, file, breadth),
            Action::Host(host) => others::host(host, breadth),
            Action::Env(setting) => self.variable(&setting.name, setting.value.as_deref(), breadth),
            Action::Print(name) => self.despite_a_rule(others::print(name), breadth),
            Action::Sql(statement) => self.despite_a_rule(others::sql((*statement)?), breadth),
            Action::Unknown(_) => None,
        }
    }

    /// For what a rule's keys cannot say, such as the code in a here-document.
    fn in_this_line(&self, mut kind: Kind) -> Option<Kind> {
        let condition = json!({ "const": self.call.first_use().1.get("command")? });
        if kind.rule.input.replace(Input::from_iter([("command".into(), condition)])).is_none() {
            kind.words += " as in this very line";
        }
        Some(kind)
    }
}

/// A kind whose rule is named after `about`, and given its keys by `fill`.
fn allow(about: &str, words: String, fill: impl FnOnce(&mut RuleSpec)) -> Kind {
    let parts = about.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).take(4);
    let id = ["allow"].into_iter().chain(parts).collect::<Vec<_>>().join("-").to_lowercase();
    let mut rule = RuleSpec::new(id, Effect::Allow);
    fill(&mut rule);
    Kind { words, rule, pins: Vec::new() }
}

/// `id`, with a number after it if it is taken.
pub(crate) fn free_id(id: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{id}-{number}"));
    std::iter::once(id.to_owned()).chain(numbered).find(|id| !is_taken(id)).unwrap_or_default()
}
