//! Rules' tests on pushes and pull requests: `branch`, `protected`, `remote`, `repository` and `changes_ci`.

use askgate_analysis::{Presence, Push, Run};

use crate::RuleSpec;
use crate::command::last_match;
use crate::decide::{Match, MatchMode};
use crate::rule::{globs, is_among};

/// An empty list asks nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Destination {
    branches: Box<[String]>,
    protected: Option<bool>,
    remotes: Box<[String]>,
    /// In lower case, since code hosts ignore the case of a repository's name.
    repositories: Box<[String]>,
    changes_ci: Option<bool>,
}

impl Destination {
    pub fn new(spec: &mut RuleSpec) -> Result<Self, String> {
        let branches = globs(&mut spec.branch)?;
        if branches.first().is_some_and(|first| first.starts_with('!')) {
            return Err(
                "a branch with ! is an exception to an earlier one; put one before it, such as \"**\"".into(),
            );
        }
        let repositories = globs(&mut spec.repository)?;
        if let Some(url) = repositories.iter().find(|name| name.contains("://") || name.starts_with("git@")) {
            return Err(format!("{url:?} is a URL; write a repository as \"github.com/OWNER/NAME\""));
        }
        Ok(Self {
            branches,
            protected: spec.protected,
            remotes: globs(&mut spec.remote)?,
            repositories: repositories.iter().map(|name| name.to_lowercase()).collect(),
            changes_ci: spec.changes_ci,
        })
    }

    pub fn holds(&self, run: &Run, mode: MatchMode) -> Match {
        let is_listed = |name: &String| Match::from(last_match(&self.repositories, &name.to_lowercase()));
        let in_repository =
            of_all(run.repositories.iter().map(is_listed), mode).max(self.repositories.is_empty().into());
        let asks_of_push = !self.branches.is_empty()
            || !self.remotes.is_empty()
            || self.protected.or(self.changes_ci).is_some();
        in_repository
            .min(run.push.as_ref().map_or((!asks_of_push).into(), |push| self.holds_for_push(push, mode)))
    }

    fn holds_for_push(&self, push: &Push, mode: MatchMode) -> Match {
        let lands = push.branches.iter().zip(push.protected()).map(|(branch, protected)| {
            is_among(&self.branches, branch.as_ref(), |name| last_match(&self.branches, name))
                .min(is_as_wanted(self.protected, protected))
        });
        // An allow that names only a remote must not cover deleting its branches.
        let remote = push.remote.as_ref().filter(|_| push.is_plain);
        Match::all([
            of_all(lands, mode),
            is_among(&self.remotes, remote, |remote| last_match(&self.remotes, &remote.name)),
            is_as_wanted(self.changes_ci, push.changes_ci()),
        ])
    }
}

/// A deny or an ask needs one to match, and an allow all. With none, nothing is known.
fn of_all(matches: impl Iterator<Item = Match>, mode: MatchMode) -> Match {
    let outcome = match mode {
        MatchMode::Broad => matches.max(),
        MatchMode::Strict => matches.min(),
    };
    outcome.unwrap_or(Match::Maybe)
}

/// For a key that is true, false or absent.
pub(crate) fn is_as_wanted(wanted: Option<bool>, found: Presence) -> Match {
    match (wanted, found) {
        (None, _) => Match::Yes,
        (Some(_), Presence::Maybe | Presence::Likely) => Match::Maybe,
        (Some(wanted), Presence::Yes | Presence::No) => (wanted == (found == Presence::Yes)).into(),
    }
}
