//! The set-up of a client that reads its hooks from one file of the user's, and runs each as a shell line.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use askgate_analysis::Environment;
use askgate_common::files;
use askgate_policy::Lifetime;
use serde_json::Value;

use super::{
    Change, Check, Examination, Format, Installation, Notes, Registration, SecondFile, Settings, Setup,
    check_client, check_gaps, check_gate, check_installation, check_scope,
};
use crate::client::Client;
use crate::flags::Scope;

/// In seconds, for a hook that may wait for a person. It outlasts any request.
pub(crate) const LONG_TIMEOUT: u32 = 86_700;
pub(crate) const SHORT_TIMEOUT: u32 = 30;

pub(crate) trait UserHooks: Client {
    const FORMAT: Format;
    /// The event that comes before a call.
    const BEFORE_CALL: &str;
    /// What the user must know once the hook is registered.
    const ADVICE: &str;

    fn hooks_file(&self, env: &Environment) -> PathBuf;

    /// The entry of each event. `gate` is the shell line for the event before a call, and `command` for the others.
    fn entries(&self, gate: &str, command: &str, is_observer: bool) -> Vec<(&'static str, Value)>;

    /// What would keep the registered hook from running in the current folder.
    fn gaps(&self, settings: &Settings, env: &Environment) -> Result<Vec<Check>>;

    /// See [`Setup::shell_event`].
    fn event_for(&self, session: &str, line: &str, env: &Environment) -> Value;

    /// The rules under which the client runs the lines before a confined command. With no `program`, their removal.
    fn rules_for_entry(&self, _program: Option<&[String]>, _env: &Environment) -> Result<SecondFile> {
        Ok(SecondFile::None)
    }

    /// See [`Setup::check_entry`].
    fn entry_gap(&self, _env: &Environment) -> Option<Check> {
        None
    }

    /// Has `write` save the settings, for a client that must be told more.
    fn save_with(
        &self,
        _settings: &Settings,
        _notes: &mut Notes,
        write: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        write()
    }

    fn read(&self, env: &Environment) -> Result<Settings> {
        Settings::read_as(&self.hooks_file(env), Self::FORMAT)
    }

    fn gate(settings: &Settings) -> Option<Registration> {
        settings.registrations().into_iter().find(|hook| hook.event == Self::BEFORE_CALL)
    }
}

impl<C: UserHooks> Setup for C {
    fn installed(&self, scope: Scope, env: &Environment) -> Result<Vec<Registration>> {
        check_scope(self.profile(), scope)?;
        Ok(self.read(env)?.replaceable())
    }

    fn install(&self, wanted: &Installation) -> Result<Change<'_>> {
        let (profile, env) = (self.profile(), wanted.env.clone());
        let (mut notes, mut settings) = (check_installation(profile, wanted, false)?, self.read(&env)?);
        if C::FORMAT == Format::Ungrouped {
            settings.keys_mut().entry("version").or_insert(1.into());
        }
        let own =
            [wanted.program, "--agent", profile.host.name, "--max-wait", &Lifetime::LONGEST.to_string()]
                .map(str::to_owned);
        settings.set_hooks(entries(self, &[&own, wanted.args].concat())?)?;
        settings.second_file = self.rules_for_entry(wanted.sandbox_program, &env)?;
        notes.lines.push(format!(
            "An ask waits until you answer it in `askgate inbox` or on the web. {}",
            C::ADVICE
        ));
        Ok(settings.into_change(notes, move |settings, notes| {
            let backup = save(self, settings, notes)?;
            let gaps = check_gaps(profile, self.gaps(settings, &env));
            notes.warnings.extend(gaps.iter().filter_map(Check::warning));
            Ok(backup)
        }))
    }

    fn uninstall(&self, scope: Scope, env: &Environment) -> Result<Change<'_>> {
        check_scope(self.profile(), scope)?;
        let mut settings = self.read(env)?;
        settings.unregister();
        settings.second_file = self.rules_for_entry(None, env)?;
        Ok(settings.into_change(Notes::default(), |settings, notes| save(self, settings, notes)))
    }

    fn is_registered(&self, env: &Environment) -> bool {
        self.read(env).is_ok_and(|settings| !settings.registrations().is_empty())
    }

    fn examine(&self, env: &Environment) -> Result<Examination> {
        let mut checks = vec![check_client(self.profile())];
        let settings = match self.read(env) {
            Ok(settings) => settings,
            Err(why) => {
                checks.push(Check::fail("settings", format!("{why:#}"), "mend the file: no hook in it runs"));
                return Ok(Examination { checks, ..Examination::default() });
            }
        };
        let gate = C::gate(&settings);
        let altered = gate.as_ref().map_or(Ok(None), |gate| altered_events(self, &settings, gate))?;
        checks.push(check_gate(self, &settings.path, gate.as_ref(), altered.as_deref()));
        checks.extend(gate.iter().flat_map(|_| check_gaps(self.profile(), self.gaps(&settings, env))));
        Ok(Examination { checks, gate, is_projects: false })
    }

    fn check_entry(&self, env: &Environment) -> Option<Check> {
        self.entry_gap(env)
    }

    fn shell_event(&self, session: &str, line: &str, env: &Environment) -> Value {
        self.event_for(session, line, env)
    }
}

/// A file that holds nothing any more is removed.
fn save(client: &impl UserHooks, settings: &Settings, notes: &mut Notes) -> Result<Option<PathBuf>> {
    let mut backup = None;
    client.save_with(settings, notes, &mut || {
        if settings.is_changed() && settings.is_bare() && !settings.path.is_symlink() {
            fs::remove_file(&settings.path)?;
        } else if settings.is_changed() {
            backup = settings.save()?;
        }
        Ok(())
    })?;
    match &settings.second_file {
        SecondFile::None => {}
        SecondFile::Write(path, text) => {
            files::replace(path, text)?;
            notes.lines.push(format!("Updated the rules for entering the sandbox in {}.", path.display()));
        }
        SecondFile::Remove(path) => {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?
        }
    }
    Ok(backup)
}

fn entries(client: &impl UserHooks, words: &[String]) -> Result<Vec<(String, Value)>> {
    let (command, is_observer) =
        (shlex::try_join(words.iter().map(String::as_str))?, words.iter().any(|word| word == "--observe"));
    // An observer must not block, even by being absent.
    let gate = if is_observer { format!("{command} || true") } else { command.clone() };
    Ok(client
        .entries(&gate, &command, is_observer)
        .into_iter()
        .map(|(event, entry)| (event.to_owned(), entry))
        .collect())
}

/// The events whose entries are not as `install` would write them for this hook.
fn altered_events(
    client: &impl UserHooks,
    settings: &Settings,
    gate: &Registration,
) -> Result<Option<String>> {
    let hooks = settings.registrations();
    let is_intact = |(event, entry): &(String, Value)| {
        hooks.iter().filter(|hook| hook.event == *event).count() == 1
            && settings.list(&format!("/hooks/{event}")).any(|own| own == entry)
            && gate.value_of("--agent") == Some(client.profile().host.name)
    };
    let altered = entries(client, &gate.words)?.into_iter().filter(|entry| !is_intact(entry));
    Ok(altered.map(|(event, _)| event).reduce(|events, event| format!("{events}, {event}")))
}
