//! git outside the sandbox. Only its talk with a remote runs there, on a copy of its config. Its hooks run confined, and
//! so does all of a pull but the fetch.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use askgate_analysis::Actions;
use askgate_policy::{GitUse, Program};
use askgate_sandbox::{Order, Question};

use super::order::{Outside, script};
use crate::confine::walls::git_parameters;

/// How a pull starts its fetch.
const FETCH_OF_PULL: [&str; 2] = ["fetch", "--update-head-ok"];
/// What git finds through a link in its folder. It finds nothing else there, such as an old-style file for a remote.
const SHARED: [&str; 7] = ["objects", "refs", "packed-refs", "reftable", "logs", "info", "worktrees"];
/// What it gets a copy of.
const LENT: [&str; 3] = ["config", "HEAD", "shallow"];
/// Each of these would have git obey a repository that confined code has made, or leave a process running.
const FIXED: [(&str, &str); 7] = [
    ("submodule.recurse", "false"),
    ("fetch.recurseSubmodules", "no"),
    ("push.recurseSubmodules", "no"),
    ("core.alternateRefsCommand", "true"),
    ("core.fsmonitor", "false"),
    ("maintenance.auto", "false"),
    ("gc.auto", "0"),
];

/// git's settings, in the order in which it reads them.
pub(super) struct Settings(Vec<(String, String)>);

impl Settings {
    /// Asks git itself, which knows which of the included files count.
    pub fn read(outside: &Outside, repository: Option<(&Path, &Path)>) -> Result<Self> {
        let mut git = Command::new(outside.find("git")?);
        git.args(["config", "--list", "-z"]).env_clear().envs(&outside.variables).stdin(Stdio::null());
        git.envs(
            repository.into_iter().flat_map(|(own, common)| [("GIT_DIR", own), ("GIT_COMMON_DIR", common)]),
        );
        let output = git.current_dir("/").output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        let text = String::from_utf8_lossy(&output.stdout);
        let settings = text.split('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        Ok(Self(settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    fn credential_helpers(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(key, _)| key.starts_with("credential.") && key.ends_with(".helper"))
    }
}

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
    has_verb(actions, "pull")
}

