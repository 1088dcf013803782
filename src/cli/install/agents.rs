//! `install` and `uninstall` for Codex, Gemini CLI and Copilot CLI.

use std::fs;

use anyhow::{Result, ensure};
use askgate_analysis::Environment;
use askgate_common::{files, text};
use askgate_hosts::agents::Agent;
use askgate_hosts::agents::setup::{Gap, Saved, Setup};
use askgate_hosts::hook::AskMode;
use askgate_hosts::{FileFlags, environment};

use super::{Install, REMOVED, Uninstall, read_policy, say_policy_written};
use crate::cli::{Exit, output};

impl Install {
    pub(super) fn for_agent(mut self, agent: Agent, places: &FileFlags) -> Result<Exit> {
        let title = agent.title();
        ensure!(!self.sandbox, "askgate drives only Claude Code's sandbox; leave --sandbox out for {title}");
        ensure!(
            self.ask != Some(AskMode::Dialog),
            "{title} has no dialog that askgate can open; choose --ask wait or --ask deny"
        );
        let env = environment(None)?;
        let mut setup = Setup::read(agent, &env)?;
        let files = &self.keep_choices(&setup.settings.registrations(), places, &env)?;
        let (policy, draft) = read_policy(files)?;
        let (program, args) = self.command(files, &env)?;
        setup.register(&program, &args)?;
        if self.target.dry_run {
            return self.target.save(&setup.settings, "", || Ok(None)).map(|()| Exit::Success);
        }

        // Before the hook, which blocks every call while its policy is missing.
        if policy.is_none() {
            files::replace(&files.policy, &draft.source.text)?;
        }
        // Also if the hooks are as they were, since Codex's trust may not be.
        let Saved { backup, trust } =
            setup.save().inspect_err(|_| _ = policy.is_none().then(|| fs::remove_file(&files.policy)))?;
        self.target.save(&setup.settings, self.done(), || Ok(backup))?;
        if let Some(file) = trust {
            output::line(format!("Told {title} to trust it, in {}.", file.display()))?;
        }
        if policy.is_none() {
            say_policy_written(files)?;
        }
        output::line(format!(
            "An ask waits until you answer it in `askgate inbox` or on the web. {}",
            agent.advice()
        ))?;
        if files::program(agent.as_str()).is_none() {
            text::warn(format!(
                "there is no {agent} on PATH; once there is, run `askgate doctor --agent {agent}`"
            ));
        }
        setup
            .gaps(&env)
            .iter()
            .for_each(|Gap { finding, cure, .. }| text::warn(format!("{finding}; {cure}")));
        Ok(Exit::Success)
    }
}

impl Uninstall {
    pub(super) fn for_agent(&self, agent: Agent) -> Result<Exit> {
        let mut setup = Setup::read(agent, &environment(None)?)?;
        setup.settings.unregister();
        self.target.save(&setup.settings, REMOVED, || Ok(setup.save()?.backup)).map(|()| Exit::Success)
    }
}

/// Names the clients on this machine that askgate does not gate yet.
pub(super) fn mention_others(env: &Environment) -> Result<()> {
    let is_found = |agent: &Agent| agent.has_folder(env) || files::program(agent.as_str()).is_some();
    let is_gated = |agent: &Agent| Setup::read(*agent, env).is_ok_and(|setup| setup.gate().is_some());
    Agent::EVERY.into_iter().filter(|agent| is_found(agent) && !is_gated(agent)).try_for_each(|agent| {
        output::line(format!(
            "You also have {}; `askgate install --agent {agent}` gates it too.",
            agent.title()
        ))
    })
}
