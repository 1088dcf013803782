//! Turns a layout into mounts. Each function works on the mount namespace of the thread that calls it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, StatxAttributes, StatxFlags, fstat, mkdirat, statx};
use rustix::mount::{
    MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    move_mount, open_tree,
};

use crate::layout::{Layer, Layout};
use crate::paths::{entries, open_exactly};
use crate::sys::{self, restrict_mounts};

/// A folder for sockets that only the session has.
pub(super) const RUNTIME: &str = "/dev/shm/run";
/// Covers are bound from these. The file is a device that may not be opened, which stops root as well.
const CLOSED_FILE: &str = "/dev/.closed-file";
const CLOSED_FOLDER: &str = "/dev/.closed-folder";
/// Where the copies of files are written before they are bound in place.
const COPIES: &str = "/dev/.copies";

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;

/// The folder in which a nested keeper makes what would otherwise be a new tmpfs. There root has no id, and so could
/// make no file in a file system of its own. Such a keeper builds one mount namespace in its life.
static SCRATCH: OnceLock<OwnedFd> = OnceLock::new();

/// Gives the session a `/proc` and a `/dev` of its own. Every call starts from a copy of these mounts.
pub(super) fn prepare() -> Result<()> {
    prepare_own_dev()?;
    prepare_proc().context("cannot mount /proc")
}

fn prepare_own_dev() -> Result<()> {
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
        .context("cannot mount in a user namespace")?;
    prepare_dev().context("cannot mount /dev")
}

fn prepare_dev() -> io::Result<()> {
    let devices = DEVICES.map(|device| Ok::<_, io::Error>((device, copy_of(device.as_ref())?)));
    restrict_mounts(handle("/".as_ref())?, MountAttrFlags::MOUNT_ATTR_NODEV)?;
    let closed_file = copy_of("/dev/null".as_ref())?;
    mount_empty("/dev".as_ref(), 0o755)?;
    for device in devices.into_iter().flatten().chain([(CLOSED_FILE, closed_file)]) {
        attach(device.1, File::create(device.0)?)?;
    }
    restrict_mounts(handle(CLOSED_FILE.as_ref())?, READ_ONLY)?;
    ["/dev/pts", "/dev/shm", CLOSED_FOLDER, COPIES].into_iter().try_for_each(fs::create_dir)?;
    mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=666,mode=620")?;
    mount_empty("/dev/shm".as_ref(), 0o1777)?;
    fs::create_dir(RUNTIME)?;
    fs::set_permissions(RUNTIME, Permissions::from_mode(0o700))?;
    fs::set_permissions(CLOSED_FOLDER, Permissions::from_mode(0o000))?;
    symlink("pts/ptmx", "/dev/ptmx")?;
    symlink("/proc/self/fd", "/dev/fd")?;
    let streams = ["stdin", "stdout", "stderr"].into_iter().enumerate();
    streams.into_iter().try_for_each(|(number, name)| symlink(format!("fd/{number}"), format!("/dev/{name}")))
}

