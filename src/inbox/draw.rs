//! The inbox's layout: tabs, the list, the detail pane, and a line for keys and prompts.

use askgate_common::text::{shortened, visible};
use askgate_gate::{Request, Status, Time, roughly};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect, Size};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Cell, Padding, Paragraph, Row, Table, TableState, Wrap};

use super::state::{Cursor, Inbox, Mode, Notice, Tab};
use crate::view;

const SMALLEST: Size = Size::new(50, 14);
const HELP: [(&str, &str); 10] = [
    ("↓ ↑  j k", "Go to the next or previous request"),
    ("a  enter", "Approve it, once you have seen its end"),
    ("d  enter", "Deny it; type a message for the model in between"),
    ("esc", "Leave a prompt without answering"),
    ("space b", "Scroll the details by a page"),
    ("J K", "Scroll them by a line"),
    ("G g", "Go to their end or start"),
    ("tab", "Switch between pending and history"),
    ("?", "Show this help"),
    ("q  ctrl-c", "Quit"),
];

pub(super) fn inbox(frame: &mut Frame, inbox: &mut Inbox, now: Time) {
    let area = frame.area();
    if area.width < SMALLEST.width || area.height < SMALLEST.height {
        if let Some(cursor) = &mut inbox.cursor {
            cursor.detail.show(Size::new(SMALLEST.width, 0));
        }
        let plea = format!("The inbox needs {} columns and {} rows.", SMALLEST.width, SMALLEST.height);
        return frame.render_widget(Paragraph::new(plea).wrap(Wrap { trim: true }), area);
    }
    // The list's height does not depend on its length, so the details stay where they are being read.
    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
    let [list, detail] = Layout::vertical([Length(area.height / 4 + 1), Fill(1)]).areas(body);
    tabs(frame, top, inbox);
    footer(frame, bottom, inbox);
    if inbox.mode == Mode::Help {
        return help(frame, body);
    }
    requests(frame, list, inbox, now);
    match &mut inbox.cursor {
        Some(cursor) => details(frame, detail, cursor, now),
        None => {
            let text = if inbox.tab == Tab::Pending {
                "No request is waiting."
            } else {
                "No request has ended yet."
            };
            frame.render_widget(Paragraph::new(text).dim().centered(), detail.centered_vertically(Length(3)));
        }
    }
}

fn pane() -> Block<'static> {
    Block::bordered().border_type(BorderType::Rounded).border_style(Color::DarkGray).title_style(Color::Reset)
}

fn tabs(frame: &mut Frame, area: Rect, inbox: &Inbox) {
    let tab =
        |tab, title: String| if inbox.tab == tab { title.cyan().bold().reversed() } else { title.dim() };
    let line = Line::from(vec![
        " askgate  ".bold(),
        tab(Tab::Pending, format!(" Pending {} ", inbox.pending)),
        " ".into(),
        tab(Tab::History, " History ".into()),
    ]);
    frame.render_widget(line, area);
}

fn requests(frame: &mut Frame, area: Rect, inbox: &Inbox, now: Time) {
    let widths = [12, 8, 8];
    // Less the borders, the cursor, the gaps and an ellipsis.
    let room = usize::from(area.width - widths.iter().sum::<u16>() - 8);
    let rows = inbox.requests.iter().map(|request| {
        let record = &request.record;
        let left = record.expires_at.since(now);
        let state = match record.status {
            Status::Pending if left.as_secs() < 60 => roughly(left).red(),
            Status::Pending => roughly(left).into(),
            ended => ended.as_str().fg(colour(ended)),
        };
        let gist = view::gist(&record.tool_name, &record.input);
        let in_project = gist.strip_prefix(&format!("{}/", request.project.display()));
        let gist = in_project.filter(|_| !record.input.contains_key("command")).unwrap_or(&gist);
        let call = format!("{} {gist}", record.tool_name);
        let call = shortened(&visible(&call), room).into_owned();
        let (tool, gist) = call.split_at(call.find(' ').unwrap_or(call.len()));
        let call = vec![tool.to_owned().cyan(), gist.to_owned().into()];
        Row::new([
            Cell::new(shortened(&visible(&view::folder_name(&request.project)), 11).into_owned()),
            Cell::new(roughly(now.since(record.created_at))),
            Cell::new(state),
            Cell::new(Line::from(call)),
        ])
    });
    let position = inbox.position();
    let place = position.map_or_else(String::new, |at| format!(" {} of {} ", at + 1, inbox.requests.len()));
    let state = if inbox.tab == Tab::Pending { "LEFT" } else { "STATUS" };
    let table = Table::new(rows, widths.map(Length).into_iter().chain([Fill(1)]))
        .header(Row::new(["PROJECT", "AGE", state, "CALL"]).dim())
        .highlight_symbol("▶ ".cyan())
        .row_highlight_style(Style::new().bold())
        .block(pane().title_bottom(Line::from(place).dim().right_aligned()));
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(position));
}

