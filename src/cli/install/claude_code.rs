//! `install` and `uninstall` for Claude Code.

use std::fs;

use anyhow::{Context, Result, ensure};
use askgate_analysis::Environment;
use askgate_authoring::{Draft, counted, read_denies};
use askgate_common::{files, text};
use askgate_gate::{Files, process};
use askgate_hosts::claude_code::sandbox;
use askgate_hosts::claude_code::setup::{
    Client, HookCommand, Scope, Settings, files_of_session, hooks_disabled_by,
};
use askgate_hosts::{FileFlags, environment};

use super::{Install, REMOVED, Target, Uninstall, agents, read_policy, say_policy_written};
use crate::cli::{Exit, output};
use crate::sandbox::Plan;

impl Target {
    pub(super) fn scope(&self) -> Scope {
        let chosen =
            [(self.project, Scope::Project), (self.local, Scope::Local), (self.managed, Scope::Managed)];
        chosen.into_iter().find(|(given, _)| *given).map_or(Scope::User, |(_, scope)| scope)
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

impl Install {
    pub(super) fn for_claude_code(mut self, places: &FileFlags) -> Result<Exit> {
        let (env, scope) = (environment(None)?, self.target.scope());
        let mut settings = Settings::read(&scope.file(&env))?;
        let files = &self.keep_choices(&settings.registrations(), places, &env)?;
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
        let (policy, mut draft) = read_policy(files)?;
        let gains_sandbox = self.sandbox && draft.document.sandbox.is_none();
        if gains_sandbox {
            draft = draft.changed(&files.policy, |document| {
                document.sandbox = Some(Default::default());
                Ok(())
            })?;
        }

        let (program, args) = self.command(files, &env)?;
        let command = HookCommand { program, args, client: Client::detect() };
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
        let saved = self.target.save(&settings, self.done(), || settings.save());
        match (&saved, &policy) {
            _ if !writes_policy => {}
            (Ok(()), None) => say_policy_written(files)?,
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
        if !self.target.dry_run {
            agents::mention_others(&env)?;
        }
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
}

impl Uninstall {
    pub(super) fn for_claude_code(&self) -> Result<Exit> {
        let env = environment(None)?;
        let mut settings = Settings::read(&self.target.scope().file(&env))?;
        settings.unregister();
        sandbox::remove(&mut settings)?;
        settings.set_denies(&[])?;
        self.target.save(&settings, REMOVED, || settings.save())?;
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
