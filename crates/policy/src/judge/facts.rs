//! What a verdict depends on beside the call and the policies, as plain data.

use std::collections::BTreeSet;

use askgate_common::address::Address;
use serde::{Deserialize, Serialize};

use super::HostDeny;
use crate::{Grant, Openings, Strength};

/// What the host that sent a call can do about it. A request keeps these, so that it is judged alike everywhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostFacts {
    /// The host has rules of its own, which decide a call that askgate passes.
    pub can_pass: bool,
    /// The host can show the dialog of a tool that is itself a question to the user.
    pub shows_questions: bool,
    /// A person is at the host, and the host would ask them about a call that askgate passes.
    pub is_attended: bool,
    /// The host's own deny rules, which hold whatever a person answers.
    pub denies: Vec<HostDeny>,
    pub confinement: Confinement,
    /// Set if the call will stay in a sandbox of the host's own. It tells the model how to send a call that may leave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub way_out: Option<String>,
}

impl Default for HostFacts {
    /// A client that nobody attends, with no deny rules and no sandbox.
    fn default() -> Self {
        Self {
            can_pass: true,
            shows_questions: true,
            is_attended: false,
            denies: Vec::new(),
            confinement: Confinement::None,
            way_out: None,
        }
    }
}

/// Whether the call can be run within the walls that the policy asks for. For a file tool's read, whether a shell call could.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    /// No call of this host or tool can.
    None,
    /// This one cannot, for this reason.
    Unavailable(String),
    Available(SessionSandbox),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionSandbox {
    pub strength: Strength,
    /// What the session's earlier calls have opened.
    pub openings: Openings,
    /// The search for the project's secret files has finished. If not, nothing runs unasked.
    pub is_search_complete: bool,
    /// Those of the ports in the call's text on which a server of the machine's listens, and none of the session's.
    pub closed_ports: BTreeSet<u16>,
    /// The session has run programs that got placeholders for its secrets.
    pub has_used_placeholders: bool,
}

impl Default for SessionSandbox {
    fn default() -> Self {
        Self {
            strength: Strength::default(),
            openings: Openings::new(),
            is_search_complete: true,
            closed_ports: BTreeSet::new(),
            has_used_placeholders: false,
        }
    }
}

/// What askgate has stored that bears on a call.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub schema: SchemaCheck,
    /// The grants that hold in the call's repository and session, the latest first.
    pub grants: Vec<Grant>,
    /// The server that this machine is connected to.
    pub server: Option<Address>,
    /// The call was part of a shell call that a person has approved.
    pub is_approved_in_parent: bool,
    /// Why the call's files could not be saved for undo.
    pub saving_failure: Option<String>,
    pub reused_id: Option<ReusedId>,
}

/// Why a call cannot have the id that it came with.
#[derive(Clone, Copy, Debug)]
pub enum ReusedId {
    /// The same call has run under this id already.
    HasRun,
    /// A request with this id is for another input or another folder.
    OtherInput,
}

/// How a call's input fits the stored schema of its tool.
#[derive(Clone, Debug, Default)]
pub enum SchemaCheck {
    #[default]
    Missing,
    Valid {
        /// The tool's server has marked it as read-only.
        is_read_only: bool,
    },
    /// With the faults, worded for the model.
    Invalid(String),
}
