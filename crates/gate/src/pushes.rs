//! What a held call's pushes would send, as its request keeps it.

use askgate_analysis::{Actions, Presence, Push, Remote};
use askgate_common::text::shortened;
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
