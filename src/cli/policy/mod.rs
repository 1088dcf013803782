//! `policy` and its subcommands.

mod check;
mod diff;
mod edit;
mod fmt;
mod init;
mod packs;
mod permissions;
mod schema;
mod suggest;
mod test;
mod trust;
mod upgrade;

use std::path::PathBuf;

use anyhow::{Result, bail};
use askgate_common::json::closest;
use askgate_common::text;
use askgate_gate::Files;
use askgate_policy::{PACKS, Pack, STARTERS, Source};
use clap::Subcommand;

use super::{Exit, output};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a starter policy
    #[command(after_help = "Example:\n  askgate policy init guard")]
    Init(init::Init),
    /// Open your policy in $VISUAL or $EDITOR, and save it if it has no error
    #[command(after_help = "Example:\n  EDITOR='code --wait' askgate policy edit")]
    Edit,
    /// List the packs that a policy can include, or show one
    #[command(after_help = "Example:\n  askgate policy packs guard")]
    Packs(packs::Packs),
    /// Turn a copy of an old starter into an include, and keep your own changes
    #[command(after_help = "Example:\n  askgate policy upgrade --dry-run")]
    Upgrade(upgrade::Upgrade),
    /// Find the errors in a policy, and the rules that are likely mistakes
    #[command(after_help = "Example:\n  askgate policy check --strict .askgate/policy.json")]
    Check(check::Check),
    /// Lay a policy out in the usual way
    #[command(after_help = "Example:\n  askgate policy fmt --check")]
    Fmt(fmt::Fmt),
    /// Run the tests that a policy carries
    #[command(after_help = "Example:\n  askgate policy test .askgate/policy.json")]
    Test(test::Test),
    /// Say what a change to a policy does, and exit 1 if it loosens anything
    #[command(after_help = "Example:\n  askgate policy diff old.json new.json --replay --since 30d")]
    Diff(diff::Diff),
    /// Print a policy made from the permissions in Claude Code's settings
    #[command(after_help = "Example:\n  askgate policy import .claude/settings.json > imported.json")]
    Import(permissions::Import),
    /// Print a policy as Claude Code's permissions, erring on the strict side
    #[command(after_help = "Example:\n  askgate policy export --project > settings.json")]
    Export(permissions::Export),
    /// Propose rules for the calls that keep being asked about
    #[command(after_help = "Example:\n  askgate policy suggest --min 5 --apply")]
    Suggest(suggest::Suggest),
    /// Print the JSON Schema of a policy or of a record
    #[command(after_help = "Example:\n  askgate policy schema > policy.schema.json")]
    Schema(schema::Schema),
    /// Let this project's .askgate/policy.json, as it is now, add its allows to yours
    #[command(after_help = "Example:\n  askgate policy trust")]
    Trust(trust::Trust),
}

impl Command {
    pub fn run(self, files: Files) -> Result<Exit> {
        match self {
            Self::Init(init) => init.run(&files),
            Self::Edit => edit::run(&files),
            Self::Packs(packs) => packs.run(),
            Self::Upgrade(upgrade) => upgrade.run(&files),
            Self::Check(check) => check.run(&files),
            Self::Fmt(fmt) => fmt.run(&files),
            Self::Test(test) => test.run(&files),
            Self::Diff(diff) => diff.run(&files),
            Self::Import(import) => import.run(&files),
            Self::Export(export) => export.run(&files),
            Self::Suggest(suggest) => suggest.run(&files),
            Self::Schema(schema) => schema.run(),
            Self::Trust(trust) => trust.run(&files),
        }
    }
}

/// The policy in `file`, or a pack of that name, or the user's policy if none is named.
fn source(file: Option<&PathBuf>, files: &Files) -> Result<Source> {
    let Some(file) = file else { return files.user_policy() };
    // Many a project has a folder called `docker` or `python`.
    let name = file.to_str().filter(|_| !file.exists() || file.is_dir());
    if let Some(pack) = name.and_then(Pack::named) {
        let alone = || format!(r#"{{ "version": 1, "include": ["{}"] }}"#, pack.name);
        let starter = STARTERS.iter().find(|(name, _)| *name == pack.name);
        let text = starter.map_or_else(alone, |(_, text)| (*text).into());
        return Ok(Source { name: pack.name.into(), text });
    }
    let bare = name.filter(|name| !name.contains(['/', '.']));
    if let Some(pack) = bare.and_then(|name| closest(name, PACKS.iter().map(|pack| pack.name))) {
        bail!("{}: no such file or pack; did you mean {pack:?}?", file.display());
    }
    Source::read_named(file)
}

/// Runs `work` on each file, or on the user's policy if none is named. An error in one does not stop the rest.
fn for_each(named: &[PathBuf], mut work: impl FnMut(Option<&PathBuf>) -> Result<Exit>) -> Result<Exit> {
    if named.is_empty() {
        return work(None);
    }
    named.iter().try_fold(Exit::Success, |outcome, file| match work(Some(file)) {
        Ok(this) => Ok(outcome.max(this)),
        Err(why) if output::has_lost_reader(&why) => Err(why),
        Err(why) => {
            text::warn(format!("{why:#}"));
            Ok(Exit::Failure)
        }
    })
}

fn failure_if(has_finding: bool) -> Exit {
    if has_finding { Exit::Failure } else { Exit::Success }
}
