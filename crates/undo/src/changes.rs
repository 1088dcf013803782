//! Works out what a call or a session changed.

use std::collections::btree_map::Entry as MapEntry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use askgate_checkout::{ObjectId, is_build_folder};

use crate::calls::Span;
use crate::disk;
use crate::repositories::{self, GitChange};
use crate::store::{Time, time_of};
use crate::version::with_logs;
use crate::{Flaw, Kind, Store, Version};

/// The file system's clock can lag this far behind the system's.
const CLOCK_LAG: Time = 20_000;

/// What can be undone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Call(String),
    Session(String),
    /// What the look at this time found changed while no call was running: the work of a person, or of a command
    /// that a call had left in the background.
    Between(i64),
}

impl Target {
    pub fn id(&self) -> String {
        match self {
            Self::Call(id) | Self::Session(id) => id.clone(),
            Self::Between(time) => format!("between-{time}"),
        }
    }
}

/// One call, or one look that found changes between calls.
#[derive(Clone, Debug)]
pub struct Entry {
    pub target: Target,
    pub session: Option<String>,
    pub at: SystemTime,
}

/// Why a change may not be the call's alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Unfinished,
    Overlapping,
    EditedBetween,
    /// The file was not reliably saved before the call.
    Flawed(Flaw),
}

impl Doubt {
    /// What to say of a file that was restored all the same.
    pub fn warning(self) -> Option<String> {
        matches!(self, Self::Flawed(_) | Self::EditedBetween).then(|| self.in_words())
    }

    pub fn in_words(self) -> String {
        match self {
            Self::Unfinished => "the call never reported finishing, so later edits may be mixed in".into(),
            Self::Overlapping => "another call was running at the same time".into(),
            Self::EditedBetween => "something else changed it in between".into(),
            Self::Flawed(flaw) => format!("the saved copy may be inexact ({})", flaw.in_words()),
        }
    }
}

/// How one path differs after a call or a session. `None` stands for no file.
#[derive(Clone, Debug)]
pub struct Change {
    pub path: PathBuf,
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub doubt: Option<Doubt>,
    /// The looks that first and last saw the path change.
    pub(crate) seen: (Time, Time),
    /// Where the file was at first, if a call moved it here from a place that is saved.
    pub(crate) moved_from: Option<PathBuf>,
    /// The file is a SQLite database whose rows were changed in a new log.
    pub(crate) has_new_log: bool,
    /// The target created the file, so `before` can only be somebody else's later edit.
    pub(crate) is_created: bool,
}

impl Change {
    pub(crate) fn blank(path: &Path, time: Time) -> Self {
        Self {
            path: path.into(),
            before: None,
            after: None,
            doubt: None,
            seen: (time, time),
            moved_from: None,
            has_new_log: false,
            is_created: false,
        }
    }

    /// Whether a file or a symlink was deleted or overwritten. A new mode alone loses nothing.
    pub fn is_loss(&self) -> bool {
        self.before.as_ref().is_some_and(|before| {
            let has_same_bytes = |after: &Version| after.hash.is_some() && after.hash == before.hash;
            before.kind() != Kind::Folder
                && (self.has_new_log || !self.after.as_ref().is_some_and(has_same_bytes))
        })
    }

    fn then(&mut self, later: Self) {
        let is_unbroken = Version::are_same(self.after.as_ref(), later.before.as_ref());
        self.doubt = self.doubt.or(later.doubt).or((!is_unbroken).then_some(Doubt::EditedBetween));
        self.is_created |= self.before.is_none();
        if self.is_created && !is_unbroken && later.before.is_some() {
            (self.before, self.seen.0) = (later.before, later.seen.0);
        }
        self.moved_from = later.moved_from.or(self.moved_from.take()).filter(|_| later.after.is_some());
        (self.after, self.seen.1) = (later.after, later.seen.1);
    }
}

#[derive(Debug, Default)]
pub struct Changes {
    /// In the order of their paths. Of git's own files, only settings and hooks are here.
    pub files: Vec<Change>,
    pub(crate) git: Vec<GitChange>,
    /// No file that the target created is older than this.
    pub(crate) started: Time,
}

/// The files and folders that a session's calls have created, each with its call's start and as the session left it.
#[derive(Debug, Default)]
pub struct Created(HashMap<PathBuf, (Time, Version)>);

