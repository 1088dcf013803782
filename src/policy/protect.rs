//! The built-in rules that keep an agent from changing the gate that judges it.

use std::path::{Path, PathBuf};

use super::decide::{Effect, Match};
use super::paths::below;
use super::rule::Rule;
use crate::actions::{Access, Action, Actions, ArgKind, Below, FilePath, FileUse, Presence, Run, Scene};
use crate::files::{Files, beside};
use crate::setup::Scope;

/// Files that a call must not write unseen.
#[derive(Debug)]
pub(super) struct Asset {
    /// Under all their spellings.
    files: Vec<String>,
    /// Says whether a path, in lower case, is one more wherever it stands.
    named: fn(&str) -> bool,
    /// askgate's own commands count too.
    commands: bool,
}

pub(super) fn rules(files: &Files, scene: &Scene, actions: &Actions) -> [Rule; 2] {
    let writes = actions
        .steps
        .iter()
        .any(|step| matches!(&step.action, Action::File(file) if file.access == Access::Write));
    // Resolving takes system calls that most calls do not need.
    let spellings = |paths: &dyn Fn() -> Vec<PathBuf>| {
        let resolved = if writes { paths() } else { Vec::new() }.into_iter().map(|path| scene.resolve(&path));
        resolved.flat_map(|path| path.aliases.into_iter().chain([path.real])).collect()
    };
    let own = Asset {
        files: spellings(&|| own_files(files, scene)),
        named: |path| path.ends_with("/.askgate") || path.ends_with("/.askgate/policy.json"),
        commands: true,
    };
    let settings = Asset {
        files: spellings(&|| Scope::ALL.iter().map(|scope| scope.file(scene)).collect()),
        named: |path| {
            ["/.claude/settings.json", "/.claude/settings.local.json", "/.claude.json"]
                .iter()
                .any(|end| path.ends_with(end))
                || path.contains("/managed-settings.d/")
        },
        commands: false,
    };
    [
        Rule::protecting(
            own,
            Effect::Deny,
            "askgate-self-protection",
            "self_protection",
            "Only the user may change askgate or answer its requests.",
        ),
        Rule::protecting(
            settings,
            Effect::Ask,
            "askgate-client-settings",
            "client_settings",
            "Ask the user to change these settings.",
        ),
    ]
}

fn own_files(files: &Files, scene: &Scene) -> Vec<PathBuf> {
    let mut paths = vec![files.policy.clone(), files.system_policy.clone(), super::project_file(scene)];
    paths.extend(
        ["", "-wal", "-shm", "-journal", crate::store::LOCK_SUFFIX].map(|suffix| beside(&files.db, suffix)),
    );
    let is_own = |folder: &&Path| {
        folder.ends_with("askgate") && scene.project.spellings().all(|project| *folder != Path::new(project))
    };
    paths.extend(
        [&files.policy, &files.db].iter().filter_map(|file| file.parent()).filter(is_own).map(Path::to_owned),
    );
    paths.extend(std::env::current_exe());
    paths
}

impl Asset {
    pub fn catches(&self, action: &Action) -> Match {
        match action {
            Action::File(file) if file.access == Access::Write => self.is_written(file),
            Action::Run(run) if self.commands => changes_askgate(run),
            Action::Unknown(_) => Match::Maybe,
            Action::File(_) | Action::Run(_) | Action::Host(_) | Action::Env(_) => Match::No,
        }
    }

    fn is_written(&self, file: &FileUse) -> Match {
        let Some(path) = &file.path else { return Match::Maybe };
        let holds_one =
            |folder: &str| self.files.iter().any(|file| below(folder, file, path.folds_case).is_some());
        match &file.below {
            _ if self.is(path) => Match::Yes,
            Below::Nothing => Match::No,
            Below::Files(files) => Match::from(files.iter().any(|file| self.is(file))).min(if file.guessed {
                Match::Maybe
            } else {
                Match::Yes
            }),
            Below::Unknown => match path.real.strip_suffix("/*") {
                Some(folder) => Match::from(holds_one(folder)).min(Match::Maybe),
                None => path.spellings().any(holds_one).into(),
            },
        }
    }

    fn is(&self, path: &FilePath) -> bool {
        path.spellings().any(|spelling| {
            (self.named)(&spelling.to_lowercase())
                || self.files.iter().any(|file| below(file, spelling, path.folds_case) == Some(""))
        })
    }
}

fn changes_askgate(run: &Run) -> Match {
    let is_askgate =
        |program: &str| program.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("askgate"));
    let is_this_binary =
        |file: &FilePath| std::env::current_exe().is_ok_and(|own| own == Path::new(&file.real));
    let operands = run.args.iter().filter(|arg| matches!(arg.kind, ArgKind::Operand | ArgKind::Doubtful));
    let operands: Vec<Option<&str>> = operands.map(|arg| arg.word.text()).collect();
    if is_askgate(&run.program) || run.file.as_ref().is_some_and(is_this_binary) {
        return is_changing_command(&operands, run);
    }
    let named_at = operands.iter().position(|operand| operand.is_some_and(is_askgate));
    match (run.name(), operands.as_slice(), named_at) {
        ("cargo", [Some("install" | "uninstall"), ..], Some(_)) => Match::Yes,
        // It may be a wrapper that the program table lacks.
        (_, _, Some(at)) if run.stranger => is_changing_command(&operands[at + 1..], run).min(Match::Maybe),
        _ => Match::No,
    }
}

/// Lists what only reads, so that a command added later starts out protected.
fn is_changing_command(operands: &[Option<&str>], run: &Run) -> Match {
    let unless = |flag| Match::from(run.has(flag) != Presence::Yes);
    match operands {
        []
        | [Some("pending" | "show" | "explain" | "doctor" | "help" | "completions" | "man"), ..]
        | [Some("audit" | "policy" | "schemas")]
        | [Some("schemas"), Some("list"), ..]
        | [Some("policy"), Some("check" | "test" | "diff" | "import" | "export" | "schema"), ..] => Match::No,
        [Some("policy"), Some("suggest"), ..] => (run.has("--apply") != Presence::No).into(),
        [Some("policy"), Some("fmt"), ..] => unless("--check"),
        [Some("install" | "uninstall"), ..] => unless("--dry-run"),
        [None, ..] | [Some("audit" | "policy" | "schemas"), None, ..] => Match::Maybe,
        _ => unless("--help"),
    }
}
