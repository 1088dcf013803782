//! Brings the history of files up to date with the disk.
//!
//! A walk may be stale by the time that the store is locked, so it only tells which paths to suspect. What is
//! recorded for a suspect comes from the disk, under the lock.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use rusqlite::params;

use crate::disk::{self, Kind, Status};
use crate::record::Recorder;
use crate::room::{Rank, Room, SMALL};
use crate::store::{Time, now};
use crate::tree::{Checkouts, Listing, Role};
use crate::version::{bytes, key, range};
use crate::{Limits, Store, Tree, Unsaved, Version};

/// A small file that was edited within this time is likely to be someone's work.
const LATELY: Time = 24 * 3600 * 1_000_000;
/// Up to this many named files are saved whatever the time.
const MOST_NAMED: usize = 64;

/// A path that may differ from its present version.
struct Suspect<'t> {
    role: &'t Role,
    /// What the walk found, if it listed the path's folder.
    listed: Option<Status>,
}

struct Look<'l> {
    tree: &'l Tree,
    recorder: Recorder<'l>,
    /// In the order of their bytes, which puts each folder before its entries.
    suspects: BTreeMap<OsString, Suspect<'l>>,
    /// The digests to store, for the folders whose versions turn out to match their listings.
    digests: HashMap<&'l Path, i64>,
}

impl Store {
    /// Records at `time` how `tree` differs from the history, and returns the folders that it could not cover.
    pub(crate) fn look(&self, tree: &Tree, time: Time, limits: Limits) -> Result<Vec<Unsaved>> {
        let stop = tree.started + limits.time;
        let room = Room::new(self, &limits)?;
        let fits = limits.file.min(room.bulk).cast_signed();
        self.unsettle("flaw NOT NULL AND flaw IN ('too_large', 'store_full') AND size <= ?", &fits)?;
        let recorder = Recorder {
            store: self,
            limits,
            time,
            stop_reading: stop,
            room,
            checkouts: Checkouts::default(),
            last_folder: None,
            repositories: tree.listings.iter().filter_map(|listing| listing.role.repository()).collect(),
        };
        let mut look = Look { tree, recorder, suspects: BTreeMap::new(), digests: HashMap::new() };
        let mut is_complete = look.run(stop)?;
        if self.doubt_blobs(time)? {
            is_complete &= look.run(stop)?;
        }
        let unseen = tree.unseen.clone();
        Ok(if is_complete { unseen } else { [unseen, tree.out_of_time()].concat() })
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
}

impl<'l> Look<'l> {
    /// Says whether every suspect was recorded before `stop`.
    fn run(&mut self, stop: Instant) -> Result<bool> {
        self.find_suspects()?;
        let suspects = std::mem::take(&mut self.suspects).into_iter();
        let mut suspects: Vec<_> =
            suspects.map(|(path, it)| (self.rank(path.as_ref(), &it), PathBuf::from(path), it)).collect();
        suspects.sort_by_key(|(rank, _, it)| {
            (*rank, it.listed.filter(|_| *rank == Rank::Bulk).map(|it| it.size))
        });
        // After a slow walk or a wait for the lock, a look must still get somewhere, or every later one is as slow.
        let left = stop.saturating_duration_since(Instant::now()).max(self.recorder.limits.time / 2);
        let stop = Instant::now() + left;
        self.recorder.stop_reading = stop - left / 4;
        let mut is_complete = true;
        for (rank, path, suspect) in &suspects {
            is_complete &= *rank <= Rank::Named || Instant::now() < stop;
            if !is_complete || !self.recorder.record(path, suspect.role, *rank, suspect.listed)? {
                self.digests.remove(disk::split(path).0);
            }
        }
        let mut store_digest = self.recorder.store.db.prepare_cached("REPLACE INTO folders VALUES (?, ?)")?;
        for (folder, digest) in self.digests.drain() {
            store_digest.execute(params![key(folder), digest])?;
        }
        Ok(is_complete)
    }

    fn find_suspects(&mut self) -> Result<()> {
        let (db, tree) = (&self.recorder.store.db, self.tree);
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

        // With the folders above them, so that a folder's deletion always ends what was in it.
        let paths = tree.scope.named.iter().chain(tree.scope.roots.iter().filter(is_top));
        for path in paths.flat_map(|path| path.ancestors()).filter(|path| path.parent().is_some()) {
            if !self.suspects.contains_key(path.as_os_str()) && !self.recorder.store.bounds.is_closed(path) {
                let role = tree.listing_of(disk::split(path).0).map_or(&Role::Work, |listing| &listing.role);
                let listed = disk::status(path).unwrap_or_default();
                self.suspects.insert(path.into(), Suspect { role, listed });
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
                (&objects, status.settles < self.recorder.time.min(now()))
            }
            _ => (&listing.entries, true),
        };
        let present =
            Version::select(&self.recorder.store.db, "folder = ? AND until IS NULL", [key(folder)])?;
        let mut present: HashMap<_, _> = present.iter().map(|it| (disk::split(&it.path).1, it)).collect();
        for (name, status) in entries.iter().filter(|(_, status)| status.kind() != Kind::Special) {
            if present
                .remove(name.as_os_str())
                .is_none_or(|it| !it.is_settled || it.stamp != role.stamp(status))
            {
                self.suspects.insert(folder.join(name).into(), Suspect { role, listed: Some(*status) });
            }
        }
        self.suspects.extend(
            present.into_values().map(|gone| (gone.path.clone().into(), Suspect { role, listed: None })),
        );
        self.digests.extend(is_settled.then_some((folder.as_path(), listing.digest)));
        Ok(())
    }

    fn rank(&mut self, path: &Path, Suspect { role, listed }: &Suspect) -> Rank {
        let named = &self.tree.scope.named;
        let is_named = named.len() <= MOST_NAMED && named.contains(path);
        let Some(status) = listed.filter(|status| status.kind() != Kind::Folder) else {
            return if is_named && listed.is_none() { Rank::Named } else { Rank::Free };
        };
        let checkout = self.recorder.checkouts.around(disk::split(path).0);
        match role {
            _ if is_named => Rank::Named,
            Role::Git(_) | Role::Objects(..) => Rank::Git,
            Role::Work if checkout.is_some_and(|it| it.modified(path) == Some(status.modified)) => {
                Rank::Clean
            }
            Role::Work if status.size <= SMALL && status.modified > self.recorder.time - LATELY => Rank::Work,
            Role::Work => Rank::Bulk,
        }
    }
}

/// Tells git's objects and packs from its temporary files and caches.
fn is_object(name: &[u8]) -> bool {
    name.iter().all(u8::is_ascii_hexdigit) || name.starts_with(b"pack-") || name.starts_with(b"loose-")
}
