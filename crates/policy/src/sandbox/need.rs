//! What a call needs that the sandbox does not give.

use std::path::Path;

use askgate_analysis::{
    Access, Action, Actions, Environment, FilePath, FileUse, Folders, HostUse, Nested, Repository, Run, Word,
};
use askgate_common::text;

use super::{Opening, Place, Strength, Walls, steering};
use crate::command::Commands;
use crate::{Match, below};

/// Programs, the words after them that count (all, if there are none), and their flags.
pub(super) type Row = (&'static str, &'static str, &'static str);

/// These need credentials, a daemon's socket, or to change the machine or git's configuration.
#[rustfmt::skip]
const OUTSIDE: [Row; 15] = [
    ("git", "push|fetch|pull|clone|ls-remote|lfs pull|lfs push|lfs fetch|submodule update|submodule add", ""),
    ("git", "remote show|remote update|remote add|remote set-url|remote rename|remote remove|remote rm", ""),
    ("git", "branch", "-m|-M|--move|-c|-C|--copy|-u|--set-upstream-to|--unset-upstream|-t|--track"),
    ("git", "config", "!-l|--list|--get|--get-all|--get-regexp"),
    ("gh glab ssh scp sftp mosh docker docker-compose podman nerdctl kubectl oc aws gcloud gsutil az", "", ""),
    ("fly flyctl heroku vercel netlify railway sudo doas su systemctl journalctl launchctl brew", "", ""),
    ("open xdg-open pbcopy pbpaste crontab askgate", "", ""),
    ("helm", "install|upgrade|uninstall|delete|rollback|list|ls|status|history|get|push|repo", ""),
    ("terraform tofu pulumi", "init|plan|apply|destroy|import|state|refresh|up|preview", ""),
    ("npm pnpm yarn bun cargo uv poetry wrangler", "publish|login|deploy", ""),
    ("npm pnpm bun", "install|add|i|uninstall|remove", "-g|--global"),
    ("cargo go", "install|uninstall", ""),
    ("pipx gem apt apt-get dnf", "install|uninstall|remove", ""),
    ("uv", "tool install|tool uninstall|python install", ""),
    ("twine", "upload", ""),
];
/// These see, signal or drive other processes.
const PROCESSES: &str = "ps pgrep pkill kill killall pidof pstree lsof fuser ss netstat tmux";
/// These are after processes and servers, which are closed to a sandbox that has none of its own.
const NEIGHBOURS: [Row; 2] = [
    (PROCESSES, "", ""),
    ("psql pg_isready pg_dump pg_restore createdb dropdb mysql mariadb redis-cli mongosh", "", ""),
];
/// A file that one of these reads is wanted as it is, and not with placeholders.
const COPIERS: &str = "cp mv ln install rsync scp tar zip dd ditto git";

/// What confined code can reach.
pub(crate) struct Reach<'w> {
    walls: &'w Walls,
    env: &'w Environment,
    /// The repository's git folder, which commits write. For a worktree it is outside the project.
    git: Option<String>,
}

pub(crate) struct Need {
    pub why: String,
    /// If not, the call is worth trying in the sandbox, which will say what it has blocked.
    pub is_sure: bool,
    /// `Secrets` or `Outside`.
    pub opening: Opening,
}

impl<'w> Reach<'w> {
    pub fn new(walls: &'w Walls, env: &'w Environment) -> Self {
        let git = Repository::around(env.project(), env).filter(|git| git.root == env.project());
        let git = git
            .map(|git| env.resolve(&git.common).real)
            .filter(|git| below(&env.folders.project.real, git).is_none());
        Self { walls, env, git }
    }

    /// Whether confined code could change the file, or a link on the way to it.
    pub(super) fn exposes(&self, path: &FilePath) -> bool {
        let is_gits = |path: &str| self.git.as_ref().is_some_and(|git| below(git, path).is_some());
        // Only what exists can be made read-only. Anything else is set aside a moment after it is made.
        let can_make = |path: &str| {
            let nearest = Path::new(path).ancestors().find(|above| self.env.fs.kind(above).is_some());
            nearest
                .and_then(Path::to_str)
                .is_some_and(|nearest| self.walls.can_write(nearest, &self.env.folders))
        };
        path.spellings()
            .any(|path| self.walls.can_write(path, &self.env.folders) || can_make(path) || is_gits(path))
    }

    /// Whether the action, if it left the sandbox, would be after servers or processes that the session cannot see.
    pub(super) fn is_past_own_session(&self, action: &Action) -> bool {
        self.walls.strength == Strength::Isolated
            && match action {
                Action::Run(run) => is_among(&NEIGHBOURS, run, &self.env.folders),
                Action::Host(HostUse { name: Some(name), .. }) => is_loopback(name),
                _ => false,
            }
    }

    fn is_hidden(&self, path: &str) -> bool {
        let is_in_project = below(&self.env.folders.project.real, path).is_some();
        // A project in a personal folder is open all the same.
        let hides = |(place, rule): &(Place, String)| {
            !(is_in_project && rule.is_empty()) && place.contains(path, &self.env.folders)
        };
        self.walls.unreadable.iter().any(hides)
            && !self.walls.readable.iter().any(|(place, _)| place.contains(path, &self.env.folders))
    }

