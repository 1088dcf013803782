//! Records the present state of one path: reads the file, keeps its bytes, and writes its version.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Instant;
use std::{fs, io};

use anyhow::Result;
use askgate_checkout::{HashKind, blob_id};
use rusqlite::params;

use crate::disk::{self, Folder, Kind, Status};
use crate::room::{Rank, Room};
use crate::store::{Time, now};
use crate::tree::{Checkouts, Role};
use crate::version::{Kept, key, range, with_logs};
use crate::{Flaw, Limits, Store, Version};

/// How often a file that keeps changing is read.
const ATTEMPTS: usize = 3;

pub(crate) struct Recorder<'r> {
    pub store: &'r Store,
    pub limits: Limits,
    pub time: Time,
    /// After this no file is read, which leaves time to note the others.
    pub stop_reading: Instant,
    pub room: Room,
    pub checkouts: Checkouts,
    /// The repositories whose objects this look keeps. Only their blobs may stand in for a copy.
    pub repositories: HashSet<&'r Path>,
    /// Most files are in the same folder as the one before.
    pub last_folder: Option<(PathBuf, Rc<Folder>)>,
}

/// A file, a symlink or a folder that is on the disk.
#[derive(Clone, Copy)]
struct Found<'f> {
    file: &'f Path,
    folder: &'f Folder,
    status: &'f Status,
    role: &'f Role,
    rank: Rank,
    /// A time before `status` was read.
    started: Time,
}

