//! The set-up of a client that reads its hooks from one file of the user's, and runs each as a shell line.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use askgate_analysis::Environment;
use askgate_common::files;
use askgate_policy::Lifetime;
use serde_json::Value;

use super::{
    Check, Examination, Format, Installation, Notes, Registration, SecondFile, Settings, Setup,
    is_this_binary,
};
use crate::client::{Client, Profile};
use crate::flags::{AskMode, Scope};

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
    fn settings(&self, scope: Scope, env: &Environment) -> Result<Settings> {
        let title = self.profile().title;
        ensure!(
            scope == Scope::User,
            "{title} has no --{scope} hooks; leave it out, and the hook goes in your own settings"
        );
        self.read(env)
    }

    fn install(&self, settings: &mut Settings, wanted: &Installation) -> Result<Notes> {
        let Profile { host, title, program, .. } = self.profile();
        ensure!(
            wanted.ask != Some(AskMode::Dialog),
            "{title} has no dialog that askgate can open; choose --ask wait or --ask deny"
        );
        if C::FORMAT == Format::Ungrouped {
            settings.keys_mut().entry("version").or_insert(1.into());
        }
        let own = [wanted.program, "--agent", host.name, "--max-wait", &Lifetime::LONGEST.to_string()]
            .map(str::to_owned);
        settings.set_hooks(entries(self, &[&own, wanted.args].concat())?)?;
        settings.second_file = self.rules_for_entry(wanted.sandbox_program, wanted.env)?;

        let waits =
            format!("An ask waits until you answer it in `askgate inbox` or on the web. {}", C::ADVICE);
        let missing = files::program(program).is_none().then(|| {
            format!(
                "there is no {program} on PATH; once there is, run `askgate doctor --agent {}`",
                host.name
            )
        });
        Ok(Notes { lines: vec![waits], warnings: Vec::from_iter(missing) })
    }

    fn uninstall(&self, settings: &mut Settings, _: Scope, env: &Environment) -> Result<Notes> {
        settings.unregister();
        settings.second_file = self.rules_for_entry(None, env)?;
        Ok(Notes::default())
    }

    /// A file that holds nothing any more is removed.
    fn save(&self, settings: &Settings, notes: &mut Notes, env: &Environment) -> Result<Option<PathBuf>> {
        let mut backup = None;
        self.save_with(settings, notes, &mut || {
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
                notes
                    .lines
                    .push(format!("Updated the rules for entering the sandbox in {}.", path.display()));
            }
            SecondFile::Remove(path) => {
                fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?
            }
        }
        let gaps = C::gate(settings).into_iter().flat_map(|_| gaps(self, settings, env));
        notes.warnings.extend(gaps.map(|gap| format!("{}; {}", gap.finding, gap.cure.unwrap_or_default())));
        Ok(backup)
    }

    fn is_registered(&self, env: &Environment) -> bool {
        self.read(env).is_ok_and(|settings| !settings.registrations().is_empty())
    }

    fn examine(&self, env: &Environment) -> Result<Examination> {
        let Profile { title, program, .. } = self.profile();
        let mut checks = vec![match files::program(program) {
            Some(program) => Check::ok("client", format!("{title} is {}", program.display())),
            None => Check::warn("client", format!("no {title} on PATH"), "install it, then run this again"),
        }];
        let settings = match self.read(env) {
            Ok(settings) => settings,
            Err(why) => {
                checks.push(Check::fail("settings", format!("{why:#}"), "mend the file: no hook in it runs"));
                return Ok(Examination { checks, ..Examination::default() });
            }
        };
        let gate = C::gate(&settings);
        checks.push(check_hook(self, &settings, gate.as_ref())?);
        if gate.is_some() {
            let gaps = gaps(self, &settings, env);
            checks.extend(
                gaps.is_empty().then(|| Check::ok("settings", format!("nothing turns {title}'s hooks off"))),
            );
            checks.extend(gaps);
        }
        Ok(Examination { checks, gate, is_projects: false })
    }

    fn check_entry(&self, env: &Environment) -> Option<Check> {
        self.entry_gap(env)
    }

    fn shell_event(&self, session: &str, line: &str, env: &Environment) -> Value {
        self.event_for(session, line, env)
    }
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

fn gaps(client: &impl UserHooks, settings: &Settings, env: &Environment) -> Vec<Check> {
    client
        .gaps(settings, env)
        .unwrap_or_else(|why| vec![Check::fail("settings", format!("{why:#}"), "mend that, and try again")])
}

fn check_hook(client: &impl UserHooks, settings: &Settings, gate: Option<&Registration>) -> Result<Check> {
    let (file, install) = (settings.path.display(), format!("run `{}`", client.install_command()));
    let Some(gate) = gate else {
        return Ok(Check::fail("hook", format!("askgate is not registered in {file}"), install));
    };
    let hooks = settings.registrations();
    let is_intact = |(event, entry): &(String, Value)| {
        hooks.iter().filter(|hook| hook.event == *event).count() == 1
            && settings.list(&format!("/hooks/{event}")).any(|own| own == entry)
            && gate.value_of("--agent") == Some(client.profile().host.name)
    };
    let altered: Vec<String> = entries(client, &gate.words)?
        .into_iter()
        .filter(|entry| !is_intact(entry))
        .map(|(event, _)| event)
        .collect();
    Ok(match gate.program() {
        None => Check::fail(
            "hook",
            format!("{file} runs {}, which is missing or no program", gate.words[0]),
            install,
        ),
        _ if !altered.is_empty() => Check::fail(
            "hook",
            format!("{} in {file} is missing or altered, so calls may slip by", altered.join(", ")),
            install,
        ),
        _ if gate.has("--observe") => {
            let finding = format!("the hook in {file} only observes: the policy is not enforced");
            Check::warn("hook", finding, format!("{install} without --observe"))
        }
        Some(other) if !is_this_binary(&other) => Check::warn(
            "hook",
            format!("{file} runs {}, which is not this askgate", other.display()),
            install,
        ),
        Some(_) => Check::ok("hook", format!("registered in {file}")),
    })
}

pub(crate) fn read_all(files: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Settings>> {
    files.into_iter().map(|file| Settings::read_as(&file, Format::WithComments)).collect()
}

pub(crate) fn turned_off(file: &Path, setting: &str) -> Check {
    Check::fail(
        "settings",
        format!("{} turns askgate's hook off", file.display()),
        format!("remove {setting:?} from it"),
    )
}
