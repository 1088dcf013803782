//! The commands of a line that go through a stub, and how far the line's approval reaches for them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use askgate_analysis::{Action, Actions, Environment, Nested, Presence, Run, Start, Word};
use askgate_common::glob;
use askgate_common::text::is_among;
use serde::{Deserialize, Serialize};

use super::{Layers, Setting};
use crate::sandbox::{Reach, likely_words};
use crate::{Alone, Call, Decision, Program, SessionSandbox, Way};

/// A command in a line's text whose program has a stub.
pub(super) struct StubCommand {
    pub step: usize,
    /// These two assume an ordinary value for each word that only the run will tell.
    pub way: Way,
    pub decision: Decision,
    pub held: HeldCommand,
}

/// A command as a person sees it in a held call. Their approval runs one real command that fits it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldCommand {
    words: Vec<Pattern>,
    flags: BTreeSet<String>,
    /// `NAME=value`, or `NAME` if only the run will tell the value.
    variables: BTreeSet<String>,
    folder: Option<PathBuf>,
    /// For a push, where the text shows them.
    branches: Option<Vec<String>>,
    /// The rules that hold it.
    rules: BTreeSet<String>,
    /// It works in the session's own repository, and so not in one that confined code makes meanwhile.
    is_in_own_repository: bool,
    offset: usize,
    /// `None` if it is in a loop, and the approval is for any number of rounds.
    round: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pattern {
    Word(String),
    /// One word, in which `*` stands for any text.
    Like(String),
    /// Any number of such words.
    Many(String),
}

impl Layers {
    /// Where a call that is one literal command can do its work, if it comes from within the session's sandbox.
    pub fn way(&self, call: &Call, actions: &Actions, sandbox: &SessionSandbox) -> Way {
        let walls = self.walls_in(call, sandbox);
        walls.map_or(Way::Inside(None), |walls| Way::of(actions, &Reach::new(&walls, &call.env)))
    }

    pub(super) fn stub_commands(
        &self,
        call: &Call,
        actions: &Actions,
        reach: &Reach,
        setting: Setting,
    ) -> Vec<StubCommand> {
        let starts: BTreeSet<&Start> = actions.starts.iter().collect();
        let commands = starts.into_iter().filter_map(|start| {
            let is_here = !matches!(actions.steps[start.step].nested, Some(Nested::Elsewhere(_)));
            let run = actions.run(start.step).filter(|_| is_here)?;
            let program = Program::of(run, &call.env)?;
            let set = settings(actions).filter(|(name, _)| program.takes(name));
            let set: Vec<(&str, &str)> = set.map(|(name, value)| (name, value.unwrap_or("1"))).collect();
            let mut alone = call.of_one_command(&set, &likely_words(run))?;
            // git's own `-C` is still among the words.
            let has_own_folder = run.name() == "git" && run.args.iter().any(|arg| arg.word.is("-C"));
            alone.env.folders.cwd = start.folder.clone().filter(|_| !has_own_folder).unwrap_or(call.env.cwd().into());
            let judged = self.rule(&alone, self.actions(&alone), setting);
            let held = HeldCommand { rules: self.holding_rules(&alone, &judged.actions), ..HeldCommand::of(actions, start, run, &call.env) };
            let has_unknown_host = |step: &usize| matches!(&actions.steps[*step].action, Action::Host(host) if host.name.is_none());
            let is_unknown = program.is_for_closed_hosts && actions.under(start.step).iter().any(has_unknown_host);
            let way = if is_unknown { Way::Inside(None) } else { Way::of(&judged.actions, reach) };
            let is_in_own_repository = start.folder.is_some() && matches!(way, Way::Alone(Alone { own_repository: Some(_), .. }));
            let held = HeldCommand { is_in_own_repository, ..held };
            Some(StubCommand { step: start.step, way, decision: judged.decision, held })
        });
        commands.collect()
    }

    /// The indexes of the `held` commands that a call of one literal command fits.
    pub fn fitting(&self, held: &[HeldCommand], call: &Call, actions: &Actions, alone: &Alone) -> Vec<usize> {
        let first = actions.starts.iter().filter(|start| actions.steps[start.step].nested.is_none()).min();
        let Some(real) = first
            .and_then(|start| Some(HeldCommand::of(actions, start, actions.run(start.step)?, &call.env)))
        else {
            return Vec::new();
        };
        let real = HeldCommand {
            rules: self.holding_rules(call, actions),
            is_in_own_repository: alone.own_repository.is_some(),
            ..real
        };
        (0..held.len()).filter(|index| held[*index].takes_in(&real)).collect()
    }

    fn holding_rules(&self, call: &Call, actions: &Actions) -> BTreeSet<String> {
        let holds = self.holds(call, actions, &[]);
        holds.into_iter().flat_map(|hold| hold.objections).map(|objection| objection.rule_id).collect()
    }
}

