//! Copies of requests: how they come, who finds them, and how they age.

use askgate_common::names::{Approvers, Principal};
use askgate_common::text::visible;
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::Deserialize;
use sqlx::any::AnyRow;
use sqlx::{Row, query, query_scalar};

use super::{Change, Columns, Machine, Role, Store, after, joined, now};
use crate::error::{Result, refusal, require};
use crate::protocol::{Call, Decision, Heading, Outcome, Request, Requests, Status, Submission, WEB_ACTOR};

/// For one machine.
const MOST_PENDING: i64 = 1000;
const LARGEST_PAGE: u16 = 500;
/// Those that a machine can vouch for. The pages word them apart from a person who decided here.
const LOCAL_ACTORS: [&str; 3] = ["user:", "host:", "askgate:"];

const COLUMNS: &str =
    "SELECT r.id, r.digest, r.machine, r.owner, r.created_at, r.expires_at, r.heading, r.status,
    r.actor, r.outcome, r.waits_for, r.approved_by, i.summary, i.title, i.message, i.offer,
    d.decision, d.actor AS decided_by, d.reach, d.decided_at,";
const TABLES: &str =
    "FROM requests r LEFT JOIN inputs i ON i.request_id = r.id LEFT JOIN decisions d ON d.request_id = r.id";

/// Which requests a list has.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Filter {
    status: Option<Status>,
    /// Only those that are no longer pending.
    ended: bool,
    /// Part of the name of who ended it.
    actor: String,
    /// Part of the machine's name.
    machine: String,
    /// Part of the call's summary, tool, repository, branch or rule.
    text: String,
    /// Only those older than the request with this id.
    before: String,
    /// At most 500, which is also the default.
    limit: Option<u16>,
}

impl Role {
    /// SQL for the requests that the caller sees, and the value of its `$1`.
    fn sight(&self) -> (&'static str, &str) {
        match self {
            Self::Machine(machine) => ("r.token_id = $1", &machine.token_id),
            Self::Person(person) if person.is_admin() => ("$1 <> ''", person.name.as_str()),
            Self::Person(person) => (
                "EXISTS (SELECT 1 FROM audience JOIN principals USING (principal) WHERE request_id = r.id AND person = $1)",
                person.name.as_str(),
            ),
        }
    }
}

impl Store {
    /// Stores a machine's request under the digest of what it sent, and says whether it is new.
    pub(crate) async fn submit(
        &self,
        machine: &Machine,
        id: &str,
        digest: &str,
        copy: Submission,
    ) -> Result<bool> {
        let Submission { call: Call { mut heading, detail, approvers }, offer, seconds_left } = copy;
        // No grant lifts a rule with approvers.
        let (mut waits_for, offer) =
            if approvers.is_empty() { (vec![Approvers::OWNER], offer) } else { (approvers, Vec::new()) };
        for needed in waits_for.iter_mut().filter(|needed| needed.any_of.is_empty()) {
            needed.any_of.push(machine.owner.clone());
        }
        let (summary, title) = (heading.summary.take(), heading.title.take());
        let mut db = self.pool.begin().await?;
        let insert = "INSERT INTO requests (id, digest, token_id, machine, owner, created_at, expires_at, heading, keywords, waits_for, status)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 'pending') ON CONFLICT DO NOTHING";
        let inserted = query(insert)
            .bind(id)
            .bind(digest)
            .bind(&machine.token_id)
            .bind(&machine.name)
            .bind(machine.owner.to_string())
            .bind(now())
            .bind(after(SignedDuration::from_secs(seconds_left.into())))
            .bind(serde_json::to_string(&heading)?)
            .bind(keywords(&heading))
            .bind(serde_json::to_string(&waits_for)?)
            .execute(&mut *db)
            .await?;
        if inserted.rows_affected() == 0 {
            let same = query("SELECT id FROM requests WHERE id = $1 AND digest = $2 AND token_id = $3");
            let same = same.bind(id).bind(digest).bind(&machine.token_id).fetch_optional(&mut *db).await?;
            require!(same.is_some(), CONFLICT, "another request has the id {id}");
            return Ok(false);
        }
        let pending =
            query_scalar("SELECT count(*) FROM requests WHERE token_id = $1 AND status = 'pending'");
        let pending: i64 = pending.bind(&machine.token_id).fetch_one(&mut *db).await?;
        require!(
            pending <= MOST_PENDING,
            TOO_MANY_REQUESTS,
            "a machine may have {MOST_PENDING} pending requests; answer some"
        );

        query("INSERT INTO inputs (request_id, summary, title, offer, detail) VALUES ($1, $2, $3, $4, $5)")
            .bind(id)
            .bind(summary)
            .bind(title)
            .bind(serde_json::to_string(&offer)?)
            .bind(serde_json::to_string(&detail)?)
            .execute(&mut *db)
            .await?;
        for principal in waits_for.iter().flat_map(|needed| &needed.any_of).chain([&machine.owner]) {
            let viewer = query("INSERT INTO audience VALUES ($1, $2) ON CONFLICT DO NOTHING");
            viewer.bind(id).bind(principal.to_string()).execute(&mut *db).await?;
        }
        db.commit().await?;
        self.announce(Change::Request(id.to_owned()));
        Ok(true)
    }