fn has_verb(actions: &Actions, verb: &str) -> bool {
    actions
        .runs()
        .next()
        .is_some_and(|run| run.name() == "git" && run.operands().next().is_some_and(|own| own.is(verb)))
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
    mut outside: Outside,
    repository: &GitUse,
    arguments: &[String],
    actions: &Actions,
) -> Result<Order> {
    let GitUse { root, own, common, remote_folders, .. } = repository;
    let question = outside.question;
    let settings = Settings::read(&outside, Some((own, common)))?;
    let (folder, hooks) = (question.scratch.join("git"), question.scratch.join("hooks"));
    fs::create_dir(&folder)?;
    SHARED.iter().try_for_each(|name| symlink(common.join(name), folder.join(name)))?;
    for (name, path) in [("GIT_DIR", own), ("GIT_COMMON_DIR", &folder), ("GIT_WORK_TREE", root)] {
        outside.set(name, path);
    }
    outside.writable.extend([own, common].into_iter().chain(remote_folders).cloned());

    let mut arguments = arguments.to_vec();
    let real_hooks =
        settings.get("core.hookspath").map_or(common.join("hooks"), |path| in_home_or(root, path));
    let confined = |name: &str| -> Result<Option<String>> {
        let hook = real_hooks.join(name);
        let quoted = shlex::try_quote(hook.to_str().unwrap_or_default())?;
        // As git does, the shell runs a hook that has no `#!` line.
        Ok(hook
            .exists()
            .then(|| format!(r#"{} sh -c 'test ! -x "$0" || exec "$0" "$@"' {quoted} "$@""#, question.back)))
    };
    confined("reference-transaction")?
        .map_or(Ok(()), |line| script(&hooks.join("reference-transaction"), &line))?;
    if has_verb(actions, "push") {
        // askgate's own hook runs in any case. git takes any start of an option for all of it.
        let skipping = arguments
            .iter_mut()
            .filter(|word| word.len() > "--no-ver".len() && "--no-verify".starts_with(word.as_str()));
        let skips_hook = skipping.map(|word| *word = "--verify".into()).count() > 0;
        let own_hook = confined("pre-push")?.filter(|_| !skips_hook);
        script(&hooks.join("pre-push"), &pre_push(actions, &settings, own_hook)?)?;
    } else if is_pull(actions) {
        arguments[0] = "fetch".into();
    }

    let hooks = hooks.to_string_lossy();
    let folders = if remote_folders.is_empty() { "never" } else { "always" };
    let helpers = open_credential_helpers(&mut outside, &settings);
    let fixed = FIXED.into_iter().chain([("core.hooksPath", &*hooks), ("protocol.file.allow", folders)]);
    let fixed: Vec<(&str, &str)> =
        fixed.chain(helpers.iter().map(|(key, value)| (&**key, &**value))).collect();
    outside.variables.extend([
        ("GIT_CONFIG_PARAMETERS".into(), git_parameters(env::var("GIT_CONFIG_PARAMETERS").ok(), &fixed)),
        ("GIT_TERMINAL_PROMPT".into(), "0".into()),
    ]);
    let command = [outside.find("git")?].into_iter().chain(arguments).collect();
    let lent = LENT.map(|name| (common.join(name), folder.join(name))).into();
    Ok(Order { lent, ..outside.with_command(command)? })
}

/// A hook that lets git push only what was judged. Confined code can move a branch, or `HEAD`, at any moment.
fn pre_push(actions: &Actions, settings: &Settings, own_hook: Option<String>) -> Result<String> {
    let push = actions.pushes().next().context("askgate cannot tell what it would push")?;
    let mut allowed = Vec::new();
    for branch in &push.branches {
        let target = match branch {
            Some(branch) => shlex::try_quote(&format!("refs/heads/{branch}"))?.into_owned(),
            None => "*".into(),
        };
        match push.outgoing.as_ref().filter(|outgoing| branch.is_some() && !outgoing.tips.is_empty()) {
            Some(outgoing) => allowed.extend(outgoing.tips.iter().map(|tip| format!("{target}' {tip}'"))),
            None => allowed.push(format!("{target}' '*")),
        }
    }
    allowed.extend(
        settings.get("push.followtags").filter(|value| *value != "false").map(|_| "refs/tags/*".into()),
    );
    Ok(format!(
        r#"cat > "$TMPDIR/refs"
while read -r _ commit target _; do
    case "$target $commit" in
    {}) ;;
    *) echo "askgate: $target has changed since this push was judged; send the command again" >&2; exit 1 ;;
    esac
done < "$TMPDIR/refs"
{} < "$TMPDIR/refs""#,
        allowed.join("|"),
        own_hook.as_deref().unwrap_or("true")
    ))
}

/// Gives git the variables that its credential helpers use, and returns the settings that those helpers need.
fn open_credential_helpers(outside: &mut Outside, settings: &Settings) -> Vec<(String, String)> {
    let words = settings
        .credential_helpers()
        .flat_map(|(_, helper)| helper.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let words: Vec<&str> = words.collect();
    let programs: Vec<&Program> = ["gh", "glab", "aws", "gcloud"]
        .into_iter()
        .filter(|name| words.contains(name))
        .filter_map(Program::named)
        .collect();
    outside.pass_on(|name| {
        words.contains(&name) && name != "PATH" || programs.iter().any(|program| program.takes(name))
    });

    // git's own helper writes its file anew after each use, through a lock file that confined code could read.
    let is_store = |helper: &str| helper.split(' ').next() == Some("store");
    if !settings.credential_helpers().any(|(_, helper)| is_store(helper)) {
        return Vec::new();
    }
    let again = settings.credential_helpers().map(|(key, helper)| match is_store(helper) {
        true => (key.clone(), format!("!f() {{ test \"$1\" != get || git credential-{helper} get; }}; f")),
        false => (key.clone(), helper.clone()),
    });
    [("credential.helper".into(), String::new())].into_iter().chain(again).collect()
}

/// A path as git's settings have it.
pub(super) fn in_home_or(folder: &Path, path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .and_then(|rest| Some(env::home_dir()?.join(rest)))
        .unwrap_or_else(|| folder.join(path))
}
