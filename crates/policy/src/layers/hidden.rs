//! Commands that the unknown part of a line may hide, as in `eval "git reset --hard $X"`. No wall would stop those.

use std::borrow::Cow;
use std::collections::BTreeMap;

use askgate_analysis::{Action, Actions, Operation};

use super::Layers;
use crate::rule::Subject;
use crate::{Call, Decision, Effect, Opening, WILDCARD};

/// A longer text is not searched, and so is asked about.
const LONGEST_SEARCHED: usize = 256 << 10;

impl Layers {
    /// An ask, if the bare words of the call spell a command that a rule stops and that none of the actions shows.
    pub(super) fn hidden_command(&self, call: &Call, actions: &Actions) -> Option<Decision> {
        let texts = suspect_texts(call, actions);
        let advice = match texts.iter().map(String::len).sum() {
            0 => return None,
            1..=LONGEST_SEARCHED => {
                let command = self.stopped_command_in(&texts.join("\n"), call, actions)?;
                format!("Part of the call is only known when it runs, and may be `{command}`.")
            }
            _ => "Part of the call is only known when it runs, and the call is too long to search.".into(),
        };
        Some(Decision { advice: Some(advice), ..Decision::because(Effect::Ask, "unknown_action") })
    }

    /// The longest such command, or just its program if the text has no more of it.
    fn stopped_command_in(&self, text: &str, call: &Call, actions: &Actions) -> Option<String> {
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.:/".contains(c));
        // A folder's name is no command.
        words
            .filter_map(|word| word.rsplit('/').next())
            .for_each(|word| *counts.entry(word).or_default() += 1);
        // Beside a wildcard, a word may be part of a longer one.
        let is_there = |word: &Cow<str>| match word.contains(WILDCARD) {
            true => word.split(WILDCARD).all(|part| text.contains(part)),
            false => counts.contains_key(&**word),
        };
        let hidden_part = |command: Vec<Cow<str>>| {
            let (path, rest) = command.split_first()?;
            let program = path.rsplit('/').next()?;
            let count = *counts.get(program)?;
            let seen = || actions.runs().filter(|run| run.name() == program);
            // A word that stands only among the arguments of such a program is in no unknown part.
            let is_spare = |word: &Cow<str>| {
                let shown = seen().filter(|run| run.args.iter().any(|arg| arg.word.is(word))).count();
                counts.get(&**word).is_none_or(|count| *count > shown)
            };
            if rest.iter().all(is_there) && rest.iter().any(is_spare) {
                return Some(command.join(" ").replace(WILDCARD, "*"));
            }
            (count > seen().count()).then(|| program.to_owned())
        };
        let keys: Vec<String> = counts.keys().map(|word| format!("run {}", word.to_lowercase())).collect();
        let mut found = Vec::new();
        for policy in self.joined().chain(self.untrusted()) {
            let from_packs = policy.read_pieces(&keys);
            for rule in policy.active(&from_packs, &[]).iter().map(|active| active.rule) {
                if let Some(Subject::Run(commands, _)) = &rule.subject
                    && rule.effect != Effect::Allow
                    && rule.concerns(&call.tool)
                {
                    found.extend(commands.words().filter_map(hidden_part));
                }
            }
        }
        found.into_iter().max_by_key(String::len)
    }
}

/// Where a hidden command could be spelled: in the words of a program with an unclear argument, else anywhere in the line.
fn suspect_texts(call: &Call, actions: &Actions) -> Vec<String> {
    let unknown = actions
        .steps
        .iter()
        .filter(|step| matches!(step.action, Action::Unknown(_)) && step.nested.is_none());
    let programs: Option<BTreeMap<usize, String>> =
        unknown.map(|step| Some((step.parent?, actions.run(step.parent?)?.to_string()))).collect();
    let line = |operation| match operation {
        Operation::Shell(line) => Some(Opening::without_request(line).to_owned()),
        _ => None,
    };
    match programs {
        Some(programs) => programs.into_values().collect(),
        None => call.operations().into_iter().filter_map(line).collect(),
    }
}
