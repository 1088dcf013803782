//! What a hook says to Claude Code.

use anyhow::Result;
use askgate_gate::{Answer, Permit};
use askgate_policy::Input;
use serde::Serialize;
use serde_json::json;

use super::event::EventName;
use crate::reply::{Reply, say};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Output<T> {
    hook_specific_output: ForEvent<T>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ForEvent<T> {
    hook_event_name: EventName,
    #[serde(flatten)]
    fields: T,
}

#[derive(Serialize)]
#[serde(tag = "permissionDecision", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum BeforeCall<'r> {
    Allow {
        permission_decision_reason: &'r str,
        #[serde(skip_serializing_if = "Echo::is_left_out")]
        updated_input: Echo<'r>,
        #[serde(skip_serializing_if = "Option::is_none")]
        additional_context: Option<String>,
    },
    Ask {
        permission_decision_reason: &'r str,
        #[serde(skip_serializing_if = "Option::is_none")]
        updated_input: Option<&'r Input>,
    },
    Deny {
        permission_decision_reason: &'r str,
    },
}

#[derive(Serialize)]
struct AtDialog<'r> {
    decision: Behavior<'r>,
}

#[derive(Serialize)]
#[serde(tag = "behavior", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Behavior<'r> {
    Allow {
        #[serde(skip_serializing_if = "Echo::is_left_out")]
        updated_input: Echo<'r>,
    },
    Deny {
        message: &'r str,
    },
}

/// The allowed input, sent back so that what runs is what was judged.
#[derive(Serialize)]
#[serde(transparent)]
struct Echo<'r> {
    permit: Permit<'r>,
    #[serde(skip)]
    is_left_out: bool,
}

impl Echo<'_> {
    fn is_left_out(&self) -> bool {
        self.is_left_out
    }
}

pub(super) fn answer(event: EventName, answer: Answer) -> Result<Reply> {
    match answer {
        Answer::Pass(Some(input)) if event == EventName::PreToolUse => {
            send(event, json!({ "updatedInput": input }))
        }
        Answer::Pass(_) => Ok(Reply::Done),
        Answer::Deny(message) => deny(event, &message),
        Answer::Allow(permit) if event == EventName::PermissionRequest => {
            // With `updatedInput` the client ignores this allow if one of its own ask rules matches. That is right
            // for a rule's allow, and would strand a person's.
            let updated_input = Echo { is_left_out: permit.by_person(), permit };
            send(event, AtDialog { decision: Behavior::Allow { updated_input } })
        }
        Answer::Allow(permit) => {
            let reason = if permit.by_person() {
                "Approved through askgate."
            } else {
                "Allowed by the askgate policy."
            };
            let additional_context = permit.obstacle().map(|why| {
                format!("askgate: this may fail in the sandbox, since {why}. If it does, give that part a call of its own. Only if that fails too, start the command with the line `# askgate: outside`, which asks the user.")
            });
            // Any `updatedInput` stops a skill's command.
            let updated_input = Echo { is_left_out: event == EventName::PreSkillShellCommand, permit };
            send(
                event,
                BeforeCall::Allow { permission_decision_reason: reason, updated_input, additional_context },
            )
        }
    }
}

pub(super) fn deny(event: EventName, message: &str) -> Result<Reply> {
    if event == EventName::PermissionRequest {
        send(event, AtDialog { decision: Behavior::Deny { message } })
    } else {
        send(event, BeforeCall::Deny { permission_decision_reason: message })
    }
}

/// Opens the client's dialog, with `reason` in it. A yes there runs `updated_input`, if there is one.
pub(super) fn ask(reason: &str, updated_input: Option<&Input>) -> Result<Reply> {
    send(EventName::PreToolUse, BeforeCall::Ask { permission_decision_reason: reason, updated_input })
}

/// Tells the user of a fault, and changes nothing.
pub(super) fn notice(message: &str) -> Result<Reply> {
    say(&json!({ "systemMessage": format!("askgate: {message}") }))
}

fn send(hook_event_name: EventName, fields: impl Serialize) -> Result<Reply> {
    say(&Output { hook_specific_output: ForEvent { hook_event_name, fields } })
}
