//! `audit`.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use comfy_table::Cell;

use super::output::{self, cell, effect_cell};
use super::{Outcome, view};
use crate::files::Files;
use crate::store::{AuditFilter, AuditRecord, Store};
use crate::time::Time;

/// A table is held in memory to be laid out, and read by a person.
const TABLE_ROWS: u32 = 50;

#[derive(Args)]
pub(super) struct Audit {
    #[command(flatten)]
    filter: AuditFilter,
    /// Print one audit record per line
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub fn run(mut self, files: &Files) -> Result<Outcome> {
        let store = Store::open_or_empty(&files.db)?;
        if self.json {
            store.audit(&self.filter, Time::now(), |record| output::json(&record))?;
            return Ok(Outcome::Done);
        }
        self.filter.limit.get_or_insert(TABLE_ROWS);
        let mut rows = Vec::new();
        store.audit(&self.filter, Time::now(), |record| {
            rows.push(row(&record));
            Ok(())
        })?;
        if rows.is_empty() {
            output::line("No call matches.")?;
        } else {
            output::table(&["TIME", "EFFECT", "RULE", "RAN", "PROJECT", "CALL"], rows)?;
        }
        Ok(Outcome::Done)
    }
}

fn row(record: &AuditRecord) -> Vec<Cell> {
    let effect =
        if record.enforced { record.effect.to_string() } else { format!("{} (not enforced)", record.effect) };
    let by = record.actor.as_ref().map_or_else(String::new, |actor| format!(" by {actor}"));
    let ran = match (record.remark, record.ran) {
        (Some(remark), _) => remark.as_str().replace('_', " "),
        (None, Some(ran)) => if ran { "yes" } else { "no" }.to_owned(),
        (None, None) => "?".to_owned(),
    };
    vec![
        cell(record.time.local()),
        effect_cell(record.effect, effect + &by),
        cell(view::grounds(record.rule_id.as_deref(), record.reason_code.as_deref())),
        cell(ran),
        cell(view::folder_name(Path::new(&record.project))),
        cell(format!("{} {}", record.tool_name, view::gist(&record.tool_name, &record.input))),
    ]
}
