//! `install` and `uninstall`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use askgate_analysis::Environment;
use askgate_authoring::{Draft, counted, read_denies};
use askgate_common::{files, text};
use askgate_gate::{Files, process};
use askgate_hosts::claude_code::setup::{
    Client, HookCommand, Scope, Settings, files_of_session, hooks_disabled_by,
};
use askgate_hosts::claude_code::{AskMode, sandbox};
use askgate_hosts::{FileFlags, environment};
use askgate_policy::{STANDARD, Source};
use clap::Args;

use super::{Exit, output};
use crate::sandbox::Plan;

#[derive(Args)]
struct Target {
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

impl Target {
    fn scope(&self) -> Scope {
        let chosen =
            [(self.project, Scope::Project), (self.local, Scope::Local), (self.managed, Scope::Managed)];
        chosen.into_iter().find(|(given, _)| *given).map_or(Scope::User, |(_, scope)| scope)
    }

    fn save(&self, settings: &Settings, done: &str) -> Result<()> {
        let path = settings.path.display();
        if self.dry_run {
            text::warn(format!("nothing was written; {path} would hold this:"));
            return output::document(&settings.text()?);
        }
        if !settings.is_changed() {
            return output::line(format!("Nothing to change in {path}."));
        }
        let backup = settings
            .save()?
            .map_or_else(String::new, |backup| format!(" The old file is {}.", backup.display()));
        output::line(format!("{done} {path}.{backup}"))
    }

    /// The other scopes that have the hook, with their files.
    fn elsewhere(&self, env: &Environment) -> Vec<(Scope, Settings)> {
        // In the home folder, the project's settings are the user's.
        let real = |scope: Scope| env.resolve(&scope.file(env)).real;
        let others = Scope::ALL.into_iter().filter(|other| real(*other) != real(self.scope()));
        let read = others.filter_map(|scope| Some((scope, Settings::read(&scope.file(env)).ok()?)));
        read.filter(|(_, settings)| !settings.registrations().is_empty()).collect()
    }
}

/// Says where a hook in this scope will not run.
fn warn_of_gaps(scope: Scope, env: &Environment) {
    if scope == Scope::Project {
        text::warn(format!(
            "Claude Code reads these settings only in sessions that start in {} itself; --local covers its subfolders too",
            env.project().display()
        ));
    }
    let files = files_of_session(env.project(), env).into_iter();
    let all: Vec<_> = files.filter_map(|(scope, file)| Some((scope, Settings::read(&file).ok()?))).collect();
    if let Some((_, file)) =
        hooks_disabled_by(&all).filter(|(by, _)| *by == Scope::Managed || scope != Scope::Managed)
    {
        text::warn(format!("no hook runs until you remove \"disableAllHooks\" from {}", file.path.display()));
    }
}

fn uninstall_command(scope: Scope) -> String {
    if scope == Scope::User { "askgate uninstall".to_owned() } else { format!("askgate uninstall --{scope}") }
}

#[derive(Args)]
pub(super) struct Install {
    #[command(flatten)]
    target: Target,
    /// How an ask reaches a person [default: dialog if the client is attended, else wait]
    #[arg(long, value_name = "WAY", ignore_case = true)]
    ask: Option<AskMode>,
    /// Judge and audit every call but enforce nothing, to try a policy at no risk
    #[arg(long)]
    observe: bool,
    /// Confine shell commands in the client's sandbox, and let those that no rule decides run there unasked
    #[arg(long, conflicts_with_all = ["observe", "project", "local"])]
    sandbox: bool,
}

impl Install {
    pub fn run(mut self, places: &FileFlags) -> Result<Exit> {
        let (env, scope) = (environment(None)?, self.target.scope());
        let mut settings = Settings::read(&scope.file(&env))?;
        let files = &self.keep_choices(&settings, places, &env)?;
        let locked_away = [&files.policy, &files.db].into_iter().find(|file| process::is_roots_by_sudo(file));
        if let (Scope::Managed, Some(file)) = (scope, locked_away) {
            anyhow::bail!(
                "your sessions could not open {}, and every call would be blocked; under sudo, name your own files with --policy and --db",
                file.display()
            );
        }
        if let Some((other, there)) = self.target.elsewhere(&env).first() {
            let (path, cure) = (there.path.display(), uninstall_command(*other));
            anyhow::bail!(
                "askgate is already registered in {path}, and would judge each call twice; to move it, first run `{cure}`"
            );
        }
        // A broken policy would block every call from now on.
        let policy = Source::read_if_present(&files.policy)?;
        let starter = || Source { name: "the standard policy".into(), text: STANDARD.into() };
        let mut draft = Draft::new(policy.clone().unwrap_or_else(starter))?;
        let gains_sandbox = self.sandbox && draft.document.sandbox.is_none();
        if gains_sandbox {
            draft = draft.changed(&files.policy, |document| {
                document.sandbox = Some(Default::default());
                Ok(())
            })?;
        }

        let command = self.command(files, scope, &env)?;
        settings.register(&command)?;
        let earlier = sandbox::remove(&mut settings)?;
        // The client would enforce them, and an observer enforces nothing.
        let rules = if self.observe { &[][..] } else { &draft.whole.rules };
        let (mut denies, left_out) = read_denies(rules, &env);
        // The sandbox would try to hide each process's file, and fail to start whenever one has just ended.
        denies.retain(|entry| draft.document.sandbox.is_none() || !entry.starts_with("Read(//proc/"));
        let added = settings.set_denies(&denies)?;
        let plan = self.plan_sandbox(&draft, files, &earlier, command.client, &env)?;
        plan.iter().try_for_each(|plan| sandbox::write(&mut settings, &plan.setup))?;

        let writes_policy = (policy.is_none() || gains_sandbox) && !self.target.dry_run;
        if writes_policy {
            files::replace(&files.policy, &draft.source.text)?;
        }
        let saved = self.target.save(
            &settings,
            if self.observe {
                "Registered the hook, to observe and not enforce, in"
            } else {
                "Registered the hook in"
            },
        );
        match (&saved, &policy) {
            _ if !writes_policy => {}
            (Ok(()), None) => {
                output::line(format!("Wrote the standard policy to {}.", files.policy.display()))?
            }
            (Ok(()), Some(_)) => output::line(format!("Added \"sandbox\" to {}.", files.policy.display()))?,
            (Err(_), None) => fs::remove_file(&files.policy)?,
            (Err(_), Some(old)) => files::replace(&files.policy, &old.text)?,
        }
        saved?;
        if added > 0 && !self.target.dry_run {
            output::line(format!(
                "It holds {} from your policy, since no hook sees an @file in a prompt. Install again when they change.",
                counted(added, "Read deny rule")
            ))?;
        }
        left_out.iter().for_each(text::warn);
        if settings.own_permissions() > 0 && draft.document.rules.is_empty() && !self.target.dry_run {
            let count = counted(settings.own_permissions(), "permission rule");
            output::line(format!(
                "You have {count} in Claude Code; `askgate policy import --write` adds them to your policy."
            ))?;
        }
        if command.client.fails_open() {
            text::warn(format!(
                "{} runs a call if askgate is missing or killed; update it, then install again",
                command.client
            ));
        }
        if let Some(Plan { setup, notes }) = plan {
            if !self.target.dry_run {
                setup.caches.iter().for_each(|cache| _ = fs::create_dir_all(cache));
                output::line(
                    "Shell commands run in the sandbox, once Claude Code is restarted. `askgate doctor` tries it.",
                )?;
            }
            notes.iter().for_each(text::warn);
        }
        warn_of_gaps(scope, &env);
        Ok(Exit::Success)
    }

