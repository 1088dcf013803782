//! `undo`.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use askgate_common::text::counted;
use askgate_common::text::shortened;
use askgate_gate::{AuditRecord, Files, Time, Undo, gist};
use askgate_review::losses::{self, Done, Losses, Outcome};
use askgate_review::{layout, view};
use askgate_undo::{Action, Entry, Restore, Restored, Step, Target};
use clap::{ArgGroup, Args};
use serde_json::json;

use super::Exit;
use super::output::{self, cell};

const ROWS: usize = 20;

#[derive(Args)]
#[command(group = ArgGroup::new("target").args(["id", "session"]).multiple(true))]
pub(super) struct UndoCommand {
    /// The call to undo: an ID from the list, a request's ID, or a tool_use_id. Without one, calls are listed
    id: Option<PathBuf>,
    /// Restore only these files and folders
    paths: Vec<PathBuf>,
    /// Undo every call of this session. The other arguments are then all paths
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Restore only what git cannot give back
    #[arg(long, requires = "target")]
    beyond_git: bool,
    /// Also remove the files that the call created
    #[arg(long, requires = "target", conflicts_with = "beyond_git")]
    remove_created: bool,
    /// Also replace files that have changed since. They are saved first
    #[arg(long, requires = "target")]
    force: bool,
    /// Show a diff, and change nothing
    #[arg(long, requires = "target")]
    dry_run: bool,
    /// List every call, and the files that were overwritten between calls
    #[arg(long, conflicts_with = "target")]
    all: bool,
    /// Print one JSON object for each listed call, or one for the restore
    #[arg(long)]
    json: bool,
}

impl UndoCommand {
    pub fn run(self, files: &Files) -> Result<Exit> {
        let (undo, is_list) = (Undo::open(files)?, self.id.is_none() && self.session.is_none());
        match undo {
            Some(undo) if is_list => undo.catch_up().and_then(|()| self.list(&undo)),
            None if is_list => self.print_list(&[]),
            undo => {
                self.restore(&undo.context("askgate has saved nothing yet, so there is nothing to undo")?)
            }
        }
    }

    fn list(&self, undo: &Undo) -> Result<Exit> {
        let mut rows = Vec::new();
        for entry in undo.entries()? {
            let losses = Losses::of(undo, &entry.target)?;
            // Most of what is overwritten between calls is the person's own editing.
            let is_noise = entry.session.is_none() && losses.deleted.is_empty() && losses.history.is_empty();
            if !losses.is_empty() && (self.all || !is_noise) {
                rows.push(Row { record: undo.record_of(&entry)?, entry, losses });
            }
            if rows.len() == ROWS && !self.all {
                break;
            }
        }
        self.print_list(&rows)
    }

    fn print_list(&self, rows: &[Row]) -> Result<Exit> {
        if self.json {
            rows.iter().try_for_each(|row| output::json(&row.json()))?;
        } else if rows.is_empty() {
            output::line("No recent call has deleted or overwritten anything.")?;
        } else {
            output::table(&["ID", "TIME", "SESSION", "CALL", "LOST"], rows.iter().map(Row::cells))?;
            let more = if rows.len() == ROWS && !self.all { " --all lists older calls too." } else { "" };
            output::line(format!("`askgate undo ID` puts the files back, and --dry-run shows how.{more}"))?;
        }
        Ok(Exit::Success)
    }

