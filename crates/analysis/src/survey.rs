//! Finds out from the disk, and from git's index, what an action would lose.

use std::collections::BTreeMap;
use std::iter;
use std::path::Path;
use std::rc::Rc;

use crate::budget::{Budget, limit, price};
use crate::checkouts::Checkouts;
use crate::effects::Unseen;
use crate::fs::FileKind;
use crate::ignores::Skips;
use crate::loss::{Discard, Discarded, Loss, Why};
use crate::{Access, Action, Actions, Below, Environment, FilePath, FileUse, Nested};

/// Each file costs a system call, and counting more of one action's would not change a verdict.
const MOST_LISTED: usize = 10_000;

impl Actions {
    /// Fills in the loss of each of these steps that lacks it. That takes time, so it is done only for rules that ask.
    pub fn look_up_losses(&mut self, steps: &[usize], env: &Environment) {
        if steps.is_empty() {
            return;
        }
        let mut survey = Survey::new(self, env);
        let found: Vec<(usize, Loss)> =
            steps.iter().filter_map(|step| Some((*step, survey.missing_loss(*step)?))).collect();
        for (step, loss) in found {
            match &mut self.steps[step].action {
                Action::File(file) => file.loss = Some(Rc::new(loss)),
                Action::Run(run) => {
                    run.discard.iter_mut().for_each(|discard| discard.loss = Some(loss.clone()))
                }
                _ => {}
            }
        }
    }
}

struct Survey<'s> {
    actions: &'s Actions,
    env: &'s Environment,
    checkouts: Checkouts<'s>,
    ignores: Skips<'s>,
    budget: Budget,
    /// The steps that may write any file.
    unseen_writers: Vec<usize>,
    /// The first step that writes each real path.
    first_writers: BTreeMap<&'s str, usize>,
}

impl<'s> Survey<'s> {
    fn new(actions: &'s Actions, env: &'s Environment) -> Self {
        let (mut unseen_writers, mut first_writers) = (Vec::new(), BTreeMap::new());
        for (index, step) in actions.steps.iter().enumerate() {
            match &step.action {
                Action::File(file) if matches!(file.access, Access::Write | Access::Overwrite) => {
                    unseen_writers.extend((!file.is_seen()).then_some(index));
                    file.reached()
                        .for_each(|path| _ = first_writers.entry(path.real.as_str()).or_insert(index));
                }
                action => unseen_writers.extend((action.writes_unseen() == Unseen::AnyFile).then_some(index)),
            }
        }
        let (checkouts, ignores) = (Checkouts::new(env), Skips::of_git(env, Path::new("/")));
        Self { actions, env, checkouts, ignores, budget: Budget::new(), unseen_writers, first_writers }
    }

    fn missing_loss(&mut self, step: usize) -> Option<Loss> {
        let actions = self.actions;
        match &actions.steps[step].action {
            Action::File(file) if file.loss.is_none() => Some(self.of_file(step, file)),
            Action::Run(run) => match run.discard.as_deref()? {
                Discard { target, loss: None } => Some(self.of_discard(step, target)),
                Discard { .. } => None,
            },
            _ => None,
        }
    }

    fn assumes_loss(&self) -> bool {
        self.env.assumes_loss || !self.env.fs.is_visible()
    }

    /// Whether another step may have run by the time that `step` does. The programs and scripts that lead to `step`
    /// do not count, since all that they do before it is among the steps.
    fn may_precede(&self, other: usize, step: usize) -> bool {
        let steps = &self.actions.steps;
        let mut leaders =
            iter::successors(Some(step), |at| steps[*at].parent.or(steps[*at].nested.map(Nested::runner)));
        other < self.actions.horizons[step]
            && steps[other].parent != Some(step)
            && !leaders.any(|at| at == other)
    }

    fn of_file(&mut self, step: usize, file: &FileUse) -> Loss {
        let mut loss = Loss { files: Vec::new(), is_unsure: !file.is_seen() };
        // Of another machine's files, only the project's are likely to be the same as here.
        let is_elsewhere = |path: &FilePath| {
            file.is_remote && !Path::new(&path.real).starts_with(&self.env.folders.project.real)
        };
        if !matches!(file.access, Access::Write | Access::Create | Access::Overwrite | Access::Delete)
            || file.path.as_ref().is_some_and(is_elsewhere)
            || file.path.as_ref().is_some_and(|path| self.is_build_folder(path, &file.below))
        {
            return Loss::default();
        }
        let follows_unseen_write = self.unseen_writers.iter().any(|other| self.may_precede(*other, step));
        let program = self.actions.steps[step].parent.and_then(|parent| self.actions.run(parent));
        let spared = match program.and_then(|run| run.discard.as_deref()) {
            Some(Discard { target: Discarded::Untracked(root), .. }) => Some(root.as_path()),
            _ => None,
        };
        for path in file.reached() {
            if loss.files.len() == MOST_LISTED || self.budget.work(2, price::NAME, limit::FILES).is_err() {
                return Loss { is_unsure: true, ..loss };
            }
            let writer = self.first_writers.get(path.real.as_str());
            let may_change =
                follows_unseen_write || writer.is_some_and(|other| self.may_precede(*other, step));
            let why = self.why_lost(path.real.as_ref(), may_change, spared);
            loss.files.extend(why.map(|why| (path.clone(), why)));
        }
        loss
    }