    /// The policy says whether there is a sandbox, so every `install` brings the settings in line with it.
    fn plan_sandbox(
        &self,
        policy: &Draft,
        files: &Files,
        earlier: &sandbox::Record,
        client: Client,
        env: &Environment,
    ) -> Result<Option<Plan>> {
        if policy.document.sandbox.is_none() || self.observe {
            return Ok(None);
        }
        ensure!(
            matches!(self.target.scope(), Scope::User | Scope::Managed),
            "Claude Code takes parts of a sandbox only from user or managed settings; install there, or remove \"sandbox\" from {}",
            files.policy.display()
        );
        sandbox::check_requirements(client).context("nothing was installed")?;
        Plan::new(policy, files, earlier, env).map(Some)
    }

    /// Takes over what an earlier `install` was told and this one was not, so that an upgrade loosens nothing.
    fn keep_choices(&mut self, settings: &Settings, places: &FileFlags, env: &Environment) -> Result<Files> {
        let (mut files, hooks) = (places.locate()?, settings.registrations());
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

    fn command(&self, files: &Files, scope: Scope, env: &Environment) -> Result<HookCommand> {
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
        args.extend(["--registered-in".to_owned(), scope.to_string()]);
        let this = std::env::current_exe()?;
        let hook = Some(this.with_file_name("askgate-hook")).filter(|hook| hook.is_file());
        if hook.is_none() {
            text::warn("askgate-hook is not beside askgate, so the slower `askgate hook` is registered");
        }
        Ok(HookCommand { program: text(&hook.unwrap_or(this))?, args, client: Client::detect() })
    }
}

#[derive(Args)]
pub(super) struct Uninstall {
    #[command(flatten)]
    target: Target,
}

impl Uninstall {
    pub fn run(&self) -> Result<Exit> {
        let env = environment(None)?;
        let mut settings = Settings::read(&self.target.scope().file(&env))?;
        settings.unregister();
        sandbox::remove(&mut settings)?;
        settings.set_denies(&[])?;
        self.target.save(&settings, "Removed the hook from")?;
        for (scope, there) in self.target.elsewhere(&env) {
            text::warn(format!(
                "the hook is still in {}; `{}` removes it",
                there.path.display(),
                uninstall_command(scope)
            ));
        }
        Ok(Exit::Success)
    }
}