impl Created {
    /// A file does not count if it was moved to `path`, or if somebody else has edited it.
    pub fn contains(&self, path: &Path) -> bool {
        self.0.get(path).is_some_and(|(started, last)| {
            let stamp = disk::status(path).ok().flatten().map(|status| status.version_stamp());
            stamp == Some(last.stamp) && is_born_since(path, *started)
        })
    }
}

/// A move keeps a file's time of birth.
pub(crate) fn is_born_since(path: &Path, time: Time) -> bool {
    let born = fs::symlink_metadata(path).and_then(|it| it.created().or_else(|_| it.modified()));
    born.is_ok_and(|born| time_of(born) >= time - CLOCK_LAG)
}

impl Store {
    /// Everything that may have changed a file, the latest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let at = |time: Time| SystemTime::UNIX_EPOCH + Duration::from_micros(time.cast_unsigned());
        let calls = self.spans("true", [])?;
        let ends: HashSet<_> =
            calls.iter().filter(|call| call.is_finished).filter_map(|call| call.ended).collect();
        let mut entries = Vec::new();
        let mut looks = self.db.prepare("SELECT DISTINCT until FROM versions WHERE until NOT NULL")?;
        for time in looks.query_map([], |row| row.get(0))? {
            let time = time?;
            let between = Entry { target: Target::Between(time), session: None, at: at(time) };
            entries.extend((!ends.contains(&time)).then_some(between));
        }
        let entry =
            |it: Span| Entry { target: Target::Call(it.id), session: Some(it.session), at: at(it.started) };
        entries.extend(calls.into_iter().map(entry));
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.at));
        Ok(entries)
    }

    pub fn changes(&self, target: &Target) -> Result<Changes> {
        let (mut files, mut git) = (BTreeMap::<PathBuf, Change>::new(), Vec::new());
        let calls = self.steps(target)?;
        let started = match target {
            Target::Between(time) => {
                let last_look = "SELECT ifnull(max(since), 0) FROM versions WHERE since < ?";
                self.db.query_row(last_look, [time], |row| row.get(0))?
            }
            _ => calls.iter().map(|(started, _)| *started).min().unwrap_or_default(),
        };
        for (started, steps) in calls {
            let (mut steps, touched) = repositories::separate(steps, started);
            trace_moves(&mut steps, &files);
            git.extend(touched);
            for step in steps {
                match files.entry(step.path.clone()) {
                    MapEntry::Vacant(first) => drop(first.insert(step)),
                    MapEntry::Occupied(mut earlier) => earlier.get_mut().then(step),
                }
            }
        }
        files.retain(|_, change| !Version::are_same(change.before.as_ref(), change.after.as_ref()));
        drop_empty_build_folders(&mut files);
        if !target.is_restore() {
            drop_new_empty_folders(&mut files);
        }
        self.add_logged_databases(&mut files)?;
        Ok(Changes { files: files.into_values().collect(), git, started })
    }

    /// A database whose own file is unchanged is overwritten all the same by a new write-ahead log.
    fn add_logged_databases(&self, files: &mut BTreeMap<PathBuf, Change>) -> Result<()> {
        let mut databases = Vec::new();
        for log in
            files.values().filter(|it| it.before.is_none() && it.after.as_ref().is_some_and(|it| it.size > 0))
        {
            let [database, wal, _] = with_logs(&log.path);
            if wal == log.path {
                let before = Version::at(&self.db, &database, log.seen.0 - 1)?;
                let unchanged = Change { after: before.clone(), before, ..Change::blank(&database, 0) };
                databases.push(Change { doubt: log.doubt, seen: log.seen, ..unchanged });
            }
        }
        for database in databases.into_iter().filter(|it| it.before.is_some()) {
            files.entry(database.path.clone()).or_insert(database).has_new_log = true;
        }
        Ok(())
    }

    pub fn created_by(&self, session: &str) -> Result<Created> {
        let mut created = HashMap::<PathBuf, (Time, Version)>::new();
        for (started, steps) in self.steps(&Target::Session(session.to_owned()))? {
            // An edit between calls makes the file somebody else's work.
            let is_own = |step: &Change| {
                created
                    .get(&step.path)
                    .is_some_and(|(_, last)| Version::are_same(Some(last), step.before.as_ref()))
            };
            // A move across file systems makes a new file with the bytes of a deleted one.
            let deleted = steps.iter().filter(|step| step.after.is_none() && !is_own(step));
            let moved: HashSet<_> = deleted.filter_map(|step| step.before.as_ref()?.hash).collect();
            let is_moved =
                |after: &Version| after.size > 0 && after.hash.is_some_and(|hash| moved.contains(&hash));
            for Change { path, before, after, doubt, .. } in steps {
                let born = match created.remove(&path) {
                    Some((born, last)) if Version::are_same(Some(&last), before.as_ref()) => Some(born),
                    _ => (before.is_none() && doubt.is_none()).then_some(started),
                };
                created.extend(born.zip(after.filter(|after| !is_moved(after))).map(|own| (path, own)));
            }
        }
        Ok(Created(created))
    }

    /// For each of the target's calls, its start and the steps that are its own, in order. A step is a change that
    /// one look saw.
    fn steps(&self, target: &Target) -> Result<Vec<(Time, Vec<Change>)>> {
        let own = match target {
            Target::Call(id) => self.spans("id = ?", [id])?,
            Target::Session(id) => self.spans("session = ? ORDER BY started", [id])?,
            Target::Between(time) => {
                let running = self.spans("started < ?1 AND ifnull(ended >= ?1, 1)", [time])?;
                let mut steps = self.steps_between(time - 1, *time)?;
                steps.retain(|step| running.iter().all(|call| call.claim(&step.path, *time).is_none()));
                return Ok(vec![(time - 1, steps)]);
            }
        };
        let first = own.first().map_or(Time::MAX, |call| call.started);
        let last = own.iter().map(|call| call.ended.unwrap_or(Time::MAX)).max().unwrap_or_default();
        let mut others = self.spans("ifnull(ended > ?, 1) AND started < ?", [first, last])?;
        let ids: HashSet<_> = own.iter().map(|call| &call.id).collect();
        others.retain(|other| !ids.contains(&other.id));

        // Parallel calls of a session share steps, so each step goes to the call that has the best claim to it.
        let mut claimed: BTreeMap<(Time, PathBuf), (usize, bool, &Span, Change)> = BTreeMap::new();
        for call in &own {
            let ended = call.ended.unwrap_or(Time::MAX);
            let overlaps =
                |other: &&Span| other.started < ended && other.ended.is_none_or(|it| it > call.started);
            let rivals: Vec<_> = others.iter().filter(overlaps).collect();
            for step in self.steps_between(call.started, ended)? {
                let key = (step.seen.0, step.path.clone());
                let Some((claim, step)) = attribute(step, call, &rivals) else { continue };
                if claimed.get(&key).is_none_or(|best| (best.0, best.1) < (claim, call.is_finished)) {
                    claimed.insert(key, (claim, call.is_finished, call, step));
                }
            }
        }
        let mut steps: Vec<(Time, Vec<Change>)> = Vec::new();
        for (_, _, call, step) in claimed.into_values() {
            match steps.last_mut() {
                Some((started, run)) if *started == call.started => run.push(step),
                _ => steps.push((call.started, vec![step])),
            }
        }
        Ok(steps)
    }

    /// The changes that the looks after `from`, up to `to`, have seen.
    fn steps_between(&self, from: Time, to: Time) -> Result<Vec<Change>> {
        let mut steps = BTreeMap::new();
        for old in Version::select(&self.db, "until > ? AND until <= ?", [from, to])? {
            let (time, path) = (old.until.unwrap_or(to), old.path.clone());
            // A version that one look both began and ended was never the state before a call.
            if old.since < time {
                steps
                    .insert((time, path.clone()), Change { before: Some(old), ..Change::blank(&path, time) });
            }
        }
        for new in Version::select(&self.db, "since > ? AND since <= ? AND until IS NOT since", [from, to])? {
            let step = steps
                .entry((new.since, new.path.clone()))
                .or_insert_with(|| Change::blank(&new.path, new.since));
            step.after = Some(new);
        }
        Ok(steps.into_values().collect())
    }

    /// The states of a SQLite database and its logs around `changes`, which concern some of them. Empty if the
    /// file was no database.
    pub(crate) fn database_changes(&self, changes: &[&Change]) -> Result<Vec<Change>> {
        let (Some(first), Some(last)) =
            (changes.iter().min_by_key(|it| it.seen.0), changes.iter().map(|it| it.seen.1).max())
        else {
            return Ok(Vec::new());
        };
        let (doubt, seen) = (changes.iter().find_map(|change| change.doubt), (first.seen.0, last));
        let change = |path: PathBuf| {
            let (before, after) =
                (Version::at(&self.db, &path, seen.0 - 1)?, Version::at(&self.db, &path, last)?);
            Ok(Change { before, after, doubt, seen, ..Change::blank(&path, last) })
        };
        with_logs(&first.path).into_iter().map(change).collect()
    }
}

