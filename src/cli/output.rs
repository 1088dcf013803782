//! Printing. All that a command prints passes through here, so no text of a call reaches a terminal raw.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use askgate_common::text::{visible, visible_json, warn};
use askgate_policy::Effect;
use comfy_table::{Attribute, Cell, Color, ColumnConstraint, ContentArrangement, Table, presets};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use serde::Serialize;

/// How often `--follow` looks for news.
pub(super) const FOLLOW_POLL: Duration = Duration::from_millis(100);

/// Whether the reader has seen enough, as in `askgate audit | head`.
pub(super) fn has_lost_reader(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|why| why.kind() == io::ErrorKind::BrokenPipe)
}

pub(super) fn line(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", visible(&text.to_string()))?)
}

/// Asks a question on stdin. An empty line gives `default`, and the end of the input is a no.
pub(super) fn confirm(question: &str, default: bool) -> Result<bool> {
    line(format!("{question} {}", if default { "[Y/n]" } else { "[y/N]" }))?;
    let answer = io::stdin().lines().next().transpose()?;
    Ok(answer.is_some_and(|answer| answer.trim().chars().next().map_or(default, |c| matches!(c, 'y' | 'Y'))))
}

/// A line for people. With `is_json` stdout is for records, so it goes to stderr.
pub(super) fn remark(text: String, is_json: bool) -> Result<()> {
    if is_json {
        warn(text);
        return Ok(());
    }
    line(text)
}

/// A whole document that askgate itself laid out.
pub(super) fn document(text: &str) -> Result<()> {
    Ok(io::stdout().write_all(visible_json(text).as_bytes())?)
}

pub(super) fn json(record: &impl Serialize) -> Result<()> {
    document(&(serde_json::to_string(record)? + "\n"))
}

pub(super) fn cell(text: impl AsRef<str>) -> Cell {
    Cell::new(visible(text.as_ref()))
}

pub(super) fn title(text: &str) -> Cell {
    cell(text).add_attribute(Attribute::Bold)
}

pub(super) fn effect_cell(effect: Effect, text: impl AsRef<str>) -> Cell {
    match effect {
        Effect::Allow => cell(text).fg(Color::Green),
        Effect::Pass => cell(text),
        Effect::Ask => cell(text).fg(Color::Yellow),
        Effect::Deny => cell(text).fg(Color::Red),
    }
}

/// Prints rows under a header. On a terminal it has colour, and the last column wraps to fit.
pub(super) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).add_rows(rows);
    if !header.is_empty() {
        table.set_header(header.iter().map(|text| title(text)));
    }
    let last = table.column_count().saturating_sub(1);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_constraint(if index == last {
            ColumnConstraint::LowerBoundary(comfy_table::Width::Fixed(24))
        } else {
            ColumnConstraint::ContentWidth
        });
    }
    Ok(writeln!(io::stdout(), "{}", table.trim_fmt())?)
}

/// Prints one row of a table that has no end. Each column is at least as wide as given, and none wraps.
pub(super) fn row(widths: &[u16], cells: Vec<Cell>) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_row(cells);
    for (column, width) in table.column_iter_mut().zip(widths) {
        column
            .set_padding((0, 2))
            .set_constraint(ColumnConstraint::LowerBoundary(comfy_table::Width::Fixed(width + 2)));
    }
    Ok(writeln!(io::stdout(), "{}", table.trim_fmt())?)
}

pub(super) fn qr_code(link: &str) -> Result<()> {
    let code = QrCode::new(link).map_err(anyhow::Error::msg)?;
    // Blocks are drawn in the text's colour, which is light in most terminals.
    let picture = code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    picture.lines().try_for_each(line)
}
