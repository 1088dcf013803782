//! Claude Code's tools, and what each does with its input. Rules know every host's tools by these names.

use askgate_analysis::{Access, Environment, Operation};
use askgate_policy::{BuiltIn, Call, Input, Tool, ToolKind};

const SHELL: BuiltIn = BuiltIn { kind: ToolKind::Shell, operations: shell, ..plain("") };
const READ: BuiltIn = BuiltIn { kind: ToolKind::Read, path_field: Some("path"), ..plain("") };
const EDIT: BuiltIn = BuiltIn {
    kind: ToolKind::Edit,
    path_field: Some("file_path"),
    operations: |input| vec![Operation::File(Access::Write, text(input, "file_path"))],
    ..plain("")
};

#[rustfmt::skip]
pub static TABLE: &[BuiltIn] = &[
    BuiltIn { name: "Bash", ..SHELL },
    BuiltIn { name: "Monitor", ..SHELL },
    BuiltIn { operations: |_| vec![Operation::Unknown("askgate does not read PowerShell")], ..plain("PowerShell") },
    BuiltIn { name: "Read", path_field: Some("file_path"), operations: |input| vec![Operation::File(Access::Read, text(input, "file_path"))], ..READ },
    BuiltIn { name: "Glob", operations: glob, ..READ },
    BuiltIn { name: "Grep", operations: grep, ..READ },
    BuiltIn { name: "Edit", ..EDIT },
    BuiltIn { name: "Write", ..EDIT },
    BuiltIn { name: "MultiEdit", ..EDIT },
    BuiltIn { name: "NotebookEdit", path_field: Some("notebook_path"), operations: |input| vec![Operation::File(Access::Write, text(input, "notebook_path"))], ..EDIT },
    BuiltIn { operations: |input| vec![Operation::Fetch(text(input, "url"))], ..plain("WebFetch") },
    BuiltIn { kind: ToolKind::Agent, ..plain("Agent") },
    BuiltIn { kind: ToolKind::Agent, ..plain("Task") },
    BuiltIn { kind: ToolKind::Dialog, ..plain("AskUserQuestion") },
    BuiltIn { kind: ToolKind::Dialog, ..plain("ExitPlanMode") },
    plain("WebSearch"), plain("Skill"), plain("ToolSearch"), plain("EnterPlanMode"), plain("EnterWorktree"),
    plain("ExitWorktree"), plain("TodoWrite"), plain("TaskCreate"), plain("TaskGet"), plain("TaskUpdate"),
    plain("TaskList"), plain("TaskOutput"), plain("TaskStop"), plain("BashOutput"), plain("KillShell"),
    plain("ListMcpResourcesTool"), plain("ReadMcpResourceTool"), plain("CronCreate"), plain("CronDelete"),
    plain("CronList"), plain("ScheduleWakeup"), plain("SendMessage"), plain("Workflow"), plain("Artifact"),
    plain("LSP"), plain("OfferChromeSetup"), plain("Projects"), plain("ProposeGoal"), plain("PushNotification"),
    plain("ReadMcpResourceDirTool"), plain("ReadNotifications"), plain("RefreshMcpTools"), plain("RemoteTrigger"),
    plain("ReportFindings"), plain("StructuredOutput"),
];

/// A tool that runs nothing, and touches no file or host that its input names.
const fn plain(name: &'static str) -> BuiltIn {
    BuiltIn { name, kind: ToolKind::Other, path_field: None, operations: |_| Vec::new() }
}

pub fn named(name: &str) -> Tool {
    Tool {
        name: name.to_owned(),
        built_in: TABLE.iter().find(|tool| tool.name == name),
        external: name.starts_with("mcp__"),
    }
}

/// The row for a name in any letter case.
pub fn find(name: &str) -> Option<&'static BuiltIn> {
    TABLE.iter().find(|tool| tool.name.eq_ignore_ascii_case(name))
}

pub fn names(kind: ToolKind) -> Vec<&'static str> {
    TABLE.iter().filter(|tool| tool.kind == kind).map(|tool| tool.name).collect()
}

/// An MCP server's tool under the client's name for it.
pub fn of_server(server: &str, tool: &str) -> Tool {
    // The client is JavaScript, and replaces each UTF-16 unit.
    let plain = |name: &str| -> String {
        let kept = |unit| u8::try_from(unit).ok().filter(|c| c.is_ascii_alphanumeric() || *c == b'-');
        name.encode_utf16().map(|unit| kept(unit).map_or('_', char::from)).collect()
    };
    Tool::external(&format!("mcp__{}__{}", plain(server), plain(tool)))
}

pub fn shell_call(line: &str, env: Environment) -> Call {
    Call { tool: named("Bash"), input: Input::from_iter([("command".to_owned(), line.into())]), env }
}

fn text<'i>(input: &'i Input, field: &str) -> Option<&'i str> {
    input.get(field)?.as_str()
}

fn shell(input: &Input) -> Vec<Operation<'_>> {
    let socket =
        input.get("ws").and_then(|socket| socket["url"].as_str()).map(|url| Operation::Fetch(Some(url)));
    let nothing = socket.is_none().then_some(Operation::Unknown("the call has no command"));
    socket.into_iter().chain(text(input, "command").map(Operation::Shell).or(nothing)).collect()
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
    }]
}
