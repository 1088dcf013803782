//! What the inbox holds, and what each key does to it.
//!
//! A key never answers a request that it was not meant for. The cursor is on a request and not on a row, and
//! stays there when the request ends, so only a person moves it. An answer takes two different keys, and the
//! first counts only once the request has been on screen for a moment. A mark counts as a first key.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::time::{Duration, Instant};

use anyhow::Result;
use askgate_authoring::Breadth;
use askgate_gate::{Choice, Request, Status, Term, Time};
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::detail::Detail;
use super::list;
use super::prompt::{Answer, Lasting, Prompt};
use super::undoing::Undoing;
use askgate_review::{Approver, Reach, view};

/// Nobody reads a request faster, so an earlier key was meant for something else.
pub(super) const GLANCE: Duration = Duration::from_millis(400);
const HISTORY: u32 = 200;

pub(super) struct Inbox {
    approver: Approver,
    pub tab: Tab,
    /// The tab's requests, and always the one under the cursor. The pending ones are in order of their sessions,
    /// and so are the parked ones below them.
    pub requests: Vec<Request>,
    pub pending: usize,
    pub parked: usize,
    /// The ids of the listed requests whose agent has gone.
    pub orphans: HashSet<String>,
    /// The ids of the requests that could be answered at the last look.
    known: HashSet<String>,
    pub cursor: Option<Cursor>,
    /// The ids of the requests to be answered together. One that ends stays, so that its keys reach no other.
    pub marked: HashSet<String>,
    pub mode: Mode,
    /// Shown until the next key.
    pub notice: Option<Notice>,
    pub is_closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tab {
    Pending,
    History,
}

pub(super) struct Cursor {
    pub request: Request,
    pub detail: Detail,
    /// The rows that the list had when the cursor came here. The layout goes by these, so that nothing moves.
    pub listed: usize,
    drawn_at: Option<Instant>,
}

pub(super) enum Mode {
    Browsing,
    Help,
    Answering(Prompt),
    Undoing(Box<Undoing>),
}

pub(super) enum Notice {
    Done(String),
    Warning(String),
}

impl Inbox {
    pub fn new(approver: Approver) -> Self {
        Self {
            approver,
            marked: HashSet::new(),
            tab: Tab::Pending,
            requests: Vec::new(),
            pending: 0,
            parked: 0,
            orphans: HashSet::new(),
            known: HashSet::new(),
            cursor: None,
            mode: Mode::Browsing,
            notice: None,
            is_closed: false,
        }
    }

    /// Reads the queue, and says whether a request has arrived since the last look.
    pub fn refresh(&mut self, now: Time) -> Result<bool> {
        let approvals = &self.approver.approvals;
        let unanswered = approvals.unanswered(now)?;
        self.parked = unanswered.iter().filter(|request| request.is_parked(now)).count();
        self.pending = unanswered.len() - self.parked;
        let known = mem::replace(
            &mut self.known,
            unanswered.iter().map(|request| request.record.id.clone()).collect(),
        );
        self.orphans.clear();
        for request in &unanswered {
            self.orphans.extend(approvals.has_agent_gone(request)?.then(|| request.record.id.clone()));
        }
        let mut requests = if self.tab == Tab::Pending { unanswered } else { approvals.settled(HISTORY)? };
        if let Some(cursor) = &mut self.cursor {
            let id = cursor.request.record.id.clone();
            if let Some(listed) = requests.iter().find(|request| request.record.id == id) {
                cursor.request = listed.clone();
            } else {
                // One that has been pruned keeps the last state in which it was seen.
                cursor.request = approvals.get(&id)?.unwrap_or_else(|| cursor.request.clone());
                let is_older = |other: &Request| other.record.created_at <= cursor.request.record.created_at;
                let is_above = |other: &Request| match self.tab {
                    Tab::Pending => {
                        (has_expired(other), !is_older(other)) <= (has_expired(&cursor.request), false)
                    }
                    Tab::History => !is_older(other),
                };
                let place = requests.partition_point(is_above);
                requests.insert(place, cursor.request.clone());
            }
        }
        if self.tab == Tab::Pending {
            // A session keeps its place for as long as it is listed.
            let order: Vec<&String> =
                self.requests.iter().chain(&requests).map(|request| &request.record.session_id).collect();
            let places: HashMap<String, usize> =
                order.into_iter().cloned().enumerate().rev().map(|(place, id)| (id, place)).collect();
            requests.sort_by_key(|request| (has_expired(request), places[&request.record.session_id]));
        }
        self.requests = requests;
        if self.cursor.is_none() {
            self.select(0);
        }
        Ok(!self.known.is_subset(&known))
    }

    /// For the terminal's window or tab.
    pub fn title(&self) -> String {
        match self.pending + self.parked {
            0 => "askgate".into(),
            count => format!("({count}) askgate"),
        }
    }

    pub fn position(&self) -> Option<usize> {
        let id = &self.cursor.as_ref()?.request.record.id;
        self.requests.iter().position(|request| request.record.id == *id)
    }