    fn is_build_folder(&mut self, path: &FilePath, below: &Below) -> bool {
        let path = Path::new(&path.real);
        let is_folder = *below != Below::Nothing
            || self.assumes_loss()
            || self.env.fs.target_kind(path) == Some(FileKind::Folder);
        if is_folder { self.checkouts.inside(path) } else { self.checkouts.around(path) }.is_built
    }

    /// `None` if deleting the file loses nothing. The files that the checkout at `spared` tracks are not deleted.
    fn why_lost(&mut self, file: &Path, may_change: bool, spared: Option<&Path>) -> Option<Why> {
        let place = self.checkouts.around(file);
        if place.is_built {
            return None;
        }
        let kind = || self.env.fs.kind(file);
        if self.assumes_loss() {
            let is_built = kind() == Some(FileKind::Folder) && self.checkouts.inside(file).is_built;
            return (!is_built).then_some(Why::Assumed);
        }
        // A worktree's `.git` file only points at the repository.
        let has_content =
            || matches!(kind(), Some(FileKind::File | FileKind::Link)) && !file.ends_with(".git");
        let root = place.checkout.as_ref().map(|checkout| checkout.root.as_path());
        let why = if place.is_in_git_folder {
            (file.iter().any(|name| name == "objects") && has_content()).then_some(Why::History)?
        } else if !place.tracks(file) {
            if !has_content() {
                return None;
            }
            let is_ignored = self.ignores.leaves_out(file.strip_prefix("/").unwrap_or(file), false);
            if is_ignored { Why::Ignored } else { Why::Untracked }
        } else if spared.is_some() {
            (spared != root).then_some(Why::Untracked)?
        } else if place.is_clean(file) {
            may_change.then_some(Why::Assumed)?
        } else {
            has_content().then_some(Why::Changed)?
        };
        (!self.env.created.contains(file)).then_some(why)
    }

    fn of_discard(&mut self, step: usize, target: &Discarded) -> Loss {
        let actions = self.actions;
        let mut steps = actions.steps.iter().enumerate();
        let follows_write = steps.any(|(other, one)| one.action.may_write() && self.may_precede(other, step));
        if self.assumes_loss() {
            return Loss::UNSURE;
        }
        let mut loss = Loss { files: Vec::new(), is_unsure: follows_write };
        let parts: Vec<Loss> = match target {
            Discarded::OwnWorktree => return Loss::default(),
            Discarded::Unstaged(paths) => paths.iter().map(|path| self.of_changes(path, false)).collect(),
            Discarded::Uncommitted(paths) => paths.iter().map(|path| self.of_changes(path, true)).collect(),
            Discarded::Untracked(_) => (actions.steps.iter().enumerate())
                .filter_map(|(index, one)| match &one.action {
                    Action::File(file) if one.parent == Some(step) => Some(self.of_file(index, file)),
                    _ => None,
                })
                .collect(),
        };
        for part in parts {
            loss.files.extend(part.files);
            loss.is_unsure |= part.is_unsure;
        }
        loss
    }

    /// The tracked files at or below `path` that differ from the index.
    fn of_changes(&mut self, path: &FilePath, with_staged: bool) -> Loss {
        let real = Path::new(&path.real);
        let place = match self.env.fs.kind(real) {
            Some(FileKind::Folder) => self.checkouts.inside(real),
            Some(_) => self.checkouts.around(real),
            None => return Loss::UNSURE,
        };
        let Some(checkout) = place.checkout else { return Loss::UNSURE };
        let tracked = checkout.tracked(real);
        if tracked.is_empty() || self.budget.work(2 * tracked.len(), price::NAME, limit::FILES).is_err() {
            return Loss::UNSURE;
        }
        let mut loss = Loss { files: Vec::new(), is_unsure: with_staged && !checkout.has_nothing_staged() };
        for file in
            tracked.iter().take_while(|_| !self.budget.is_spent()).filter(|file| !checkout.is_clean(file))
        {
            // A submodule may hold changes, and an untracked folder may stand where a tracked file was.
            match self.env.fs.kind(file) {
                Some(FileKind::File | FileKind::Link) => {
                    loss.files.push((self.env.fs.resolve_entry(file), Why::Changed))
                }
                _ => loss.is_unsure = true,
            }
        }
        loss.is_unsure |= self.budget.is_spent();
        loss
    }
}
