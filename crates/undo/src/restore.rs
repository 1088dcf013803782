//! Puts files back. A restore is a call like any other, so whatever it replaces is saved first.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::changes::is_born_since;
use crate::disk::{self, DRAFTS, Folder};
use crate::store::{lock, now};
use crate::version::with_logs;
use crate::{
    Call, Change, Changes, Doubt, Flaw, Kind, Limits, LostHistory, Reader, Scope, Store, Target, Version,
};

/// The session that restores belong to, and the start of their ids.
const RESTORES: &str = "undo";
const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";

/// What to restore.
#[derive(Clone, Debug)]
pub struct Restore {
    pub target: Target,
    /// Only these files and folders, if there are any.
    pub paths: Vec<PathBuf>,
    /// Only what git cannot give back.
    pub beyond_git: bool,
    /// Also replace the files that hold, or may hold, somebody else's later work.
    pub force: bool,
    /// Also remove the files that the target created.
    pub remove_created: bool,
    pub dry_run: bool,
}

impl Restore {
    /// Everything that `target` deleted or overwrote, where that replaces no later work.
    pub fn of(target: Target) -> Self {
        Self {
            target,
            paths: Vec::new(),
            beyond_git: false,
            force: false,
            remove_created: false,
            dry_run: false,
        }
    }
}

#[derive(Debug)]
pub struct Restored {
    /// The id of the call that undoes this restore, if it has changed a file.
    pub id: Option<String>,
    pub steps: Vec<Step>,
    /// Each loss, with the tips that were added or the reason why it could not be mended.
    pub history: Vec<(LostHistory, Result<Vec<String>>)>,
}

#[derive(Debug)]
pub struct Step {
    pub change: Change,
    /// What was at the path when the restore began.
    pub found: Option<Version>,
    pub action: Action,
    /// The SQLite database that the file is restored with, which may be the file itself.
    database: Option<PathBuf>,
}

impl Step {
    fn stamp(&self) -> Option<i64> {
        self.found.as_ref().map(|found| found.stamp)
    }

    fn writes(&self) -> bool {
        matches!(self.action, Action::Restore | Action::Remove)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Restore,
    Remove,
    /// The path is already as it was before.
    Nothing,
    /// The target created the file, and nobody asked to remove it.
    Keep,
    Leave(Obstacle),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    ChangedSince,
    Doubtful(Doubt),
    NotSaved(Option<Flaw>),
    /// What is there now cannot be saved, so replacing it could not be undone.
    Irreplaceable,
    /// The path is or holds a file that only looks new, and may be the last copy.
    Moved,
    /// The path is a setting of a repository that has taken a deleted one's place.
    NewRepository,
    Failed(String),
}

impl Obstacle {
    pub fn yields_to_force(&self) -> bool {
        matches!(self, Self::ChangedSince | Self::Doubtful(_))
    }

    pub fn in_words(&self) -> String {
        match self {
            Self::ChangedSince => "it has changed since".into(),
            Self::Doubtful(doubt) => doubt.in_words(),
            Self::NotSaved(flaw) => {
                format!("it was not saved: {}", flaw.map_or("unknown reason", Flaw::in_words))
            }
            Self::Irreplaceable => "what is there now cannot be saved; move it away first".into(),
            Self::Moved => "it was moved here, and its old place is not being restored".into(),
            Self::NewRepository => {
                "a new repository has its own; to get the old one, move the new .git away and undo again"
                    .into()
            }
            Self::Failed(why) => why.clone(),
        }
    }
}

impl Target {
    /// Whether the target is itself a restore.
    pub fn is_restore(&self) -> bool {
        matches!(self, Self::Call(id) if id.strip_prefix(RESTORES).is_some_and(|rest| rest.starts_with('-')))
    }
}

impl Store {
    pub fn restore(&self, request: &Restore) -> Result<Restored> {
        let _one_at_a_time = lock(&self.folder)?;
        let changes = self.changes(&request.target)?;
        let mut chosen = Scope::default();
        request.paths.iter().for_each(|path| chosen.add_path(path));
        let is_chosen = |path: &Path| request.paths.is_empty() || chosen.contains(path);
        let mut wanted =
            if request.beyond_git { self.beyond_git(&changes) } else { changes.files.iter().collect() };
        wanted.retain(|change| is_chosen(&change.path));
        // A file comes back with the folders that it was in.
        let wanted: HashSet<_> = wanted.into_iter().flat_map(|change| change.path.ancestors()).collect();
        let groups =
            self.group_databases(changes.files.iter().filter(|change| wanted.contains(&*change.path)))?;

        // The person is waiting for this, and it must not fail for lack of room.
        let limits = Limits { store: u64::MAX, time: Duration::from_hours(1), ..self.limits };
        let id = format!("{RESTORES}-{}", now());
        let named = groups.iter().flatten().map(|change| change.path.clone()).collect();
        self.begin_within(
            Call { id: &id, session: RESTORES },
            &self.walk(Scope { named, ..Scope::default() }),
            limits,
        )?;
        let mut steps = Vec::new();
        for group in groups {
            steps.extend(self.plan(group, request)?);
        }
        steps.sort_by(|one, other| one.change.path.cmp(&other.change.path));
        block_below_obstacles(&mut steps);
        keep_moved_files(&mut steps, &changes);

        if request.dry_run {
            self.cancel(&id)?;
        } else {
            self.flush();
            apply(&mut steps, &mut self.reader());
        }
        let mut lost = self.lost_history(&changes);
        lost.retain(|lost| is_chosen(&lost.repository));
        for setting in lost.iter().flat_map(|lost| self.replaced_settings(lost)) {
            if steps.iter().all(|step| step.change.path != setting.path || step.action == Action::Keep) {
                let blank = Change::blank(&setting.path, setting.since);
                let (change, action) =
                    (Change { before: Some(setting), ..blank }, Action::Leave(Obstacle::NewRepository));
                steps.push(Step { change, found: None, action, database: None });
            }
        }
        let mend = |lost: LostHistory| {
            let added = if request.dry_run { Ok(Vec::new()) } else { self.restore_history(&lost) };
            (lost, added)
        };
        let history = lost.into_iter().map(mend).collect();
        // If this fails, the restore stays open and can still be undone.
        let _ = self.finish_within(&id, None, limits);
        let has_changed = steps.iter().any(Step::writes);
        Ok(Restored { id: (has_changed && !request.dry_run).then_some(id), steps, history })
    }

