//! A call is the time between the look before it and the look after it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rusqlite::{Params, params};

use crate::store::{Time, micros, now};
use crate::version::{Kept, bytes, path, range, with_logs};
use crate::{Limits, Scope, Store, Tree, Unsaved, Version};

/// A client reports a call's duration some time after the call has ended. This allows for that.
const REPORTING_DELAY: Duration = Duration::from_secs(2);
/// A session's record is brought up to date this often, and not for every call.
const SESSION_REFRESH: Duration = Duration::from_mins(10);

/// The caller's names for a call and for its session.
#[derive(Clone, Copy, Debug)]
pub struct Call<'c> {
    pub id: &'c str,
    pub session: &'c str,
}

/// A call as the store has it.
pub(crate) struct Span {
    pub id: String,
    pub session: String,
    pub started: Time,
    /// A call that has not reported finishing is taken to have ended at the next look that covered its scope.
    pub ended: Option<Time>,
    pub is_finished: bool,
    pub scope: Scope,
    /// The folders that the look before the call did not cover.
    pub unseen: BTreeSet<PathBuf>,
}

impl Store {
    /// Saves `tree` as it is before `call`, and returns what could not be saved. If the call was begun before,
    /// and has waited since, it begins anew.
    pub fn begin(&self, call: Call, tree: &Tree) -> Result<Vec<Unsaved>> {
        self.begin_within(call, tree, self.limits)
    }

    pub(crate) fn begin_within(&self, call: Call, tree: &Tree, limits: Limits) -> Result<Vec<Unsaved>> {
        self.write(|time| {
            let mut unsaved = self.look_and_close(tree, time, limits)?;
            let (roots, named) = (join(&tree.scope.roots), join(&tree.scope.named));
            let unseen = join(unsaved.iter().map(|unseen| &unseen.path));
            self.db.execute(
                "REPLACE INTO calls VALUES (?, ?, ?, NULL, 0, ?, ?, ?)",
                params![call.id, call.session, time, roots, named, unseen],
            )?;
            self.db.execute(
                "INSERT INTO sessions VALUES (?1, ?2, ?3, ?3) ON CONFLICT DO UPDATE SET last = ?3 WHERE last < ?3 - ?4",
                params![call.session, roots, time, micros(SESSION_REFRESH)],
            )?;
            unsaved.extend(self.flawed(&tree.scope)?);
            Ok(unsaved)
        })
    }

    /// Saves again while a call waits for an answer that askgate will not hear of. The call's start is not moved
    /// until [`Self::finish`] is told how long it ran.
    pub fn refresh(&self, id: &str) -> Result<()> {
        let Some(call) = self.spans("id = ?", [id])?.pop() else { return Ok(()) };
        let tree = self.walk(call.scope);
        self.write(|time| self.look(&tree, time, self.limits).map(drop))
    }

    /// Looks at what a call has changed. `duration` is how long the call ran, if its client tells.
    pub fn finish(&self, id: &str, duration: Option<Duration>) -> Result<()> {
        self.finish_within(id, duration, self.limits)
    }

    pub(crate) fn finish_within(&self, id: &str, duration: Option<Duration>, limits: Limits) -> Result<()> {
        let Some(call) = self.spans("id = ? AND NOT finished", [id])?.pop() else { return Ok(()) };
        let ran_from = duration.map(|duration| now() - micros(duration.saturating_add(REPORTING_DELAY)));
        let started = ran_from.map_or(call.started, |ran_from| ran_from.max(call.started));
        let tree = self.walk(call.scope);
        self.write(|time| {
            self.look(&tree, time, limits)?;
            let any = "SELECT EXISTS (SELECT 1 FROM versions WHERE since > ?1) OR EXISTS (SELECT 1 FROM versions WHERE until > ?1)";
            if self.db.query_row(any, [started], |row| row.get(0))? {
                let finish = "UPDATE calls SET started = ?, ended = ?, finished = 1 WHERE id = ?";
                self.db.execute(finish, params![started, time, id])?;
            } else {
                self.db.execute("DELETE FROM calls WHERE id = ?", [id])?;
            }
            Ok(())
        })
    }

    /// Drops a call that was begun and then did not run, so that nothing is blamed on it.
    pub fn cancel(&self, id: &str) -> Result<()> {
        self.write(|_| {
            Ok(self.db.execute("DELETE FROM calls WHERE id = ? AND NOT finished", [id]).map(drop)?)
        })
    }

