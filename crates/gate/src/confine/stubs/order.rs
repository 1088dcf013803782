//! What a program gets outside the sandbox: the person's own `PATH`, its own variables, and its own files.

use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use askgate_analysis::{Actions, Environment};
use askgate_common::files::program_on;
use askgate_common::glob;
use askgate_policy::{Alone, Program};
use askgate_sandbox::{Order, Question};

use crate::Files;

/// Globs for the person's variables that every program gets.
const COMMON: &str = "HOME USER LOGNAME LANG LC_* TZ XDG_* DBUS_SESSION_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY XAUTHORITY \
    {HTTP,HTTPS,ALL,NO}_PROXY {http,https,all,no}_proxy SSL_CERT_{FILE,DIR} {CURL,REQUESTS}_CA_BUNDLE";
/// These change only how output looks, so the line may set them.
const LOOKS: [&str; 3] = ["NO_COLOR", "COLUMNS", "TZ"];

/// An order in the making.
pub(crate) struct Outside<'q> {
    pub question: &'q Question,
    /// The folders on the person's `PATH` that confined code cannot write.
    pub path: Vec<PathBuf>,
    pub variables: BTreeMap<String, String>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl<'q> Outside<'q> {
    /// For a program that gets no credentials.
    pub fn bare(question: &'q Question) -> Result<Self> {
        let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let path =
            folders.into_iter().filter(|folder| folder.is_absolute() && !question.exposes(folder)).collect();
        let mut outside =
            Self { question, path, variables: BTreeMap::new(), readable: Vec::new(), writable: Vec::new() };
        outside.pass_on(|name| COMMON.split_whitespace().any(|glob| glob::matches(glob, name)));
        let tmp = question.scratch.join("tmp");
        fs::create_dir(&tmp)?;
        outside.set("TMPDIR", &tmp);
        // Python would import from the current folder, which confined code can write.
        outside.variables.insert("PYTHONSAFEPATH".into(), "1".into());
        Ok(outside)
    }

    pub fn new(question: &'q Question, env: &Environment, program: &Program) -> Result<Self> {
        let mut outside = Self {
            readable: program.readable(env),
            writable: program.writable(env),
            ..Self::bare(question)?
        };
        outside.pass_on(|name| program.takes(name));
        for (name, value) in &question.changed {
            match value {
                Some(value) if program.lets_line_set(name) || LOOKS.contains(&name.as_str()) => {
                    outside.variables.insert(name.clone(), value.clone());
                }
                None if program.takes(name) => _ = outside.variables.remove(name),
                _ => {}
            }
        }
        Ok(outside)
    }

    /// The order for any program but git.
    pub fn order(mut self, alone: &Alone, actions: &Actions, files: &Files) -> Result<Order> {
        let Question { program, arguments, .. } = self.question;
        let command = [self.find(program)?].into_iter().chain(arguments.iter().cloned()).collect();
        match program.as_str() {
            "gh" | "glab" => self.lend_git(alone, actions)?,
            "askgate" => {
                self.writable.extend(files.db.parent().map(Path::to_owned));
                // By these askgate knows that it prints for an agent.
                self.pass_on(|name| files.hosts.iter().any(|host| host.marks.all().any(|mark| mark == name)));
            }
            _ => {}
        }
        self.with_command(command)
    }

    /// gh runs `git status`, which goes into nested repositories and obeys their config, so its git runs confined. Which
    /// repository it is to work on must not come from there.
    fn lend_git(&mut self, alone: &Alone, actions: &Actions) -> Result<()> {
        let Question { scratch, back, .. } = self.question;
        let mut lines = format!(r#"exec {back} git "$@""#);
        match alone.own_repository.as_ref().filter(|folder| !self.question.exposes(&folder.join("config"))) {
            Some(folder) => {
                let (folder, git) = (folder.to_string_lossy(), self.find("git")?);
                let (folder, git) = (shlex::try_quote(&folder)?, shlex::try_quote(&git)?);
                let outside = format!(r#"GIT_DIR={folder} GIT_COMMON_DIR={folder} exec {git} "$@""#);
                lines = format!(
                    "case \"$1 $2\" in 'remote -v' | 'config --get-regexp') {outside} ;; esac\n{lines}"
                );
            }
            None => {
                let judged = actions.runs().flat_map(|run| &run.repositories).take(1);
                self.variables.extend(judged.map(|name| ("GH_REPO".into(), name.clone())));
            }
        }
        script(&scratch.join("bin/git"), &lines)?;
        self.path.insert(0, scratch.join("bin"));
        self.set("XDG_CACHE_HOME", &scratch.join("tmp"));
        Ok(())
    }

    pub fn with_command(mut self, command: Vec<String>) -> Result<Order> {
        self.set("PATH", env::join_paths(&self.path)?.as_ref());
        let Self { variables, readable, writable, .. } = self;
        Ok(Order {
            command,
            variables: variables.into_iter().collect(),
            readable,
            writable,
            lent: Vec::new(),
        })
    }

    pub fn find(&self, name: &str) -> Result<String> {
        let file =
            program_on(self.path.iter().cloned(), name.as_ref()).filter(|file| !self.question.exposes(file));
        let file = file
            .with_context(|| format!("the user's own PATH has no {name} that confined code cannot change"))?;
        Ok(file.to_string_lossy().into_owned())
    }

    /// Gives the program those of the person's own variables whose name passes the test.
    pub fn pass_on(&mut self, is_wanted: impl Fn(&str) -> bool) {
        let all = env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        self.variables.extend(all.filter(|(name, _)| is_wanted(name)));
    }

    pub fn set(&mut self, name: &str, path: &Path) {
        self.variables.insert(name.into(), path.to_string_lossy().into_owned());
    }
}

pub(super) fn script(file: &Path, lines: &str) -> Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::options().write(true).create_new(true).mode(0o700).open(file)?;
    Ok(writeln!(file, "#!/bin/sh\n{lines}")?)
}
