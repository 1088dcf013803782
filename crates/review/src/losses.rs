//! What a call or a session has lost, and what a restore does about it, in words and as JSON.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use askgate_common::patch::Mark;
use askgate_common::text::counted;
use askgate_gate::Undo;
use askgate_undo::{Action, Change, Kind, LostHistory, Reader, Restored, Step, Target, Version};
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

/// How many files a list names before it counts the others.
const NAMED: usize = 3;
/// No diff is shown of a larger file.
const LARGEST_DIFF: u64 = 1 << 20;

#[derive(Debug, Default, Serialize)]
pub struct Losses {
    pub deleted: Vec<String>,
    pub overwritten: Vec<String>,
    /// Those of both lists that cannot be restored.
    pub not_saved: Vec<String>,
    /// Repositories, branches, tags, stashes and commits, in words.
    pub history: Vec<String>,
}

impl Losses {
    pub fn of(undo: &Undo, target: &Target) -> Result<Self> {
        let changes = undo.store.changes(target)?;
        Ok(Self::new(
            changes.files.iter().filter(|change| change.is_loss()),
            &undo.store.lost_history(&changes),
        ))
    }

    /// Only the losses that git cannot give back, without the files that have been restored since.
    pub fn beyond_git(undo: &Undo, target: &Target) -> Result<Self> {
        let changes = undo.store.changes(target)?;
        let files = undo.store.beyond_git(&changes).into_iter().filter(|change| !undo.store.is_back(change));
        Ok(Self::new(files, &undo.store.lost_history(&changes)))
    }

    fn new<'c>(files: impl IntoIterator<Item = &'c Change>, history: &[LostHistory]) -> Self {
        let mut losses =
            Self { history: history.iter().flat_map(history_in_words).collect(), ..Self::default() };
        for Change { path, before, after, .. } in files {
            let path = path.to_string_lossy().into_owned();
            losses
                .not_saved
                .extend(before.as_ref().is_some_and(|before| !before.is_saved()).then(|| path.clone()));
            if after.is_some() { &mut losses.overwritten } else { &mut losses.deleted }.push(path);
        }
        losses
    }

    pub fn is_empty(&self) -> bool {
        self.deleted.is_empty() && self.overwritten.is_empty() && self.history.is_empty()
    }

    /// `deleted a, b, c and 2 more; overwrote d`, with paths from `project`.
    pub fn in_words(&self, project: &Path) -> String {
        let names = |paths: &[String]| paths.iter().map(|path| short(path.as_ref(), project)).collect();
        let lists = [
            ("deleted", names(&self.deleted)),
            ("overwrote", names(&self.overwritten)),
            ("dropped", self.history.clone()),
            ("cannot restore", names(&self.not_saved)),
        ];
        let list = |(verb, names): (&str, Vec<String>)| match names.split_at_checked(NAMED) {
            Some((first, rest)) if rest.len() > 1 => {
                format!("{verb} {} and {} more", first.join(", "), rest.len())
            }
            _ => format!("{verb} {}", names.join(", ")),
        };
        lists.into_iter().filter(|(_, names)| !names.is_empty()).map(list).collect::<Vec<_>>().join("; ")
    }
}

/// One thing that a restore has done, would do, or has left undone.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub action: Done,
    pub path: String,
    /// The branch or the like that was added, or the reason why a file was left.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Done {
    Restored,
    Removed,
    /// The call created the file, and it was not to be removed.
    Kept,
    Left,
}

