//! The database: all of askgate's SQL.

mod answer;
mod audit;
mod away;
mod calls;
mod cure;
mod filter;
mod grants;
mod health;
mod history;
mod maintenance;
mod outcomes;
mod parking;
mod prune;
mod queue;
mod recall;
mod registry;
mod relay;
mod requests;
mod retention;
mod saved;
mod sessions;
mod stats;
mod stubs;
mod summary;
mod waiters;

use std::cell::Cell;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

pub use answer::{Answer, Permit, Recorded};
use anyhow::{Result, bail, ensure};
use askgate_common::files::beside;
pub use audit::AuditRecord;
pub use away::Away;
pub use calls::Admission;
pub(crate) use calls::Outdated;
use cure::with_cure;
pub use filter::AuditFilter;
pub use grants::{GrantRecord, Term};
pub use history::PastCall;
pub(crate) use outcomes::Finished;
pub use outcomes::Remark;
pub use queue::Ticket;
pub(crate) use queue::Wait;
pub use recall::{Allowed, Recalled};
pub use registry::{Declaration, SchemaChange, SchemaRecord};
pub use relay::{Progress, Unanswered};
pub use requests::{Choice, DecisionRecord, Request, RequestRecord, Review, Settled, Status, is_person};
use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};
pub use stats::Stats;
pub(crate) use stubs::{Approval, StubUse};
pub use summary::{Session, Stopped, Summary};
use waiters::Waiters;

use crate::{Files, Host};

/// Names the file beside the database that processes lock.
const LOCK_SUFFIX: &str = "-lock";
/// Released migrations are never edited: a change of format is one more entry.
const MIGRATIONS: &[M<'static>] = &[
    M::up(include_str!("migrations/1.sql")),
    M::up(include_str!("migrations/2.sql")),
    M::up(include_str!("migrations/3.sql")),
    M::up(include_str!("migrations/4.sql")),
    M::up(include_str!("migrations/5.sql")),
];
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Store {
    db: Connection,
    path: PathBuf,
    /// Of the file that was opened, if any.
    inode: Option<u64>,
    waiters: Waiters,
    /// The clients whose marks tell who runs this process.
    hosts: Vec<&'static Host>,
    /// What the connection is set up for.
    survives: Cell<Option<Survives>>,
}

