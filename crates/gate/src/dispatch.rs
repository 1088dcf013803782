//! How a call is handed back to a host that has a sandbox.

use anyhow::Result;
use askgate_analysis::Actions;
use askgate_common::text_enum;
use askgate_policy::{Effect, Explanation, HostSandbox, Input, Placement};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Files, HostCall};

/// A host's sandbox, for a call that it can confine.
#[derive(Clone, Copy, Debug)]
pub struct Sandbox {
    pub prove: HostSandbox,
    /// The input that has the call run where it should, unless that is the call's own.
    pub input_for: fn(&HostCall, &Placement, &Actions, &Files) -> Result<Option<Input>>,
}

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
    pub(crate) fn of(call: &HostCall, judged: &Explanation, files: &Files) -> Result<Self> {
        let Some(placement) = &judged.placement else { return Ok(Self::default()) };
        let input = match (judged.decision.effect, call.options.sandbox) {
            (Effect::Deny, _) => return Ok(Self::default()),
            (Effect::Pass, _) | (_, None) => None,
            (Effect::Allow | Effect::Ask, Some(sandbox)) => {
                (sandbox.input_for)(call, placement, &judged.actions, files)?
            }
        };
        Ok(Self { side: Side::of(placement), input, note: placement.note() })
    }
}
