//! Brings the history of files up to date with the disk.
//!
//! A walk may be stale by the time that the store is locked, so it only tells which paths to suspect. What is
//! recorded for a suspect comes from the disk, under the lock.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, io};

use anyhow::Result;
use askgate_checkout::{HashKind, blob_id};
use rusqlite::params;

use crate::disk::{self, Folder, Kind, Status};
use crate::store::{Time, now};
use crate::tree::{Checkouts, Listing, Role};
use crate::version::{Kept, bytes, key, range, with_logs};
use crate::{Flaw, Limits, Store, Tree, Unsaved, Version};

/// How often a file that keeps changing is read.
const ATTEMPTS: usize = 3;
/// A file that is this small and was edited this lately is likely to be someone's work, and not bulk data.
const WORK: (u64, Time) = (1 << 20, 24 * 3600 * 1_000_000);
/// The store leaves this much of its disk free, or a twentieth of a small disk.
const FREE_DISK: u64 = 256 << 20;

/// The order in which paths are recorded, so that time and room go to what git cannot give back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    /// Folders and deletions, which need no reading.
    Free,
    Named,
    Work,
    Git,
    Bulk,
    Clean,
}

/// A path that may differ from its present version.
struct Suspect<'t> {
    role: &'t Role,
    /// What the walk found, if it listed the path's folder.
    listed: Option<Status>,
}

struct Look<'l> {
    store: &'l Store,
    tree: &'l Tree,
    limits: Limits,
    time: Time,
    /// After this no file is read, which leaves time to note the others.
    stop_reading: Instant,
    room: Room,
    checkouts: Checkouts,
    /// The repositories whose objects this look keeps. Only their blobs may stand in for a copy.
    repositories: HashSet<&'l Path>,
    suspects: BTreeMap<PathBuf, Suspect<'l>>,
    /// The digests to store, for the folders whose versions turn out to match their listings.
    digests: HashMap<&'l Path, i64>,
}

impl Store {
    /// Records at `time` how `tree` differs from the history, and returns the folders that it could not cover.
    pub(crate) fn look(&self, tree: &Tree, time: Time, limits: Limits) -> Result<Vec<Unsaved>> {
        // The wait for another process's look is not charged to this one.
        let left = limits.time.saturating_sub(tree.started.elapsed()).max(limits.time / 2);
        let stop = Instant::now() + left;
        let mut look = Look {
            store: self,
            tree,
            limits,
            time,
            stop_reading: stop - left / 4,
            room: Room::new(self, &limits)?,
            checkouts: Checkouts::default(),
            repositories: tree.listings.iter().filter_map(|listing| listing.role.repository()).collect(),
            suspects: BTreeMap::new(),
            digests: HashMap::new(),
        };
        let fits = limits.file.min(look.room.bulk).cast_signed();
        self.unsettle("flaw NOT NULL AND flaw IN ('too_large', 'store_full') AND size <= ?", &fits)?;
        let mut is_complete = look.run(stop)?;
        if self.doubt_blobs(time)? {
            is_complete &= look.run(stop)?;
        }
        Ok(tree
            .unseen
            .iter()
            .cloned()
            .chain((!is_complete).then(|| tree.out_of_time()).into_iter().flatten())
            .collect())
    }

    /// Has the next look read the present versions that meet `condition` again.
    pub(crate) fn unsettle(&self, condition: &str, value: &dyn rusqlite::ToSql) -> Result<usize> {
        let versions = Version::select(&self.db, &format!("until IS NULL AND {condition}"), [value])?;
        for version in &versions {
            self.update(&Version { is_settled: false, ..version.clone() })?;
        }
        Ok(versions.len())
    }

    /// A repository that has lost object files may have lost the blob that stands in for a file's copy.
    fn doubt_blobs(&self, time: Time) -> Result<bool> {
        let ended = Version::select(&self.db, "until = ? AND kept = 'object'", [time])?;
        let mut doubted = 0;
        for repository in ended.iter().filter_map(Version::git_folder).collect::<HashSet<_>>() {
            doubted += self.unsettle("kept = 'blob' AND repository = ?", &bytes(repository))?;
        }
        self.charge_objects(ended.iter().map(|object| object.size).sum())?;
        Ok(doubted > 0)
    }

    fn charge_objects(&self, size: u64) -> Result<()> {
        if size > 0 {
            self.db.execute("UPDATE state SET objects = objects + ?", [size.cast_signed()])?;
        }
        Ok(())
    }

    /// Writes a version. Its folder's digest no longer vouches for it.
    fn update(&self, version: &Version) -> Result<()> {
        let folder = key(disk::split(&version.path).0);
        self.db.prepare_cached("DELETE FROM folders WHERE folder = ?")?.execute([folder])?;
        version.write(&self.db)
    }
}

