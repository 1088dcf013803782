//! What a call needs that the sandbox does not give, as far as its text shows.

use std::collections::BTreeSet;
use std::path::Path;

use askgate_analysis::{
    Access, Action, Actions, Environment, FileUse, Folders, Nested, Repository, Run, Word,
};
use askgate_common::glob;
use askgate_common::text::is_among;

use super::servers::{Server, is_client};
use super::spec::is_host;
use super::{Opening, Place, Program, Strength, Walls};
use crate::command::Commands;
use crate::{Match, below};

/// The words after a program that count, with `|` between them (all, if there are none), and the flags that it must have.
pub(super) type Use = (&'static str, &'static str);

/// These change the machine, or run the project's code with credentials. No stub serves them.
#[rustfmt::skip]
const OUTSIDE: [(&str, Use); 11] = [
    ("docker-compose sftp mosh podman nerdctl fly flyctl heroku vercel netlify railway sudo doas su", ("", "")),
    ("open xdg-open pbcopy pbpaste crontab", ("", "")),
    ("brew", ("install|reinstall|uninstall|upgrade|update|tap|untap|link|unlink|cleanup|bundle|services *start|services stop", "")),
    ("terraform tofu pulumi", ("init|plan|apply|destroy|import|state|refresh|up|preview", "")),
    ("npm pnpm yarn bun cargo uv poetry wrangler", ("publish|login|deploy", "")),
    ("npm pnpm bun", ("install|add|i|uninstall|remove", "-g|--global")),
    ("cargo go", ("install|uninstall", "")),
    ("pipx gem apt apt-get dnf", ("install|uninstall|remove", "")),
    ("uv", ("tool install|tool uninstall|python install", "")),
    ("mise asdf", ("install|uninstall|upgrade", "")),
    ("twine", ("upload", "")),
];
/// These do just what their arguments say.
const PLAIN: &str = "cd pwd echo printf true false test [ sleep date which timeout cat head tail wc grep egrep sed awk sort uniq \
    cut tr column jq base64 ls mkdir touch tee cp mv rm curl wget";
/// These see, signal or drive other processes.
const PROCESSES: &str = "ps pgrep pkill kill killall pidof pstree lsof fuser ss netstat tmux";
/// A file that one of these reads is wanted as it is, and not with placeholders.
const COPIERS: &str = "cp mv ln install rsync scp tar zip dd ditto git gh glab docker kubectl aws gcloud az";

/// What confined code can reach.
pub(crate) struct Reach<'w> {
    pub(super) walls: &'w Walls,
    pub(super) env: &'w Environment,
    /// The repository's git folder, which commits write. For a worktree it is outside the project.
    git: Option<String>,
}

