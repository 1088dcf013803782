//! The approvals that a pending request has and needs, which change when people or their groups do.

use askgate_common::names::{Approvers, Name, Principal};

use super::people::{self, Groups};
use super::sql::{Transaction, query};
use super::{Columns, Person, decisions, now};
use crate::error::{Result, require};

/// A pending or parked request whose row is locked until the transaction ends.
pub(super) struct Tally {
    id: String,
    owner: Principal,
    person: Option<Name>,
    waits_for: Vec<Approvers>,
    approved_by: Vec<Name>,
    approvals: Vec<(Name, Approvers)>,
}

impl Tally {
    /// `None` if the request has ended. Of two answers at once, the second waits here and then finds the first.
    pub async fn hold(db: &mut Transaction, id: &str) -> Result<Option<Self>> {
        let hold =
            "UPDATE requests SET status = status WHERE id = $1 AND (status = 'pending' AND expires_at > $2 OR parked_until > $2)
            RETURNING owner, person, waits_for, approved_by, approvals";
        let Some(row) = query(hold).bind(id).bind(now()).fetch_optional(db).await? else { return Ok(None) };
        Ok(Some(Self {
            id: id.to_owned(),
            owner: row.parsed("owner")?,
            person: row.name("person")?,
            waits_for: row.json("waits_for")?,
            approved_by: row.json("approved_by")?,
            approvals: row.json("approvals")?,
        }))
    }

    /// Notes an approval. Once no other is needed, it returns all who approved.
    pub async fn approve(mut self, db: &mut Transaction, approver: &Person) -> Result<Option<Vec<Name>>> {
        let (owner, person) = (&self.owner, self.person.as_ref());
        let met: Vec<_> =
            self.waits_for.extract_if(.., |needed| approver.satisfies(needed, owner, person)).collect();
        require!(!met.is_empty(), CONFLICT, "somebody else has just given the approval that you could");
        self.approvals.extend(met.into_iter().map(|needed| (approver.name.clone(), needed)));
        if !self.approved_by.contains(&approver.name) {
            self.approved_by.push(approver.name.clone());
        }
        // An earlier approver may have been removed while their approval was under way.
        if self.approved_by.len() > 1 {
            self.withdraw_lapsed(&people::load(&mut *db, Groups::LastKnown, None).await?);
        }
        self.save(db).await?;
        Ok(self.waits_for.is_empty().then_some(self.approved_by))
    }

    /// Takes back the approvals that their givers could no longer give.
    fn withdraw_lapsed(&mut self, people: &[Person]) {
        let (owner, person) = (&self.owner, self.person.as_ref());
        let has_lapsed = |(name, needed): &mut (Name, Approvers)| {
            !people.iter().any(|giver| giver.name == *name && giver.satisfies(needed, owner, person))
        };
        for (name, needed) in self.approvals.extract_if(.., has_lapsed).collect::<Vec<_>>() {
            self.waits_for.push(needed);
            if self.approvals.iter().all(|(giver, _)| *giver != name) {
                self.approved_by.retain(|giver| *giver != name);
            }
        }
    }

    async fn save(&self, db: &mut Transaction) -> Result<()> {
        query("UPDATE requests SET waits_for = $1, approved_by = $2, approvals = $3 WHERE id = $4")
            .bind(serde_json::to_string(&self.waits_for)?)
            .bind(serde_json::to_string(&self.approved_by)?)
            .bind(serde_json::to_string(&self.approvals)?)
            .bind(&self.id)
            .execute(db)
            .await?;
        Ok(())
    }
}

/// Reviews each pending or parked request that names approvers.
pub(super) async fn review_all(db: &mut Transaction) -> Result<()> {
    let pending = query(
        "SELECT id, waits_for, approved_by FROM requests WHERE status = 'pending' OR parked_until IS NOT NULL ORDER BY id",
    );
    let mut ids = Vec::new();
    for row in pending.fetch_all(&mut *db).await? {
        let (waits_for, approved_by): (Vec<Approvers>, Vec<Name>) =
            (row.json("waits_for")?, row.json("approved_by")?);
        if waits_for.iter().any(|needed| needed.rule.is_some()) || !approved_by.is_empty() {
            ids.extend(row.text("id")?);
        }
    }
    review(db, &ids).await
}

/// Takes back these requests' lapsed approvals, and denies each that nobody can approve.
///
/// They must name approvers. Any other request can still be answered on its machine.
pub(super) async fn review(db: &mut Transaction, ids: &[String]) -> Result<()> {
    let people = people::load(&mut *db, Groups::LastKnown, None).await?;
    for id in ids {
        let Some(mut tally) = Tally::hold(db, id).await? else { continue };
        tally.withdraw_lapsed(&people);
        tally.save(db).await?;
        let (owner, person) = (&tally.owner, tally.person.as_ref());
        tally.waits_for.retain(|needed| !people.iter().any(|it| it.satisfies(needed, owner, person)));
        if !tally.waits_for.is_empty() {
            let needed = Approvers::in_words(&tally.waits_for);
            decisions::deny(
                db,
                id,
                &format!("It needs the approval of {needed}, and the server knows no such person."),
            )
            .await?;
        }
    }
    Ok(())
}
