//! The built-in rules that keep an agent from changing the gate that judges it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use askgate_analysis::{
    Access, Action, Actions, Below, Environment, FilePath, FileUse, Presence, Run, Step, Word,
};

use crate::decide::{Facts, MatchMode};
use crate::paths::Fold;
use crate::switches::AllSwitches;
use crate::{Decision, Effect, Match, Rule, Switches};

/// What no policy can open to a call.
#[derive(Clone, Debug)]
pub struct Protected {
    pub policies: Vec<PathBuf>,
    /// It holds other calls' inputs, so a call may not read it either.
    pub database: PathBuf,
    /// More files that a call may neither read nor write, such as a server's database.
    pub private: Vec<PathBuf>,
    pub binaries: Vec<PathBuf>,
    pub(crate) switches: Arc<AllSwitches>,
}

/// The subject of a built-in rule.
#[derive(Clone, Debug)]
pub(crate) struct Guarded {
    /// The files that may not be written, under all their spellings.
    files: Vec<String>,
    /// The files that may not be read either. Each stands for the files beside it whose names add to its own.
    private: Vec<String>,
    owner: Owner,
}

#[derive(Clone, Debug)]
enum Owner {
    /// With its binaries.
    Askgate(Vec<PathBuf>),
    Clients(Arc<AllSwitches>),
}

impl Protected {
    /// Protects the database and the clients' switches. The other files are for the caller to add.
    pub fn new(database: PathBuf, clients: Vec<&'static Switches>) -> Self {
        let (policies, private, binaries) = Default::default();
        Self { policies, database, private, binaries, switches: AllSwitches::new(clients).into() }
    }

    pub(crate) fn rules(&self, env: &Environment, actions: &Actions) -> [Rule; 2] {
        let has = |access| {
            actions
                .steps
                .iter()
                .any(|step| matches!(&step.action, Action::File(file) if file.access.broad() == access))
        };
        let writes = has(Access::Write);
        // Resolving takes system calls that most calls do not need.
        let spellings = |is_needed: bool, paths: &dyn Fn() -> Vec<PathBuf>| {
            let resolved =
                if is_needed { paths() } else { Vec::new() }.into_iter().map(|path| env.resolve(&path));
            resolved.flat_map(|path| path.aliases.into_iter().chain([path.real])).collect()
        };
        let own = Guarded {
            files: spellings(writes, &|| self.own_files(env)),
            private: spellings(writes || has(Access::Read), &|| {
                self.private.iter().chain([&self.database]).cloned().collect()
            }),
            owner: Owner::Askgate(self.binaries.clone()),
        };
        let settings = Guarded {
            files: spellings(writes, &|| self.switches.files(env)),
            private: Vec::new(),
            owner: Owner::Clients(Arc::clone(&self.switches)),
        };
        let (own_advice, settings_advice) = (
            "Only the user may change askgate, read its database or answer its requests.",
            "Ask the user to change these settings.",
        );
        [
            Rule::protecting(own, Effect::Deny, "askgate-self-protection", "self_protection", own_advice),
            Rule::protecting(
                settings,
                Effect::Ask,
                "askgate-client-settings",
                "client_settings",
                settings_advice,
            ),
        ]
    }

    fn own_files(&self, env: &Environment) -> Vec<PathBuf> {
        let is_own = |folder: &&Path| {
            folder.ends_with("askgate")
                && env.folders.project.spellings().all(|project| *folder != Path::new(project))
        };
        let folders = self
            .policies
            .iter()
            .chain([&self.database])
            .filter_map(|file| file.parent())
            .filter(is_own)
            .map(Path::to_owned);
        self.policies
            .iter()
            .chain(&self.binaries)
            .cloned()
            .chain(folders)
            .chain([crate::project_file(env)])
            .collect()
    }
}

/// With no home folder to go by, a rule such as `~/.ssh` holds nothing, so what leaves the project is asked about.
pub(crate) fn without_home(facts: &Facts) -> Option<Decision> {
    let is_outside = |path: &FilePath| crate::below(&facts.folders.project.real, &path.real).is_none();
    let leaves = |step: &Step| match &step.action {
        Action::File(FileUse { path, below: Below::Files(files), .. }) => {
            path.iter().chain(files.iter()).any(is_outside)
        }
        Action::File(file) => file.path.as_ref().is_none_or(is_outside),
        _ => false,
    };
    let advice = || Some("HOME names no folder; mend it, or run `askgate install` again.".into());
    (facts.folders.is_home_unsure && facts.actions.steps.iter().any(leaves))
        .then(|| Decision { advice: advice(), ..Decision::because(Effect::Ask, "home_unusable") })
}

impl Guarded {
    pub fn catches(&self, actions: &Actions, step: usize) -> Match {
        match &actions.steps[step].action {
            Action::File(file)
                if file.access.is_write() || file.access == Access::Read && !self.private.is_empty() =>
            {
                self.is_used(file)
            }
            Action::Run(run) => match &self.owner {
                Owner::Askgate(binaries) => changes_askgate(run, binaries, || may_lose_marks(actions, step)),
                Owner::Clients(switches) => switches.starts_unhooked(run, actions),
            },
            Action::Unknown(_) => Match::Maybe,
            Action::File(_) | Action::Host(..) | Action::Env(_) | Action::Print(_) | Action::Sql(_) => {
                Match::No
            }
        }
    }

