//! Allow rules that a person gave for a while, and what they do to a call that would be held.

use std::path::Path;

use askgate_analysis::{Access, Action, Actions, Below, Environment, Nested, Step};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{Explanation, Layers};
use crate::decide::Facts;
use crate::{Call, Decision, Effect, Placement, Rule, RuleSpec, below};

#[derive(Clone, Debug)]
pub struct Grant {
    pub id: String,
    pub kinds: Vec<Kind>,
}

/// A kind of action, as a person would say it and as a rule does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    pub words: String,
    pub rule: RuleSpec,
    /// If there are any, a grant of this kind covers a program only while its files are as these say.
    pub pins: Vec<Pin>,
}

/// A file that decides what a command does, with the text that it had: a script, or git's `HEAD` for a push.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// Relative if it is in the project, so that it holds in each worktree.
    path: String,
    contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Contents {
    Missing,
    /// A compiled program, or a file too large to read.
    Binary,
    Sha256(String),
}

impl Pin {
    /// For the program at `step` and those that it runs. `None` if only the run will tell
    /// what is in one.
    pub fn all(actions: &Actions, step: usize, env: &Environment) -> Option<Vec<Self>> {
        let is_here = |step: &usize| !matches!(actions.steps[*step].nested, Some(Nested::Elsewhere(_)));
        let runs = actions.under(step).into_iter().filter(is_here).filter_map(|step| actions.run(step));
        let files = runs.flat_map(|run| {
            run.script.iter().map(|script| script.file.as_deref()).chain(run.head.as_deref().map(Some))
        });
        files.map(|file| Self::of(file?, actions, env)).collect()
    }

    pub fn is_binary(&self) -> bool {
        self.contents == Contents::Binary
    }

    pub fn is_in_project(&self) -> bool {
        !self.path.starts_with('/')
    }

    pub fn is_head(&self) -> bool {
        self.path.ends_with("/HEAD")
    }

    fn of(file: &Path, actions: &Actions, env: &Environment) -> Option<Self> {
        let real = env.resolve(file).real;
        let writes_it = |step: &Step| match &step.action {
            Action::File(used) if used.access == Access::Write && !used.guessed => {
                let is_mode = step
                    .parent
                    .and_then(|parent| actions.run(parent))
                    .is_some_and(|run| run.name() == "chmod");
                let rest = used
                    .path
                    .as_ref()
                    .map_or(Some(""), |path| below(path.real.trim_end_matches("/*"), &real));
                !is_mode && rest.is_some_and(|rest| rest.is_empty() || used.below != Below::Nothing)
            }
            _ => false,
        };
        if !env.fs.is_visible() || actions.moves_head || actions.steps.iter().any(writes_it) {
            return None;
        }
        let contents = match env.fs.read(real.as_ref()) {
            Some(text) => Contents::Sha256(hex::encode(digest(&SHA256, text.as_bytes()))),
            None if env.fs.kind(real.as_ref()).is_some() => Contents::Binary,
            None => Contents::Missing,
        };
        Some(Self { path: below(&env.folders.project.real, &real).unwrap_or(&real).to_owned(), contents })
    }
}

impl Kind {
    /// Its words as a grant means them. A rule in a file has no pins.
    pub fn while_pinned(&self) -> String {
        match self.pins.iter().find(|pin| !pin.is_binary()) {
            Some(pin) if pin.is_head() => format!("{}, while this branch is checked out", self.words),
            Some(pin) => {
                format!("{}, until {} changes", self.words, pin.path.rsplit('/').next().unwrap_or_default())
            }
            None => self.words.clone(),
        }
    }

    /// Its rule, unless that would cover a program whose files are not as they were.
    fn rule_for(&self, facts: &Facts, env: &Environment) -> Option<Rule> {
        let (rule, actions) = (Rule::try_from(self.rule.clone()).ok()?, facts.actions);
        let is_pinned = |step: usize| {
            Pin::all(actions, step, env)
                .is_some_and(|pins| !pins.is_empty() && pins.iter().all(|pin| self.pins.contains(pin)))
        };
        let is_covered = |step: usize| actions.run(step).is_some() && rule.covers(facts, step);
        // A wrapper's pins take in those of what it runs.
        let mut outermost = (0..actions.steps.len())
            .filter(|step| is_covered(*step) && !actions.steps[*step].parent.is_some_and(is_covered));
        (self.pins.is_empty() || outermost.all(is_pinned)).then_some(rule)
    }
}

impl Layers {
    /// What becomes of a call, judged already, under these grants and in the host's sandbox. Neither touches a deny,
    /// and no grant a call that asks to leave the sandbox.
    pub fn apply(&self, grants: &[Grant], call: &Call, judged: Explanation) -> Explanation {
        if grants.is_empty()
            || !matches!(judged.decision.effect, Effect::Ask | Effect::Pass)
            || call.leaves_sandbox()
        {
            return self.place(call, judged, &[]);
        }
        let facts = Facts::of(call, &judged.actions, &[]);
        let lifts = |rule: &Rule, step: Option<usize>| {
            step.map_or_else(|| rule.allows_whole(&facts), |step| rule.lifts(&facts, step))
        };
        let bears = |rule: &Rule| rule.bears_on(call, &judged.actions);
        let kinds = grants.iter().flat_map(|grant| grant.kinds.iter().map(move |kind| (&grant.id, kind)));
        let (ids, rules): (Vec<&String>, Vec<Rule>) = kinds
            .filter_map(|(id, kind)| Some((id, kind.rule_for(&facts, &call.env).filter(bears)?)))
            .unzip();
        if rules.is_empty() {
            return self.place(call, judged, &[]);
        }
        let holds = self.holds(call, &judged.actions, &[]);
        let needed = rules.iter().position(|rule| holds.iter().any(|hold| lifts(rule, hold.step)));
        let id = ids[needed.unwrap_or(0)];

        let mut granted = self.judge_with(call, judged.actions.clone(), &rules);
        if granted.decision.effect == Effect::Allow {
            granted.decision =
                Decision { rule_id: Some(id.clone()), ..Decision::because(Effect::Allow, "granted") };
        }
        match self.place(call, granted, &rules) {
            // It could not do its work in the sandbox, and only a person can let it out.
            Explanation { placement: Some(Placement::Kept(_)), .. } => self.place(call, judged, &[]),
            placed => placed,
        }
    }
}
