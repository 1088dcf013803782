//! The store: a private folder with one SQLite database, and links to git's object files.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use askgate_checkout::{HashKind, blob_id};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use crate::version::bytes;
use crate::{Bounds, Limits, Scope, Tree};

/// Microseconds since 1970.
pub(crate) type Time = i64;

const DATABASE: &str = "undo.db";
/// Every process reads SQLite's whole log when it starts, so the log is emptied at this size.
const LONG_LOG: u64 = 512 << 10;

pub struct Store {
    pub(crate) db: Connection,
    pub(crate) folder: PathBuf,
    pub(crate) limits: Limits,
    pub(crate) bounds: Bounds,
}

impl Store {
    /// Opens the store in `folder`, and makes it if need be.
    pub fn open(folder: &Path, home: &Path, limits: Limits) -> Result<Self> {
        let open = || -> Result<Self> {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            if fs::metadata(folder)?.permissions().mode() & 0o077 != 0 {
                fs::set_permissions(folder, PermissionsExt::from_mode(0o700))?;
            }
            let folder = folder.canonicalize()?;
            if !folder.join(DATABASE).exists() {
                create(&folder)?;
            }
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            let db = Connection::open_with_flags(folder.join(DATABASE), flags)?;
            // Another process may be in the middle of a look.
            db.busy_timeout((limits.time * 2).clamp(Duration::from_secs(10), Duration::from_secs(60)))?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            db.pragma_update(None, "synchronous", "NORMAL")?;
            if db.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0))? != 1 {
                bail!("it was written by a newer askgate; upgrade askgate");
            }
            let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
            Ok(Self { db, bounds: Bounds { home, closed: vec![folder.clone()] }, folder, limits })
        };
        open().map_err(|why| with_cure(folder, why))
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(DATABASE).exists()
    }

    /// Never saves `file`, or the files beside it whose names start with its name.
    pub fn exclude(&mut self, file: &Path) {
        self.bounds.closed.extend(file.canonicalize());
    }

    pub fn walk(&self, scope: Scope) -> Tree {
        Tree::walk(scope, &self.bounds, self.limits.time / 2)
    }

    /// The bytes that the store holds. A link to an object that its repository still has takes none.
    pub fn size(&self) -> Result<u64> {
        Ok(self.database_size()? + self.number("SELECT objects FROM state")?.cast_unsigned())
    }

    pub(crate) fn database_size(&self) -> Result<u64> {
        let pages = self.number("PRAGMA page_count")? - self.number("PRAGMA freelist_count")?;
        Ok((pages * self.number("PRAGMA page_size")?).cast_unsigned())
    }

    pub(crate) fn number(&self, query: &str) -> Result<i64> {
        Ok(self.db.query_row(query, [], |row| row.get(0))?)
    }

    /// Runs `work` in one transaction, and gives it a time that is later than that of every earlier one.
    pub(crate) fn write<T>(&self, work: impl FnOnce(Time) -> Result<T>) -> Result<T> {
        let write = || -> Result<T> {
            let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
            let tick = "UPDATE state SET clock = max(clock + 1, ?) RETURNING clock";
            let result = work(self.db.query_row(tick, [now()], |row| row.get(0))?)?;
            transaction.commit()?;
            Ok(result)
        };
        let result = write().map_err(|why| with_cure(&self.folder, why));
        if fs::metadata(self.folder.join("undo.db-wal")).is_ok_and(|log| log.len() > LONG_LOG) {
            self.flush();
        }
        result
    }

    /// Puts all that was written safely on the disk, and empties the log unless another process is using it.
    pub(crate) fn flush(&self) {
        let patience = self.number("PRAGMA busy_timeout").unwrap_or_default();
        let _ = self.db.execute_batch("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
        let _ = self.db.pragma_update(None, "busy_timeout", patience);
    }

    /// Where the store keeps a repository's objects. It has the layout of git's own `objects` folder.
    pub(crate) fn objects_of(&self, repository: &Path) -> PathBuf {
        let name = blob_id(HashKind::Sha256, bytes(repository)).map(|id| id.to_hex_with_len(32).to_string());
        self.folder.join("objects").join(name.unwrap_or_default())
    }

    /// Where the store keeps one object file of a repository.
    pub(crate) fn object(&self, repository: &Path, file: &Path) -> PathBuf {
        self.objects_of(repository).join(file.strip_prefix(repository.join("objects")).unwrap_or("".as_ref()))
    }
}

/// Makes the database under another name first, so that no process ever finds half of one.
fn create(folder: &Path) -> Result<()> {
    let drafts = tempfile::tempdir_in(folder)?;
    let draft = drafts.path().join(DATABASE);
    File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let schema = include_str!("schema.sql");
    let db = Connection::open(&draft)?;
    db.execute_batch(&format!(
        "PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {schema} COMMIT; PRAGMA journal_mode = WAL"
    ))?;
    db.close().map_err(|(_, why)| why)?;
    let lock = lock(folder)?;
    if !folder.join(DATABASE).exists() {
        fs::rename(draft, folder.join(DATABASE))?;
    }
    drop(lock);
    Ok(())
}

/// Waits for the lock on the store's folder, which is held until the file is dropped.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    let file = File::open(folder)?;
    file.lock().context("cannot lock the folder")?;
    Ok(file)
}

fn with_cure(folder: &Path, why: anyhow::Error) -> anyhow::Error {
    let cure = match why.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code) {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "; move the folder away to start a new store"
        }
        Some(ErrorCode::DiskFull) => "; free some space",
        _ => "",
    };
    anyhow::anyhow!("cannot use the undo store {}: {why}{cure}", folder.display())
}

pub(crate) fn now() -> Time {
    time_of(SystemTime::now())
}

pub(crate) fn time_of(time: SystemTime) -> Time {
    micros(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn micros(duration: Duration) -> Time {
    duration.as_micros().try_into().unwrap_or(Time::MAX)
}
