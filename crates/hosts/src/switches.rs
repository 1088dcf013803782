//! The ways to turn a client's hooks off, which the built-in rules keep for a person.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use askgate_analysis::{Action, Actions, Environment, Run};
use askgate_common::glob;
use askgate_common::text::is_among;
use askgate_policy::{HostSettings, Match};

use crate::agents::Agent;
use crate::claude_code::setup::Scope;

pub(crate) const SETTINGS: HostSettings = HostSettings { files, named, starts_unhooked };

/// How a client is started so that askgate's hook may not run. Each list is separated by spaces.
pub(crate) struct Switches {
    /// Its names as a program and as a package.
    pub programs: &'static str,
    /// Flags and subcommands.
    pub words: &'static str,
    /// The flags that take a setting, which counts if it is about hooks.
    pub settings: &'static str,
    pub variables: &'static str,
    /// Globs for its settings files wherever they stand, in lower case. A folder counts, since a link could take its place.
    pub files: &'static str,
}

const CLAUDE_CODE: Switches = Switches {
    programs: "claude claude-code",
    words: "--bare --safe-mode --settings --setting-sources",
    settings: "",
    variables: "CLAUDE_CODE_SIMPLE CLAUDE_CONFIG_DIR",
    files: "**/.claude/settings{,.local}.json **/.claude.json **/managed-settings.d/**",
};

fn all() -> impl Iterator<Item = &'static Switches> {
    [&CLAUDE_CODE].into_iter().chain(Agent::EVERY.map(Agent::switches))
}

fn files(env: &Environment) -> Vec<PathBuf> {
    let others = Agent::EVERY.into_iter().flat_map(|agent| agent.settings_files(env));
    Scope::ALL.iter().map(|scope| scope.file(env)).chain(others).collect()
}

fn named(path: &str) -> bool {
    fn patterns() -> impl Iterator<Item = &'static str> {
        all().flat_map(|client| client.files.split_ascii_whitespace())
    }
    // One call can write a hundred thousand files.
    static TEXTS: LazyLock<BTreeSet<String>> =
        LazyLock::new(|| patterns().flat_map(glob::plain_texts).collect());
    TEXTS.iter().any(|text| path.contains(text)) && patterns().any(|pattern| glob::matches(pattern, path))
}

fn starts_unhooked(run: &Run, actions: &Actions) -> Match {
    let name = run.name().split('@').next().unwrap_or_default();
    let Some(client) = all().find(|client| is_among(client.programs, name)) else { return Match::No };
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
