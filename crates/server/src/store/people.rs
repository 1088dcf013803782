//! People and their groups.

use askgate_common::names::{Approvers, Name, Principal};
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::Row;

use super::sql::{Target, Transaction, joined, query};
use super::{Change, Columns, Store, after, approvals, now, tokens};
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

/// What an admin saw of a person before changing them.
pub(crate) enum Expected {
    Anything,
    Nobody,
    Groups(Vec<Name>),
}

/// Which of the provider's groups a person is in.
#[derive(Clone, Copy)]
pub(super) enum Groups {
    Current,
    /// Also those that have lapsed, and that the next sign-in will probably bring back.
    LastKnown,
}

/// Keycloak writes a group as a path, and `/ops` is the group `ops`.
pub(crate) fn without_slash(group: &Name) -> Name {
    group.as_str().trim_start_matches('/').parse().unwrap_or_else(|_| group.clone())
}

impl Person {
    pub fn is_admin(&self) -> bool {
        self.groups.iter().any(|group| group.as_str() == ADMINS)
    }

    /// Whether that is this person, or one of their groups.
    pub fn is(&self, principal: &Principal) -> bool {
        match principal {
            Principal::Person(name) => *name == self.name,
            Principal::Group(name) => {
                self.groups.contains(name) || self.groups.contains(&without_slash(name))
            }
        }
    }

