//! What a call did to a repository's history.
//!
//! A look saves git's files like any others. But git rearranges them all the time, so they are put back as files
//! only if the repository itself was destroyed. Otherwise git is asked which branches, tags and stashes the saved
//! files held, and those are added to the repository. No existing branch is moved, and no index is changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use askgate_checkout::{Checkout, hash_kind};

use crate::disk::{self, Folder};
use crate::git::Git;
use crate::store::Time;
use crate::version::Kept;
use crate::{Change, Changes, Kind, Store, Version};

/// The files in which git keeps the tips of history.
const REFS: [&str; 8] = [
    "HEAD",
    "packed-refs",
    "refs/heads",
    "refs/tags",
    "refs/stash",
    "logs/refs/stash",
    "reftable",
    "shallow",
];
/// The files in a git folder that people write, and that are restored like a project's.
const SETTINGS: [&str; 4] = ["config", "hooks", "info/exclude", "info/attributes"];
const STASH: &str = "refs/stash";
/// How far back git is searched for a file's content.
const RECENT_COMMITS: &str = "--max-count=200";

/// One call's changes in one git folder.
#[derive(Debug)]
pub(crate) struct GitChange {
    repository: PathBuf,
    before: Time,
    after: Time,
    is_created: bool,
    is_destroyed: bool,
    /// Object files were deleted, and none was written.
    has_lost_objects: bool,
}

/// A branch, a tag, a stash or a detached `HEAD`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tip {
    /// git's full name, such as `refs/heads/main`. Every stash has the same.
    pub name: String,
    pub commit: String,
    /// A stash's message.
    pub message: String,
}

impl Tip {
    pub fn in_words(&self) -> String {
        let commit = &self.commit[..self.commit.len().min(8)];
        match (self.name.strip_prefix("refs/heads/"), self.name.strip_prefix("refs/tags/")) {
            (Some(branch), _) => format!("branch {branch} at {commit}"),
            (_, Some(tag)) => format!("tag {tag} at {commit}"),
            _ if self.name == STASH => format!("stash \"{}\"", self.message),
            _ => format!("commit {commit}"),
        }
    }
}

/// The history that a call took from one repository.
#[derive(Clone, Debug)]
pub struct LostHistory {
    pub repository: PathBuf,
    /// Whether the git folder, or a part that git cannot do without, was deleted.
    pub is_destroyed: bool,
    pub tips: Vec<Tip>,
    /// Why the tips could not be found out.
    pub problem: Option<String>,
    before: Time,
}

/// Takes the steps in git's own files out of one call's steps, and sums them up for each repository.
pub(crate) fn separate(steps: Vec<Change>, started: Time) -> (Vec<Change>, Vec<GitChange>) {
    let is_deleted = |step: &&Change| step.after.is_none();
    let deleted: HashSet<PathBuf> = steps.iter().filter(is_deleted).map(|step| step.path.clone()).collect();
    let (mut files, mut internal) = (Vec::new(), BTreeMap::<PathBuf, Vec<Change>>::new());
    for step in steps {
        let repository = step.before.as_ref().or(step.after.as_ref()).and_then(Version::git_folder);
        let is_internal = |repository: &&Path| {
            let worktree =
                step.path.ancestors().find(|it| it.parent() == Some(&repository.join("worktrees")));
            deleted.contains(&repository.join("HEAD"))
                || !is_among(&step.path, repository, &SETTINGS)
                    && !worktree.is_some_and(|it| deleted.contains(it))
        };
        match repository.filter(is_internal).map(Path::to_owned) {
            Some(repository) => internal.entry(repository).or_default().push(step),
            None => files.push(step),
        }
    }
    let summed_up = internal.into_iter().filter_map(|(repository, steps)| {
        let is_object = |it: &Option<Version>| it.as_ref().is_some_and(|it| it.kept == Kept::Object);
        let has_lost_objects =
            steps.iter().any(|it| is_object(&it.before)) && !steps.iter().any(|it| is_object(&it.after));
        let is_destroyed =
            ["HEAD", "refs", "objects"].iter().any(|it| deleted.contains(&repository.join(it)));
        let is_created = steps.iter().any(|it| it.before.is_none() && it.path == repository.join("HEAD"));
        let after = steps.iter().map(|step| step.seen.1).max()?;
        (is_destroyed
            || has_lost_objects
            || steps.iter().any(|step| is_among(&step.path, &repository, &REFS)))
        .then_some(GitChange {
            repository,
            before: started,
            after,
            is_created,
            is_destroyed,
            has_lost_objects,
        })
    });
    (files, summed_up.collect())
}

