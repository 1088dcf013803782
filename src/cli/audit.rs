//! `audit` and `audit prune`.

use std::path::Path;
use std::thread;

use anyhow::{Result, ensure};
use askgate_gate::{
    Audit, AuditFilter, AuditRecord, Blocked, Files, NotSaved, Side, Stats, Time, gist, roughly,
};
use clap::{Args, Subcommand};
use comfy_table::Cell;
use jiff::SignedDuration;

use super::Exit;
use super::output::{self, FOLLOW_POLL, cell, effect_cell};
use askgate_review::view;

/// A table is held in memory to be laid out, and read by a person.
const TABLE_ROWS: u32 = 50;
const BACKLOG: u32 = 10;
const BUSIEST_RULES: usize = 10;
/// Each title, and its least width in a listing that is printed before its widest row is known.
const COLUMNS: [(&str, u16); 7] =
    [("TIME", 19), ("EFFECT", 18), ("RULE", 26), ("FROM", 16), ("RAN", 3), ("PROJECT", 12), ("CALL", 24)];

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub(super) struct AuditCommand {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: AuditFilter,
    /// Print the last 10 calls, then each new one, and a call again when its effect changes
    #[arg(long, short)]
    follow: bool,
    /// Sum the calls up: outcomes, busiest rules, time to answer
    #[arg(long, conflicts_with = "follow")]
    stats: bool,
    /// Say what each session did, and what cost the most prompts [default: --since 3d]
    #[arg(long, conflicts_with_all = ["follow", "stats"])]
    summary: bool,
    /// Print one audit record per line
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Remove old calls from the audit
    #[command(after_help = "Example:\n  askgate audit prune --older-than 90d")]
    Prune(Prune),
}

#[derive(Args)]
struct Prune {
    /// An age such as 90d, or a date
    #[arg(long, value_name = "WHEN")]
    older_than: Time,
    /// Print the counts as one JSON object
    #[arg(long)]
    json: bool,
}

impl AuditCommand {
    pub fn run(self, files: &Files) -> Result<Exit> {
        let audit = if self.follow { Audit::open_to_follow(files)? } else { Audit::open_or_empty(files)? };
        match &self.command {
            Some(Command::Prune(prune)) => prune.run(&audit)?,
            None if self.follow => self.follow(&audit)?,
            None if self.summary => super::summary::print(&audit, self.filter, self.json, files)?,
            None if self.stats && self.json => output::json(&audit.stats(&self.filter, Time::now())?)?,
            None if self.stats => stats(&audit.stats(&self.filter, Time::now())?)?,
            None if self.json => audit.list(&self.filter, Time::now(), |record| output::json(&record))?,
            None => self.table(&audit)?,
        }
        Ok(Exit::Success)
    }

    fn table(mut self, audit: &Audit) -> Result<()> {
        self.filter.limit.get_or_insert(TABLE_ROWS);
        let mut rows = Vec::new();
        audit.list(&self.filter, Time::now(), |record| {
            rows.push(row(&record));
            Ok(())
        })?;
        if rows.is_empty() {
            return output::line("No call matches.");
        }
        output::table(&COLUMNS.map(|(title, _)| title), rows)
    }

    fn follow(mut self, audit: &Audit) -> Result<()> {
        if self.filter.since.is_none() {
            self.filter.limit.get_or_insert(BACKLOG);
        }
        let widths = COLUMNS.map(|(_, width)| width);
        if !self.json {
            output::row(&widths, COLUMNS.map(|(title, _)| output::title(title)).into())?;
        }
        let print =
            |record| if self.json { output::json(&record) } else { output::row(&widths, row(&record)) };
        let mut bookmark = None;
        loop {
            bookmark = Some(audit.follow(&self.filter, bookmark.as_ref(), Time::now(), print)?);
            thread::sleep(FOLLOW_POLL);
        }
    }
}

impl Prune {
    fn run(&self, audit: &Audit) -> Result<()> {
        let (cutoff, now) = (self.older_than, Time::now());
        ensure!(
            cutoff <= now,
            "{} has not come yet; to prune every call, give --older-than 0s",
            cutoff.local()
        );
        let pruned = audit.prune(cutoff, now)?;
        if self.json {
            return output::json(&pruned);
        }
        output::line(format!(
            "Calls pruned from before {}: {}",
            cutoff.local(),
            pruned.deleted + pruned.guarded
        ))?;
        if pruned.guarded > 0 {
            output::line(format!(
                "Of those, under a week old and still guarded against a repeat: {}",
                pruned.guarded
            ))?;
        }
        Ok(())
    }
}

fn stats(stats: &Stats) -> Result<()> {
    if stats.calls == 0 {
        return output::line("No call matches.");
    }
    let share = |name: Cell, count: u64, of: u64| {
        vec![name, cell(count.to_string()), cell(format!("{:.1}%", 100.0 * count as f64 / of as f64))]
    };
    let effects = stats
        .effects
        .iter()
        .map(|(effect, count)| share(effect_cell(*effect, effect.as_str()), *count, stats.calls));
    output::table(&["EFFECT", "CALLS", "SHARE"], effects)?;

    output::line("")?;
    let rules = stats.rules.iter().take(BUSIEST_RULES);
    let rules = rules
        .map(|rule| share(cell(rule.rule_id.as_deref().unwrap_or("(no rule)")), rule.calls, stats.calls));
    output::table(&["RULE", "CALLS", "SHARE"], rules)?;

    if !stats.requests.is_empty() {
        let all = stats.requests.values().sum();
        let requests = stats.requests.iter().map(|(status, count)| share(cell(status.as_str()), *count, all));
        output::line("")?;
        output::table(&["STATUS", "REQUESTS", "SHARE"], requests)?;
    }
    if let Some(times) = &stats.time_to_answer {
        let [median, p90, longest] = [times.median_ms, times.p90_ms, times.longest_ms]
            .map(|ms| roughly(SignedDuration::from_millis(ms)));
        output::line("")?;
        output::line(format!("Time to answer: median {median}, 90% within {p90}, longest {longest}"))?;
    }
    Ok(())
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
    let blocked = record.blocked.iter().map(Blocked::to_string);
    let ran = if record.blocked.is_empty() {
        ran
    } else {
        format!("{ran}, blocked from {}", blocked.collect::<Vec<_>>().join(", "))
    };
    let ran = match &record.not_saved {
        Some(NotSaved { files, count, .. }) if let Some(first) = files.first() => {
            let more = if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            format!(
                "{ran}, not saved: {} ({}){more}",
                view::folder_name(first.path.as_ref()),
                first.reason.as_str().replace('_', " ")
            )
        }
        _ => ran,
    };
    let side = view::side(record.sandbox == Some(Side::Outside));
    vec![
        cell(record.time.local()),
        effect_cell(record.effect, effect + &by),
        cell(view::grounds(record.rule_id.as_deref(), record.reason_code.as_deref())),
        cell(record.rule_origin.as_deref().map(view::origin_name).unwrap_or_default()),
        cell(ran),
        cell(view::folder_name(Path::new(&record.project))),
        cell(format!("{}{side} {}", record.tool_name, gist(&record.tool_name, &record.input))),
    ]
}
