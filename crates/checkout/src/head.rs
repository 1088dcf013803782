//! Whether the index holds anything that the last commit does not.

use std::fs::{self, File};
use std::io::Read;

use gix_pack::{Bundle, cache};
use gix_zlib::Inflate;

use crate::{Checkout, ObjectId, text};

/// A commit names its tree in its first line, so this much of it is plenty.
const START: usize = 1024;
/// A packed commit is unpacked whole, and a damaged pack can claim any size for it.
const LARGEST_PACKED: usize = 1 << 20;

impl Checkout {
    /// Whether the index is sure to equal the commit that is checked out. The index caches the name of its tree until
    /// something is staged.
    pub fn has_nothing_staged(&self) -> bool {
        let cached = self.index().and_then(|index| index.tree()).filter(|tree| tree.num_entries.is_some());
        cached.is_some_and(|tree| self.tree_of_head() == Some(tree.id))
    }

    fn tree_of_head(&self) -> Option<ObjectId> {
        let head = self.head()?;
        let commit = self.start_of_loose(head).or_else(|| self.packed(head))?;
        object_id(String::from_utf8_lossy(&commit).strip_prefix("tree ")?.lines().next()?)
    }

    fn head(&self) -> Option<ObjectId> {
        let head = text(&self.index_file.with_file_name("HEAD"))?;
        let Some(branch) = head.strip_prefix("ref:").map(str::trim) else { return object_id(&head) };
        match text(&self.repository.join(branch)) {
            Some(commit) => object_id(&commit),
            None => {
                let packed = text(&self.repository.join("packed-refs"))?;
                object_id(packed.lines().find_map(|line| line.strip_suffix(branch)?.strip_suffix(' '))?)
            }
        }
    }

    /// The first bytes of an object that has a file of its own.
    fn start_of_loose(&self, id: ObjectId) -> Option<Vec<u8>> {
        let id = id.to_string();
        let (folder, name) = id.split_at_checked(2)?;
        let file =
            Some(self.repository.join("objects").join(folder).join(name)).filter(|file| file.is_file())?;
        let (mut deflated, mut start) = (Vec::new(), [0; START]);
        File::open(file).ok()?.take(START as u64).read_to_end(&mut deflated).ok()?;
        let (_, _, length) = Inflate::default().once(&deflated, &mut start).ok()?;
        // A NUL ends the header, which gives the object's type and size.
        start.get(..length)?.splitn(2, |byte| *byte == 0).nth(1).map(<[u8]>::to_vec)
    }

    fn packed(&self, id: ObjectId) -> Option<Vec<u8>> {
        let files =
            fs::read_dir(self.repository.join("objects/pack")).ok()?.flatten().map(|entry| entry.path());
        let mut indexes = files.filter(|file| {
            // Opening a pipe would never return.
            file.extension() == Some("idx".as_ref())
                && file.is_file()
                && file.with_extension("pack").is_file()
        });
        indexes.find_map(|index| {
            let Bundle { pack, index } = Bundle::at(index, self.hash_kind()).ok()?;
            let bundle = Bundle { pack: pack.with_alloc_limit_bytes(Some(LARGEST_PACKED)), index };
            let mut buffer = Vec::new();
            let (object, _) =
                bundle.find(&id, &mut buffer, &mut Inflate::default(), &mut cache::Never).ok()??;
            Some(object.data.to_vec())
        })
    }
}

fn object_id(text: &str) -> Option<ObjectId> {
    ObjectId::from_hex(text.trim().as_bytes()).ok()
}
