//! Setting aside a read-only path that confined code has made. Only what exists can be covered, and a stand-in
//! would show in `git status`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{CWD, OFlags, renameat};

use super::Plan;
use super::submodules::Submodules;
use crate::layout::Layer;
use crate::paths::open_exactly;
use crate::{Refusal, Session};

pub(super) fn sweep(
    Plan { walls, layout, .. }: &Plan,
    submodules: &mut Submodules,
    session: &Session,
) -> Vec<Refusal> {
    // Seatbelt keeps confined code from making these, so there it was the person.
    if cfg!(target_os = "macos") {
        return Vec::new();
    }
    let mut suspects = submodules.suspects(&walls.project);
    suspects
        .retain(|path| path.ancestors().any(|folder| layout.layers.get(folder) == Some(&Layer::Writable)));
    let made = layout.absent.iter().chain(&suspects).filter_map(|path| Some((path, made_for(path)?)));
    let unaccepted = made.filter(|(path, _)| !session.accepted().iter().any(|it| it.starts_with(path)));
    let moved = |(_, path): (_, PathBuf)| {
        let to = set_aside(&path, session)?;
        _ = session.record_set_aside(&path, &to);
        Some(Refusal::SetAside { path, to })
    };
    unaccepted.filter_map(moved).collect()
}

/// The path itself, or a symlink or file that stands where one of its folders would. A `.git` file, for example,
/// supplies a config from elsewhere.
fn made_for(path: &Path) -> Option<PathBuf> {
    if open_exactly(path, OFlags::DIRECTORY).is_err_and(|why| why.kind() == ErrorKind::NotFound) {
        return None;
    }
    let steps: Vec<&Path> = path.ancestors().collect();
    let is_made = |step: &&Path| step.symlink_metadata().is_ok_and(|found| *step == path || !found.is_dir());
    steps.into_iter().rev().find(is_made).map(Path::to_owned)
}

/// Nothing is deleted, since it may have been the person who made the file.
fn set_aside(path: &Path, session: &Session) -> Option<PathBuf> {
    let (folder, name) = (open_exactly(path.parent()?, OFlags::DIRECTORY).ok()?, path.file_name()?);
    let time = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_micros();
    let new_name = format!("{}.set-aside-{time}", name.to_string_lossy());
    let store = session.state().join("set-aside");
    _ = fs::create_dir(&store);
    if renameat(&folder, name, CWD, store.join(&new_name)).is_ok() {
        return Some(store.join(new_name));
    }
    // The store is on another file system.
    renameat(&folder, name, &folder, &new_name).ok().map(|()| path.with_file_name(new_name))
}
