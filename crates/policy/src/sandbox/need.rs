//! What a call needs that the sandbox does not give.

use askgate_analysis::{
    Access, Action, Actions, Environment, FilePath, FileUse, Folders, HostUse, Nested, Run, Word,
};
use askgate_common::glob;

use super::{Place, Walls, steering};
use crate::command::Commands;
use crate::{Match, below};

/// Programs, the words after them that count (all, if there are none), and their flags.
pub(super) type Row = (&'static str, &'static str, &'static str);

/// These need credentials, a daemon's socket, or to change the machine or git's configuration.
#[rustfmt::skip]
const OUTSIDE: [Row; 15] = [
    ("git", "push|fetch|pull|clone|ls-remote|lfs pull|lfs push|lfs fetch|submodule update|submodule add", ""),
    ("git", "remote show|remote update|remote add|remote set-url|remote rename|remote remove|remote rm", ""),
    ("git", "worktree add|worktree remove|worktree prune|worktree move", ""),
    ("git", "branch", "-m|-M|--move|-c|-C|--copy|-u|--set-upstream-to|--unset-upstream|-t|--track"),
    ("git", "config", "!-l|--list|--get|--get-all|--get-regexp"),
    ("gh glab ssh scp sftp mosh docker docker-compose podman nerdctl kubectl oc aws gcloud gsutil az", "", ""),
    ("fly flyctl heroku vercel netlify railway sudo doas su systemctl journalctl launchctl brew tmux", "", ""),
    ("open xdg-open pbcopy pbpaste crontab askgate claude codex copilot gemini", "", ""),
    ("helm", "install|upgrade|uninstall|delete|rollback|list|ls|status|history|get|push|repo", ""),
    ("terraform tofu pulumi", "init|plan|apply|destroy|import|state|refresh|up|preview", ""),
    ("npm pnpm yarn bun cargo uv poetry wrangler", "publish|login|deploy", ""),
    ("npm pnpm bun", "install|add|i|uninstall|remove", "-g|--global"),
    ("cargo go pipx gem apt apt-get dnf", "install|uninstall|remove", ""),
    ("uv", "tool install|tool uninstall|python install", ""),
    ("twine", "upload", ""),
];
/// These are after processes and servers, of which a command in the sandbox sees only its own.
const NEIGHBOURS: [Row; 2] = [
    ("ps pgrep pkill kill killall pidof pstree lsof ss netstat", "", ""),
    ("psql pg_isready pg_dump pg_restore createdb dropdb mysql mariadb redis-cli mongosh", "", ""),
];

/// What confined code can reach.
pub(crate) struct Openings<'w> {
    walls: &'w Walls,
    folders: &'w Folders,
    /// The project among them.
    writable: Vec<String>,
}

pub(crate) struct Need {
    pub why: String,
    /// If not, the call is worth trying in the sandbox, which will say what it has blocked.
    pub is_sure: bool,
}

impl<'w> Openings<'w> {
    pub fn new(walls: &'w Walls, mut writable: Vec<String>, env: &'w Environment) -> Self {
        writable.push(env.folders.project.real.clone());
        Self { walls, folders: &env.folders, writable }
    }

    /// Whether confined code could change the file, or a link on the way to it.
    pub(super) fn exposes(&self, path: &FilePath) -> bool {
        path.spellings().any(|spelling| self.is_open(spelling))
    }

    fn is_open(&self, path: &str) -> bool {
        self.writable.iter().any(|folder| below(folder, path).is_some())
            && !self.walls.unwritable.iter().any(|place| place.contains(path, self.folders))
    }

    fn is_hidden(&self, path: &str) -> bool {
        let is_in_project = below(&self.folders.project.real, path).is_some();
        // A project in a personal folder is open all the same.
        let hides = |(place, rule): &(Place, String)| {
            !(is_in_project && rule.is_empty()) && place.contains(path, self.folders)
        };
        self.walls.unreadable.iter().any(hides)
            && !self.walls.readable.iter().any(|(place, _)| place.contains(path, self.folders))
    }

    fn reaches(&self, host: &str) -> bool {
        let names_it = |pattern: &String| glob::matches(pattern, host);
        self.walls.hosts.iter().any(names_it) && !self.walls.denied_hosts.iter().any(names_it)
    }
}

impl Need {
    /// The first sure need among the actions, or else the first of the others.
    pub fn of(actions: &Actions, openings: &Openings, in_scripts_too: bool) -> Option<Self> {
        let counts = |nested: Option<Nested>| {
            nested.is_none() || in_scripts_too && matches!(nested, Some(Nested::Script(_)))
        };
        let (mut needs, mut may_have_started_one) = (Vec::new(), false);
        for step in actions.steps.iter().filter(|step| counts(step.nested)) {
            let need = |is_sure, why| Some(Self { why, is_sure });
            needs.extend(match &step.action {
                Action::Run(run) if is_among(&OUTSIDE, run, openings.folders) => {
                    need(true, format!("{} cannot work there", named(run)))
                }
                Action::Run(run)
                    if run.name() == "git" && run.operands().next().is_some_and(|verb| verb.is("init")) =>
                {
                    need(false, "no repository can be made at the top of the project".into())
                }
                Action::Run(run) if kills_its_own(run) => None,
                Action::Run(run) if is_among(&NEIGHBOURS, run, openings.folders) => need(
                    !may_have_started_one,
                    format!("{} would see only the processes and servers of this call", run.name()),
                ),
                Action::Run(run) => {
                    may_have_started_one |= !steering::is_plain(run);
                    None
                }
                Action::Host(HostUse { name: Some(name), .. }) if is_loopback(name) => {
                    need(!may_have_started_one, format!("{name} would have only the servers of this call"))
                }
                Action::Host(HostUse { name: Some(name), .. }) if !openings.reaches(name) => {
                    need(false, format!("the host {name} is closed there"))
                }
                Action::File(FileUse { path: Some(path), access, guessed: false, .. }) => match &path.real {
                    path if access.is_write() && !openings.is_open(path) => {
                        need(true, format!("{path} cannot be written there"))
                    }
                    path if *access != Access::List && openings.is_hidden(path) => {
                        need(access.is_write(), format!("{path} is hidden there"))
                    }
                    _ => None,
                },
                _ => None,
            });
        }
        needs.into_iter().min_by_key(|need| !need.is_sure)
    }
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
