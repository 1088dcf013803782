//! Tokens of every kind: making, checking, listing and revoking them.

use askgate_common::names::{Name, Principal};
use askgate_common::text::visible;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::sql::{Transaction, joined, query};
use super::{Change, Columns, Person, Store, after, now, people};
use crate::error::{Result, refusal, require};
use crate::keys::Secret;
use crate::protocol::{Outcome, Run, Status, TokenKind};

const LINK_LIFETIME: SignedDuration = SignedDuration::from_hours(24);
/// A sign-in that is not used for this long ends.
pub(super) const LONGEST_IDLE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A token's last use is kept no more exactly, so that most requests write nothing.
const USE_PRECISION: SignedDuration = SignedDuration::from_mins(1);
const LONGEST_NAME: usize = 100;
/// SQL for a token that holds at `$1`.
pub(super) const IS_LIVE: &str =
    "(expires_at IS NULL OR expires_at > $1) AND (ends_at IS NULL OR ends_at > $1)";

/// Whoever presented a token.
#[derive(Clone)]
pub(crate) struct Caller {
    pub secret: Secret,
    pub token: TokenRecord,
    pub role: Role,
}

#[derive(Clone)]
pub(crate) enum Role {
    Machine(Machine),
    Person(Person),
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub token_id: String,
    pub name: String,
    pub owner: Principal,
    pub person: Option<Name>,
}

/// A token that is about to be made.
pub(super) struct NewToken<'a> {
    pub kind: TokenKind,
    pub name: &'a str,
    pub owner: Principal,
    pub person: Option<&'a Name>,
    pub ends_at: Option<Timestamp>,
    /// The id of the token with which it ends.
    pub made_by: Option<&'a str>,
}

/// A token without its secret.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Token")]
pub(crate) struct TokenRecord {
    pub id: String,
    pub kind: TokenKind,
    pub name: String,
    pub owner: Principal,
    /// For a machine, whose agents run on it.
    person: Option<Name>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    created_at: Timestamp,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    used_at: Option<Timestamp>,
    /// When it ends, however much it is used.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub ends_at: Option<Timestamp>,
    /// Whether it gets notifications.
    has_push: bool,
    /// Why the latest notification did not reach it.
    push_problem: Option<String>,
}

impl<'a> NewToken<'a> {
    pub fn of(person: &Name, kind: TokenKind, name: &'a str) -> Self {
        Self {
            kind,
            name,
            owner: Principal::Person(person.clone()),
            person: None,
            ends_at: None,
            made_by: None,
        }
    }
}

impl Store {
    /// The machine's requests go to `owner`. Its token ends when `person`, whose agents run on it, is removed.
    pub async fn add_machine(&self, name: &str, owner: &Principal, person: &Name) -> Result<Secret> {
        let token = NewToken::of(person, TokenKind::Machine, name);
        self.add_token(NewToken { owner: owner.clone(), person: Some(person), ..token }).await
    }

    pub async fn add_personal_token(&self, name: &str, person: &Name) -> Result<Secret> {
        self.add_token(NewToken::of(person, TokenKind::Personal, name)).await
    }

    pub(super) async fn add_token(&self, token: NewToken<'_>) -> Result<Secret> {
        let (secret, mut db) = (Secret::generate()?, self.pool.begin().await?);
        if let Principal::Person(owner) = &token.owner {
            people::hold(&mut db, owner).await?;
        }
        if let Some(person) = token.person {
            people::hold(&mut db, person).await?;
        }
        let lifetime = match token.kind {
            TokenKind::Link => Some(LINK_LIFETIME),
            TokenKind::Device => Some(LONGEST_IDLE),
            TokenKind::Machine | TokenKind::Personal => None,
        };
        let insert = "INSERT INTO tokens (id, hash, kind, name, owner, person, made_by, created_at, expires_at, ends_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        query(insert)
            .bind(new_id())
            .bind(secret.hash())
            .bind(token.kind.as_str())
            .bind(checked(token.name)?)
            .bind(token.owner.to_string())
            .bind(token.person.map(Name::as_str))
            .bind(token.made_by)
            .bind(now())
            .bind(lifetime.map(after))
            .bind(token.ends_at.map(Timestamp::as_millisecond))
            .execute(&mut db)
            .await?;
        db.commit().await?;
        self.announce(Change::Lists);
        Ok(secret)
    }