    /// Whether their approval is one that is needed for a request from the machine of this owner and person.
    pub fn satisfies(&self, needed: &Approvers, owner: &Principal, person: Option<&Name>) -> bool {
        let is_own = self.is(owner) || person == Some(&self.name);
        needed.any_of.iter().any(|approver| self.is(approver)) && !(needed.others_only && is_own)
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

    pub async fn add_admin(&self, name: &Name) -> Result<()> {
        self.add_person(name, &[ADMINS.parse().map_err(anyhow::Error::msg)?]).await.map(drop)
    }

    /// Whether this is an admin who is signed in nowhere.
    pub async fn is_locked_out(&self, name: &Name) -> Result<bool> {
        let devices = query("SELECT count(*) FROM tokens WHERE kind = 'device' AND owner = $1");
        let devices: i64 = devices.bind(name.as_str()).fetch_value(&self.pool).await?;
        Ok(devices == 0 && self.person(name).await?.is_some_and(|person| person.is_admin()))
    }

    /// Adds a person if need be, and gives them just these groups beside the provider's.
    pub(crate) async fn set_person(&self, name: &Name, groups: &[Name], expected: Expected) -> Result<()> {
        let mut db = self.pool.begin().await?;
        let is_new = add(&mut db, name).await?;
        hold(&mut db, name).await?;
        let left = leave(&mut db, "members", name).await?;
        match expected {
            Expected::Anything => {}
            Expected::Nobody => require!(is_new, CONFLICT, "that person is here already"),
            Expected::Groups(seen) => {
                require!(!is_new, CONFLICT, "somebody has just removed {name}");
                let is_as_seen =
                    seen.iter().all(|it| left.contains(it)) && left.iter().all(|it| seen.contains(it));
                require!(
                    is_as_seen,
                    CONFLICT,
                    "somebody has just changed the groups of {name}; look at them again"
                );
            }
        }
        join(&mut db, "members", name, groups).await?;
        approvals::review_all(&mut db).await?;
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
        let removed = removed.bind(person.name.as_str()).bind(subject).fetch_optional(&mut db).await?;
        require!(
            removed.is_none(),
            FORBIDDEN,
            "an admin has removed you from this server; ask to be added again"
        );

        let known =
            query("SELECT name FROM people WHERE subject = $1").bind(subject).fetch_optional(&mut db).await?;
        let name = known.as_ref().map_or_else(|| Ok(person.name.clone()), |row| row.parsed("name"))?;
        if known.is_none() {
            let former = query("SELECT name FROM people WHERE name = $1 AND former_subject = $2");
            let was_theirs =
                former.bind(name.as_str()).bind(subject).fetch_optional(&mut db).await?.is_some();
            let may_take = add(&mut db, &name).await? || *owns_name || was_theirs;
            let take = query("UPDATE people SET subject = $1 WHERE name = $2 AND subject IS NULL");
            let is_taken = take.bind(subject).bind(name.as_str()).execute(&mut db).await? > 0;
            require!(
                may_take && is_taken,
                CONFLICT,
                "somebody else here is called {name}; ask an admin for a sign-in link"
            );
        }
        leave(&mut db, "claimed_members", &name).await?;
        join(&mut db, "claimed_members", &name, &person.groups).await?;
        let until = query("UPDATE people SET claims_end_at = $1 WHERE name = $2");
        until.bind(after(lifetime)).bind(name.as_str()).execute(&mut db).await?;
        approvals::review_all(&mut db).await?;
        db.commit().await?;
        self.announce(Change::Anything);
        Ok(name)
    }

    /// Their sign-ins, links and machines' tokens end with them. What they decided stays on record.
    pub(crate) async fn remove_person(&self, name: &Name) -> Result<()> {
        let mut db = self.pool.begin().await?;
        hold(&mut db, name).await?;
        let mark = query(
            "INSERT INTO removed_people SELECT name, coalesce(subject, former_subject) FROM people WHERE name = $1",
        );
        mark.bind(name.as_str()).execute(&mut db).await?;
        tokens::revoke(&mut db, "(owner = $1 OR person = $1)", name.as_str()).await?;
        leave(&mut db, "members", name).await?;
        leave(&mut db, "claimed_members", name).await?;
        query("DELETE FROM people WHERE name = $1").bind(name.as_str()).execute(&mut db).await?;
        approvals::review_all(&mut db).await?;
        db.commit().await?;
        self.announce(Change::Anything);
        Ok(())
    }

    pub(crate) async fn people(&self) -> Result<Vec<PersonRecord>> {
        let pairs = async |sql| {
            let rows = query(sql).fetch_all(&self.pool).await?;
            rows.iter()
                .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
                .collect::<Result<Vec<(String, String)>>>()
        };
        let given = pairs("SELECT person, group_name FROM members ORDER BY 2").await?;
        let claimed =
            pairs("SELECT person, group_name FROM claimed_members WHERE has_lapsed = 0 ORDER BY 2").await?;
        let record = |name: String| {
            let of = |all: &[(String, String)]| {
                all.iter().filter(|pair| pair.0 == name).map(|pair| pair.1.clone()).collect()
            };
            PersonRecord { groups: of(&given), claimed_groups: of(&claimed), name }
        };
        let names = query("SELECT name FROM people ORDER BY name").fetch_all(&self.pool).await?;
        names.iter().map(|row| Ok(record(row.try_get(0)?))).collect()
    }

    pub(super) async fn person(&self, name: &Name) -> Result<Option<Person>> {
        Ok(load(&self.pool, Groups::Current, Some(name)).await?.pop())
    }
}

/// The person with this name, or everybody.
pub(super) async fn load(
    db: impl Into<Target<'_>>,
    groups: Groups,
    name: Option<&Name>,
) -> Result<Vec<Person>> {
    let view = match groups {
        Groups::Current => "principals",
        Groups::LastKnown => "last_known_principals",
    };
    let whose = if name.is_some() { "WHERE person = $1" } else { "WHERE $1 = ''" };
    let find = joined(&["SELECT DISTINCT person, principal FROM", view, whose, "ORDER BY 1, 2"]);
    let mut people = Vec::<Person>::new();
    for row in find.bind(name.map_or("", Name::as_str)).fetch_all(db).await? {
        let name = row.parsed("person")?;
        if people.last().is_none_or(|last| last.name != name) {
            people.push(Person { name, groups: Vec::new() });
        }
        if let (Some(person), Principal::Group(group)) = (people.last_mut(), row.parsed("principal")?) {
            person.groups.push(group);
        }
    }
    Ok(people)
}

/// Takes the lock of a person's row, so that no new token slips past their removal.
pub(super) async fn hold(db: &mut Transaction, name: &Name) -> Result<()> {
    let hold = query("UPDATE people SET created_at = created_at WHERE name = $1").bind(name.as_str());
    require!(hold.execute(db).await? > 0, NOT_FOUND, "nobody is called {name}; add them first");
    Ok(())
}

/// Says whether the person is new.
async fn add(db: &mut Transaction, name: &Name) -> Result<bool> {
    let insert = "INSERT INTO people (name, created_at, former_subject)
        VALUES ($1, $2, (SELECT subject FROM removed_people WHERE name = $1)) ON CONFLICT DO NOTHING";
    let is_new = query(insert).bind(name.as_str()).bind(now()).execute(&mut *db).await? > 0;
    query("DELETE FROM removed_people WHERE name = $1").bind(name.as_str()).execute(db).await?;
    Ok(is_new)
}

async fn join(db: &mut Transaction, table: &'static str, person: &Name, groups: &[Name]) -> Result<()> {
    for group in groups {
        let member =
            joined(&["INSERT INTO", table, "(person, group_name) VALUES ($1, $2) ON CONFLICT DO NOTHING"]);
        member.bind(person.as_str()).bind(group.as_str()).execute(&mut *db).await?;
    }
    Ok(())
}

/// Returns the groups that the person was in.
async fn leave(db: &mut Transaction, table: &'static str, person: &Name) -> Result<Vec<Name>> {
    let left =
        joined(&["DELETE FROM", table, "WHERE person = $1 RETURNING group_name"]).bind(person.as_str());
    left.fetch_all(db).await?.iter().map(|row| row.parsed("group_name")).collect()
}
