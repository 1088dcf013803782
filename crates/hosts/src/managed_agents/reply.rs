//! What the app is told: events to send to the session, and custom tools to run.

use anyhow::Result;
use askgate_gate::{HostCall, Permit};
use serde_json::json;

use super::ledger::Need;
use crate::reply::print;

pub(super) fn allow(HostCall { id, call, .. }: &HostCall, need: Need, permit: Permit) -> Result<()> {
    let id = &id.tool_use_id;
    if need != Need::Result {
        print(&json!({ "type": "user.tool_confirmation", "tool_use_id": id, "result": "allow" }))?;
    }
    if need != Need::Confirmation {
        print(&json!({
            "type": "askgate.run_custom_tool", "custom_tool_use_id": id, "name": call.tool.name, "input": permit,
        }))?;
    }
    Ok(())
}

pub(super) fn deny(id: &str, need: Need, message: &str) -> Result<()> {
    print(&match need {
        // The server takes a custom tool's result only after an allow, and closes a denied one itself.
        Need::Confirmation | Need::ConfirmationAndResult => json!({
            "type": "user.tool_confirmation", "tool_use_id": id, "result": "deny", "deny_message": message,
        }),
        Need::Result => json!({
            "type": "user.custom_tool_result", "custom_tool_use_id": id, "is_error": true,
            "content": [{ "type": "text", "text": message }],
        }),
    })
}