    /// Records what became of a request on its machine. If it was still pending here, this withdraws it.
    pub(crate) async fn report(&self, machine: &Machine, id: &str, outcome: &Outcome) -> Result<()> {
        let decision = self.request(&Role::Machine(machine.clone()), id).await?.decision;
        let is_as_decided = |actor: &String| {
            decision
                .as_ref()
                .is_some_and(|given| given.actor == *actor && outcome.status == given.decision.into())
        };
        require!(
            outcome.status != Status::Pending,
            BAD_REQUEST,
            "an outcome is for a request that has ended"
        );
        require!(
            outcome
                .actor
                .as_ref()
                .is_none_or(
                    |actor| LOCAL_ACTORS.iter().any(|kind| actor.starts_with(kind)) || is_as_decided(actor)
                ),
            FORBIDDEN,
            "only a person's own decision gives a {WEB_ACTOR} actor"
        );
        query("UPDATE requests SET status = $1, actor = $2, outcome = $3, ended_at = coalesce(ended_at, $4) WHERE id = $5")
            .bind(outcome.status.as_str())
            .bind(outcome.actor.clone())
            .bind(serde_json::to_string(outcome)?)
            .bind(now())
            .bind(id)
            .execute(&self.pool)
            .await?;
        self.announce(Change::Request(id.to_owned()));
        Ok(())
    }

    /// A request that the caller may not see is one that does not exist.
    pub(crate) async fn request(&self, role: &Role, id: &str) -> Result<Request> {
        let (sight, who) = role.sight();
        let detail =
            if matches!(role, Role::Person(_)) { "i.detail" } else { "CAST(NULL AS TEXT) AS detail" };
        let find = query(joined(&[COLUMNS, detail, TABLES, "WHERE r.id = $2 AND", sight])).bind(who).bind(id);
        let row = find.fetch_optional(&self.pool).await?;
        request(&row.ok_or_else(|| refusal!(NOT_FOUND, "you have no request with the id {id}"))?, role)
    }