fn colour(status: Status) -> Color {
    match status {
        Status::Pending => Color::Yellow,
        Status::Approved => Color::Green,
        Status::Denied => Color::Red,
        Status::Expired => Color::Magenta,
    }
}

fn details(frame: &mut Frame, area: Rect, cursor: &mut Cursor, now: Time) {
    let Cursor { request, detail, is_awaited, .. } = cursor;
    let block = pane().padding(Padding::horizontal(1));
    let rows = detail.show(block.inner(area).as_size()).to_vec();
    let more = |arrow, rows| if rows == 0 { String::new() } else { format!(" {arrow} {rows} more ") };
    let title = format!(" {} · {} ", view::short_id(request), visible(&request.record.tool_name));
    let standing = format!(" {} ", standing(request, *is_awaited, now));
    let folds =
        vec![more('↑', detail.rows_above()).dim(), more('↓', detail.rows_below()).yellow().bold().reversed()];
    let block = block
        .title(title.bold())
        .title_bottom(standing.fg(colour(request.record.status)))
        .title_bottom(Line::from(folds).right_aligned());
    frame.render_widget(Paragraph::new(rows).block(block), area);
}

fn standing(request: &Request, is_awaited: bool, now: Time) -> String {
    let ago = |time| roughly(now.since(time));
    match (&request.decision, request.record.status) {
        (Some(decision), status) => {
            format!("{status} by {}, {} ago", visible(&decision.actor), ago(decision.decided_at))
        }
        (None, Status::Pending) if is_awaited => "pending".to_owned(),
        (None, Status::Pending) => "pending; nobody waits for it now".to_owned(),
        (None, status) => format!("{status} {} ago", ago(request.record.expires_at)),
    }
}

fn footer(frame: &mut Frame, area: Rect, inbox: &Inbox) {
    let request = inbox.cursor.as_ref().map(|cursor| &cursor.request);
    let id = request.map(view::short_id).unwrap_or_default();
    let is_pending = request.is_some_and(|request| request.record.status == Status::Pending);
    let browsing = [
        ("a", "approve"),
        ("d", "deny"),
        ("↓↑", "select"),
        ("space", "scroll"),
        ("tab", "switch"),
        ("?", "help"),
        ("q", "quit"),
    ];
    let line = match (&inbox.mode, &inbox.notice) {
        (Mode::Denying(message), _) => return denial(frame, area, id, message),
        (Mode::Approving, _) => {
            let question = format!(" Approve {id}? ").green().bold().reversed();
            [question].into_iter().chain(keys(&[("enter", "approve"), ("esc", "cancel")])).collect()
        }
        (Mode::Help, _) => keys(&[("any key", "close")]),
        (Mode::Browsing, Some(Notice::Done(text))) => format!(" {}", visible(text)).green().into(),
        (Mode::Browsing, Some(Notice::Warning(text))) => format!(" {}", visible(text)).yellow().into(),
        (Mode::Browsing, None) => keys(&browsing[if is_pending { 0 } else { 2 }..]),
    };
    frame.render_widget(line, area);
}

fn denial(frame: &mut Frame, area: Rect, id: &str, message: &str) {
    let label = Line::from(format!(" Deny {id}: ").red().bold().reversed());
    let hint = keys(&[("enter", "deny"), ("esc", "cancel")]);
    let width = |line: &Line| u16::try_from(line.width()).unwrap_or(u16::MAX);
    let [left, field, right] =
        Layout::horizontal([Length(width(&label)), Fill(1), Length(width(&hint))]).spacing(1).areas(area);
    let typed = Line::from(visible(message).into_owned());
    let column = width(&typed).min(field.width.saturating_sub(1));
    frame.set_cursor_position((field.x + column, field.y));
    let scrolled = width(&typed) - column;
    let shown = if message.is_empty() { "a message for the model, if any".dim().into() } else { typed };
    frame.render_widget(label, left);
    frame.render_widget(Paragraph::new(shown).scroll((0, scrolled.min(u16::MAX - field.width))), field);
    frame.render_widget(hint, right);
}

fn keys(keys: &[(&str, &str)]) -> Line<'static> {
    let spans = |(key, does): &(&str, &str)| -> [Span; 2] {
        [format!(" {key} ").cyan().bold(), format!("{does} ").dim()]
    };
    keys.iter().flat_map(spans).collect()
}

fn help(frame: &mut Frame, area: Rect) {
    let rows = HELP.map(|(key, does)| Row::new([key.cyan().bold(), does.into()]));
    let block = pane().title(" Keys ".bold()).padding(Padding::horizontal(2));
    frame.render_widget(Table::new(rows, [Length(11), Fill(1)]).block(block), area);
}
