//! Copies of requests: how they come, who finds them, and how they age.

use askgate_common::names::{Approvers, Name, Principal};
use askgate_common::text::visible;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Deserialize;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::sql::{joined, query};
use super::{Change, Columns, Machine, Role, Store, after, approvals, now, without_slash};
use crate::error::{Result, refusal, require};
use crate::protocol::{Call, Decision, Heading, Outcome, Request, Requests, Status, Submission, WEB_ACTOR};

/// For one machine.
const MOST_PENDING: i64 = 1000;
const LARGEST_PAGE: u16 = 500;
const MOST_SEARCH_WORDS: usize = 50;
/// Those that a machine can vouch for. The pages word them apart from a person who decided here.
const LOCAL_ACTORS: [&str; 4] = ["user:", "phone:", "host:", "askgate:"];
/// A machine ends a parked request itself. This is for one that never reports again.
const LONGEST_PARKED: SignedDuration = SignedDuration::from_hours(3 * 24);

const COLUMNS: &str =
    "SELECT r.id, r.digest, r.machine, r.owner, r.person, r.created_at, r.expires_at, r.heading, r.status,
    r.actor, r.outcome, r.waits_for, r.approved_by, r.parked_until, r.has_agent_gone, i.summary, i.title, i.message, i.offer,
    d.decision, d.actor AS decided_by, d.reach, d.decided_at,";
const TABLES: &str =
    "FROM requests r LEFT JOIN inputs i ON i.request_id = r.id LEFT JOIN decisions d ON d.request_id = r.id";

