//! What an approval would allow beyond its own call.

use anyhow::{Result, bail, ensure};
use askgate_analysis::Environment;
use askgate_authoring::{Breadth, companion, keep_to_project, lasting, propose};
use askgate_gate::{Judge, Request, Term, roughly};
use askgate_hosts::restore;
use askgate_policy::{Call, HostFacts, Kind, RuleSpec};

use crate::view;

/// How far an approval reaches beyond its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Grant(Term),
    UserPolicy,
    ProjectPolicy,
}

/// What an approval would allow from now on. It is shown first, and then applied just as it was shown. `Offer<()>` is
/// for a call that a person has typed, which has no request.
#[derive(Debug)]
pub struct Offer<R = Request> {
    pub request: R,
    /// None if the policy allows the call already.
    pub kinds: Vec<Kind>,
    pub reach: Reach,
    pub(crate) env: Environment,
}

impl Offer {
    pub fn new(judge: &Judge, request: &Request, reach: Reach, breadth: Breadth) -> Result<Self> {
        let call = restore(request.call());
        // Its kinds would be pinned to a text that the person was not asked about.
        if let Some(advice) = request.context.changed_script(&call.env).and_then(|denial| denial.advice) {
            bail!("{}", advice.trim_end_matches('.'));
        }
        ensure!(
            call.env.fs.is_visible() || matches!(reach, Reach::Grant(Term::Session) | Reach::UserPolicy),
            "its repository is on another machine; choose the session, or your own policy"
        );
        Self::for_call(judge, request.clone(), call, &request.context.host, reach, breadth)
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
}

impl Offer<()> {
    /// The rules for a call, in the project's policy or else in the user's.
    pub fn of_rules(
        judge: &Judge,
        call: Call,
        host: &HostFacts,
        is_for_project: bool,
        breadth: Breadth,
    ) -> Result<Self> {
        let reach = if is_for_project { Reach::ProjectPolicy } else { Reach::UserPolicy };
        Self::for_call(judge, (), call, host, reach, breadth)
    }
}

impl<R> Offer<R> {
    fn for_call(
        judge: &Judge,
        request: R,
        call: Call,
        host: &HostFacts,
        reach: Reach,
        breadth: Breadth,
    ) -> Result<Self> {
        let name = if matches!(reach, Reach::Grant(_)) { propose } else { lasting };
        let layers = judge.layers(&call.env)?;
        let mut kinds = name(&layers, &call, host, breadth)?;
        kinds.extend(companion(&layers, &call, &kinds));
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
        Ok(Self { request, kinds, reach, env: call.env })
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
        let is_local = |kind: &Kind| kind.rule.project.is_some() || kind.rule.repository.is_some();
        match self.reach {
            Reach::Grant(Term::Session) => "for this session".into(),
            Reach::Grant(Term::For(time)) => format!("for {} in {repository}", roughly(time)),
            Reach::UserPolicy if self.kinds.iter().any(is_local) => "always".into(),
            Reach::UserPolicy => "always, in every project".into(),
            Reach::ProjectPolicy => format!("always, in {repository}"),
        }
    }

    pub(crate) fn rules(&self) -> Vec<RuleSpec> {
        self.kinds.iter().map(|kind| kind.rule.clone()).collect()
    }
}
