//! The kinds of push and of pull request.

use askgate_analysis::{Presence, Push, Run, Word};
use askgate_common::glob;
use askgate_hosts::tools::shell_call;
use askgate_policy::{Call, Kind, Layers, OneOrMore, Rule, RuleSpec};

use super::subcommands::operands;
use super::{Breadth, Held, allow};

/// Options that make a push more than a push. At GitLab, a push option can merge the branch.
const FORCES: &str = "-f|--force|--force-with-lease|-d|--delete|--mirror|--prune|-o|--push-option";
const PULL_REQUEST_VERBS: [&str; 3] = ["create", "edit", "comment"];
/// Options with which those do more than write.
const BEYOND_WRITING: &str = "--delete-last|--auto";
/// Stands for any branch that is not protected.
const SOME_BRANCH: &str = "askgate/some-other-branch";

pub(super) fn writes_pull_request(run: &Run) -> bool {
    let words: Vec<&str> = run.operands().take(2).map(Word::start).collect();
    run.name() == "gh"
        && matches!(words[..], ["pr", verb] if verb == "new" || PULL_REQUEST_VERBS.contains(&verb))
}

impl Held<'_> {
    pub(super) fn push(&self, step: usize, run: &Run, push: &Push, breadth: Breadth) -> Option<Kind> {
        let branches = push.branches.iter().map(Option::as_deref).collect::<Option<Vec<&str>>>();
        let Some((branches, remote)) = branches.zip(push.remote.as_ref()) else {
            return self.unsure_push(step, run);
        };
        let keeps_ci = push.changes_ci() == Presence::No;
        let place = format!("{} ({})", remote.name, run.repositories.join(" and "));
        let unforced = |about: &str, which: &str| {
            allow(about, format!("push {which} {place}, without force"), |rule| {
                rule.command = Some(OneOrMore::one("git push".into()));
                rule.flags = Some(OneOrMore::one(format!("!{FORCES}")));
            })
        };
        let these_branches = OneOrMore::of(branches.iter().map(|branch| glob::escape(branch)));
        let (mut kind, branch) = match breadth {
            _ if breadth == Breadth::Narrow || has_any(run, FORCES) => {
                (self.exactly(step, run)?, these_branches)
            }
            Breadth::Wide => (unforced("git push", "any branch to"), Some(OneOrMore::one("**".into()))),
            _ if keeps_ci && push.protected().all(|protected| protected == Presence::No) => {
                (unforced("push other branches", "other branches than the protected ones to"), None)
            }
            _ => (unforced("git push", &format!("to {} at", branches.join(" and "))), these_branches),
        };
        kind.words +=
            if keeps_ci { ", unless it changes CI's files" } else { ", even if it changes CI's files" };
        kind.rule = RuleSpec {
            protected: branch.is_none().then_some(false),
            branch,
            remote: Some(OneOrMore::one(glob::escape(&remote.name))),
            repository: repositories(run),
            changes_ci: keeps_ci.then_some(false),
            ..kind.rule
        };
        Some(kind)
    }

    fn unsure_push(&self, step: usize, run: &Run) -> Option<Kind> {
        // Words that name their branch mean the same after the next checkout, and any others do not.
        let words: Vec<&str> = operands(run).filter_map(|(_, arg)| arg.word.text()).collect();
        let names_it = words.len() > 2 && !words.iter().any(|word| word.ends_with("HEAD") || *word == "@");
        let mut kind = self.exactly(step, run)?;
        kind.rule.repository = repositories(run);
        if names_it {
            Some(Kind { pins: Vec::new(), ..kind })
        } else {
            Some(kind).filter(|kind| !kind.pins.is_empty())
        }
    }

    pub(super) fn pull_request(&self, step: usize, run: &Run, breadth: Breadth) -> Option<Kind> {
        let mut kind =
            if breadth == Breadth::Narrow || run.repositories.is_empty() || has_any(run, BEYOND_WRITING) {
                self.exactly(step, run)?
            } else {
                let place = if breadth == Breadth::Wide {
                    "any repository".into()
                } else {
                    run.repositories.join(" or ")
                };
                let words = format!("open, edit and comment on pull requests in {place}, without merging");
                allow("pull requests", words, |rule| {
                    rule.command = OneOrMore::of(PULL_REQUEST_VERBS.map(|verb| format!("gh pr {verb}")));
                    rule.flags = Some(OneOrMore::one(format!("!{BEYOND_WRITING}")));
                })
            };
        kind.rule.repository = repositories(run).filter(|_| breadth != Breadth::Wide || kind.rule.exact);
        Some(kind)
    }
}

/// Whoever lets an agent push its branches means its pull requests too, and the other way round. Gives the other of
/// the two usual kinds, if `kinds` has one. It lifts the same ask rules, and is left out if it would change nothing.
pub fn companion(layers: &Layers, call: &Call, kinds: &[Kind]) -> Option<Kind> {
    let is_push = |kind: &&Kind| kind.rule.protected == Some(false);
    let given = kinds.iter().find(is_push).or(kinds.iter().find(|kind| kind.rule.repository.is_some()))?;
    let remote = given.rule.remote.as_ref().map_or("origin", |names| &names[0]);
    let (push, pull_request) =
        (format!("git push {} {SOME_BRANCH}", shlex::try_quote(remote).ok()?), "gh pr create");
    let (own, other) = if is_push(&given) { (&*push, pull_request) } else { (pull_request, &*push) };

    let rules: Vec<Rule> = kinds.iter().filter_map(|kind| kind.rule.clone().try_into().ok()).collect();
    let usual_kind = |line: &str, added: &[Rule]| {
        let call = shell_call(line, call.env.clone());
        let actions = layers.ruling(&call).actions;
        let hold = layers.holds(&call, &actions, added).into_iter().next()?;
        let held = Held { call: &call, actions: &actions, objections: &hold.objections };
        let is_liftable = super::check(&hold, &actions).is_ok() && !held.is_grave();
        held.kind(hold.step, Breadth::Usual)
            .filter(|kind| is_liftable && kind.rule.repository.is_some() && !kind.rule.exact)
    };
    // A kind for another repository than this folder's has no companion here.
    usual_kind(own, &[]).filter(|usual| usual.words == given.words)?;
    let mut kind = usual_kind(other, &rules)
        .filter(|kind| kind.rule.overrides == given.rule.overrides && kind.rule.branch.is_none())?;
    kind.rule.id = super::free_id(&kind.rule.id, |id| layers.user().has_rule(id));
    Some(kind)
}

fn has_any(run: &Run, flags: &str) -> bool {
    flags.split('|').any(|flag| run.has(flag) != Presence::No)
}

fn repositories(run: &Run) -> Option<OneOrMore> {
    OneOrMore::of(run.repositories.iter().map(|name| glob::escape(name)))
}
