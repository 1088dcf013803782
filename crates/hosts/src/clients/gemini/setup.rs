//! askgate's place in Gemini CLI's settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::files;
use serde_json::{Value, json};

use super::{Gemini, PROFILE, SHELL};
use crate::setup::{
    Check, Format, LONG_TIMEOUT, SHORT_TIMEOUT, SecondFile, Settings, UserHooks, read_all, turned_off,
};

impl UserHooks for Gemini {
    const FORMAT: Format = Format::WithComments;
    const BEFORE_CALL: &str = "BeforeTool";
    const ADVICE: &str = "Gemini CLI still asks about calls that askgate lets through; with --yolo it does not. \
        In a folder that it does not trust, it runs no hook.";

    fn hooks_file(&self, env: &Environment) -> PathBuf {
        PROFILE.switches.folder.path(env).join("settings.json")
    }

    fn entries(&self, gate: &str, command: &str, is_observer: bool) -> Vec<(&'static str, Value)> {
        let group = |command: &str, seconds: u32| json!({ "hooks": [{ "name": "askgate", "type": "command", "command": command, "timeout": seconds * 1000 }] });
        // Gemini CLI blocks only at exit code 2 with a message, and runs the call after any other failure.
        let blocking = format!("{gate} || {{ echo 'askgate did not allow this call' >&2; exit 2; }}");
        vec![
            (Self::BEFORE_CALL, group(if is_observer { gate } else { &blocking }, LONG_TIMEOUT)),
            ("AfterTool", group(command, SHORT_TIMEOUT)),
            ("SessionEnd", group(command, SHORT_TIMEOUT)),
        ]
    }

    /// Gemini CLI judges each part of a command, so these allow no more than askgate's own line. They have the lowest
    /// priority, so that any rule of the user's on the whole command comes first. Under `--yolo` they would make
    /// Gemini CLI refuse a redirection.
    fn rules_for_entry(&self, program: Option<&[String]>, env: &Environment) -> Result<SecondFile> {
        let path = rules_file(env);
        let rules = program.map(|words| shlex::try_join(words.iter().map(String::as_str))).transpose()?.map(|program| {
            let starts = [format!("{program} inside"), format!("{program} enter"), format!("exec {program} enter")];
            format!(
                "# Written by `askgate install`. It allows the line that takes a command into askgate's sandbox.\n\
                 [[rule]]\ntoolName = \"{SHELL}\"\ncommandPrefix = {}\ndecision = \"allow\"\npriority = 0\n\
                 modes = [\"default\", \"autoEdit\"]\n",
                toml_edit::Array::from_iter(starts)
            )
        });
        SecondFile::holding(path, rules)
    }

    fn entry_gap(&self, env: &Environment) -> Option<Check> {
        let finding = "Gemini CLI has no rule for the line that enters the sandbox, so your own allow rules do not match";
        (!rules_file(env).exists())
            .then(|| Check::warn("sandbox", finding, "run `askgate install --agent gemini`"))
    }

    fn gaps(&self, settings: &Settings, env: &Environment) -> Result<Vec<Check>> {
        let usual = if cfg!(target_os = "macos") {
            "/Library/Application Support/GeminiCli"
        } else {
            "/etc/gemini-cli"
        };
        let system = files::variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
            .unwrap_or(Path::new(usual).join("settings.json"));
        let all = read_all([settings.path.clone(), env.cwd().join(".gemini/settings.json"), system])?;
        let is_off = |file: &&Settings, pointer| file.get(pointer) == Some(&Value::Bool(false));
        let names_us = |file: &&Settings| {
            file.list("/hooksConfig/disabled")
                .any(|name| name.as_str().is_some_and(|name| name.contains("askgate")))
        };
        let mut gaps: Vec<Check> =
            (all.iter().filter(|file| is_off(file, "/hooksConfig/enabled") || names_us(file)))
                .map(|file| turned_off(&file.path, "hooksConfig"))
                .collect();
        let trusts_all = all.iter().any(|file| is_off(&file, "/security/folderTrust/enabled"));
        if !trusts_all && !trusts_folder(&settings.path.with_file_name("trustedFolders.json"), env)? {
            let finding = format!(
                "Gemini CLI runs no hook in {}, since it does not trust that folder",
                env.cwd().display()
            );
            gaps.push(Check::warn(
                "settings",
                finding,
                "trust it when Gemini CLI asks, or start no session there",
            ));
        }
        Ok(gaps)
    }

    fn event_for(&self, session: &str, line: &str, env: &Environment) -> Value {
        json!({
            "hook_event_name": Self::BEFORE_CALL, "session_id": session, "cwd": env.cwd(),
            "tool_name": "run_shell_command", "tool_input": { "command": line },
        })
    }
}

fn rules_file(env: &Environment) -> PathBuf {
    PROFILE.switches.folder.path(env).join("policies/askgate.toml")
}

/// Whether the current folder is trusted. The longest entry in the list that holds the folder decides.
fn trusts_folder(list: &Path, env: &Environment) -> Result<bool> {
    let mut file = Settings::read_as(list, Format::WithComments)?;
    let here = PathBuf::from(env.resolve(env.cwd()).real);
    let holds_it = |(folder, level): &(&String, &Value)| {
        let folder = PathBuf::from(env.resolve(&env.absolute(folder)).real);
        here.starts_with(folder.parent().filter(|_| *level == "TRUST_PARENT").unwrap_or(&folder))
    };
    let nearest = file.keys_mut().iter().filter(holds_it).max_by_key(|(folder, _)| folder.len());
    Ok(nearest.is_some_and(|(_, level)| level != "DO_NOT_TRUST"))
}
