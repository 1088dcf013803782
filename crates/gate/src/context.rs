//! What a person needs to know of a held call. It is stored with the request, so that showing it takes no judging.

use std::collections::BTreeSet;

use askgate_analysis::{Action, Actions, Environment, Nested, Repository, is_utility};
use askgate_common::patch::{Patch, PatchedFile};
use askgate_common::text::shortened;
use askgate_policy::{
    Call, Decision, Effect, Finding, HostFacts, Input, Match, Pin, Placement, Quorum, Verdict, below,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::judge::Judged;
use crate::saving::Saving;
use crate::{ExistingFile, PushRecord, StoredEnvironment, mask};

/// The reason codes of the denials after which the model may send the same call again.
pub(crate) const NOT_SAVED: &str = "not_saved";
pub(crate) const SANDBOX_CHANGED: &str = "sandbox_changed";
pub(crate) const SCRIPT_CHANGED: &str = "script_changed";
/// A long script has thousands of actions. Past this many, only those that are not allowed are kept.
const MOST_FINDINGS: usize = 100;
const LONGEST_ACTION: usize = 1000;
const LONGEST_TITLE: usize = 100;
const MOST_SECRETS: usize = 100;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    /// As [`askgate_analysis::Environment::repository`] names it.
    pub repository: String,
    pub branch: Option<String>,
    /// The session's title or first prompt, masked.
    pub title: Option<String>,
    /// The branch on which each push would land, where that is sure.
    pub pushes: Vec<Option<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sends: Vec<PushRecord>,
    pub findings: Vec<FindingRecord>,
    /// The ask rules that hold the call beside the request's own, each as `ask-publish (publishes)`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_rules: Vec<String>,
    /// The files that an editing tool would change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub existing: Vec<ExistingFile>,
    /// For a call that may send the project's files as they are when it runs: a digest of those files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) work: Option<String>,
    /// The files for whose sake the call is held, in words, where its rule does not make that plain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// What the call would lose, and whether askgate can restore it, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<String>,
    /// The person was told that askgate can restore the loss.
    is_restorable: bool,
    #[serde(skip_serializing_if = "Quorum::is_empty")]
    pub quorum: Quorum,
    /// The scripts that the call runs, as they were when it was held.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<Pin>,
    /// The client's own dialog asks about the call too.
    pub has_dialog: bool,
    /// The flags on the client's command line that restrict the session, with their values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restrictions: Vec<String>,
    /// These two let any process judge the call as the hook did.
    pub host: HostFacts,
    pub environment: Option<StoredEnvironment>,
    /// The credentials in the input and its scripts. A variable can carry one to where no name gives it away.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<String>,
}

/// What the rules say of one action.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingRecord {
    pub action: String,
    /// How many scripts and remote commands lead to it.
    pub depth: usize,
    pub rule: Option<(Effect, String, Match)>,
    pub origin: Option<String>,
}

impl Context {
    pub(crate) fn of(
        call: &Call,
        Judged { layers, facts, verdict, saving, .. }: &Judged,
        title: Option<String>,
    ) -> Self {
        let actions = verdict.actions();
        let all_findings = layers.findings(call, actions);
        let (env, mut findings) = (&call.env, FindingRecord::all(&all_findings, actions));
        if findings.len() > MOST_FINDINGS {
            findings.retain(|found| !matches!(found.rule, Some((Effect::Allow, ..))));
            findings.truncate(MOST_FINDINGS);
        }
        findings
            .iter_mut()
            .for_each(|found| found.action = shortened(&found.action, LONGEST_ACTION).into_owned());
        let scripts =
            actions.runs().filter_map(|run| run.script.as_ref()?.file.as_ref()).collect::<BTreeSet<_>>();
        let scripts: Vec<String> = scripts.into_iter().filter_map(|file| env.fs.read(file)).collect();
        let secrets = mask::secrets_in(&call.input)
            .into_iter()
            .chain(scripts.iter().flat_map(|text| mask::secrets(text)));
        let secrets: BTreeSet<&str> =
            secrets.filter(|secret| secret.len() >= mask::SHORTEST_SECRET).collect();
        let losses = actions.losses();
        let gap = match saving {
            Some(saving) => saving.gap(actions),
            None => Some(
                if layers.undo().is_on { "askgate has saved nothing" } else { "undo is turned off" }
                    .to_owned(),
            ),
        };
        let can_restore = || {
            format!(
                "askgate can restore {}",
                if losses.changed + losses.untracked + losses.ignored + losses.repositories == 1 {
                    "it"
                } else {
                    "them"
                }
            )
        };
        Self {
            cause: cause(&all_findings, verdict).or_else(|| outside_project(&all_findings, verdict, env)),
            other_rules: verdict.other_rules().filter_map(grounds).collect(),
            existing: ExistingFile::all(layers, call),
            work: work_digest(&all_findings, verdict, env),
            is_restorable: !losses.is_empty() && gap.is_none(),
            loss: (!losses.is_empty()).then(|| format!("{losses}; {}", gap.unwrap_or_else(can_restore))),
            pins: Pin::of_request(actions, env),
            // A longer one before any that it starts with.
            secrets: secrets.into_iter().rev().take(MOST_SECRETS).map(str::to_owned).collect(),
            repository: env.repository(),
            branch: Repository::around(env.cwd(), env).and_then(|repository| repository.branch()),
            title: title.map(|title| {
                let masked = mask::credentials(&title);
                shortened(&masked.split_whitespace().collect::<Vec<_>>().join(" "), LONGEST_TITLE)
                    .into_owned()
            }),
            pushes: actions.pushes().flat_map(|push| push.branches.clone()).collect(),
            sends: PushRecord::all(actions),
            findings,
            quorum: verdict.quorum().clone(),
            has_dialog: false,
            restrictions: Vec::new(),
            host: facts.clone(),
            environment: Some(StoredEnvironment::of(env)),
        }
    }

