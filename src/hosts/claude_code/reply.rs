//! What a hook says to Claude Code.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::event::Kind;
use crate::call::Input;
use crate::hosts::print;
use crate::policy::Effect;
use crate::store::Verdict;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'r> {
    hook_specific_output: Output<'r>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Output<'r> {
    BeforeCall {
        hook_event_name: Kind,
        permission_decision: Effect,
        permission_decision_reason: &'r str,
        #[serde(skip_serializing_if = "Option::is_none")]
        updated_input: Option<&'r Input>,
    },
    AtDialog {
        hook_event_name: Kind,
        decision: Behavior<'r>,
    },
}

#[derive(Serialize)]
#[serde(tag = "behavior", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Behavior<'r> {
    Allow {
        #[serde(skip_serializing_if = "Option::is_none")]
        updated_input: Option<&'r Input>,
    },
    Deny {
        message: &'r str,
    },
}

pub(super) fn verdict(kind: Kind, verdict: Verdict, input: &Input) -> Result<()> {
    match (verdict, kind) {
        (Verdict::Pass, _) => Ok(()),
        (Verdict::Deny(message), _) => deny(kind, &message),
        // With `updatedInput` the client ignores this allow if one of its own ask rules matches. That is right
        // for a rule's allow, and would strand a person's.
        (Verdict::Allow(permit), Kind::PermissionRequest) => {
            at_dialog(Behavior::Allow { updated_input: (!permit.by_person()).then_some(input) })
        }
        (Verdict::Allow(permit), _) => {
            let reason = if permit.by_person() {
                "Approved through askgate."
            } else {
                "Allowed by the askgate policy."
            };
            // Any `updatedInput` stops a skill's command.
            before_call(kind, Effect::Allow, reason, (kind != Kind::PreSkillShellCommand).then_some(input))
        }
    }
}

pub(super) fn deny(kind: Kind, message: &str) -> Result<()> {
    if kind == Kind::PermissionRequest {
        at_dialog(Behavior::Deny { message })
    } else {
        before_call(kind, Effect::Deny, message, None)
    }
}

/// Opens the client's dialog, with `reason` in it.
pub(super) fn ask(reason: &str) -> Result<()> {
    before_call(Kind::PreToolUse, Effect::Ask, reason, None)
}

/// Tells the user of a fault, and changes nothing.
pub(super) fn notice(message: &str) -> Result<()> {
    print(&json!({ "systemMessage": format!("askgate: {message}") }))
}

fn before_call(kind: Kind, effect: Effect, reason: &str, input: Option<&Input>) -> Result<()> {
    let output = Output::BeforeCall {
        hook_event_name: kind,
        permission_decision: effect,
        permission_decision_reason: reason,
        updated_input: input,
    };
    print(&Reply { hook_specific_output: output })
}

fn at_dialog(decision: Behavior) -> Result<()> {
    print(&Reply {
        hook_specific_output: Output::AtDialog { hook_event_name: Kind::PermissionRequest, decision },
    })
}
