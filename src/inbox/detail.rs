//! All of one request, wrapped to its pane, and how far it has been read.

use std::time::Duration;

use anyhow::Result;
use askgate_common::patch::{Mark, Patch, PatchedFile};
use askgate_common::text::visible;
use askgate_gate::{FindingRecord, Judge, Request, Status, process};
use askgate_hosts::restore;
use askgate_policy::{Call, Effect, Input, Tool, ToolKind};
use ratatui::buffer::CellWidth;
use ratatui::layout::Size;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::approver::Offer;
use crate::change::{CONTENTS, replacement};
use crate::view::{self, FindingRow};

/// After this a diff is still right, only longer than it need be.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);
/// A longer id is cut, to leave room for its action.
const LONGEST_RULE: usize = 32;

pub(super) struct Detail {
    lines: Vec<DetailLine>,
    /// The lines, wrapped to `size`.
    rows: Vec<Line<'static>>,
    size: Size,
    top: usize,
    has_shown_end: bool,
}

/// One line of text. It stands to the right of askgate's own margin, so it cannot pass for anything else.
struct DetailLine {
    margin: Line<'static>,
    text: Span<'static>,
}

impl Detail {
    pub fn of(request: &Request, judge: &Judge) -> Self {
        let (record, call) = (&request.record, restore(request.call()));
        let note = request.note.as_ref().filter(|_| !process::is_run_by_an_agent());
        let mut lines = vec![
            fact("Folder", &request.cwd.to_string_lossy()),
            fact("Rule", &view::grounds(record.matched_rule.as_deref(), request.reason_code.as_deref())),
        ];
        lines.extend(
            view::approvers(request).map(|whose| DetailLine::new("Needs   ".dim(), &whose, Color::Yellow)),
        );
        lines.extend(request.advice.iter().map(|advice| fact("", advice)));
        lines.extend(
            view::pushes(request).map(|place| DetailLine::new("Push    ".dim(), &place, Color::Magenta)),
        );
        lines.extend(request.message.iter().map(|message| fact("Message", message)));
        lines.extend(note.map(|note| fact("Note", note)));
        lines.push(fact("", ""));
        lines.extend(input(call.as_ref().ok().map(|call| &call.tool), &record.input));
        let mut actions = actions(&request.context.findings);
        if record.status == Status::Pending {
            actions.extend(warning(call, judge).map(|text| DetailLine::new("! ".red(), &text, Color::Red)));
        }
        if !actions.is_empty() {
            lines.push(fact("", ""));
            lines.extend(actions);
        }
        Self::new(lines)
    }

    /// What each approval would allow from now on, or why it can allow no more than its call.
    pub fn of_offers(offers: &[(&Request, Result<Offer>)]) -> Self {
        let lines = offers.iter().flat_map(|(request, offer)| {
            let call = DetailLine::new(
                format!("{}  ", view::short_id(request)).dim(),
                &view::call(request),
                Style::new().bold(),
            );
            let kinds = match offer {
                Ok(offer) if offer.kinds.is_empty() => vec![fact("", "Your policy allows it already.")],
                Ok(offer) => {
                    let words = offer
                        .words()
                        .into_iter()
                        .map(|words| DetailLine::new("      + ".green(), &words, Color::Green));
                    [fact("", &format!("Allows, {}:", offer.extent()))].into_iter().chain(words).collect()
                }
                Err(why) => vec![DetailLine::new(
                    "      ! ".yellow(),
                    &format!("This call only: {why:#}."),
                    Color::Yellow,
                )],
            };
            [call].into_iter().chain(kinds)
        });
        Self::new(lines.collect())
    }

    fn new(lines: Vec<DetailLine>) -> Self {
        Self { lines, rows: Vec::new(), size: Size::ZERO, top: 0, has_shown_end: false }
    }

