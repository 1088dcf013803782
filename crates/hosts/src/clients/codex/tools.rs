//! Codex's tools.

use crate::translate::{PATCH, Row, at_literal_path, same, typing};

/// How a model asks to leave the sandbox. Codex shows no hook this field, so askgate puts it back.
pub(super) const LEAVING: (&str, &str) = ("sandbox_permissions", "require_escalated");

#[rustfmt::skip]
pub(super) const TOOLS: &[Row] = &[
    Row { readings: |shell, _| vec![if shell.input.contains_key(LEAVING.0) { shell.with("dangerouslyDisableSandbox", true) } else { shell }], ..same("Bash", "Bash") },
    typing("write_stdin request_permissions"),
    PATCH,
    Row { renames: &[("path", "file_path")], readings: at_literal_path, ..same("view_image", "Read") },
    same("read_mcp_resource", "ReadMcpResourceTool"),
    same("list_mcp_resources list_mcp_resource_templates", "ListMcpResourcesTool"),
    same("web_search", "WebSearch"),
    same("tool_search list_agent_models", "ToolSearch"),
    same("update_plan create_goal get_goal update_goal", "TodoWrite"),
    same("spawn_agent collaborationspawn_agent collaborationfollowup_task multi_agent_v1resume_agent", "Agent"),
    same("collaborationsend_message send_message_to_user_async multi_agent_v1send_input", "SendMessage"),
    same("collaborationlist_agents", "TaskList"),
    same("wait collaborationwait_agent multi_agent_v1wait_agent", "TaskOutput"),
    same("collaborationinterrupt_agent multi_agent_v1close_agent", "TaskStop"),
    same("clocksleep clockcurr_time", "ScheduleWakeup"),
    same("request_user_input request_user_input_async", "AskUserQuestion"),
];
