//! The tools that rules name, and what each does with its input.
//!
//! The policy format takes these names from Claude Code. Every other host's tools are translated to them.

use askgate_analysis::Access::{Delete, List, Read, Write};
use askgate_analysis::{Access, Environment, IgnoreFiles, Operation};
use askgate_policy::{BuiltIn, Call, Input, Tool, ToolKind};
use serde_json::Value;

const SHELL: BuiltIn = BuiltIn {
    kind: ToolKind::Shell,
    unconfined_field: Some("dangerouslyDisableSandbox"),
    operations: shell,
    ..plain("")
};
pub(crate) const READ: BuiltIn = BuiltIn { kind: ToolKind::Read, path_field: Some("path"), ..plain("") };
/// Marks a `Write` that stands for a patch's deletion of the file.
pub(crate) const DELETES: &str = "deletes";
const EDIT: BuiltIn =
    BuiltIn { kind: ToolKind::Edit, path_field: Some("file_path"), operations: edit, ..plain("") };

#[rustfmt::skip]
pub static TABLE: &[BuiltIn] = &[
    BuiltIn { name: "Bash", ..SHELL },
    BuiltIn { name: "Monitor", ..SHELL },
    BuiltIn { operations: |_| vec![Operation::Unknown("askgate does not read PowerShell")], ..plain("PowerShell") },
    BuiltIn { name: "Read", path_field: Some("file_path"), operations: |input| vec![Operation::File(Read, text(input, "file_path"))], ..READ },
    BuiltIn { name: "Glob", operations: glob, ..READ },
    BuiltIn { name: "Grep", operations: grep, ..READ },
    BuiltIn { name: "Edit", ..EDIT },
    BuiltIn { name: "Write", ..EDIT },
    BuiltIn { name: "MultiEdit", ..EDIT },
    BuiltIn { name: "NotebookEdit", path_field: Some("notebook_path"), operations: |input| vec![Operation::File(Write, text(input, "notebook_path"))], ..EDIT },
    BuiltIn { operations: |input| vec![Operation::Fetch(text(input, "url"))], ..plain("WebFetch") },
    BuiltIn { operations: |input| indirect(input, &[("file_path", Read), ("file_paths", Read), ("out_dir", Write)]), ..plain("Artifact") },
    BuiltIn { operations: |input| indirect(input, &[("local_path", Read)]), ..plain("Projects") },
    BuiltIn { operations: |input| indirect(input, &[("scriptPath", Read)]), ..plain("Workflow") },
    BuiltIn { operations: |input| indirect(input, &[("files", Read)]), ..plain("SendUserFile") },
    BuiltIn { operations: |input| indirect(input, &[("filePath", Read)]), ..plain("LSP") },
    BuiltIn { operations: |input| indirect(input, &[("path", List)]), ..plain("EnterWorktree") },
    BuiltIn { operations: |input| resource(input, Read), ..plain("ReadMcpResourceTool") },
    BuiltIn { operations: |input| resource(input, List), ..plain("ReadMcpResourceDirTool") },
    BuiltIn { kind: ToolKind::Agent, ..plain("Agent") },
    BuiltIn { kind: ToolKind::Agent, ..plain("Task") },
    BuiltIn { kind: ToolKind::Dialog, ..plain("AskUserQuestion") },
    BuiltIn { kind: ToolKind::Dialog, ..plain("ExitPlanMode") },
    plain("WebSearch"), plain("Skill"), plain("ToolSearch"), plain("EnterPlanMode"),
    plain("ExitWorktree"), plain("TodoWrite"), plain("TaskCreate"), plain("TaskGet"), plain("TaskUpdate"),
    plain("TaskList"), plain("TaskOutput"), plain("TaskStop"), plain("BashOutput"), plain("KillShell"),
    plain("ListMcpResourcesTool"), plain("McpTaskCheck"), plain("CronCreate"), plain("CronDelete"),
    plain("CronList"), plain("ScheduleWakeup"), plain("SendMessage"), plain("ListAgents"),
    plain("OfferChromeSetup"), plain("ProposeGoal"), plain("PushNotification"),
    plain("ReadNotifications"), plain("RefreshMcpTools"), plain("RemoteTrigger"),
    plain("ReportFindings"), plain("StructuredOutput"), plain("ProposeSkills"), plain("ShowOnboardingRolePicker"),
];

