//! Real git and real commands, in scratch folders.

mod blame;
mod faults;
mod files;
mod history;
mod limits;
mod random;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use askgate_undo::*;
use tempfile::TempDir;

const LIMITS: Limits = Limits {
    file: 100_000_000,
    store: 2_000_000_000,
    age: Duration::from_hours(14 * 24),
    time: Duration::from_secs(60),
};

/// A repository with a clean, a changed, an untracked and an ignored file.
const REPOSITORY: &str = "git init -b main; mkdir src data; echo data/ > .gitignore
    echo clean > src/clean; echo old > src/changed; commit
    echo new > src/changed; echo untracked > notes; echo ignored > data/rows";

/// A folder with `home`, `home/project` and `store` in it.
struct Rig {
    top: PathBuf,
    home: PathBuf,
    project: PathBuf,
    store: Store,
    calls: Cell<u32>,
    _folder: Option<TempDir>,
}

/// Each path's mode, and its bytes or its target.
type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl Rig {
    fn new(script: &str) -> Self {
        Self::within(LIMITS, script)
    }

    fn within(limits: Limits, script: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let rig = Self::open(&folder.path().canonicalize().unwrap(), limits);
        rig.sh(script);
        Self { _folder: Some(folder), ..rig }
    }

    fn open(top: &Path, limits: Limits) -> Self {
        let (home, project) = (top.join("home"), top.join("home/project"));
        fs::create_dir_all(&project).unwrap();
        let store = Store::open(&top.join("store"), &home, limits).unwrap();
        Self { top: top.into(), home, project, store, calls: Cell::new(0), _folder: None }
    }

    fn command(&self, script: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-ec", &format!("commit() {{ git add -A; git commit -qm \"${{1:-c}}\"; }}\n{script}")]);
        bash.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.home);
        for name in ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"] {
            bash.env(format!("GIT_{name}"), "t");
        }
        bash.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(&self.project);
        bash
    }

    /// Runs a script as the person would, outside any call.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let ran = self.command(script).output().unwrap();
        assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8_lossy(&ran.stdout).trim().to_owned()
    }

    /// The project if `names` has ".", and each other name as a path that the call writes.
    fn scope(&self, names: &[&str]) -> Scope {
        let mut scope = Scope::default();
        for name in names {
            match *name {
                "." => scope.add_project(&self.project, &self.home),
                name => scope.add_path(&self.project.join(name)),
            }
        }
        scope
    }

    fn begin(&self, session: &str, names: &[&str]) -> (String, Vec<Unsaved>) {
        self.calls.set(self.calls.get() + 1);
        let id = format!("{}-{}", std::process::id(), self.calls.get());
        let unsaved =
            self.store.begin(Call { id: &id, session }, &self.store.walk(self.scope(names))).unwrap();
        (id, unsaved)
    }

    #[track_caller]
    fn call_in(&self, session: &str, names: &[&str], script: &str) -> Target {
        let (id, _) = self.begin(session, names);
        self.sh(script);
        self.store.finish(&id, None).unwrap();
        Target::Call(id)
    }

    #[track_caller]
    fn call(&self, script: &str) -> Target {
        self.call_in("s", &["."], script)
    }

    fn unsaved(&self) -> Vec<(String, Flaw)> {
        let (id, unsaved) = self.begin("s", &["."]);
        self.store.finish(&id, None).unwrap();
        unsaved.into_iter().map(|it| (self.name(&it.path), it.flaw)).collect()
    }

    fn undo(&self, target: &Target) -> Restored {
        self.restore(request(target))
    }

    fn restore(&self, request: Restore) -> Restored {
        let restored = self.store.restore(&request).unwrap();
        for (lost, added) in &restored.history {
            assert!(added.is_ok() && lost.problem.is_none(), "{lost:?}: {added:?}");
        }
        restored
    }

    fn losses(&self, target: &Target) -> Vec<String> {
        let changes = self.store.changes(target).unwrap().files;
        changes.iter().filter(|change| change.is_loss()).map(|change| self.name(&change.path)).collect()
    }

    fn left(&self, restored: &Restored) -> Vec<(String, Obstacle)> {
        let left = |step: &Step| match &step.action {
            Action::Leave(obstacle) => Some((self.name(&step.change.path), obstacle.clone())),
            _ => None,
        };
        restored.steps.iter().filter_map(left).collect()
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.project).unwrap_or(path).display().to_string()
    }

    /// The project without its git folders.
    fn snapshot(&self) -> Snapshot {
        let mut all = snapshot(&self.project);
        all.retain(|path, _| !path.iter().any(|name| name == ".git"));
        all
    }
}

fn request(target: &Target) -> Restore {
    Restore::of(target.clone())
}

fn session(id: &str) -> Target {
    Target::Session(id.into())
}

fn snapshot(folder: &Path) -> Snapshot {
    let mut all = Snapshot::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry.unwrap().path();
        let found = path.symlink_metadata().unwrap();
        let bytes = match () {
            () if found.is_symlink() => fs::read_link(&path).unwrap().into_os_string().into_vec(),
            () if found.is_file() => fs::read(&path).unwrap(),
            () => Vec::new(),
        };
        if found.is_dir() {
            all.extend(snapshot(&path));
        }
        all.insert(path, (found.mode(), bytes));
    }
    all
}