    fn is_used(&self, file: &FileUse) -> Match {
        let Some(path) = &file.path else { return Match::Maybe };
        let writes = file.access.is_write();
        let is_one = |path: &FilePath| self.is_private(path) || writes && self.is(path);
        let own = self.private.iter().chain(self.files.iter().filter(|_| writes));
        let holds_one = |folder: &str| {
            own.clone().any(|file| Fold::of(path, MatchMode::Broad).below(folder, file).is_some())
        };
        // A search that comes by the database may not be after it, and a person can tell.
        let most = if file.guessed || !writes { Match::Maybe } else { Match::Yes };
        match &file.below {
            _ if is_one(path) => Match::Yes,
            Below::Nothing => Match::No,
            Below::Files(files) => Match::from(files.iter().any(is_one)).min(most),
            Below::Unknown => match path.real.strip_suffix("/*") {
                Some(folder) => Match::from(holds_one(folder)).min(Match::Maybe),
                None => Match::from(path.spellings().any(holds_one)).min(if writes {
                    Match::Yes
                } else {
                    Match::Maybe
                }),
            },
        }
    }

    fn is(&self, path: &FilePath) -> bool {
        let fold = Fold::of(path, MatchMode::Broad);
        let is_named = |path: &str| match &self.owner {
            Owner::Askgate(_) => path.ends_with("/.askgate") || path.ends_with("/.askgate/policy.json"),
            Owner::Clients(switches) => switches.is_settings_file(path),
        };
        path.spellings().any(|spelling| {
            is_named(&spelling.to_lowercase())
                || self.files.iter().any(|file| fold.below(file, spelling) == Some(""))
        })
    }

    fn is_private(&self, path: &FilePath) -> bool {
        let fold = Fold::of(path, MatchMode::Broad);
        // The files and folders beside it add to its name: `-wal`, `-server-wal`, `-undo`.
        let folders = |spelling| Path::new(spelling).ancestors().filter_map(Path::to_str);
        let mut stems = path.spellings().flat_map(folders).flat_map(|spelling| {
            std::iter::successors(Some(spelling), |name| {
                name.rsplit_once('-').filter(|(_, end)| !end.contains(['/', '.'])).map(|(stem, _)| stem)
            })
        });
        stems.any(|stem| self.private.iter().any(|file| fold.below(file, stem) == Some("")))
    }
}

/// Whether the program at `step` may start without the variables by which askgate knows that an agent runs it.
fn may_lose_marks(actions: &Actions, step: usize) -> bool {
    actions.steps[step].parent.is_some()
        || actions.steps.iter().any(|step| matches!(step.action, Action::Env(_) | Action::Unknown(_)))
}

fn changes_askgate(run: &Run, binaries: &[PathBuf], may_lose_marks: impl Fn() -> bool) -> Match {
    let is_named =
        |program: &str, name| program.rsplit('/').next().is_some_and(|own| own.eq_ignore_ascii_case(name));
    let is_askgate = |program: &str| is_named(program, "askgate");
    let is_this_binary = |file: &FilePath| binaries.iter().any(|own| own == Path::new(&file.real));
    let operands: Vec<Option<&str>> = run.operands().map(Word::text).collect();
    // Given a forged event, the hook would record that a dialog was answered.
    if is_named(&run.program, "askgate-hook") {
        return (run.has("--help") != Presence::Yes).into();
    }
    if is_askgate(&run.program) || run.file.as_ref().is_some_and(is_this_binary) {
        return match operands.first() {
            // These mask the requests only for an agent.
            Some(Some("pending" | "show" | "undo")) if may_lose_marks() => {
                is_changing_command(&operands, run).max(Match::Maybe)
            }
            _ => is_changing_command(&operands, run),
        };
    }
    let named_at = operands.iter().position(|operand| operand.is_some_and(is_askgate));
    match (run.name(), operands.as_slice(), named_at) {
        ("cargo", [Some("install" | "uninstall"), ..], Some(_)) => Match::Yes,
        // It may be a wrapper that the program table lacks.
        (_, _, Some(at)) if run.is_generic => is_changing_command(&operands[at + 1..], run).min(Match::Maybe),
        _ if run.is_generic && operands.iter().flatten().any(|word| is_named(word, "askgate-hook")) => {
            Match::Maybe
        }
        _ => Match::No,
    }
}

/// Lists what only reads, so that a command added later starts out protected.
fn is_changing_command(operands: &[Option<&str>], run: &Run) -> Match {
    let unless = |flag| Match::from(run.has(flag) != Presence::Yes);
    match operands {
        []
        | [Some("pending" | "show" | "explain" | "doctor" | "help" | "completions" | "man"), ..]
        | [Some("audit" | "grants" | "policy" | "schemas")]
        | [Some("grants" | "schemas"), Some("list"), ..]
        | [Some("policy"), Some("check" | "test" | "diff" | "export" | "schema" | "packs"), ..] => Match::No,
        // Without a call or a session to undo, it only lists.
        [Some("undo")] => (run.has("--session") != Presence::No).into(),
        [Some("policy"), Some("suggest"), ..] => (run.has("--apply") != Presence::No).into(),
        [Some("policy"), Some("import"), ..] => (run.has("--write") != Presence::No).into(),
        [Some("policy"), Some("upgrade"), ..] => unless("--dry-run"),
        [Some("policy"), Some("fmt"), ..] => unless("--check"),
        [Some("install" | "uninstall"), ..] => unless("--dry-run"),
        [None, ..] | [Some("audit" | "grants" | "policy" | "schemas"), None, ..] => Match::Maybe,
        _ => unless("--help"),
    }
}
