//! The ways to turn a client's hooks off, which a built-in rule keeps for a person.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use askgate_analysis::{Action, Actions, Environment, Run};
use askgate_common::glob;
use askgate_common::text::is_among;

use crate::Match;

/// How one client can be started or configured so that askgate's hook does not run. Each list is separated by spaces.
#[derive(Debug)]
pub struct Switches {
    /// The client's names, as a program and as a package.
    pub programs: &'static str,
    /// Flags and subcommands.
    pub words: &'static str,
    /// The flags that take a setting, which counts if it is about hooks.
    pub settings: &'static str,
    pub variables: &'static str,
    pub folder: ConfigFolder,
    /// The settings files in that folder.
    pub own_files: &'static [&'static str],
    /// The other settings files, from the project's root or from `/`.
    pub other_files: &'static [&'static str],
    /// Globs for its settings files wherever they stand, in lower case. A folder counts, since a link could take its place.
    pub patterns: &'static str,
    /// Globs for its transcripts and other records of past sessions, from its folder or from `~/`.
    pub records: &'static str,
}

/// Where a client keeps its user's settings.
#[derive(Debug)]
pub struct ConfigFolder {
    pub in_home: &'static str,
    /// A variable that names another folder.
    pub variable: &'static str,
    /// The way from the variable's folder to the client's own. Empty if they are the same.
    pub in_variable: &'static str,
}

impl ConfigFolder {
    pub fn path(&self, env: &Environment) -> PathBuf {
        match env.variable(self.variable).filter(|named| !named.is_empty()) {
            None => env.home().join(self.in_home),
            Some(named) => env.cwd().join(named).join(self.in_variable).components().collect(),
        }
    }
}

/// The switches of all the clients.
#[derive(Debug, Default)]
pub(crate) struct AllSwitches {
    clients: Vec<&'static Switches>,
    /// A path that matches a pattern has one of these in it. One call can write a hundred thousand files.
    plain_texts: OnceLock<BTreeSet<String>>,
}

impl AllSwitches {
    pub fn new(clients: Vec<&'static Switches>) -> Self {
        Self { clients, plain_texts: OnceLock::new() }
    }

    /// The settings files of a session in this environment.
    pub fn files(&self, env: &Environment) -> Vec<PathBuf> {
        let of = |client: &&'static Switches| {
            let folder = client.folder.path(env);
            let own = client.own_files.iter().map(move |name| folder.join(name));
            own.chain(client.other_files.iter().map(|name| env.project().join(name)))
        };
        self.clients.iter().flat_map(of).collect()
    }

    /// Absolute globs for the clients' records of past sessions.
    pub fn records(&self, env: &Environment) -> Vec<String> {
        let of = |client: &&'static Switches| {
            let [home, own] = [&env.folders.home.real, &env.resolve(&client.folder.path(env)).real]
                .map(|folder| glob::escape(folder));
            client.records.split_ascii_whitespace().map(move |name| match name.strip_prefix("~/") {
                Some(name) => format!("{home}/{name}"),
                None => format!("{own}/{name}"),
            })
        };
        self.clients.iter().flat_map(of).collect()
    }

    /// Whether a path, in lower case, is a settings file wherever it stands.
    pub fn is_settings_file(&self, path: &str) -> bool {
        let patterns = || self.clients.iter().flat_map(|client| client.patterns.split_ascii_whitespace());
        let texts = self.plain_texts.get_or_init(|| patterns().flat_map(glob::plain_texts).collect());
        texts.iter().any(|text| path.contains(text)) && patterns().any(|pattern| glob::matches(pattern, path))
    }

    /// Whether the program is a client.
    pub fn starts(&self, run: &Run) -> bool {
        self.started_by(run).is_some()
    }

    fn started_by(&self, run: &Run) -> Option<&'static Switches> {
        let name = run.name().split('@').next().unwrap_or_default();
        self.clients.iter().copied().find(|client| is_among(client.programs, name))
    }

    /// Whether the program is a client that is started with its hooks off.
    pub fn starts_unhooked(&self, run: &Run, actions: &Actions) -> Match {
        let Some(client) = self.started_by(run) else { return Match::No };
        let moves_settings = actions.steps.iter().any(|step| {
        matches!(&step.action, Action::Env(setting) if setting.name == "HOME" || is_among(client.variables, &setting.name))
    });
        let before = [""].into_iter().chain(run.args.iter().map(|arg| arg.word.start()));
        let by_word = before.zip(&run.args).map(|(before, arg)| {
            let text = arg.word.start();
            let is_setting =
                client.settings.split_ascii_whitespace().any(|flag| before == flag || text.starts_with(flag));
            match arg.word.text() {
                _ if is_among(client.words, text.split('=').next().unwrap_or_default()) => Match::Yes,
                // An escape can spell any key.
                Some(text) => {
                    (is_setting && (text.to_lowercase().contains("hook") || text.contains('\\'))).into()
                }
                None if is_setting || text.is_empty() || text.starts_with('-') || arg.word.splits() => {
                    Match::Maybe
                }
                None => Match::No,
            }
        });
        // As in `gemini -ys`.
        let is_bundled = run.flags.iter().any(|(flag, _)| is_among(client.words, flag));
        Match::any(by_word).max((moves_settings || is_bundled).into())
    }
}