    /// Whether the file was as before `change` again when the store last saw it.
    pub fn is_back(&self, change: &Change) -> bool {
        Version::present(&self.db, &change.path)
            .is_ok_and(|found| Version::are_same(change.before.as_ref(), found.as_ref()))
    }

    /// Each change alone, except that a SQLite database comes with its logs: a database beside a log from another
    /// time is corrupt.
    fn group_databases<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Result<Vec<Vec<Change>>> {
        let mut by_database = BTreeMap::<PathBuf, Vec<&Change>>::new();
        for change in changes {
            let [database, ..] = with_logs(&change.path);
            by_database.entry(database).or_default().push(change);
        }
        let (mut groups, mut reader) = (Vec::new(), self.reader());
        for changes in by_database.into_values() {
            let whole = self.database_changes(&changes)?;
            let has_log = whole
                .iter()
                .skip(1)
                .any(|log| log.before.is_some() || log.after.is_some() || log.path.exists());
            let database = whole.first().and_then(|database| database.before.as_ref()).filter(|_| has_log);
            if database.is_some_and(|it| reader.read(it).map_or(true, |it| it.starts_with(SQLITE_HEADER))) {
                groups.push(whole);
            } else {
                groups.extend(changes.into_iter().map(|change| vec![change.clone()]));
            }
        }
        Ok(groups)
    }

