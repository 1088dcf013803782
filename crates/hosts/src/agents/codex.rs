//! Codex.

use askgate_common::files;
use askgate_gate::Host;
use askgate_policy::{Spelling, Tool};
use serde_json::{Value, json};

use super::Client;
use super::setup::{LONG_TIMEOUT, SHORT_TIMEOUT};
use super::table::{PATCH, Row, at_literal_path, same, typing};
use crate::claude_code::setup::Format;
use crate::switches::Switches;

/// How a model asks to leave the sandbox. Codex shows no hook this field, so askgate puts it back.
pub(super) const LEAVING: (&str, &str) = ("sandbox_permissions", "require_escalated");

pub(super) static CLIENT: Client = Client {
    host: Host::Codex,
    title: "Codex",
    tools: TOOLS,
    mcp_tool: |name| {
        name.starts_with("mcp__").then(|| Tool { spelling: Spelling::Underscored, ..Tool::external(name) })
    },
    timeout: 600,
    // Codex resolves that folder, and names its hooks by the result.
    folder: |env| match files::variable("CODEX_HOME") {
        Some(home) => env.resolve(&env.cwd().join(home)).real.into(),
        None => env.home().join(".codex"),
    },
    hooks_file: "hooks.json",
    format: Format::Plain,
    hooks,
    own_settings: &["config.toml"],
    project_settings: &[".codex/config.toml"],
    switches: Switches {
        programs: "codex",
        words: "--cloud --dangerously-bypass-hook-trust --ignore-user-config --remote disable",
        settings: "-c --config --disable",
        variables: "CODEX_HOME",
        files: "**/.codex **/.codex/{*config.toml,hooks.json,rules/*} **/etc/codex/**",
    },
};

#[rustfmt::skip]
const TOOLS: &[Row] = &[
    Row { readings: |shell, _| vec![if shell.input.contains_key(LEAVING.0) { shell.with("dangerouslyDisableSandbox", true) } else { shell }], ..same("Bash", "Bash") },
    typing("write_stdin request_permissions"),
    PATCH,
    Row { renames: &[("path", "file_path")], readings: at_literal_path, ..same("view_image", "Read") },
    same("read_mcp_resource", "ReadMcpResourceTool"),
    same("list_mcp_resources list_mcp_resource_templates", "ListMcpResourcesTool"),
    same("web_search", "WebSearch"),
    same("tool_search list_agent_models", "ToolSearch"),
    same("update_plan", "TodoWrite"),
    same("spawn_agent collaborationspawn_agent collaborationfollowup_task", "Agent"),
    same("collaborationsend_message send_message_to_user_async", "SendMessage"),
    same("collaborationlist_agents", "TaskList"),
    same("wait collaborationwait_agent", "TaskOutput"),
    same("collaborationinterrupt_agent", "TaskStop"),
    same("clocksleep clockcurr_time", "ScheduleWakeup"),
    same("request_user_input request_user_input_async", "AskUserQuestion"),
];

fn hooks(command: &str) -> Vec<(&'static str, Value)> {
    let group =
        |timeout: u32| json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
    let mut blocking = group(LONG_TIMEOUT);
    blocking["hooks"][0]["onFailure"] = "block".into();
    vec![
        ("PreToolUse", blocking),
        // If this one fails, Codex asks a person itself or refuses.
        ("PermissionRequest", group(LONG_TIMEOUT)),
        ("PostToolUse", group(SHORT_TIMEOUT)),
        ("SessionStart", group(SHORT_TIMEOUT)),
        // Codex warns of a longer one.
        ("SessionEnd", group(3)),
    ]
}