impl HeldCommand {
    fn of(actions: &Actions, start: &Start, run: &Run, env: &Environment) -> Self {
        let wrappers =
            std::iter::successors(actions.steps[start.step].parent, |step| actions.steps[*step].parent);
        let is_repeated =
            wrappers.filter_map(|step| actions.run(step)).any(|run| is_among("xargs find watch", run.name()));
        let variable = |(name, value): (&str, Option<&str>)| {
            value.map_or_else(|| name.into(), |value| format!("{name}={value}"))
        };
        let flags = run.flags.iter().filter(|(_, presence)| *presence > Presence::Maybe);
        Self {
            words: [Pattern::Word(run.program.clone())]
                .into_iter()
                .chain(run.args.iter().map(|arg| Pattern::of(&arg.word)))
                .collect(),
            flags: flags.filter_map(|(flag, _)| flag.split('=').next()).map(str::to_owned).collect(),
            variables: settings(actions).map(variable).collect(),
            folder: start.folder.as_ref().map(|folder| env.resolve(folder).real.into()),
            branches: run.push.as_ref().and_then(|push| push.branches.iter().cloned().collect()),
            rules: BTreeSet::new(),
            is_in_own_repository: false,
            offset: start.offset,
            round: start.round.filter(|_| !is_repeated),
        }
    }

    /// Whether both stand at one place in the text, where the line may come in more than one state.
    pub fn is_same_use(&self, other: &Self) -> bool {
        (self.offset, self.round, &self.words) == (other.offset, other.round, &other.words)
    }

    /// Its program, if the approval is for any number of uses.
    pub fn repeated_program(&self) -> Option<&str> {
        self.words.first().filter(|_| self.round.is_none()).map(Pattern::text)
    }

    /// A word that the text left open may be anything, but no further option, and nothing that another rule holds.
    fn takes_in(&self, real: &Self) -> bool {
        let words: Vec<&str> = real.words.iter().map(Pattern::text).collect();
        let is_set = |set: &String| {
            self.variables.contains(set) || self.variables.contains(set.split('=').next().unwrap_or_default())
        };
        // A pull passes on to its fetch only those of its options that concern the fetch, from the top of the worktree.
        let is_pull = |words: &[Pattern]| words.iter().any(|word| word.text() == "pull");
        if words.get(..2) == Some(&["git", "pull"]) && is_pull(&self.words) {
            let mut operands = real.words.iter().filter(|word| !word.text().starts_with('-'));
            let is_shown =
                |word: &Pattern| self.words.iter().any(|own| fit(std::slice::from_ref(own), &[word.text()]));
            return operands.all(is_shown) && real.rules.is_subset(&self.rules);
        }
        fit(&self.words, &words)
            && (self.words == real.words || real.flags.is_subset(&self.flags))
            && real.rules.is_subset(&self.rules)
            && (real.is_in_own_repository || !self.is_in_own_repository)
            && real.variables.iter().all(is_set)
            && (self.folder.is_none() || self.folder == real.folder)
            && (self.branches.is_none() || self.branches == real.branches)
    }
}

impl Pattern {
    fn of(word: &Word) -> Self {
        match word.text() {
            Some(text) if text.contains(Word::UNCHOSEN) => {
                Self::Like(text.replace(Word::STAMP, "*").replace(Word::UNCHOSEN, "*"))
            }
            // The line may make the files that such a pattern then matches.
            Some(text) if text.contains('*') && !text.contains(char::is_whitespace) => {
                Self::Many(text.into())
            }
            Some(text) => Self::Word(text.into()),
            None if word.splits() || matches!(word, Word::Listed(_)) => {
                Self::Many(format!("{}*", word.start()))
            }
            None => Self::Like(format!("{}*", word.start())),
        }
    }

    fn text(&self) -> &str {
        let (Self::Word(text) | Self::Like(text) | Self::Many(text)) = self;
        text
    }
}

fn fit(patterns: &[Pattern], words: &[&str]) -> bool {
    // The numbers of words that the patterns so far can have taken.
    let mut taken = BTreeSet::from([0]);
    for pattern in patterns {
        let is_like =
            |at: &usize| words.get(*at).is_some_and(|word| glob::matches_stars(pattern.text(), word));
        let more = taken.iter().flat_map(|&at| match pattern {
            Pattern::Word(text) => at + 1..at + 1 + usize::from(words.get(at) == Some(&text.as_str())),
            Pattern::Like(_) => at + 1..at + 1 + usize::from(is_like(&at)),
            Pattern::Many(_) => at..at + 1 + (at..).take_while(is_like).count(),
        });
        taken = more.collect();
    }
    taken.contains(&words.len())
}

/// The variables that the line sets for its programs.
fn settings(actions: &Actions) -> impl Iterator<Item = (&str, Option<&str>)> {
    actions.steps.iter().filter_map(|step| match &step.action {
        Action::Env(set) if !matches!(step.nested, Some(Nested::Elsewhere(_))) => {
            Some((set.name.as_str(), set.value.as_deref()))
        }
        _ => None,
    })
}
