//! Answering once for many calls: what the command line and the inbox share.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use askgate_analysis::Environment;
use askgate_authoring::{Breadth, Draft, add_rules, counted, edit, keep_to_project, lasting, propose};
use askgate_gate::{
    Approvals, Choice, Files, Judge, Registry, Request, Review, Settled, Status, Term, Time, process, roughly,
};
use askgate_hosts::restore;
use askgate_policy::{Bounds, Decision, Effect, Kind, Placement, Policy, RuleSpec, Source, project_file};

use crate::sandbox::layers_for;
use crate::view;

/// How far an approval reaches beyond its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Grant(Term),
    UserPolicy,
    ProjectPolicy,
}

/// What an approval would allow from now on. It is shown first, and then applied just as it was shown.
#[derive(Debug)]
pub(crate) struct Offer {
    pub request: Request,
    /// None if the policy allows the call already.
    pub kinds: Vec<Kind>,
    pub reach: Reach,
    env: Environment,
}

impl Offer {
    pub fn new(judge: &Judge, request: &Request, reach: Reach, breadth: Breadth) -> Result<Self> {
        let call = restore(request.call())?;
        ensure!(
            call.env.fs.is_visible() || matches!(reach, Reach::Grant(Term::Session) | Reach::UserPolicy),
            "its repository is on another machine; choose the session, or your own policy"
        );
        let name = if matches!(reach, Reach::Grant(_)) { propose } else { lasting };
        let mut kinds = name(&judge.layers(&call.env)?, &call, breadth)?;
        // A project's policy cannot lift the user's ask.
        let overrides = kinds.iter().any(|kind| kind.rule.overrides.is_some());
        let reach = match reach {
            Reach::ProjectPolicy if overrides => {
                kinds.iter_mut().for_each(|kind| keep_to_project(kind, &call.env));
                Reach::UserPolicy
            }
            // The file is shared, and applies here alone in any case.
            Reach::ProjectPolicy => {
                kinds.iter_mut().for_each(|kind| kind.rule.project = None);
                reach
            }
            Reach::Grant(_) | Reach::UserPolicy => reach,
        };
        Ok(Self { request: request.clone(), kinds, reach, env: call.env })
    }

    /// Each kind in words.
    pub fn words(&self) -> Vec<String> {
        let words = |kind: &Kind| {
            if matches!(self.reach, Reach::Grant(_)) { kind.while_pinned() } else { kind.words.clone() }
        };
        self.kinds.iter().map(words).collect()
    }

    /// `for this session`, `for 2h in shop`.
    pub fn extent(&self) -> String {
        let repository = view::repository_name(&self.env.repository());
        match self.reach {
            Reach::Grant(Term::Session) => "for this session".into(),
            Reach::Grant(Term::For(time)) => format!("for {} in {repository}", roughly(time)),
            Reach::UserPolicy if self.kinds.iter().any(|kind| kind.rule.project.is_some()) => "always".into(),
            Reach::UserPolicy => "always, in every project".into(),
            Reach::ProjectPolicy => format!("always, in {repository}"),
        }
    }

    /// Whether applying one makes the other needless.
    pub fn is_like(&self, other: &Self) -> bool {
        let place = |offer: &Self| match offer.reach {
            Reach::Grant(Term::Session) => offer.request.record.session_id.clone() + &offer.env.repository(),
            Reach::Grant(Term::For(_)) | Reach::ProjectPolicy => offer.env.repository(),
            Reach::UserPolicy => String::new(),
        };
        (&self.kinds, self.reach, place(self)) == (&other.kinds, other.reach, place(other))
    }

    fn rules(&self) -> Vec<RuleSpec> {
        self.kinds.iter().map(|kind| kind.rule.clone()).collect()
    }
}

/// A person at the queue.
pub(crate) struct Approver {
    pub approvals: Approvals,
    pub judge: Judge,
    pub actor: String,
    files: Files,
}

impl Approver {
    pub fn new(approvals: Approvals, files: &Files, actor: String) -> Result<Self> {
        Ok(Self { approvals, judge: Judge::open(files.clone())?, actor, files: files.clone() })
    }

