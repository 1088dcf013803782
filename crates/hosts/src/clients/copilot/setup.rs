//! askgate's place in Copilot CLI's settings.

use std::path::PathBuf;

use anyhow::Result;
use askgate_analysis::Environment;
use serde_json::{Value, json};

use super::{Copilot, PROFILE, approvals};
use crate::setup::{
    Check, Format, LONG_TIMEOUT, SHORT_TIMEOUT, SecondFile, Settings, UserHooks, read_all, turned_off,
};

/// The files in a project that can turn Copilot CLI's hooks off.
const PROJECT_FILES: [&str; 4] = [
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
];

impl UserHooks for Copilot {
    const FORMAT: Format = Format::Ungrouped;
    const BEFORE_CALL: &str = "preToolUse";
    const ADVICE: &str = "Copilot CLI still asks about calls that askgate lets through; with --allow-all-tools it does \
        not, and your --deny-tool rules hold.";

    fn hooks_file(&self, env: &Environment) -> PathBuf {
        PROFILE.switches.folder.path(env).join("hooks/askgate.json")
    }

    fn entries(&self, gate: &str, command: &str, _: bool) -> Vec<(&'static str, Value)> {
        let handler =
            |command, seconds: u32| json!({ "type": "command", "command": command, "timeoutSec": seconds });
        vec![
            (Self::BEFORE_CALL, handler(gate, LONG_TIMEOUT)),
            ("postToolUse", handler(command, SHORT_TIMEOUT)),
            ("sessionEnd", handler(command, SHORT_TIMEOUT)),
        ]
    }

    fn rules_for_entry(&self, program: Option<&[String]>, env: &Environment) -> Result<SecondFile> {
        approvals::file(program, env)
    }

    fn entry_gap(&self, env: &Environment) -> Option<Check> {
        let finding = "in this project, Copilot CLI asks before it enters the sandbox, and a headless run without \
            --allow-all-tools is judged as without one";
        (!approvals::is_saved(env))
            .then(|| Check::warn("sandbox", finding, "run `askgate install --agent copilot` here"))
    }

    fn gaps(&self, _: &Settings, env: &Environment) -> Result<Vec<Check>> {
        let folder = PROFILE.switches.folder.path(env);
        let own = PROFILE.switches.own_files.iter().map(|name| folder.join(name));
        let all = read_all(own.chain(PROJECT_FILES.map(|name| env.project().join(name))))?;
        Ok(all
            .iter()
            .filter(|file| file.disables_hooks())
            .map(|file| turned_off(&file.path, "disableAllHooks"))
            .collect())
    }

    fn event_for(&self, session: &str, line: &str, env: &Environment) -> Value {
        json!({ "sessionId": session, "cwd": env.cwd(), "toolName": "bash", "toolArgs": { "command": line } })
    }
}
