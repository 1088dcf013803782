//! The server's database: all of its SQL.

mod approvals;
mod changes;
mod database;
mod decisions;
mod people;
mod postgres;
mod requests;
mod sign_ins;
mod sql;
mod tokens;

use std::str::FromStr;

use anyhow::anyhow;
use askgate_common::address::Address;
use askgate_common::names::Name;
use changes::{Change, Changes};
pub use database::Database;
pub(crate) use decisions::Answer;
use jiff::Timestamp;
pub(crate) use people::{ADMINS, Expected, Identity, Person, PersonRecord, without_slash};
pub(crate) use requests::Filter;
use serde::de::DeserializeOwned;
pub(crate) use sign_ins::Subscriber;
use sql::{Pool, query};
use sqlx::Row;
use sqlx::any::AnyRow;
pub(crate) use tokens::{Caller, Machine, Role, TokenRecord};

use crate::error::Result;
use crate::keys::SigningKey;

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    database: Database,
    pub(crate) changes: Changes,
}

impl Store {
    pub async fn open(database: Database) -> anyhow::Result<Self> {
        Ok(Self { pool: database.open().await?, database, changes: Changes::default() })
    }

    /// The key for a purpose, which is made when it is first needed.
    pub(crate) async fn key(&self, purpose: &str) -> Result<SigningKey> {
        query("INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(purpose)
            .bind(SigningKey::generate()?)
            .execute(&self.pool)
            .await?;
        let stored = query("SELECT value FROM settings WHERE name = $1").bind(purpose);
        let stored: String = stored.fetch_value(&self.pool).await?;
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

    /// From now on, hears of the changes that other processes make.
    pub(crate) fn listen(&self) {
        tokio::spawn(self.database.clone().listen(self.changes.clone()));
    }

    fn announce(&self, change: Change) {
        self.changes.announce(change);
    }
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

    fn name(&self, column: &str) -> Result<Option<Name>> {
        self.text(column)?.map(|_| self.parsed(column)).transpose()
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
