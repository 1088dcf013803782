//! What would keep a registered hook from running, or from blocking.

use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::files;
use serde_json::Value;

use super::trust::{self, Trust};
use super::{Agent, Setup};
use crate::claude_code::setup::{Format, Scope, Settings};

#[derive(Debug)]
pub struct Gap {
    pub finding: String,
    pub cure: String,
    /// If not, the client stops or asks before it runs without the hook.
    pub is_sure: bool,
}

impl Setup {
    /// For a session that starts in the current folder.
    pub fn gaps(&self, env: &Environment) -> Vec<Gap> {
        let found = match self.agent {
            Agent::Codex => self.in_codex(env),
            Agent::Gemini => self.in_gemini(env),
            Agent::Copilot => self.in_copilot(env),
        };
        found.unwrap_or_else(|why| {
            vec![Gap { finding: format!("{why:#}"), cure: "mend that, and try again".into(), is_sure: true }]
        })
    }

    /// The events whose entry is not as `install` would write it for the same command.
    pub fn altered_events(&self) -> Result<Vec<String>> {
        let Some(gate) = self.gate() else { return Ok(Vec::new()) };
        let wanted = self.entries(&gate.words.iter().map(String::as_str).collect::<Vec<_>>())?;
        let hooks = self.settings.registrations();
        let is_intact = |(event, entry): &(String, Value)| {
            hooks.iter().filter(|hook| hook.event == *event).count() == 1
                && self.settings.list(&format!("/hooks/{event}")).any(|own| own == entry)
                && gate.value_of("--agent") == Some(self.agent.as_str())
        };
        Ok(wanted.into_iter().filter(|entry| !is_intact(entry)).map(|(event, _)| event).collect())
    }

    fn in_codex(&self, env: &Environment) -> Result<Vec<Gap>> {
        let projects = env.cwd().ancestors().filter(|folder| folder.starts_with(env.project()));
        let mut gaps = Vec::new();
        for folder in [self.folder.clone()].into_iter().chain(projects.map(|folder| folder.join(".codex"))) {
            gaps.extend(
                Trust::read(&folder)?.turns_hooks_off().map(|file| turned_off(file, "hooks = false")),
            );
        }
        if !gaps.is_empty() || files::program("codex").is_none() {
            return Ok(gaps);
        }
        let listed = trust::list(env.cwd())?;
        let ours: Vec<_> = trust::placed(&self.settings).into_iter().filter(|hook| hook.is_ours).collect();
        let is_ours = |command| ours.iter().any(|hook| hook.handler["command"].as_str() == command);
        let running = listed.iter().filter(|hook| hook.enabled && hook.trust_status == "trusted");
        let is_skipped = running.filter(|hook| is_ours(hook.command.as_deref())).count() < ours.len();
        Ok(Vec::from_iter(is_skipped.then(|| Gap {
            finding: "Codex does not trust askgate's hook, or has it disabled, and skips it".into(),
            cure: "run `askgate install --agent codex` again".into(),
            is_sure: true,
        })))
    }

    fn in_gemini(&self, env: &Environment) -> Result<Vec<Gap>> {
        let usual = if cfg!(target_os = "macos") {
            "/Library/Application Support/GeminiCli"
        } else {
            "/etc/gemini-cli"
        };
        let system = files::variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
            .unwrap_or(Path::new(usual).join("settings.json"));
        let all = read_all([self.settings.path.clone(), env.cwd().join(".gemini/settings.json"), system])?;
        let is_off = |file: &&Settings, pointer| file.get(pointer) == Some(&Value::Bool(false));
        let names_us = |file: &&Settings| {
            file.list("/hooksConfig/disabled")
                .any(|name| name.as_str().is_some_and(|name| name.contains("askgate")))
        };
        let mut gaps: Vec<Gap> =
            (all.iter().filter(|file| is_off(file, "/hooksConfig/enabled") || names_us(file)))
                .map(|file| turned_off(&file.path, "hooksConfig"))
                .collect();
        let trusts_all = all.iter().any(|file| is_off(&file, "/security/folderTrust/enabled"));
        if !trusts_all && !self.is_trusted_by_gemini(env)? {
            gaps.push(Gap {
                finding: format!(
                    "Gemini CLI runs no hook in {}, since it does not trust that folder",
                    env.cwd().display()
                ),
                cure: "trust it when Gemini CLI asks, or start no session there".into(),
                is_sure: false,
            });
        }
        Ok(gaps)
    }

    /// The longest entry that holds the current folder decides.
    fn is_trusted_by_gemini(&self, env: &Environment) -> Result<bool> {
        let mut file = Settings::read_as(&self.folder.join("trustedFolders.json"), Format::WithComments)?;
        let here = PathBuf::from(env.resolve(env.cwd()).real);
        let holds_it = |(folder, level): &(&String, &Value)| {
            let folder = PathBuf::from(env.resolve(&env.absolute(folder)).real);
            here.starts_with(folder.parent().filter(|_| *level == "TRUST_PARENT").unwrap_or(&folder))
        };
        let nearest = file.keys_mut().iter().filter(holds_it).max_by_key(|(folder, _)| folder.len());
        Ok(nearest.is_some_and(|(_, level)| level != "DO_NOT_TRUST"))
    }

    fn in_copilot(&self, env: &Environment) -> Result<Vec<Gap>> {
        let own = ["config.json", "settings.json", "hooks/askgate.json"].map(|name| self.folder.join(name));
        let project = ["settings.json", "settings.local.json"]
            .map(|name| env.project().join(".github/copilot").join(name));
        let claudes = [Scope::Project, Scope::Local].map(|scope| scope.file(env));
        let all = read_all(own.into_iter().chain(project).chain(claudes))?;
        Ok(all
            .iter()
            .filter(|file| file.disables_hooks())
            .map(|file| turned_off(&file.path, "disableAllHooks"))
            .collect())
    }
}

fn read_all(files: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Settings>> {
    files.into_iter().map(|file| Settings::read_as(&file, Format::WithComments)).collect()
}

fn turned_off(file: &Path, setting: &str) -> Gap {
    Gap {
        finding: format!("{} turns askgate's hook off", file.display()),
        cure: format!("remove {setting:?} from it"),
        is_sure: true,
    }
}
