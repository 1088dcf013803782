//! askgate's place in Claude Code's settings.

use std::path::PathBuf;

use anyhow::{Result, bail};
use askgate_analysis::Environment;
use askgate_common::text::counted;
use askgate_gate::process;
use serde_json::{Value, json};

use super::added_rules::{self, List};
use super::settings::{self, hooks_disabled_by, read_session};
use super::{ClaudeCode, Version, examine, own_sandbox};
use crate::flags::Scope;
use crate::setup::{Change, Check, Examination, Installation, Notes, Registration, Settings, Setup};

impl Setup for ClaudeCode {
    fn installed(&self, scope: Scope, env: &Environment) -> Result<Vec<Registration>> {
        Ok(Settings::read(&settings::file(scope, env))?.replaceable())
    }

    fn install(&self, wanted: &Installation) -> Result<Change<'_>> {
        let mut file = Settings::read(&settings::file(wanted.scope, wanted.env))?;
        let settings = &mut file;
        let (version, mut notes) = (Version::detect(), Notes::default());
        check(version, wanted)?;
        settings.set_hooks(examine::hooks(wanted.program, wanted.args, version)?)?;
        own_sandbox::remove_old_settings(settings)?;

        // If the user ever turns Claude Code's own sandbox on, it would try to hide each process's file, and fail to start.
        let denies = wanted.read_denies.iter().filter(|entry| !entry.starts_with("Read(//proc/"));
        let added = added_rules::set(settings, List::Deny, &denies.cloned().collect::<Vec<_>>())?;
        let program = wanted.sandbox_program.map(|words| shlex::try_join(words.iter().map(String::as_str)));
        let allows = program.transpose()?.map(|program| added_rules::allows_for_entry(&program));
        added_rules::set(settings, List::Allow, &allows.unwrap_or_default())?;
        notes.warnings.extend_from_slice(wanted.unexported);
        if added > 0 {
            notes.lines.push(format!(
                "It holds {} from your policy, since no hook sees an @file in a prompt. Install again when they change.",
                counted(added, "Read deny rule")
            ));
        }
        let own = own_permissions(settings);
        if own > 0 && wanted.document.rules.is_empty() {
            let count = counted(own, "permission rule");
            notes.lines.push(format!(
                "You have {count} in Claude Code; `askgate policy import --write` adds them to your policy."
            ));
        }

        notes.warnings.extend(gaps(wanted.scope, wanted.env));
        Ok(file.into_change(notes, save))
    }

    fn uninstall(&self, scope: Scope, env: &Environment) -> Result<Change<'_>> {
        let mut file = Settings::read(&settings::file(scope, env))?;
        let settings = &mut file;
        settings.unregister();
        own_sandbox::remove_old_settings(settings)?;
        added_rules::set(settings, List::Deny, &[])?;
        added_rules::set(settings, List::Allow, &[])?;
        let left = |(file, cure): (PathBuf, String)| {
            format!("the hook is still in {}; `{cure}` removes it", file.display())
        };
        let notes = Notes { lines: Vec::new(), warnings: elsewhere(scope, env).map(left).collect() };
        Ok(file.into_change(notes, save))
    }

    fn is_registered(&self, env: &Environment) -> bool {
        read_session(env).iter().any(|(_, settings)| !settings.registrations().is_empty())
    }

    fn examine(&self, env: &Environment) -> Result<Examination> {
        examine::all(env)
    }

    fn check_sandbox(&self, env: &Environment) -> Option<Check> {
        let session = read_session(env);
        let cure = match session.iter().any(|(_, settings)| own_sandbox::has_old_settings(settings)) {
            true => "run `askgate install`, which takes back the settings that askgate 0.2.0 wrote",
            false => "for askgate's walls, set sandbox.enabled to false in Claude Code's settings",
        };
        let finding = "Claude Code's own sandbox is on, so only its walls hold, and calls are judged as without a sandbox";
        own_sandbox::is_on(&session).then(|| Check::warn("sandbox", finding, cure))
    }

    fn check_entry(&self, env: &Environment) -> Option<Check> {
        let finding =
            "Claude Code has no rule for the lines that enter the sandbox, so your saved allows do not match";
        let has_rules = read_session(env).iter().any(|(_, settings)| added_rules::allows_entry(settings));
        (!has_rules).then(|| Check::warn("sandbox", finding, "run `askgate install`"))
    }

    fn shell_event(&self, session: &str, line: &str, env: &Environment) -> Value {
        json!({
            "hook_event_name": "PreToolUse", "session_id": session, "tool_use_id": "probe", "cwd": env.cwd(),
            "tool_name": "Bash", "tool_input": { "command": line },
        })
    }

    fn install_command(&self) -> String {
        "askgate install".into()
    }
}

fn save(settings: &Settings, _: &mut Notes) -> Result<Option<PathBuf>> {
    if settings.is_changed() { settings.save() } else { Ok(None) }
}

/// Refuses an installation that would fail open, block every call, or judge each call twice.
fn check(version: Version, Installation { scope, files, env, .. }: &Installation) -> Result<()> {
    if let Some((fault, cure)) = version.fault() {
        bail!("{fault}, so nothing was installed; {cure}");
    }
    let locked_away = [&files.policy, &files.db].into_iter().find(|file| process::is_roots_by_sudo(file));
    if let (Scope::Managed, Some(file)) = (scope, locked_away) {
        bail!(
            "your sessions could not open {}, and every call would be blocked; under sudo, name your own files with --policy and --db",
            file.display()
        );
    }
    if let Some((file, cure)) = elsewhere(*scope, env).next() {
        bail!(
            "askgate is already registered in {}, and would judge each call twice; to move it, first run `{cure}`",
            file.display()
        );
    }
    Ok(())
}

/// The files of other scopes that have the hook, each with the command that removes it.
fn elsewhere(scope: Scope, env: &Environment) -> impl Iterator<Item = (PathBuf, String)> {
    // In the home folder, the project's settings are the user's.
    let real = move |scope| env.resolve(&settings::file(scope, env)).real;
    Scope::ALL.into_iter().filter(move |other| real(*other) != real(scope)).filter_map(|other| {
        let there = Settings::read(&settings::file(other, env))
            .ok()
            .filter(|there| !there.replaceable().is_empty())?;
        let flag = if other == Scope::User { String::new() } else { format!(" --{other}") };
        Some((there.path, format!("askgate uninstall{flag}")))
    })
}

/// How many rules the user has in `permissions`, beside those that askgate put there.
fn own_permissions(settings: &Settings) -> usize {
    let count = |list| settings.list(&format!("/permissions/{list}")).count();
    ["allow", "ask", "deny"].map(count).iter().sum::<usize>().saturating_sub(added_rules::count(settings))
}

/// Where a hook in this scope will not run.
fn gaps(scope: Scope, env: &Environment) -> impl Iterator<Item = String> {
    let root = env.project().display();
    let subfolders = (scope == Scope::Project).then(|| {
        format!("Claude Code reads these settings only in sessions that start in {root} itself; --local covers its subfolders too")
    });
    let all = read_session(env);
    let disabled = hooks_disabled_by(&all).filter(|(by, _)| *by == Scope::Managed || scope != Scope::Managed);
    let disabled = disabled.map(|(_, file)| {
        format!("no hook runs until you remove \"disableAllHooks\" from {}", file.path.display())
    });
    subfolders.into_iter().chain(disabled)
}
