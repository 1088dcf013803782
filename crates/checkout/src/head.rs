//! Whether the index holds anything that the last commit does not.

use std::fs::File;
use std::io::Read;

use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use crate::{Checkout, text};

/// A commit names its tree in its first line, so this much of it is plenty.
const START: usize = 1024;

impl Checkout {
    /// Whether the index is sure to equal the commit that is checked out. The index caches the name of its tree until
    /// something is staged. A commit in a pack file is not read, so the answer for one is false.
    pub fn has_nothing_staged(&self) -> bool {
        let cached = self.index().and_then(|index| index.tree()).filter(|tree| tree.num_entries.is_some());
        cached.is_some_and(|tree| self.tree_of_head() == Some(tree.id.to_string()))
    }

    fn tree_of_head(&self) -> Option<String> {
        let head = text(&self.index_file.with_file_name("HEAD"))?;
        let commit = match head.strip_prefix("ref:") {
            Some(branch) => text(&self.repository.join(branch.trim()))?,
            None => head,
        };
        let (folder, name) = commit.trim().split_at_checked(2)?;
        let file =
            Some(self.repository.join("objects").join(folder).join(name)).filter(|file| file.is_file())?;
        let mut deflated = Vec::new();
        File::open(file).ok()?.take(START as u64).read_to_end(&mut deflated).ok()?;
        // Cutting a long commit short is an error, which still holds the start.
        let start = decompress_to_vec_zlib_with_limit(&deflated, START).unwrap_or_else(|error| error.output);
        let start = String::from_utf8_lossy(&start);
        Some(start.split_once("\0tree ")?.1.lines().next()?.to_owned())
    }
}