/// The strength of `call`'s claim to a step, and the step with any doubt about it. `None` if the step is not its.
fn attribute(mut step: Change, call: &Span, rivals: &[&Span]) -> Option<(usize, Change)> {
    let claim = call.claim(&step.path, step.seen.0)?;
    let best_rival = rivals.iter().filter_map(|rival| rival.claim(&step.path, step.seen.0)).max();
    let was_unseen =
        !call.scope.named.contains(&step.path) && step.path.ancestors().any(|it| call.unseen.contains(it));
    // A file that appears in a folder which was not seen before may have been there all along.
    if best_rival > Some(claim) || was_unseen && step.before.is_none() {
        return None;
    }
    let flaw = step.before.as_ref().and_then(|before| before.flaw).or(was_unseen.then_some(Flaw::OutOfTime));
    step.doubt = (flaw.map(Doubt::Flawed))
        .or((!call.is_finished).then_some(Doubt::Unfinished))
        .or((best_rival == Some(claim)).then_some(Doubt::Overlapping));
    Some((claim, step))
}

/// Marks each of one call's `steps` whose new bytes another step took away, unless `earlier` calls made those bytes.
fn trace_moves(steps: &mut [Change], earlier: &BTreeMap<PathBuf, Change>) {
    let source = |step: &Change| -> Option<(ObjectId, PathBuf)> {
        let first_place = match earlier.get(&step.path) {
            Some(Change { moved_from: Some(first_place), .. }) => first_place,
            Some(it) if it.before.is_none() && Version::are_same(it.after.as_ref(), step.before.as_ref()) => {
                return None;
            }
            _ => &step.path,
        };
        Some((step.before.as_ref()?.hash?, first_place.clone()))
    };
    let sources: HashMap<_, _> = steps.iter().filter(|step| step.is_loss()).filter_map(source).collect();
    for step in steps {
        step.moved_from = step.after.as_ref().and_then(|after| sources.get(&after.hash?)).cloned();
    }
}

