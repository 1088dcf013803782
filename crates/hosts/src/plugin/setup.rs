//! Writing a client's plugin, and checking it.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use askgate_analysis::Environment;
use askgate_common::files;
use askgate_common::text::without_bom;
use serde_json::{Value, json};

use super::Plugin;
use crate::flags::Scope;
use crate::setup::{
    Change, Check, Examination, Installation, Notes, Registration, Setup, check_client, check_gaps,
    check_gate, check_installation, check_scope,
};

/// How `hook.ts` starts the lines that `install` fills in.
const HOOK: &str = "const HOOK: string[] = ";
const SANDBOX_PROGRAM: &str = "const SANDBOX_PROGRAM: string[] = ";

impl Setup for Plugin {
    fn installed(&self, scope: Scope, env: &Environment) -> Result<Vec<Registration>> {
        check_scope(self.profile, scope)?;
        Ok(Vec::from_iter(self.read(env)?.as_deref().and_then(registration)))
    }

    fn install(&self, wanted: &Installation) -> Result<Change<'_>> {
        let mut notes = check_installation(self.profile, wanted, self.has_dialog)?;
        notes.lines.push(self.advice.into());
        let gaps = check_gaps(self.profile, (self.gaps)(wanted.env));
        notes.warnings.extend(gaps.iter().filter_map(Check::warning));
        let hook = [wanted.program, "--agent", self.profile.host.name].map(str::to_owned);
        let program = wanted.sandbox_program.map(|words| shlex::try_join(words.iter().map(String::as_str)));
        let text = self.text(&[&hook, wanted.args].concat(), program.transpose()?.as_slice());
        self.change_to(Some(text), notes, wanted.env)
    }

    fn uninstall(&self, scope: Scope, env: &Environment) -> Result<Change<'_>> {
        check_scope(self.profile, scope)?;
        self.change_to(None, Notes::default(), env)
    }

    fn is_registered(&self, env: &Environment) -> bool {
        self.installed(Scope::User, env).is_ok_and(|hooks| !hooks.is_empty())
    }

    fn examine(&self, env: &Environment) -> Result<Examination> {
        let text = self.read(env)?.unwrap_or_default();
        let gate = registration(&text);
        let is_intact = |gate: &Registration| {
            text == self.text(&gate.words, &list(&text, SANDBOX_PROGRAM))
                && gate.value_of("--agent") == Some(self.profile.host.name)
        };
        let altered = gate.as_ref().filter(|gate| !is_intact(gate)).map(|_| "the plugin's code");
        let mut checks =
            vec![check_client(self.profile), check_gate(self, &self.path(env), gate.as_ref(), altered)];
        checks.extend(gate.iter().flat_map(|_| check_gaps(self.profile, (self.gaps)(env))));
        Ok(Examination { checks, gate, is_projects: false })
    }

    fn check_entry(&self, _: &Environment) -> Option<Check> {
        None
    }

    fn shell_event(&self, session: &str, line: &str, env: &Environment) -> Value {
        json!({
            "event": "before_tool", "session": session, "id": "probe", "folder": env.cwd(),
            "tool": self.shell, "input": { "command": line },
        })
    }
}

impl Plugin {
    fn path(&self, env: &Environment) -> PathBuf {
        self.profile.switches.folder.path(env).join(self.file)
    }

    fn read(&self, env: &Environment) -> Result<Option<String>> {
        Ok(files::read_if_present(&self.path(env))?.map(|text| without_bom(&text).replace("\r\n", "\n")))
    }

    fn text(&self, hook: &[String], sandbox_program: &[String]) -> String {
        let filled = |line: &str| match line.strip_suffix("[];") {
            Some(HOOK) => format!("{HOOK}{};\n", json!(hook)),
            Some(SANDBOX_PROGRAM) => format!("{SANDBOX_PROGRAM}{};\n", json!(sandbox_program)),
            _ => format!("{line}\n"),
        };
        include_str!("hook.ts").lines().chain([""]).chain(self.source.lines()).map(filled).collect()
    }

    /// With no `text`, the file is removed.
    fn change_to(&self, text: Option<String>, notes: Notes, env: &Environment) -> Result<Change<'_>> {
        let (path, old) = (self.path(env), self.read(env)?);
        let is_changed = old != text;
        let is_as_written =
            old.is_none_or(|old| old == self.text(&list(&old, HOOK), &list(&old, SANDBOX_PROGRAM)));
        let (file, preview) = (path.clone(), Ok(text.clone().unwrap_or_default()));
        let write = move |_: &mut Notes| {
            let backup = if is_as_written { None } else { files::back_up(&file)? };
            match text {
                _ if !is_changed => {}
                Some(text) => files::replace(&file, &text)?,
                None => {
                    fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?
                }
            }
            Ok(backup)
        };
        Ok(Change { path, is_changed, preview, notes, write: Box::new(write) })
    }
}

fn list(text: &str, start: &str) -> Vec<String> {
    let json = text.lines().find_map(|line| line.strip_prefix(start)?.strip_suffix(';'));
    json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

fn registration(text: &str) -> Option<Registration> {
    let words = list(text, HOOK);
    (!words.is_empty()).then(|| Registration {
        event: "before_tool".into(),
        words,
        sees_every_call: true,
        timeout: None,
        blocks_on_failure: true,
    })
}
