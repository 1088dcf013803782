//! Pi's tools.

use askgate_analysis::{Environment, tidy};
use serde_json::Value;

use crate::tools::text;
use crate::translate::{RIPGREP, Row, Use, literal_path, same};

const FILE: Row = Row { renames: &[("path", "file_path")], readings: existing, ..same("", "Read") };

#[rustfmt::skip]
pub(super) const TOOLS: &[Row] = &[
    same("bash", "Bash"),
    same("powershell", "PowerShell"),
    Row { names: "read", ..FILE },
    Row { names: "write", tool: "Write", readings: resolved, ..FILE },
    Row { names: "edit", tool: "Edit", readings: each_edit, ..FILE },
    Row { readings: searched, ..same("grep", "Grep") },
    Row { readings: existing, ..same("find", "Glob") },
    Row { readings: |list, env| existing(list.with("pattern", "*"), env), ..same("ls", "Glob") },
    // A script can only call the other tools, and each of those calls is judged.
    same("codemode", "Agent"),
    same("tool_search", "ToolSearch"),
    same("read_mcp_resource", "ReadMcpResourceTool"),
    same("list_mcp_resources list_mcp_resource_templates", "ListMcpResourcesTool"),
];

/// Pi expands `~`, and takes `..` by the text. It also opens a `file://` URL, which counts as any path.
fn resolved(written: Use, env: &Environment) -> Vec<Use> {
    match written.path() {
        Some(path) if path.starts_with("file://") => vec![anywhere(&written)],
        Some(path) if path == "~" || path.starts_with("~/") => {
            let expanded = tidy(&env.absolute(path));
            written.and_at([expanded], env)
        }
        path => {
            let literal = path.map(|path| literal_path(path, env));
            written.and_at(literal, env)
        }
    }
}

/// If a path names nothing, Pi tries it with other spaces, accents and apostrophes.
fn existing(written: Use, env: &Environment) -> Vec<Use> {
    let has_variants = |path: &str| {
        !path.is_ascii() || ["'", " am.", " pm."].iter().any(|part| path.to_lowercase().contains(part))
    };
    let is_missing = |path: &str| env.fs.kind(tidy(&env.absolute(path)).as_ref()).is_none();
    let variant =
        written.path().filter(|path| has_variants(path) && is_missing(path)).map(|_| anywhere(&written));
    resolved(written, env).into_iter().chain(variant).collect()
}

/// A search with no path would count as one of the current folder.
fn anywhere(written: &Use) -> Use {
    let is_search = written.tool.is_some_and(|tool| tool.path_field == Some("path"));
    if is_search { Use::of("Read", []) } else { written.with("file_path", Value::Null) }
}

fn each_edit(mut whole: Use, env: &Environment) -> Vec<Use> {
    let edits = match whole.input.shift_remove("edits") {
        Some(Value::Array(edits)) if !edits.is_empty() => edits,
        _ => vec![Value::Null],
    };
    let files = existing(whole, env);
    let in_file = |file: &Use, edit: &Value| {
        file.with("old_string", edit["oldText"].clone()).with("new_string", edit["newText"].clone())
    };
    edits.iter().flat_map(|edit| files.iter().map(move |file| in_file(file, edit))).collect()
}

/// Pi drops a leading `./` from the glob.
fn searched(grep: Use, env: &Environment) -> Vec<Use> {
    let glob = text(&grep.input, "glob").map(|glob| glob.trim_start_matches("./"));
    existing(Use { tool: Some(&RIPGREP), ..grep.with("glob", glob) }, env)
}