    /// Stores the grant or writes the rules, and says what it did.
    pub fn apply(&self, offer: &Offer) -> Result<String> {
        let Offer { request, kinds, reach, env } = offer;
        request.check_approver()?;
        // It could reach that agent's own calls, whoever made the request.
        ensure!(
            *reach == Reach::Grant(Term::Session) || !process::is_run_by_an_agent(),
            "a session cannot grant or write rules; do it from another terminal"
        );
        let current = self.approvals.find(&request.record.id, Time::now())?;
        ensure!(
            current.record.status != Status::Denied,
            "it is already settled: {}",
            view::standing(&current)
        );
        match reach {
            _ if kinds.is_empty() => Ok("Your policy allows it already.".into()),
            Reach::Grant(term) => {
                let grant = self.approvals.grant(request, &env.repository(), kinds, *term, &self.actor)?;
                Ok(format!("Granted {} as {}.", offer.extent(), grant.id))
            }
            Reach::UserPolicy => add_to_policy(&self.files, &mut offer.rules()),
            Reach::ProjectPolicy => self.add_to_project(env, &mut offer.rules()),
        }
    }

    /// Makes a change, and then approves the waiting requests that it has come to allow.
    pub fn covering<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<(T, Vec<Request>)> {
        let before = self.approvals.pending(Time::now())?;
        let allowed: HashSet<&String> = before
            .iter()
            .filter(|request| self.allowing(request).is_some())
            .map(|request| &request.record.id)
            .collect();
        let is_news = |request: &Request| match before.iter().any(|old| old.record.id == request.record.id) {
            true => !allowed.contains(&request.record.id),
            // When it is the client that asks, the policy may have allowed the call all along.
            false => request.reason_code.as_deref() != Some("host_asks"),
        };
        let changed = change()?;
        let mut covered = Vec::new();
        for request in self.approvals.pending(Time::now())? {
            let may_approve = is_news(&request) && request.check_approver().is_ok();
            let Some(decision) = may_approve.then(|| self.allowing(&request)).flatten() else { continue };
            let reason_code = Some(decision.reason_code.clone().unwrap_or_else(|| "new_rule".into()));
            let review =
                Review { reason_code, covered_by: Some(decision), ..Review::new(Choice::Allow, &self.actor) };
            if let Settled::Now { .. } = self.approvals.answer(&request, &review, Time::now())? {
                covered.push(request);
            }
        }
        Ok((changed, covered))
    }

    /// The decision that would allow the request's call now. One that cannot be judged is not allowed.
    fn allowing(&self, request: &Request) -> Option<Decision> {
        let call = restore(request.call()).ok()?;
        // An approval runs the call as it was queued, so one that is to leave must be able to do so unasked.
        let layers = if request.leaves_sandbox {
            layers_for(&self.judge, &call)
        } else {
            self.judge.layers(&call.env)
        };
        let judged =
            self.judge.judge_with_grants(&layers.ok()?, &call, Some(&request.record.session_id)).ok()?;
        let leaves = matches!(judged.placement, Some(Placement::Outside { .. }));
        Some(judged.decision)
            .filter(|decision| decision.effect == Effect::Allow && leaves == request.leaves_sandbox)
    }

    /// The file is trusted afterwards, so it must have been before: else rules that nobody has seen would count.
    fn add_to_project(&self, env: &Environment, rules: &mut [RuleSpec]) -> Result<String> {
        let (file, repository, registry) =
            (project_file(env), env.repository(), Registry::open(&self.files.db)?);
        let read = || {
            let Some(source) = Source::read_if_present(&file)? else {
                return Ok(Source { name: file.display().to_string(), text: r#"{ "version": 1 }"#.into() });
            };
            let policy = Policy::load(source.clone(), Bounds { home: env.home(), within: None })?;
            ensure!(
                registry.is_trusted(&repository, &policy.revision.digest)?,
                "{} is not trusted, so an allow there would not count; read it, then run `askgate policy trust` in its project",
                file.display()
            );
            Ok(source)
        };
        let written = add(&file, read, rules)?;
        registry.trust(
            &repository,
            &written.policy()?.revision.digest,
            &serde_json::to_string(&written.whole)?,
        )?;
        Ok(added(rules, &written) + " Commit it to have them in other worktrees.")
    }
}

/// Adds rules to the user's policy, and says so. They get the ids that they have there.
pub(crate) fn add_to_policy(files: &Files, rules: &mut [RuleSpec]) -> Result<String> {
    let written = add(&files.policy, || files.user_policy(), rules)?;
    Ok(added(rules, &written))
}

fn add(file: &Path, read: impl FnOnce() -> Result<Source>, rules: &mut [RuleSpec]) -> Result<Draft> {
    edit(file, read, |document| {
        add_rules(document, rules);
        Ok(())
    })
}

fn added(rules: &[RuleSpec], Draft { source, document, .. }: &Draft) -> String {
    format!("Added {} to {}, now version {}.", counted(rules.len(), "rule"), source.name, document.version)
}
