//! All of one request, wrapped to its pane, and how far it has been read.

use std::time::Duration;

use anyhow::Result;
use ratatui::buffer::CellWidth;
use ratatui::layout::Size;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::call::{Input, Tool};
use crate::cli::view;
use crate::gate::Gate;
use crate::policy::Effect;
use crate::process;
use crate::store::{Request, Status};
use crate::text::visible;

/// After this a diff is still right, only longer than it need be.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);
/// A longer id is cut, to leave room for its action.
const LONGEST_RULE: usize = 24;

pub(super) struct Detail {
    entries: Vec<Entry>,
    /// The entries, wrapped to `size`.
    rows: Vec<Line<'static>>,
    size: Size,
    top: usize,
    has_shown_end: bool,
}

/// One line of text. It stands to the right of askgate's own margin, so it cannot pass for anything else.
struct Entry {
    margin: Line<'static>,
    text: Span<'static>,
}

impl Detail {
    pub fn of(request: &Request, gate: &Gate) -> Self {
        let record = &request.record;
        let note = request.note.as_ref().filter(|_| !process::is_run_by_an_agent());
        let mut entries = vec![
            fact("Folder", &request.cwd.to_string_lossy()),
            fact("Rule", &view::grounds(record.matched_rule.as_deref(), request.reason_code.as_deref())),
        ];
        entries.extend(request.message.iter().map(|message| fact("Message", message)));
        entries.extend(note.map(|note| fact("Note", note)));
        entries.push(fact("", ""));
        entries
            .extend(input(&Tool::recorded(request.host, &record.tool_name, request.external), &record.input));
        let actions = actions(request, gate).unwrap_or_else(|why| {
            vec![Entry::new("Cannot judge it: ".red(), &format!("{why:#}"), Color::Red)]
        });
        if !actions.is_empty() {
            entries.push(fact("", ""));
            entries.extend(actions);
        }
        Self { entries, rows: Vec::new(), size: Size::ZERO, top: 0, has_shown_end: false }
    }

    /// The rows to draw in a pane of this size.
    pub fn show(&mut self, size: Size) -> &[Line<'static>] {
        if size.width != self.size.width {
            self.rows = self.entries.iter().flat_map(|entry| entry.wrapped(size.width.into())).collect();
            // Row numbers mean something else now, and keeping one could skip text.
            self.top = 0;
        }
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

impl Entry {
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

fn fact(label: &str, text: &str) -> Entry {
    Entry::new(format!("{label:<8}").dim(), text, Style::new())
}

fn quoted(text: &str, style: Style) -> Vec<Entry> {
    text.split('\n').map(|line| Entry::new("│ ".cyan(), line, style)).collect()
}

/// Every field of the input: those that make up a command or a change as such, and the rest as they are.
fn input(tool: &Tool, input: &Input) -> Vec<Entry> {
    let text = |field: &str| input.get(field).and_then(Value::as_str);
    let special = match tool.built_in {
        Some("Bash" | "Monitor" | "PowerShell") => {
            text("command").map(|command| (&["command"][..], quoted(command, Style::new().bold())))
        }
        Some("Write") => text("content").map(|content| (&["content"][..], diff("", content))),
        Some("Edit") => edit(input).map(|entries| (&EDIT[..], entries)),
        Some("MultiEdit") => input.get("edits").and_then(edits).map(|entries| (&["edits"][..], entries)),
        _ => None,
    };
    match special {
        Some((shown, entries)) => other_fields(input, shown).chain(entries).collect(),
        None => quoted(&format!("{:#}", Value::Object(input.clone())), Style::new()),
    }
}

const EDIT: [&str; 2] = ["old_string", "new_string"];

fn edit(input: &Input) -> Option<Vec<Entry>> {
    let [old, new] = EDIT.map(|field| input.get(field).and_then(Value::as_str));
    Some(diff(old?, new?))
}

fn edits(edits: &Value) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    for (number, one) in (1..).zip(edits.as_array()?) {
        let one = one.as_object()?;
        entries.push(Entry::new("@ ".cyan(), &format!("edit {number}"), Color::Cyan));
        entries.extend(other_fields(one, &EDIT).chain(edit(one)?));
    }
    Some(entries)
}

fn other_fields(input: &Input, shown: &[&str]) -> impl Iterator<Item = Entry> {
    input.iter().filter(|(field, _)| !shown.contains(&field.as_str())).map(|(field, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Entry::new("│ ".cyan().dim(), &format!("{field}: {value}"), Style::new().italic())
    })
}

fn diff(old: &str, new: &str) -> Vec<Entry> {
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new);
    let entry = |change: similar::Change<&str>| {
        let (margin, colour) = match change.tag() {
            ChangeTag::Delete => ("- ", Color::Red),
            ChangeTag::Insert => ("+ ", Color::Green),
            ChangeTag::Equal => ("· ", Color::Reset),
        };
        let line = change.value();
        Entry::new(margin.fg(colour), line.strip_suffix('\n').unwrap_or(line), colour)
    };
    diff.iter_all_changes().map(entry).collect()
}

/// What the call would do, by the policy and the disk as they are now.
fn actions(request: &Request, gate: &Gate) -> Result<Vec<Entry>> {
    let call = request.call()?;
    let layers = gate.layers(&call.scene)?;
    let judgement = gate.judge(&layers, &call)?;
    let rulings: Vec<_> = view::actions(&layers, &call, &judgement.actions).collect();
    let verdicts = rulings.iter().map(|ruling| ruling.verdict.len()).fold(6, usize::max);
    let rules = rulings.iter().map(|ruling| ruling.rule.len()).max().unwrap_or_default().min(LONGEST_RULE);
    let mut entries: Vec<_> = (rulings.iter())
        .map(|view::Ruling { effect, verdict, rule, action }| {
            let colour = match effect {
                Effect::Allow => Color::Green,
                Effect::Pass | Effect::Ask => Color::Yellow,
                Effect::Deny => Color::Red,
            };
            let rule = format!("{:<rules$.rules$}  ", visible(rule));
            Entry::new(vec![format!("{verdict:<verdicts$}  ").fg(colour), rule.dim()], action, Style::new())
        })
        .collect();
    if judgement.decision.effect == Effect::Deny && request.record.status == Status::Pending {
        let warning = "The policy denies this call now, and an approval will not change that.";
        entries.push(Entry::new("! ".red(), warning, Color::Red));
    }
    Ok(entries)
}
