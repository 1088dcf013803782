//! The list of requests, under a heading for each session, and one for all that are parked.

use askgate_common::text::{shortened, visible};
use askgate_gate::{Request, Status, Time, gist, roughly};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{HighlightSpacing, List, ListState};

use super::draw::{colour, pane};
use super::state::{Inbox, Tab, has_expired};
use askgate_review::view;

/// How many rows the list would fill.
pub(super) fn rows(inbox: &Inbox) -> usize {
    sessions(inbox).count()
        + inbox.requests.len()
        + usize::from(inbox.requests.iter().any(|one| is_below(inbox, one)))
}

/// Whether the request stands under the heading of the parked ones.
fn is_below(inbox: &Inbox, request: &Request) -> bool {
    inbox.tab == Tab::Pending && has_expired(request)
}

fn sessions(inbox: &Inbox) -> impl Iterator<Item = &[Request]> {
    inbox.requests.chunk_by(|one, next| {
        one.record.session_id == next.record.session_id && is_below(inbox, one) == is_below(inbox, next)
    })
}

pub(super) fn draw(frame: &mut Frame, area: Rect, inbox: &Inbox, now: Time) {
    // Less the borders and the cursor.
    let room = usize::from(area.width) - 4;
    let (current, mut lines, mut selected) =
        (inbox.cursor.as_ref().map(|cursor| &cursor.request.record.id), Vec::new(), None);
    let mut parked = Some(fitted(
        [" Parked ".magenta().bold().reversed(), " Answer these, then run `askgate resume`.".dim()]
            .into_iter(),
        room,
    ));
    for requests in sessions(inbox) {
        lines.extend(parked.take_if(|_| is_below(inbox, &requests[0])));
        lines.extend(requests.last().map(|latest| heading(latest, room)));
        for request in requests {
            let line = row(request, inbox, room, now);
            let is_current = current == Some(&request.record.id);
            selected = selected.or(is_current.then_some(lines.len()));
            lines.push(if is_current { line.bold() } else { line });
        }
    }
    let place =
        inbox.position().map_or_else(String::new, |at| format!(" {} of {} ", at + 1, inbox.requests.len()));
    let list = List::new(lines)
        .highlight_symbol("▶ ".cyan())
        .highlight_spacing(HighlightSpacing::Always)
        .block(pane().title_bottom(Line::from(place).dim().right_aligned()));
    frame.render_stateful_widget(list, area, &mut ListState::default().with_selected(selected));
}

fn heading(request: &Request, room: usize) -> Line<'static> {
    let [repository, branch, title] =
        view::session(request).map(|part| part.map(|text| visible(&text).into_owned()));
    let id = format!("session {}", visible(view::session_name(&request.record.session_id)));
    let parts = [
        repository.map(Stylize::bold),
        branch.map(Stylize::magenta),
        title.map(Stylize::italic),
        Some(id.dim()),
    ];
    let spans = parts.into_iter().flatten().flat_map(|part| [" · ".dim(), part]).skip(1);
    fitted(spans, room)
}

fn row(request: &Request, inbox: &Inbox, room: usize, now: Time) -> Line<'static> {
    let record = &request.record;
    let left = record.expires_at.since(now);
    let time = match record.status {
        _ if inbox.orphans.contains(&record.id) => "agent gone".yellow(),
        Status::Pending if left.as_secs() < 60 => format!("{} left", roughly(left)).red(),
        Status::Pending => format!("{} left", roughly(left)).dim(),
        _ => format!("{} ago", roughly(now.since(record.created_at))).dim(),
    };
    let gist = gist(&record.tool_name, &record.input);
    let in_project = gist.strip_prefix(&format!("{}/", request.project.display()));
    let gist = in_project.filter(|_| !record.input.contains_key("command")).unwrap_or(&gist);
    let mark = if inbox.marked.contains(&record.id) { "● ".yellow() } else { "  ".into() };
    let status = if record.status == Status::Pending {
        String::new()
    } else {
        format!("{:<8} ", view::state(request))
    };
    let is_sure = !request.context.pushes.contains(&None);
    let push =
        view::pushes(request).filter(|_| is_sure).map(|place| format!("  {}", visible(&place)).magenta());
    let call = [
        mark,
        status.fg(colour(record.status)),
        visible(&record.tool_name).into_owned().cyan(),
        format!(" {}", visible(gist)).into(),
    ];
    let call = fitted(call.into_iter().chain(push), room.saturating_sub(time.width() + 2));
    let gap = " ".repeat(room.saturating_sub(call.width() + time.width() + 1));
    call + Span::from(gap) + time
}

/// As much of the spans as fits, and a mark if there was more.
fn fitted(spans: impl Iterator<Item = Span<'static>>, room: usize) -> Line<'static> {
    let mut line = Line::default();
    for span in spans {
        let left = room.saturating_sub(line.width());
        if span.width() <= left {
            line += span;
            continue;
        }
        // A character may be two cells wide.
        let mut cuts = (0..left)
            .rev()
            .map(|count| Span::styled(shortened(&span.content, count).into_owned(), span.style));
        line.extend(cuts.find(|cut| cut.width() <= left));
        break;
    }
    line
}