impl Outcome {
    /// Every outcome of a restore but those that need no word, each with its step if it is a file's.
    pub fn all(restored: &Restored, is_dry_run: bool) -> Vec<(Self, Option<&Step>)> {
        let outcome =
            |action, path: &Path, detail| Self { action, path: path.to_string_lossy().into(), detail };
        let mut all = Vec::new();
        for step @ Step { change, action, .. } in &restored.steps {
            let (action, detail) = match action {
                Action::Nothing => continue,
                Action::Restore => (Done::Restored, change.doubt.and_then(|doubt| doubt.warning())),
                Action::Remove => (Done::Removed, None),
                Action::Keep => (Done::Kept, None),
                Action::Leave(obstacle) => (Done::Left, Some(obstacle.in_words())),
            };
            all.push((outcome(action, &change.path, detail), Some(step)));
        }
        for (lost, added) in &restored.history {
            let done = match added {
                Ok(_) if is_dry_run => {
                    history_in_words(lost).into_iter().map(|words| (Done::Restored, words)).collect()
                }
                Ok(added) => added.iter().map(|words| (Done::Restored, words.clone())).collect(),
                Err(why) => vec![(Done::Left, format!("{why:#}"))],
            };
            let problem = lost.problem.iter().filter(|_| !is_dry_run).map(|why| (Done::Left, why.clone()));
            all.extend(
                done.into_iter()
                    .chain(problem)
                    .map(|(action, words)| (outcome(action, &lost.repository, Some(words)), None)),
            );
        }
        all
    }

    /// `restored  src/a.js`, with the path from `folder`.
    pub fn in_words(&self, is_dry_run: bool, folder: &Path) -> String {
        let verb = match (self.action, is_dry_run) {
            (Done::Restored, false) => "restored",
            (Done::Removed, false) => "removed",
            (Done::Left, false) => "left",
            (Done::Kept, false) => "kept",
            (Done::Restored, true) => "restore",
            (Done::Removed, true) => "remove",
            (Done::Left, true) => "leave",
            (Done::Kept, true) => "keep",
        };
        let detail = self.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
        format!("{verb:<9} {}{detail}", short(self.path.as_ref(), folder))
    }
}

/// How a step changes its file, with three lines around each change.
pub fn diff(step: &Step, reader: &mut Reader) -> Vec<(Mark, String)> {
    let sides = [step.found.as_ref(), step.change.before.as_ref()];
    if !matches!(step.action, Action::Restore | Action::Remove) {
        return Vec::new();
    }
    let mut text = |version: Option<&Version>| match version.filter(|version| version.kind() != Kind::Folder)
    {
        None => Some(String::new()),
        Some(version) if version.size > LARGEST_DIFF => None,
        Some(version) => {
            String::from_utf8(reader.read(version).ok()?).ok().filter(|text| !text.contains('\0'))
        }
    };
    let [now, then] = sides.map(|version| version.map_or(0, |version| version.size as usize));
    let (Some(old), Some(new)) = (text(sides[0]), text(sides[1])) else {
        return vec![(
            Mark::Place,
            format!("not shown as text: from {} to {}", counted(now, "byte"), counted(then, "byte")),
        )];
    };
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(3) {
        lines
            .extend(hunk.first().map(|first| (Mark::Place, format!("line {}", first.new_range().start + 1))));
        lines.extend(hunk.iter().flat_map(|part| diff.iter_changes(part)).map(|change| {
            let mark = match change.tag() {
                ChangeTag::Delete => Mark::Removed,
                ChangeTag::Insert => Mark::Added,
                ChangeTag::Equal => Mark::Kept,
            };
            (mark, change.value().trim_end_matches('\n').to_owned())
        }));
    }
    lines
}

fn history_in_words(lost: &LostHistory) -> Vec<String> {
    match &lost.problem {
        _ if lost.is_destroyed => vec!["the repository".into()],
        Some(problem) => vec![format!("perhaps some history ({problem})")],
        None => lost.tips.iter().map(|tip| tip.in_words()).collect(),
    }
}

/// A path from `folder` if it is inside, and otherwise from the home folder or whole.
fn short(path: &Path, folder: &Path) -> String {
    let inside =
        path.strip_prefix(folder).ok().filter(|inside| !inside.as_os_str().is_empty()).map(Path::to_owned);
    let in_home = || Some(PathBuf::from("~").join(path.strip_prefix(env::home_dir()?).ok()?));
    inside.or_else(in_home).unwrap_or_else(|| path.to_owned()).display().to_string()
}