impl<'l> Look<'l> {
    /// Says whether every suspect was recorded before `stop`.
    fn run(&mut self, stop: Instant) -> Result<bool> {
        self.find_suspects()?;
        let suspects = std::mem::take(&mut self.suspects).into_iter();
        let mut suspects: Vec<_> = suspects.map(|(path, it)| (self.rank(&path, &it), path, it)).collect();
        suspects.sort_by_key(|(rank, _, it)| {
            (*rank, it.listed.filter(|_| *rank == Rank::Bulk).map(|it| it.size))
        });
        let mut is_complete = true;
        for (rank, path, suspect) in &suspects {
            is_complete &= *rank <= Rank::Named || Instant::now() < stop;
            if !is_complete || !self.record(path, suspect, *rank)? {
                self.digests.remove(disk::split(path).0);
            }
        }
        let mut store_digest = self.store.db.prepare_cached("REPLACE INTO folders VALUES (?, ?)")?;
        for (folder, digest) in self.digests.drain() {
            store_digest.execute(params![key(folder), digest])?;
        }
        Ok(is_complete)
    }

    fn find_suspects(&mut self) -> Result<()> {
        let (db, tree) = (&self.store.db, self.tree);
        let mut known: HashMap<Vec<u8>, i64> = HashMap::new();
        let mut digests = db.prepare_cached("SELECT * FROM folders WHERE folder >= ? AND folder < ?")?;
        let is_top = |path: &&PathBuf| path.parent().is_none_or(|parent| !tree.scope.contains(parent));
        for top in tree.scope.paths().filter(is_top) {
            for row in digests.query_map(range(top), |row| Ok((row.get(0)?, row.get(1)?)))? {
                known.extend([row?]);
            }
        }
        for listing in &tree.listings {
            if known.get(&key(&listing.folder)) != Some(&listing.digest) {
                self.compare(listing)?;
            }
        }
        let roles: HashMap<_, _> = match tree.scope.named.is_empty() {
            true => HashMap::new(),
            false => tree.listings.iter().map(|listing| (listing.folder.as_path(), &listing.role)).collect(),
        };
        // With the folders above them, so that a folder's deletion always ends what was in it.
        let paths = tree.scope.named.iter().chain(tree.scope.roots.iter().filter(is_top));
        for path in paths.flat_map(|path| path.ancestors()).filter(|path| path.parent().is_some()) {
            if !self.suspects.contains_key(path) && !self.store.closed.iter().any(|it| path.starts_with(it)) {
                let role = roles.get(disk::split(path).0).copied().unwrap_or(&Role::Work);
                let listed = disk::status(path).unwrap_or_default();
                self.suspects.insert(path.to_owned(), Suspect { role, listed });
            }
        }
        Ok(())
    }

    fn compare(&mut self, listing: &'l Listing) -> Result<()> {
        let Listing { folder, role, .. } = listing;
        let objects;
        let (entries, is_settled) = match role {
            Role::Objects(_, status) => {
                let Ok(entries) = disk::list(folder, usize::MAX) else { return Ok(()) };
                objects = entries.into_iter().filter(|(name, _)| is_object(name.as_bytes())).collect();
                (&objects, status.settles < self.time.min(now()))
            }
            _ => (&listing.entries, true),
        };
        let present = Version::select(&self.store.db, "folder = ? AND until IS NULL", [key(folder)])?;
        let mut present: HashMap<_, _> = present.iter().map(|it| (disk::split(&it.path).1, it)).collect();
        for (name, status) in entries.iter().filter(|(_, status)| status.kind() != Kind::Special) {
            if present
                .remove(name.as_os_str())
                .is_none_or(|it| !it.is_settled || it.stamp != stamp(status, role))
            {
                self.suspects.insert(folder.join(name), Suspect { role, listed: Some(*status) });
            }
        }
        self.suspects
            .extend(present.into_values().map(|gone| (gone.path.clone(), Suspect { role, listed: None })));
        self.digests.extend(is_settled.then_some((folder.as_path(), listing.digest)));
        Ok(())
    }

    fn rank(&mut self, path: &Path, Suspect { role, listed }: &Suspect) -> Rank {
        let is_named = self.tree.scope.named.contains(path);
        let Some(status) = listed.filter(|status| status.kind() != Kind::Folder) else {
            return if is_named && listed.is_none() { Rank::Named } else { Rank::Free };
        };
        let mut checkout = || self.checkouts.around(disk::split(path).0).map(|it| it.looks_clean(path));
        match role {
            _ if is_named => Rank::Named,
            Role::Git(_) | Role::Objects(..) => Rank::Git,
            Role::Work if checkout() == Some(true) => Rank::Clean,
            Role::Work if status.size <= WORK.0 && status.modified > self.time - WORK.1 => Rank::Work,
            Role::Work => Rank::Bulk,
        }
    }

