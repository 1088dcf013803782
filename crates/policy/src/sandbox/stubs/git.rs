//! Whether git can run alone: only on a configuration that confined code has not written.

use std::path::{Path, PathBuf};

use askgate_analysis::{ArgKind, Config, Presence, Repository, Run, Word};
use askgate_common::glob;

use super::{Alone, Program, Way};
use crate::sandbox::Reach;

/// The settings that name no program and no file.
const PLAIN_SETTINGS: &str = "{user.{name,email},branch.*.{remote,merge,rebase,pushremote,description,vscode-*},\
    remote.*.{fetch,gh-resolved},remote.pushdefault,pull.{rebase,ff},push.{default,autosetupremote},fetch.prune,rerere.*,\
    submodule.*.{url,active},submodule.active,lfs.repositoryformatversion,extensions.objectformat,\
    core.{repositoryformatversion,filemode,bare,logallrefupdates,ignorecase,precomposeunicode,symlinks,autocrlf,worktree}}";

#[derive(Debug)]
pub enum GitUse {
    In(GitRepository),
    /// With the folder to make, and the index of the argument that names it, if one does.
    Clone {
        to: PathBuf,
        named_at: Option<usize>,
    },
}

impl GitUse {
    /// The files that confined code must be unable to change.
    pub fn relies_on(&self) -> &[PathBuf] {
        if let Self::In(repository) = self { &repository.relies_on } else { &[] }
    }
}

/// The repository in which git is to run. It is told so, since its own search could find a planted one.
#[derive(Debug)]
pub struct GitRepository {
    pub root: PathBuf,
    /// git's folder for this worktree, and the one that all worktrees share.
    pub own: PathBuf,
    pub common: PathBuf,
    /// The remotes that are folders on this machine, out of confined code's reach.
    pub remote_folders: Vec<PathBuf>,
    relies_on: Vec<PathBuf>,
}

pub(super) fn way(program: &'static Program, run: &Run, folder: &Path, reach: &Reach) -> Way {
    let env = reach.env;
    let real = |path: &Path| PathBuf::from(env.resolve(path).real);
    if run.operands().next().is_some_and(|verb| verb.is("clone")) {
        return clone(program, run, folder, reach);
    }
    let Some(repository) = Repository::around(&real(folder), env) else {
        return Way::WithLine("git would work in no repository".into());
    };
    let (config, root) = (repository.config(), repository.root.display());
    let operands: Vec<&str> = run.operands().map(Word::start).collect();
    // A word that askgate takes for the remote could be an option's value, and the next one a planted repository.
    let is_sure =
        run.args.iter().all(|arg| arg.kind != ArgKind::Doubtful) && run.has("--multiple") == Presence::No;
    let mut remote_folders = remote_folders(&operands, &config, &repository.root);
    remote_folders.retain(|folder| is_sure || env.fs.kind(folder).is_some());
    if remote_folders.iter().any(|folder| reach.exposes(folder)) {
        return Way::Inside(None);
    }
    let mut relies_on = vec![repository.common.join("config")];
    if config.values("extensions.worktreeconfig").next().is_some() {
        relies_on.push(repository.own.join("config.worktree"));
    }
    if repository.id() != env.repository() {
        let is_exposed = relies_on.iter().any(|file| reach.exposes(file));
        let unusual = repository
            .own_config()
            .all()
            .find(|(key, _)| !is_plain(key) && !key.ends_with("url"))
            .map(|(key, _)| key.to_owned());
        let hook = ["pre-push", "post-merge", "post-checkout", "post-rewrite", "reference-transaction"]
            .map(|name| repository.common.join("hooks").join(name))
            .into_iter()
            .find(|hook| is_exposed && env.fs.kind(hook).is_some());
        let planted = unusual.clone().filter(|_| is_exposed).or(hook.map(|hook| hook.display().to_string()));
        match (planted, unusual) {
            (Some(what), _) => {
                return Way::Inside(Some(format!(
                    "the repository {root} has {what}, which confined code may have put there"
                )));
            }
            _ if is_exposed => {
                return Way::WithLine(format!("confined code can change git's settings in {root}"));
            }
            (_, Some(key)) => {
                return Way::WithLine(format!("the repository {root} is not this session's, and sets {key}"));
            }
            _ if operands.first() == Some(&"pull") => {
                return Way::WithLine(format!("{root} cannot be written there"));
            }
            _ => {}
        }
    }
    relies_on.extend(repository.helpers());
    if let Some(helper) = repository.helpers().iter().find(|helper| reach.exposes(helper)) {
        return Way::WithLine(format!(
            "git's settings name {}, which confined code can change",
            helper.display()
        ));
    }
    let recurses = config.values("submodule.recurse").last().is_some_and(|value| value != "false");
    if operands.first() == Some(&"pull")
        && recurses
        && config.all().any(|(key, _)| glob::matches_text("submodule.*.url", key))
    {
        return Way::WithLine("the pull would update submodules, and write their settings".into());
    }
    // git gets a copy of its config in another folder, from where such a path would lead nowhere.
    if config.values("include.path").any(|file| Path::new(file).starts_with(&repository.common)) {
        return Way::WithLine("git's config includes a file by a relative path".into());
    }
    if let ["config", rest @ ..] = &operands[..]
        && !rest
            .iter()
            .find(|word| !matches!(**word, "set" | "unset"))
            .is_some_and(|key| is_plain(&key.to_lowercase()))
    {
        return Way::WithLine("this setting could have git run a program".into());
    }
    let git = GitRepository {
        root: repository.root.clone(),
        own: real(&repository.own),
        common: real(&repository.common),
        remote_folders: if is_sure {
            remote_folders.iter().map(|folder| real(folder)).collect()
        } else {
            Vec::new()
        },
        relies_on: [relies_on, remote_folders].concat(),
    };
    Way::Alone(Alone { program, git: Some(GitUse::In(git)), own_repository: None })
}