pub(crate) struct Need {
    pub why: String,
    /// If not, the call is worth trying in the sandbox, which will say what it has blocked.
    pub is_sure: bool,
    pub opening: Opening,
    /// The step that has the need.
    pub step: usize,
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
    pub(super) fn exposes(&self, path: &Path) -> bool {
        let is_gits = |path: &str| self.git.as_ref().is_some_and(|git| below(git, path).is_some());
        // Only what exists can be made read-only. Anything else is set aside a moment after it is made.
        let can_make = |path: &str| {
            let nearest = Path::new(path).ancestors().find(|above| self.env.fs.kind(above).is_some());
            nearest
                .and_then(Path::to_str)
                .is_some_and(|nearest| self.walls.can_write(nearest, &self.env.folders))
        };
        let path = self.env.resolve(path);
        path.spellings()
            .any(|path| self.walls.can_write(path, &self.env.folders) || can_make(path) || is_gits(path))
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

    fn need_for_file(&self, path: &str, access: Access, is_load: bool) -> Option<(bool, Opening, String)> {
        let (strength, writes) = (self.walls.strength, access.is_write());
        let is_hidden = access != Access::List && self.is_hidden(path);
        if is_hidden && self.walls.is_env_file(path, &self.env.folders) {
            let is_served = self.walls.has_secrets
                || strength == Strength::Partial
                || is_load && strength == Strength::Isolated;
            return (!is_served)
                .then(|| (writes, Opening::Secrets, format!("the real {path} is hidden there")));
        }
        if writes && !self.walls.can_write(path, &self.env.folders) {
            let opening = self.folder_to_open(path).unwrap_or(Opening::Outside);
            return Some((true, opening, format!("{path} cannot be written there")));
        }
        is_hidden.then(|| (writes, Opening::Outside, format!("{path} is hidden there")))
    }

    /// The worktree or the program's cache that `path` is inside. Work there goes on over many calls, and opening that
    /// one folder for the session gives less away than letting each of them out.
    fn folder_to_open(&self, path: &str) -> Option<Opening> {
        let cache = [".cache", "Library/Caches"].into_iter().find_map(|name| {
            let caches = format!("{}/{name}", self.env.folders.home.real);
            Some(format!("{caches}/{}", below(&caches, path)?.split_once('/')?.0))
        });
        let worktree = || self.env.linked_worktree(path)?.to_str().map(str::to_owned);
        let folder =
            cache.or_else(worktree).filter(|folder| folder != path && !folder.contains(glob::is_special))?;
        let is_possible = |opening: &Opening| {
            self.walls.check(opening, self.env).is_ok() && !self.walls.closes(path, &self.env.folders)
        };
        Some(Opening::Write(folder)).filter(is_possible)
    }

    fn need_for_server(
        &self,
        server: &Server,
        closed_ports: &BTreeSet<u16>,
    ) -> Option<(bool, Opening, String)> {
        let Server { host, port, is_on_the_web } = server;
        if server.is_local() {
            let is_closed = closed_ports.contains(port) && !self.walls.ports.contains(port);
            return is_closed.then(|| (true, Opening::Port(*port), format!("port {port} is closed there")));
        }
        let can_open = |opening: &Opening| {
            *is_on_the_web && is_host(host) && self.walls.check(opening, self.env).is_ok()
        };
        let opening = Some(Opening::Host(host.clone())).filter(can_open).unwrap_or(Opening::Outside);
        (!is_on_the_web || !self.walls.can_reach(host))
            .then(|| (true, opening, format!("the host {host} is closed there")))
    }
}

impl Need {
    /// `closed_ports` are those on which a server of the machine's listens, and none of the session's.
    pub fn all(actions: &Actions, reach: &Reach, closed_ports: &BTreeSet<u16>) -> Vec<Self> {
        let (strength, env) = (reach.walls.strength, reach.env);
        let outside = |is_sure, why| Some((is_sure, Opening::Outside, why));
        // The line may start the very server that it then talks to.
        let closed_ports = if actions.has_background_job { &BTreeSet::new() } else { closed_ports };
        let (mut needs, mut may_have_started_one) = (Vec::new(), false);
        for (index, step) in actions.steps.iter().enumerate() {
            let need = match &step.action {
                _ if matches!(step.nested, Some(Nested::Elsewhere(_))) => None,
                Action::Run(run) if cannot_work_inside(run, reach) => {
                    outside(true, format!("{} cannot work there", named(run)))
                }
                Action::Run(run)
                    if run.name() == "git"
                        && matches!(run.operands().collect::<Vec<_>>()[..], [verb] if verb.is("init")) =>
                {
                    outside(false, "no repository can be made at the top of the project".into())
                }
                Action::Run(run) if strength != Strength::Shared || kills_its_own(run) => None,
                Action::Run(run) if is_about_processes(run) || is_client(run) => outside(
                    !may_have_started_one,
                    format!("{} would see only the processes and servers of this call", run.name()),
                ),
                Action::Run(run) => {
                    may_have_started_one |= !is_plain(run);
                    None
                }
                Action::File(FileUse { path: Some(path), access, guessed: false, .. }) => {
                    reach.need_for_file(&path.real, *access, is_load(actions, index))
                }
                _ => None,
            };
            let is_walled =
                strength != Strength::Partial && !matches!(step.nested, Some(Nested::Elsewhere(_)));
            let mut servers = if is_walled { Server::of(&step.action) } else { Vec::new() };
            servers.retain(|server| server.is_local() || !has_stub(actions, index, env));
            let all = need
                .into_iter()
                .chain(servers.iter().filter_map(|server| reach.need_for_server(server, closed_ports)));
            needs.extend(all.map(|(is_sure, opening, why)| Self { why, is_sure, opening, step: index }));
        }
        needs
    }
}

fn cannot_work_inside(run: &Run, reach: &Reach) -> bool {
    let mut uses = OUTSIDE.iter().filter(|(programs, _)| is_among(programs, run.name()));
    uses.any(|(_, one)| matches(&[*one], run, &reach.env.folders) == Match::Yes)
        || reach.walls.clients.starts(run) && !only_asks_for_help(run)
}

/// Whether the action at `step` is a program that has a stub, or is an operand of one.
fn has_stub(actions: &Actions, step: usize, env: &Environment) -> bool {
    let program = actions.run(step).or_else(|| actions.run(actions.steps[step].parent?));
    program.is_some_and(|run| Program::of(run, env).is_some())
}

pub(crate) fn is_plain(run: &Run) -> bool {
    is_among(PLAIN, &run.program)
}

pub(super) fn is_about_processes(run: &Run) -> bool {
    is_among(PROCESSES, run.name())
}

/// Whether the file at `step` is read by a program that is as well served by placeholders.
pub(super) fn is_load(actions: &Actions, step: usize) -> bool {
    let program = actions.steps[step].parent.and_then(|parent| actions.run(parent));
    matches!(&actions.steps[step].action, Action::File(file) if file.access == Access::Read || file.guessed)
        && program.is_none_or(|run| !is_among(COPIERS, run.name()))
}

/// Whether `run` is one of these uses of its program. Asking for its help or its version is none.
pub(super) fn matches(uses: &[Use], run: &Run, folders: &Folders) -> Match {
    if only_asks_for_help(run) {
        return Match::No;
    }
    Match::any(
        uses.iter().map(|(words, flags)| Commands::listed(run.name(), words, flags).catch(run, folders)),
    )
}

fn only_asks_for_help(run: &Run) -> bool {
    matches!(run.args.last(), Some(arg) if arg.word.is("--help") || arg.word.is("--version"))
}

/// `` `git push` ``.
pub(crate) fn named(run: &Run) -> String {
    let verb = run
        .operands()
        .next()
        .and_then(Word::text)
        .filter(|word| word.chars().all(|c| c.is_ascii_lowercase() || c == '-'));
    format!("`{}`", [run.name()].into_iter().chain(verb).collect::<Vec<_>>().join(" "))
}

/// `kill %1`, `kill $!`.
fn kills_its_own(run: &Run) -> bool {
    run.name() == "kill"
        && run
            .operands()
            .all(|word| word.text().is_none_or(|text| text.starts_with('%') || text == Word::UNCHOSEN))
}
