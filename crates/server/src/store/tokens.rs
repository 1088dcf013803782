//! Tokens: machines', sign-ins, and the links that turn into sign-ins.

use askgate_common::address::Address;
use askgate_common::names::{Name, Principal};
use askgate_common::text::visible;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row, query};

use super::{Change, Columns, Person, Store, after, joined, now};
use crate::error::{Result, refusal, require};
use crate::keys::Secret;
use crate::protocol::{Request, TokenKind};
use crate::push::Subscription;

const LINK_LIFETIME: SignedDuration = SignedDuration::from_hours(24);
/// A sign-in that is not used for this long ends.
const LONGEST_IDLE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A token's last use is kept no more exactly, so that most requests write nothing.
const USE_PRECISION: SignedDuration = SignedDuration::from_mins(1);
const LONGEST_NAME: usize = 100;
/// SQL for a token that holds at `$1`.
const IS_LIVE: &str = "(expires_at IS NULL OR expires_at > $1) AND (ends_at IS NULL OR ends_at > $1)";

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
}

/// A token without its secret.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Token")]
pub(crate) struct TokenRecord {
    pub id: String,
    pub kind: TokenKind,
    pub name: String,
    pub owner: Principal,
    #[schemars(with = "String", extend("format" = "date-time"))]
    created_at: Timestamp,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    used_at: Option<Timestamp>,
    /// When it ends, however much it is used.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub ends_at: Option<Timestamp>,
    /// Whether it gets notifications.
    has_push: bool,
}

impl Store {
    pub async fn add_machine(&self, name: &str, owner: &Principal) -> Result<Secret> {
        self.add_token(TokenKind::Machine, name, owner, None).await
    }

    pub async fn add_personal_token(&self, name: &str, person: &Name) -> Result<Secret> {
        self.add_token(TokenKind::Personal, name, &Principal::Person(person.clone()), None).await
    }

    pub(crate) async fn add_device(
        &self,
        name: &str,
        person: &Name,
        lifetime: SignedDuration,
    ) -> Result<Secret> {
        let ends_at = Timestamp::now().checked_add(lifetime)?;
        self.add_token(TokenKind::Device, name, &Principal::Person(person.clone()), Some(ends_at)).await
    }

    /// A link that signs this person in once, at the server with this address, and until `ends_at` at most.
    pub async fn add_link(
        &self,
        person: &Name,
        server: &Address,
        ends_at: Option<Timestamp>,
    ) -> Result<String> {
        let secret = self
            .add_token(TokenKind::Link, "Unused link", &Principal::Person(person.clone()), ends_at)
            .await?;
        // A browser sends no fragment, so the secret is in no log, and a preview of the link cannot spend it.
        Ok(format!("{server}/#/sign-in/{}", secret.expose()))
    }