    /// Records a path's state, and says whether its version is now settled and as the walk listed it.
    fn record(&mut self, path: &Path, Suspect { role, listed }: &Suspect, rank: Rank) -> Result<bool> {
        let has_logs = **role == Role::Work && (rank != Rank::Free || listed.is_none());
        let group = if has_logs { with_logs(path).to_vec() } else { vec![path.to_owned()] };
        let Ok(folder) = Folder::open(disk::split(path).0) else { return Ok(false) };
        let statuses = || -> io::Result<Vec<Option<Status>>> {
            let status =
                |file: &PathBuf| folder.as_ref().map_or(Ok(None), |it| it.status(disk::split(file).1));
            group.iter().map(|file| Ok(status(file)?.filter(|it| it.kind() != Kind::Special))).collect()
        };
        let stamps =
            |all: &[Option<Status>]| all.iter().map(|it| it.map(|it| stamp(&it, role))).collect::<Vec<_>>();
        let olds =
            group.iter().map(|file| Version::present(&self.store.db, file)).collect::<Result<Vec<_>>>()?;

        let mut news = Vec::new();
        for _ in 0..ATTEMPTS {
            let (started, Ok(before)) = (now(), statuses()) else { return Ok(false) };
            news.clear();
            for ((file, old), status) in group.iter().zip(&olds).zip(&before) {
                let found = status.as_ref().zip(folder.as_ref());
                let found = found.map(|(status, folder)| Found { file, folder, status, role, rank, started });
                news.push(found.map(|found| self.version_of(&found, old.as_ref())).transpose()?);
            }
            if statuses().is_ok_and(|after| stamps(&after) == stamps(&before)) {
                break;
            }
            for new in news.iter_mut().flatten().filter(|new| new.kept == Kept::Copy) {
                (new.flaw, new.is_settled) = (Some(Flaw::Changing), false);
            }
        }

        let own = news.iter().flatten().find(|new| new.path == path);
        let is_as_listed =
            own.map(|it| (it.stamp, it.is_settled)) == listed.map(|it| (stamp(&it, role), true));
        olds.into_iter().zip(news).try_for_each(|(old, new)| self.replace(old, new))?;
        Ok(is_as_listed)
    }

    /// The version for what is on the disk. It has `old`'s id if it only tells more of the same state.
    fn version_of(&mut self, found: &Found, old: Option<&Version>) -> Result<Version> {
        let Found { file, status, role, rank, started, .. } = *found;
        let unchanged = old.filter(|old| old.stamp == stamp(status, role));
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
            stamp: stamp(status, role),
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
        let hash_kind = checkout.map_or(HashKind::Sha1, |checkout| checkout.hash_kind());
        let checkout =
            checkout.filter(|it| rank != Rank::Named && self.repositories.contains(&*it.repository));
        let blob = checkout.and_then(|checkout| Some((checkout.blob(file)?, checkout.repository.clone())));

        let flaw = match () {
            () if status.size > self.limits.file => Some(Flaw::TooLarge),
            () if rank > Rank::Named && Instant::now() >= self.stop_reading => Some(Flaw::OutOfTime),
            () if blob.is_none() && !self.room.fits(status.size, rank) => Some(Flaw::StoreFull),
            () => None,
        };
        if flaw.is_some() {
            // Nothing has shown that the blob is the file, since a filter may stand between them.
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

/// The bytes that a look may still add. Bulk data cannot use the last eighth of the store, which is left for work.
struct Room {
    work: u64,
    bulk: u64,
}

impl Room {
    fn new(store: &Store, limits: &Limits) -> Result<Self> {
        let disk = rustix::fs::statvfs(&store.folder)?;
        let reserve = FREE_DISK.min(disk.f_blocks.saturating_mul(disk.f_frsize) / 20);
        // SQLite writes everything twice: to its log, and then to the database.
        let free = disk.f_bavail.saturating_mul(disk.f_frsize).saturating_sub(reserve) / 2;
        Ok(Self {
            work: limits.store.saturating_sub(store.database_size()?).min(free),
            bulk: (limits.store / 8 * 7).saturating_sub(store.size()?).min(free / 8 * 7),
        })
    }

    fn fits(&self, size: u64, rank: Rank) -> bool {
        size <= if rank <= Rank::Work || rank == Rank::Git && size <= WORK.0 { self.work } else { self.bulk }
    }

    fn spend(&mut self, size: u64) {
        (self.work, self.bulk) = (self.work.saturating_sub(size), self.bulk.saturating_sub(size));
    }
}

/// An object file is known by its name alone: linking it changes its status.
fn stamp(status: &Status, role: &Role) -> i64 {
    if matches!(role, Role::Objects(..)) { 0 } else { status.version_stamp() }
}

/// Tells git's objects and packs from its temporary files and caches.
fn is_object(name: &[u8]) -> bool {
    name.iter().all(u8::is_ascii_hexdigit) || name.starts_with(b"pack-") || name.starts_with(b"loose-")
}

fn is_index(version: &Version) -> bool {
    version.git_folder().is_some_and(|folder| {
        version.path.ends_with("index") && !version.path.starts_with(folder.join("refs"))
    })
}