/// Which requests a list has.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Filter {
    status: Option<Status>,
    /// Only those that can be decided: the pending ones and the parked ones.
    open: bool,
    /// Only those that are no longer pending.
    ended: bool,
    /// Part of the name of who ended it.
    actor: String,
    /// Part of the machine's name.
    machine: String,
    /// Part of the repository's name.
    repository: String,
    /// Words, each of which is part of the call's summary, tool, repository, branch or rule.
    text: String,
    /// Only those made at or after this time.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    since: Option<Timestamp>,
    /// Only those made before this time.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    until: Option<Timestamp>,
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
        let Submission { call: Call { mut heading, detail, approvers }, offer, seconds_left, has_agent_gone } =
            copy;
        // No grant lifts a rule with approvers.
        let (mut waits_for, offer) =
            if approvers.is_empty() { (vec![Approvers::OWNER], offer) } else { (approvers, Vec::new()) };
        for needed in waits_for.iter_mut().filter(|needed| needed.any_of.is_empty()) {
            needed.any_of.push(machine.owner.clone());
        }
        let (summary, title) = (heading.summary.take(), heading.title.take());
        let (mut db, created_at) = (self.pool.begin().await?, now());
        let insert = "INSERT INTO requests (id, digest, token_id, machine, owner, created_at, expires_at, heading, keywords, waits_for, person, repository, has_agent_gone, status)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, 'pending') ON CONFLICT DO NOTHING";
        let inserted = query(insert)
            .bind(id)
            .bind(digest)
            .bind(&machine.token_id)
            .bind(&machine.name)
            .bind(machine.owner.to_string())
            .bind(created_at)
            .bind(created_at + i64::from(seconds_left) * 1000)
            .bind(serde_json::to_string(&heading)?)
            .bind(keywords(&heading))
            .bind(serde_json::to_string(&waits_for)?)
            .bind(machine.person.as_ref().map(Name::as_str))
            .bind(&heading.repository)
            .bind(i64::from(has_agent_gone))
            .execute(&mut db)
            .await?;
        if inserted == 0 {
            let same = query("SELECT id FROM requests WHERE id = $1 AND digest = $2 AND token_id = $3");
            let same = same.bind(id).bind(digest).bind(&machine.token_id).fetch_optional(&mut db).await?;
            require!(same.is_some(), CONFLICT, "another request has the id {id}");
            let update =
                query("UPDATE requests SET has_agent_gone = $1 WHERE id = $2 AND has_agent_gone <> $1");
            if update.bind(i64::from(has_agent_gone)).bind(id).execute(&mut db).await? > 0 {
                db.commit().await?;
                self.announce(Change::Request(id.to_owned()));
            }
            return Ok(false);
        }
        let pending = query("SELECT count(*) FROM requests WHERE token_id = $1 AND status = 'pending'");
        let pending: i64 = pending.bind(&machine.token_id).fetch_value(&mut db).await?;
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
            .execute(&mut db)
            .await?;
        for principal in waits_for.iter().flat_map(|needed| &needed.any_of).chain([&machine.owner]) {
            let viewers =
                query("INSERT INTO audience VALUES ($1, $2), ($1, $3) ON CONFLICT DO NOTHING").bind(id);
            let plain = match principal {
                Principal::Group(group) => Principal::Group(without_slash(group)),
                Principal::Person(_) => principal.clone(),
            };
            viewers.bind(principal.to_string()).bind(plain.to_string()).execute(&mut db).await?;
        }
        if waits_for.iter().any(|needed| needed.rule.is_some()) {
            approvals::review(&mut db, &[id.to_owned()]).await?;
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
        require!(
            !outcome.is_parked || outcome.status == Status::Expired,
            BAD_REQUEST,
            "only an expired request can be parked"
        );
        let record =
            "UPDATE requests SET status = $1, actor = $2, outcome = $3, ended_at = coalesce(ended_at, $4),
                parked_until = CASE WHEN $6 = 1 AND NOT EXISTS (SELECT 1 FROM decisions WHERE request_id = $5)
                    THEN coalesce(ended_at, $4) + $7 END
            WHERE id = $5";
        query(record)
            .bind(outcome.status.as_str())
            .bind(outcome.actor.clone())
            .bind(serde_json::to_string(outcome)?)
            .bind(now())
            .bind(id)
            .bind(i64::from(outcome.is_parked))
            .bind(LONGEST_PARKED.as_secs() * 1000)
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
        let find = joined(&[COLUMNS, detail, TABLES, "WHERE r.id = $2 AND", sight]).bind(who).bind(id);
        let row = find.fetch_optional(&self.pool).await?;
        request(&row.ok_or_else(|| refusal!(NOT_FOUND, "you have no request with the id {id}"))?, role)
    }

    pub(crate) async fn requests(&self, role: &Role, filter: &Filter) -> Result<Requests> {
        let (sight, who) = role.sight();
        let limit = filter.limit.unwrap_or(LARGEST_PAGE);
        require!((1..=LARGEST_PAGE).contains(&limit), BAD_REQUEST, "the limit is from 1 to {LARGEST_PAGE}");
        let words: Vec<&str> = filter.text.split_whitespace().collect();
        require!(
            words.len() <= MOST_SEARCH_WORDS,
            BAD_REQUEST,
            "search for at most {MOST_SEARCH_WORDS} words"
        );
        let ended = if filter.ended { "AND r.status <> 'pending'" } else { "" };
        let mut find =
            joined(&[COLUMNS, "CAST(NULL AS TEXT) AS detail", TABLES, "WHERE", sight, ended]).bind(who);

        let in_call = r"AND lower(coalesce(i.summary, '') || ' ' || r.keywords) LIKE lower(?) ESCAPE '\'";
        let parts = [
            (r"AND lower(r.actor) LIKE lower(?) ESCAPE '\'", filter.actor.trim()),
            (r"AND lower(r.machine) LIKE lower(?) ESCAPE '\'", filter.machine.trim()),
            (r"AND lower(r.repository) LIKE lower(?) ESCAPE '\'", filter.repository.trim()),
        ];
        for (clause, part) in parts.into_iter().chain(words.into_iter().map(|word| (in_call, word))) {
            if !part.is_empty() {
                find = find.clause(clause, containing(part));
            }
        }
        for (clause, time) in
            [("AND r.created_at >= ?", filter.since), ("AND r.created_at < ?", filter.until)]
        {
            if let Some(time) = time {
                find = find.clause(clause, time.as_millisecond());
            }
        }
        if filter.open {
            find = find.clause("AND (r.status = 'pending' OR r.parked_until > ?)", now());
        }
        if let Some(status) = filter.status {
            find = find.clause("AND r.status = ?", status.as_str());
        }
        if !filter.before.is_empty() {
            let older = "AND (r.created_at, r.id) < (SELECT created_at, id FROM requests WHERE id = ?)";
            find = find.clause(older, visible(&filter.before).into_owned());
        }
        let find = find.clause("ORDER BY r.created_at DESC, r.id DESC LIMIT ?", i64::from(limit) + 1);
        let rows = find.fetch_all(&self.pool).await?;
        let requests = rows.iter().take(limit.into()).map(|row| request(row, role)).collect::<Result<_>>()?;
        Ok(Requests { requests, has_more: rows.len() > limit.into() })
    }

    pub(crate) async fn count_pending(&self) -> Result<i64> {
        Ok(query("SELECT count(*) FROM requests WHERE status = 'pending'").fetch_value(&self.pool).await?)
    }

    /// Leaves a SQLite database whole in its one file, for a backup.
    pub(crate) async fn flush(&self) -> Result<()> {
        Ok(self.database.scrub(&self.pool).await?)
    }

    /// Ends the requests whose time is up.
    pub(crate) async fn expire(&self) -> Result<()> {
        let lapse = "UPDATE requests SET status = 'expired', ended_at = coalesce(ended_at, expires_at), parked_until = NULL
            WHERE status = 'pending' AND expires_at <= $1 OR parked_until <= $1 RETURNING id";
        for row in query(lapse).bind(now()).fetch_all(&self.pool).await? {
            self.announce(Change::Request(row.try_get("id")?));
        }
        Ok(())
    }

    /// Drops the inputs of requests that ended that long ago, and ends the tokens and claims that have expired.
    pub(crate) async fn forget(&self, age: SignedDuration) -> Result<()> {
        self.changes.forget_unwatched();
        // A decision's message and grant stay until its machine has had the chance to fetch them.
        let old = "DELETE FROM inputs WHERE EXISTS (SELECT 1 FROM requests
            WHERE id = request_id AND ended_at <= $1 AND parked_until IS NULL AND (outcome IS NOT NULL OR expires_at <= $2))";
        let dropped = query(old).bind(after(-age)).bind(now()).execute(&self.pool).await?;
        // A sign-in that has ended stays until it has been idle too, since its device still gets notifications.
        query("DELETE FROM tokens WHERE coalesce(expires_at, ends_at) <= $1")
            .bind(now())
            .execute(&self.pool)
            .await?;
        let lapsed = "UPDATE claimed_members SET has_lapsed = 1
            WHERE has_lapsed = 0 AND person IN (SELECT name FROM people WHERE claims_end_at <= $1)";
        query(lapsed).bind(now()).execute(&self.pool).await?;
        if dropped > 0 {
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
    format!("%{}%", visible(text).replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))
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
    let is_parked = row.time("parked_until")?.is_some_and(|until| until > Timestamp::now());
    let is_open = status == Status::Pending || is_parked;
    let request = Request {
        is_parked,
        has_agent_gone: is_open && row.try_get::<i64, _>("has_agent_gone")? == 1,
        waits_for: if is_open { row.json("waits_for")? } else { Vec::new() },
        approved_by: row.json("approved_by")?,
        may_approve: false,
        actor: row.text("actor")?,
        machine: row.try_get("machine")?,
        person: row.name("person")?,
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