    pub(crate) async fn requests(&self, role: &Role, filter: &Filter) -> Result<Requests> {
        let (sight, who) = role.sight();
        let limit = filter.limit.unwrap_or(LARGEST_PAGE);
        require!((1..=LARGEST_PAGE).contains(&limit), BAD_REQUEST, "the limit is from 1 to {LARGEST_PAGE}");
        let status = if filter.status.is_some() { "AND r.status = $2" } else { "AND $2 = ''" };
        let ended = if filter.ended { "AND r.status <> 'pending'" } else { "" };
        let rest = r"AND lower(coalesce(r.actor, '')) LIKE lower($3) ESCAPE '\' AND lower(r.machine) LIKE lower($4) ESCAPE '\'
            AND ($5 = '%%' OR lower(coalesce(i.summary, '') || ' ' || r.keywords) LIKE lower($5) ESCAPE '\')
            AND ($6 = '' OR (r.created_at, r.id) < (SELECT created_at, id FROM requests WHERE id = $6))
            ORDER BY r.created_at DESC, r.id DESC LIMIT $7";
        let rows = query(joined(&[
            COLUMNS,
            "CAST(NULL AS TEXT) AS detail",
            TABLES,
            "WHERE",
            sight,
            status,
            ended,
            rest,
        ]))
        .bind(who)
        .bind(filter.status.map_or("", Status::as_str))
        .bind(containing(&filter.actor))
        .bind(containing(&filter.machine))
        .bind(containing(&filter.text))
        .bind(visible(&filter.before).into_owned())
        .bind(i64::from(limit) + 1)
        .fetch_all(&self.pool)
        .await?;
        let requests = rows.iter().take(limit.into()).map(|row| request(row, role)).collect::<Result<_>>()?;
        Ok(Requests { requests, has_more: rows.len() > limit.into() })
    }

    pub(crate) async fn count_pending(&self) -> Result<i64> {
        Ok(query_scalar("SELECT count(*) FROM requests WHERE status = 'pending'")
            .fetch_one(&self.pool)
            .await?)
    }

    /// Leaves a SQLite database whole in its one file, for a backup.
    pub(crate) async fn flush(&self) -> Result<()> {
        Ok(self.database.scrub(&self.pool).await?)
    }

    /// Ends the requests whose time is up.
    pub(crate) async fn expire(&self) -> Result<()> {
        let lapse = "UPDATE requests SET status = 'expired', ended_at = expires_at
            WHERE status = 'pending' AND expires_at <= $1 RETURNING id";
        let ids: Vec<String> = query_scalar(lapse).bind(now()).fetch_all(&self.pool).await?;
        ids.into_iter().for_each(|id| self.announce(Change::Request(id)));
        Ok(())
    }

    /// Drops the inputs of requests that ended that long ago, and the tokens and claims that have expired.
    pub(crate) async fn forget(&self, age: SignedDuration) -> Result<()> {
        self.changes.forget_unwatched();
        // A decision's message and grant stay until its machine has had the chance to fetch them.
        let old = "DELETE FROM inputs WHERE EXISTS (SELECT 1 FROM requests
            WHERE id = request_id AND ended_at <= $1 AND (outcome IS NOT NULL OR expires_at <= $2))";
        let dropped = query(old).bind(after(-age)).bind(now()).execute(&self.pool).await?;
        query("DELETE FROM tokens WHERE expires_at <= $1 OR ends_at <= $1")
            .bind(now())
            .execute(&self.pool)
            .await?;
        let lapsed =
            "DELETE FROM claimed_members WHERE person IN (SELECT name FROM people WHERE claims_end_at <= $1)";
        query(lapsed).bind(now()).execute(&self.pool).await?;
        if dropped.rows_affected() > 0 {
            self.database.scrub(&self.pool).await?;
        }
        Ok(())
    }
}

fn keywords(Heading { tool_name, repository, branch, matched_rule, .. }: &Heading) -> String {
    [tool_name, repository]
        .into_iter()
        .chain(branch)
        .chain(matched_rule)
        .cloned()
        .collect::<Vec<_>>()
        .join(" ")
}

/// A `LIKE` pattern in which `text` stands for itself.
fn containing(text: &str) -> String {
    format!("%{}%", visible(text.trim()).replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
}

fn request(row: &AnyRow, role: &Role) -> Result<Request> {
    let (id, digest): (String, String) = (row.try_get("id")?, row.try_get("digest")?);
    let (status, owner): (Status, Principal) = (row.parsed("status")?, row.parsed("owner")?);
    let offer = row.json::<Option<Vec<String>>>("offer")?.unwrap_or_default();
    let decision = match row.time("decided_at")? {
        None => None,
        Some(decided_at) => Some(Decision {
            approval_id: id.clone(),
            digest: digest.clone(),
            decision: row.parsed("decision")?,
            actor: row.try_get("decided_by")?,
            message: row.text("message")?,
            grant: if row.text("reach")?.as_deref() == Some("session") { offer.clone() } else { Vec::new() },
            decided_at,
        }),
    };
    let detail: Option<_> = row.json("detail")?;
    let request = Request {
        waits_for: if status == Status::Pending { row.json("waits_for")? } else { Vec::new() },
        approved_by: row.json("approved_by")?,
        may_approve: false,
        actor: row.text("actor")?,
        machine: row.try_get("machine")?,
        created_at: row.time("created_at")?.unwrap_or_default(),
        expires_at: row.time("expires_at")?.unwrap_or_default(),
        heading: Heading { summary: row.text("summary")?, title: row.text("title")?, ..row.json("heading")? },
        offer: if detail.is_some() { offer } else { Vec::new() },
        outcome: row.json("outcome")?,
        signed: None,
        id,
        digest,
        status,
        owner,
        detail,
        decision,
    };
    Ok(Request { may_approve: matches!(role, Role::Person(person) if request.waits_on(person)), ..request })
}