    /// What a yes would put at stake, in a few short sentences with no credentials. The gravest comes first.
    pub fn stakes(&self) -> Vec<String> {
        let loss = self.loss.iter().map(|loss| format!("It would lose {loss}."));
        let pushes = self.pushes_in_words().into_iter().map(|push| format!("The push {push}."));
        let replaced = self.replacements().map(|replacement| format!("It replaces {replacement}."));
        loss.chain(pushes).chain(replaced).map(|sentence| self.masked(&sentence)).collect()
    }

    /// For each push, words that follow "the push".
    pub fn pushes_in_words(&self) -> Vec<String> {
        // An earlier release stored only the branches.
        let of_branch = |branch: &Option<String>| match branch {
            Some(branch) => format!("lands on {branch}"),
            None => PushRecord::default().to_string(),
        };
        match &self.sends[..] {
            [] => self.pushes.iter().map(of_branch).collect(),
            sends => sends.iter().map(PushRecord::to_string).collect(),
        }
    }

    /// The files that the call replaces whole, each as `the existing notes.txt, which has 200 lines`.
    pub fn replacements(&self) -> impl Iterator<Item = String> {
        self.existing.iter().filter(|file| file.is_replaced).map(ExistingFile::to_string)
    }

    /// Why an approval of the request would not let its call run, given the verdict that the call gets now.
    pub fn denial(&self, current: &Verdict, env: &Environment) -> Option<Decision> {
        match current.effect() {
            Effect::Deny => Some(current.decision().clone()),
            _ if !self.quorum.includes(current.quorum()) => {
                Some(current.quorum().denial("approvers_changed", "they were not asked"))
            }
            Effect::Allow | Effect::Pass | Effect::Ask => self.changed_script(env),
        }
    }

    /// A denial, if the person was promised that askgate can restore what the call loses, and it no longer can.
    pub(crate) fn broken_promise(&self, saving: Option<&Saving>, actions: &Actions) -> Option<Decision> {
        let gap = saving.filter(|_| self.is_restorable)?.gap(actions)?;
        let advice = Some(format!("It was approved as one that can be undone, but {gap}."));
        Some(Decision { advice, ..Decision::because(Effect::Deny, NOT_SAVED) })
    }

    /// A denial, if the call would no longer run what it would have when it was held.
    pub fn changed_script(&self, env: &Environment) -> Option<Decision> {
        let pin = self.pins.iter().find(|pin| pin.has_changed(env))?;
        let changed = if pin.is_head() { "The branch" } else { pin.file_name() };
        let advice = Some(format!("{changed} has changed since the request was made."));
        Some(Decision { advice, ..Decision::because(Effect::Deny, SCRIPT_CHANGED) })
    }

    /// A text that was made from the call, such as an action, without the call's credentials.
    pub fn masked(&self, text: &str) -> String {
        mask::credentials(
            &self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, mask::MASK)),
        )
    }
}