/// A new folder with no file in it is nobody's work, and the sandbox makes some for itself. Such a folder counts
/// only inside another that a restore may have to remove.
fn drop_new_empty_folders(changes: &mut BTreeMap<PathBuf, Change>) {
    let is_folder = |it: &Option<Version>| it.as_ref().is_some_and(|it| it.kind() == Kind::Folder);
    let is_new_folder = |it: &Change| it.before.is_none() && is_folder(&it.after);
    let others = changes.values().filter(|change| !is_new_folder(change));
    let needed: HashSet<_> = others.flat_map(|change| change.path.ancestors()).collect();
    let is_removable =
        |path: &Path| needed.contains(path) && changes.get(path).is_some_and(|it| !is_folder(&it.before));
    let empty = changes.values().filter(|it| is_new_folder(it) && !it.path.ancestors().any(is_removable));
    let empty: HashSet<_> = empty.map(|change| change.path.clone()).collect();
    changes.retain(|path, _| !empty.contains(path));
}

/// What was in a build folder was not saved, and the bare folder is of no use.
fn drop_empty_build_folders(changes: &mut BTreeMap<PathBuf, Change>) {
    let is_folder = |it: &Change| it.before.iter().chain(&it.after).all(|it| it.kind() == Kind::Folder);
    let files = changes.values().filter(|change| !is_folder(change));
    let needed: HashSet<_> = files.flat_map(|file| file.path.ancestors()).collect();
    let is_bare = |path: &&PathBuf| !needed.contains(path.as_path()) && is_build_folder(path, || false);
    let bare: HashSet<_> = changes.keys().filter(is_bare).cloned().collect();
    changes.retain(|path, _| !path.ancestors().any(|above| bare.contains(above)));
}
