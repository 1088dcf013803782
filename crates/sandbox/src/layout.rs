//! A call's walls as real paths. Every back end enforces the same layout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use askgate_checkout::Checkout;

use crate::Order;
use crate::found::Found;
use crate::git::GitWalls;
use crate::paths::{Route, entries, read_exactly};
use crate::secrets::{Committed, EnvFile, Secret};
use crate::walls::{Hidden, Walls};

/// What confined code finds at a path and below it, ordered by strictness. The rest of the disk is read-only.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Layer {
    Writable,
    /// Read-only, inside a closed folder.
    Reopened,
    /// Read-only, inside a writable folder.
    ReadOnly,
    /// A read-only file with this content instead of its own.
    Copy(Vec<u8>),
    Closed,
}

impl Layer {
    pub fn hides(&self) -> bool {
        matches!(self, Self::Copy(_) | Self::Closed)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    /// A folder comes before what is in it.
    pub layers: BTreeMap<PathBuf, Layer>,
    /// The folders and symlinks on the way to a layer. Renaming one would leave the layer behind.
    pub pins: BTreeSet<PathBuf>,
    /// Read-only paths that do not exist, so that no layer can be put on them.
    pub absent: BTreeSet<PathBuf>,
    /// Secret files by name that are left alone, since nothing in them is secret.
    pub spared: Vec<PathBuf>,
    pub env_files: Vec<EnvFile>,
}

impl Layout {
    /// `state` is the sandbox's own folder.
    pub fn new(walls: &Walls, found: &Found, committed: &Committed, state: &Path) -> Self {
        let mut layout = Self::default();
        let writable: Vec<Route> =
            walls.writable.iter().chain([&walls.project]).map(|at| Route::of(at)).collect();
        let is_writable = |path: &Path| writable.iter().any(|route| path.starts_with(&route.real));
        // Confined code could have planted a symlink in a writable folder, to have its target opened.
        let is_direct = |route: &&Route| !route.links.iter().any(|link| is_writable(link));

        for route in writable.iter().filter(is_direct) {
            if route.real.exists() || fs::create_dir_all(&route.real).is_ok() {
                layout.add(route, Layer::Writable);
            }
        }
        let git = GitWalls::around(&Route::of(&walls.project).real, is_writable);
        if let Some(checkout) = &git.checkout {
            layout.add(&Route::of(&checkout.repository), Layer::Writable);
        }
        let reopened: Vec<Route> = found.reopened.iter().map(|path| Route::of(path)).collect();
        reopened.iter().filter(is_direct).for_each(|route| layout.add(route, Layer::Reopened));
        found.closed.iter().for_each(|path| layout.add(&Route::of(path), Layer::Closed));
        found.secret.iter().for_each(|file| layout.hide(file, walls, committed));
        layout.close_hard_links(&walls.project);

        for folder in walls.read_only_folders.iter().chain(&git.read_only_folders) {
            let route = Route::of(folder);
            if layout.is_writable(&route.real) {
                // If the folder cannot be made, it counts as absent.
                _ = fs::create_dir(&route.real);
            }
            layout.protect(&route);
        }
        walls.read_only.iter().chain(&git.read_only).for_each(|path| layout.protect(&Route::of(path)));

        let state = Route::of(state);
        layout.layers.retain(|path, _| !path.starts_with(&state.real));
        layout.add(&state, Layer::Closed);
        layout.drop_needless();
        git.checkout.iter().for_each(|checkout| layout.keep_out_of(checkout));
        layout.settle_pins();
        layout
    }

    /// What a program that a stub starts sees: the same, and what its order opens.
    pub fn for_order(&self, order: &Order, scratch: &Path) -> Self {
        let mut layout = Self { layers: self.layers.clone(), pins: self.pins.clone(), ..Self::default() };
        let readable = order.readable.iter().map(|path| (path.as_path(), Layer::Reopened));
        let writable = order.writable.iter().map(PathBuf::as_path).chain([scratch]);
        for (path, layer) in readable.chain(writable.map(|path| (path, Layer::Writable))) {
            let Route { real, links } = Route::of(path);
            if real.exists() && !links.iter().chain([&real]).any(|path| self.is_writable(path)) {
                layout.layers.retain(|inner, layer| *layer != Layer::Closed || !inner.starts_with(&real));
                layout.layers.insert(real, layer);
            }
        }
        layout.drop_needless();
        layout
    }

    /// The innermost layer that a path is in.
    pub fn layer_around<'a>(&'a self, path: &'a Path) -> Option<(&'a Path, &'a Layer)> {
        path.ancestors().find_map(|path| Some((path, self.layers.get(path)?)))
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        matches!(self.layer_around(path), Some((_, Layer::Writable)))
    }

    pub fn is_closed(&self, path: &Path) -> bool {
        matches!(self.layer_around(path), Some((_, Layer::Closed)))
    }

    /// The name by which the project has the env file whose real path this is.
    #[cfg(target_os = "linux")]
    pub fn env_file_at(&self, real: &Path) -> Option<&Path> {
        self.env_files.iter().map(|file| file.path.as_path()).find(|path| Route::of(path).real == real)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.env_files.iter().flat_map(|file| &file.secrets)
    }

