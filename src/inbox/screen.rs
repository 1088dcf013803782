//! The terminal, taken over for as long as a [`Screen`] lives.

use std::io::{self, stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use anyhow::{Context, Result};
use askgate_common::text;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use ratatui::crossterm::style::Print;
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen, SetTitle};
use ratatui::crossterm::{cursor, execute};
use ratatui::{DefaultTerminal, Frame, Terminal};

/// xterm's stack of titles. A terminal that has none ignores both, and is left with its default title.
const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";

pub(super) struct Screen {
    /// Its own `drop` panics once the terminal has hung up.
    terminal: ManuallyDrop<DefaultTerminal>,
    events: Receiver<(io::Result<Event>, Instant)>,
    panics: Receiver<String>,
    title: String,
}

impl Screen {
    pub fn take_over() -> Result<Self> {
        let terminal = ManuallyDrop::new(Terminal::new(CrosstermBackend::new(stdout()))?);
        // Not `ratatui::init`: its hook gives the terminal back even for a panic that the shell parser catches.
        let (report, panics) = mpsc::channel();
        panic::set_hook(Box::new(move |panic| drop(report.send(panic.to_string()))));
        let (send, events) = mpsc::channel();
        let screen = Self { terminal, events, panics, title: String::new() };
        terminal::enable_raw_mode()?;
        execute!(stdout(), Print(SAVE_TITLE), EnterAlternateScreen, EnableBracketedPaste)?;
        // On a thread of its own, a key is timed as it comes, and a read that never returns holds up nothing.
        thread::Builder::new().spawn(move || while send.send((event::read(), Instant::now())).is_ok() {})?;
        Ok(screen)
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> Result<()> {
        self.terminal.draw(render).map(drop).context("cannot write to the terminal")
    }

    pub fn ring(&self) -> Result<()> {
        Ok(execute!(stdout(), Print('\x07'))?)
    }

    pub fn set_title(&mut self, title: String) -> Result<()> {
        if title != self.title {
            execute!(stdout(), SetTitle(&title))?;
            self.title = title;
        }
        Ok(())
    }

    /// The next event and when it came, if one does in time.
    pub fn next_event(&self, patience: Duration) -> Result<Option<(Event, Instant)>> {
        match self.events.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => Ok(None),
            received => {
                let (event, at) = received?;
                Ok(Some((event.context("cannot read from the terminal")?, at)))
            }
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(
            stdout(),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show,
            SetTitle(""),
            Print(RESTORE_TITLE)
        );
        let _ = terminal::disable_raw_mode();
        if thread::panicking() {
            // Printed any earlier, it would have vanished with the alternate screen.
            self.panics.try_iter().for_each(text::warn);
        }
    }
}
