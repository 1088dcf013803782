//! The programs that need credentials or a daemon. Inside the sandbox each is a stub, and askgate runs it outside,
//! alone, if confined code has no say in what it does there.

mod git;
mod table;

use std::path::{Path, PathBuf};

use askgate_analysis::{Action, Actions, ArgKind, Environment, HostUse, Repository, Run, Word};
use askgate_common::glob;
use askgate_common::text::is_among;

pub use self::git::{GitRepository, GitUse};
pub use self::table::Program;
use super::Reach;
use super::need::{matches, named};
use super::servers::is_loopback;
use super::spec::is_host;
use crate::{Match, below};

const STREAMS: &str = "/dev/stdin /dev/stdout /dev/stderr /dev/fd/0 /dev/fd/1 /dev/fd/2";

/// Where one command with known arguments can do its work.
#[derive(Debug)]
pub enum Way {
    /// In the sandbox. If it would need more, this says why it does not get more.
    Inside(Option<String>),
    /// Through its stub.
    Alone(Alone),
    /// Only with its whole line, outside the sandbox, for this reason.
    WithLine(String),
}

#[derive(Debug)]
pub struct Alone {
    pub program: &'static Program,
    pub git: Option<GitUse>,
    /// For `gh` and `glab`: git's folder, if they work in the session's own repository.
    pub own_repository: Option<PathBuf>,
}

impl Program {
    /// The row for `run`, if that use of the program may need its stub.
    pub fn of(run: &Run, env: &Environment) -> Option<&'static Self> {
        Self::named(run.name()).filter(|program| {
            !run.is_harmless_if_confined && matches(program.needs, run, &env.folders) != Match::No
        })
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        table::PROGRAMS.iter().find(|program| program.names.split(' ').any(|own| own == name))
    }

    /// The files and folders that hold its credentials and settings, as far as it may only read them.
    pub fn readable(&self, env: &Environment) -> Vec<PathBuf> {
        let usual = self.reads.split_whitespace().map(|name| env.home().join(name));
        usual.chain(self.pointed(env)).collect()
    }

    pub fn writable(&self, env: &Environment) -> Vec<PathBuf> {
        self.writes.split_whitespace().map(|name| env.home().join(name)).collect()
    }

    /// Whether the program gets the person's own value of this variable.
    pub fn takes(&self, variable: &str) -> bool {
        let mut globs =
            [self.variables, self.pointers, self.choices].into_iter().flat_map(str::split_whitespace);
        globs.any(|glob| glob::matches(glob, variable)) && !variable.ends_with("PAGER")
    }

    pub fn lets_line_set(&self, variable: &str) -> bool {
        is_among(self.choices, variable)
    }

    /// The paths in the variables that tell it where its settings or its helpers are.
    fn pointed(&self, env: &Environment) -> Vec<PathBuf> {
        let values: Vec<String> =
            self.pointers.split_whitespace().filter_map(|name| env.variable(name)).collect();
        let words = values.iter().flat_map(|value| value.split([':', ' ']));
        let paths = words.map(|word| (word, env.absolute(word)));
        let is_path = |(word, path): &(&str, PathBuf)| {
            word.contains('/') || !word.is_empty() && env.fs.kind(path).is_some()
        };
        paths.filter(is_path).map(|(_, path)| path).collect()
    }
}

impl Way {
    /// `actions` are those of one literal command.
    pub(crate) fn of(actions: &Actions, reach: &Reach) -> Self {
        let env = reach.env;
        let first = actions.starts.iter().filter(|start| actions.steps[start.step].nested.is_none()).min();
        let Some((start, run)) = first.and_then(|start| Some((start, actions.run(start.step)?))) else {
            return Self::Inside(None);
        };
        let Some(program) = Program::of(run, env) else { return Self::Inside(None) };
        if program.is_for_closed_hosts && !reaches_closed_host(actions, reach) {
            return Self::Inside(None);
        }
        let steering = steering(program, run, actions, reach);
        match (run.name(), steering) {
            // To a person such a line looks like any other push, so its approval must not let it out.
            ("git", Some(why)) => Self::Inside(Some(why)),
            (_, Some(why)) => Self::WithLine(why),
            _ if run.file.is_some() => Self::WithLine(format!("{} is named by its path", named(run))),
            _ if matches(program.unserved, run, &env.folders) != Match::No => {
                Self::WithLine(format!("this use of {} {}", named(run), program.why_unserved))
            }
            ("git", None) => git::way(program, run, start.folder.as_deref().unwrap_or(env.cwd()), reach),
            (name, None) => {
                let around =
                    || Repository::around(env.resolve(env.cwd()).real.as_ref(), env).map(|found| found.id());
                let own =
                    is_among("gh glab", name).then(around).flatten().filter(|id| *id == env.repository());
                Self::Alone(Alone { program, git: None, own_repository: own.map(PathBuf::from) })
            }
        }
    }
}

