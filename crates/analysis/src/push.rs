//! A `git push`: where it would land, and what it would send.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use askgate_checkout::{Checkout, Outgoing, is_ci_path};
use askgate_common::text::is_among;

use crate::effects::Unseen;
use crate::{Action, Actions, Below, Environment, FileUse, Presence, Remote, Run, Word};

/// Protected at any remote, like its default branch and the branches under `release/`.
const PROTECTED: &str = "main master production gh-pages";
/// Any of these may be the default branch of a remote whose default git has not recorded.
const COMMON_DEFAULTS: &str = "default dev develop development trunk";
/// These git commands commit nothing but what is in the working tree and the index.
const COMMITS_WORK: &str = "add commit mv push rm stage";
/// These can also bring in the commits that their operands name.
const BRINGS_COMMITS: &str =
    "branch checkout cherry-pick fetch merge pull rebase reset restore stash switch tag update-ref worktree";
/// Each push takes several runs of git, so the later ones of a long script are not looked up.
const MOST_PUSHES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Push {
    /// `None` if it is not sure.
    pub remote: Option<Remote>,
    /// Where each refspec would land, if that is surely a branch.
    pub branches: Vec<Option<String>>,
    /// It goes to a configured remote, and does what its refspecs say and no more. `--mirror` and `--delete` do not.
    pub is_plain: bool,
    /// Where a branch is not sure: the file that says which one is checked out.
    pub head: Option<PathBuf>,
    /// What it would send as the repository is now, once [`Actions::look_up_pushes`] has found out.
    pub outgoing: Option<Rc<Outgoing>>,
    /// The line may commit more before it pushes.
    pub follows_commit: bool,
    /// Set by [`Actions::look_up_pushes`].
    pub(crate) changes_ci: Option<Presence>,
    /// git's settings make it send tags or submodules along.
    pub(crate) sends_more: bool,
    /// The top of its checkout, and the revisions that it sends from there.
    pub(crate) sources: Option<(PathBuf, Vec<String>)>,
}

impl Push {
    pub(crate) fn unknown() -> Self {
        Self {
            remote: None,
            branches: vec![None],
            is_plain: false,
            head: None,
            outgoing: None,
            follows_commit: false,
            changes_ci: None,
            sends_more: false,
            sources: None,
        }
    }

    /// For each of its branches, whether that is a protected one.
    pub fn protected(&self) -> impl Iterator<Item = Presence> {
        let default = self.remote.as_ref().and_then(|remote| remote.default_branch.as_deref());
        self.branches.iter().map(move |branch| match branch.as_deref() {
            Some(name)
                if is_among(PROTECTED, name) || name.starts_with("release/") || default == Some(name) =>
            {
                Presence::Yes
            }
            Some(name) if default.is_none() && is_among(COMMON_DEFAULTS, name) => Presence::Maybe,
            // A tag can start a release, and a submodule has branches of its own.
            Some(_) if !self.sends_more => Presence::No,
            Some(_) | None => Presence::Maybe,
        })
    }

    /// Whether it would send a change to CI's files, counting what its line may commit first.
    pub fn changes_ci(&self) -> Presence {
        self.changes_ci.unwrap_or(Presence::Maybe)
    }
}

impl Actions {
    pub fn pushes(&self) -> impl Iterator<Item = &Push> {
        self.runs().filter_map(|run| run.push.as_deref())
    }

    /// Asks git what each push would send. A call without a push pays nothing.
    pub fn look_up_pushes(&mut self, env: &Environment) {
        let is_push = |step: &usize| self.run(*step).is_some_and(|run| run.push.is_some());
        for step in (0..self.steps.len()).filter(is_push).take(MOST_PUSHES).collect::<Vec<_>>() {
            let Some(push) = self.run(step).and_then(|run| run.push.as_deref()) else { continue };
            let (Some(remote), Some((root, sources)), None) = (&push.remote, &push.sources, push.changes_ci)
            else {
                continue;
            };
            let follows_commit = self.before(step).any(|action| action.writes_unseen() != Unseen::Nothing);
            let checkout = env.fs.checkout(root);
            let outgoing = checkout.as_ref().and_then(|checkout| checkout.outgoing(&remote.name, sources));
            let changes_ci = match checkout.zip(outgoing.as_ref()) {
                Some((_, outgoing)) if outgoing.changes_ci() => Presence::Yes,
                Some((checkout, Outgoing { has_more: false, .. }))
                    if !follows_commit
                        || self.commits_no_ci_change_before(step, &remote.name, &checkout) == Some(true) =>
                {
                    Presence::No
                }
                _ => Presence::Maybe,
            };
            if let Action::Run(Run { push: Some(push), .. }) = &mut self.steps[step].action {
                (push.outgoing, push.changes_ci) = (outgoing.map(Rc::new), Some(changes_ci));
                push.follows_commit = follows_commit;
            }
        }
    }

    /// The actions that may have happened when the one at `step` does.
    fn before(&self, step: usize) -> impl Iterator<Item = &Action> {
        let earlier = self.steps.iter().enumerate().take(self.horizons[step]);
        earlier.filter(move |(other, _)| *other != step).map(|(_, other)| &other.action)
    }

    /// Whether the steps before the push at `step` add no change to CI's files to it. `None` if that cannot be told.
    fn commits_no_ci_change_before(&self, step: usize, remote: &str, checkout: &Checkout) -> Option<bool> {
        let mut revisions = Vec::new();
        for action in self.before(step) {
            match action {
                Action::File(file) if may_write_ci(file, &checkout.root) => return Some(false),
                Action::Run(run) if run.name() == "git" && action.may_write() => {
                    revisions.extend(brought_in(run)?)
                }
                _ => {}
            }
        }
        let brought = checkout.outgoing(remote, &revisions)?;
        let has_none = !brought.has_more && !brought.changes_ci();
        Some(has_none && !checkout.has_uncommitted_ci_change()?)
    }
}

fn may_write_ci(file: &FileUse, root: &Path) -> bool {
    let is_ci = |path: &str| {
        let inside = Path::new(path.trim_end_matches("/*")).strip_prefix(root).ok().and_then(Path::to_str);
        inside.is_some_and(|inside| is_ci_path(inside) || inside.is_empty() && file.below == Below::Unknown)
    };
    file.access.is_write()
        && !file.guessed
        && (file.path.is_none() || file.reached().any(|path| is_ci(&path.real)))
}

/// The revisions whose changes a git command can put on a branch. `None` if it can take changes from elsewhere, as
/// `git apply` does.
fn brought_in(git: &Run) -> Option<Vec<String>> {
    let mut operands = git.operands();
    match operands.next()?.text()? {
        // That can stage a file which git ignores, and so does not list as a change.
        "add" | "stage" if git.has("--force") == Presence::Yes => None,
        verb if is_among(COMMITS_WORK, verb) => Some(Vec::new()),
        verb if is_among(BRINGS_COMMITS, verb) => {
            let named: Vec<&str> = operands.map(Word::text).collect::<Option<_>>()?;
            let ends = named.into_iter().flat_map(|word| word.split(':')).flat_map(|word| word.split(".."));
            let ends =
                ends.map(|name| if name == "-" { "@{-1}" } else { name.trim_matches(['.', '+', '/']) });
            let implied = ["HEAD"].into_iter().chain((verb == "stash").then_some("refs/stash"));
            Some(ends.chain(implied).map(str::to_owned).collect())
        }
        _ => None,
    }
}