/// As for `git commit … && git push` and `npm publish`. Files that cannot be listed count as changing all the time.
fn work_digest(findings: &[Finding], verdict: &Verdict, env: &Environment) -> Option<String> {
    let (fs, publishes) = (&env.fs, publishes(verdict.decision()));
    let mut pushes = verdict.actions().pushes().peekable();
    let has_own_words = verdict.actions().runs().all(|run| run.name() == "gh" || is_utility(run.name()));
    let sends_work = match pushes.peek() {
        Some(_) => pushes.any(|push| push.follows_commit),
        // A comment or a pull request is made of the call's own words.
        None => publishes && !has_own_words,
    };
    let sends_work = sends_work || matches!(verdict.placement(), Some(Placement::Outside { .. }));
    let sends_build = sends_build(findings, verdict);
    let checkout = fs.checkout(&fs.work_tree(env.cwd()).filter(|_| sends_work || sends_build)?)?;
    let digest = if sends_build { checkout.build_digest() } else { checkout.work_digest() };
    Some(digest.unwrap_or_else(|| ulid::Ulid::generate().to_string()))
}

/// Whether a program other than git and gh is held for publishing. Such a program sends files that git ignores too.
fn sends_build(findings: &[Finding], verdict: &Verdict) -> bool {
    let held = [verdict.decision()].into_iter().chain(verdict.other_rules()).filter(|held| publishes(held));
    let rules: Vec<&String> = held.filter_map(|held| held.rule_id.as_ref()).collect();
    findings.iter().any(|found| {
        matches!(found.action, Action::Run(run) if !["git", "gh"].contains(&run.name()))
            && found.rule.as_ref().is_some_and(|(_, id, _)| rules.contains(&id))
    })
}

fn publishes(decision: &Decision) -> bool {
    decision.reason_code.as_deref() == Some("publishes")
}

impl FindingRecord {
    /// For the actions of a call that bear on its outcome.
    pub fn all(findings: &[Finding], actions: &Actions) -> Vec<Self> {
        let bearing = findings.iter().zip(&actions.steps).filter(|(found, step)| {
            let needs_allow =
                found.action.needs_allow() && !matches!(step.nested, Some(Nested::Elsewhere(_)));
            needs_allow || !matches!(found.rule, None | Some((Effect::Allow, ..)))
        });
        bearing
            .map(|(found, step)| Self {
                action: found.to_string(),
                depth: std::iter::successors(step.nested, |nested| actions.steps[nested.runner()].nested)
                    .count(),
                rule: found.rule.clone(),
                origin: found.origin.clone(),
            })
            .collect()
    }
}

fn cause(findings: &[Finding], verdict: &Verdict) -> Option<String> {
    let held_by = verdict.decision().rule_id.as_ref()?;
    findings
        .iter()
        .filter(|found| found.rule.as_ref().is_some_and(|(_, id, _)| id == held_by))
        .find_map(Finding::cause)
}

/// A file outside the project that no rule speaks of. Reading one is a cause only where the default holds the call.
fn outside_project(findings: &[Finding], verdict: &Verdict, env: &Environment) -> Option<String> {
    let is_by_default = verdict.decision().reason_code.as_deref() == Some("default");
    let outside = findings.iter().zip(&verdict.actions().steps).filter_map(|(found, step)| {
        let Action::File(file) = found.action else { return None };
        let (path, writes) = (&file.path.as_ref()?.real, file.access.is_write());
        let is_cause =
            found.rule.is_none() && step.nested.is_none() && !file.guessed && (writes || is_by_default);
        (is_cause && below(&env.folders.project.real, path).is_none()).then_some((file.access, path))
    });
    let (access, path) = outside.min_by_key(|(access, _)| !access.is_write())?;
    Some(format!("{access} {}, which is outside the project", path.trim_end_matches("/*")))
}

fn grounds(Decision { rule_id, reason_code, .. }: &Decision) -> Option<String> {
    let code = reason_code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default();
    Some(format!("{}{code}", rule_id.as_ref()?))
}

/// The part of an input that says most about it. Hidden characters are still in it.
pub fn gist(tool: &str, input: &Input) -> String {
    const TELLING: [&str; 8] =
        ["command", "file_path", "notebook_path", "url", "pattern", "query", "path", "dir_path"];
    const LONGEST: usize = 120;
    if let Some(patch) = Patch::of_call(tool, input) {
        let files: Vec<String> = patch.files.iter().map(PatchedFile::in_words).collect();
        return shortened(&files.join(", "), LONGEST).into_owned();
    }
    // What matters in an MCP call's input is anyone's guess, so none of it is left out.
    let telling =
        TELLING.iter().find_map(|field| input.get(*field)?.as_str()).filter(|_| !tool.starts_with("mcp__"));
    telling.map_or_else(
        || shortened(&Value::Object(input.clone()).to_string(), LONGEST).into_owned(),
        |text| shortened(text, LONGEST).into_owned(),
    )
}
