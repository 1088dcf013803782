//! Walks the folders that a call may change. The walk reads no file and needs no store, so others can share it.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{iter, thread};

use askgate_checkout::{Checkout, is_build_folder, is_placed_like_output};

use crate::disk::{self, Folder, Kind, Status};
use crate::version::bytes;
use crate::{Flaw, Unsaved};

/// The walk stops after this many entries.
const MOST_ENTRIES: usize = 300_000;
/// A thread is worth starting for this many folders.
const FOLDERS_PER_THREAD: usize = 24;
const MOST_THREADS: usize = 8;

/// What a call may change. Every path is absolute, with no symlink among its folders.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// The folders in which the call may change anything.
    pub(crate) roots: BTreeSet<PathBuf>,
    /// The files and folders that the call is known to write.
    pub(crate) named: BTreeSet<PathBuf>,
}

impl Scope {
    /// Adds a project, with the rest of its checkout and its repository. A checkout of `home` is not added whole.
    pub fn add_project(&mut self, project: &Path, home: &Path) {
        let project = project.canonicalize().unwrap_or_else(|_| project.to_owned());
        match Checkout::around(&project).filter(|checkout| !home.starts_with(&checkout.root)) {
            Some(checkout) => self.roots.extend([checkout.root, checkout.repository]),
            None => self.roots.extend([project]),
        }
    }

    /// Adds a file or a folder, which need not exist. A symlink counts as itself.
    pub fn add_path(&mut self, path: &Path) {
        let real = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
        let is_plain = |path: &PathBuf| path.is_absolute() && path.iter().all(|name| name != "..");
        let found = path.ancestors().skip(usize::from(path.file_name().is_some())).find_map(real);
        self.named.extend(found.filter(is_plain).map(|path| path.components().collect()));
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.iter().chain(&self.named)
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.roots.contains(above) || self.named.contains(above))
    }
}

/// What a walk stays out of.
#[derive(Clone, Debug)]
pub struct Bounds {
    /// Its hidden folders hold programs' state, so they are entered only if the scope names them.
    pub home: PathBuf,
    /// No path that starts with the text of one of these is saved.
    pub closed: Vec<PathBuf>,
}

impl Bounds {
    pub(crate) fn is_closed(&self, path: &Path) -> bool {
        self.closed.iter().any(|closed| bytes(path).starts_with(bytes(closed)))
            || ["/proc", "/sys", "/dev"].iter().any(|system| path.starts_with(system))
    }

    fn is_programs_state(&self, folder: &Path) -> bool {
        let (parent, name) = disk::split(folder);
        (name.as_bytes().starts_with(b".") || name == "Library") && parent == self.home
    }
}

/// What a folder is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Work,
    /// A part of this repository's git folder.
    Git(PathBuf),
    /// A folder of this repository's objects. It is not listed unless its own status has changed.
    Objects(PathBuf, Status),
}

impl Role {
    /// The stamp for an entry of the folder. An object file is known by its name alone: linking it changes its status.
    pub fn stamp(&self, status: &Status) -> i64 {
        if matches!(self, Self::Objects(..)) { 0 } else { status.version_stamp() }
    }

