//! `schemas sync`, `schemas add`, `schemas remove` and `schemas list`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use askgate_common::{files, text};
use askgate_gate::{Files, Registry, SchemaChange, SchemaRecord};
use askgate_hosts::clients::claude_code::mcp;
use askgate_hosts::environment;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use serde::Serialize;

use super::Exit;
use super::output::{self, cell};
use crate::schemas::{self, Catalog};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Ask Claude Code's MCP servers for their tools' schemas, and store them
    #[command(after_help = "Example:\n  askgate schemas sync --timeout 1m")]
    Sync(Sync),
    /// Store the schemas in a `tools/list` reply or a Messages API `tools` array
    #[command(after_help = "Example:\n  askgate schemas add tools.json --server github")]
    Add(Add),
    /// Remove stored schemas
    #[command(after_help = "Example:\n  askgate schemas remove 'mcp__github__*'")]
    Remove(Remove),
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
pub(super) struct Remove {
    /// The tools' names as `schemas list` shows them, or globs over them
    #[arg(required = true, value_name = "TOOL")]
    tools: Vec<String>,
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
struct ReportLine<'f> {
    source: &'f str,
    tool_name: Option<&'f str>,
    status: &'f str,
    reason: Option<String>,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let timeout = askgate_policy::duration(text)?.unsigned_abs();
    if timeout.is_zero() {
        Err("no server answers in no time; choose more than 0s".into())
    } else {
        Ok(timeout)
    }
}

impl Command {
    pub fn run(self, files: &Files) -> Result<Exit> {
        match self {
            Self::Sync(sync) => sync.run(files),
            Self::Add(add) => add.run(files),
            Self::Remove(remove) => remove.run(files),
            Self::List { json } => {
                list(&Registry::open_or_empty(files)?.schemas()?, json).map(|()| Exit::Success)
            }
        }
    }
}

impl Sync {
    fn run(&self, files: &Files) -> Result<Exit> {
        let (env, store) = (environment(None)?, Registry::open(files)?);
        let servers = mcp::servers(&env)?;
        if servers.enabled.is_empty() && servers.skipped.is_empty() && !self.format.json {
            output::line("Claude Code has no MCP server configured for this folder.")?;
        }
        let left_out = |server: &str, status, reason| {
            self.format.print(&ReportLine {
                source: &format!("server {server}"),
                tool_name: None,
                status,
                reason: Some(reason),
            })
        };
        let mut outcome = Exit::Success;
        for (server, catalog) in schemas::ask_all(servers.enabled, &env, self.timeout)? {
            outcome = outcome.max(match catalog {
                Ok(catalog) => self.format.store(&store, &catalog)?,
                Err(why) => left_out(&server, "failed", format!("{why:#}")).map(|()| Exit::Failure)?,
            });
        }
        for (server, reason) in servers.skipped {
            left_out(&server, "skipped", reason.to_owned())?;
        }
        Ok(outcome)
    }
}

impl Add {
    fn run(&self, files: &Files) -> Result<Exit> {
        let (name, text) = if self.file == Path::new("-") {
            ("stdin".to_owned(), io::read_to_string(io::stdin()).context("cannot read stdin")?)
        } else {
            (self.file.display().to_string(), files::read_named(&self.file)?)
        };
        let catalog = Catalog::parse(&name, &text, self.server.as_deref())?;
        if let Some(cursor) = &catalog.next_cursor {
            text::warn(format!(
                "{name} is one page of a longer list, and the later tools get no schema from it; add the reply to `tools/list` with the cursor {cursor} too, or run `askgate schemas sync`"
            ));
        }
        self.format.store(&Registry::open(files)?, &catalog)
    }
}

impl Remove {
    fn run(&self, files: &Files) -> Result<Exit> {
        let (store, mut outcome) = (Registry::open_or_empty(files)?, Exit::Success);
        for pattern in &self.tools {
            let removed = store.remove_schemas(pattern)?;
            if removed.is_empty() {
                text::warn(format!(
                    "no schema is stored for {pattern:?}; `askgate schemas list` shows those that are"
                ));
                outcome = Exit::Failure;
            }
            for (tool, source) in &removed {
                let status = SchemaChange::Removed.as_str();
                self.format.print(&ReportLine { source, tool_name: Some(tool), status, reason: None })?;
            }
        }
        Ok(outcome)
    }
}

impl Format {
    /// Stores a catalog, and reports what that changed.
    fn store(&self, store: &Registry, catalog: &Catalog) -> Result<Exit> {
        let source = catalog.source.as_str();
        let (usable, all): (Vec<_>, Vec<_>) = (catalog.usable().collect(), catalog.names().collect());
        let changes = store.store_schemas(source, &usable, catalog.is_complete.then_some(&all))?;
        for (tool, change) in
            changes.iter().filter(|(_, change)| self.json || **change != SchemaChange::Unchanged)
        {
            self.print(&ReportLine { source, tool_name: Some(tool), status: change.as_str(), reason: None })?;
        }
        let mut outcome = Exit::Success;
        for (tool, why) in catalog.rejected() {
            self.print(&ReportLine {
                source,
                tool_name: Some(tool),
                status: "rejected",
                reason: Some(why.to_string()),
            })?;
            outcome = Exit::Failure;
        }
        if !self.json {
            let unchanged = changes.values().filter(|change| **change == SchemaChange::Unchanged).count();
            output::line(format!("{source}: {} stored, {unchanged} of them unchanged", usable.len()))?;
        }
        Ok(outcome)
    }

    fn print(&self, line: &ReportLine) -> Result<()> {
        if self.json {
            return output::json(line);
        }
        let reason = line.reason.as_ref().map_or_else(String::new, |reason| format!(": {reason}"));
        output::line(format!("{:<8} {}{reason}", line.status, line.tool_name.unwrap_or(line.source)))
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
