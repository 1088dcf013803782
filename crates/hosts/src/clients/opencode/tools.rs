//! OpenCode's tools.

use askgate_analysis::{Environment, tidy};
use askgate_common::patch;
use askgate_policy::{Input, Tool};

use crate::tools::text;
use crate::translate::{PATCH, RIPGREP, Row, Use, ambiguous_mcp_tool, at_literal_path, same};

pub(super) const SHELL: &str = "bash";

const FILE: Row = Row {
    renames: &[
        ("filePath", "file_path"),
        ("oldString", "old_string"),
        ("newString", "new_string"),
        ("replaceAll", "replace_all"),
    ],
    readings: at_literal_path,
    ..same("", "Edit")
};

#[rustfmt::skip]
pub(super) const TOOLS: &[Row] = &[
    same(SHELL, "Bash"),
    Row { names: "read", tool: "Read", ..FILE },
    Row { names: "write", tool: "Write", ..FILE },
    Row { names: "edit", ..FILE },
    PATCH,
    Row { renames: &[("include", "glob")], readings: |grep, env| at_literal_path(Use { tool: Some(&RIPGREP), ..grep }, env), ..same("grep", "Grep") },
    Row { readings: at_literal_path, ..same("glob", "Glob") },
    same("lsp", "LSP"),
    same("webfetch", "WebFetch"),
    same("websearch", "WebSearch"),
    same("read_mcp_resource", "ReadMcpResourceTool"),
    same("list_mcp_resources list_mcp_resource_templates", "ListMcpResourcesTool"),
    same("task", "Agent"),
    same("todowrite", "TodoWrite"),
    Row { renames: &[("name", "skill")], ..same("skill", "Skill") },
    // `invalid` only tells the model that it has named no tool.
    same("StructuredOutput invalid", "StructuredOutput"),
    same("question", "AskUserQuestion"),
    same("plan_exit", "ExitPlanMode"),
];

pub(super) fn prepare(tool: &str, input: &mut Input, env: &mut Environment) {
    if let (SHELL, Some(folder)) = (tool, text(input, "workdir")) {
        env.folders.cwd = tidy(&env.cwd().join(folder)).into();
    }
    // The audit and the inboxes look for a patch in `command`.
    if tool == patch::TOOL {
        let text = input.shift_remove("patchText").unwrap_or_default();
        input.insert("command".into(), text);
    }
}

/// OpenCode joins the names of server and tool with `_`, and either may have more. The first is the likeliest.
pub(super) fn mcp_tool(name: &str) -> Option<Tool> {
    let on_record = name.strip_prefix("mcp__").and_then(|both| both.split_once("__"));
    let joined = on_record
        .filter(|(server, _)| !server.contains('_'))
        .map_or(name.to_owned(), |(server, tool)| format!("{server}_{tool}"));
    ambiguous_mcp_tool(&joined, joined.match_indices('_'))
}
