//! The bytes of saved files.
//!
//! They are stored in chunks, each once, so a log that grows or a database that changes costs only its new chunks.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use askgate_checkout::{ObjectId, blob_id};
use ring::digest::{SHA256, digest};
use rusqlite::params;

use crate::git::Blobs;
use crate::version::Kept;
use crate::{Store, Version};

const CHUNK: usize = 256 << 10;

impl Store {
    /// Stores `bytes` under their `hash`, and says how many of them were new.
    pub(crate) fn add_content(&self, hash: ObjectId, bytes: &[u8]) -> Result<u64> {
        let mut add_chunk = self.db.prepare_cached("INSERT OR IGNORE INTO chunks VALUES (?, ?)")?;
        let mut add_part = self.db.prepare_cached("INSERT OR IGNORE INTO contents VALUES (?, ?, ?)")?;
        let mut added = 0;
        for (position, chunk) in (0_i64..).zip(bytes.chunks(CHUNK)) {
            let digest = digest(&SHA256, chunk);
            add_part.execute(params![hash.as_slice(), position, digest.as_ref()])?;
            added += add_chunk.execute(params![digest.as_ref(), chunk])? * chunk.len();
        }
        Ok(added as u64)
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { store: self, blobs: HashMap::new() }
    }
}

/// Reads saved versions. It keeps one git process for each repository whose blobs it has needed.
pub struct Reader<'s> {
    store: &'s Store,
    blobs: HashMap<PathBuf, Blobs>,
}

impl Reader<'_> {
    /// A file's bytes or a symlink's target. What does not match the version's size and hash is an error.
    pub fn read(&mut self, version: &Version) -> Result<Vec<u8>> {
        let bytes = match (version.kept, version.hash, &version.repository) {
            (Kept::Object, _, Some(repository)) => fs::read(self.store.object(repository, &version.path))?,
            (Kept::Copy, Some(hash), _) => self.copy(hash)?,
            (Kept::Blob, Some(hash), Some(repository)) => match self.blobs.entry(repository.clone()) {
                Entry::Occupied(known) => known.into_mut().read(hash)?,
                Entry::Vacant(new) => {
                    new.insert(Blobs::start(self.store, repository, hash.kind())?).read(hash)?
                }
            },
            _ => bail!("it was not saved"),
        };
        ensure!(
            version.hash.is_none_or(|hash| blob_id(hash.kind(), &bytes) == Some(hash)),
            "the saved copy is damaged"
        );
        ensure!(bytes.len() as u64 == version.size, "git's copy is not what the file held");
        Ok(bytes)
    }

    fn copy(&self, hash: ObjectId) -> Result<Vec<u8>> {
        let query =
            "SELECT bytes FROM contents JOIN chunks ON digest = chunk WHERE hash = ? ORDER BY position";
        let mut query = self.store.db.prepare_cached(query)?;
        let (mut chunks, mut bytes) = (query.query([hash.as_slice()])?, Vec::new());
        while let Some(chunk) = chunks.next()? {
            bytes.extend(chunk.get_ref(0)?.as_blob()?);
        }
        Ok(bytes)
    }
}
