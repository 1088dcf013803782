//! Tells whether the working tree or the index has changed, without reading any file's content.

use std::os::unix::fs::MetadataExt;

use crate::{Checkout, HashKind, blob_id};

impl Checkout {
    /// Changes with the index, and with each file that git does not ignore. `None` if git cannot list them.
    pub fn work_digest(&self) -> Option<String> {
        self.digest_of(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
    }

    /// Changes with the ignored files too, such as what a build made.
    pub fn build_digest(&self) -> Option<String> {
        self.digest_of(&["ls-files", "-z", "--cached", "--others"])
    }

    fn digest_of(&self, listing: &[&str]) -> Option<String> {
        let mut state = self.git(&["ls-files", "-z", "--stage"], "")?;
        for name in self.git(listing, "")?.split_terminator('\0') {
            let status = self.root.join(name).symlink_metadata().ok();
            state += &format!("{name} {:?}\0", status.map(|it| (it.len(), it.ctime(), it.ctime_nsec())));
        }
        Some(blob_id(HashKind::Sha256, state.as_bytes())?.to_string())
    }
}
