//! All that differs between SQLite and PostgreSQL. The rest of the SQL serves both.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use askgate_common::files::beside;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::postgres::PgListener;
use sqlx::{AnyPool, Executor, SqlSafeStr};
use url::{Position, Url};

use super::{Change, Changes};

/// Released migrations are never edited: a change of format is one more entry in each list.
const SQLITE: &[&str] = &[
    concat!(include_str!("migrations/1.sql"), include_str!("migrations/1.sqlite.sql")),
    include_str!("migrations/2.sql"),
];
const POSTGRES: &[&str] = &[
    concat!(include_str!("migrations/1.sql"), include_str!("migrations/1.postgres.sql")),
    include_str!("migrations/2.sql"),
];
/// For each process, beside the one that listens. A waiting agent holds none.
const POSTGRES_CONNECTIONS: u32 = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);

/// Where a server keeps its data. It has no `Debug`, since a URL may hold a password.
#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Url),
}

impl FromStr for Database {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest)) {
            Some((scheme, _)) if scheme == "postgres" || scheme == "postgresql" => {
                text.parse().map(Self::Postgres).map_err(|why| format!("it is no URL ({why})"))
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
        let Self::Postgres(mut url) = self else { return Err(anyhow!("only PostgreSQL takes a password")) };
        url.query_pairs_mut().append_pair("password", password);
        Ok(Self::Postgres(url))
    }

    /// Makes or upgrades the tables if need be.
    pub(super) async fn open(&self) -> Result<AnyPool> {
        sqlx::any::install_default_drivers();
        let (opened, name) = match self {
            Self::Sqlite(path) => (open_sqlite(path).await, path.display().to_string()),
            Self::Postgres(url) => {
                (open_postgres(url).await, url[Position::BeforeHost..Position::AfterPath].into())
            }
        };
        opened.map_err(|why| anyhow!("cannot open the server's database {name}: {why}"))
    }

    /// Passes on the changes that other processes make, for as long as this one runs.
    pub(super) async fn listen(self, changes: Changes) {
        let Self::Postgres(url) = self else { return };
        loop {
            if let Err(why) = listen(&url, &changes).await {
                tracing::warn!(error = %why, "cannot listen to the database");
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Takes deleted rows out of SQLite's log too. PostgreSQL leaves that to its vacuum.
    pub(super) async fn scrub(&self, pool: &AnyPool) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(_) => pool.execute("PRAGMA wal_checkpoint(TRUNCATE)").await.map(drop),
            Self::Postgres(_) => Ok(()),
        }
    }
}

async fn open_sqlite(path: &Path) -> Result<AnyPool> {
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
    let url = Url::from_file_path(path).ok().context("it is no file")?;
    // SQLite has one writer. With one connection the others queue in order, and do not sleep and try again.
    let pool = AnyPoolOptions::new().max_connections(1).test_before_acquire(false).after_connect(|db, _| {
        Box::pin(async { db.execute("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON").await.map(drop) })
    });
    migrated(pool.connect(&format!("sqlite://{}", url.path())).await?, SQLITE).await
}

async fn open_postgres(url: &Url) -> Result<AnyPool> {
    let pool = AnyPoolOptions::new().max_connections(POSTGRES_CONNECTIONS).acquire_timeout(CONNECT_TIMEOUT);
    let pool = pool.connect(url.as_str()).await.map_err(|why| match why {
        sqlx::Error::PoolTimedOut => anyhow!("it does not answer; start it, or mend --database"),
        other => other.into(),
    })?;
    migrated(pool, POSTGRES).await
}

async fn migrated(pool: AnyPool, steps: &[&'static str]) -> Result<AnyPool> {
    let step = |(version, sql): (i64, &&'static str)| {
        Migration::new(version, "askgate".into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    match Migrator::with_migrations((1..).zip(steps).map(step).collect()).run(&pool).await {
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

/// Ends when the connection does.
async fn listen(url: &Url, changes: &Changes) -> sqlx::Result<()> {
    let mut listener = PgListener::connect(url.as_str()).await?;
    listener.eager_reconnect(false);
    listener.listen("askgate").await?;
    // What changed while nobody listened is not told again.
    changes.announce(Change::Anything);
    while let Some(news) = listener.try_recv().await? {
        let id = news.payload();
        changes.announce(if id.is_empty() { Change::Anything } else { Change::Request(id.into()) });
    }
    Ok(())
}
