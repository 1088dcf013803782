//! The built-in rules that keep an agent from changing the gate that judges it.

use std::path::{Path, PathBuf};

use askgate_analysis::{
    Access, Action, Actions, Below, Environment, FilePath, FileUse, Presence, Run, Step, Word,
};

use crate::decide::{Facts, MatchMode};
use crate::paths::Fold;
use crate::{Decision, Effect, Match, Rule};

/// What no policy can open to a call.
#[derive(Clone, Debug)]
pub struct Protected {
    pub policies: Vec<PathBuf>,
    /// It holds other calls' inputs, so a call may not read it either.
    pub database: PathBuf,
    pub binaries: Vec<PathBuf>,
    pub settings: HostSettings,
}

/// The hosts' settings, in which askgate could be turned off.
#[derive(Clone, Copy, Debug)]
pub struct HostSettings {
    pub files: fn(&Environment) -> Vec<PathBuf>,
    /// Says whether a path, in lower case, is one more wherever it stands.
    pub named: fn(&str) -> bool,
    /// Says whether a program of the call is a client that is started with its hooks off.
    pub starts_unhooked: fn(&Run, &Actions) -> Match,
}

/// The subject of a built-in rule.
#[derive(Clone, Debug)]
pub(crate) struct Guarded {
    /// Under all their spellings.
    files: Vec<String>,
    /// What the names of the database and the files beside it start with.
    database: Vec<String>,
    named: fn(&str) -> bool,
    programs: Programs,
}

#[derive(Clone, Debug)]
enum Programs {
    /// The commands of these binaries that change askgate.
    Own(Vec<PathBuf>),
    Clients(fn(&Run, &Actions) -> Match),
}

impl Protected {
    pub(crate) fn rules(&self, env: &Environment, actions: &Actions) -> [Rule; 2] {
        let has = |access| {
            actions
                .steps
                .iter()
                .any(|step| matches!(&step.action, Action::File(file) if file.access == access))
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
            database: spellings(writes || has(Access::Read), &|| vec![self.database.clone()]),
            named: |path| path.ends_with("/.askgate") || path.ends_with("/.askgate/policy.json"),
            programs: Programs::Own(self.binaries.clone()),
        };
        let settings = Guarded {
            files: spellings(writes, &|| (self.settings.files)(env)),
            database: Vec::new(),
            named: self.settings.named,
            programs: Programs::Clients(self.settings.starts_unhooked),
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
                if file.access == Access::Write
                    || file.access == Access::Read && !self.database.is_empty() =>
            {
                self.is_used(file)
            }
            Action::Run(run) => match &self.programs {
                Programs::Own(binaries) => changes_askgate(run, binaries),
                Programs::Clients(starts_unhooked) => starts_unhooked(run, actions),
            },
            Action::Unknown(_) => Match::Maybe,
            Action::File(_) | Action::Host(..) | Action::Env(_) | Action::Print(_) | Action::Sql(_) => {
                Match::No
            }
        }
    }

    fn is_used(&self, file: &FileUse) -> Match {
        let Some(path) = &file.path else { return Match::Maybe };
        let writes = file.access == Access::Write;
        let is_one = |path: &FilePath| self.is_database(path) || writes && self.is(path);
        let own = self.database.iter().chain(self.files.iter().filter(|_| writes));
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
        path.spellings().any(|spelling| {
            (self.named)(&spelling.to_lowercase())
                || self.files.iter().any(|file| fold.below(file, spelling) == Some(""))
        })
    }

    fn is_database(&self, path: &FilePath) -> bool {
        let fold = Fold::of(path, MatchMode::Broad);
        // The files beside it add to its name: `-wal`, `-connection`, `-server-wal`.
        let mut stems = path.spellings().flat_map(|spelling| {
            std::iter::successors(Some(spelling), |name| {
                name.rsplit_once('-').filter(|(_, end)| !end.contains(['/', '.'])).map(|(stem, _)| stem)
            })
        });
        stems.any(|stem| self.database.iter().any(|file| fold.below(file, stem) == Some("")))
    }
}

fn changes_askgate(run: &Run, binaries: &[PathBuf]) -> Match {
    let is_named =
        |program: &str, name| program.rsplit('/').next().is_some_and(|own| own.eq_ignore_ascii_case(name));
    let is_askgate = |program: &str| is_named(program, "askgate");
    let is_this_binary = |file: &FilePath| binaries.iter().any(|own| own == Path::new(&file.real));
    let operands: Vec<Option<&str>> = run.operands().map(Word::text).collect();
    // askgate puts these before a command, and then meets them again at the client's dialog.
    let is_prelude = |at: usize| {
        run.args.get(at).is_some_and(|arg| arg.word.is("--check-sandbox") || arg.word.is("--git-settings"))
    };
    // Given a forged event, the hook would record that a dialog was answered.
    if is_named(&run.program, "askgate-hook") {
        return (run.has("--help") != Presence::Yes && !is_prelude(0)).into();
    }
    if is_askgate(&run.program) || run.file.as_ref().is_some_and(is_this_binary) {
        if operands.first() == Some(&Some("hook")) && is_prelude(1) {
            return Match::No;
        }
        return is_changing_command(&operands, run);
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
        [Some("policy"), Some("suggest"), ..] => (run.has("--apply") != Presence::No).into(),
        [Some("policy"), Some("import"), ..] => (run.has("--write") != Presence::No).into(),
        [Some("policy"), Some("upgrade"), ..] => unless("--dry-run"),
        [Some("policy"), Some("fmt"), ..] => unless("--check"),
        [Some("install" | "uninstall"), ..] => unless("--dry-run"),
        [None, ..] | [Some("audit" | "grants" | "policy" | "schemas"), None, ..] => Match::Maybe,
        _ => unless("--help"),
    }
}
