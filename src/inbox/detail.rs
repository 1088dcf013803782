//! All of one request, wrapped to its pane, and how far it has been read.

use anyhow::Result;
use askgate_common::patch::Mark;
use askgate_common::text::visible;
use askgate_gate::{FindingRecord, Judge, Request, Time};
use askgate_policy::Effect;
use askgate_review::Offer;
use askgate_review::layout::{self, Block, Body};
use askgate_review::view::{self, FindingRow};
use ratatui::buffer::CellWidth;
use ratatui::layout::Size;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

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
        let labelled = |(label, text): (&str, String)| match label {
            "Needs" => DetailLine::new("Needs   ".dim(), &text, Color::Yellow),
            "Loses" => DetailLine::new("Loses   ".dim(), &text, Color::Yellow),
            "Push" => DetailLine::new("Push    ".dim(), &text, Color::Magenta),
            // It goes on from the rule above it.
            "Advice" => fact("", &text),
            _ => fact(label, &text),
        };
        let mut lines: Vec<DetailLine> = layout::facts(request).into_iter().map(labelled).collect();
        lines.push(fact("", ""));
        lines.extend(layout::blocks(request, &request.record.input).iter().flat_map(block));
        lines.extend(layout::pushed(request).iter().flat_map(block));
        let mut actions = actions(&request.context.findings);
        if request.is_unanswered(Time::now()) {
            actions.extend(
                layout::warning(request, judge).map(|text| DetailLine::new("! ".red(), &text, Color::Red)),
            );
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

    /// What a restore would do to each path, with its diff.
    pub fn of_restore(paths: impl Iterator<Item = (String, Vec<(Mark, String)>)>) -> Self {
        let lines = paths.flat_map(|(label, diff)| block(&Block { label, body: Body::File(diff) }));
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

fn block(Block { label, body }: &Block) -> Vec<DetailLine> {
    let field = |text: &str| DetailLine::new("│ ".cyan().dim(), text, Style::new().italic());
    let quoted = |margin: &'static str, text: &str, style: Style| -> Vec<DetailLine> {
        text.split('\n').map(|line| DetailLine::new(margin.cyan(), line, style)).collect()
    };
    let diff = |lines: &[(Mark, String)]| -> Vec<DetailLine> {
        lines.iter().map(|(mark, line)| changed(*mark, line)).collect()
    };
    let (heading, lines) = match body {
        Body::Text(text) if !text.contains('\n') => (Some(field(&format!("{label}: {text}"))), Vec::new()),
        Body::Text(text) => (Some(field(&format!("{label}:"))), quoted("│ │ ", text, Style::new())),
        Body::Command(line) => (None, quoted("│ ", line, Style::new().bold())),
        Body::Change(lines) => (None, diff(lines)),
        Body::File(lines) => (Some(DetailLine::new("■ ".cyan(), label, Style::new().bold())), diff(lines)),
        Body::Heading => (Some(changed(Mark::Place, label)), Vec::new()),
    };
    heading.into_iter().chain(lines).collect()
}

fn changed(mark: Mark, line: &str) -> DetailLine {
    let colour = match mark {
        Mark::Removed => Color::Red,
        Mark::Added => Color::Green,
        Mark::Kept => Color::Reset,
        Mark::Place => Color::Cyan,
    };
    DetailLine::new(format!("{} ", layout::sign(mark)).fg(colour), line, colour)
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