    /// The rows that it has at this width.
    pub fn height(&mut self, width: u16) -> usize {
        if width != self.size.width {
            self.rows = self.lines.iter().flat_map(|line| line.wrapped(width.into())).collect();
            // Row numbers mean something else now, and keeping one could skip text.
            (self.top, self.size.width) = (0, width);
        }
        self.rows.len()
    }

    /// The rows to draw in a pane of this size.
    pub fn show(&mut self, size: Size) -> &[Line<'static>] {
        self.height(size.width);
        self.size = size;
        self.scroll(0);
        self.has_shown_end |= self.is_on_screen() && self.rows_below() == 0;
        &self.rows[self.top..self.rows.len() - self.rows_below()]
    }

    pub fn scroll(&mut self, rows: isize) {
        let lowest = self.rows.len().saturating_sub(self.size.height.into());
        self.top = self.top.saturating_add_signed(rows).min(lowest);
    }

    /// How far to scroll to keep one row in view.
    pub fn page(&self) -> isize {
        isize::try_from(self.size.height).map_or(1, |height| (height - 1).max(1))
    }

    pub fn rows_above(&self) -> usize {
        self.top
    }

    pub fn rows_below(&self) -> usize {
        self.rows.len().saturating_sub(self.top + usize::from(self.size.height))
    }

    pub fn is_on_screen(&self) -> bool {
        self.size.height > 0
    }

    pub fn is_read(&self) -> bool {
        self.has_shown_end
    }
}

impl DetailLine {
    fn new(margin: impl Into<Line<'static>>, text: &str, style: impl Into<Style>) -> Self {
        Self { margin: margin.into(), text: Span::styled(visible(text).into_owned(), style) }
    }

    /// Breaks after a space where there is one. Unlike ratatui's wrapping it drops none, and keeps the margin.
    fn wrapped(&self, width: usize) -> Vec<Line<'static>> {
        let (text, indent) = (self.text.content.as_ref(), self.margin.width());
        let room = width.saturating_sub(indent);
        let mut pieces = Vec::new();
        let (mut start, mut end, mut used) = (0, 0, 0);
        let mut last_space = None;
        for grapheme in self.text.styled_graphemes(Style::new()) {
            let cells = usize::from(grapheme.symbol.cell_width());
            while used + cells > room && end > start {
                let (cut, cut_cells) = last_space.take().unwrap_or((end, used));
                pieces.push(&text[start..cut]);
                (start, used) = (cut, used - cut_cells);
            }
            (end, used) = (end + grapheme.symbol.len(), used + cells);
            if grapheme.symbol == " " {
                last_space = Some((end, used));
            }
        }
        pieces.push(&text[start..]);
        let continued = Line::from(format!("{:>indent$}", "↪ ").dim());
        let margins = [self.margin.clone()].into_iter().chain(std::iter::repeat(continued));
        margins
            .zip(pieces)
            .map(|(margin, piece)| margin + Span::styled(piece.to_owned(), self.text.style))
            .collect()
    }
}

fn fact(label: &str, text: &str) -> DetailLine {
    DetailLine::new(format!("{label:<8}").dim(), text, Style::new())
}

fn quoted(text: &str, style: Style) -> Vec<DetailLine> {
    text.split('\n').map(|line| DetailLine::new("│ ".cyan(), line, style)).collect()
}

/// Every field of the input: those that make up a command or a change as such, and the rest as they are.
fn input(tool: Option<&Tool>, input: &Input) -> Vec<DetailLine> {
    let text = |field: &str| input.get(field).and_then(Value::as_str);
    let contents = || CONTENTS.into_iter().find_map(|field| Some((vec![field], diff("", text(field)?))));
    let special = match tool.filter(|tool| tool.built_in.is_some()) {
        Some(tool) if tool.is(ToolKind::Edit) => (Patch::of_call(&tool.name, input))
            .map(|patch| (vec!["command"], patch.files.iter().flat_map(patched).collect()))
            .or_else(contents)
            .or_else(|| edit(input))
            .or_else(|| Some((vec!["edits"], edits(input.get("edits")?)?))),
        Some(_) => text("command").map(|command| (vec!["command"], quoted(command, Style::new().bold()))),
        None => None,
    };
    match special {
        Some((shown, lines)) => other_fields(input, &shown).chain(lines).collect(),
        None => quoted(&format!("{:#}", Value::Object(input.clone())), Style::new()),
    }
}