    pub fn repository(&self) -> Option<&Path> {
        match self {
            Self::Work => None,
            Self::Git(repository) | Self::Objects(repository, _) => Some(repository),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Listing {
    pub folder: PathBuf,
    pub role: Role,
    pub entries: Vec<(OsString, Status)>,
    /// Stays the same as long as no entry changes.
    pub digest: i64,
}

/// The status of everything in a scope, apart from dependency and build folders.
#[derive(Debug)]
pub struct Tree {
    pub(crate) scope: Scope,
    pub(crate) started: Instant,
    pub(crate) listings: Vec<Listing>,
    /// The folders that should have been listed, and were not.
    pub(crate) unseen: Vec<Unsaved>,
}

impl Tree {
    /// Walks `scope` from the top down, for at most `time`.
    pub fn walk(scope: Scope, bounds: &Bounds, time: Duration) -> Self {
        let (started, mut checkouts) = (Instant::now(), Checkouts::default());

        let mut tree = Self { scope, started, listings: Vec::new(), unseen: Vec::new() };
        let budget = Budget { deadline: started + time, entries: AtomicUsize::new(0) };
        // Outer folders come first, so that a folder which is inside another is listed once, in its true role.
        for top in tree.scope.paths().cloned().collect::<BTreeSet<_>>() {
            if bounds.is_closed(&top)
                || !matches!(Folder::open(&top), Ok(Some(_)))
                || tree.listing_of(&top).is_some()
                || !tree.scope.roots.contains(&top) && checkouts.is_in_build_folder(&top, &tree.scope)
            {
                continue;
            }
            let mut level = vec![(top, Role::Work)];
            while !level.is_empty() {
                let first = tree.listings.len();
                tree.list_all(&level, bounds, &budget);
                level = tree.listings[first..].iter().flat_map(Listing::subfolders).collect();
                level.retain(|(folder, role)| {
                    if bounds.is_programs_state(folder) {
                        tree.unseen.push(Unsaved { path: folder.clone(), flaw: Flaw::HiddenInHome });
                        return false;
                    }
                    *role != Role::Work
                        || !bounds.is_closed(folder) && !checkouts.is_build_folder(folder, &tree.scope)
                });
            }
            if budget.is_spent() && tree.unseen.iter().any(|unseen| unseen.flaw == Flaw::OutOfTime) {
                tree.give_up();
                break;
            }
        }
        tree
    }

    /// Every file and symlink that was found outside git's folders, as its folder and its name.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &OsStr)> {
        self.listings.iter().filter(|listing| listing.role == Role::Work).flat_map(|listing| {
            let files = listing.entries.iter().filter(|(_, status)| status.kind() != Kind::Folder);
            files.map(|(name, _)| (listing.folder.as_path(), name.as_os_str()))
        })
    }

    /// Every folder that was listed, other than git's.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.listings
            .iter()
            .filter(|listing| listing.role == Role::Work)
            .map(|listing| listing.folder.as_path())
    }

    /// Whether all that is in `folder` was listed, apart from dependency and build folders.
    pub fn has_all_of(&self, folder: &Path) -> bool {
        self.scope.roots.contains(folder)
            && self.listing_of(folder).is_some()
            && self
                .unseen
                .iter()
                .all(|Unsaved { path, .. }| !path.starts_with(folder) && !folder.starts_with(path))
    }

    pub(crate) fn listing_of(&self, folder: &Path) -> Option<&Listing> {
        self.listings.iter().find(|listing| bytes(&listing.folder) == bytes(folder))
    }

    /// Names the whole scope as unseen, in place of thousands of its folders.
    fn give_up(&mut self) {
        self.unseen.retain(|unseen| unseen.flaw != Flaw::OutOfTime);
        self.unseen.extend(self.out_of_time());
    }

    pub(crate) fn out_of_time(&self) -> Vec<Unsaved> {
        let folders = self.scope.paths().filter(|path| path.is_dir());
        folders.map(|path| Unsaved { path: path.clone(), flaw: Flaw::OutOfTime }).collect()
    }

    fn list_all(&mut self, folders: &[(PathBuf, Role)], bounds: &Bounds, budget: &Budget) {
        let next = AtomicUsize::new(0);
        let work = || -> Vec<_> {
            let mine = iter::from_fn(|| folders.get(next.fetch_add(1, Relaxed)));
            mine.map(|(folder, role)| (folder, Listing::read(folder, role, bounds, budget))).collect()
        };
        let threads = match folders.len() / FOLDERS_PER_THREAD {
            0 | 1 => 1,
            useful => useful.min(MOST_THREADS).min(thread::available_parallelism().map_or(1, usize::from)),
        };
        let results: Vec<_> = thread::scope(|scope| {
            let helpers: Vec<_> =
                (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
            let join = |helper: thread::ScopedJoinHandle<_>| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            work().into_iter().chain(helpers.into_iter().flat_map(join)).collect()
        });
        for (folder, result) in results {
            let mut unseen = |flaw| self.unseen.push(Unsaved { path: folder.clone(), flaw });
            match result.map_err(|why| why.kind()) {
                Ok(listing) => self.listings.push(listing),
                Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(ErrorKind::QuotaExceeded) => unseen(Flaw::OutOfTime),
                Err(_) => unseen(Flaw::Unreadable),
            }
        }
    }
}

struct Budget {
    deadline: Instant,
    entries: AtomicUsize,
}

impl Budget {
    fn is_spent(&self) -> bool {
        self.entries.load(Relaxed) >= MOST_ENTRIES || Instant::now() >= self.deadline
    }
}

impl Listing {
    fn read(folder: &Path, role: &Role, bounds: &Bounds, budget: &Budget) -> io::Result<Self> {
        let folder = folder.to_owned();
        if let Role::Objects(_, status) = role {
            return Ok(Self { folder, role: role.clone(), entries: Vec::new(), digest: status.stamp });
        }
        if budget.is_spent() {
            return Err(ErrorKind::QuotaExceeded.into());
        }
        let mut entries = disk::list(&folder, MOST_ENTRIES).inspect_err(|why| {
            if why.kind() == ErrorKind::QuotaExceeded {
                budget.entries.store(MOST_ENTRIES, Relaxed);
            }
        })?;
        budget.entries.fetch_add(entries.len(), Relaxed);
        if bounds.closed.iter().any(|closed| bytes(disk::split(closed).0) == bytes(&folder)) {
            entries.retain(|(name, _)| !bounds.is_closed(&folder.join(name)));
        }
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let is_repository = folder.ends_with(".git") || has("HEAD") && has("objects") && has("refs");
        let role = if is_repository { Role::Git(folder.clone()) } else { role.clone() };
        let digests = entries.iter().map(|(name, status)| disk::digest((name, status.version_stamp())));
        Ok(Self { digest: digests.fold(0, i64::wrapping_add), folder, role, entries })
    }

    fn subfolders(&self) -> impl Iterator<Item = (PathBuf, Role)> {
        let folders = self.entries.iter().filter(|(_, status)| status.kind() == Kind::Folder);
        folders.filter_map(|(name, status)| {
            let role = match &self.role {
                // Git LFS keeps a second copy of each large file here.
                Role::Git(repository) if self.folder == *repository && name == "lfs" => return None,
                Role::Git(repository) if name != "info" && self.folder == repository.join("objects") => {
                    Role::Objects(repository.clone(), *status)
                }
                role => role.clone(),
            };
            Some((self.folder.join(name), role))
        })
    }
}

/// Finds each folder's checkout once, and reads each checkout's index at most once.
#[derive(Default)]
pub(crate) struct Checkouts(HashMap<OsString, Option<Rc<Checkout>>>);

impl Checkouts {
    pub fn around(&mut self, folder: &Path) -> Option<Rc<Checkout>> {
        if let Some(known) = self.0.get(folder.as_os_str()) {
            return known.clone();
        }
        let found = Checkout::at(folder).map(Rc::new).or_else(|| self.around(folder.parent()?));
        self.0.insert(folder.into(), found.clone());
        found
    }

    fn is_build_folder(&mut self, folder: &Path, scope: &Scope) -> bool {
        is_build_folder(folder, || {
            let (checkout, is_at_top) = (self.around(folder), scope.roots.contains(disk::split(folder).0));
            checkout.as_ref().is_some_and(|checkout| checkout.tracks_below(folder))
                || !is_at_top && !is_placed_like_output(folder, checkout.as_deref())
        })
    }

    /// Outside a checkout only the last name counts, since a whole project may lie in `/build`.
    fn is_in_build_folder(&mut self, folder: &Path, scope: &Scope) -> bool {
        self.is_build_folder(folder, scope)
            || self.around(folder).is_some_and(|found| found.is_in_build_folder(folder))
    }
}
