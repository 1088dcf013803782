//! The kinds of action that a held call needs allowed, each in words and as a rule.

mod files;
mod openings;
mod others;
mod programs;
mod subcommands;

use askgate_analysis::{Action, Actions, FileUse, HostUse};
use askgate_common::text_enum;
use askgate_policy::{Call, Effect, Hold, Input, Kind, Layers, Objection, OneOrMore, Rule, RuleSpec, Ruling};
pub use files::keep_to_project;
use serde_json::json;

/// Nobody could take in more at once.
const MOST_KINDS: usize = 16;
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

/// Names the kinds, and tries them out: with their rules in the user's file the call is allowed. If it is
/// allowed already, there are none.
pub fn propose(layers: &Layers, call: &Call, breadth: Breadth) -> Result<Vec<Kind>, Obstacle> {
    let Ruling { decision, actions, .. } = layers.ruling(call);
    let (mut kinds, mut rules): (Vec<Kind>, Vec<Rule>) = Default::default();
    let is_allowed_confined = |rules: &[Rule]| {
        layers.confined_ruling(call, actions.clone(), rules).decision.effect == Effect::Allow
    };
    let openings = openings::kinds(layers, call, &actions, breadth)?;
    if decision.effect == Effect::Allow && (openings.is_empty() || is_allowed_confined(&[])) {
        return Ok(kinds);
    }
    if let Some(limit) = actions.limit.filter(|_| decision.rule_id.is_none()) {
        return Err(Obstacle::Other(limit.into()));
    }
    if call.asks_to_leave() {
        return Err(Obstacle::Other("a call that leaves the sandbox is approved each time".into()));
    }
    let with_free_id = |mut kind: Kind, others: &[Kind]| {
        let is_taken =
            |id: &str| layers.user().has_rule(id) || others.iter().any(|other| other.rule.id == id);
        kind.rule.id = free_id(&kind.rule.id, is_taken);
        kind
    };
    for kind in openings {
        let kind = with_free_id(kind, &kinds);
        rules.push(kind.rule.clone().try_into().map_err(Obstacle::Other)?);
        kinds.push(kind);
    }
    if !kinds.is_empty() && is_allowed_confined(&rules) {
        return Ok(kinds);
    }
    let mut holds = layers.holds(call, &actions, &rules);
    holds.iter().try_for_each(|hold| check(hold, &actions))?;
    // Files come first, since the rule for one may cover its program too.
    let is_file =
        |hold: &&Hold| hold.step.is_some_and(|step| matches!(actions.steps[step].action, Action::File(_)));
    while let Some(hold) = holds.iter().find(is_file).or(holds.first()) {
        if kinds.len() == MOST_KINDS {
            return Err(Obstacle::Other(format!(
                "it does more than {MOST_KINDS} kinds of thing that no rule allows"
            )));
        }
        let held = Held { call, actions: &actions, objections: &hold.objections };
        let breadth = if held.is_grave() { breadth.narrower() } else { breadth };
        let lifts = |breadth| {
            let kind = with_free_id(held.kind(hold.step, breadth)?, &kinds);
            let with = [&rules[..], &[kind.rule.clone().try_into().ok()?]].concat();
            let left = layers.holds(call, &actions, &with);
            left.iter().all(|other| other.step != hold.step).then_some((kind, with, left))
        };
        let (kind, with, left) =
            lifts(breadth).or_else(|| lifts(Breadth::Narrow)).ok_or_else(|| uncoverable(hold, &actions))?;
        kinds.push(kind);
        (rules, holds) = (with, left);
    }

    let after = layers.ruling_with(call, actions, &rules);
    match (after.decision.effect, after.decision.rule_id) {
        (Effect::Allow, _) => Ok(kinds),
        (_, Some(rule)) => Err(Obstacle::Rule(rule)),
        (_, None) => Err(Obstacle::Other(format!(
            "{} holds it for the reason {}",
            after.revision.name,
            after.decision.reason_code.unwrap_or_default()
        ))),
    }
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
        if let Some(ids) = OneOrMore::of(self.objections.iter().map(|objection| objection.rule_id.clone())) {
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
