//! askgate's place in Codex's settings.

use std::path::PathBuf;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::files;
use serde_json::{Value, json};

use super::own_sandbox::literal_stubs_line;
use super::trust::{self, Trust};
use super::{Codex, PROFILE};
use crate::setup::{
    Check, Format, LONG_TIMEOUT, Notes, SHORT_TIMEOUT, SecondFile, Settings, UserHooks, turned_off,
};

const RULES: &str = "rules/askgate.rules";

impl UserHooks for Codex {
    const FORMAT: Format = Format::Plain;
    const BEFORE_CALL: &str = "PreToolUse";
    const ADVICE: &str = "A call that a rule allows may leave Codex's sandbox for askgate's.";

    fn hooks_file(&self, env: &Environment) -> PathBuf {
        let (config, folder) = (&PROFILE.switches.folder, PROFILE.switches.folder.path(env));
        // Codex resolves a folder that the variable names, and names its hooks by the result.
        let folder = if files::variable(config.variable).is_some() {
            env.resolve(&folder).real.into()
        } else {
            folder
        };
        folder.join("hooks.json")
    }

    fn entries(&self, gate: &str, command: &str, _: bool) -> Vec<(&'static str, Value)> {
        let group = |command, timeout: u32| json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
        let mut blocking = group(gate, LONG_TIMEOUT);
        blocking["hooks"][0]["onFailure"] = "block".into();
        vec![
            (Self::BEFORE_CALL, blocking),
            // If this one fails, Codex asks a person itself or refuses.
            ("PermissionRequest", group(command, LONG_TIMEOUT)),
            ("PostToolUse", group(command, SHORT_TIMEOUT)),
            ("SessionStart", group(command, SHORT_TIMEOUT)),
            // Codex warns of a longer timeout.
            ("SessionEnd", group(command, 3)),
        ]
    }

    /// Codex runs a line outside its sandbox only if each command in it is allowed. With these, the user's own allows
    /// still match a command that has askgate's lines before it.
    fn rules_for_entry(&self, program: Option<&[String]>, env: &Environment) -> Result<SecondFile> {
        let rules = program.map(|words| {
            let patterns = [json!(words), json!(["exit"]), json!(literal_stubs_line())];
            let rules = patterns.map(|pattern| format!("prefix_rule(pattern = {pattern}, decision = \"allow\")\n"));
            format!("# Written by `askgate install`, for the lines that take a command into askgate's sandbox.\n{}", rules.concat())
        });
        SecondFile::holding(self.hooks_file(env).with_file_name(RULES), rules)
    }

    fn entry_gap(&self, env: &Environment) -> Option<Check> {
        if !self.hooks_file(env).with_file_name(RULES).exists() {
            let finding = "Codex has no rule for the lines that enter the sandbox, so your own allow rules do not match";
            return Some(Check::warn("sandbox", finding, "run `askgate install --agent codex`"));
        }
        let finding =
            "while Codex's own sandbox is on, only its walls hold, and calls are judged as without a sandbox";
        let cure = "for askgate's walls instead, start Codex with `--sandbox danger-full-access`";
        cfg!(target_os = "macos").then(|| Check::warn("sandbox", finding, cure))
    }

    fn gaps(&self, settings: &Settings, env: &Environment) -> Result<Vec<Check>> {
        let projects = env.cwd().ancestors().filter(|folder| folder.starts_with(env.project()));
        let mut gaps = Vec::new();
        for folder in
            [settings.path.with_file_name("")].into_iter().chain(projects.map(|folder| folder.join(".codex")))
        {
            gaps.extend(
                Trust::read(&folder)?.turns_hooks_off().map(|file| turned_off(file, "hooks = false")),
            );
        }
        if !gaps.is_empty() || files::program(PROFILE.program).is_none() {
            return Ok(gaps);
        }
        let listed = trust::list(env.cwd())?;
        let ours: Vec<_> = trust::placed(settings).into_iter().filter(|hook| hook.is_ours).collect();
        let is_ours = |command| ours.iter().any(|hook| hook.handler["command"].as_str() == command);
        let running = listed.iter().filter(|hook| hook.enabled && hook.trust_status == "trusted");
        let is_skipped = running.filter(|hook| is_ours(hook.command.as_deref())).count() < ours.len();
        let finding = "Codex does not trust askgate's hook, or has it disabled, and skips it";
        Ok(Vec::from_iter(
            is_skipped.then(|| Check::fail("settings", finding, "run `askgate install --agent codex` again")),
        ))
    }

    fn event_for(&self, session: &str, line: &str, env: &Environment) -> Value {
        json!({
            "hook_event_name": Self::BEFORE_CALL, "session_id": session, "tool_use_id": "probe", "cwd": env.cwd(),
            "tool_name": "Bash", "tool_input": { "command": line },
        })
    }

    /// Codex's trust is brought up to date also if the hooks are as they were.
    fn save_with(
        &self,
        settings: &Settings,
        notes: &mut Notes,
        write: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        // Read before anything is written, so that a fault in them changes nothing.
        let (trust, before) =
            (Trust::read(&settings.path.with_file_name(""))?, Settings::read(&settings.path)?);
        write()?;
        if trust.follow(&before, settings)? && Self::gate(settings).is_some() {
            notes.lines.insert(
                0,
                format!(
                    "Told Codex to trust it, in {}.",
                    settings.path.with_file_name("config.toml").display()
                ),
            );
        }
        Ok(())
    }
}