    /// Notes that the frame has reached the terminal.
    pub fn mark_drawn(&mut self, at: Instant) {
        let since = |drawn_at: Option<Instant>, is_visible: bool| is_visible.then(|| drawn_at.unwrap_or(at));
        let is_covered = matches!(
            self.mode,
            Mode::Help | Mode::Undoing(_) | Mode::Answering(Prompt { answer: Answer::Lasting(_), .. })
        );
        if let Some(cursor) = &mut self.cursor {
            cursor.drawn_at = since(cursor.drawn_at, !is_covered && cursor.detail.is_on_screen());
        }
        if let Mode::Undoing(undoing) = &mut self.mode {
            undoing.drawn_at = since(undoing.drawn_at, undoing.detail.is_on_screen());
        }
        if let Mode::Answering(Prompt { answer: Answer::Lasting(lasting), .. }) = &mut self.mode {
            lasting.drawn_at = since(lasting.drawn_at, lasting.detail.is_on_screen());
        }
    }

    /// Acts on an event that came at `at`.
    pub fn handle(&mut self, event: &Event, at: Instant) {
        match (event, &mut self.mode) {
            (Event::Key(key), _) if key.kind == KeyEventKind::Press => self.press(*key, at),
            (Event::Paste(text), Mode::Answering(Prompt { answer: Answer::Deny(message), .. })) => {
                message.extend(text.chars().map(|c| if c.is_control() { ' ' } else { c }));
            }
            _ => {}
        }
    }

    fn press(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent, at: Instant) {
        self.notice = None;
        let is_control = |letter| modifiers == KeyModifiers::CONTROL && code == KeyCode::Char(letter);
        match &mut self.mode {
            _ if is_control('c') => self.is_closed = true,
            Mode::Answering(Prompt { answer: Answer::Deny(message), .. }) if is_control('u') => {
                message.clear()
            }
            _ if !(modifiers - KeyModifiers::SHIFT).is_empty() => {}
            Mode::Browsing => self.browse(code, at),
            Mode::Help => self.mode = Mode::Browsing,
            Mode::Answering(_) => self.answer(code, at),
            Mode::Undoing(_) => self.confirm_undo(code, at),
        }
    }

    /// A key at a prompt.
    fn answer(&mut self, key: KeyCode, at: Instant) {
        use KeyCode::{Backspace, Char, Enter, Esc, Left, Right};
        let Mode::Answering(prompt) = &mut self.mode else { return };
        let offer = |reach, breadth| Lasting::new(&self.approver, &prompt.requests, reach, breadth);
        if let (Answer::Lasting(Lasting { detail, drawn_at, .. }), Enter) = (&mut prompt.answer, key)
            && let Some(why) = unseen(detail, *drawn_at, true, at)
        {
            self.notice = Some(Notice::Warning(why.into()));
            return;
        }
        match (&mut prompt.answer, key) {
            (_, Enter) => {
                self.notice = Some(prompt.carry_out(&self.approver));
                self.marked.clear();
                self.mode = Mode::Browsing;
            }
            (Answer::Deny(message), Char(c)) => message.push(c),
            (Answer::Deny(message), Backspace) => drop(message.pop()),
            (Answer::Lasting(lasting), Left | Char('-')) => {
                *lasting = offer(lasting.reach, lasting.breadth.narrower())
            }
            (Answer::Lasting(lasting), Right | Char('+')) => {
                *lasting = offer(lasting.reach, lasting.breadth.wider())
            }
            (Answer::Lasting(lasting @ Lasting { reach: Reach::UserPolicy, .. }), Char('p')) => {
                *lasting = offer(Reach::ProjectPolicy, lasting.breadth)
            }
            (Answer::Lasting(lasting @ Lasting { reach: Reach::ProjectPolicy, .. }), Char('p')) => {
                *lasting = offer(Reach::UserPolicy, lasting.breadth)
            }
            // A key that is held down repeats.
            (Answer::Once, Char('a')) | (Answer::Lasting(_), Char('s' | 'A')) => {}
            (Answer::Deny(_), key) if key != Esc => {}
            _ => self.mode = Mode::Browsing,
        }
    }

    fn show_undo(&mut self) {
        match self.cursor.as_ref().map(|cursor| Undoing::new(&cursor.request, &self.approver.files)) {
            Some(Ok(undoing)) => self.mode = Mode::Undoing(undoing.into()),
            Some(Err(why)) => self.notice = Some(Notice::Warning(format!("Cannot undo: {why:#}."))),
            None => {}
        }
    }

    /// A key while a restore is shown.
    fn confirm_undo(&mut self, key: KeyCode, at: Instant) {
        use KeyCode::{Char, Enter, PageDown, PageUp};
        let Mode::Undoing(undoing) = &mut self.mode else { return };
        let Undoing { detail, drawn_at, .. } = &mut **undoing;
        match key {
            PageDown | Char(' ') => detail.scroll(detail.page()),
            PageUp | Char('b') => detail.scroll(-detail.page()),
            Char('u') => {}
            Enter if let Some(why) = unseen(detail, *drawn_at, false, at) => {
                self.notice = Some(Notice::Warning(why.into()))
            }
            Enter => (self.notice, self.mode) = (Some(undoing.carry_out()), Mode::Browsing),
            _ => self.mode = Mode::Browsing,
        }
    }