impl Recorder<'_> {
    /// Records what is at `path`, and says whether its version is now settled and as the walk `listed` it.
    /// A SQLite database is read together with its logs.
    pub fn record(&mut self, path: &Path, role: &Role, rank: Rank, listed: Option<Status>) -> Result<bool> {
        // A log beside a clean file is a suspect itself.
        let is_alone =
            *role != Role::Work || rank == Rank::Clean || listed.is_some_and(|it| it.kind() == Kind::Folder);
        let files = if is_alone { vec![path.to_owned()] } else { with_logs(path).to_vec() };
        let olds: Vec<_> =
            files.iter().map(|file| Version::present(&self.store.db, file)).collect::<Result<_>>()?;
        let news = match self.open(disk::split(path).0) {
            Ok(Some(folder)) => self.read_steadily(&folder, &files, &olds, role, rank)?,
            Ok(None) => Some(vec![None; files.len()]),
            Err(_) => None,
        };
        let Some(news) = news else { return Ok(false) };
        let own = news.iter().flatten().find(|new| new.path == path);
        let is_as_listed =
            own.map(|own| (own.stamp, own.is_settled)) == listed.map(|listed| (role.stamp(&listed), true));
        olds.into_iter().zip(news).try_for_each(|(old, new)| self.replace(old, new))?;
        Ok(is_as_listed)
    }

    fn open(&mut self, folder: &Path) -> io::Result<Option<Rc<Folder>>> {
        if self.last_folder.as_ref().is_none_or(|(last, _)| last.as_os_str() != folder) {
            self.last_folder = Folder::open(folder)?.map(|open| (folder.to_owned(), Rc::new(open)));
        }
        Ok(self.last_folder.as_ref().map(|(_, open)| Rc::clone(open)))
    }

    /// Reads `files` until none of them has changed meanwhile. `None` if their status cannot be had.
    fn read_steadily(
        &mut self,
        folder: &Folder,
        files: &[PathBuf],
        olds: &[Option<Version>],
        role: &Role,
        rank: Rank,
    ) -> Result<Option<Vec<Option<Version>>>> {
        let status = |file: &PathBuf| {
            Ok(folder.status(disk::split(file).1)?.filter(|found| found.kind() != Kind::Special))
        };
        let statuses = || files.iter().map(status).collect::<io::Result<Vec<_>>>();
        let stamp = |status: Option<Status>| status.map(|status| role.stamp(&status));
        let mut news = Vec::new();
        for _ in 0..ATTEMPTS {
            let (started, Ok(before)) = (now(), statuses()) else { return Ok(None) };
            news.clear();
            for ((file, old), status) in files.iter().zip(olds).zip(&before) {
                let found = status.as_ref().map(|status| Found { file, folder, status, role, rank, started });
                news.push(found.map(|found| self.version_of(&found, old.as_ref())).transpose()?);
            }
            if statuses().is_ok_and(|after| after.into_iter().map(stamp).eq(before.into_iter().map(stamp))) {
                return Ok(Some(news));
            }
        }
        // A torn copy is better than none, as long as it is marked.
        for new in news.iter_mut().flatten().filter(|new| new.kept == Kept::Copy) {
            (new.flaw, new.is_settled) = (Some(Flaw::Changing), false);
        }
        Ok(Some(news))
    }

    /// The version for what is on the disk. It has `old`'s id if it only tells more of the same state.
    fn version_of(&mut self, found: &Found, old: Option<&Version>) -> Result<Version> {
        let Found { file, status, role, rank, started, .. } = *found;
        let unchanged = old.filter(|old| old.stamp == role.stamp(status));
        // A file that the call names is copied even if git has it.
        let is_enough =
            |old: &&Version| old.flaw.is_none() && (rank != Rank::Named || old.kept != Kept::Blob);
        if let Some(old) = unchanged.filter(|old| old.is_settled).filter(is_enough) {
            return Ok(old.clone());
        }
        let mut new = Version {
            id: 0,
            path: file.to_owned(),
            since: self.time,
            until: None,
            mode: status.mode,
            size: status.size,
            stamp: role.stamp(status),
            is_settled: status.settles < started
                || status.kind() == Kind::Folder
                || matches!(role, Role::Objects(..)),
            hash: None,
            kept: Kept::Nowhere,
            repository: role.repository().map(Path::to_owned),
            flaw: None,
        };
        new.flaw = match role {
            _ if status.kind() == Kind::Folder => None,
            Role::Objects(repository, _) => self.keep_object(found, repository, &mut new)?,
            _ => self.keep_file(found, &mut new)?,
        };
        new.is_settled &= !matches!(new.flaw, Some(Flaw::OutOfTime | Flaw::Unreadable));
        Ok(match (old, unchanged) {
            // What was saved earlier is not given up for a read that has failed.
            (_, Some(old)) if new.flaw.is_some() && old.is_saved() => {
                Version { is_settled: false, ..old.clone() }
            }
            (_, Some(old)) if old.flaw.is_some() => Version { id: old.id, since: old.since, ..new },
            // git rewrites its index all the time, and only the latest is of use.
            (Some(old), _) if Version::are_same(Some(old), Some(&new)) || is_index(&new) => {
                Version { id: old.id, since: old.since, ..new }
            }
            _ => new,
        })
    }

    fn keep_file(&mut self, found: &Found, new: &mut Version) -> Result<Option<Flaw>> {
        let Found { file, folder, status, role, rank, .. } = *found;
        let checkout = self.checkouts.around(disk::split(file).0).filter(|_| *role == Role::Work);
        let checkout = checkout.as_deref();
        let hash_kind = checkout.map_or(HashKind::Sha1, |checkout| checkout.hash_kind());
        let checkout =
            checkout.filter(|it| rank != Rank::Named && self.repositories.contains(&*it.repository));
        let blob = checkout.and_then(|checkout| Some((checkout.blob(file)?, checkout.repository.clone())));

        let flaw = if status.size > self.limits.file {
            Some(Flaw::TooLarge)
        } else if rank > Rank::Named && Instant::now() >= self.stop_reading {
            Some(Flaw::OutOfTime)
        } else {
            (blob.is_none() && !self.room.fits(status.size, rank)).then_some(Flaw::StoreFull)
        };
        if flaw.is_some() {
            // The blob is better than nothing. The flaw stays, since a filter may make the file differ from it.
            if let Some((blob, repository)) = blob.filter(|_| checkout.is_some_and(|it| it.looks_clean(file)))
            {
                (new.hash, new.kept, new.repository) = (Some(blob), Kept::Blob, Some(repository));
            }
            return Ok(flaw);
        }
        let Ok(bytes) = folder.read(disk::split(file).1, status) else { return Ok(Some(Flaw::Unreadable)) };
        let Some(hash) = blob_id(hash_kind, &bytes) else { return Ok(Some(Flaw::Unreadable)) };
        match blob {
            Some((blob, repository)) if blob == hash => {
                (new.kept, new.repository) = (Kept::Blob, Some(repository))
            }
            _ if !self.room.fits(status.size, rank) => return Ok(Some(Flaw::StoreFull)),
            _ => {
                self.room.spend(self.store.add_content(hash, &bytes)?);
                new.kept = Kept::Copy;
            }
        }
        (new.hash, new.size) = (Some(hash), bytes.len() as u64);
        Ok(None)
    }

    /// git never changes an object file, so a hard link keeps it. Across file systems it is copied.
    fn keep_object(&mut self, found: &Found, repository: &Path, new: &mut Version) -> Result<Option<Flaw>> {
        let Found { file, folder, status, .. } = *found;
        let (name, kept) = (disk::split(file).1, self.store.object(repository, file));
        fs::create_dir_all(disk::split(&kept).0)?;
        if !kept.exists() && folder.link_out(name, &kept).is_err() {
            if status.size > self.limits.file {
                return Ok(Some(Flaw::TooLarge));
            } else if !self.room.fits(status.size, Rank::Git) {
                return Ok(Some(Flaw::StoreFull));
            }
            let Ok(bytes) = folder.read(name, status) else { return Ok(Some(Flaw::Unreadable)) };
            Folder::make(disk::split(&kept).0)?.put(name, status.mode, &bytes, None)?;
            self.room.spend(status.size);
            self.store.charge_objects(status.size)?;
        }
        new.kept = Kept::Object;
        Ok(None)
    }

    fn replace(&self, old: Option<Version>, new: Option<Version>) -> Result<()> {
        if old == new {
            return Ok(());
        }
        if let Some(old) = old.filter(|old| new.as_ref().is_none_or(|new| new.id != old.id)) {
            if old.kind() == Kind::Folder && new.as_ref().is_none_or(|new| new.kind() != Kind::Folder) {
                let ((from, to), db) = (range(&old.path), &self.store.db);
                let end = "UPDATE versions SET until = ? WHERE folder >= ? AND folder < ? AND until IS NULL";
                db.execute(end, params![self.time, from, to])?;
                db.execute("DELETE FROM folders WHERE folder >= ? AND folder < ?", [from, to])?;
            }
            self.store.update(&Version { until: Some(self.time), ..old })?;
        }
        new.map_or(Ok(()), |new| self.store.update(&new))
    }
}

impl Store {
    pub(crate) fn charge_objects(&self, size: u64) -> Result<()> {
        if size > 0 {
            self.db.execute("UPDATE state SET objects = objects + ?", [size.cast_signed()])?;
        }
        Ok(())
    }

    /// Writes a version. Its folder's digest no longer vouches for it.
    pub(crate) fn update(&self, version: &Version) -> Result<()> {
        let folder = key(disk::split(&version.path).0);
        self.db.prepare_cached("DELETE FROM folders WHERE folder = ?")?.execute([folder])?;
        version.write(&self.db)
    }
}

fn is_index(version: &Version) -> bool {
    version.git_folder().is_some_and(|folder| {
        version.path.ends_with("index") && !version.path.starts_with(folder.join("refs"))
    })
}
