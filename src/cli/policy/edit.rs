//! `policy edit`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use askgate_authoring::save_edited;
use askgate_common::{files, text};
use askgate_gate::{Approvals, Files, process};
use askgate_policy::Source;
use askgate_review::Approver;

use super::check;
use crate::cli::answer::also_approved;
use crate::cli::{Exit, output};

/// The editor works on a copy, so that no agent's call meets a policy that is half written or broken.
pub(super) fn run(files: &Files) -> Result<Exit> {
    let approver = Approver::new(Approvals::open_or_empty(files)?, files, process::actor())?;
    approver.check_outside_session()?;
    let read = || Source::of_user(&files.policy, files.policy_is_named).map(|source| source.text);
    let original = read()?;
    let mut copy =
        tempfile::Builder::new().prefix("policy-").suffix(".json").tempfile_in(files.drafts_folder()?)?;
    fs::write(&copy, &original)?;

    let saved = edited(copy.path(), &original, files).and_then(|new| {
        let save = |new: String| approver.covering(|| save_edited(&files.policy, read, &original, &new));
        new.map(save).transpose()
    });
    match saved {
        Ok(None) => output::line("Nothing was changed.")?,
        Ok(Some(((), covered))) => {
            output::line(format!("Saved {}.", files.policy.display()))?;
            covered.iter().map(also_approved).try_for_each(output::line)?;
        }
        Err(why) if fs::read(&copy).is_ok_and(|kept| kept != original.as_bytes()) => {
            copy.disable_cleanup(true);
            bail!("{why:#}; your policy is as it was, and your text is kept in {}", copy.path().display())
        }
        Err(why) => return Err(why),
    }
    Ok(Exit::Success)
}

/// The text once it has no error, or `None` if it is the same as before.
fn edited(copy: &Path, original: &str, files: &Files) -> Result<Option<String>> {
    loop {
        open_editor(copy)?;
        let checked = files::read(copy).and_then(|text| {
            let source = Source { name: files.policy.display().to_string(), text: text.clone() };
            Ok((check::passes(source, files)?, text))
        });
        match checked {
            Ok((true, text)) => return Ok(Some(text).filter(|text| text != original)),
            Ok((false, _)) => {}
            Err(why) => text::warn(format!("{why:#}")),
        }
        ensure!(wants_to_go_on()?, "the text has an error");
    }
}

fn open_editor(file: &Path) -> Result<()> {
    let named = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|editor| !editor.is_empty()));
    let editor = named.as_deref().unwrap_or("vi");
    // As for git, the variable is a shell command, such as `code --wait`.
    let status = Command::new("/bin/sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file).status();
    ensure!(
        status.context("cannot run /bin/sh")?.success(),
        "the editor `{editor}` failed; name another in EDITOR"
    );
    Ok(())
}

fn wants_to_go_on() -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    eprint!("Edit it again? [Y/n] ");
    let mut answer = String::new();
    Ok(io::stdin().read_line(&mut answer)? > 0 && !answer.trim().to_lowercase().starts_with('n'))
}
