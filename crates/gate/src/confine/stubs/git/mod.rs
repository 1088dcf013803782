//! git outside the sandbox. Only its talk with a remote runs there, on a copy of its config. Its hooks run confined, and
//! so does all of a pull but the fetch.

mod clone;
mod hooks;
mod settings;

use std::os::unix::fs::symlink;
use std::{env, fs};

use anyhow::Result;
use askgate_analysis::Actions;
use askgate_policy::{GitRepository, GitUse};
use askgate_sandbox::{Order, Question};

pub(super) use self::settings::{Settings, in_home_or};
use super::order::Outside;

/// How a pull starts its fetch.
const FETCH_OF_PULL: [&str; 2] = ["fetch", "--update-head-ok"];
/// What git finds through a link in its folder. It finds nothing else there, such as an old-style file for a remote.
const SHARED: [&str; 7] = ["objects", "refs", "packed-refs", "reftable", "logs", "info", "worktrees"];
/// What it gets a copy of.
const LENT: [&str; 3] = ["config", "HEAD", "shallow"];

/// The arguments as rules are to see them, and whether they are those of a pull's fetch. That counts as the pull.
pub(super) fn as_judged(Question { program, arguments, .. }: &Question) -> (Vec<String>, bool) {
    match arguments.split_at_checked(FETCH_OF_PULL.len()) {
        Some((start, rest)) if program == "git" && start == FETCH_OF_PULL => {
            (["pull".to_owned()].into_iter().chain(rest.iter().cloned()).collect(), true)
        }
        _ => (arguments.clone(), false),
    }
}

pub(super) fn is_pull(actions: &Actions) -> bool {
    let first = actions.runs().next().filter(|run| run.name() == "git");
    first.and_then(|git| git.operands().next()).is_some_and(|verb| verb.is("pull"))
}

/// git looks for the commands that it starts in `GIT_EXEC_PATH` first. A pull is to find the stub there.
pub(super) fn variables_inside(question: &Question, is_pull: bool) -> Vec<(String, String)> {
    const NAME: &str = "GIT_EXEC_PATH";
    let stubs = question.stubs.to_string_lossy();
    let is_from_pull =
        question.changed.iter().any(|(name, value)| name == NAME && value.as_deref() == Some(&stubs));
    let value = if is_pull {
        Some(stubs.into_owned())
    } else {
        is_from_pull.then(|| env::var(NAME).unwrap_or_default())
    };
    Vec::from_iter(value.map(|value| (NAME.to_owned(), value)))
}

pub(super) fn order(
    outside: Outside,
    git: &GitUse,
    arguments: &[String],
    actions: &Actions,
) -> Result<Order> {
    match git {
        GitUse::In(repository) => order_in(outside, repository, arguments, actions),
        GitUse::Clone { to, named_at } => clone::order(outside, to, *named_at),
    }
}

fn order_in(
    mut outside: Outside,
    repository: &GitRepository,
    arguments: &[String],
    actions: &Actions,
) -> Result<Order> {
    let GitRepository { root, own, common, remote_folders, .. } = repository;
    let question = outside.question;
    let settings = Settings::read(&outside, Some((own, common)))?;
    let folder = question.scratch.join("git");
    fs::create_dir(&folder)?;
    SHARED.iter().try_for_each(|name| symlink(common.join(name), folder.join(name)))?;
    for (name, path) in [("GIT_DIR", own), ("GIT_COMMON_DIR", &folder), ("GIT_WORK_TREE", root)] {
        outside.set(name, path);
    }
    outside.writable.extend([own, common].into_iter().chain(remote_folders).cloned());

    let mut arguments = arguments.to_vec();
    if is_pull(actions) {
        arguments[0] = "fetch".into();
    }
    hooks::write(question, repository, &settings, actions, &mut arguments)?;
    settings.fix(&mut outside, !remote_folders.is_empty());
    let command = [outside.find("git")?].into_iter().chain(arguments).collect();
    let lent = LENT.map(|name| (common.join(name), folder.join(name))).into();
    Ok(Order { lent, ..outside.with_command(command)? })
}