fn clone(program: &'static Program, run: &Run, folder: &Path, reach: &Reach) -> Way {
    let is_operand = |at: &usize| matches!(run.args[*at].kind, ArgKind::Operand | ArgKind::Doubtful);
    let operands: Vec<usize> = (0..run.args.len()).filter(is_operand).collect();
    let (url, named_at) = match operands[..] {
        _ if run.args.first().is_none_or(|verb| !verb.word.is("clone"))
            || run.args.iter().any(|arg| arg.kind == ArgKind::UnknownOption) =>
        {
            return Way::WithLine("`git clone` has an unusual option".into());
        }
        [_, url] => (run.args[url].word.start(), None),
        [_, url, to] => (run.args[url].word.start(), Some(to)),
        _ => return Way::Inside(None),
    };
    if as_folder(url, folder).is_some() {
        return Way::Inside(None);
    }
    let last =
        url.trim_end_matches('/').trim_end_matches("/.git").rsplit(['/', ':']).next().unwrap_or_default();
    let name = named_at.map_or(last.trim_end_matches(".git"), |at| run.args[at].word.start());
    let to = reach.env.resolve(&folder.join(name)).real;
    if to == reach.env.folders.project.real || !reach.walls.can_write(&to, &reach.env.folders) {
        return Way::WithLine(format!("no repository can be made at {to} there"));
    }
    Way::Alone(Alone { program, git: Some(GitUse::Clone { to: to.into(), named_at }), own_repository: None })
}

fn is_plain(key: &str) -> bool {
    glob::matches_text(PLAIN_SETTINGS, key)
}

/// The folders among the remotes that the command may talk to.
fn remote_folders(operands: &[&str], config: &Config, root: &Path) -> Vec<PathBuf> {
    let named = match operands {
        ["push" | "fetch" | "pull" | "ls-remote", rest @ ..]
        | ["remote", "show" | "update" | "prune" | "set-head", rest @ ..] => rest.first(),
        _ => return Vec::new(),
    };
    let urls = config.all().filter_map(|(key, url)| {
        let (remote, setting) = key.strip_prefix("remote.")?.rsplit_once('.')?;
        (matches!(setting, "url" | "pushurl") && named.is_none_or(|named| *named == remote)).then_some(url)
    });
    let mut urls: Vec<&str> = urls.collect();
    urls.extend(named.filter(|_| urls.is_empty()));
    urls.into_iter().filter_map(|url| as_folder(url, root)).collect()
}

/// The folder that a remote's URL stands for, if it names no host.
fn as_folder(url: &str, from: &Path) -> Option<PathBuf> {
    match url.strip_prefix("file://") {
        Some(path) => Some(path.into()),
        None => (!url.split('/').next().unwrap_or_default().contains(':')).then(|| from.join(url)),
    }
}