    /// Ends the calls that have not reported finishing, for one session or for all.
    pub fn end_open_calls(&self, session: Option<&str>) -> Result<()> {
        let open = || self.spans("ended IS NULL AND ifnull(session = ?, 1) LIMIT 1", [session]);
        let mut last = None;
        while let Some(call) = open()?.pop().filter(|call| last.as_ref() != Some(&call.id)) {
            self.catch_up(call.scope)?;
            last = Some(call.id);
        }
        Ok(())
    }

    /// Looks at the project around `folder`, if a session has worked there, to find what has changed since.
    pub fn catch_up_around(&self, folder: &Path) -> Result<()> {
        let is_around = |roots: &BTreeSet<PathBuf>| roots.iter().any(|root| folder.starts_with(root));
        let roots = self.session_roots()?.into_iter().find(is_around);
        roots.map_or(Ok(()), |roots| self.catch_up(Scope { roots, ..Scope::default() }))
    }

    pub(crate) fn catch_up(&self, scope: Scope) -> Result<()> {
        let tree = self.walk(scope);
        self.write(|time| self.look_and_close(&tree, time, self.limits).map(drop))
    }

    /// The roots of each session, the latest first.
    pub(crate) fn session_roots(&self) -> Result<Vec<BTreeSet<PathBuf>>> {
        let mut query =
            self.db.prepare("SELECT roots FROM sessions GROUP BY roots ORDER BY max(last) DESC")?;
        Ok(query.query_map([], |row| Ok(split(row.get(0)?)))?.collect::<Result<_, _>>()?)
    }

    pub(crate) fn spans(&self, condition: &str, values: impl Params) -> Result<Vec<Span>> {
        let mut query = self.db.prepare_cached(&format!("SELECT * FROM calls WHERE {condition}"))?;
        let span = |row: &rusqlite::Row| {
            Ok(Span {
                id: row.get(0)?,
                session: row.get(1)?,
                started: row.get(2)?,
                ended: row.get(3)?,
                is_finished: row.get(4)?,
                scope: Scope { roots: split(row.get(5)?), named: split(row.get(6)?) },
                unseen: split(row.get(7)?),
            })
        };
        Ok(query.query_map(values, span)?.collect::<Result<_, _>>()?)
    }

    fn look_and_close(&self, tree: &Tree, time: Time, limits: Limits) -> Result<Vec<Unsaved>> {
        for open in self.spans("ended IS NULL", [])? {
            let Scope { roots, named } = &open.scope;
            if (if roots.is_empty() { named } else { roots }).iter().all(|path| tree.scope.contains(path)) {
                self.db.execute("UPDATE calls SET ended = ? WHERE id = ?", params![time, open.id])?;
            }
        }
        self.look(tree, time, limits)
    }

    fn flawed(&self, scope: &Scope) -> Result<Vec<Unsaved>> {
        let mut versions = Vec::new();
        for top in scope.paths().filter(|path| path.parent().is_none_or(|parent| !scope.contains(parent))) {
            let condition = "until IS NULL AND flaw NOT NULL AND folder >= ? AND folder < ?";
            versions.extend(Version::select(&self.db, condition, range(top))?);
            versions.extend(Version::present(&self.db, top)?);
        }
        let unsaved =
            |it: Version| Some(Unsaved { flaw: it.flaw.filter(|_| it.kept != Kept::Blob)?, path: it.path });
        Ok(versions.into_iter().filter_map(unsaved).collect())
    }
}

impl Span {
    /// How strongly the call is tied to a change of `path` that was seen at `time`. A call that names a file has a
    /// better claim to it than one that may write anywhere in the project.
    pub fn claim(&self, path: &Path, time: Time) -> Option<usize> {
        if time <= self.started || self.ended.is_some_and(|ended| time > ended) {
            return None;
        }
        let Scope { roots, named } = &self.scope;
        let [database, ..] = with_logs(path);
        let path = if named.contains(&database) { &database } else { path };
        let strength = |above: &Path| {
            let is_named = named.contains(above);
            (is_named || roots.contains(above)).then(|| 2 * above.iter().count() + usize::from(is_named))
        };
        let is_above_named = || named.range(path.to_owned()..).next().is_some_and(|it| it.starts_with(path));
        path.ancestors().find_map(strength).or_else(|| is_above_named().then_some(0))
    }
}

fn join<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<u8> {
    paths.into_iter().map(|path| bytes(path)).collect::<Vec<_>>().join(&0)
}

fn split(joined: Vec<u8>) -> BTreeSet<PathBuf> {
    joined
        .split(|byte| *byte == 0)
        .filter(|part| !part.is_empty())
        .map(|part| path(part).to_owned())
        .collect()
}
