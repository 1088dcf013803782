//! `grants` and `grants revoke`.

use anyhow::Result;
use askgate_common::text;
use askgate_gate::{Approvals, Files, GrantRecord, Time, process, roughly};
use clap::{Args, Subcommand};

use super::Exit;
use super::output::{self, cell};
use askgate_review::view;

#[derive(Args)]
#[command(disable_help_subcommand = true)]
pub(super) struct Grants {
    #[command(subcommand)]
    command: Option<Command>,
    /// List those that have ended too
    #[arg(long)]
    all: bool,
    /// Print one grant record per line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the grants, as `askgate grants` does
    #[command(after_help = "Example:\n  askgate grants list --all")]
    List {
        /// List those that have ended too
        #[arg(long)]
        all: bool,
    },
    /// End grants now
    #[command(after_help = "Example:\n  askgate grants revoke 4TXW9C")]
    Revoke {
        /// Grant ids, or unique starts or ends of them
        #[arg(value_name = "ID", required_unless_present = "all", conflicts_with = "all")]
        ids: Vec<String>,
        /// End every grant
        #[arg(long)]
        all: bool,
    },
}

impl Grants {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let (approvals, now) = (Approvals::open_or_empty(files)?, Time::now());
        match &self.command {
            None => self.list(&approvals.grants(self.all, now)?, now),
            Some(Command::List { all }) => self.list(&approvals.grants(*all || self.all, now)?, now),
            Some(Command::Revoke { ids, all: false }) => self.revoke(&approvals, ids),
            Some(Command::Revoke { all: true, .. }) => {
                let ids: Vec<String> =
                    approvals.grants(false, now)?.into_iter().map(|grant| grant.id).collect();
                self.revoke(&approvals, &ids)
            }
        }
    }

    fn list(&self, grants: &[GrantRecord], now: Time) -> Result<Exit> {
        let row = |grant: &GrantRecord| {
            let until = match (&grant.revoked_by, &grant.session_id) {
                (Some(actor), _) => format!("revoked by {actor}"),
                _ if grant.ends_at <= now => "ended".to_owned(),
                (None, Some(session)) => format!("session {}", view::session_name(session)),
                (None, None) => format!("{} more", roughly(grant.ends_at.since(now))),
            };
            let repository = view::repository_name(&grant.repository);
            [&grant.id, &repository, &until, &grant.actor, &grant.allows.join("; ")].map(cell).into()
        };
        match grants {
            _ if self.json => grants.iter().try_for_each(output::json)?,
            [] => output::line("No grant is in force.")?,
            _ => output::table(&["ID", "REPOSITORY", "FOR", "BY", "ALLOWS"], grants.iter().map(row))?,
        }
        Ok(Exit::Success)
    }

    /// Revokes each that it can, whatever is wrong with the others.
    fn revoke(&self, approvals: &Approvals, ids: &[String]) -> Result<Exit> {
        let mut outcome = Exit::Success;
        for id in ids {
            match approvals.revoke(id, &process::actor(), Time::now()) {
                Ok(grant) if self.json => output::json(&grant)?,
                Ok(grant) => output::line(format!("Revoked {}: {}", grant.id, grant.allows.join("; ")))?,
                Err(why) => {
                    text::warn(format!("{why:#}"));
                    outcome = Exit::Failure;
                }
            }
        }
        Ok(outcome)
    }
}
