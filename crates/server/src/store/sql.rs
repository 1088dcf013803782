//! Runs one statement on either database.
//!
//! sqlx's own `AnyPool` does the same, but it takes only a URL, which cannot express the options that PgBouncer needs.

use sqlx::any::AnyRow;
use sqlx::{Any, AssertSqlSafe, Decode, PgPool, Postgres, Result, Row, Sqlite, SqlitePool, Type};

#[derive(Clone)]
pub(super) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// It is rolled back if it is dropped.
pub(super) enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

/// Where a statement runs.
pub(super) enum Target<'a> {
    Pool(&'a Pool),
    Transaction(&'a mut Transaction),
}

/// The text is made of constants only, and every value is bound.
pub(super) struct Query {
    text: String,
    values: Vec<Value>,
}

pub(super) enum Value {
    Text(Option<String>),
    Number(Option<i64>),
}

pub(super) fn query(text: &'static str) -> Query {
    joined(&[text])
}

pub(super) fn joined(pieces: &[&'static str]) -> Query {
    Query { text: pieces.join(" "), values: Vec::new() }
}

/// Evaluates `$body` with the sqlx query and the executor of the target's own database.
macro_rules! run {
    ($query:expr, $target:expr, |$bound:ident, $db:ident| $body:expr) => {
        match $target {
            Target::Pool(Pool::Sqlite(pool)) => run!(@with $query, pool, $bound, $db, $body),
            Target::Pool(Pool::Postgres(pool)) => run!(@with $query, pool, $bound, $db, $body),
            Target::Transaction(Transaction::Sqlite(open)) => run!(@with $query, &mut **open, $bound, $db, $body),
            Target::Transaction(Transaction::Postgres(open)) => run!(@with $query, &mut **open, $bound, $db, $body),
        }
    };
    (@with $query:expr, $executor:expr, $bound:ident, $db:ident, $body:expr) => {{
        let (mut $bound, $db) = (sqlx::query(AssertSqlSafe($query.text)), $executor);
        for value in $query.values {
            $bound = match value {
                Value::Text(text) => $bound.bind(text),
                Value::Number(number) => $bound.bind(number),
            };
        }
        $body
    }};
}

impl Query {
    /// Gives the next `$N` its value.
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Appends a clause in which `?` stands for `value`.
    pub fn clause(mut self, clause: &'static str, value: impl Into<Value>) -> Self {
        self.text += &format!(" {}", clause.replace('?', &format!("${}", self.values.len() + 1)));
        self.bind(value)
    }

    /// Returns the number of rows that it changed.
    pub async fn execute(self, db: impl Into<Target<'_>>) -> Result<u64> {
        run!(self, db.into(), |query, db| Ok(query.execute(db).await?.rows_affected()))
    }

    pub async fn fetch_all(self, db: impl Into<Target<'_>>) -> Result<Vec<AnyRow>> {
        run!(self, db.into(), |query, db| query.fetch_all(db).await?.iter().map(AnyRow::try_from).collect())
    }

    pub async fn fetch_optional(self, db: impl Into<Target<'_>>) -> Result<Option<AnyRow>> {
        Ok(self.fetch_all(db).await?.pop())
    }

    /// The first column of the only row.
    pub async fn fetch_value<T>(self, db: impl Into<Target<'_>>) -> Result<T>
    where
        T: for<'r> Decode<'r, Any> + Type<Any>,
    {
        self.fetch_optional(db).await?.ok_or(sqlx::Error::RowNotFound)?.try_get(0)
    }
}

impl Pool {
    pub async fn begin(&self) -> Result<Transaction> {
        match self {
            Self::Sqlite(pool) => pool.begin().await.map(Transaction::Sqlite),
            Self::Postgres(pool) => pool.begin().await.map(Transaction::Postgres),
        }
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(open) => open.commit().await,
            Self::Postgres(open) => open.commit().await,
        }
    }
}

impl<'a> From<&'a Pool> for Target<'a> {
    fn from(pool: &'a Pool) -> Self {
        Self::Pool(pool)
    }
}

impl<'a> From<&'a mut Transaction> for Target<'a> {
    fn from(open: &'a mut Transaction) -> Self {
        Self::Transaction(open)
    }
}

macro_rules! values {
    ($($kind:ty: |$value:ident| $converted:expr,)+) => {$(
        impl From<$kind> for Value {
            fn from($value: $kind) -> Self {
                $converted
            }
        }
    )+};
}

values! {
    &str: |text| Self::Text(Some(text.into())),
    &String: |text| Self::Text(Some(text.clone())),
    String: |text| Self::Text(Some(text)),
    Option<&str>: |text| Self::Text(text.map(str::to_owned)),
    Option<String>: |text| Self::Text(text),
    i64: |number| Self::Number(Some(number)),
    Option<i64>: |number| Self::Number(number),
}