/// Declares a part of the database that the other crates may use.
macro_rules! views {
    ($($(#[$doc:meta])* $name:ident;)+) => {$(
        $(#[$doc])*
        pub struct $name(Store);

        impl $name {
            pub fn open(files: &Files) -> Result<Self> {
                Ok(Self(Store::open(&files.db)?.serving(files)))
            }

            /// For commands that record nothing: the usual database reads as an empty one until it is made.
            pub fn open_or_empty(files: &Files) -> Result<Self> {
                Ok(Self(Store::open_or_empty(files)?.serving(files)))
            }

            /// For commands that wait for what is to come: the usual database is made if need be.
            pub fn open_to_follow(files: &Files) -> Result<Self> {
                is_made(files)?;
                Self::open(files)
            }
        }
    )+};
}

views! {
    /// People's side of the queue.
    Approvals;
    /// The record of past calls.
    Audit;
    /// What the user has stored for judging: tools' schemas, and the project policies they trust.
    Registry;
}

/// Stores enums as their text.
macro_rules! sql_text {
    ($($name:ty),+) => {$(
        impl rusqlite::ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<rusqlite::types::ToSqlOutput<'_>> {
                Ok(self.as_str().into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Parsed::column_result(value).map(|Parsed(parsed)| parsed)
            }
        }
    )+};
}

sql_text!(crate::Side, Choice, Status, calls::Stage, outcomes::Remark);

/// A column of text, read as another crate's enum.
struct Parsed<T>(T);

impl<T: FromStr<Err = String>> FromSql for Parsed<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(|why| FromSqlError::Other(why.into()))
    }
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
            let file = fs::metadata(path).or_else(|_| {
                DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
                // Made here and not by SQLite, so that it is never readable by others.
                private_file(path)?.metadata()
            })?;
            ensure!(file.is_file(), "it is not a regular file; name another with --db");
            let db = Connection::open_with_flags(
                path,
                OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
            )?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            // Else SQLite compiles some statements anew each time that their parameters are bound.
            db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            // A checkpoint that is not really on the disk could lose what was synced to the log.
            #[cfg(target_os = "macos")]
            db.pragma_update(None, "checkpoint_fullfsync", true)?;
            let mut store = Self::with(db, path, Some(file.ino()));
            if store.format()? != MIGRATIONS.len() {
                store.migrate()?;
            }
            Ok(store)
        };
        open().map_err(|why| with_cure(path, &why))
    }

    pub fn open_or_empty(files: &Files) -> Result<Self> {
        if is_made(files)? {
            return Self::open(&files.db);
        }
        let mut db = Connection::open_in_memory()?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut db)?;
        retention::mark_as_bounded(&db)?;
        Ok(Self::with(db, &files.db, None))
    }

    fn with(db: Connection, path: &Path, inode: Option<u64>) -> Self {
        let waiters = Waiters::new(beside(path, LOCK_SUFFIX));
        Self { db, path: path.to_owned(), inode, waiters, hosts: Vec::new(), survives: Cell::new(None) }
    }

    fn serving(mut self, files: &Files) -> Self {
        self.hosts.clone_from(&files.hosts);
        self
    }

    fn host(&self, name: &str) -> Option<&'static Host> {
        self.hosts.iter().copied().find(|host| host.name == name)
    }

    /// For a process that waits: nothing more will come to a file that was moved aside.
    fn check_in_place(&self) -> Result<()> {
        ensure!(
            self.inode.is_none_or(|opened| fs::metadata(&self.path).is_ok_and(|now| now.ino() == opened)),
            "the database {} was moved or replaced while it was in use; start again",
            self.path.display()
        );
        Ok(())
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
        if fs::metadata(&self.path)?.len() == 0 {
            // Left by a database that was moved aside. While a process holds it, SQLite would take it for this one's.
            let _ = fs::remove_file(beside(&self.path, "-shm"));
        }
        if self.format()? == 0
            && self.db.query_row("SELECT count(*) > 0 FROM sqlite_schema", [], |row| row.get(0))?
        {
            bail!("it is some other program's database; name another file with --db");
        }
        if self.format()? < MIGRATIONS.len() {
            // A call changes a page of each index, and every later process reads those from the log.
            self.db.execute_batch("PRAGMA page_size = 1024; PRAGMA journal_mode = WAL")?;
            if self.format()? == 0 {
                retention::mark_as_bounded(&self.db)?;
            }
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
            self.set_up_for(survives)?;
            let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
            let outcome = change(&transaction)?;
            transaction.commit()?;
            Ok(outcome)
        };
        write().map_err(|why| with_cure(&self.path, &why))
    }

    /// The same for one statement, which is a transaction by itself.
    fn write_one(&self, survives: Survives, statement: &str, values: impl rusqlite::Params) -> Result<()> {
        let written = self.set_up_for(survives).and_then(|()| self.db.execute(statement, values));
        written.map(drop).map_err(|why| with_cure(&self.path, &why.into()))
    }

    fn set_up_for(&self, survives: Survives) -> rusqlite::Result<()> {
        if self.survives.get() != Some(survives) {
            // `maintain` checkpoints well before SQLite would. Without `fullfsync`, macOS leaves a write in the drive's cache.
            self.db.execute_batch(match survives {
                Survives::Crash => "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8192",
                Survives::PowerLoss => "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
            })?;
            self.survives.set(Some(survives));
        }
        Ok(())
    }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Whether there is a database to read. Only the usual one may be missing.
fn is_made(Files { db, db_is_named, .. }: &Files) -> Result<bool> {
    let is_made = db.try_exists().map_err(|why| with_cure(db, &why.into()))?;
    ensure!(
        is_made || !db_is_named && !db.is_symlink(),
        "{}: no such database; check the path. `askgate doctor` shows the one that the hook uses",
        db.display()
    );
    Ok(is_made)
}