/// Root could change the whole machine through `/proc/sys` and the like, even with no capabilities.
fn prepare_proc() -> io::Result<()> {
    mount("proc", "/proc", "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)?;
    let is_setting = |path: &PathBuf| {
        let found = path.symlink_metadata();
        !path.ends_with("1")
            && found.is_ok_and(|it| it.is_dir() || it.is_file() && !it.permissions().readonly())
    };
    entries("/proc")
        .filter(is_setting)
        .try_for_each(|path| attach(read_only(copy_of(&path)?)?, handle(&path)?))
}

/// Builds a call's view of the files. `sockets` are closed besides what the layout closes.
pub(super) fn lay_out(layout: &Layout, sockets: &BTreeSet<PathBuf>) -> Result<()> {
    lay_out_with(layout, sockets, |_, _| Ok(()))
}

/// Builds the view of a program that a stub starts. Confined code could swap a file for a symlink to that program's
/// credentials after any check, so where it can write, no symlink is followed.
pub(super) fn lay_out_outside(layout: &Layout, confined: &Layout) -> Result<()> {
    prepare_own_dev()?;
    let distrust = MountAttrFlags::MOUNT_ATTR_NOSYMFOLLOW | MountAttrFlags::MOUNT_ATTR_NOEXEC;
    lay_out_with(layout, &BTreeSet::new(), |path, source| match confined.is_writable(path) {
        true => restrict_mounts(source, distrust).context("a stub needs Linux 5.14"),
        false => Ok(()),
    })
}

/// Builds a call's view inside a client's own sandbox, whose read-only mounts the kernel keeps read-only.
pub(super) fn lay_out_nested(layout: &Layout, scratch: &Path) -> Result<()> {
    _ = SCRATCH.set(handle(scratch)?);
    prepare_own_dev()?;
    lay_out(layout, &BTreeSet::new())
}

fn lay_out_with(
    layout: &Layout,
    sockets: &BTreeSet<PathBuf>,
    restrict: impl Fn(&Path, &OwnedFd) -> Result<()>,
) -> Result<()> {
    // A disk that is mounted later would otherwise arrive writable.
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    // A layer may lie inside a closed folder, so every source is taken before anything is covered.
    let sources = sources(&layout.layers)?;
    sources
        .iter()
        .try_for_each(|(path, source)| source.as_ref().map_or(Ok(()), |source| restrict(path, source)))?;
    restrict_mounts(handle("/".as_ref())?, READ_ONLY).context("cannot make the disk read-only")?;
    for own in ["/proc", "/dev/shm", "/dev/pts"] {
        sys::make_mount_writable(handle(own.as_ref())?)?;
    }

    // A mount point cannot be renamed or removed, even if another mount hides it. The writable layers hide the
    // pins, so that moving a file across one is still a plain rename.
    let above_sockets = sockets.iter().flat_map(|socket| socket.ancestors().skip(1));
    let mut pins: BTreeSet<&Path> = above_sockets.filter(|folder| layout.is_writable(folder)).collect();
    pins.retain(|folder| !layout.layers.contains_key(*folder));
    pins.extend(layout.pins.iter().map(PathBuf::as_path));
    pins.into_iter().rev().try_for_each(|pin| unless_gone(pin, close(pin)))?;

    for (path, source) in sources {
        let inner: Vec<&PathBuf> =
            layout.layers.keys().filter(|inner| inner.starts_with(path) && *inner != path).collect();
        let laid = match source {
            Some(source) => handle(path).and_then(|target| attach(source, target)),
            None if inner.is_empty() => close(path),
            None => close_around(path, &inner),
        };
        unless_gone(path, laid)?;
    }
    sockets.iter().try_for_each(|socket| unless_gone(socket, close(socket)))
}

/// Puts layers on files that are new, or that have lost their cover by being replaced.
pub(super) fn cover_again(layers: &BTreeMap<PathBuf, Layer>) -> Result<()> {
    let cover = |path: &Path, source: Option<OwnedFd>| {
        let found = statx(handle(path)?, "", AtFlags::EMPTY_PATH, StatxFlags::empty())?;
        if found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)
            && !matches!(layers[path], Layer::Copy(_))
        {
            return Ok(());
        }
        source.map_or_else(|| close(path), |source| attach(source, handle(path)?))
    };
    sources(layers)?.into_iter().try_for_each(|(path, source)| unless_gone(path, cover(path, source)))
}

