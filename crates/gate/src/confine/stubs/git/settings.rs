//! git's settings as git reads them, and those that it gets on top of them outside the sandbox.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use askgate_policy::Program;

use super::hooks::HOOKS;
use crate::confine::stubs::order::Outside;
use crate::confine::walls::git_parameters;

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
pub(crate) struct Settings(Vec<(String, String)>);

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

    /// Sets what git must do outside, whatever its own settings say.
    pub fn fix(&self, outside: &mut Outside, may_use_folders: bool) {
        let hooks = outside.question.scratch.join(HOOKS).to_string_lossy().into_owned();
        let folders = if may_use_folders { "always" } else { "never" };
        let helpers = open_credential_helpers(outside, self);
        let fixed = FIXED.into_iter().chain([("core.hooksPath", &*hooks), ("protocol.file.allow", folders)]);
        let fixed: Vec<(&str, &str)> =
            fixed.chain(helpers.iter().map(|(key, value)| (&**key, &**value))).collect();
        outside.variables.extend([
            ("GIT_CONFIG_PARAMETERS".into(), git_parameters(env::var("GIT_CONFIG_PARAMETERS").ok(), &fixed)),
            ("GIT_TERMINAL_PROMPT".into(), "0".into()),
        ]);
    }

    fn credential_helpers(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(key, _)| key.starts_with("credential.") && key.ends_with(".helper"))
    }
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
pub(crate) fn in_home_or(folder: &Path, path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .and_then(|rest| Some(env::home_dir()?.join(rest)))
        .unwrap_or_else(|| folder.join(path))
}
