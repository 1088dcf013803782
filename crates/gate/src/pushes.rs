//! What a held call's pushes would send, as its request keeps it.

use std::fmt;

use askgate_analysis::{Actions, Presence, Push, Remote};
use askgate_common::text::{counted, shortened};
use serde::{Deserialize, Serialize};

const MOST_COMMITS: usize = 10;
const MOST_FILES: usize = 30;
const LONGEST_SUBJECT: usize = 100;
const SHORT_ID: usize = 7;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PushRecord {
    /// `None` if it is not sure.
    pub remote: Option<Remote>,
    /// Where each refspec would land, if that is surely a branch.
    pub branches: Vec<Option<String>>,
    /// The id of each ref that it sends. `None` if askgate cannot tell, and then the commits and files are unknown too.
    pub tips: Option<Vec<String>>,
    /// The newest few, each as its short id and its subject.
    pub commits: Vec<String>,
    pub commit_count: usize,
    /// The first few, with CI's files before the others.
    pub files: Vec<String>,
    pub file_count: usize,
    /// The counts stopped at a limit.
    pub has_more: bool,
    /// `None` if it is not sure.
    pub changes_ci: Option<bool>,
    /// The line may commit more before it pushes.
    pub follows_commit: bool,
}

impl PushRecord {
    /// For the actions of a verdict.
    pub fn all(actions: &Actions) -> Vec<Self> {
        actions.pushes().map(Self::of).collect()
    }

    /// Whether both are known to send the same commits to the same place.
    pub fn is_same_push(&self, other: &Self) -> bool {
        let place = |record: &Self| record.remote.clone().map(|remote| (remote.name, remote.urls));
        self.remote.is_some()
            && self.tips.is_some()
            && (place(self), &self.branches, &self.tips) == (place(other), &other.branches, &other.tips)
    }

    fn of(push: &Push) -> Self {
        let place = Self {
            remote: push.remote.clone(),
            branches: push.branches.clone(),
            changes_ci: (push.changes_ci() != Presence::Maybe).then(|| push.changes_ci() == Presence::Yes),
            follows_commit: push.follows_commit,
            ..Self::default()
        };
        let Some(outgoing) = &push.outgoing else { return place };
        let commits = outgoing.commits.iter().take(MOST_COMMITS);
        Self {
            tips: Some(outgoing.tips.clone()),
            commits: commits
                .map(|commit| {
                    format!("{:.SHORT_ID$} {}", commit.id, shortened(&commit.subject, LONGEST_SUBJECT))
                })
                .collect(),
            commit_count: outgoing.commits.len(),
            files: outgoing.ci_files_first().take(MOST_FILES).cloned().collect(),
            file_count: outgoing.files.len(),
            has_more: outgoing.has_more,
            ..place
        }
    }
}

/// `lands on fix at origin (URL), with 2 commits and 3 changed files`.
impl fmt::Display for PushRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Remote { name, urls, .. }) = &self.remote else {
            return f.write_str("lands on a place that askgate cannot tell");
        };
        match self.branches.iter().map(Option::as_deref).collect::<Option<Vec<_>>>() {
            Some(branches) => write!(f, "lands on {} at {name}", branches.join(" and "))?,
            None => write!(f, "goes to {name}")?,
        }
        if urls.iter().any(|url| url != name) {
            write!(f, " ({})", urls.join(" and "))?;
        }
        let (commits, files) =
            (counted(self.commit_count, "commit"), counted(self.file_count, "changed file"));
        match (&self.tips, self.commit_count) {
            (None, _) => return f.write_str(", with commits that askgate cannot list"),
            (Some(_), 0) => f.write_str(", with no new commit")?,
            (Some(_), _) => {
                write!(f, ", with {}{commits} and {files}", if self.has_more { "over " } else { "" })?
            }
        }
        match (self.changes_ci, self.follows_commit) {
            (Some(true), _) => f.write_str(", CI's files among them")?,
            (None, true) => {
                return f.write_str(" so far; the line may first commit more, also to CI's files");
            }
            (Some(false) | None, _) => {}
        }
        f.write_str(if self.follows_commit { " so far; the line may first commit more" } else { "" })
    }
}
