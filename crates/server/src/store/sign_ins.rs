//! People's devices: the links that sign them in, and their notifications.

use askgate_common::address::Address;
use askgate_common::names::Name;
use jiff::{SignedDuration, Timestamp};
use sqlx::Row;

use super::people::{self, Groups};
use super::sql::{joined, query};
use super::tokens::{IS_LIVE, LONGEST_IDLE, NewToken, checked, new_id};
use super::{Change, Columns, Person, Store, TokenRecord, after, now};
use crate::error::{Error, Result, refusal};
use crate::keys::Secret;
use crate::protocol::{Request, TokenKind};
use crate::push::Subscription;

const LINK_NAME: &str = "Unused link";

/// A device that gets a notification of a request.
pub(crate) struct Subscriber {
    pub token_id: String,
    pub subscription: Subscription,
    /// If not, its person must ask the provider again before they may see the call.
    pub is_signed_in: bool,
}

impl Store {
    pub(crate) async fn add_device(
        &self,
        name: &str,
        person: &Name,
        lifetime: SignedDuration,
    ) -> Result<Secret> {
        let ends_at = Some(Timestamp::now().checked_add(lifetime)?);
        self.add_token(NewToken { ends_at, ..NewToken::of(person, TokenKind::Device, name) }).await
    }

    /// A link that signs this person in once, at the server with this address.
    pub async fn add_link(&self, person: &Name, server: &Address) -> Result<String> {
        self.link(NewToken::of(person, TokenKind::Link, LINK_NAME), server).await
    }

    /// A link that stops working if its maker is revoked. The sign-in that it gives lasts until `ends_at` at most.
    pub(crate) async fn add_link_by(
        &self,
        maker: &TokenRecord,
        person: &Name,
        server: &Address,
        ends_at: Option<Timestamp>,
    ) -> Result<String> {
        let token = NewToken::of(person, TokenKind::Link, LINK_NAME);
        self.link(NewToken { ends_at, made_by: Some(&maker.id), ..token }, server).await
    }

    async fn link(&self, token: NewToken<'_>, server: &Address) -> Result<String> {
        // A browser sends no fragment, so the secret is in no log, and a preview of the link cannot spend it.
        Ok(format!("{server}/#/sign-in/{}", self.add_token(token).await?.expose()))
    }

    /// Whom a link would sign in.
    pub(crate) async fn link_owner(&self, link: &Secret) -> Result<Name> {
        let find = joined(&["SELECT owner FROM tokens WHERE hash = $2 AND kind = 'link' AND", IS_LIVE]);
        find.bind(now())
            .bind(link.hash())
            .fetch_optional(&self.pool)
            .await?
            .ok_or_else(spent)?
            .parsed("owner")
    }

    /// Spends a link. One statement turns it into the sign-in, so it works once.
    pub(crate) async fn sign_in(&self, link: &Secret, device: &str) -> Result<Secret> {
        let secret = Secret::generate()?;
        // With a new id, so that revoking the link from an older list cannot end the sign-in.
        let spend =
            "UPDATE tokens SET id = $6, kind = 'device', hash = $2, name = $3, used_at = $1, expires_at = $4,
            made_by = NULL WHERE hash = $5 AND kind = 'link' AND";
        let changed = joined(&[spend, IS_LIVE])
            .bind(now())
            .bind(secret.hash())
            .bind(checked(device)?)
            .bind(after(LONGEST_IDLE))
            .bind(link.hash())
            .bind(new_id())
            .execute(&self.pool)
            .await?;
        self.announce(Change::Lists);
        if changed > 0 { Ok(secret) } else { Err(spent()) }
    }

    /// Ends a browser's earlier sign-in. If both are one person's, the new one gets its notifications and links.
    pub(crate) async fn replace_sign_in(&self, old: &Secret, new: &Secret) -> Result<()> {
        const OLD: &str = "FROM tokens a, tokens b
            WHERE a.hash = $1 AND a.kind = 'device' AND b.hash = $2 AND a.owner = b.owner)";
        let mut db = self.pool.begin().await?;
        for statement in [
            joined(&["UPDATE tokens SET push = (SELECT a.push", OLD, "WHERE hash = $2"]),
            joined(&["UPDATE tokens SET made_by = (SELECT b.id", OLD, "WHERE made_by = (SELECT a.id", OLD]),
            query("DELETE FROM tokens WHERE hash = $1 AND hash <> $2 AND kind = 'device'"),
        ] {
            statement.bind(old.hash()).bind(new.hash()).execute(&mut db).await?;
        }
        db.commit().await?;
        self.announce(Change::Anything);
        Ok(())
    }

    pub(crate) async fn set_push(&self, token_id: &str, subscription: Option<&Subscription>) -> Result<()> {
        let json = subscription.map(serde_json::to_string).transpose()?;
        let set = query("UPDATE tokens SET push = $1, push_problem = NULL WHERE id = $2");
        set.bind(json).bind(token_id).execute(&self.pool).await?;
        self.announce(Change::Lists);
        Ok(())
    }

    pub(crate) async fn set_push_problem(&self, token_id: &str, problem: Option<String>) -> Result<()> {
        let set = "UPDATE tokens SET push_problem = $1
            WHERE id = $2 AND coalesce(push_problem, '') <> coalesce($1, '')";
        if query(set).bind(problem).bind(token_id).execute(&self.pool).await? > 0 {
            self.announce(Change::Lists);
        }
        Ok(())
    }

    /// The devices of those who could approve a request, now or after signing in again.
    pub(crate) async fn subscribers(&self, request: &Request) -> Result<Vec<Subscriber>> {
        let find = "SELECT id, owner, push, ends_at FROM tokens
            WHERE push IS NOT NULL AND (expires_at IS NULL OR expires_at > $1) AND owner IN
            (SELECT person FROM last_known_principals JOIN audience USING (principal) WHERE request_id = $2)";
        let may_approve = |person: Option<Person>| person.is_some_and(|person| request.waits_on(&person));
        let mut subscribers = Vec::new();
        for row in query(find).bind(now()).bind(&request.id).fetch_all(&self.pool).await? {
            let name = row.parsed("owner")?;
            if may_approve(people::load(&self.pool, Groups::LastKnown, Some(&name)).await?.pop()) {
                let has_ended = row.time("ends_at")?.is_some_and(|end| end <= Timestamp::now());
                let is_signed_in = !has_ended && may_approve(self.person(&name).await?);
                subscribers.push(Subscriber {
                    token_id: row.try_get("id")?,
                    subscription: row.json("push")?,
                    is_signed_in,
                });
            }
        }
        Ok(subscribers)
    }
}

fn spent() -> Error {
    refusal!(UNAUTHORIZED, "this link was used already, has expired or was revoked; ask for a new one")
}
