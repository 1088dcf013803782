//! The server's database: all of its SQL.

mod decisions;
mod people;
mod requests;
mod tokens;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow};
use askgate_common::address::Address;
use askgate_common::files::beside;
pub(crate) use decisions::Answer;
use jiff::Timestamp;
pub(crate) use people::Person;
pub(crate) use requests::Filter;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyPoolOptions, AnyRow};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyPool, AssertSqlSafe, Executor, Row, SqlSafeStr, query, query_scalar};
pub(crate) use tokens::{Caller, Machine, Role, TokenRecord};
use tokio::sync::broadcast;
use url::Url;

use crate::error::Result;
use crate::keys::SigningKey;

/// Released migrations are never edited: a change of format is one more entry.
const MIGRATIONS: &[&str] =
    &[concat!(include_str!("migrations/1.sql"), include_str!("migrations/1.sqlite.sql"))];
/// A listener that falls further behind than this looks again at everything.
const BACKLOG: usize = 4096;

/// Where a server keeps its data.
#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
}

impl FromStr for Database {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix("sqlite://").or(text.strip_prefix("sqlite:")) {
            Some(path) => Ok(Self::Sqlite(path.into())),
            None if text.contains("://") => Err("write the path of a SQLite file".into()),
            None => Ok(Self::Sqlite(text.into())),
        }
    }
}

/// What those who wait should look at again.
#[derive(Clone, Debug)]
pub(crate) enum Change {
    Request(String),
    Anything,
}

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    changes: broadcast::Sender<Change>,
}

impl Store {
    /// Makes or upgrades the tables if need be.
    pub async fn open(database: &Database) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        let Database::Sqlite(path) = database;
        let pool = open_sqlite(path)
            .await
            .map_err(|why| anyhow!("cannot open the server's database {}: {why}", path.display()))?;
        Ok(Self { pool, changes: broadcast::Sender::new(BACKLOG) })
    }

    /// The key for a purpose, which is made when it is first needed.
    pub(crate) async fn key(&self, purpose: &str) -> Result<SigningKey> {
        query("INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(purpose)
            .bind(SigningKey::generate()?)
            .execute(&self.pool)
            .await?;
        let stored = query_scalar("SELECT value FROM settings WHERE name = $1").bind(purpose);
        let stored: String = stored.fetch_one(&self.pool).await?;
        Ok(SigningKey::parse(&stored)?)
    }

    /// Where the server last ran, if it has.
    pub async fn public_url(&self) -> Result<Option<Address>> {
        let row = query("SELECT value FROM settings WHERE name = 'url'").fetch_optional(&self.pool).await?;
        row.map(|row| row.parsed("value")).transpose()
    }

    pub(crate) async fn set_public_url(&self, url: &Address) -> Result<()> {
        let set = "INSERT INTO settings VALUES ('url', $1) ON CONFLICT (name) DO UPDATE SET value = $1";
        query(set).bind(url.to_string()).execute(&self.pool).await?;
        Ok(())
    }

    pub(crate) fn changes(&self) -> broadcast::Receiver<Change> {
        self.changes.subscribe()
    }

    fn announce(&self, change: Change) {
        // It fails only if nobody waits.
        let _ = self.changes.send(change);
    }
}

async fn open_sqlite(path: &Path) -> anyhow::Result<AnyPool> {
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
    let pool = pool.connect(&format!("sqlite://{}", url.path())).await?;
    migrate(&pool, MIGRATIONS.iter().copied()).await?;
    Ok(pool)
}

async fn migrate(pool: &AnyPool, steps: impl Iterator<Item = &'static str>) -> anyhow::Result<()> {
    let step = |(version, sql): (i64, &'static str)| {
        Migration::new(version, "askgate".into(), MigrationType::Simple, sql.into_sql_str(), false)
    };
    Migrator::with_migrations((1..).zip(steps).map(step).collect()).run(pool).await.map_err(|why| match why {
        MigrateError::VersionMissing(_) => anyhow!("it was written by a newer askgate; upgrade askgate"),
        MigrateError::ExecuteMigration(why, _) => anyhow!("{why}; give the server a database of its own"),
        other => other.into(),
    })
}

/// SQL that is put together from this module's own constants. Values are always bound.
fn joined(pieces: &[&str]) -> AssertSqlSafe<String> {
    AssertSqlSafe(pieces.join(" "))
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

fn after(duration: jiff::SignedDuration) -> i64 {
    now().saturating_add(duration.as_secs().saturating_mul(1000))
}

/// Reads the columns that the database holds as plain text or numbers.
trait Columns {
    fn text(&self, column: &str) -> Result<Option<String>>;

    fn time(&self, column: &str) -> Result<Option<Timestamp>>;

    fn parsed<T: FromStr<Err = String>>(&self, column: &str) -> Result<T> {
        Ok(self.text(column)?.unwrap_or_default().parse().map_err(anyhow::Error::msg)?)
    }

    fn json<T: DeserializeOwned>(&self, column: &str) -> Result<T> {
        // serde's own words could quote an input into the log.
        serde_json::from_str(self.text(column)?.as_deref().unwrap_or("null"))
            .map_err(|_| anyhow!("the column {column} is damaged").into())
    }
}

impl Columns for AnyRow {
    fn text(&self, column: &str) -> Result<Option<String>> {
        Ok(self.try_get(column)?)
    }

    fn time(&self, column: &str) -> Result<Option<Timestamp>> {
        Ok(self.try_get::<Option<i64>, _>(column)?.map(Timestamp::from_millisecond).transpose()?)
    }
}