    /// Decides what to do about changes that are restored all together or not at all.
    fn plan(&self, group: Vec<Change>, request: &Restore) -> Result<Vec<Step>> {
        let database = group.first().filter(|_| group.len() > 1).map(|first| first.path.clone());
        let remove_created = request.remove_created || request.target.is_restore() || database.is_some();
        let mut steps = Vec::new();
        for change in group {
            let found = Version::present(&self.db, &change.path)?;
            let is_special =
                disk::status(&change.path).is_ok_and(|it| it.is_some_and(|it| it.kind() == Kind::Special));
            let action = match (&change.before, &found) {
                (Some(_), _) if is_special => Action::Leave(Obstacle::Irreplaceable),
                (before, found) if Version::are_same(before.as_ref(), found.as_ref()) => Action::Nothing,
                (None, _) if !remove_created => Action::Keep,
                (Some(before), _) if !before.is_saved() => Action::Leave(Obstacle::NotSaved(before.flaw)),
                (_, Some(found)) if found.flaw.is_some() => Action::Leave(Obstacle::Irreplaceable),
                (_, Some(found))
                    if !request.force && !Version::are_same(change.after.as_ref(), Some(found)) =>
                {
                    Action::Leave(Obstacle::ChangedSince)
                }
                (_, None) if !request.force && change.after.is_some() => {
                    Action::Leave(Obstacle::ChangedSince)
                }
                (before, found) => match change.doubt.filter(|_| found.is_some() && !request.force) {
                    Some(doubt) => Action::Leave(Obstacle::Doubtful(doubt)),
                    None if before.is_some() => Action::Restore,
                    None => Action::Remove,
                },
            };
            steps.push(Step { change, found, action, database: database.clone() });
        }
        if let Some(obstacle) =
            steps.iter().map(|step| step.action.clone()).find(|it| matches!(it, Action::Leave(_)))
        {
            steps
                .iter_mut()
                .filter(|step| step.action != Action::Nothing)
                .for_each(|step| step.action = obstacle.clone());
        }
        Ok(steps)
    }
}

/// Nothing can be restored below a path that stays a file or a symlink. `steps` are in the order of their paths.
fn block_below_obstacles(steps: &mut [Step]) {
    let mut obstacles = HashSet::new();
    for step in steps {
        if let Some(above) = step.change.path.ancestors().find(|above| obstacles.contains(*above)) {
            if step.action == Action::Restore {
                step.action =
                    Action::Leave(Obstacle::Failed(format!("{} is no longer a folder", above.display())));
            }
        } else if step.found.is_some() && !is_folder(&step.found) && step.action != Action::Restore {
            obstacles.insert(step.change.path.clone());
        }
    }
}

/// A file that was moved is removed only if it comes back at its old place. The folders around it stay with it.
fn keep_moved_files(steps: &mut [Step], changes: &Changes) {
    let mut missing: HashSet<_> = changes.files.iter().map(|change| &change.path).collect();
    for step in steps.iter().filter(|step| matches!(step.action, Action::Restore | Action::Nothing)) {
        missing.remove(&step.change.path);
    }
    let is_last_copy = |step: &&Step| {
        step.action == Action::Remove
            && step.database.is_none()
            && step.found.as_ref().is_some_and(|found| found.kind() != Kind::Folder && found.size > 0)
            && match &step.change.moved_from {
                Some(source) => missing.contains(source),
                // The file may come from a place that is not saved, such as a build folder.
                None => !is_born_since(&step.change.path, changes.started),
            }
    };
    let kept: HashSet<_> = steps
        .iter()
        .filter(is_last_copy)
        .flat_map(|step| step.change.path.ancestors())
        .map(Path::to_owned)
        .collect();
    for step in
        steps.iter_mut().filter(|step| step.action == Action::Remove && kept.contains(&step.change.path))
    {
        step.action = Action::Leave(Obstacle::Moved);
    }
}

/// Removes from the bottom up, then restores from the top down. Databases come last, when their folders are back.
fn apply(steps: &mut [Step], reader: &mut Reader) {
    let attempt = |step: &mut Step, extra_mode: u32, reader: &mut Reader| {
        let (folder, name) = disk::split(&step.change.path);
        let expected = step.stamp();
        let mut act = || -> Result<()> {
            let open = || Folder::make(folder).context("cannot open its folder");
            match &step.change.before {
                None => open()?.remove(name, expected)?,
                Some(it) if it.kind() == Kind::Folder => {
                    open()?.put_folder(name, it.mode | extra_mode, expected)?
                }
                Some(it) => open()?.put(name, it.mode, &reader.read(it)?, expected)?,
            }
            Ok(())
        };
        if let Err(why) = act() {
            step.action = Action::Leave(Obstacle::Failed(format!("{why:#}")));
        }
    };
    let (mut databases, mut others) = (BTreeMap::<PathBuf, Vec<&mut Step>>::new(), Vec::new());
    for step in steps.iter_mut().filter(|step| step.writes()) {
        match step.database.clone() {
            Some(database) => databases.entry(database).or_default().push(step),
            None => others.push(step),
        }
    }
    others
        .iter_mut()
        .rev()
        .filter(|step| step.action == Action::Remove)
        .for_each(|step| attempt(step, 0, reader));
    // A folder stays writable until its entries are back.
    others
        .iter_mut()
        .filter(|step| step.action == Action::Restore)
        .for_each(|step| attempt(step, 0o700, reader));
    for (database, files) in databases {
        if let Err(why) = put_database(&database, &files, reader) {
            files
                .into_iter()
                .for_each(|step| step.action = Action::Leave(Obstacle::Failed(format!("{why:#}"))));
        }
    }
    let folders = others
        .iter_mut()
        .rev()
        .filter(|step| step.action == Action::Restore && is_folder(&step.change.before));
    folders.for_each(|step| attempt(step, 0, reader));
}

/// Touches nothing until every file is written, since a log holds committed rows that its database lacks.
fn put_database(database: &Path, files: &[&mut Step], reader: &mut Reader) -> Result<()> {
    let folder = Folder::make(disk::split(database).0).context("cannot open its folder")?;
    let mut drafts = Vec::new();
    for (step, name) in files.iter().zip(DRAFTS) {
        if let Some(before) = &step.change.before {
            drafts.push((step, folder.draft(name, before.mode, &reader.read(before)?, true)?));
        }
    }
    for step in files {
        folder.expect(disk::split(&step.change.path).1, step.stamp())?;
    }
    // A stale log goes before its database returns.
    for step in files.iter().filter(|step| step.change.before.is_none()) {
        folder.remove(disk::split(&step.change.path).1, step.stamp())?;
    }
    for (step, draft) in drafts {
        draft.put(disk::split(&step.change.path).1, step.stamp())?;
    }
    Ok(())
}

fn is_folder(version: &Option<Version>) -> bool {
    version.as_ref().is_some_and(|version| version.kind() == Kind::Folder)
}
