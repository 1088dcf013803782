//! Keeps a running session from losing the gate to a change in its settings.

use std::path::Path;

use anyhow::{Result, bail};

use super::Options;
use super::event::Event;
use crate::actions::Scene;
use crate::files::{self, Files};
use crate::setup::{Scope, Settings};

/// Fails if the changed settings would turn askgate off, which makes the client keep the old ones.
pub(super) fn check(event: &Event, files: &Files, options: &Options) -> Result<()> {
    let Some(scope) = event.source.as_deref().and_then(Scope::of_source) else { return Ok(()) };
    let scene = Scene::here(event.cwd.as_deref())?;
    let path = event.file_path.clone().unwrap_or_else(|| scope.file(&scene));
    let is_ours = scope == options.registered_in;
    let settings = match Settings::read(&path) {
        Ok(settings) => settings,
        Err(why) if is_ours => return Err(why),
        // The client ignores the file too.
        Err(_) => return Ok(()),
    };

    let registers_this_gate = |settings: &Settings| {
        settings.registrations().iter().any(|hook| {
            let names = |flag, own: &Path| {
                hook.value_of(flag).is_none_or(|named| scene.absolute(named, &scene.cwd) == own)
            };
            hook.event == "PreToolUse"
                && hook.sees_every_call
                && !hook.has("--observe")
                && names("--policy", &files.policy)
                && names("--db", &files.db)
        })
    };
    let mut others = Scope::ALL
        .iter()
        .filter(|other| **other != scope)
        .filter_map(|other| Settings::read(&other.file(&scene)).ok());
    let moves_home = settings
        .variable("ASKGATE_HOME")
        .is_some_and(|home| files::variable("ASKGATE_HOME") != Some(home.into()));
    let loss = if settings.disables_hooks() {
        "it turns hooks off"
    } else if moves_home && !files.policy_is_named {
        "it points ASKGATE_HOME at another policy"
    } else if is_ours
        && !registers_this_gate(&settings)
        && !others.any(|settings| registers_this_gate(&settings))
    {
        "it removes or changes the askgate hook"
    } else {
        return Ok(());
    };
    bail!(
        "this session ignores the change to {}: {loss}. If you meant it, restart Claude Code",
        path.display()
    )
}