/// How confined code could make the program run code, or give its credentials away.
fn steering(program: &Program, run: &Run, actions: &Actions, reach: &Reach) -> Option<String> {
    let env = reach.env;
    let in_command = actions.steps.iter().filter(|step| step.nested.is_none());
    let by_action = in_command.into_iter().find_map(|step| match &step.action {
        Action::Unknown(why) => Some(why.clone()),
        Action::Env(set) if !program.lets_line_set(&set.name) => Some(format!("the line sets {}", set.name)),
        _ => None,
    });
    let by_pointer = || {
        let path = program.pointed(env).into_iter().find(|path| reach.exposes(path))?;
        Some(format!("confined code can change {}", path.display()))
    };
    let by_option = || match run.name() {
        "ssh" | "scp" => {
            unusual_ssh_option(run).map(|option| format!("{} has the option {option}", run.name()))
        }
        "gh" | "glab" if queries_environment(run) => Some("its query can read its variables".into()),
        "gh" | "glab" => {
            foreign_host(run, env).map(|host| format!("{} would send its token to {host}", run.name()))
        }
        _ => None,
    };
    let by_argument = || {
        let path = own_file_among_arguments(program, run, env)?;
        Some(format!("an argument leads to {}, which only {} itself may use", path.display(), run.name()))
    };
    by_action.or_else(by_pointer).or_else(by_option).or_else(by_argument)
}

fn reaches_closed_host(actions: &Actions, reach: &Reach) -> bool {
    let hosts = actions.steps.iter().filter_map(|step| match &step.action {
        Action::Host(HostUse { name, .. }) => name.as_deref(),
        _ => None,
    });
    // Outside, the loopback is the machine's and not the session's.
    !hosts.clone().any(is_loopback) && hosts.into_iter().any(|host| !reach.walls.can_reach(host))
}

/// The program's credentials are open to it, so no argument may lead there, nor to its own entries in `/proc`.
fn own_file_among_arguments(program: &Program, run: &Run, env: &Environment) -> Option<PathBuf> {
    let real = |path: &Path| PathBuf::from(env.resolve(path).real);
    let mut own = [program.readable(env), program.writable(env)].concat();
    own.retain(|path| env.fs.kind(path).is_some());
    let own: Vec<PathBuf> = own.iter().map(|path| real(path)).collect();

    // What follows is for another machine or a container.
    let own_words = run.args.iter().take(run.wraps_at.unwrap_or(usize::MAX)).map(|arg| arg.word.start());
    let is_remote = |word: &&str| {
        run.name() == "scp" && word.split('/').next().is_some_and(|start| start.find(':') > Some(0))
    };
    let words: Vec<&str> =
        ["."].into_iter().chain(own_words.filter(|word| word.starts_with('-') || !is_remote(word))).collect();
    let is_key_for_ssh = |at: usize| at > 0 && words[at - 1] == "-i" && is_among("ssh scp", run.name());
    let words = words.iter().enumerate().filter(|(at, _)| !is_key_for_ssh(*at)).map(|(_, word)| *word);
    // As in `-Ffile`, `--file=file`, `field=@file` and `file://file`.
    let parts = words.flat_map(|word| {
        let attached = (2..6).filter_map(move |end| word.get(end..).filter(|_| word.starts_with('-')));
        word.split(['=', '@', ',', ':'])
            .map(|part| part.strip_prefix("//").unwrap_or(part))
            .chain(attached)
            .chain([word])
    });
    let paths = parts
        .filter(|part| !part.is_empty() && !part.contains('\n') && !is_among(STREAMS, part))
        .flat_map(|part| {
            // Confined code can move a folder after this check, so `..` may lead anywhere.
            let rest = part.rsplit_once("..").map(|(_, rest)| rest.trim_start_matches('/'));
            let above = own.iter().flat_map(|own| own.ancestors());
            let guesses = above.filter_map(|folder| Some(folder.join(rest.filter(|rest| !rest.is_empty())?)));
            guesses
                .filter(|guess| env.fs.kind(guess).is_some())
                .chain([env.absolute(part)])
                .collect::<Vec<_>>()
        });
    paths.map(|path| real(&path)).find(|path| {
        let is_in_home = below(&env.folders.home.real, &path.to_string_lossy()).is_some();
        let is_of_a_process = path.starts_with("/proc") && path.components().count() > 3;
        is_of_a_process || own.iter().any(|own| path.starts_with(own) || is_in_home && own.starts_with(path))
    })
}