/// The mount that each layer shows, not yet attached anywhere. A closed layer has none.
fn sources(layers: &BTreeMap<PathBuf, Layer>) -> Result<Vec<(&Path, Option<OwnedFd>)>> {
    let has_copies = layers.values().any(|layer| matches!(layer, Layer::Copy(_)));
    if has_copies {
        mount_empty(COPIES.as_ref(), 0o700)?;
    }
    let mut sources = Vec::new();
    for (number, (path, layer)) in layers.iter().enumerate() {
        let source = match layer {
            Layer::Writable => copy_of(path).map(Some),
            Layer::ReadOnly | Layer::Reopened => copy_of(path).and_then(read_only).map(Some),
            Layer::Copy(content) => {
                let file = Path::new(COPIES).join(number.to_string());
                // A running process can plant a symlink here, and `create_new` follows none.
                let written = File::create_new(&file).and_then(|mut file| file.write_all(content));
                written.and_then(|()| copy_of(&file)).and_then(read_only).map(Some)
            }
            Layer::Closed => Ok(None),
        };
        unless_gone(path, source.map(|source| sources.push((path.as_path(), source))))?;
    }
    if has_copies {
        restrict_mounts(handle(COPIES.as_ref())?, READ_ONLY)?;
    }
    Ok(sources)
}

/// The covers are read-only by now, and their copies inherit that.
fn close(path: &Path) -> io::Result<()> {
    let target = handle(path)?;
    let is_folder = FileType::from_raw_mode(fstat(&target)?.st_mode).is_dir();
    let cover = open_tree(CWD, if is_folder { CLOSED_FOLDER } else { CLOSED_FILE }, COPY)?;
    attach(cover, target)
}

/// Closes a folder but for the way to the layers inside it, as for a project in `~/Documents`.
fn close_around(folder: &Path, inner: &[&PathBuf]) -> io::Result<()> {
    let kinds: Vec<bool> = inner.iter().map(|path| path.is_dir()).collect();
    mount_empty(folder, 0o755)?;
    for (path, is_folder) in inner.iter().zip(kinds) {
        fs::create_dir_all(if is_folder { path } else { path.parent().unwrap_or(folder) })?;
        if !is_folder {
            File::create(path)?;
        }
    }
    restrict_mounts(handle(folder)?, READ_ONLY)
}

/// A path that has been removed or hidden since the search needs no cover.
fn unless_gone(path: &Path, result: io::Result<()>) -> Result<()> {
    match result {
        Err(why) if matches!(why.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
        // The keeper may search every folder that confined code may.
        Err(why) if why.kind() == ErrorKind::PermissionDenied && handle(path).is_err() => Ok(()),
        other => other.with_context(|| format!("cannot mount on {}", path.display())),
    }
}

const COPY: OpenTreeFlags = OpenTreeFlags::OPEN_TREE_CLONE.union(OpenTreeFlags::OPEN_TREE_CLOEXEC);

fn handle(path: &Path) -> io::Result<OwnedFd> {
    open_exactly(path, OFlags::PATH | OFlags::NOFOLLOW)
}

/// A mount that shows the same as `path`, with all the mounts below it.
fn copy_of(path: &Path) -> io::Result<OwnedFd> {
    Ok(open_tree(
        open_exactly(path, OFlags::PATH)?,
        "",
        COPY | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH,
    )?)
}

fn read_only(mount: OwnedFd) -> io::Result<OwnedFd> {
    restrict_mounts(&mount, READ_ONLY).map(|()| mount)
}

fn attach(source: OwnedFd, target: impl AsFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(source, "", target, "", flags)?)
}

fn mount_empty(folder: &Path, mode: u32) -> io::Result<()> {
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let Some(scratch) = SCRATCH.get() else {
        let options = CString::new(format!("mode={mode:o}"))?;
        return Ok(mount("tmpfs", folder, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, &*options)?);
    };
    // The scratch folder's own mount is hidden and read-only by now.
    let writable = |name: &str| {
        let copy = open_tree(scratch, name, COPY | OpenTreeFlags::AT_EMPTY_PATH)?;
        sys::make_mount_writable(&copy).map(|()| copy)
    };
    let name = MADE.fetch_add(1, Ordering::Relaxed).to_string();
    mkdirat(writable("")?, &name, Mode::from_raw_mode(mode))?;
    attach(writable(&name)?, handle(folder)?)
}
