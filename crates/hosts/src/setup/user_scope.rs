//! The checks for a client whose hook goes in the user's own settings only.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use askgate_common::files;

use super::{Check, Format, Installation, Notes, Registration, Settings, Setup, is_this_binary};
use crate::client::Profile;
use crate::flags::{AskMode, Scope};

pub(crate) fn check_scope(Profile { title, .. }: &Profile, scope: Scope) -> Result<()> {
    ensure!(
        scope == Scope::User,
        "{title} has no --{scope} hooks; leave it out, and the hook goes in your own settings"
    );
    Ok(())
}

/// Refuses what the client cannot do, and warns if the client is missing.
pub(crate) fn check_installation(client: &Profile, wanted: &Installation, has_dialog: bool) -> Result<Notes> {
    let Profile { host, title, program, .. } = client;
    check_scope(client, wanted.scope)?;
    ensure!(
        has_dialog || wanted.ask != Some(AskMode::Dialog),
        "{title} has no dialog that askgate can open; choose --ask wait or --ask deny"
    );
    let missing = files::program(program).is_none().then(|| {
        format!("there is no {program} on PATH; once there is, run `askgate doctor --agent {}`", host.name)
    });
    Ok(Notes { lines: Vec::new(), warnings: Vec::from_iter(missing) })
}

pub(crate) fn check_client(Profile { title, program, .. }: &Profile) -> Check {
    match files::program(program) {
        Some(program) => Check::ok("client", format!("{title} is {}", program.display())),
        None => Check::warn("client", format!("no {title} on PATH"), "install it, then run this again"),
    }
}

/// Checks the hook that comes before a call. `altered` names what in `file` is not as `install` would write it.
pub(crate) fn check_gate(
    client: &impl Setup,
    file: &Path,
    gate: Option<&Registration>,
    altered: Option<&str>,
) -> Check {
    let (file, install) = (file.display(), format!("run `{}`", client.install_command()));
    let Some(gate) = gate else {
        return Check::fail("hook", format!("askgate is not registered in {file}"), install);
    };
    match (gate.program(), altered) {
        (None, _) => Check::fail(
            "hook",
            format!("{file} runs {}, which is missing or no program", gate.words[0]),
            install,
        ),
        (_, Some(part)) => Check::fail(
            "hook",
            format!("{part} in {file} is missing or altered, so calls may slip by"),
            install,
        ),
        _ if gate.has("--observe") => {
            let finding = format!("the hook in {file} only observes: the policy is not enforced");
            Check::warn("hook", finding, format!("{install} without --observe"))
        }
        (Some(other), _) if !is_this_binary(&other) => Check::warn(
            "hook",
            format!("{file} runs {}, which is not this askgate", other.display()),
            install,
        ),
        (Some(_), None) => Check::ok("hook", format!("registered in {file}")),
    }
}

/// The checks to show for `gaps`, the settings that would keep the hook from running.
pub(crate) fn check_gaps(Profile { title, .. }: &Profile, gaps: Result<Vec<Check>>) -> Vec<Check> {
    match gaps {
        Err(why) => vec![Check::fail("settings", format!("{why:#}"), "mend that, and try again")],
        Ok(gaps) if gaps.is_empty() => {
            vec![Check::ok("settings", format!("nothing turns {title}'s hooks off"))]
        }
        Ok(gaps) => gaps,
    }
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
