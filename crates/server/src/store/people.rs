//! People and their groups.

use askgate_common::names::{Name, Principal};
use sqlx::{AnyConnection, query, query_scalar};

use super::{Columns, Store, now};
use crate::error::Result;

/// The group whose members see every request, and manage people and tokens.
const ADMINS: &str = "admin";

#[derive(Clone, Debug)]
pub(crate) struct Person {
    pub name: Name,
    pub groups: Vec<Name>,
}

impl Person {
    pub fn is_admin(&self) -> bool {
        self.groups.iter().any(|group| group.as_str() == ADMINS)
    }

    /// Whether that is this person, or one of their groups.
    pub fn is(&self, principal: &Principal) -> bool {
        match principal {
            Principal::Person(name) => *name == self.name,
            Principal::Group(name) => self.groups.contains(name),
        }
    }
}

impl Store {
    /// Adds a person, or puts one in more groups. Says whether they are new.
    pub async fn add_person(&self, name: &Name, groups: &[Name]) -> Result<bool> {
        let mut db = self.pool.begin().await?;
        let added = query("INSERT INTO people (name, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        let is_new = added.bind(name.as_str()).bind(now()).execute(&mut *db).await?.rows_affected() > 0;
        for group in groups {
            join(&mut db, name, group.as_str()).await?;
        }
        db.commit().await?;
        Ok(is_new)
    }

    /// Makes this person the admin of a server that has nobody yet, and says whether it did.
    pub async fn add_first_person(&self, name: &Name) -> Result<bool> {
        let mut db = self.pool.begin().await?;
        let first =
            "INSERT INTO people (name, created_at) SELECT $1, $2 WHERE NOT EXISTS (SELECT 1 FROM people)";
        let is_first =
            query(first).bind(name.as_str()).bind(now()).execute(&mut *db).await?.rows_affected() > 0;
        if is_first {
            join(&mut db, name, ADMINS).await?;
        }
        db.commit().await?;
        Ok(is_first)
    }

    /// Whether this is an admin who is signed in nowhere.
    pub async fn is_locked_out(&self, name: &Name) -> Result<bool> {
        let devices = query_scalar("SELECT count(*) FROM tokens WHERE kind = 'device' AND owner = $1");
        let devices: i64 = devices.bind(name.as_str()).fetch_one(&self.pool).await?;
        Ok(devices == 0 && self.person(name).await?.is_some_and(|person| person.is_admin()))
    }

    pub(super) async fn person(&self, name: &Name) -> Result<Option<Person>> {
        let principals = query("SELECT DISTINCT principal FROM principals WHERE person = $1 ORDER BY 1");
        let rows = principals.bind(name.as_str()).fetch_all(&self.pool).await?;
        let mut groups = Vec::new();
        for row in &rows {
            if let Principal::Group(group) = row.parsed("principal")? {
                groups.push(group);
            }
        }
        Ok((!rows.is_empty()).then(|| Person { name: name.clone(), groups }))
    }
}

async fn join(db: &mut AnyConnection, person: &Name, group: &str) -> Result<()> {
    let member = query("INSERT INTO members (person, group_name) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    member.bind(person.as_str()).bind(group).execute(db).await?;
    Ok(())
}
