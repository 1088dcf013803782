//! People's answers.

use askgate_common::names::Approvers;
use askgate_common::text::visible;
use askgate_common::text_enum;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::Row;
use sqlx::any::AnyRow;

use super::approvals::Tally;
use super::sql::{Transaction, query};
use super::{Change, Columns, Person, Role, Store, now};
use crate::error::{Result, refusal, require};
use crate::protocol::{Choice, Heading, Request, Status, WEB_ACTOR};

const LONGEST_MESSAGE: usize = 2000;
/// The actor of a denial that no person gave.
const SERVER_ACTOR: &str = "askgate:server";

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
        require!(
            request.status == Status::Pending || request.is_parked,
            CONFLICT,
            "this request is already {}",
            request.status
        );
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
                require!(
                    request.may_approve,
                    FORBIDDEN,
                    "this request waits for {}",
                    Approvers::in_words(&request.waits_for)
                );
                let is_whole = request.detail.as_ref().is_some_and(|detail| detail.input.is_some());
                require!(
                    is_whole,
                    FORBIDDEN,
                    "this call is too large to show here, or hides too much; approve it on its machine"
                );
            }
        }
        Ok(())
    }
}

impl Request {
    /// Whether this person's approval would bring it nearer to its end.
    pub(super) fn waits_on(&self, person: &Person) -> bool {
        self.waits_for.iter().any(|needed| person.satisfies(needed, &self.owner, self.person.as_ref()))
    }
}

impl Store {
    /// Takes a person's answer. It gives the decision, unless the request still needs another approval.
    pub(crate) async fn decide(&self, person: &Person, id: &str, answer: &Answer) -> Result<Option<Choice>> {
        let request = self.request(&Role::Person(person.clone()), id).await?;
        answer.check(&request)?;
        let mut db = self.pool.begin().await?;
        let held = Tally::hold(&mut db, id).await?;
        let held = held.ok_or_else(|| refusal!(CONFLICT, "this request has just ended"))?;

        let deciders = match answer.decision {
            Choice::Deny => Some(vec![person.name.clone()]),
            Choice::Allow => held.approve(&mut db, person).await?,
        };
        if let Some(names) = &deciders {
            let actor: Vec<String> = names.iter().map(|name| format!("{WEB_ACTOR}{name}")).collect();
            record(&mut db, id, answer, &actor.join(",")).await?;
        }
        db.commit().await?;
        self.announce(Change::Request(id.to_owned()));
        let (decision, is_final) = (answer.decision.as_str(), deciders.is_some());
        tracing::info!(request = id, decision, by = person.name.as_str(), is_final, "answered");
        Ok(is_final.then_some(answer.decision))
    }

    /// Hands over each decision from that time on, the oldest first. It holds no input.
    pub async fn export(
        &self,
        since: Timestamp,
        mut each: impl FnMut(&Value) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let page = "SELECT id, digest, decision, d.actor, reach, decided_at, machine, owner, heading, outcome
            FROM decisions d JOIN requests ON id = request_id WHERE (decided_at, request_id) > ($1, $2)
            ORDER BY decided_at, request_id LIMIT 1000";
        let mut last = (since.as_millisecond(), String::new());
        loop {
            let rows = query(page).bind(last.0).bind(&last.1).fetch_all(&self.pool).await?;
            rows.iter().try_for_each(|row| each(&exported(row)?))?;
            let Some(row) = rows.last() else { return Ok(()) };
            last = (row.try_get("decided_at")?, row.try_get("id")?);
        }
    }
}

/// Denies a request in the server's own name. The model reads the reason.
pub(super) async fn deny(db: &mut Transaction, id: &str, reason: &str) -> Result<()> {
    let answer = Answer {
        decision: Choice::Deny,
        digest: String::new(),
        reach: Reach::Once,
        message: Some(reason.into()),
    };
    record(db, id, &answer, SERVER_ACTOR).await
}

async fn record(db: &mut Transaction, id: &str, answer: &Answer, actor: &str) -> Result<()> {
    query("INSERT INTO decisions VALUES ($1, $2, $3, $4, $5)")
        .bind(id)
        .bind(answer.decision.as_str())
        .bind(actor)
        .bind(answer.reach.as_str())
        .bind(now())
        .execute(&mut *db)
        .await?;
    query("UPDATE requests SET status = $1, actor = $2, ended_at = $3, parked_until = NULL WHERE id = $4")
        .bind(Status::from(answer.decision).as_str())
        .bind(actor)
        .bind(now())
        .bind(id)
        .execute(&mut *db)
        .await?;
    let words: Vec<_> = answer.message.iter().flat_map(|text| text.split_whitespace()).map(visible).collect();
    if answer.decision == Choice::Deny && !words.is_empty() {
        let message = query("UPDATE inputs SET message = $1 WHERE request_id = $2");
        message.bind(words.join(" ")).bind(id).execute(db).await?;
    }
    Ok(())
}

fn exported(row: &AnyRow) -> Result<Value> {
    let heading: Heading = row.json("heading")?;
    Ok(json!({
        "approval_id": row.text("id")?,
        "tool_use_id": heading.tool_use_id,
        "decision": row.text("decision")?,
        "for": row.text("reach")?,
        "actor": row.text("actor")?,
        "decided_at": row.time("decided_at")?,
        "digest": row.text("digest")?,
        "owner": row.text("owner")?,
        "machine": row.text("machine")?,
        "repository": heading.repository,
        "session_id": heading.session_id,
        "tool_name": heading.tool_name,
        "matched_rule": heading.matched_rule,
        "outcome": row.json::<Value>("outcome")?,
    }))
}