impl Store {
    /// The repositories, branches, tags, stashes and commits that `changes` have lost.
    pub fn lost_history(&self, changes: &Changes) -> Vec<LostHistory> {
        let (mut created, mut lost) = (HashSet::new(), Vec::new());
        for change @ GitChange { repository, before, .. } in &changes.git {
            created.extend(change.is_created.then_some(repository));
            if change.is_created || change.is_destroyed && created.contains(repository) {
                continue;
            }
            // `git gc` deletes object files too, but only those that the repository can do without.
            let check = ["rev-list", "--objects", "--quiet", "--indexed-objects", RECENT_COMMITS, "--all"];
            let is_destroyed =
                change.is_destroyed || change.has_lost_objects && Git::real(repository).run(&check).is_err();
            let (tips, problem) = match self.lost_tips(change) {
                Ok(tips) => (tips, None),
                Err(why) => (Vec::new(), Some(format!("{why:#}"))),
            };
            if is_destroyed || !tips.is_empty() || problem.is_some() {
                let (repository, before) = (repository.clone(), *before);
                lost.push(LostHistory { repository, is_destroyed, tips, problem, before });
            }
        }
        lost
    }

    /// The losses among `changes` whose bytes are in none of their repository's recent commits.
    pub fn beyond_git<'c>(&self, changes: &'c Changes) -> Vec<&'c Change> {
        let mut committed: HashMap<PathBuf, HashSet<String>> = HashMap::new();
        let mut is_committed = |change: &Change| {
            let (hash, checkout) = (change.before.as_ref()?.hash?, Checkout::around(change.path.parent()?)?);
            let objects = committed.entry(checkout.repository).or_insert_with_key(|repository| {
                let list = [
                    "rev-list",
                    "--objects",
                    "--no-object-names",
                    "--missing=allow-any",
                    RECENT_COMMITS,
                    "--all",
                ];
                Git::real(repository).run(&list).unwrap_or_default().lines().map(str::to_owned).collect()
            });
            Some(objects.contains(&hash.to_string()))
        };
        changes.files.iter().filter(|change| change.is_loss() && is_committed(change) != Some(true)).collect()
    }

    /// Puts back what is missing of `lost`, and says in words what that was.
    pub(crate) fn restore_history(&self, lost: &LostHistory) -> Result<Vec<String>> {
        let what = if is_whole(&lost.repository) {
            "the repository's missing objects and hooks"
        } else {
            "the repository"
        };
        let has_put_back = self.restore_git_files(lost)?;
        Folder::open(&lost.repository)?.context("a symlink or a file is in the way")?;
        let git = Git::real(&lost.repository);
        let mut added = Vec::from_iter((lost.is_destroyed && has_put_back).then(|| what.to_owned()));
        // The oldest stash goes in first.
        for tip in lost.tips.iter().rev() {
            added.extend(add_tip(&git, tip)?);
        }
        Ok(added)
    }

    /// The settings of a destroyed repository in whose place a new repository has others.
    pub(crate) fn replaced_settings(&self, lost: &LostHistory) -> Vec<Version> {
        let LostHistory { repository, before, .. } = lost;
        if !lost.is_destroyed || !is_whole(repository) {
            return Vec::new();
        }
        let mut reader = self.reader();
        let mut settings = Version::below(&self.db, repository, *before).unwrap_or_default();
        settings.retain(|old| {
            old.kind() == Kind::File
                && is_among(&old.path, repository, &SETTINGS)
                && old.path.is_file()
                && fs::read(&old.path).ok() != reader.read(old).ok()
        });
        settings
    }

    /// Adds the objects that the repository had, its settings if it was destroyed, and its other files unless it is
    /// whole. Replaces nothing, and says whether anything was missing.
    fn restore_git_files(&self, lost: &LostHistory) -> Result<bool> {
        let (repository, time) = (lost.repository.as_path(), lost.before);
        let is_whole = is_whole(repository);
        let is_wanted = |file: &Version| {
            file.kept == Kept::Object
                || lost.is_destroyed && is_among(&file.path, repository, &SETTINGS)
                || !is_whole && file.path.extension().is_none_or(|end| end != "lock")
        };
        let mut missing = Version::below(&self.db, repository, time)?;
        missing.retain(|file| file.git_folder() == Some(repository) && file.is_saved() && is_wanted(file));
        missing.retain(|file| file.path.symlink_metadata().is_err());
        // With `HEAD` last, a restore that was killed leaves no repository that looks whole.
        missing.sort_by_key(|file| file.path == repository.join("HEAD"));
        let mut reader = self.reader();
        let mut put_back = |file: &Version| -> Result<()> {
            let (folder, name) = disk::split(&file.path);
            let folder = Folder::make(folder)?;
            if file.kind() == Kind::Folder {
                folder.put_folder(name, file.mode | 0o700, None)?;
            } else if file.kept != Kept::Object
                || folder.link_in(&self.object(repository, &file.path), name).is_err()
            {
                folder.put(name, file.mode, &reader.read(file)?, None)?;
            }
            Ok(())
        };
        for file in &missing {
            put_back(file).with_context(|| format!("cannot restore {}", file.path.display()))?;
        }
        Ok(!missing.is_empty())
    }

    fn lost_tips(&self, change: &GitChange) -> Result<Vec<Tip>> {
        let mut lost = tips(&self.repository_at(&change.repository, change.before)?)?;
        let after = self.repository_at(&change.repository, change.after)?;
        // An unreadable state has kept nothing.
        let kept = if change.is_destroyed { Vec::new() } else { tips(&after).unwrap_or_default() };
        lost.retain(|tip| match kept.iter().filter(|it| it.name == tip.name).collect::<Vec<_>>() {
            same if same.iter().any(|it| it.commit == tip.commit) => false,
            same if same.is_empty() || tip.name == STASH => true,
            _ => !is_reachable(&after, tip),
        });
        // `HEAD` counts only where it was on no branch.
        let named: Vec<_> =
            lost.iter().filter(|tip| tip.name != "HEAD").map(|tip| tip.commit.clone()).collect();
        lost.retain(|tip| tip.name != "HEAD" || !named.contains(&tip.commit) && !is_reachable(&after, tip));
        Ok(lost)
    }

    /// A scratch repository with the references that `repository` had at `time`.
    fn repository_at(&self, repository: &Path, time: Time) -> Result<Git> {
        let mut reader = self.reader();
        let config = Version::at(&self.db, &repository.join("config"), time)?;
        let config = config.map(|config| reader.read(&config)).transpose()?.unwrap_or_default();
        let hash = hash_kind(&String::from_utf8_lossy(&config));
        let mut versions = Vec::new();
        for part in REFS.map(|part| repository.join(part)) {
            versions.extend(Version::at(&self.db, &part, time)?);
            versions.extend(Version::below(&self.db, &part, time)?);
        }
        let has_reftable = versions.iter().any(|version| version.path == repository.join("reftable"));
        let git = Git::scratch(self, repository, hash, has_reftable)?;
        for version in versions.iter().filter(|version| version.kind() == Kind::File) {
            let file = git.folder.join(version.path.strip_prefix(repository)?);
            fs::create_dir_all(disk::split(&file).0)?;
            fs::write(file, reader.read(version).with_context(|| version.path.display().to_string())?)?;
        }
        Ok(git)
    }
}

