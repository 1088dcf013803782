//! The Unix sockets that do not belong to the session, for kernels whose Landlock cannot close them. A network
//! namespace hides abstract sockets, but not those with a path.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::init::Init;
use crate::Session;
use crate::layout::Layer;
use crate::paths::{Route, entries};

pub(super) struct ForeignSockets {
    /// Each keeper leaves a link here to its network's list of sockets.
    sessions: PathBuf,
    own_link: PathBuf,
    own_list: PathBuf,
    /// With their inode numbers, since a server that restarts makes its socket anew.
    covered: BTreeSet<(PathBuf, u64)>,
}

impl ForeignSockets {
    pub fn new(session: &Session, init: &Init) -> Result<Self> {
        let own_link = session.folder.join(format!("{}.sockets", init.pid.as_raw_nonzero()));
        let own_list = init.proc().join("net/unix");
        _ = fs::remove_file(&own_link);
        symlink(&own_list, &own_link)?;
        Ok(Self { sessions: session.state().join("sessions"), own_link, own_list, covered: BTreeSet::new() })
    }

    pub fn list(&self) -> BTreeSet<PathBuf> {
        self.search().into_iter().map(|(path, _)| path).collect()
    }

    /// Those that have appeared since this was last called.
    pub fn new_ones(&mut self) -> BTreeMap<PathBuf, Layer> {
        let earlier = std::mem::take(&mut self.covered);
        self.covered = self.search();
        self.covered.difference(&earlier).map(|(path, _)| (path.clone(), Layer::Closed)).collect()
    }

    fn search(&self) -> BTreeSet<(PathBuf, u64)> {
        let is_others =
            |link: &PathBuf| link.extension() == Some("sockets".as_ref()) && *link != self.own_link;
        let lists =
            entries(&self.sessions).flat_map(entries).filter(is_others).chain(["/proc/net/unix".into()]);
        // A daemon's socket that was mounted into a container is in no list.
        let own = bound_paths(&self.own_list);
        let unlisted = entries("/run")
            .flat_map(|path| entries(path.clone()).chain([path]))
            .filter(|path| !own.contains(path));
        let socket = |path: PathBuf| {
            let found = path.metadata().ok().filter(|found| found.file_type().is_socket())?;
            Some((Route::of(&path).real, found.ino()))
        };
        lists.flat_map(|list| bound_paths(&list)).chain(unlisted).filter_map(socket).collect()
    }
}

/// In a list such as `/proc/net/unix`, a line's path is all that follows its first slash.
fn bound_paths(list: &Path) -> BTreeSet<PathBuf> {
    let text = fs::read(list).unwrap_or_default();
    let path = |line: &[u8]| Some(OsStr::from_bytes(&line[memchr::memmem::find(line, b" /")? + 1..]).into());
    text.split(|byte| *byte == b'\n').filter_map(path).collect()
}
