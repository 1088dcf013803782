//! All that differs between SQLite and PostgreSQL. The rest of the SQL serves both.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, anyhow};
use askgate_common::files::beside;
use sqlx::SqlSafeStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions};

use super::Changes;
use super::postgres::Postgres;
use super::sql::{Pool, query};

/// Released migrations are never edited: a change of format is one more entry in each list.
const SQLITE: &[&str] = &[
    concat!(include_str!("migrations/1.sql"), include_str!("migrations/1.sqlite.sql")),
    include_str!("migrations/2.sql"),
    concat!(include_str!("migrations/3.sql"), include_str!("migrations/3.sqlite.sql")),
];
const POSTGRES: &[&str] = &[
    concat!(include_str!("migrations/1.sql"), include_str!("migrations/1.postgres.sql")),
    include_str!("migrations/2.sql"),
    concat!(include_str!("migrations/3.sql"), include_str!("migrations/3.postgres.sql")),
];
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Where a server keeps its data. It has no `Debug`, since a URL may hold a password.
#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Postgres),
}

impl FromStr for Database {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest)) {
            Some((scheme, _)) if scheme == "postgres" || scheme == "postgresql" => {
                text.parse().map(Self::Postgres)
            }
            Some((scheme, path)) if scheme == "sqlite" => {
                Ok(Self::Sqlite(path.strip_prefix("//").unwrap_or(path).into()))
            }
            _ if text.contains("://") => Err("write postgres://…, or the path of a SQLite file".into()),
            _ => Ok(Self::Sqlite(text.into())),
        }
    }
}

impl Database {
    pub fn with_password(self, password: &str) -> Result<Self> {
        let Self::Postgres(postgres) = self else { return Err(anyhow!("only PostgreSQL takes a password")) };
        Ok(Self::Postgres(postgres.with_password(password)))
    }

    /// Makes or upgrades the tables if need be.
    pub(super) async fn open(&self) -> Result<Pool> {
        let (opened, name) = match self {
            Self::Sqlite(path) => (open_sqlite(path).await, path.display().to_string()),
            Self::Postgres(postgres) => (open_postgres(postgres).await, postgres.name.clone()),
        };
        opened.map_err(|why| anyhow!("cannot open the server's database {name}: {why}"))
    }

    /// Passes on the changes that other processes make, for as long as this one runs.
    pub(super) async fn listen(self, changes: Changes) {
        let Self::Postgres(postgres) = self else { return };
        loop {
            if let Err(why) = postgres.listen(&changes).await {
                tracing::warn!(error = %why, "cannot listen to the database");
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Takes deleted rows out of SQLite's log too. PostgreSQL leaves that to its vacuum.
    pub(super) async fn scrub(&self, pool: &Pool) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(_) => query("PRAGMA wal_checkpoint(TRUNCATE)").execute(pool).await.map(drop),
            Self::Postgres(_) => Ok(()),
        }
    }
}

async fn open_sqlite(path: &Path) -> Result<Pool> {
    let path = &std::path::absolute(path)?;
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let private = |path: &Path| File::options().append(true).create(true).mode(0o600).open(path);
    // sqlx takes no lock for SQLite's migrations.
    let turn = private(&beside(path, "-migration"))?;
    turn.lock()?;
    // Made here and not by SQLite, so that it is never readable by others.
    if !path.exists() {
        private(path)?;
    }
    let options = SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .pragma("secure_delete", "ON");
    // SQLite has one writer. With one connection the others queue in order, and do not sleep and try again.
    let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
    migrated(Pool::Sqlite(pool.connect_with(options).await?), SQLITE).await
}

async fn open_postgres(postgres: &Postgres) -> Result<Pool> {
    migrated(Pool::Postgres(postgres.connect().await?), POSTGRES).await
}

async fn migrated(pool: Pool, steps: &[&'static str]) -> Result<Pool> {
    let step = |(version, sql): (i64, &&'static str)| {
        Migration::new(version, "askgate".into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    let migrator = Migrator::with_migrations((1..).zip(steps).map(step).collect());
    let done = match &pool {
        Pool::Sqlite(pool) => migrator.run(pool).await,
        Pool::Postgres(pool) => migrator.run(pool).await,
    };
    match done {
        Ok(()) => Ok(pool),
        Err(MigrateError::VersionMissing(_)) => {
            Err(anyhow!("it was written by a newer askgate; upgrade askgate"))
        }
        Err(MigrateError::ExecuteMigration(why, _)) => {
            Err(anyhow!("{why}; give the server a database of its own"))
        }
        Err(other) => Err(other.into()),
    }
}
