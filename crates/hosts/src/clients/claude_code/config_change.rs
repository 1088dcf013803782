//! Keeps a running session from losing the gate to a change in its settings.

use std::path::Path;

use anyhow::{Result, bail};
use askgate_analysis::Environment;
use askgate_common::files;
use askgate_gate::Files;

use super::event::Event;
use super::profile::PROFILE;
use super::settings::{self, files_of_session};
use crate::client::Hook;
use crate::flags::Scope;
use crate::setup::Settings;

/// Fails if the settings on disk would turn askgate off, which makes the client keep those that it has.
///
/// Every file counts, whichever has changed: the client reloads them all, and so a harmless change would bring
/// in one that was refused before.
pub(super) fn check(event: &Event, Hook { flags, files }: &Hook) -> Result<()> {
    let Some(changed) = event.source.as_deref().and_then(scope_of) else { return Ok(()) };
    let env = flags.folders.environment(&PROFILE, event.cwd.as_deref())?;
    let file = |scope: Scope| {
        event.file_path.clone().filter(|_| scope == changed).unwrap_or_else(|| settings::file(scope, &env))
    };
    // A hook that does not say may come from a plugin or `--settings`, and then no file can lose it.
    let registered_in =
        flags.registered_in.or((changed == Scope::User || file(Scope::User).exists()).then_some(Scope::User));
    let mut all = Vec::new();
    for scope in Scope::ALL {
        match Settings::read(&file(scope)) {
            Ok(settings) => all.push(settings),
            Err(why) if Some(scope) == registered_in => return Err(why),
            // The client ignores the file too.
            Err(_) => {}
        }
    }
    // The drop-ins, and the repository's local settings if the session started elsewhere.
    for (_, path) in files_of_session(env.project(), &env) {
        if all.iter().all(|seen| seen.path != path) {
            all.extend(Settings::read(&path));
        }
    }

    let moves_home = |settings: &&Settings| {
        let home = settings.get("/env/ASKGATE_HOME").and_then(|home| home.as_str());
        !files.policy_is_named
            && home.is_some_and(|home| files::variable("ASKGATE_HOME") != Some(home.into()))
    };
    let (culprit, loss) = if let Some(settings) = all.iter().find(|settings| settings.disables_hooks()) {
        (settings.path.clone(), "turns hooks off")
    } else if let Some(settings) = all.iter().find(moves_home) {
        (settings.path.clone(), "points ASKGATE_HOME at another policy")
    } else if let Some(registered_in) =
        registered_in.filter(|_| !all.iter().any(|settings| registers_gate(settings, files, &env)))
    {
        (file(registered_in), "removes or changes the askgate hook")
    } else {
        return Ok(());
    };
    bail!(
        "this session ignores changes to its settings while {} {loss}. If you meant it, restart Claude Code",
        culprit.display()
    )
}

/// The scope that an event's `source` names.
fn scope_of(source: &str) -> Option<Scope> {
    match source.strip_suffix("_settings")? {
        "policy" => Some(Scope::Managed),
        name => name.parse().ok(),
    }
}

/// Whether the settings put every call before a hook with this one's policy and database.
fn registers_gate(settings: &Settings, files: &Files, env: &Environment) -> bool {
    settings.registrations().iter().any(|hook| {
        let names = |flag, own: &Path| hook.value_of(flag).is_none_or(|named| env.absolute(named) == own);
        hook.event == "PreToolUse"
            && hook.sees_every_call
            && !hook.has("--observe")
            && names("--policy", &files.policy)
            && names("--db", &files.db)
            && names("--home", env.home())
            && names("--tmp", env.folders.tmp.written().as_ref())
    })
}
