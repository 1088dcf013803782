//! Keeps covers from falling off. Saving a file by renaming lifts a mount from it, also for running processes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result};
use askgate_checkout::is_build_folder;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::init::Init;
use crate::keeper::{Plan, Shared};
use crate::layout::{Layer, Layout};
use crate::paths::Route;
use crate::walls::Hidden;
use crate::{Found, Walls, lock};

const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::MOVED_TO)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::ONLYDIR);

pub(super) struct Watch {
    inotify: OwnedFd,
    folders: Mutex<Folders>,
    /// The secret files that events have shown. A call's own search may be older than they are.
    seen: Mutex<BTreeSet<PathBuf>>,
    /// The secret files that searches have found. Confined code can make their folder look like a dependency's.
    searched: Mutex<BTreeSet<PathBuf>>,
    init: Arc<Init>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Folders {
    by_number: HashMap<i32, PathBuf>,
    paths: HashSet<PathBuf>,
}

impl Watch {
    pub fn start(init: &Arc<Init>, shared: &Arc<Shared>) -> Result<Arc<Self>> {
        let inotify = inotify::init(CreateFlags::CLOEXEC)
            .context("cannot watch for secret files; raise the sysctl fs.inotify.max_user_instances")?;
        let (init, shared) = (Arc::clone(init), Arc::clone(shared));
        let (folders, seen, searched) = Default::default();
        let watch = Arc::new(Self { inotify, folders, seen, searched, init, shared });
        let watching = Arc::clone(&watch);
        thread::spawn(move || {
            _ = watching.run();
            watching.shared.is_broken.store(true, Ordering::SeqCst);
        });
        Ok(watch)
    }

    pub fn add_search(&self, walls: &Walls, found: &mut Found) -> Result<()> {
        found.folders.iter().try_for_each(|folder| self.add(folder))?;
        let mut seen = lock(&self.seen);
        seen.retain(|file| file.exists() && !is_unsearched(file, walls));
        let mut searched = lock(&self.searched);
        searched.retain(|file| file.exists());
        searched.extend(found.secret.drain(..));
        found.secret.extend(searched.union(&seen).cloned());
        Ok(())
    }

    pub fn add_layers(&self, layout: &Layout) -> Result<()> {
        let covers =
            layout.layers.iter().filter(|(_, layer)| !matches!(layer, Layer::Writable | Layer::Reopened));
        covers.filter_map(|(path, _)| path.parent()).try_for_each(|folder| self.add(folder))
    }

    fn add(&self, folder: &Path) -> Result<()> {
        if lock(&self.folders).paths.contains(folder) { Ok(()) } else { self.add_anew(folder) }
    }

    /// A folder that was renamed keeps its number.
    fn add_anew(&self, folder: &Path) -> Result<()> {
        let mut folders = lock(&self.folders);
        let number = match inotify::add_watch(&self.inotify, folder, EVENTS) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(()),
            added => added
                .context("cannot watch for secret files; raise the sysctl fs.inotify.max_user_watches")?,
        };
        if let Some(earlier) = folders.by_number.insert(number, folder.to_owned()) {
            folders.paths.remove(&earlier);
        }
        folders.paths.insert(folder.to_owned());
        Ok(())
    }

    fn run(&self) -> Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 8 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let event = match events.next() {
                Err(Errno::INTR) => continue,
                event => event?,
            };
            let state = lock(&self.shared.state);
            let Some(plan) = &state.plan else { continue };
            let folder = lock(&self.folders).by_number.get(&event.wd()).cloned();
            let changed = match (folder, event.file_name()) {
                _ if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    let found = self.search(&plan.walls.project, &plan.walls)?;
                    found.into_iter().chain(plan.layout.layers.keys().cloned()).collect()
                }
                // An empty folder is easily removed from outside, as by `git clean`. Making it again has it covered again.
                (Some(folder), Some(name)) if event.events().contains(ReadFlags::DELETE) => {
                    let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                    if state.was_busy && plan.walls.read_only_folders.contains(&path) {
                        _ = std::fs::create_dir(path);
                    }
                    continue;
                }
                (Some(folder), Some(name)) => {
                    let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                    let is_new_folder =
                        event.events().contains(ReadFlags::ISDIR) && path.starts_with(&plan.walls.project);
                    let inner = if is_new_folder { self.search(&path, &plan.walls)? } else { Vec::new() };
                    inner.into_iter().chain([path]).collect()
                }
                (Some(folder), None) if event.events().contains(ReadFlags::IGNORED) => {
                    let mut folders = lock(&self.folders);
                    folders.by_number.remove(&event.wd());
                    folders.paths.remove(&folder);
                    continue;
                }
                _ => continue,
            };
            self.init.cover_in_every_call(&self.layers_for(changed, plan))?;
        }
    }

    /// Watches a folder and all that is below it, and returns what must be hidden there.
    fn search(&self, top: &Path, walls: &Walls) -> Result<Vec<PathBuf>> {
        if is_unsearched(top, walls) {
            return Ok(Vec::new());
        }
        let mut added = Ok(());
        let found = Found::below(top, walls, |folder| {
            if added.is_ok() {
                added = self.add_anew(folder);
            }
        })?;
        added.map(|()| [found.secret, found.closed].concat())
    }

    fn layers_for(
        &self,
        changed: Vec<PathBuf>,
        Plan { walls, layout, .. }: &Plan,
    ) -> BTreeMap<PathBuf, Layer> {
        let mut covers = Layout::default();
        for path in changed {
            match (walls.hides(&path), layout.layers.get(&path)) {
                (Some(Hidden::EnvFile | Hidden::SecretFile), _) if !is_unsearched(&path, walls) => {
                    covers.hide(&path, walls, &self.shared.committed);
                    lock(&self.seen).insert(path);
                }
                // The file is the target of a symlink that is named like an env file.
                (_, Some(Layer::Copy(_))) if let Some(link) = layout.env_file_at(&path) => {
                    covers.hide(link, walls, &self.shared.committed);
                }
                (_, Some(layer @ (Layer::ReadOnly | Layer::Closed))) => {
                    covers.add(&Route::of(&path), layer.clone())
                }
                (Some(Hidden::Closed), None) => covers.add(&Route::of(&path), Layer::Closed),
                _ => {}
            }
        }
        // A new symlink that is named like an env file must not put a copy over a closed file.
        covers.layers.retain(|path, layer| *layer == Layer::Closed || !layout.is_closed(path));
        covers.layers
    }
}

/// A folder may turn out to be a Python environment only after its watch has started.
fn is_unsearched(path: &Path, walls: &Walls) -> bool {
    let mut folders = path
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != walls.project && folder.starts_with(&walls.project));
    folders.any(|folder| folder.ends_with(".git") || is_build_folder(folder, || true))
}