    fn browse(&mut self, key: KeyCode, at: Instant) {
        use KeyCode::{BackTab, Char, Down, End, Home, PageDown, PageUp, Up};
        let position = self.position().unwrap_or_default();
        match (key, self.cursor.as_mut().map(|cursor| &mut cursor.detail)) {
            (Char('q'), _) => self.is_closed = true,
            (Char('?'), _) => self.mode = Mode::Help,
            (KeyCode::Tab | BackTab, _) => {
                self.tab = if self.tab == Tab::Pending { Tab::History } else { Tab::Pending };
                (self.cursor, self.requests) = (None, Vec::new());
                self.marked.clear();
            }
            (Down | Char('j'), _) => self.select(position + 1),
            (Up | Char('k'), _) if position > 0 => self.select(position - 1),
            (PageDown | Char(' '), Some(detail)) => detail.scroll(detail.page()),
            (PageUp | Char('b'), Some(detail)) => detail.scroll(-detail.page()),
            (Char('J'), Some(detail)) => detail.scroll(1),
            (Char('K'), Some(detail)) => detail.scroll(-1),
            (End | Char('G'), Some(detail)) => detail.scroll(isize::MAX),
            (Home | Char('g'), Some(detail)) => detail.scroll(isize::MIN),
            (Char('a'), _) => self.begin(at, |_, _| Answer::Once),
            (Char('d'), _) => self.begin(at, |_, _| Answer::Deny(String::new())),
            (Char('s'), _) => self.begin(at, lasting(Reach::Grant(Term::Session))),
            (Char('A'), _) => self.begin(at, lasting(Reach::UserPolicy)),
            (Char('x'), _) => self.mark(at),
            (Char('u'), _) if self.tab == Tab::History => self.show_undo(),
            (KeyCode::Esc, _) => self.marked.clear(),
            _ => {}
        }
    }

    fn select(&mut self, position: usize) {
        if let Some(request) = self.requests.get(position) {
            let (detail, listed) = (Detail::of(request, &self.approver.judge), list::rows(self));
            self.cursor = Some(Cursor { request: request.clone(), detail, listed, drawn_at: None });
        }
    }

    /// A mark can end in an approval, so it takes as much reading as one.
    fn mark(&mut self, at: Instant) {
        let Some(id) = self.cursor.as_ref().map(|cursor| cursor.request.record.id.clone()) else { return };
        if !self.marked.remove(&id) && self.may_answer(&Answer::Once, at) {
            self.marked.insert(id);
        }
    }

    /// The first key of an answer, to the marked requests or else to the one under the cursor.
    fn begin(&mut self, at: Instant, answer: impl FnOnce(&Approver, &[Request]) -> Answer) {
        let is_meant = |request: &&Request| match &self.cursor {
            Some(cursor) if self.marked.is_empty() => request.record.id == cursor.request.record.id,
            _ => self.marked.contains(&request.record.id) && self.known.contains(&request.record.id),
        };
        let requests: Vec<Request> = self.requests.iter().filter(is_meant).cloned().collect();
        let answer = answer(&self.approver, &requests);
        if !self.marked.is_empty() && requests.is_empty() {
            self.notice =
                Some(Notice::Warning("The marked requests have ended. Press esc to clear the marks.".into()));
        } else if !self.marked.is_empty() || self.may_answer(&answer, at) {
            self.mode = Mode::Answering(Prompt { requests, answer });
        }
    }

    /// Whether the request under the cursor can take this answer now. If not, a notice says why.
    fn may_answer(&mut self, answer: &Answer, at: Instant) -> bool {
        let Some(Cursor { request, detail, drawn_at, .. }) = &mut self.cursor else { return false };
        let may_last = matches!(answer, Answer::Lasting(_)) && request.choice() != Some(Choice::Deny);
        let objection = if may_last || self.known.contains(&request.record.id) {
            unseen(detail, *drawn_at, !matches!(answer, Answer::Deny(_)), at).map(str::to_owned)
        } else {
            Some(format!("This request is already {}.", view::state(request)))
        };
        self.notice = objection.map(Notice::Warning);
        self.notice.is_none()
    }
}

pub(super) fn has_expired(request: &Request) -> bool {
    request.record.status == Status::Expired
}

fn lasting(reach: Reach) -> impl FnOnce(&Approver, &[Request]) -> Answer {
    move |approver, requests| Answer::Lasting(Lasting::new(approver, requests, reach, Breadth::Usual))
}

/// Why a key at `at` cannot be meant for this text. If there is more that must be read, it turns the page.
fn unseen(
    detail: &mut Detail,
    drawn_at: Option<Instant>,
    must_be_read: bool,
    at: Instant,
) -> Option<&'static str> {
    if drawn_at.is_none_or(|drawn_at| at < drawn_at + GLANCE) {
        return Some("This has only just appeared. Look at it, then press again.");
    }
    (must_be_read && !detail.is_read()).then(|| {
        detail.scroll(detail.page());
        "There was more to read. Press again to go on."
    })
}