/// ssh has dozens of options that run a program, write a file or open a tunnel, so the others are listed.
fn unusual_ssh_option(run: &Run) -> Option<&str> {
    const SETTINGS: &str = "batchmode connecttimeout connectionattempts identitiesonly loglevel passwordauthentication \
        port serveralivecountmax serveraliveinterval stricthostkeychecking user";
    let (flags, with_value) = if run.name() == "ssh" { ("46CTnqtv", "ilop") } else { ("46BCpqrv", "Pilo") };
    let (mut words, mut operands) = (run.args.iter().map(|arg| arg.word.start()), 0);
    while let Some(word) = words.next() {
        let Some(letters) = word.strip_prefix('-') else {
            operands += 1;
            // ssh takes options after the host too, but none after the start of the command.
            if operands == 2 && run.name() == "ssh" {
                break;
            }
            continue;
        };
        let mut rest = letters.trim_start_matches(|letter| flags.contains(letter)).chars();
        let Some(letter) = rest.next() else { continue };
        let value = if rest.as_str().is_empty() { words.next().unwrap_or_default() } else { rest.as_str() };
        let setting = value.split(['=', ' ']).next().unwrap_or_default().to_lowercase();
        if !with_value.contains(letter) || letter == 'o' && !is_among(SETTINGS, &setting) {
            return Some(word);
        }
    }
    None
}

/// As in `--jq env`, which would print the token.
fn queries_environment(run: &Run) -> bool {
    let words = || run.args.iter().map(|arg| arg.word.start());
    let is_query = |word: &str| {
        word.starts_with("--jq") || word.starts_with('-') && !word.starts_with("--") && word.contains('q')
    };
    let names = words().flat_map(|word| {
        let attached = word.strip_prefix('-').and_then(|letters| letters.split_once('q'));
        let texts = [word].into_iter().chain(attached.map(|(_, query)| query));
        texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)))
    });
    words().any(is_query)
        && names.into_iter().any(|name| matches!(name.split('.').next(), Some("env" | "ENV")))
}

/// A host that the command names, as in `-R host/owner/name`, and that the person does not work with.
fn foreign_host(run: &Run, env: &Environment) -> Option<String> {
    let words: Vec<&str> = run.args.iter().map(|arg| arg.word.start()).collect();
    let value_of = |at: usize, option: &str| match words[at].strip_prefix(option)? {
        "" => words.get(at + 1).copied(),
        attached => Some(attached.trim_start_matches('=')),
    };
    let is_operand = |at: usize| matches!(run.args[at].kind, ArgKind::Operand | ArgKind::Doubtful);
    let named = (0..words.len()).filter_map(|at| {
        let operand = || Some(words[at]).filter(|word| is_operand(at) && word.matches('/').count() > 1);
        ["--hostname", "--repo", "-R"].into_iter().find_map(|option| value_of(at, option)).or_else(operand)
    });
    let config = Repository::around(env.project(), env).map(|repository| repository.config());
    let remotes = config.iter().flat_map(|config| config.all()).filter(|(key, _)| key.ends_with(".url"));
    let set = ["GH_HOST", "GITLAB_HOST"].map(|name| env.variable(name).unwrap_or_default());
    let known: Vec<&str> = (remotes.map(|(_, url)| url).chain(set.iter().map(String::as_str)).map(host_in))
        .chain(["github.com", "api.github.com", "gist.github.com", "uploads.github.com", "gitlab.com"])
        .collect();
    named.map(host_in).find(|host| is_host(host) && !known.contains(host)).map(str::to_owned)
}

/// Of a URL, `user@host:path` or `host/path`.
fn host_in(text: &str) -> &str {
    let authority = text.split_once("://").map_or(text, |(_, rest)| rest).split(['/', '?', '#', '\\']).next();
    let host = authority.and_then(|authority| authority.rsplit('@').next()?.split(':').next());
    host.unwrap_or_default().trim_end_matches('.')
}

/// The words of `run`, with an ordinary value in place of each that only the run will tell.
pub(crate) fn likely_words(run: &Run) -> Vec<String> {
    let word = |word: &Word| word.text().map_or_else(|| format!("{}1", word.start()), str::to_owned);
    [run.program.clone()].into_iter().chain(run.args.iter().map(|arg| word(&arg.word))).collect()
}
