//! `policy diff`.

use std::path::PathBuf;

use anyhow::Result;
use askgate_authoring::{Change, Direction, Draft, Replayed, diff, flattened, replay};
use askgate_common::text::counted;
use askgate_gate::{Files, Time};
use askgate_policy::Effect;
use clap::Args;
use comfy_table::Cell;
use serde::Serialize;

use super::{failure_if, source};
use crate::cli::Exit;
use crate::cli::output::{self, cell, effect_cell};
use askgate_review::view;

#[derive(Args)]
#[command(allow_missing_positional = true)]
pub(in crate::cli) struct Diff {
    /// The policy or pack before the change [default: yours]
    old: Option<PathBuf>,
    /// The policy or pack after it
    new: PathBuf,
    /// Also judge the audited calls under both, and list those whose outcome changes
    #[arg(long)]
    replay: bool,
    /// Replay only the calls since then: 2h, 7d, 2026-09-23 or a timestamp
    #[arg(long, value_name = "WHEN", requires = "replay")]
    since: Option<Time>,
    /// Print one change or call per line
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Line<'l> {
    Change(&'l Change),
    Call(&'l Replayed),
}

impl Diff {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let (old, new) =
            (Draft::new(source(self.old.as_ref(), files)?)?, Draft::new(source(Some(&self.new), files)?)?);
        let changes = diff(&flattened(&old)?, &flattened(&new)?);
        let (calls, judged) =
            if self.replay { replay(&old, &new, files, self.since)? } else { (Vec::new(), 0) };
        if self.json {
            changes
                .iter()
                .map(Line::Change)
                .chain(calls.iter().map(Line::Call))
                .try_for_each(|line| output::json(&line))?;
        } else {
            print_changes(&changes)?;
            if self.replay {
                print_calls(&calls, judged)?;
            }
        }
        let mut directions =
            changes.iter().map(|change| change.direction).chain(calls.iter().map(|call| call.direction));
        Ok(failure_if(directions.any(|direction| direction == Direction::Looser)))
    }
}

fn direction_cell(direction: Direction, text: &str) -> Cell {
    // Red for what needs a second look, and green for what does not.
    match direction {
        Direction::Looser => effect_cell(Effect::Deny, text),
        Direction::Tighter => effect_cell(Effect::Allow, text),
        Direction::Neutral | Direction::Note => cell(text),
    }
}

pub(super) fn print_changes(changes: &[Change]) -> Result<()> {
    if changes.is_empty() {
        return output::line("No rule or setting differs.");
    }
    let row = |change: &Change| {
        let what = change.rule_id.as_deref().unwrap_or(change.key);
        vec![direction_cell(change.direction, change.direction.as_str()), cell(what), cell(&change.summary)]
    };
    output::table(&[], changes.iter().map(row))
}

fn print_calls(calls: &[Replayed], judged: usize) -> Result<()> {
    let row = |call: &Replayed| {
        let outcome =
            format!("{} to {}{}", call.old.effect, call.new.effect, if call.exact { "" } else { "?" });
        vec![
            direction_cell(call.direction, &outcome),
            cell(call.new.rule_id.as_deref().unwrap_or("default")),
            cell(call.times.to_string()),
            cell(view::folder_name(call.cwd.as_ref())),
            cell(format!("{} {}", call.tool_name, askgate_gate::gist(&call.tool_name, &call.input))),
        ]
    };
    output::line("")?;
    if !calls.is_empty() {
        output::table(&["OUTCOME", "NOW BY", "TIMES", "FOLDER", "CALL"], calls.iter().map(row))?;
    }
    let changed = calls.iter().filter(|call| call.direction != Direction::Neutral).count();
    output::line(format!(
        "Replayed {}; the outcome changes for {changed}.",
        counted(judged, "distinct call")
    ))?;
    if calls.iter().any(|call| !call.exact) {
        output::line(
            "A ? marks a call that was judged as the audit masked it; its true outcome may differ.",
        )?;
    }
    Ok(())
}
