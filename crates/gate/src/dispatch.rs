//! How a call is handed back to its host if the policy has a sandbox.

use anyhow::Result;
use askgate_common::text_enum;
use askgate_policy::{Decision, Effect, Input, Opening, Placement};
use askgate_sandbox::Refusal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::SANDBOX_CHANGED;
use crate::judge::Judged;
use crate::{Adapter, Files, HostCall, confine};

text_enum! {
    /// Where in relation to the sandbox a call was to run.
    pub enum Side {
        Inside = "inside",
        Outside = "outside",
        /// It is one program of a confined call, which its stub has asked to run outside.
        Stub = "stub",
    }
}

impl Side {
    pub fn of(placement: &Placement) -> Option<Self> {
        match placement {
            Placement::Inside { .. } => Some(Self::Inside),
            Placement::Outside { .. } => Some(Self::Outside),
            Placement::Unconfined(_) => None,
        }
    }
}

/// What a confined command was refused. A folder or a port is read from its output, so it could have made that up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Blocked {
    Host(String),
    Write(String),
    Port(u16),
}

impl Blocked {
    /// `None` for a refusal that no entry in the policy's `sandbox` would lift.
    pub(crate) fn of(refusal: Refusal) -> Option<Self> {
        match refusal {
            Refusal::Host(host) => Some(Self::Host(host)),
            Refusal::Write(folder) => Some(Self::Write(folder.to_string_lossy().into())),
            Refusal::Port(port) => Some(Self::Port(port)),
            _ => None,
        }
    }
}

impl std::fmt::Display for Blocked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Host(what) | Self::Write(what) => f.write_str(what),
            Self::Port(port) => write!(f, "port {port}"),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dispatch {
    pub side: Option<Side>,
    /// What the host is to run in place of the model's input.
    pub input: Option<Input>,
    /// What a person should know of where the call runs.
    pub note: Option<String>,
    /// Why the call may fail in the sandbox, for the model.
    pub(crate) obstacle: Option<String>,
    pub(crate) ticket: Option<String>,
    pub(crate) has_secrets: bool,
}

impl Dispatch {
    /// Issues the ticket of a call that runs inside.
    pub(crate) fn of(call: &HostCall, judged: &Judged, adapter: &dyn Adapter, files: &Files) -> Result<Self> {
        let placement = judged.verdict.placement();
        let of_host = (judged.verdict.effect() == Effect::Ask).then(|| adapter.note()).flatten();
        let notes = placement.and_then(Placement::note).into_iter().chain(of_host.map(str::to_owned));
        let note = notes.reduce(|first, second| format!("{first} {second}"));
        let Some(placement) = placement else { return Ok(Self { note, ..Self::default() }) };
        let ticket = judged.entry.as_ref().map(|entry| entry.issue(call, files)).transpose()?;
        let (lines, obstacle) = match placement {
            Placement::Inside { obstacle, .. } => {
                let has_stubs = judged.entry.as_ref().is_some_and(|entry| entry.has_stubs());
                let lines = |ticket| {
                    [adapter.entry(ticket)].into_iter().chain(has_stubs.then(|| adapter.stubs_line()))
                };
                (ticket.as_ref().map(|ticket| lines(ticket).collect::<Vec<_>>().join("\n")), obstacle.clone())
            }
            Placement::Outside { .. } | Placement::Unconfined(_) => (None, None),
        };
        Ok(Self {
            side: Side::of(placement),
            input: lines.and_then(|lines| confine::with_lines(&call.call, &lines)),
            note,
            obstacle,
            ticket: ticket.map(|ticket| ticket.id().to_owned()),
            has_secrets: has_secrets(placement),
        })
    }

    /// Whether it gives the call just what `placement` would.
    pub fn matches(&self, placement: Option<&Placement>) -> bool {
        self.side == placement.and_then(Side::of) && self.has_secrets == placement.is_some_and(has_secrets)
    }

    /// A denial, if the person was told that the call runs inside and nothing would put it there.
    /// A request of 0.2.0 has no ticket, since it relied on the client's own sandbox.
    pub(crate) fn missing_ticket(&self) -> Option<Decision> {
        (self.side == Some(Side::Inside) && self.ticket.is_none())
            .then(|| Decision::because(Effect::Deny, SANDBOX_CHANGED))
    }

    /// Whether both have the call run in the same place, with the same things opened to it. A new sandbox has lost
    /// the cause for a closing warning.
    pub(crate) fn runs_like(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|dispatch| dispatch.note.as_deref().unwrap_or_default());
        (self.side, self.has_secrets) == (other.side, other.has_secrets)
            && (own == others || self.side == Some(Side::Outside) && own.starts_with(others))
    }

    /// The decision, with the note in its advice if a person is to be asked.
    pub(crate) fn noted_in(&self, decision: &Decision) -> Decision {
        let note = self.note.iter().filter(|_| decision.effect == Effect::Ask);
        let advice = note.chain(&decision.advice).cloned().reduce(|note, advice| format!("{note} {advice}"));
        Decision { advice, ..decision.clone() }
    }
}

fn has_secrets(placement: &Placement) -> bool {
    matches!(placement, Placement::Inside { openings, .. } if openings.contains(&Opening::Secrets))
}