/// A tool that runs nothing, and touches no file or host that its input names.
const fn plain(name: &'static str) -> BuiltIn {
    BuiltIn {
        name,
        kind: ToolKind::Other,
        path_field: None,
        unconfined_field: None,
        operations: |_| Vec::new(),
    }
}

pub fn named(name: &str) -> Tool {
    Tool {
        external: name.starts_with("mcp__"),
        ..Tool::new(name, TABLE.iter().find(|tool| tool.name == name))
    }
}

/// The row for a name in any letter case.
pub fn find(name: &str) -> Option<&'static BuiltIn> {
    TABLE.iter().find(|tool| tool.name.eq_ignore_ascii_case(name))
}

pub fn names(kind: ToolKind) -> Vec<&'static str> {
    TABLE.iter().filter(|tool| tool.kind == kind).map(|tool| tool.name).collect()
}

/// An MCP server's tool under the name that rules use.
pub fn of_server(server: &str, tool: &str) -> Tool {
    // The clients are JavaScript, and replace each UTF-16 unit.
    let plain = |name: &str| -> String {
        let kept = |unit| u8::try_from(unit).ok().filter(|c| c.is_ascii_alphanumeric() || *c == b'-');
        name.encode_utf16().map(|unit| kept(unit).map_or('_', char::from)).collect()
    };
    Tool::external(&format!("mcp__{}__{}", plain(server), plain(tool)))
}

pub fn shell_call(line: &str, env: Environment) -> Call {
    Call::new(named("Bash"), Input::from_iter([("command".to_owned(), line.into())]), env)
}

pub(crate) fn text<'i>(input: &'i Input, field: &str) -> Option<&'i str> {
    input.get(field)?.as_str()
}

/// The paths in these fields, each of which may be absent, one path or a list.
fn indirect<'i>(input: &'i Input, fields: &[(&str, Access)]) -> Vec<Operation<'i>> {
    let given = fields
        .iter()
        .filter_map(|(field, access)| Some((input.get(*field).filter(|value| !value.is_null())?, *access)));
    let paths = |(value, access): (&'i Value, Access)| {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
            .iter()
            .map(move |path| Operation::Indirect(access, path.as_str()))
    };
    given.flat_map(paths).collect()
}

/// An MCP server may serve this machine's files.
fn resource(input: &Input, access: Access) -> Vec<Operation<'_>> {
    let file = text(input, "uri")
        .filter(|uri| uri.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:")));
    let is_plain = |uri: &str| uri[5..].starts_with("///") && !uri.contains(['%', '?', '#']);
    Vec::from_iter(file.map(|uri| Operation::Indirect(access, is_plain(uri).then(|| &uri[7..]))))
}

fn shell(input: &Input) -> Vec<Operation<'_>> {
    let socket =
        input.get("ws").and_then(|socket| socket["url"].as_str()).map(|url| Operation::Fetch(Some(url)));
    let nothing = socket.is_none().then_some(Operation::Unknown("the call has no command"));
    socket.into_iter().chain(text(input, "command").map(Operation::Shell).or(nothing)).collect()
}

/// A model can put [`DELETES`] in a real `Write` too, so the deletion never replaces the write.
fn edit(input: &Input) -> Vec<Operation<'_>> {
    let accesses = [Some(Write), input.contains_key(DELETES).then_some(Delete)];
    accesses.into_iter().flatten().map(|access| Operation::File(access, text(input, "file_path"))).collect()
}

fn glob(input: &Input) -> Vec<Operation<'_>> {
    let [folder, pattern] = ["path", "pattern"].map(|field| text(input, field).unwrap_or_default());
    vec![Operation::Glob { folder, pattern }]
}

fn grep(input: &Input) -> Vec<Operation<'_>> {
    let words = text(input, "glob").unwrap_or_default().split_whitespace();
    let globs = words
        .flat_map(|word| word.split(|c| c == ',' && !word.contains('{')))
        .filter(|glob| !glob.is_empty());
    vec![Operation::Search {
        path: text(input, "path").unwrap_or_default(),
        globs: globs.collect(),
        file_type: text(input, "type"),
        ignored: IgnoreFiles::Ripgrep,
    }]
}