/// The fields of a replacement, and its diff.
fn edit(input: &Input) -> Option<(Vec<&'static str>, Vec<DetailLine>)> {
    replacement(input).map(|(fields, old, new)| (fields.into(), diff(old, new)))
}

fn edits(edits: &Value) -> Option<Vec<DetailLine>> {
    let mut lines = Vec::new();
    for (number, one) in (1..).zip(edits.as_array()?) {
        let one = one.as_object()?;
        let (shown, diff) = edit(one)?;
        lines.push(changed(Mark::Place, &format!("edit {number}")));
        lines.extend(other_fields(one, &shown).chain(diff));
    }
    Some(lines)
}

fn patched(file: &PatchedFile) -> Vec<DetailLine> {
    let heading = DetailLine::new("■ ".cyan(), &file.in_words(), Style::new().bold());
    [heading].into_iter().chain(file.lines.iter().map(|(mark, line)| changed(*mark, line))).collect()
}

fn changed(mark: Mark, line: &str) -> DetailLine {
    let (margin, colour) = match mark {
        Mark::Removed => ("- ", Color::Red),
        Mark::Added => ("+ ", Color::Green),
        Mark::Kept => ("· ", Color::Reset),
        Mark::Place => ("@ ", Color::Cyan),
    };
    DetailLine::new(margin.fg(colour), line, colour)
}

fn other_fields(input: &Input, shown: &[&str]) -> impl Iterator<Item = DetailLine> {
    input.iter().filter(|(field, _)| !shown.contains(&field.as_str())).map(|(field, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        DetailLine::new("│ ".cyan().dim(), &format!("{field}: {value}"), Style::new().italic())
    })
}

fn diff(old: &str, new: &str) -> Vec<DetailLine> {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let line = |change: similar::Change<&str>| {
        let mark = match change.tag() {
            ChangeTag::Delete => Mark::Removed,
            ChangeTag::Insert => Mark::Added,
            ChangeTag::Equal => Mark::Kept,
        };
        changed(mark, change.value().strip_suffix('\n').unwrap_or(change.value()))
    };
    diff.iter_all_changes().map(line).collect()
}

/// What would keep an approval from working, by the policy as it is now.
fn warning(call: Result<Call>, judge: &Judge) -> Option<String> {
    match call.and_then(|call| judge.judge(&judge.layers(&call.env)?, &call)) {
        Ok(judged) => (judged.decision.effect == Effect::Deny)
            .then(|| "The policy denies this call now, and an approval will not change that.".into()),
        Err(why) => Some(format!("Cannot judge it: {why:#}")),
    }
}

/// What the call would do, as it was found when it was held.
fn actions(findings: &[FindingRecord]) -> Vec<DetailLine> {
    let rows: Vec<FindingRow> = findings.iter().cloned().map(FindingRow::from).collect();
    let labels = rows.iter().map(|row| row.label.len()).fold(6, usize::max);
    let rules = rows.iter().map(|row| row.rule.len()).max().unwrap_or_default().min(LONGEST_RULE);
    rows.iter()
        .map(|FindingRow { effect, label, rule, action, .. }| {
            let colour = match effect {
                Effect::Allow => Color::Green,
                Effect::Pass | Effect::Ask => Color::Yellow,
                Effect::Deny => Color::Red,
            };
            let rule = format!("{:<rules$.rules$}  ", visible(rule));
            DetailLine::new(vec![format!("{label:<labels$}  ").fg(colour), rule.dim()], action, Style::new())
        })
        .collect()
}
