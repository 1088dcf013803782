//! `install` and `uninstall`: their flags, and what is the same for every client.

mod agents;
mod claude_code;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use askgate_analysis::Environment;
use askgate_authoring::Draft;
use askgate_common::{files, text};
use askgate_gate::Files;
use askgate_hosts::FileFlags;
use askgate_hosts::agents::{Agent, AgentFlag};
use askgate_hosts::claude_code::setup::{Registration, Scope, Settings};
use askgate_hosts::hook::AskMode;
use askgate_policy::{STANDARD, Source};
use clap::Args;

use super::{Exit, output};

const REMOVED: &str = "Removed the hook from";

#[derive(Args)]
struct Target {
    #[command(flatten)]
    agent: AgentFlag,
    /// Use the project's shared settings, which apply only to sessions that start in its root
    #[arg(long, group = "scope")]
    project: bool,
    /// Use your own settings for this project
    #[arg(long, group = "scope")]
    local: bool,
    /// Use the machine's managed settings, which no project can override
    #[arg(long, group = "scope")]
    managed: bool,
    /// Print the settings that would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Args)]
pub(super) struct Install {
    #[command(flatten)]
    target: Target,
    /// How an ask reaches a person [default: dialog if Claude Code is attended, else wait]
    #[arg(long, value_name = "WAY", ignore_case = true)]
    ask: Option<AskMode>,
    /// Judge and audit every call but enforce nothing, to try a policy at no risk
    #[arg(long)]
    observe: bool,
    /// Confine shell commands in Claude Code's sandbox, and let those that no rule decides run there unasked
    #[arg(long, conflicts_with_all = ["observe", "project", "local"])]
    sandbox: bool,
}

#[derive(Args)]
pub(super) struct Uninstall {
    #[command(flatten)]
    target: Target,
}

impl Target {
    /// `None` for Claude Code.
    fn other_agent(&self) -> Result<Option<Agent>> {
        let (agent, scope) = (self.agent.other(), self.scope());
        ensure!(
            agent.is_none() || scope == Scope::User,
            "--{scope} is for Claude Code alone; leave it out, and the hook goes in your own settings"
        );
        Ok(agent)
    }

    /// `write` saves the settings, and returns where the old ones were copied to.
    fn save(
        &self,
        settings: &Settings,
        done: &str,
        write: impl FnOnce() -> Result<Option<PathBuf>>,
    ) -> Result<()> {
        let path = settings.path.display();
        if self.dry_run {
            text::warn(format!("nothing was written; {path} would hold this:"));
            return output::document(&settings.text()?);
        }
        if !settings.is_changed() {
            return output::line(format!("Nothing to change in {path}."));
        }
        let backup =
            write()?.map_or_else(String::new, |backup| format!(" The old file is {}.", backup.display()));
        output::line(format!("{done} {path}.{backup}"))
    }
}

impl Install {
    pub fn run(self, places: &FileFlags) -> Result<Exit> {
        match self.target.other_agent()? {
            Some(agent) => self.for_agent(agent, places),
            None => self.for_claude_code(places),
        }
    }

    fn done(&self) -> &'static str {
        if self.observe {
            "Registered the hook, to observe and not enforce, in"
        } else {
            "Registered the hook in"
        }
    }

    /// Takes over what an earlier `install` was told and this one was not, so that an upgrade loosens nothing.
    fn keep_choices(
        &mut self,
        hooks: &[Registration],
        places: &FileFlags,
        env: &Environment,
    ) -> Result<Files> {
        let mut files = places.locate()?;
        // A project's settings may be a stranger's.
        let is_own = matches!(self.target.scope(), Scope::User | Scope::Managed);
        let kept = |flag: &str, is_given: bool, usual: &Path| {
            let value = hooks.iter().find_map(|hook| hook.value_of(flag));
            let value = value.filter(|value| !is_given && Path::new(value) != usual)?;
            let fate = if is_own {
                "is kept; uninstall first to drop it"
            } else {
                "is dropped; give it again to keep it"
            };
            text::warn(format!("the hook's earlier {flag} {value} {fate}"));
            is_own.then_some(value)
        };
        self.ask =
            kept("--ask", self.ask.is_some(), Path::new("")).and_then(|way| way.parse().ok()).or(self.ask);
        let has_home = files::variable("ASKGATE_HOME").is_some();
        for (flag, given, file) in
            [("--policy", &places.policy, &mut files.policy), ("--db", &places.db, &mut files.db)]
        {
            if let Some(earlier) = kept(flag, given.is_some() || has_home, file) {
                *file = env.absolute(earlier);
            }
        }
        Ok(files)
    }

    /// The program to register, and its arguments.
    fn command(&self, files: &Files, env: &Environment) -> Result<(String, Vec<String>)> {
        let text = |path: &Path| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("{} is not UTF-8; move it", path.display()))
        };
        // Named in full, since a project's settings can set the hook's environment.
        let mut args = vec!["--policy".to_owned(), text(&files.policy)?, "--db".to_owned(), text(&files.db)?];
        args.extend([
            "--home".to_owned(),
            text(env.home())?,
            "--tmp".to_owned(),
            env.folders.tmp.written().to_owned(),
        ]);
        args.extend(self.ask.iter().flat_map(|way| ["--ask".to_owned(), way.to_string()]));
        args.extend(self.observe.then(|| "--observe".to_owned()));
        args.extend(["--registered-in".to_owned(), self.target.scope().to_string()]);
        let this = std::env::current_exe()?;
        let hook = Some(this.with_file_name("askgate-hook")).filter(|hook| hook.is_file());
        if hook.is_none() {
            text::warn("askgate-hook is not beside askgate, so the slower `askgate hook` is registered");
        }
        Ok((text(&hook.unwrap_or(this))?, args))
    }
}

impl Uninstall {
    pub fn run(&self) -> Result<Exit> {
        match self.target.other_agent()? {
            Some(agent) => self.for_agent(agent),
            None => self.for_claude_code(),
        }
    }
}

/// The user's file if there is one, and that or the starter, checked: a broken one would block every call.
fn read_policy(files: &Files) -> Result<(Option<Source>, Draft)> {
    let own = Source::read_if_present(&files.policy)?;
    let starter = || Source { name: "the standard policy".into(), text: STANDARD.into() };
    let draft = Draft::new(own.clone().unwrap_or_else(starter))?;
    Ok((own, draft))
}

fn say_policy_written(files: &Files) -> Result<()> {
    output::line(format!("Wrote the standard policy to {}.", files.policy.display()))
}
