//! The database: all of askgate's SQL.

mod answer;
mod audit;
mod calls;
mod filter;
mod health;
mod history;
mod outcomes;
mod prune;
mod queue;
mod requests;
mod settings;
mod stats;
mod traces;
mod waiters;

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

pub(crate) use answer::{Answer, Verdict};
pub(crate) use audit::AuditRecord;
pub(crate) use calls::{Admission, Prior, Terms};
pub(crate) use filter::AuditFilter;
pub(crate) use history::PastCall;
pub(crate) use queue::Ticket;
pub(crate) use requests::{Choice, DecisionRecord, Reply, Request, RequestRecord, Settled, Status};
pub(crate) use settings::{Change, SchemaRecord};
pub(crate) use stats::Stats;
pub(crate) use traces::Trace;
use waiters::Waiters;

use crate::files::beside;

/// Names the file beside the database that processes lock.
pub(crate) const LOCK_SUFFIX: &str = "-lock";
/// Released migrations are never edited: a change of format is one more entry.
const MIGRATIONS: &[M<'static>] = &[M::up(include_str!("migrations/1.sql"))];
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// The first process to open the database reads the whole log, so it is kept short.
const LONGEST_LOG: u64 = 80 * 1024;

pub(crate) struct Store {
    db: Connection,
    path: PathBuf,
    waiters: Waiters,
}

/// What a write must survive.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Survives {
    /// Enough for an audit row, and spares every call an `fsync`.
    Crash,
    PowerLoss,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            if !path.exists() {
                DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
                // Made here and not by SQLite, so that it is never readable by others.
                private_file(path)?;
            }
            let db = Connection::open_with_flags(
                path,
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            let mut store = Self::with(db, path);
            if store.format()? != MIGRATIONS.len() {
                store.migrate()?;
            }
            Ok(store)
        };
        open().map_err(|why| with_cure(path, &why))
    }

    /// For commands that record nothing: a database that does not exist reads as an empty one.
    pub fn open_or_empty(path: &Path) -> Result<Self> {
        if path.exists() {
            return Self::open(path);
        }
        let mut db = Connection::open_in_memory()?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut db)?;
        Ok(Self::with(db, path))
    }

    fn with(db: Connection, path: &Path) -> Self {
        Self { db, path: path.to_owned(), waiters: Waiters::new(beside(path, LOCK_SUFFIX)) }
    }

    fn format(&self) -> Result<usize> {
        let format: u32 = self.db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if format as usize > MIGRATIONS.len() {
            bail!("it was written by a newer askgate (format {format}); upgrade askgate");
        }
        Ok(format as usize)
    }

    fn migrate(&mut self) -> Result<()> {
        // SQLite does not wait for its turn to switch to WAL, so processes that start together queue here.
        let turn = private_file(&beside(&self.path, "-migration"))?;
        turn.lock()?;
        if self.format()? == 0
            && self.db.query_row("SELECT count(*) > 0 FROM sqlite_schema", [], |row| row.get(0))?
        {
            bail!("it is some other program's database; name another file with --db");
        }
        if self.format()? < MIGRATIONS.len() {
            // A call changes a page of each index, and every later process reads those from the log.
            self.db.execute_batch("PRAGMA page_size = 1024; PRAGMA journal_mode = WAL")?;
            Migrations::from_slice(MIGRATIONS).to_latest(&mut self.db)?;
            self.db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        }
        let _ = fs::remove_file(beside(&self.path, "-migration"));
        Ok(())
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.db).map_err(|why| with_cure(&self.path, &why.into()))
    }

    /// Runs `change` as the only writer, and commits all of it or nothing.
    fn write<T>(&self, survives: Survives, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let write = || {
            self.db.execute_batch(match survives {
                Survives::Crash => "PRAGMA synchronous = NORMAL",
                Survives::PowerLoss => "PRAGMA synchronous = FULL",
            })?;
            let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
            let outcome = change(&transaction)?;
            transaction.commit()?;
            Ok(outcome)
        };
        write().map_err(|why| with_cure(&self.path, &why))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if fs::metadata(beside(&self.path, "-wal")).is_ok_and(|log| log.len() > LONGEST_LOG) {
            // If others are busy, the next process will do it.
            let _ = self.db.busy_timeout(Duration::ZERO);
            let _ = self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

fn with_cure(path: &Path, error: &anyhow::Error) -> anyhow::Error {
    let code = error.chain().find_map(|cause| cause.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
    let cure = match code {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "; close the program that holds it open for writing"
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "; move it aside, and askgate will start a new one"
        }
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "; make room on its disk",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => "; make it and its folder writable",
        None if error.is::<std::io::Error>() => "; make it and its folder writable",
        _ => "",
    };
    anyhow!("cannot use the database {}: {error}{cure}", path.display())
}