    async fn add_token(
        &self,
        kind: TokenKind,
        name: &str,
        owner: &Principal,
        ends_at: Option<Timestamp>,
    ) -> Result<Secret> {
        let (secret, mut db) = (Secret::generate()?, self.pool.begin().await?);
        if let Principal::Person(person) = owner {
            super::people::hold(&mut db, person).await?;
        }
        query("INSERT INTO tokens (id, hash, kind, name, owner, created_at, expires_at, ends_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
            .bind(format!("tok_{}", ulid::Ulid::generate()))
            .bind(secret.hash())
            .bind(kind.as_str())
            .bind(checked(name)?)
            .bind(owner.to_string())
            .bind(now())
            .bind((kind == TokenKind::Link).then(|| after(LINK_LIFETIME)))
            .bind(ends_at.map(Timestamp::as_millisecond))
            .execute(&mut *db)
            .await?;
        db.commit().await?;
        Ok(secret)
    }

    /// Spends a link. One statement turns it into the sign-in, so it works once.
    pub(crate) async fn sign_in(&self, link: &Secret, device: &str) -> Result<Secret> {
        let secret = Secret::generate()?;
        let spend = "UPDATE tokens SET kind = 'device', hash = $2, name = $3, used_at = $1, expires_at = $4
            WHERE hash = $5 AND kind = 'link' AND";
        let spent = query(joined(&[spend, IS_LIVE]))
            .bind(now())
            .bind(secret.hash())
            .bind(checked(device)?)
            .bind(after(LONGEST_IDLE))
            .bind(link.hash())
            .execute(&self.pool)
            .await?;
        require!(
            spent.rows_affected() > 0,
            UNAUTHORIZED,
            "this link was used already, or has expired; ask for a new one"
        );
        Ok(secret)
    }

    pub(crate) async fn caller(&self, secret: Secret) -> Result<Caller> {
        let unknown = || refusal!(UNAUTHORIZED, "this token is unknown, or has been revoked; get a new one");
        let find = query(joined(&["SELECT * FROM tokens WHERE hash = $2 AND", IS_LIVE]));
        let row = find.bind(now()).bind(secret.hash()).fetch_optional(&self.pool).await?;
        let token = record(&row.ok_or_else(unknown)?)?;
        let role = match (token.kind, &token.owner) {
            (TokenKind::Machine, owner) => Role::Machine(Machine {
                token_id: token.id.clone(),
                name: token.name.clone(),
                owner: owner.clone(),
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
    pub(crate) async fn tokens(&self, person: &Person) -> Result<Vec<TokenRecord>> {
        let all = query(joined(&["SELECT * FROM tokens WHERE", IS_LIVE, "ORDER BY id"])).bind(now());
        let mut tokens: Vec<_> =
            all.fetch_all(&self.pool).await?.iter().map(record).collect::<Result<_>>()?;
        tokens.retain(|token| person.is_admin() || person.is(&token.owner));
        Ok(tokens)
    }

    pub(crate) async fn revoke(&self, id: &str) -> Result<()> {
        let mut db = self.pool.begin().await?;
        revoke(&mut db, "id", id).await?;
        db.commit().await?;
        self.announce(Change::Anything);
        Ok(())
    }

    pub(crate) async fn set_push(&self, token_id: &str, subscription: Option<&Subscription>) -> Result<()> {
        let json = subscription.map(serde_json::to_string).transpose()?;
        query("UPDATE tokens SET push = $1 WHERE id = $2")
            .bind(json)
            .bind(token_id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The devices of those who could approve a request, each with its token's id.
    pub(crate) async fn subscribers(&self, request: &Request) -> Result<Vec<(String, Subscription)>> {
        let find = "SELECT id, owner, push FROM tokens WHERE push IS NOT NULL
            AND owner IN (SELECT person FROM principals JOIN audience USING (principal) WHERE request_id = $2) AND";
        let mut devices = Vec::new();
        for row in query(joined(&[find, IS_LIVE])).bind(now()).bind(&request.id).fetch_all(&self.pool).await?
        {
            if self.person(&row.parsed("owner")?).await?.is_some_and(|person| request.waits_on(&person)) {
                devices.push((row.try_get("id")?, row.json("push")?));
            }
        }
        Ok(devices)
    }
}

/// Deletes the tokens that have this value in that column. Their requests end too, since no decision could reach them.
pub(super) async fn revoke(db: &mut AnyConnection, column: &'static str, value: &str) -> Result<()> {
    let end = "UPDATE requests SET status = 'expired', ended_at = $2
        WHERE status = 'pending' AND token_id IN (SELECT id FROM tokens WHERE";
    query(joined(&[end, column, "= $1)"])).bind(value).bind(now()).execute(&mut *db).await?;
    query(joined(&["DELETE FROM tokens WHERE", column, "= $1"])).bind(value).execute(db).await?;
    Ok(())
}

fn checked(name: &str) -> Result<String> {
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
        created_at: row.time("created_at")?.unwrap_or_default(),
        used_at: row.time("used_at")?,
        ends_at: row.time("ends_at")?,
        has_push: row.text("push")?.is_some(),
    })
}