    pub(crate) async fn caller(&self, secret: Secret) -> Result<Caller> {
        let unknown = || refusal!(UNAUTHORIZED, "this token is unknown, or has been revoked; get a new one");
        let find = joined(&["SELECT * FROM tokens WHERE hash = $2 AND", IS_LIVE]);
        let row = find.bind(now()).bind(secret.hash()).fetch_optional(&self.pool).await?;
        let token = record(&row.ok_or_else(unknown)?)?;
        let role = match (token.kind, &token.owner) {
            (TokenKind::Machine, owner) => Role::Machine(Machine {
                token_id: token.id.clone(),
                name: token.name.clone(),
                owner: owner.clone(),
                person: token.person.clone(),
            }),
            (TokenKind::Device | TokenKind::Personal, Principal::Person(name)) => {
                Role::Person(self.person(name).await?.ok_or_else(unknown)?)
            }
            (TokenKind::Link, _) | (_, Principal::Group(_)) => return Err(unknown()),
        };
        if token.used_at.is_none_or(|used| Timestamp::now().duration_since(used) > USE_PRECISION) {
            query("UPDATE tokens SET used_at = $1, expires_at = CASE WHEN kind = 'device' THEN $2 END WHERE id = $3")
                .bind(now())
                .bind(after(LONGEST_IDLE))
                .bind(&token.id)
                .execute(&self.pool)
                .await?;
        }
        Ok(Caller { secret, token, role })
    }

    /// The tokens that a person may see and revoke: their own and their groups', or for an admin all.
    /// A sign-in that has ended is among them while its device gets notifications.
    pub(crate) async fn tokens(&self, person: &Person) -> Result<Vec<TokenRecord>> {
        let all =
            joined(&["SELECT * FROM tokens WHERE", IS_LIVE, "OR push IS NOT NULL ORDER BY id"]).bind(now());
        let mut tokens: Vec<_> =
            all.fetch_all(&self.pool).await?.iter().map(record).collect::<Result<_>>()?;
        tokens.retain(|token| {
            person.is_admin() || person.is(&token.owner) || token.person.as_ref() == Some(&person.name)
        });
        Ok(tokens)
    }

    pub(crate) async fn revoke(&self, id: &str) -> Result<()> {
        let mut db = self.pool.begin().await?;
        revoke(&mut db, "id = $1", id).await?;
        db.commit().await?;
        self.announce(Change::Anything);
        Ok(())
    }
}

/// Deletes the tokens that meet the condition on `$1`, and the unused links that they made.
///
/// Their requests end too, since no decision could reach them. The machine may still answer those itself.
pub(super) async fn revoke(db: &mut Transaction, condition: &'static str, value: &str) -> Result<()> {
    let outcome = Outcome {
        status: Status::Expired,
        actor: None,
        run: Run::Unknown,
        reason_code: Some("machine_revoked".into()),
        is_parked: false,
    };
    let end = "UPDATE requests SET status = 'expired', ended_at = $2, outcome = $3, parked_until = NULL
        WHERE (status = 'pending' OR parked_until IS NOT NULL) AND token_id IN (SELECT id FROM tokens WHERE";
    let end = joined(&[end, condition, ")"]).bind(value).bind(now()).bind(serde_json::to_string(&outcome)?);
    end.execute(&mut *db).await?;
    joined(&["DELETE FROM tokens WHERE", condition]).bind(value).execute(db).await?;
    Ok(())
}

pub(super) fn new_id() -> String {
    format!("tok_{}", ulid::Ulid::generate())
}

pub(super) fn checked(name: &str) -> Result<String> {
    let length = name.trim().chars().count();
    require!(
        (1..=LONGEST_NAME).contains(&length),
        BAD_REQUEST,
        "give it a name of 1 to {LONGEST_NAME} characters"
    );
    Ok(visible(name.trim()).into_owned())
}

fn record(row: &AnyRow) -> Result<TokenRecord> {
    Ok(TokenRecord {
        id: row.try_get("id")?,
        kind: row.parsed("kind")?,
        name: row.try_get("name")?,
        owner: row.parsed("owner")?,
        person: row.name("person")?,
        created_at: row.time("created_at")?.unwrap_or_default(),
        used_at: row.time("used_at")?,
        ends_at: row.time("ends_at")?,
        has_push: row.text("push")?.is_some(),
        push_problem: row.text("push_problem")?,
    })
}
