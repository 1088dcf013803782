//! Saves a call's files for undo before the call runs, and looks again once it has finished.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::{Access, Action, Actions, Environment, FileUse, Nested};
use askgate_common::text;
use askgate_policy::{Call, Effect, Layers, ToolKind, UndoSettings, Verdict};
use askgate_undo::{self as undo, Scope, Tree, Unsaved};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Files, HostCall};

/// The audit names this many unsaved files of one call, and counts the others.
const MOST_NAMED: usize = 10;

/// What is to be saved for one call.
#[derive(Debug)]
pub(crate) struct Saving {
    pub id: String,
    session: String,
    scope: Scope,
    settings: UndoSettings,
    /// What could not be saved, or why nothing could.
    outcome: Result<Vec<Unsaved>, String>,
    tree: Option<Tree>,
}

/// What the audit says of the files that could not be saved before a call.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NotSaved {
    /// Why nothing at all was saved.
    pub error: Option<String>,
    /// The first few files and folders.
    pub files: Vec<UnsavedFile>,
    /// How many there were.
    pub count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnsavedFile {
    pub path: String,
    pub reason: undo::Flaw,
}

impl Saving {
    /// Saves what the call may change, under `id` if it has one already. `None` if there is nothing to save.
    pub fn begin(
        presented: &HostCall,
        layers: &Layers,
        verdict: &Verdict,
        id: Option<String>,
        files: &Files,
    ) -> Option<Self> {
        let (HostCall { call, options, .. }, settings) = (presented, layers.undo());
        let may_run_here =
            verdict.effect() != Effect::Deny && !options.is_observed && call.env.fs.is_visible();
        let scope = (settings.is_on && may_run_here).then(|| scope(call, verdict.actions()))??;
        let id = id.unwrap_or_else(|| ulid::Ulid::generate().to_string());
        let mut saving = Self {
            id,
            session: presented.id.session.clone(),
            scope,
            settings,
            outcome: Ok(Vec::new()),
            tree: None,
        };
        saving.begin_again(files);
        Some(saving)
    }

    /// Moves the call's start to now.
    pub fn begin_again(&mut self, files: &Files) {
        let call = undo::Call { id: &self.id, session: &self.session };
        let save = |store: undo::Store| store.begin(call, self.tree.insert(store.walk(self.scope.clone())));
        self.outcome = files.open_undo(self.settings).and_then(save).map_err(|why| format!("{why:#}"));
    }

    /// For a call that is not about to run, so that what changes meanwhile is not blamed on it.
    pub fn cancel(&self, files: &Files) {
        if self.failure().is_none() {
            warn_if_failed(files.open_undo(self.settings).and_then(|store| store.cancel(&self.id)));
        }
    }

    /// What was on the disk when the call was last saved.
    pub fn take_tree(&mut self) -> Option<Tree> {
        self.tree.take()
    }

    pub fn failure(&self) -> Option<&str> {
        self.outcome.as_ref().err().map(String::as_str)
    }

    /// Why some of the files that the call would lose cannot be restored, if that is so.
    pub fn gap(&self, actions: &Actions) -> Option<String> {
        let Ok(unsaved) = &self.outcome else { return Some("askgate could not save anything".into()) };
        let lost: HashSet<&Path> = actions.lost_files().map(|file| file.real.as_ref()).collect();
        let holders: HashSet<&Path> = lost.iter().flat_map(|file| file.ancestors()).collect();
        let is_lost = |Unsaved { path, .. }: &&Unsaved| {
            holders.contains(path.as_path()) || path.ancestors().any(|above| lost.contains(above))
        };
        let mut gaps = unsaved.iter().filter(is_lost);
        let Unsaved { path, flaw } = gaps.next()?;
        let more = if gaps.next().is_some() { " and more" } else { "" };
        Some(format!("askgate could not save {} ({}){more}", path.display(), flaw.in_words()))
    }

    pub fn not_saved(&self) -> Option<NotSaved> {
        let file = |unsaved: &Unsaved| UnsavedFile {
            path: unsaved.path.to_string_lossy().into(),
            reason: unsaved.flaw,
        };
        match &self.outcome {
            Ok(all) if all.is_empty() => None,
            Ok(all) => Some(NotSaved {
                error: None,
                files: all.iter().take(MOST_NAMED).map(file).collect(),
                count: all.len(),
            }),
            Err(why) => Some(NotSaved { error: Some(why.clone()), files: Vec::new(), count: 0 }),
        }
    }
}

/// What a call may change. `None` for a call that only reads.
fn scope(Call { tool, env, .. }: &Call, actions: &Actions) -> Option<Scope> {
    // An MCP tool, or one that askgate does not know, may do anything. Leaving a worktree can remove it.
    let is_opaque = tool.built_in.is_none_or(|tool| tool.name == "ExitWorktree");
    if !is_opaque && !actions.may_write() {
        return None;
    }
    let (mut scope, mut has_named_all) = (Scope::default(), tool.is(ToolKind::Edit));
    for step in actions.steps.iter().filter(|step| !matches!(step.nested, Some(Nested::Elsewhere(_)))) {
        match &step.action {
            Action::File(file) if !file.access.is_write() => {}
            Action::File(file) if let Some(paths) = plainly_written(file, env) => {
                paths.iter().for_each(|path| scope.add_path(path))
            }
            _ => has_named_all = false,
        }
    }
    if !has_named_all {
        scope.add_project(env.project(), env.home());
        // A call may work in another checkout.
        if let Some(other) = env.fs.work_tree(env.cwd()).filter(|root| !env.home().starts_with(root)) {
            scope.add_project(&other, env.home());
        }
    }
    // Such as what `git clean` removes in another checkout.
    for lost in actions.lost_files().map(|file| Path::new(&file.real)) {
        if !scope.contains(lost) {
            scope.add_path(lost);
        }
    }
    Some(scope)
}

/// The file that is written, and the symlinks that lead to it. `None` for a guess, or a folder that a program works in.
fn plainly_written(file: &FileUse, env: &Environment) -> Option<Vec<PathBuf>> {
    let path = file.path.as_ref().filter(|_| !file.guessed)?;
    let is_workplace = file.access == Access::Write && env.fs.is_folder(path.real.as_ref()) == Some(true);
    (!is_workplace).then(|| path.spellings().map(PathBuf::from).collect())
}

/// Does `work` if the store has been made. The call that it concerns is past stopping, so a failure is only reported.
pub(crate) fn with_store(files: &Files, work: impl FnOnce(&undo::Store) -> Result<()>) {
    warn_if_failed(files.open_undo_if_made().and_then(|store| store.as_ref().map_or(Ok(()), work)));
}

fn warn_if_failed(result: Result<()>) {
    if let Err(why) = result {
        text::warn(format!("{why:#}"));
    }
}
