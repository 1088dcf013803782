//! What the rest of askgate knows of Claude Code.

use askgate_gate::{Host, Marks, Restriction};
use askgate_policy::{ConfigFolder, Switches};

use crate::client::Profile;

/// How many seconds Claude Code gives a hook that names no timeout.
pub(super) const TIMEOUT: u32 = 600;
/// The tool whose commands run in the sandbox.
pub(super) const SHELLS: [&str; 2] = ["Bash", "Monitor"];
pub(super) const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};
const MARKS: Marks =
    Marks { agent: Some("CLAUDECODE"), session: &["CLAUDE_CODE_SESSION_ID"], pid: Some("CLAUDE_PID") };
const RESTRICTIONS: &[Restriction] = &[
    Restriction::Switch("--restricted --strict-mcp-config"),
    // Each of these can also be what brings askgate's hook.
    Restriction::Value("--settings --setting-sources --plugin-dir"),
    Restriction::Values("--disallowedTools --disallowed-tools --tools"),
    Restriction::Choice("--permission-mode", "default manual plan dontAsk"),
];

pub(super) static PROFILE: Profile = Profile {
    host: Host { has_dialog: true, restrictions: RESTRICTIONS, ..Host::client("claude-code", MARKS) },
    title: "Claude Code",
    program: "claude",
    project_variable: Some("CLAUDE_PROJECT_DIR"),
    shell_variables: &["CLAUDE_CODE_SHELL", "SHELL"],
    switches: Switches {
        programs: "claude claude-code",
        words: "--bare --safe-mode --settings --setting-sources",
        settings: "",
        variables: "CLAUDE_CODE_SIMPLE CLAUDE_CONFIG_DIR",
        folder: ConfigFolder { in_home: ".claude", variable: "CLAUDE_CONFIG_DIR", in_variable: "" },
        own_files: &["settings.json"],
        other_files: &[".claude/settings.json", ".claude/settings.local.json", MANAGED_SETTINGS],
        patterns: "**/.claude/settings{,.local}.json **/.claude.json **/managed-settings.d/**",
        records: "projects history.jsonl backups file-history paste-cache debug .claude.json* ~/.claude.json*",
    },
};

/// The shell commands in a skill's text have no dialog, and Claude Code does not say when one has run.
pub(super) static SKILL: Host =
    Host { actor: "claude-code", reports_finish: false, ..Host::client("claude-code-skill", MARKS) };
