//! The record of each command that a stub was asked to run outside the sandbox.

use anyhow::Result;
use askgate_policy::{Decision, Effect, Revision};
use rusqlite::params;

use super::calls::{NewRow, Stage};
use super::{Store, Survives};
use crate::{HostCall, Side, Time};

pub(crate) struct StubUse<'u> {
    /// What rules and grants say of the command.
    pub decision: &'u Decision,
    pub revision: Option<&'u Revision>,
    pub approvals: Vec<Approval>,
}

/// A command in the stub's call that a person has approved, and that the stub's command fits.
pub(crate) struct Approval {
    pub number: usize,
    pub is_for_a_loop: bool,
}

impl Store {
    /// `call` has the id of the line that the command is in. Returns the denial, if the command may not run.
    pub(crate) fn record_stub(&self, call: &HostCall, used: &StubUse) -> Result<Option<Decision>> {
        let (new, id) = (NewRow::new(call, used.revision)?, &call.id);
        let own_id = format!("stub_{}", id.tool_use_id);
        self.write(Survives::Crash, |db| {
            let mut spent =
                db.prepare("SELECT 1 FROM calls WHERE tool_use_id = ? AND session_id = ? AND agent_id = ?")?;
            let mut approval = None;
            for Approval { number, is_for_a_loop } in &used.approvals {
                let its_id = format!("{own_id}_{number}");
                if approval.is_none()
                    && (*is_for_a_loop || !spent.exists([&its_id, &id.session, &id.agent])?)
                {
                    approval = Some(its_id);
                }
            }
            let with = |effect, reason_code: &str| Decision {
                effect,
                reason_code: Some(reason_code.into()),
                ..used.decision.clone()
            };
            let decision = match (used.decision.effect, &approval) {
                (Effect::Allow | Effect::Deny, _) => used.decision.clone(),
                (Effect::Ask, Some(_)) => with(Effect::Allow, "approved_in_shell"),
                (Effect::Ask | Effect::Pass, _) => with(Effect::Deny, "not_approved"),
            };
            let runs = decision.effect == Effect::Allow;
            let row =
                new.insert(db, if runs { Stage::Finished } else { Stage::Refused }, &decision, Time::now())?;
            db.execute(
                "UPDATE calls SET tool_use_id = ?, sandbox = ?, ran = ?, wrote_back = 1 WHERE id = ?",
                params![approval.as_ref().unwrap_or(&own_id), Side::Stub, runs, row.0],
            )?;
            Ok((!runs).then_some(decision))
        })
    }
}
