//! One state of one file, and the table that holds them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_checkout::ObjectId;
use askgate_common::files::beside;
use askgate_common::text_enum;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSql, ToSqlOutput, ValueRef};
use rusqlite::{Connection, Params, Row, params};

use crate::disk::{self, Kind};
use crate::store::Time;

text_enum! {
    /// Why a file or folder was not saved, or not reliably.
    pub enum Flaw {
        TooLarge = "too_large",
        StoreFull = "store_full",
        OutOfTime = "out_of_time",
        Unreadable = "unreadable",
        Changing = "changing",
        HiddenInHome = "hidden_in_home",
    }
}

impl Flaw {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::TooLarge => "larger than the limit for one file",
            Self::StoreFull => "the undo store or its disk was full",
            Self::OutOfTime => "too much to save in the time limit",
            Self::Unreadable => "not readable",
            Self::Changing => "it kept changing while it was read",
            Self::HiddenInHome => "a hidden folder in the home folder",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsaved {
    pub path: PathBuf,
    pub flaw: Flaw,
}

text_enum! {
    /// Where a version's bytes are.
    pub(crate) enum Kept {
        Nowhere = "nowhere",
        /// In the store's database.
        Copy = "copy",
        /// In a blob of the version's repository.
        Blob = "blob",
        /// In the store's folder of objects, since the file is one of its repository's object files.
        Object = "object",
    }
}

macro_rules! sql_text {
    ($($name:ty),+) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(self.as_str().into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_str()?.parse().map_err(|why: String| FromSqlError::Other(why.into()))
            }
        }
    )+};
}

sql_text!(Flaw, Kept);

/// A file, a symlink or a folder, as it was from one look until another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub(crate) id: i64,
    pub(crate) path: PathBuf,
    pub(crate) since: Time,
    pub(crate) until: Option<Time>,
    pub mode: u32,
    pub size: u64,
    pub(crate) stamp: i64,
    /// Whether an equal stamp proves that the file is unchanged.
    pub(crate) is_settled: bool,
    /// The name that git would give to the bytes.
    pub(crate) hash: Option<ObjectId>,
    pub(crate) kept: Kept,
    /// The repository that has the blob, or else the one whose git folder the file is in.
    pub(crate) repository: Option<PathBuf>,
    pub flaw: Option<Flaw>,
}

impl Version {
    pub fn kind(&self) -> Kind {
        Kind::of(self.mode)
    }

    /// Whether the store can give this version back.
    pub fn is_saved(&self) -> bool {
        self.kind() == Kind::Folder || self.kept != Kept::Nowhere
    }

    /// The repository, if the file is in its git folder.
    pub(crate) fn git_folder(&self) -> Option<&Path> {
        self.repository.as_deref().filter(|_| self.kept != Kept::Blob)
    }

    /// Whether two states of a path have the same kind, permissions and bytes. `None` stands for no file.
    pub(crate) fn are_same(one: Option<&Self>, other: Option<&Self>) -> bool {
        let identity = |it: &Self| (it.mode, it.hash.ok_or(it.stamp));
        one.map(identity) == other.map(identity)
    }

    pub(crate) fn select(db: &Connection, condition: &str, values: impl Params) -> Result<Vec<Self>> {
        let mut query = db.prepare_cached(&format!("SELECT * FROM versions WHERE {condition}"))?;
        Ok(query.query_map(values, Self::from_row)?.collect::<Result<_, _>>()?)
    }

    pub(crate) fn present(db: &Connection, path: &Path) -> Result<Option<Self>> {
        let (folder, name) = disk::split(path);
        let condition = "folder = ? AND until IS NULL AND name = ?";
        Ok(Self::select(db, condition, params![key(folder), name.as_bytes()])?.pop())
    }

    pub(crate) fn at(db: &Connection, path: &Path, time: Time) -> Result<Option<Self>> {
        let (folder, name) = disk::split(path);
        let condition = "folder = ?1 AND name = ?2 AND since <= ?3 AND (until IS NULL OR until > ?3)";
        Ok(Self::select(db, condition, params![key(folder), name.as_bytes(), time])?.pop())
    }

    /// Everything that was below `folder` at `time`, with each folder before its entries.
    pub(crate) fn below(db: &Connection, folder: &Path, time: Time) -> Result<Vec<Self>> {
        let (from, to) = range(folder);
        let condition =
            "folder >= ?1 AND folder < ?2 AND +since <= ?3 AND ifnull(until > ?3, 1) ORDER BY folder";
        Self::select(db, condition, params![from, to, time])
    }

    /// Adds the version, or with an `id` other than 0 replaces that row.
    pub(crate) fn write(&self, db: &Connection) -> Result<()> {
        let (folder, name) = disk::split(&self.path);
        let write = "REPLACE INTO versions VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        db.prepare_cached(write)?.execute(params![
            self.id,
            key(folder),
            name.as_bytes(),
            self.since,
            self.until,
            self.mode,
            self.size.cast_signed(),
            self.stamp,
            self.is_settled,
            self.hash.as_ref().map(ObjectId::as_slice),
            self.kept,
            self.repository.as_deref().map(bytes),
            self.flaw,
        ])?;
        Ok(())
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let blob = |column| Ok::<_, rusqlite::Error>(row.get_ref(column)?.as_blob_or_null()?);
        Ok(Self {
            id: row.get(0)?,
            path: path(blob(1)?.unwrap_or_default()).join(path(blob(2)?.unwrap_or_default())),
            since: row.get(3)?,
            until: row.get(4)?,
            mode: row.get(5)?,
            size: row.get::<_, i64>(6)?.cast_unsigned(),
            stamp: row.get(7)?,
            is_settled: row.get(8)?,
            hash: blob(9)?.and_then(|hash| hash.try_into().ok()),
            kept: row.get(10)?,
            repository: blob(11)?.map(|repository| path(repository).to_owned()),
            flaw: row.get(12)?,
        })
    }
}

/// A SQLite database and its logs, which are of use only together. Any other file simply has no such logs.
pub(crate) fn with_logs(file: &Path) -> [PathBuf; 3] {
    let logs = ["-wal", "-journal"];
    let database = logs.iter().find_map(|log| bytes(file).strip_suffix(log.as_bytes()));
    let database = database.filter(|name| !name.ends_with(b"/")).map_or(file, path);
    ["", logs[0], logs[1]].map(|suffix| beside(database, suffix))
}

pub(crate) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// A folder's path as the tables have it.
pub(crate) fn key(folder: &Path) -> Vec<u8> {
    [bytes(folder).strip_suffix(b"/").unwrap_or(bytes(folder)), b"/"].concat()
}

/// The bounds between which the keys of `folder` and of all folders below it lie.
pub(crate) fn range(folder: &Path) -> (Vec<u8>, Vec<u8>) {
    let from = key(folder);
    let to = [&from[..from.len() - 1], &[b'/' + 1]].concat();
    (from, to)
}
