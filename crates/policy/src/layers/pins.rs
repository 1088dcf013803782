//! The files that decide what a command does, and whether they are still as a person saw them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use askgate_analysis::{Action, Actions, Below, Environment, Nested, Step};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::inputs;
use crate::below;

/// A file that decides what a command does, with the text that it had: a script, a makefile, SQL, or git's `HEAD` for a push.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// For a grant it is relative if it is in the project, so that it holds in each worktree.
    path: String,
    contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Contents {
    Missing,
    /// For a grant: a compiled program, or a file too large to read. Such a file may be built again.
    Binary,
    /// For a request: the same kind of file, with the time of its last change.
    ChangedAt(i64),
    Sha256(String),
}

impl Contents {
    fn of(file: &Path, env: &Environment) -> Self {
        match env.fs.read(file) {
            Some(text) => Self::Sha256(hex::encode(digest(&SHA256, text.as_bytes()))),
            None if env.fs.target_kind(file).is_some() => Self::Binary,
            None => Self::Missing,
        }
    }

    fn exactly(file: &Path, env: &Environment) -> Self {
        match Self::of(file, env) {
            Self::Binary => env.fs.changed_at(file).map_or(Self::Binary, Self::ChangedAt),
            other => other,
        }
    }
}

/// The files of the programs at these steps, if they run on this machine. `None` is one that only the run will tell.
fn files(actions: &Actions, steps: impl IntoIterator<Item = usize>) -> impl Iterator<Item = Option<&Path>> {
    let is_here = |step: &usize| !matches!(actions.steps[*step].nested, Some(Nested::Elsewhere(_)));
    let runs = steps.into_iter().filter(is_here).filter_map(|step| actions.run(step));
    runs.flat_map(|run| {
        let head = run.push.as_ref().and_then(|push| push.head.as_deref());
        run.script.iter().map(|script| script.file.as_deref()).chain(head.map(Some))
    })
}

impl Pin {
    /// For a grant: the files of the program at `step`, and of those that it runs. `None` if only the run will tell
    /// what is in one.
    pub fn all(actions: &Actions, step: usize, env: &Environment) -> Option<Vec<Self>> {
        files(actions, actions.under(step)).map(|file| Self::of(file?, actions, env)).collect()
    }

    /// For a request: every such file of the call, as it is now. Links stay in the paths, so that moving one counts.
    pub fn of_request(actions: &Actions, env: &Environment) -> Vec<Self> {
        let scripts = files(actions, 0..actions.steps.len()).flatten().map(Path::to_owned);
        let distinct: BTreeSet<PathBuf> = scripts.chain(inputs::of(actions, env)).collect();
        let pin = |file: PathBuf| Self {
            path: file.to_string_lossy().into_owned(),
            contents: Contents::exactly(&file, env),
        };
        distinct.into_iter().map(pin).collect()
    }

    /// Whether the file of a request's pin has changed since.
    pub fn has_changed(&self, env: &Environment) -> bool {
        Contents::exactly(&env.project().join(&self.path), env) != self.contents
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_binary(&self) -> bool {
        self.contents == Contents::Binary
    }

    pub fn is_in_project(&self) -> bool {
        !self.path.starts_with('/')
    }

    pub fn is_head(&self) -> bool {
        self.path.ends_with("/HEAD")
    }

    fn of(file: &Path, actions: &Actions, env: &Environment) -> Option<Self> {
        let real = env.resolve(file).real;
        let writes_it = |step: &Step| match &step.action {
            Action::File(used) if used.access.is_write() && !used.guessed => {
                let is_mode = step
                    .parent
                    .and_then(|parent| actions.run(parent))
                    .is_some_and(|run| run.name() == "chmod");
                let rest = used
                    .path
                    .as_ref()
                    .map_or(Some(""), |path| below(path.real.trim_end_matches("/*"), &real));
                !is_mode && rest.is_some_and(|rest| rest.is_empty() || used.below != Below::Nothing)
            }
            _ => false,
        };
        if !env.fs.is_visible() || actions.moves_head || actions.steps.iter().any(writes_it) {
            return None;
        }
        let contents = Contents::of(real.as_ref(), env);
        Some(Self { path: below(&env.folders.project.real, &real).unwrap_or(&real).to_owned(), contents })
    }
}