    fn restore(&self, undo: &Undo) -> Result<Exit> {
        undo.check_person()?;
        undo.catch_up()?;
        let (target, first_path) = match (&self.session, &self.id) {
            (Some(session), first_path) => (undo.find_session(session)?, first_path.as_ref()),
            (None, id) => (undo.find_call(&id.clone().unwrap_or_default().to_string_lossy())?, None),
        };
        let paths =
            first_path.into_iter().chain(&self.paths).map(path::absolute).collect::<Result<_, _>>()?;
        let Self { beyond_git, remove_created, force, dry_run, .. } = *self;
        let request = Restore { target, paths, beyond_git, force, remove_created, dry_run };
        let restored = undo.restore(&request)?;
        ensure!(
            request.paths.is_empty() || !restored.steps.is_empty() || !restored.history.is_empty(),
            "none of these paths was changed; without them, --dry-run shows what was"
        );

        let outcomes = Outcome::all(&restored, dry_run);
        if self.json {
            let outcomes: Vec<_> = outcomes.iter().map(|(outcome, _)| outcome).collect();
            output::json(&json!({ "id": restored.id, "dry_run": dry_run, "files": outcomes }))?;
        } else {
            self.print_outcomes(&outcomes, undo)?;
            self.advise(&restored, &outcomes)?;
        }
        let is_whole = outcomes.iter().all(|(outcome, _)| outcome.action != Done::Left);
        Ok(if is_whole { Exit::Success } else { Exit::Failure })
    }

    fn print_outcomes(&self, outcomes: &[(Outcome, Option<&Step>)], undo: &Undo) -> Result<()> {
        let (here, mut reader) = (env::current_dir().unwrap_or_default(), undo.store.reader());
        for (outcome, step) in outcomes.iter().filter(|(outcome, _)| outcome.action != Done::Kept) {
            output::line(outcome.in_words(self.dry_run, &here))?;
            for (mark, line) in
                step.filter(|_| self.dry_run).map(|step| losses::diff(step, &mut reader)).unwrap_or_default()
            {
                output::line(format!("  {} {line}", layout::sign(mark)))?;
            }
        }
        Ok(())
    }

    fn advise(&self, restored: &Restored, outcomes: &[(Outcome, Option<&Step>)]) -> Result<()> {
        let kept = outcomes.iter().filter(|(outcome, _)| outcome.action == Done::Kept).count();
        let yields =
            |step: &Step| matches!(&step.action, Action::Leave(obstacle) if obstacle.yields_to_force());
        let advice = [
            (kept == outcomes.len()).then(|| "Nothing needs to be restored.".to_owned()),
            (kept > 0).then(|| {
                format!("Kept {}; --remove-created removes what is new.", counted(kept, "new path"))
            }),
            restored
                .steps
                .iter()
                .any(yields)
                .then(|| "--force replaces newer work too, after saving it.".to_owned()),
            restored.id.as_ref().map(|id| format!("To take this back: askgate undo {}", view::end_of(id))),
            self.dry_run.then(|| "This was a dry run, so nothing has changed.".to_owned()),
        ];
        advice.into_iter().flatten().try_for_each(output::line)
    }
}

struct Row {
    entry: Entry,
    record: Option<AuditRecord>,
    losses: Losses,
}

impl Row {
    fn call(&self) -> String {
        match (&self.record, &self.entry.target) {
            (Some(record), _) => format!("{} {}", record.tool_name, gist(&record.tool_name, &record.input)),
            (None, Target::Between(_)) => "(between calls: you, or a background command)".into(),
            (None, target) if target.is_restore() => "(a restore)".into(),
            (None, _) => "(not in the audit)".into(),
        }
    }

    fn cells(&self) -> Vec<comfy_table::Cell> {
        let here = || env::current_dir().unwrap_or_default();
        let project = self.record.as_ref().map_or_else(here, |record| Path::new(&record.project).to_owned());
        let session = self.entry.session.as_deref().map(view::session_name).unwrap_or_default();
        let (id, time) = (self.entry.target.id(), Time::from(self.entry.at).local());
        let call = self.call().replace(&format!("{}/", project.display()), "");
        [view::end_of(&id), &time, session, &shortened(&call, 50), &self.losses.in_words(&project)]
            .map(cell)
            .into()
    }

    fn json(&self) -> serde_json::Value {
        let Losses { deleted, overwritten, not_saved, history } = &self.losses;
        json!({
            "id": self.entry.target.id(), "time": Time::from(self.entry.at), "session_id": self.entry.session,
            "tool_use_id": self.record.as_ref().map(|record| &record.tool_use_id), "call": self.call(),
            "deleted": deleted, "overwritten": overwritten, "not_saved": not_saved, "history": history,
        })
    }
}
