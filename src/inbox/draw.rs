//! The inbox's layout: tabs, the list, the detail pane, and a line for keys and prompts.

use askgate_common::text::visible;
use askgate_gate::{Choice, Request, Status, Time, roughly};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect, Size};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph, Row, Table, Wrap};

use super::detail::Detail;
use super::list;
use super::prompt::{Answer, Lasting, Prompt};
use super::state::{Cursor, Inbox, Mode, Notice, Tab};
use askgate_review::Reach;
use askgate_review::view;

const SMALLEST: Size = Size::new(50, 14);
/// The least rows of the lower pane, with its borders.
const SMALLEST_DETAIL: u16 = 8;
const HELP: [(&str, &str); 14] = [
    ("↓ ↑  j k", "Go to the next or previous request"),
    ("a  enter", "Approve it once, when you have seen its end"),
    ("s  enter", "Approve it, and its kind for this session"),
    ("A  enter", "Approve it, and its kind always"),
    ("← →  p", "In between: narrower, wider; in the project's policy"),
    ("d  enter", "Deny it; type a message for the model in between"),
    ("x", "Mark it; an answer goes to all that are marked"),
    ("u  enter", "In the history: restore what it deleted or overwrote"),
    ("esc", "Leave a prompt without answering, or clear the marks"),
    ("space b", "Scroll the details by a page"),
    ("J K  G g", "Scroll them by a line, or to their end or start"),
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
        // Nothing is approved where it cannot be read.
        if !matches!(inbox.mode, Mode::Answering(Prompt { answer: Answer::Deny(_), .. })) {
            inbox.mode = Mode::Browsing;
        }
        inbox.marked.clear();
        let plea = format!("The inbox needs {} columns and {} rows.", SMALLEST.width, SMALLEST.height);
        return frame.render_widget(Paragraph::new(plea).wrap(Wrap { trim: true }), area);
    }
    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
    let [list, detail] = Layout::vertical([Fill(1), Length(detail_height(inbox, body))]).areas(body);
    tabs(frame, top, inbox);
    footer(frame, bottom, inbox);
    if matches!(inbox.mode, Mode::Help) {
        return help(frame, body);
    }
    if let Mode::Undoing(undoing) = &mut inbox.mode {
        return text(
            frame,
            body,
            &mut undoing.detail,
            pane().title(" What this restores ".bold()).border_style(Color::Green),
        );
    }
    list::draw(frame, list, inbox, now);
    if let Mode::Answering(Prompt { answer: Answer::Lasting(lasting), .. }) = &mut inbox.mode {
        let title = format!(" What this allows · {} ", lasting.breadth);
        return text(
            frame,
            detail,
            &mut lasting.detail,
            pane().title(title.bold()).border_style(Color::Green),
        );
    }
    match &mut inbox.cursor {
        Some(cursor) => {
            details(frame, detail, inbox.orphans.contains(&cursor.request.record.id), cursor, now)
        }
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

/// The details get the rows that they need and the list the rest, though it keeps up to a third for itself.
fn detail_height(inbox: &mut Inbox, body: Rect) -> u16 {
    let Some(Cursor { detail, listed, .. }) = &mut inbox.cursor else { return body.height / 2 };
    let detail = match &mut inbox.mode {
        Mode::Answering(Prompt { answer: Answer::Lasting(lasting), .. }) => &mut lasting.detail,
        _ => detail,
    };
    let with_borders = |rows: usize| u16::try_from(rows + 2).unwrap_or(u16::MAX);
    let most = body.height - with_borders(*listed).clamp(4, (body.height / 3).max(4));
    with_borders(detail.height(body.width - 4)).max(SMALLEST_DETAIL).min(most)
}

pub(super) fn pane() -> Block<'static> {
    Block::bordered().border_type(BorderType::Rounded).border_style(Color::DarkGray).title_style(Color::Reset)
}

fn tabs(frame: &mut Frame, area: Rect, inbox: &Inbox) {
    let tab =
        |tab, title: String| if inbox.tab == tab { title.cyan().bold().reversed() } else { title.dim() };
    let line = Line::from(vec![
        " askgate  ".bold(),
        tab(
            Tab::Pending,
            match inbox.parked {
                0 => format!(" Pending {} ", inbox.pending),
                parked => format!(" Pending {} · Parked {parked} ", inbox.pending),
            },
        ),
        " ".into(),
        tab(Tab::History, " History ".into()),
        if inbox.marked.is_empty() {
            "".into()
        } else {
            format!("  ● {} marked", inbox.marked.len()).yellow()
        },
    ]);
    frame.render_widget(line, area);
}

