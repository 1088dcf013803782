//! `schemas sync`, `schemas add` and `schemas list`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use serde::Serialize;

use super::Outcome;
use super::output::{self, cell};
use crate::actions::Scene;
use crate::files::{self, Files};
use crate::schemas::{self, Catalog};
use crate::store::{Change, SchemaRecord, Store};
use crate::time::{self, Time};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Ask Claude Code's MCP servers for their tools' schemas, and store them
    #[command(after_help = "Example:\n  askgate schemas sync --timeout 1m")]
    Sync(Sync),
    /// Store the schemas in a `tools/list` reply or a Messages API `tools` array
    #[command(after_help = "Example:\n  askgate schemas add tools.json --server github")]
    Add(Add),
    /// List the stored schemas
    #[command(after_help = "Example:\n  askgate schemas list --json")]
    List {
        /// Print one tool per line, with its schema
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
pub(super) struct Sync {
    /// How long each server gets to start and answer
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    timeout: Duration,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub(super) struct Add {
    /// The JSON file, or - for stdin
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The MCP server that the tools belong to, by its name in the client
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    server: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
struct Format {
    /// Print one line for each tool, and for each server that gave none
    #[arg(long)]
    json: bool,
}

/// One line of the report.
#[derive(Serialize)]
struct Finding<'f> {
    source: &'f str,
    tool_name: Option<&'f str>,
    status: &'f str,
    reason: Option<String>,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let timeout = time::duration(text)?.unsigned_abs();
    if timeout.is_zero() {
        Err("no server answers in no time; choose more than 0s".into())
    } else {
        Ok(timeout)
    }
}

impl Command {
    pub fn run(self, files: &Files) -> Result<Outcome> {
        match self {
            Self::Sync(sync) => sync.run(files),
            Self::Add(add) => add.run(files),
            Self::List { json } => {
                list(&Store::open_or_empty(&files.db)?.schemas()?, json).map(|()| Outcome::Done)
            }
        }
    }
}

impl Sync {
    fn run(&self, files: &Files) -> Result<Outcome> {
        let (scene, store) = (Scene::here(None)?, Store::open(&files.db)?);
        let servers = schemas::servers(&scene)?;
        if servers.enabled.is_empty() && servers.skipped.is_empty() && !self.format.json {
            output::line("Claude Code has no MCP server configured for this folder.")?;
        }
        let left_out = |server: &str, status, reason| {
            self.format.print(&Finding {
                source: &format!("server {server}"),
                tool_name: None,
                status,
                reason: Some(reason),
            })
        };
        let mut outcome = Outcome::Done;
        for (server, catalog) in schemas::ask_all(servers.enabled, &scene, self.timeout)? {
            outcome = outcome.max(match catalog {
                Ok(catalog) => self.format.store(&store, &catalog)?,
                Err(why) => left_out(&server, "failed", format!("{why:#}")).map(|()| Outcome::Objected)?,
            });
        }
        for (server, reason) in servers.skipped {
            left_out(&server, "skipped", reason.to_owned())?;
        }
        Ok(outcome)
    }
}

impl Add {
    fn run(&self, files: &Files) -> Result<Outcome> {
        let (name, text) = if self.file == Path::new("-") {
            ("stdin".to_owned(), io::read_to_string(io::stdin()).context("cannot read stdin")?)
        } else {
            (self.file.display().to_string(), files::read(&self.file)?)
        };
        let catalog = Catalog::parse(&name, &text, self.server.as_deref())?;
        self.format.store(&Store::open(&files.db)?, &catalog)
    }
}

impl Format {
    /// Stores a catalog, and reports what that changed.
    fn store(&self, store: &Store, catalog: &Catalog) -> Result<Outcome> {
        let source = catalog.source.as_str();
        let changes = store.store_schemas(catalog, Time::now())?;
        for (tool, change) in changes.iter().filter(|(_, change)| self.json || **change != Change::Unchanged)
        {
            self.print(&Finding { source, tool_name: Some(tool), status: change.as_str(), reason: None })?;
        }
        let mut outcome = Outcome::Done;
        for (tool, why) in catalog.rejected() {
            self.print(&Finding {
                source,
                tool_name: Some(tool),
                status: "rejected",
                reason: Some(why.to_string()),
            })?;
            outcome = Outcome::Objected;
        }
        if !self.json {
            let unchanged = changes.values().filter(|change| **change == Change::Unchanged).count();
            output::line(format!(
                "{source}: {} stored, {unchanged} of them unchanged",
                catalog.usable().count()
            ))?;
        }
        Ok(outcome)
    }

    fn print(&self, finding: &Finding) -> Result<()> {
        if self.json {
            return output::json(finding);
        }
        let reason = finding.reason.as_ref().map_or_else(String::new, |reason| format!(": {reason}"));
        output::line(format!("{:<8} {}{reason}", finding.status, finding.tool_name.unwrap_or(finding.source)))
    }
}

fn list(schemas: &[SchemaRecord], json: bool) -> Result<()> {
    if json {
        return schemas.iter().try_for_each(output::json);
    }
    if schemas.is_empty() {
        return output::line("No schema is stored; `askgate schemas sync` asks your MCP servers for theirs.");
    }
    let row = |record: &SchemaRecord| {
        [&record.tool_name, &record.stored_at.local(), &record.source].map(cell).into()
    };
    output::table(&["TOOL", "STORED", "SOURCE"], schemas.iter().map(row))
}
