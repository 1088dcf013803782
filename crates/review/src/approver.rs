//! Giving a grant or writing a rule, and approving the waiting requests that this covers.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use askgate_analysis::Environment;
use askgate_authoring::{Draft, add_rules, edit};
use askgate_common::text::counted;
use askgate_gate::{Approvals, Choice, Files, Judge, Registry, Request, Review, Settled, Term, Time};
use askgate_hosts::restore;
use askgate_policy::{Bounds, Decision, Effect, Policy, RuleSpec, Source, project_file};

use crate::{Offer, Reach, view};

/// A person at the queue.
pub struct Approver {
    pub approvals: Approvals,
    pub judge: Judge,
    pub actor: String,
    pub files: Files,
}

impl Approver {
    pub fn new(approvals: Approvals, files: &Files, actor: String) -> Result<Self> {
        Ok(Self { approvals, judge: Judge::open(files.clone())?, actor, files: files.clone() })
    }

    /// Stores the grant or writes the rules, and says what it did.
    pub fn apply(&self, offer: &Offer) -> Result<String> {
        let Offer { request, kinds, reach, env } = offer;
        self.approvals.check_approver(request)?;
        // A wider grant or a rule could cover the agent's own calls, whoever made this request.
        if *reach != Reach::Grant(Term::Session) {
            self.check_outside_session()?;
        }
        let current = self.approvals.find(&request.record.id, Time::now())?;
        ensure!(
            current.choice() != Some(Choice::Deny),
            "it is already settled: {}",
            view::standing(&current)
        );
        match reach {
            Reach::Grant(term) if !kinds.is_empty() => {
                let grant = self.approvals.grant(request, &env.repository(), kinds, *term, &self.actor)?;
                Ok(format!("Granted {} as {}.", offer.extent(), grant.id))
            }
            _ => self.write(offer),
        }
    }

    /// Writes the rules for a call that has no request, and says what it did.
    pub fn allow(&self, offer: &Offer<()>) -> Result<String> {
        self.check_outside_session()?;
        self.write(offer)
    }

    /// Fails if an agent has started this process.
    pub fn check_outside_session(&self) -> Result<()> {
        ensure!(
            !self.files.is_run_by_an_agent(),
            "a session cannot grant or write rules; do it from another terminal"
        );
        Ok(())
    }

    fn write<R>(&self, offer: &Offer<R>) -> Result<String> {
        match offer.reach {
            _ if offer.kinds.is_empty() => Ok("Your policy allows it already.".into()),
            Reach::ProjectPolicy => self.add_to_project(&offer.env, &mut offer.rules()),
            Reach::UserPolicy | Reach::Grant(_) => add_to_policy(&self.files, &mut offer.rules()),
        }
    }

    /// Makes a change, and then approves the pending and parked requests that it has come to allow.
    pub fn covering<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<(T, Vec<Request>)> {
        let before = self.approvals.unanswered(Time::now())?;
        let allowed: HashSet<&String> = before
            .iter()
            .filter(|request| self.allowing(request).is_some())
            .map(|request| &request.record.id)
            .collect();
        let is_newly_allowed =
            |request: &Request| match before.iter().any(|old| old.record.id == request.record.id) {
                true => !allowed.contains(&request.record.id),
                // When it is the client that asks, the policy may have allowed the call all along.
                false => request.reason_code.as_deref() != Some("host_asks"),
            };
        let changed = change()?;
        // A call that is recorded after this has seen the change.
        self.approvals.await_writers()?;
        let mut covered = Vec::new();
        for request in self.approvals.unanswered(Time::now())? {
            let may_approve = is_newly_allowed(&request) && self.approvals.check_approver(&request).is_ok();
            let Some(decision) = may_approve.then(|| self.allowing(&request)).flatten() else { continue };
            let reason_code = Some(decision.reason_code.clone().unwrap_or_else(|| "new_rule".into()));
            let review =
                Review { reason_code, covered_by: Some(decision), ..Review::new(Choice::Allow, &self.actor) };
            if let Settled::Now { .. } | Settled::Late(_) =
                self.approvals.answer(&request, &review, Time::now())?
            {
                covered.push(request);
            }
        }
        Ok((changed, covered))
    }

    /// The decision that would allow the request's call now. One that cannot be judged is not allowed.
    fn allowing(&self, request: &Request) -> Option<Decision> {
        let call = restore(request.call());
        let verdict = self.judge.verdict_on(request, &self.judge.layers(&call.env).ok()?, &call).ok()?;
        // An approval runs the call where it was queued to run. When it is the client that asks, that is settled.
        let runs_as_queued = request.dispatch.matches(verdict.placement())
            || request.reason_code.as_deref() == Some("host_asks") && request.dispatch.input.is_some();
        (verdict.effect() == Effect::Allow && runs_as_queued).then(|| verdict.decision().clone())
    }

    /// The file is trusted afterwards, so it must have been before: else rules that nobody has seen would count.
    fn add_to_project(&self, env: &Environment, rules: &mut [RuleSpec]) -> Result<String> {
        let (file, repository, registry) =
            (project_file(env), env.repository(), Registry::open(&self.files)?);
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
pub fn add_to_policy(files: &Files, rules: &mut [RuleSpec]) -> Result<String> {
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
