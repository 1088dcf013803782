//! What the inbox holds, and what each key does to it.
//!
//! A key never answers a request that it was not meant for. The cursor is on a request and not on a row, and
//! stays there when the request ends, so only a person moves it. An answer takes two different keys, and the
//! first counts only once the request has been on screen for a moment.

use std::time::{Duration, Instant};

use anyhow::Result;
use askgate_gate::{Approvals, Choice, Judge, Request, Review, Settled, Status, Time};
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::detail::Detail;
use crate::view;

/// Nobody reads a request faster, so an earlier key was meant for something else.
pub(super) const GLANCE: Duration = Duration::from_millis(400);
const HISTORY: u32 = 200;

pub(super) struct Inbox {
    approvals: Approvals,
    judge: Judge,
    actor: String,
    pub tab: Tab,
    /// The tab's requests, and always the one under the cursor.
    pub requests: Vec<Request>,
    pub pending: usize,
    pub cursor: Option<Cursor>,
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
    pub is_awaited: bool,
    drawn_at: Option<Instant>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Browsing,
    Help,
    Approving,
    /// With the message so far.
    Denying(String),
}

pub(super) enum Notice {
    Done(String),
    Warning(String),
}

impl Inbox {
    pub fn new(approvals: Approvals, judge: Judge, actor: String) -> Self {
        Self {
            approvals,
            judge,
            actor,
            tab: Tab::Pending,
            requests: Vec::new(),
            pending: 0,
            cursor: None,
            mode: Mode::Browsing,
            notice: None,
            is_closed: false,
        }
    }

    pub fn refresh(&mut self, now: Time) -> Result<()> {
        let approvals = &self.approvals;
        let pending = approvals.pending(now)?;
        self.pending = pending.len();
        self.requests = if self.tab == Tab::Pending { pending } else { approvals.settled(HISTORY)? };
        if self.cursor.is_none() {
            self.select(0);
        }
        let (approvals, position) = (&self.approvals, self.position());
        let Some(cursor) = &mut self.cursor else { return Ok(()) };
        if let Some(position) = position {
            cursor.request = self.requests[position].clone();
        } else {
            // One that has been pruned keeps the last state in which it was seen.
            if let Some(current) = approvals.get(&cursor.request.record.id)? {
                cursor.request = current;
            }
            let is_older = |other: &Request| other.record.created_at <= cursor.request.record.created_at;
            let place = self.requests.partition_point(|other| is_older(other) == (self.tab == Tab::Pending));
            self.requests.insert(place, cursor.request.clone());
        }
        cursor.is_awaited = approvals.is_awaited(&cursor.request)?;
        Ok(())
    }

    pub fn position(&self) -> Option<usize> {
        let id = &self.cursor.as_ref()?.request.record.id;
        self.requests.iter().position(|request| request.record.id == *id)
    }

    /// Notes that the frame has reached the terminal.
    pub fn mark_drawn(&mut self, at: Instant) {
        if let Some(cursor) = &mut self.cursor {
            let is_visible = self.mode != Mode::Help && cursor.detail.is_on_screen();
            cursor.drawn_at = is_visible.then(|| cursor.drawn_at.unwrap_or(at));
        }
    }

    /// Acts on an event that came at `at`.
    pub fn handle(&mut self, event: &Event, at: Instant) {
        match (event, &mut self.mode) {
            (Event::Key(key), _) if key.kind == KeyEventKind::Press => self.press(*key, at),
            (Event::Paste(text), Mode::Denying(message)) => {
                message.extend(text.chars().map(|c| if c.is_control() { ' ' } else { c }));
            }
            _ => {}
        }
    }

    fn press(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent, at: Instant) {
        self.notice = None;
        let is_plain = (modifiers - KeyModifiers::SHIFT).is_empty();
        let is_control = |letter| modifiers == KeyModifiers::CONTROL && code == KeyCode::Char(letter);
        match (&mut self.mode, code) {
            _ if is_control('c') => self.is_closed = true,
            (Mode::Denying(message), _) if is_control('u') => message.clear(),
            _ if !is_plain => {}
            (Mode::Browsing, _) => self.browse(code, at),
            (Mode::Approving, KeyCode::Enter) => self.answer(Choice::Allow, None),
            (Mode::Approving, KeyCode::Char('a')) => {}
            (Mode::Denying(message), KeyCode::Enter) => {
                let message = Some(message.trim().to_owned()).filter(|message| !message.is_empty());
                self.answer(Choice::Deny, message);
            }
            (Mode::Denying(message), KeyCode::Char(c)) => message.push(c),
            (Mode::Denying(message), KeyCode::Backspace) => drop(message.pop()),
            (Mode::Help | Mode::Approving, _) | (Mode::Denying(_), KeyCode::Esc) => {
                self.mode = Mode::Browsing
            }
            (Mode::Denying(_), _) => {}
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
                self.cursor = None;
            }
            (Down | Char('j'), _) => self.select(position + 1),
            (Up | Char('k'), _) if position > 0 => self.select(position - 1),
            (PageDown | Char(' '), Some(detail)) => detail.scroll(detail.page()),
            (PageUp | Char('b'), Some(detail)) => detail.scroll(-detail.page()),
            (Char('J'), Some(detail)) => detail.scroll(1),
            (Char('K'), Some(detail)) => detail.scroll(-1),
            (End | Char('G'), Some(detail)) => detail.scroll(isize::MAX),
            (Home | Char('g'), Some(detail)) => detail.scroll(isize::MIN),
            (Char('a'), _) => self.begin(Mode::Approving, at),
            (Char('d'), _) => self.begin(Mode::Denying(String::new()), at),
            _ => {}
        }
    }

    fn select(&mut self, position: usize) {
        if let Some(request) = self.requests.get(position) {
            let detail = Detail::of(request, &self.judge);
            self.cursor =
                Some(Cursor { request: request.clone(), detail, is_awaited: false, drawn_at: None });
        }
    }

    /// The first key of an answer.
    fn begin(&mut self, answering: Mode, at: Instant) {
        let Some(Cursor { request, detail, drawn_at, .. }) = &mut self.cursor else { return };
        let objection = if request.record.status != Status::Pending {
            format!("This request is already {}.", request.record.status)
        } else if drawn_at.is_none_or(|drawn_at| at < drawn_at + GLANCE) {
            "This request has only just appeared. Look at it, then press again.".to_owned()
        } else if answering == Mode::Approving && !detail.is_read() {
            detail.scroll(detail.page());
            "There was more to read. Press a again to go on.".to_owned()
        } else {
            self.mode = answering;
            return;
        };
        self.notice = Some(Notice::Warning(objection));
    }

    fn answer(&mut self, choice: Choice, message: Option<String>) {
        self.mode = Mode::Browsing;
        let Some(Cursor { request, .. }) = &self.cursor else { return };
        let review = Review { message, ..Review::new(choice, &self.actor) };
        let done = format!("{} {}.", view::verb(choice), view::short_id(request));
        self.notice = Some(match self.approvals.answer(request, &review, Time::now()) {
            Ok(Settled::Now { is_awaited: true, .. }) => Notice::Done(done),
            Ok(Settled::Now { is_awaited: false, .. }) => Notice::Warning(format!(
                "{done} Nobody waits now; the call gets this answer if it comes again."
            )),
            Ok(Settled::Already(request)) => {
                Notice::Warning(format!("Too late: {}.", view::standing(&request)))
            }
            Err(why) => Notice::Warning(format!("Not answered: {why:#}")),
        });
    }
}