    pub fn add(&mut self, route: &Route, layer: Layer) {
        // A sandbox has devices and processes of its own.
        if route.real.starts_with("/proc") || route.real.starts_with("/dev") {
            return;
        }
        self.pin(route);
        if self.layers.get(&route.real).is_none_or(|other| *other < layer) {
            self.layers.insert(route.real.clone(), layer);
        }
    }

    /// Adds the layer for one of the project's secret files or env files, if it needs one.
    pub fn hide(&mut self, file: &Path, walls: &Walls, committed: &Committed) {
        let route = Route::of(file);
        let hidden = walls.hides(file);
        if hidden.is_none() || hidden == Some(Hidden::EnvFile) && !route.real.is_file() {
            return;
        }
        let layer = match read_exactly(&route.real) {
            Some(bytes) if bytes.is_empty() || committed.has(&bytes) => None,
            // If the file is a symlink to a closed one, that file's own layer wins.
            Some(bytes) if hidden == Some(Hidden::EnvFile) => {
                let env_file = EnvFile::new(file, &bytes, walls);
                let copy = env_file.copy.clone().filter(|_| !walls.secrets);
                self.env_files.push(env_file);
                copy.map(Layer::Copy)
            }
            _ => Some(Layer::Closed),
        };
        match layer {
            Some(layer) => self.add(&route, layer),
            None => self.spared.push(route.real),
        }
    }

    /// Confined code may have linked an env file while it was still empty. The other name could be anywhere, so
    /// in this rare case even the dependency folders are searched.
    fn close_hard_links(&mut self, project: &Path) {
        let identity = |path: &Path| {
            let found = path.symlink_metadata().ok().filter(|found| found.is_file() && found.nlink() > 1)?;
            Some((found.dev(), found.ino()))
        };
        let project = Route::of(project).real;
        let covers = self.layers.iter().filter(|(path, layer)| layer.hides() && path.starts_with(&project));
        let linked: BTreeSet<_> = covers.filter_map(|(path, _)| identity(path)).collect();
        let mut pending = Vec::from_iter((!linked.is_empty()).then_some(project));
        while let Some(path) = pending.pop() {
            if path.is_dir() && !path.is_symlink() {
                pending.extend(entries(&path));
            } else if identity(&path).is_some_and(|file| linked.contains(&file))
                && !self.layers.contains_key(&path)
            {
                self.add(&Route::of(&path), Layer::Closed);
            }
        }
    }

    fn protect(&mut self, route: &Route) {
        let is_in_closed_folder = route.real.parent().is_some_and(|folder| self.is_closed(folder));
        if is_in_closed_folder && self.layers.get(&route.real) == Some(&Layer::Reopened) {
            return;
        }
        if route.real.exists() {
            return self.add(route, Layer::ReadOnly);
        }
        self.pin(route);
        let nearest = route.real.ancestors().find(|path| path.exists());
        if self.is_writable(&route.real) && nearest.is_some_and(Path::is_dir) {
            self.absent.insert(route.real.clone());
        }
    }

    fn pin(&mut self, route: &Route) {
        let steps = route.links.iter().chain([&route.real]).flat_map(|path| path.ancestors());
        self.pins.extend(steps.map(Path::to_owned));
    }

    /// Drops each layer that would change nothing, or would open a part of a closed folder by accident.
    fn drop_needless(&mut self) {
        for (path, layer) in std::mem::take(&mut self.layers) {
            let around = self.layer_around(&path).map(|(_, layer)| layer);
            let is_needed = match layer {
                Layer::Writable => around != Some(&Layer::Writable),
                Layer::Reopened => around == Some(&Layer::Closed),
                Layer::ReadOnly => around == Some(&Layer::Writable),
                Layer::Copy(_) | Layer::Closed => around != Some(&Layer::Closed),
            };
            if is_needed {
                self.layers.insert(path, layer);
            }
        }
    }

    /// Has git ignore the covers, which `git add -A` would otherwise take for the files themselves.
    fn keep_out_of(&mut self, checkout: &Checkout) {
        let covers = self.layers.iter().filter(|(_, layer)| layer.hides());
        let names = covers.filter_map(|(path, _)| path.strip_prefix(&checkout.root).ok());
        let escape = |byte: &u8| b"\\*?[ ".contains(byte).then_some(b'\\').into_iter().chain([*byte]);
        let pattern = |name: &Path| name.as_os_str().as_bytes().iter().flat_map(escape).collect::<Vec<u8>>();
        let lines: Vec<u8> = names.flat_map(|name| [b"\n/".to_vec(), pattern(name)].concat()).collect();
        let exclude = checkout.repository.join("info/exclude");
        if lines.is_empty() || !self.is_writable(&exclude) {
            return;
        }
        let route = Route::of(&exclude);
        if route.links.is_empty() && !exclude.exists() {
            _ = fs::create_dir(checkout.repository.join("info"));
            _ = fs::File::create_new(&exclude);
        }
        if let Some(own) = read_exactly(&exclude) {
            self.add(&route, Layer::Copy([own, lines, b"\n".to_vec()].concat()));
        }
    }

    /// Keeps the pins that confined code could rename. A layer cannot be renamed in any case.
    fn settle_pins(&mut self) {
        let mut pins = std::mem::take(&mut self.pins);
        pins.retain(|pin| {
            !self.layers.contains_key(pin) && self.is_writable(pin) && pin.symlink_metadata().is_ok()
        });
        self.pins = pins;
    }
}
