//! Codex's tools.

use askgate_common::patch::Patch;

use crate::translate::{PATCH, Row, at_literal_path, same, typing};

pub(super) const SHELL: &str = "Bash";
/// How a model asks to leave the sandbox. Codex shows no hook this field, so askgate puts it back.
pub(super) const LEAVING: (&str, &str) = ("sandbox_permissions", "require_escalated");

#[rustfmt::skip]
pub(super) const TOOLS: &[Row] = &[
    Row { readings: |shell, _| vec![if shell.input.contains_key(LEAVING.0) { shell.with("dangerouslyDisableSandbox", true) } else { shell }], ..same(SHELL, "Bash") },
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

/// Whether a shell command is one patch and nothing else. Codex starts no shell for it, and presents the patch as a
/// call of its own. With askgate's lines before it, Codex would look for a program.
pub(super) fn is_only_a_patch(command: &str) -> bool {
    let is_plain = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
    let parts = || {
        let (first, rest) = command.trim().split_once('\n')?;
        let (start, marker) = first.split_once("<<")?;
        Some((start, marker.trim(), rest.rsplit_once('\n')?))
    };
    let Some((start, marker, (body, end))) = parts() else { return false };
    let program = match start.split_whitespace().collect::<Vec<_>>()[..] {
        [program] => program,
        ["cd", folder, "&&", program] if is_plain(folder) => program,
        _ => return false,
    };
    let is_literal = [format!("'{end}'"), format!("\"{end}\"")].contains(&marker.to_owned())
        || marker == end && !body.contains(['$', '`', '\\']);
    ["apply_patch", "applypatch"].contains(&program)
        && is_plain(end)
        && is_literal
        && body.lines().all(|line| line != end)
        && Patch::parse(body).is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_command_that_could_run_anything_beside_its_patch_is_not_only_a_patch() {
        for (expected, first, line, last) in [
            (true, "apply_patch <<'EOF'", "+$(id)", "EOF\n"),
            (true, "cd sub/dir && applypatch <<END", "+1", "END"),
            (false, "apply_patch <<EOF", "+$(id)", "EOF"),
            (false, "apply_patch <<'EOF'; make", "+1", "EOF"),
            (false, "apply_patch <<'EOF'", "+1", "EOF\nmake"),
            (false, "apply_patch <<'-x'", "-x\n+1; make", "-x"),
            (false, "cd $(make) && apply_patch <<'EOF'", "+1", "EOF"),
            (false, "sh <<'EOF'", "+1", "EOF"),
        ] {
            let command = format!("{first}\n*** Begin Patch\n*** Add File: a\n{line}\n*** End Patch\n{last}");
            assert_eq!(super::is_only_a_patch(&command), expected, "{command}");
        }
    }
}
