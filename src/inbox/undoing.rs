//! A restore that has been shown, and waits for `Enter`.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use askgate_common::text::counted;
use askgate_gate::{Files, Request, Undo};
use askgate_review::losses::{self, Done, Outcome};
use askgate_review::view;
use askgate_undo::Restore;

use super::detail::Detail;
use super::state::Notice;

/// The files whose diffs are shown. The others are only named.
const MOST_DIFFS: usize = 50;

pub(super) struct Undoing {
    pub subject: String,
    pub detail: Detail,
    pub drawn_at: Option<Instant>,
    undo: Undo,
    restore: Restore,
}

impl Undoing {
    pub fn new(request: &Request, files: &Files) -> Result<Self> {
        let undo = Undo::open(files)?.context("askgate has saved nothing yet")?;
        undo.catch_up()?;
        let restore = Restore::of(undo.find_call(&request.record.id)?);
        let planned = undo.restore(&Restore { dry_run: true, ..restore.clone() })?;
        let mut outcomes = Outcome::all(&planned, true);
        outcomes.retain(|(outcome, _)| outcome.action != Done::Kept);
        ensure!(!outcomes.is_empty(), "nothing needs to be restored");
        let mut reader = undo.store.reader();
        let detail = Detail::of_restore(outcomes.iter().enumerate().map(|(place, (outcome, step))| {
            let diff = step.filter(|_| place < MOST_DIFFS).map(|step| losses::diff(step, &mut reader));
            (outcome.in_words(true, &request.project), diff.unwrap_or_default())
        }));
        drop(reader);
        Ok(Self { subject: view::short_id(request).to_owned(), detail, drawn_at: None, undo, restore })
    }

    pub fn carry_out(&self) -> Notice {
        let restored = match self.undo.restore(&self.restore) {
            Ok(restored) => restored,
            Err(why) => return Notice::Warning(format!("Not restored: {why:#}")),
        };
        let outcomes = Outcome::all(&restored, false);
        let count = |done| outcomes.iter().filter(|(outcome, _)| outcome.action == done).count();
        let done = format!("Restored {}.", counted(count(Done::Restored), "path"));
        match (count(Done::Left), &restored.id) {
            (0, None) => Notice::Done(done),
            (0, Some(id)) => {
                Notice::Done(format!("{done} To take this back: askgate undo {}", view::end_of(id)))
            }
            (left, _) => {
                Notice::Warning(format!("{done} Left {left}; `askgate undo {}` says why.", self.subject))
            }
        }
    }
}
