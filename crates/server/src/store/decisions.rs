//! People's answers.

use askgate_common::text::visible;
use askgate_common::text_enum;
use schemars::JsonSchema;
use serde::Deserialize;
use sqlx::query;

use super::{Change, Person, Role, Store, now};
use crate::error::{Result, require};
use crate::protocol::{Choice, Request, Status, WEB_ACTOR};

const LONGEST_MESSAGE: usize = 2000;

text_enum! {
    /// How far an approval reaches.
    #[derive(Default)]
    pub(crate) enum Reach {
        #[default]
        Once = "once",
        /// Also all that the request's `offer` says, for the rest of its session.
        Session = "session",
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Answer {
    decision: Choice,
    /// The digest of the request as the person saw it.
    digest: String,
    #[serde(default, rename = "for")]
    reach: Reach,
    /// Advice that the model reads with a denial, in at most 2,000 characters.
    message: Option<String>,
}

impl From<Choice> for Status {
    fn from(choice: Choice) -> Self {
        match choice {
            Choice::Allow => Self::Approved,
            Choice::Deny => Self::Denied,
        }
    }
}

impl Answer {
    fn check(&self, request: &Request) -> Result<()> {
        require!(request.status == Status::Pending, CONFLICT, "this request is already {}", request.status);
        require!(
            self.digest == request.digest,
            CONFLICT,
            "that is not this request's digest; look at it again"
        );
        require!(
            self.message.as_ref().is_none_or(|message| message.chars().count() <= LONGEST_MESSAGE),
            BAD_REQUEST,
            "a message has at most {LONGEST_MESSAGE} characters; shorten it"
        );
        require!(
            self.reach == Reach::Once || self.decision == Choice::Allow && !request.offer.is_empty(),
            BAD_REQUEST,
            "this answer cannot hold for the session; give it once"
        );
        match self.decision {
            // Anyone who sees a request may deny it.
            Choice::Deny => {}
            Choice::Allow => {
                require!(request.may_approve, FORBIDDEN, "only {} may approve this request", request.owner);
                let is_whole = request.detail.as_ref().is_some_and(|detail| detail.input.is_some());
                require!(
                    is_whole,
                    FORBIDDEN,
                    "this call is too large to show here; approve it on its machine"
                );
            }
        }
        Ok(())
    }
}

impl Store {
    pub(crate) async fn decide(&self, person: &Person, id: &str, answer: &Answer) -> Result<()> {
        answer.check(&self.request(&Role::Person(person.clone()), id).await?)?;
        let mut db = self.pool.begin().await?;
        // It changes nothing, and takes the row's lock. So of two answers at once, the second finds the first.
        let hold = query(
            "UPDATE requests SET status = status WHERE id = $1 AND status = 'pending' AND expires_at > $2",
        );
        let is_held = hold.bind(id).bind(now()).execute(&mut *db).await?.rows_affected() > 0;
        require!(is_held, CONFLICT, "this request has just ended");

        let actor = format!("{WEB_ACTOR}{}", person.name);
        query("INSERT INTO decisions VALUES ($1, $2, $3, $4, $5)")
            .bind(id)
            .bind(answer.decision.as_str())
            .bind(&actor)
            .bind(answer.reach.as_str())
            .bind(now())
            .execute(&mut *db)
            .await?;
        query("UPDATE requests SET status = $1, actor = $2, ended_at = $3 WHERE id = $4")
            .bind(Status::from(answer.decision).as_str())
            .bind(&actor)
            .bind(now())
            .bind(id)
            .execute(&mut *db)
            .await?;
        let words: Vec<_> =
            answer.message.iter().flat_map(|text| text.split_whitespace()).map(visible).collect();
        if answer.decision == Choice::Deny && !words.is_empty() {
            let message = query("UPDATE inputs SET message = $1 WHERE request_id = $2");
            message.bind(words.join(" ")).bind(id).execute(&mut *db).await?;
        }
        db.commit().await?;
        self.announce(Change::Request(id.to_owned()));
        tracing::info!(request = id, decision = answer.decision.as_str(), actor, "decided");
        Ok(())
    }
}