    fn need_for_file(&self, path: &str, access: Access, is_load: bool) -> Option<Need> {
        let (strength, writes) = (self.walls.strength, access.is_write());
        let is_hidden = access != Access::List && self.is_hidden(path);
        if is_hidden && self.walls.is_env_file(path, &self.env.folders) {
            let is_served = self.walls.has_secrets
                || strength == Strength::Partial
                || is_load && strength == Strength::Isolated;
            let why = format!("the real {path} is hidden there");
            return (!is_served).then_some(Need { why, is_sure: writes, opening: Opening::Secrets });
        }
        if writes && !self.walls.can_write(path, &self.env.folders) {
            return Some(Need::outside(true, format!("{path} cannot be written there")));
        }
        is_hidden.then(|| Need::outside(writes, format!("{path} is hidden there")))
    }
}

impl Need {
    /// The first of the needs that are sure, or else the first of the others. Leaving comes before secrets.
    pub fn of(actions: &Actions, reach: &Reach, in_scripts_too: bool) -> Option<Self> {
        let counts = |nested: Option<Nested>| {
            nested.is_none() || in_scripts_too && matches!(nested, Some(Nested::Script(_)))
        };
        let (strength, need) = (reach.walls.strength, |is_sure, why| Some(Self::outside(is_sure, why)));
        let (mut needs, mut may_have_started_one) = (Vec::new(), false);
        for (index, step) in actions.steps.iter().enumerate().filter(|(_, step)| counts(step.nested)) {
            needs.extend(match &step.action {
                Action::Run(run)
                    if is_among(&OUTSIDE, run, &reach.env.folders) || reach.walls.clients.starts(run) =>
                {
                    need(true, format!("{} cannot work there", named(run)))
                }
                Action::Run(run)
                    if run.name() == "git"
                        && matches!(run.operands().collect::<Vec<_>>()[..], [verb] if verb.is("init")) =>
                {
                    need(false, "no repository can be made at the top of the project".into())
                }
                Action::Run(run) if strength != Strength::Shared || kills_its_own(run) => None,
                Action::Run(run) if is_among(&NEIGHBOURS, run, &reach.env.folders) => need(
                    !may_have_started_one,
                    format!("{} would see only the processes and servers of this call", run.name()),
                ),
                Action::Run(run) => {
                    may_have_started_one |= !steering::is_plain(run);
                    None
                }
                Action::Host(HostUse { name: Some(name), .. })
                    if strength != Strength::Partial
                        && !is_loopback(name)
                        && !reach.walls.can_reach(name) =>
                {
                    need(false, format!("the host {name} is closed there"))
                }
                Action::File(FileUse { path: Some(path), access, guessed: false, .. }) => {
                    reach.need_for_file(&path.real, *access, is_load(actions, index))
                }
                _ => None,
            });
        }
        needs.into_iter().min_by_key(|need| (!need.is_sure, need.opening != Opening::Outside))
    }

    fn outside(is_sure: bool, why: String) -> Self {
        Self { why, is_sure, opening: Opening::Outside }
    }
}

pub(super) fn is_about_processes(run: &Run) -> bool {
    text::is_among(PROCESSES, run.name())
}

/// Whether the file at `step` is read by a program that is as well served by placeholders.
pub(super) fn is_load(actions: &Actions, step: usize) -> bool {
    let program = actions.steps[step].parent.and_then(|parent| actions.run(parent));
    matches!(&actions.steps[step].action, Action::File(file) if file.access == Access::Read || file.guessed)
        && program.is_none_or(|run| !text::is_among(COPIERS, run.name()))
}

fn is_among(rows: &[Row], run: &Run, folders: &Folders) -> bool {
    let only_asks_about_it =
        matches!(run.args.last(), Some(arg) if arg.word.is("--help") || arg.word.is("--version"));
    !only_asks_about_it && commands(rows, run).any(|commands| commands.catch(run, folders) == Match::Yes)
}

/// `` `git push` ``.
pub(super) fn named(run: &Run) -> String {
    let verb = run
        .operands()
        .next()
        .and_then(Word::text)
        .filter(|word| word.chars().all(|c| c.is_ascii_lowercase() || c == '-'));
    format!("`{}`", [run.name()].into_iter().chain(verb).collect::<Vec<_>>().join(" "))
}

/// The rows for the program of `run`.
pub(super) fn commands(rows: &[Row], run: &Run) -> impl Iterator<Item = Commands> {
    let own = rows.iter().filter(|(programs, ..)| programs.split(' ').any(|program| program == run.name()));
    own.map(|(_, words, flags)| Commands::listed(run.name(), words, flags))
}

/// `kill %1`, `kill $!`.
fn kills_its_own(run: &Run) -> bool {
    run.name() == "kill"
        && run
            .operands()
            .all(|word| word.text().is_none_or(|text| text.starts_with('%') || text == Word::UNCHOSEN))
}

fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "[::1]" | "0.0.0.0")
        || host.ends_with(".localhost")
        || host.parse::<std::net::Ipv4Addr>().is_ok_and(|address| address.is_loopback())
}