fn tips(git: &Git) -> Result<Vec<Tip>> {
    let tip = |name: &str, commit: &str, message: &str| Tip {
        name: name.into(),
        commit: commit.into(),
        message: message.into(),
    };
    let refs =
        git.run(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", STASH])?;
    let mut tips = Vec::new();
    for (commit, name) in refs.lines().filter_map(|line| line.split_once(' ')) {
        if name == STASH {
            let stashes =
                git.run(&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--"])?;
            let stashes = stashes.lines().filter_map(|line| line.split_once(' '));
            tips.extend(stashes.map(|(commit, message)| tip(STASH, commit, message)));
        } else {
            tips.push(tip(name, commit, ""));
        }
    }
    tips.extend(git.run(&["rev-parse", "--verify", "HEAD"]).map(|commit| tip("HEAD", commit.trim(), "")));
    Ok(tips)
}

fn is_reachable(git: &Git, tip: &Tip) -> bool {
    let beyond = git.run(&[
        "rev-list",
        "--max-count=1",
        &tip.commit,
        "--not",
        "--branches",
        "--tags",
        "--ignore-missing",
        "HEAD",
        "--",
    ]);
    beyond.is_ok_and(|commits| commits.is_empty())
}

/// Adds `tip` under its own name if that is free, and otherwise as a new branch. `None` if it is there already.
fn add_tip(git: &Git, tip: &Tip) -> Result<Option<String>> {
    let present = tips(git)?;
    let mut namesakes = present.iter().filter(|it| it.name == tip.name).peekable();
    let is_taken = namesakes.peek().is_some() || tip.name == "HEAD";
    if namesakes.any(|it| it.commit == tip.commit) || is_taken && tip.name != STASH && is_reachable(git, tip)
    {
        return Ok(None);
    }
    if tip.name == STASH {
        git.run(&["update-ref", "--create-reflog", "-m", &tip.message, STASH, &tip.commit])?;
    } else if is_taken || git.run(&["update-ref", &tip.name, &tip.commit, ""]).is_err() {
        let short = tip.name.rsplit('/').next().unwrap_or_default();
        let branch = format!("undo/{short}-{}", &tip.commit[..tip.commit.len().min(8)]);
        git.run(&["update-ref", &format!("refs/heads/{branch}"), &format!("{}^{{commit}}", tip.commit), ""])?;
        return Ok(Some(format!("{}, as the new branch {branch}", tip.in_words())));
    }
    Ok(Some(tip.in_words()))
}

fn is_whole(repository: &Path) -> bool {
    ["HEAD", "refs", "objects"].iter().all(|part| repository.join(part).exists())
}

fn is_among(path: &Path, repository: &Path, parts: &[&str]) -> bool {
    path.strip_prefix(repository).is_ok_and(|inside| parts.iter().any(|part| inside.starts_with(part)))
}
