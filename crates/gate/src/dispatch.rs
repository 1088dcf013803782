//! How a call is handed back to a host that has a sandbox.

use askgate_common::text_enum;
use askgate_policy::{Decision, Effect, Input, Placement, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

text_enum! {
    /// Where in relation to the sandbox a call was to run.
    pub enum Side {
        Inside = "inside",
        Outside = "outside",
    }
}

impl Side {
    pub fn of(placement: &Placement) -> Option<Self> {
        match placement {
            Placement::Inside | Placement::Kept(_) | Placement::Checked(_) => Some(Self::Inside),
            Placement::Outside { .. } => Some(Self::Outside),
            Placement::Unproven(_) => None,
        }
    }
}

/// What a confined command was refused, as its output tells. The command could have made it up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Blocked {
    Host(String),
    Write(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dispatch {
    pub side: Option<Side>,
    /// What the host is to run in place of the model's input.
    pub input: Option<Input>,
    /// What a person or the model should know of it.
    pub note: Option<String>,
}

impl Dispatch {
    /// The decision, with the note in its advice if a person is to be asked.
    pub(crate) fn noted_in(&self, decision: &Decision) -> Decision {
        let note = self.note.iter().filter(|_| decision.effect == Effect::Ask);
        let advice = note.chain(&decision.advice).cloned().reduce(|note, advice| format!("{note} {advice}"));
        Decision { advice, ..decision.clone() }
    }

    pub(crate) fn of(verdict: &Verdict, input: Option<Input>) -> Self {
        let placement = verdict.placement();
        Self { side: placement.and_then(Side::of), input, note: placement.and_then(Placement::note) }
    }
}
