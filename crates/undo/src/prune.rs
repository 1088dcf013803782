//! Keeps the store within its limits, by forgetting everything before some time.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::store::{Time, micros, now, time_of};
use crate::version::{bytes, path};
use crate::{Store, Version};

/// A session counts as running for this long after its last call. Only age removes what it has saved.
const RUNNING: Duration = Duration::from_hours(24);
const HOUR: Duration = Duration::from_hours(1);
/// A store that is too large gives up its history in this many steps, the oldest first.
const STEPS: Time = 14;

impl Store {
    /// Pruning is due each day, and each hour while the store is large.
    pub fn is_due_for_pruning(&self) -> Result<bool> {
        let since = now() - self.number("SELECT pruned FROM state")?;
        Ok(since > micros(self.limits.age.min(RUNNING)) || since > micros(HOUR) && self.is_large()?)
    }

    pub fn prune(&self) -> Result<()> {
        self.prune_at(std::time::SystemTime::now())
    }

    /// Prunes as if the time were `now`.
    pub fn prune_at(&self, now: std::time::SystemTime) -> Result<()> {
        let now = time_of(now);
        let oldest = now.saturating_sub(micros(self.limits.age)).max(0);
        let running = "SELECT min(first) FROM sessions WHERE id IN (SELECT id FROM sessions WHERE last > ?)";
        let first: Option<Time> = self.db.query_row(running, [now - micros(RUNNING)], |row| row.get(0))?;
        let latest = (first.unwrap_or(now) - 1).max(oldest);
        for step in 0..=STEPS {
            self.write(|_| self.forget_until(latest - (latest - oldest) / STEPS * (STEPS - step)))?;
            if !self.is_large()? || latest == oldest {
                break;
            }
        }
        if self.size()? > self.limits.store {
            self.write(|_| self.forget_repacked())?;
        }
        self.write(|_| Ok(self.db.execute("UPDATE state SET pruned = ?", [now])?))?;
        // In small steps, so that no call waits long for the lock.
        while self.number("PRAGMA freelist_count")? > 0 {
            self.write(|_| {
                Ok(self.db.prepare("PRAGMA incremental_vacuum(4096)")?.query_map([], |_| Ok(()))?.count())
            })?;
        }
        self.flush();
        Ok(())
    }

    /// Pruning leaves a quarter of the store free, for the sessions to come.
    fn is_large(&self) -> Result<bool> {
        Ok(self.size()? > self.limits.store / 4 * 3)
    }

    fn forget_until(&self, time: Time) -> Result<()> {
        self.db.execute("DELETE FROM calls WHERE started <= ?", [time])?;
        self.db.execute("DELETE FROM sessions WHERE last <= ?", [time])?;
        self.db.execute("DELETE FROM versions WHERE until <= ?", [time])?;
        self.forget_unused_folders()?;
        self.db.execute_batch(
            "DELETE FROM contents WHERE hash NOT IN (SELECT hash FROM versions WHERE kept = 'copy');
             DELETE FROM chunks WHERE digest NOT IN (SELECT chunk FROM contents)",
        )?;
        self.sweep_objects()
    }

    /// Forgets the present versions in the folders that no remaining session or call has to do with.
    fn forget_unused_folders(&self) -> Result<()> {
        let mut used: BTreeSet<PathBuf> = self.session_roots()?.into_iter().flatten().collect();
        used.extend(self.spans("true", [])?.iter().flat_map(|call| call.scope.paths().cloned()));
        let is_used = |folder: &Path| {
            folder.ancestors().any(|above| used.contains(above))
                || used.range(folder.to_owned()..).next().is_some_and(|below| below.starts_with(folder))
        };
        let mut folders = self.db.prepare("SELECT folder FROM versions UNION SELECT folder FROM folders")?;
        let folders: Vec<Vec<u8>> = folders.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let mut repositories = HashSet::new();
        for folder in folders.iter().filter(|folder| !is_used(path(folder))) {
            let objects = Version::select(&self.db, "folder = ? AND kept = 'object' LIMIT 1", [folder])?;
            repositories.extend(objects.into_iter().filter_map(|object| object.repository));
            self.db.execute("DELETE FROM versions WHERE folder = ? AND until IS NULL", [folder])?;
            self.db.execute("DELETE FROM folders WHERE folder = ?", [folder])?;
        }
        for repository in repositories {
            self.unsettle("kept = 'blob' AND repository = ?", &bytes(&repository))?;
        }
        Ok(())
    }

    /// Each `git gc` of a large repository leaves the store with a whole old pack, nearly all of which is in the new one.
    fn forget_repacked(&self) -> Result<()> {
        self.db.execute(
            "DELETE FROM versions WHERE kept = 'object' AND size > ? AND EXISTS (SELECT 1 FROM versions new
                WHERE new.folder = versions.folder AND new.since = versions.until AND new.size > versions.size / 2)",
            [self.limits.file.cast_signed()],
        )?;
        self.sweep_objects()
    }

    /// Removes the kept objects that no version needs, and the scratch folders that a killed process left.
    fn sweep_objects(&self) -> Result<()> {
        let objects = Version::select(&self.db, "kept = 'object'", [])?;
        let needed: HashSet<_> =
            objects.iter().filter_map(|it| Some(self.object(it.git_folder()?, &it.path))).collect();
        let mut size = 0;
        for repository in entries(&self.folder.join("objects")) {
            for folder in entries(&repository) {
                for file in entries(&folder) {
                    match fs::symlink_metadata(&file)? {
                        _ if !needed.contains(&file) => fs::remove_file(file)?,
                        found if found.nlink() == 1 => size += found.len(),
                        _ => {}
                    }
                }
                let _ = fs::remove_dir(folder);
            }
            let _ = fs::remove_dir(repository);
        }
        self.db.execute("UPDATE state SET objects = ?", [size.cast_signed()])?;

        let is_old = |it: fs::Metadata| {
            it.is_dir() && it.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age > RUNNING))
        };
        for scratch in entries(&self.folder)
            .filter(|it| !it.ends_with("objects") && it.symlink_metadata().is_ok_and(is_old))
        {
            fs::remove_dir_all(scratch)?;
        }
        Ok(())
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