pub(super) fn colour(status: Status) -> Color {
    match status {
        Status::Pending => Color::Yellow,
        Status::Approved => Color::Green,
        Status::Denied => Color::Red,
        Status::Expired => Color::Magenta,
    }
}

fn details(frame: &mut Frame, area: Rect, has_agent_gone: bool, cursor: &mut Cursor, now: Time) {
    let Cursor { request, detail, .. } = cursor;
    let title = format!(" {} · {} ", view::short_id(request), visible(&request.record.tool_name));
    let standing =
        format!(" {}{} ", standing(request, now), if has_agent_gone { "; its agent has gone" } else { "" });
    text(
        frame,
        area,
        detail,
        pane().title(title.bold()).title_bottom(standing.fg(colour(request.record.status))),
    );
}

/// A pane that scrolls, and says how much is out of sight.
fn text(frame: &mut Frame, area: Rect, detail: &mut Detail, block: Block) {
    let block = block.padding(Padding::horizontal(1));
    let rows = detail.show(block.inner(area).as_size()).to_vec();
    let more = |arrow, rows| if rows == 0 { String::new() } else { format!(" {arrow} {rows} more ") };
    let folds =
        vec![more('↑', detail.rows_above()).dim(), more('↓', detail.rows_below()).yellow().bold().reversed()];
    frame.render_widget(
        Paragraph::new(rows).block(block.title_bottom(Line::from(folds).right_aligned())),
        area,
    );
}

fn standing(request: &Request, now: Time) -> String {
    let (state, ago) = (view::state(request), |time| roughly(now.since(time)));
    match &request.decision {
        Some(decision) => {
            format!("{state} by {}, {} ago", visible(&decision.actor), ago(decision.decided_at))
        }
        None if request.is_unanswered(now) => state.to_owned(),
        None => format!("{state} {} ago", ago(request.record.expires_at)),
    }
}

fn footer(frame: &mut Frame, area: Rect, inbox: &Inbox) {
    let line = match (&inbox.mode, &inbox.notice) {
        (_, Some(Notice::Done(text))) => format!(" {}", visible(text)).green().into(),
        (_, Some(Notice::Warning(text))) => format!(" {}", visible(text)).yellow().into(),
        (Mode::Help, _) => keys(&[("any key", "close")]),
        (Mode::Browsing, _) => browsing(inbox, area.width),
        (Mode::Undoing(undoing), _) => {
            let hints = keys(&[("enter", "restore"), ("space", "scroll"), ("esc", "cancel")]);
            [format!(" Undo {}? ", undoing.subject).green().bold().reversed()]
                .into_iter()
                .chain(hints)
                .collect()
        }
        (Mode::Answering(prompt), _) => {
            let (breadth, end) = (("←→", "narrower, wider"), ("esc", "cancel"));
            let (question, hints) = match &prompt.answer {
                Answer::Deny(message) => return denial(frame, area, &prompt.subject(), message),
                Answer::Once => ("", keys(&[("enter", "approve"), end])),
                Answer::Lasting(Lasting { reach: Reach::Grant(_), .. }) => {
                    (" for the session", keys(&[("enter", "yes"), breadth, end]))
                }
                Answer::Lasting(_) => (" always", keys(&[("enter", "yes"), breadth, ("p", "project"), end])),
            };
            [format!(" Approve {}{question}? ", prompt.subject()).green().bold().reversed()]
                .into_iter()
                .chain(hints)
                .collect()
        }
    };
    frame.render_widget(line, area);
}

/// The keys that do something now. Those in the middle make way on a narrow screen.
fn browsing(inbox: &Inbox, width: u16) -> Line<'static> {
    let current = inbox.cursor.as_ref().map(|cursor| &cursor.request);
    let status = current.map(|request| request.record.status);
    let answers = [("a", "once"), ("s", "session"), ("A", "always"), ("d", "deny"), ("x", "mark")];
    let mut shown = match current {
        _ if !inbox.marked.is_empty() => [&answers[..], &[("esc", "unmark")]].concat(),
        Some(request) if request.is_unanswered(Time::now()) => answers.to_vec(),
        Some(request) if request.choice() != Some(Choice::Deny) => answers[1..3].to_vec(),
        Some(_) | None => Vec::new(),
    };
    shown.extend((inbox.tab == Tab::History && status == Some(Status::Approved)).then_some(("u", "undo")));
    let end = [("?", "help"), ("q", "quit")];
    for key in [("↓↑", "select"), ("tab", "switch"), ("space", "scroll")] {
        if keys(&[&shown[..], &[key], &end].concat()).width() <= usize::from(width) {
            shown.push(key);
        }
    }
    keys(&[&shown[..], &end].concat())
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
