//! People and their groups.

use askgate_common::names::{Approvers, Name, Principal};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::{AnyConnection, query, query_as, query_scalar};

use super::{Change, Columns, Store, after, joined, now, tokens};
use crate::error::{Result, require};

/// The group whose members see every request, and manage people and tokens.
pub(crate) const ADMINS: &str = "admin";

#[derive(Clone, Debug)]
pub(crate) struct Person {
    pub name: Name,
    pub groups: Vec<Name>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Person")]
pub(crate) struct PersonRecord {
    name: String,
    /// Those that an admin gave.
    groups: Vec<String>,
    /// Those that the OpenID provider named at the latest sign-in.
    claimed_groups: Vec<String>,
}

/// Whom an OpenID provider vouches for.
pub(crate) struct Identity {
    /// With its issuer.
    pub subject: String,
    pub person: Person,
    /// The name is an address that the provider has verified, and not one that its user could choose.
    pub owns_name: bool,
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

    /// Whether their approval is one that is needed for a request of this owner's.
    pub fn satisfies(&self, needed: &Approvers, owner: &Principal) -> bool {
        needed.any_of.iter().any(|approver| self.is(approver)) && !(needed.others_only && self.is(owner))
    }
}

impl Store {
    /// Adds a person, or puts one in more groups. Says whether they are new.
    pub async fn add_person(&self, name: &Name, groups: &[Name]) -> Result<bool> {
        let mut db = self.pool.begin().await?;
        let is_new = add(&mut db, name).await?;
        join(&mut db, "members", name, groups).await?;
        db.commit().await?;
        Ok(is_new)
    }

    /// Makes this person the admin of a server that has nobody yet, and says whether it did.
    pub async fn add_first_person(&self, name: &Name) -> Result<bool> {
        let people: i64 = query_scalar("SELECT count(*) FROM people").fetch_one(&self.pool).await?;
        Ok(people == 0 && self.add_person(name, &[ADMINS.parse().map_err(anyhow::Error::msg)?]).await?)
    }

    /// Whether this is an admin who is signed in nowhere.
    pub async fn is_locked_out(&self, name: &Name) -> Result<bool> {
        let devices = query_scalar("SELECT count(*) FROM tokens WHERE kind = 'device' AND owner = $1");
        let devices: i64 = devices.bind(name.as_str()).fetch_one(&self.pool).await?;
        Ok(devices == 0 && self.person(name).await?.is_some_and(|person| person.is_admin()))
    }

    /// Adds a person if need be, and gives them just these groups beside the provider's.
    pub(crate) async fn set_person(&self, name: &Name, groups: &[Name]) -> Result<()> {
        let mut db = self.pool.begin().await?;
        add(&mut db, name).await?;
        leave(&mut db, "members", name).await?;
        join(&mut db, "members", name, groups).await?;
        db.commit().await?;
        self.announce(Change::Anything);
        Ok(())
    }

    /// Finds or adds whom the provider vouches for, and gives their name here. That stays what it first was.
    pub(crate) async fn admit(
        &self,
        Identity { subject, person, owns_name }: &Identity,
        lifetime: SignedDuration,
    ) -> Result<Name> {
        let mut db = self.pool.begin().await?;
        let removed = query("SELECT name FROM removed_people WHERE name = $1 OR subject = $2");
        let removed = removed.bind(person.name.as_str()).bind(subject).fetch_optional(&mut *db).await?;
        require!(
            removed.is_none(),
            FORBIDDEN,
            "an admin has removed you from this server; ask to be added again"
        );

        let known = query("SELECT name FROM people WHERE subject = $1")
            .bind(subject)
            .fetch_optional(&mut *db)
            .await?;
        let name = known.as_ref().map_or_else(|| Ok(person.name.clone()), |row| row.parsed("name"))?;
        if known.is_none() {
            let may_take = add(&mut db, &name).await? || *owns_name;
            let take = query("UPDATE people SET subject = $1 WHERE name = $2 AND subject IS NULL");
            let is_taken =
                take.bind(subject).bind(name.as_str()).execute(&mut *db).await?.rows_affected() > 0;
            require!(may_take && is_taken, CONFLICT, "somebody else here is called {name}; ask an admin");
        }
        leave(&mut db, "claimed_members", &name).await?;
        join(&mut db, "claimed_members", &name, &person.groups).await?;
        let until = query("UPDATE people SET claims_end_at = $1 WHERE name = $2");
        until.bind(after(lifetime)).bind(name.as_str()).execute(&mut *db).await?;
        db.commit().await?;
        Ok(name)
    }

    /// Their sign-ins, links and machines' tokens end with them. What they decided stays on record.
    pub(crate) async fn remove_person(&self, name: &Name) -> Result<()> {
        let mut db = self.pool.begin().await?;
        hold(&mut db, name).await?;
        let mark = query("INSERT INTO removed_people SELECT name, subject FROM people WHERE name = $1");
        mark.bind(name.as_str()).execute(&mut *db).await?;
        tokens::revoke(&mut db, "owner", name.as_str()).await?;
        leave(&mut db, "members", name).await?;
        leave(&mut db, "claimed_members", name).await?;
        query("DELETE FROM people WHERE name = $1").bind(name.as_str()).execute(&mut *db).await?;
        db.commit().await?;
        self.announce(Change::Anything);
        Ok(())
    }

    pub(crate) async fn people(&self) -> Result<Vec<PersonRecord>> {
        let pairs =
            async |sql: &'static str| query_as::<_, (String, String)>(sql).fetch_all(&self.pool).await;
        let given = pairs("SELECT person, group_name FROM members ORDER BY 2").await?;
        let claimed = pairs("SELECT person, group_name FROM claimed_members ORDER BY 2").await?;
        let record = |name: String| {
            let of = |all: &[(String, String)]| {
                all.iter().filter(|pair| pair.0 == name).map(|pair| pair.1.clone()).collect()
            };
            PersonRecord { groups: of(&given), claimed_groups: of(&claimed), name }
        };
        let names: Vec<String> =
            query_scalar("SELECT name FROM people ORDER BY name").fetch_all(&self.pool).await?;
        Ok(names.into_iter().map(record).collect())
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

/// Takes the lock of a person's row, so that no new token slips past their removal.
pub(super) async fn hold(db: &mut AnyConnection, name: &Name) -> Result<()> {
    let hold = query("UPDATE people SET created_at = created_at WHERE name = $1").bind(name.as_str());
    require!(
        hold.execute(db).await?.rows_affected() > 0,
        NOT_FOUND,
        "nobody is called {name}; add them first"
    );
    Ok(())
}

/// Says whether the person is new.
async fn add(db: &mut AnyConnection, name: &Name) -> Result<bool> {
    let added = query("INSERT INTO people (name, created_at) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    let is_new = added.bind(name.as_str()).bind(now()).execute(&mut *db).await?.rows_affected() > 0;
    query("DELETE FROM removed_people WHERE name = $1").bind(name.as_str()).execute(db).await?;
    Ok(is_new)
}

async fn join(db: &mut AnyConnection, table: &'static str, person: &Name, groups: &[Name]) -> Result<()> {
    for group in groups {
        let member = query(joined(&["INSERT INTO", table, "VALUES ($1, $2) ON CONFLICT DO NOTHING"]));
        member.bind(person.as_str()).bind(group.as_str()).execute(&mut *db).await?;
    }
    Ok(())
}

async fn leave(db: &mut AnyConnection, table: &'static str, person: &Name) -> Result<()> {
    query(joined(&["DELETE FROM", table, "WHERE person = $1"])).bind(person.as_str()).execute(db).await?;
    Ok(())
}
