//! Copilot CLI's tools.

use askgate_analysis::{Environment, IgnoreFiles};
use askgate_policy::{BuiltIn, Tool};
use serde_json::Value;

use crate::tools::{self, READ, text};
use crate::translate::{PATCH, Row, Use, ambiguous_mcp_tool, at_literal_path, same, search, typing};

const FILE: Row = Row {
    renames: &[
        ("path", "file_path"),
        ("file_text", "content"),
        ("old_str", "old_string"),
        ("new_str", "new_string"),
    ],
    readings: at_literal_path,
    ..same("", "Edit")
};

#[rustfmt::skip]
pub(super) const TOOLS: &[Row] = &[
    same("bash", "Bash"),
    same("powershell", "PowerShell"),
    typing("write_bash write_powershell"),
    Row { names: "view", tool: "Read", ..FILE },
    Row { names: "create", tool: "Write", ..FILE },
    Row { names: "edit", ..FILE },
    Row { names: "str_replace_editor", readings: by_command, ..FILE },
    PATCH,
    Row { readings: |grep, env| in_each_path(Use { tool: Some(&GREP), ..grep }, env), ..same("grep rg", "Grep") },
    Row { readings: in_each_path, ..same("glob", "Glob") },
    same("web_fetch", "WebFetch"),
    same("web_search semantic_code_search", "WebSearch"),
    same("read_bash read_powershell", "BashOutput"),
    same("stop_bash stop_powershell", "KillShell"),
    same("list_bash list_powershell list_agents", "TaskList"),
    same("task", "Agent"),
    same("read_agent", "TaskOutput"),
    same("write_agent", "SendMessage"),
    same("task_complete", "StructuredOutput"),
    same("report_intent update_todo", "TodoWrite"),
    Row { readings: own_notes, ..same("sql session_store_sql", "TodoWrite") },
    same("skill", "Skill"),
    same("fetch_copilot_cli_documentation", "ToolSearch"),
    same("exit_plan_mode", "ExitPlanMode"),
    same("ask_user", "AskUserQuestion"),
];

static GREP: BuiltIn = BuiltIn {
    name: "Grep",
    operations: |input| vec![search(input, text(input, "type"), IgnoreFiles::Ripgrep)],
    ..READ
};

fn by_command(edit: Use, env: &Environment) -> Vec<Use> {
    let tool = match text(&edit.input, "command") {
        Some("view") => "Read",
        Some("create") => "Write",
        _ => "Edit",
    };
    at_literal_path(Use { tool: tools::find(tool), ..edit }, env)
}

/// `paths` is one, a list, or absent for the current folder. Earlier clients take a `path`.
fn in_each_path(search: Use, env: &Environment) -> Vec<Use> {
    let mut paths = match search.input.get("paths") {
        Some(Value::Array(paths)) if !paths.is_empty() => paths.clone(),
        Some(one @ Value::String(_)) => vec![one.clone()],
        _ => vec![".".into()],
    };
    paths.extend(search.input.get("path").cloned());
    paths.into_iter().flat_map(|path| at_literal_path(search.with("path", path), env)).collect()
}

/// `sql` keeps the session's to-do list in a database of its own, unless a statement reaches for another file.
fn own_notes(sql: Use, _: &Environment) -> Vec<Use> {
    let query = text(&sql.input, "query").unwrap_or_default().to_lowercase();
    let mut words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let reaches_out =
        words.any(|word| ["attach", "vacuum", "load_extension", "readfile", "writefile"].contains(&word));
    vec![if reaches_out { Use::of("Write", []) } else { sql }]
}

/// It joins the names of server and tool with a dash, and either may have more. The last is the likeliest.
pub(super) fn mcp_tool(name: &str) -> Option<Tool> {
    let on_record = name.strip_prefix("mcp__").and_then(|both| both.rsplit_once("__"));
    let joined = on_record
        .filter(|(_, tool)| !tool.contains('-'))
        .map_or(name.to_owned(), |(server, tool)| format!("{server}-{tool}"));
    ambiguous_mcp_tool(&joined, joined.rmatch_indices('-'))
}
