//! `install` and `uninstall`.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use askgate_analysis::Environment;
use askgate_authoring::{Draft, read_denies};
use askgate_common::{files, text};
use askgate_gate::Files;
use askgate_hosts::clients::{AgentFlag, SETUPS};
use askgate_hosts::setup::{Change, Check, Installation, Notes, Registration, Setup};
use askgate_hosts::{AskMode, FileFlags, Profile, Scope, environment};
use askgate_policy::{Opening, OrFalse, STANDARD, STARTERS, SandboxSpec, Source};
use clap::Args;

use super::{Exit, output};
use crate::doctor;

#[derive(Args, Clone)]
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

#[derive(Args, Clone)]
pub(super) struct Install {
    #[command(flatten)]
    target: Target,
    /// How an ask reaches a person [default: dialog if the client has one and is attended, else wait]
    #[arg(long, value_name = "WAY", ignore_case = true)]
    ask: Option<AskMode>,
    /// Judge and audit every call but enforce nothing, to try a policy at no risk
    #[arg(long)]
    observe: bool,
    /// Confine shell commands, and let those that no rule decides run unasked [default for a new policy]
    #[arg(long)]
    sandbox: bool,
    /// Do not confine shell commands
    #[arg(long, conflicts_with = "sandbox")]
    no_sandbox: bool,
}

#[derive(Args)]
pub(super) struct Uninstall {
    #[command(flatten)]
    target: Target,
}

impl Target {
    fn scope(&self) -> Scope {
        let chosen =
            [(self.project, Scope::Project), (self.local, Scope::Local), (self.managed, Scope::Managed)];
        chosen.into_iter().find(|(given, _)| *given).map_or(Scope::User, |(_, scope)| scope)
    }

    /// Writes the settings, or in a dry run prints them. `done` starts the sentence that says so.
    fn save(&self, change: Change, done: &str) -> Result<()> {
        let Change { path, is_changed, preview, mut notes, write } = change;
        let path = path.display();
        if self.dry_run {
            text::warn(format!("nothing was written; {path} would hold this:"));
            output::document(&preview?)?;
        } else {
            let backup = write(&mut notes)?
                .map_or_else(String::new, |backup| format!(" The old file is {}.", backup.display()));
            output::line(match is_changed {
                true => format!("{done} {path}.{backup}"),
                false => format!("Nothing to change in {path}."),
            })?;
            notes.lines.iter().try_for_each(output::line)?;
        }
        notes.warnings.iter().for_each(text::warn);
        Ok(())
    }
}

impl Install {
    pub fn run(self, places: &FileFlags) -> Result<Exit> {
        let (chosen, env) = (self.target.agent.setup(), &environment(None)?);
        let is_plain = !self.target.agent.is_given() && !self.target.dry_run;
        let others: Vec<_> =
            SETUPS[1..].iter().filter(|client| is_plain && is_present(**client, env)).collect();
        let offers = self.target.scope() == Scope::User && io::stdin().is_terminal() && !others.is_empty();
        if !offers || is_present(chosen, env) {
            self.clone().install(chosen, places, env)?;
        }
        for client in others {
            let (title, is_gated) = (client.profile().title, client.is_registered(env));
            if offers {
                let question =
                    if is_gated { format!("Update {title}'s hook?") } else { format!("Gate {title}?") };
                if output::confirm(&question, true)? {
                    self.clone().install(*client, places, env)?;
                }
            } else if !is_gated {
                output::line(format!("You also have {title}; `{}` gates it too.", client.install_command()))?;
            }
        }
        Ok(Exit::Success)
    }

    fn install(mut self, client: &dyn Setup, places: &FileFlags, env: &Environment) -> Result<()> {
        let scope = self.target.scope();
        let files = &self.keep_choices(&client.installed(scope, env)?, places, env)?;
        let old_policy = Source::read_if_present(&files.policy)?;
        let (policy, of_sandbox) = self.policy(old_policy.clone(), files, env)?;
        let (program, args) = self.command(files, env)?;
        // The client would enforce these, and an observer enforces nothing.
        let (denies, unexported) = read_denies(if self.observe { &[] } else { &policy.whole.rules }, env);
        let is_confined =
            !self.observe && policy.document.sandbox.as_ref().and_then(OrFalse::object).is_some();
        let sandbox_program = is_confined.then(|| files.sandbox_program()).transpose()?;
        let wanted = Installation {
            program: &program,
            args: &args,
            scope,
            ask: self.ask,
            is_observer: self.observe,
            document: &policy.document,
            sandbox_program: sandbox_program.as_deref(),
            read_denies: &denies,
            unexported: &unexported.iter().map(ToString::to_string).collect::<Vec<_>>(),
            files,
            env,
        };
        let mut change = client.install(&wanted)?;
        let notes = &mut change.notes;
        notes.lines.extend(of_sandbox.lines);
        notes.warnings.extend(of_sandbox.warnings);

        // Before the hook, which blocks every call while its policy is missing.
        let writes_policy =
            !self.target.dry_run && old_policy.as_ref().is_none_or(|old| old.text != policy.source.text);
        if writes_policy {
            files::replace(&files.policy, &policy.source.text)?;
            let done =
                if old_policy.is_none() { "Wrote the standard policy to" } else { "Set \"sandbox\" in" };
            notes.lines.insert(0, format!("{done} {}.", files.policy.display()));
        }
        let done = if self.observe {
            "Registered the hook, to observe and not enforce, in"
        } else {
            "Registered the hook in"
        };
        let saved = self.target.save(change, done);
        // If only the printing failed, the hook is registered and needs its policy.
        if writes_policy && saved.as_ref().is_err_and(|why| !output::has_lost_reader(why)) {
            old_policy.map_or_else(
                || Ok(fs::remove_file(&files.policy)?),
                |old| files::replace(&files.policy, &old.text),
            )?;
        }
        saved
    }

    /// The user's policy or else the starter, checked: a broken one would block every call. The notes say what has
    /// become of the sandbox.
    fn policy(&self, own: Option<Source>, files: &Files, env: &Environment) -> Result<(Draft, Notes)> {
        let is_new = own.as_ref().is_none_or(|own| is_unused_starter(own, files, env));
        let mut draft = Draft::new(
            own.unwrap_or_else(|| Source { name: "the standard policy".into(), text: STANDARD.into() }),
        )?;
        let (old, mut notes) = (draft.document.sandbox.clone(), Notes::default());
        let with_unasked = |unasked| {
            let spec = old.as_ref().and_then(OrFalse::object).cloned().unwrap_or_default();
            Some(OrFalse::Object(SandboxSpec { unasked, ..spec }))
        };
        let confines = !self.observe;
        let mut new = match &old {
            _ if self.no_sandbox => Some(OrFalse::False),
            _ if self.sandbox || is_new => with_unasked(None),
            None if confines => with_unasked(Some(false)),
            kept => kept.clone(),
        };
        if let Some(spec) = new.as_ref().and_then(OrFalse::object).filter(|_| !self.target.dry_run) {
            let trial = files.try_sandbox()?;
            let Check { finding, cure, .. } = doctor::sandbox::of_trial(&trial);
            match cure.map(|cure| format!("in the sandbox, {finding}; {cure}")) {
                Some(fault) if trial.level.is_none() && self.sandbox => bail!("nothing was installed: {fault}"),
                Some(fault) => notes.warnings.push(fault),
                None if !confines => {}
                None if spec.runs_unasked() => notes.lines.push("Shell commands run in a sandbox, unasked unless a rule holds them.".into()),
                None => notes.lines.push(
                    "Shell commands run in a sandbox. With `askgate install --sandbox`, those that no rule decides run there unasked.".into(),
                ),
            }
            if trial.level.is_none() {
                new.clone_from(&old);
            }
        }
        if new == old {
            return Ok((draft, notes));
        }
        let lost =
            old.as_ref().and_then(OrFalse::object).filter(|_| self.no_sandbox).map(SandboxSpec::openings);
        if let Some(lost) = lost.filter(|lost| !lost.is_empty()) {
            notes.warnings.push(format!("the policy no longer lists {}", Opening::in_words(&lost)));
        }
        if self.target.dry_run {
            notes
                .warnings
                .push(format!("the policy's \"sandbox\" would be {}", serde_json::to_string(&new)?));
        }
        draft.document.sandbox = new;
        let draft = match is_new {
            true => Draft::new(Source { text: draft.formatted()?, ..draft.source })?,
            false => draft.changed(&files.policy, |_| Ok(()))?,
        };
        Ok((draft, notes))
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
        let hook = std::env::current_exe()?.with_file_name("askgate-hook");
        ensure!(
            hook.is_file(),
            "{} is missing; put askgate-hook beside askgate, as install.sh does",
            hook.display()
        );
        Ok((text(&hook)?, args))
    }
}

const AFTER_UNINSTALL: &str = "Restart open sessions, which use askgate until then. Your policy, the audit and \
                               the saved files stay; `askgate doctor` shows where.";

impl Uninstall {
    pub fn run(&self) -> Result<Exit> {
        let (client, scope, env) = (self.target.agent.setup(), self.target.scope(), &environment(None)?);
        let mut change = client.uninstall(scope, env)?;
        change.notes.lines.extend(change.is_changed.then(|| AFTER_UNINSTALL.to_owned()));
        self.target.save(change, "Removed the hook from")?;
        let others =
            SETUPS[1..].iter().filter(|other| !self.target.agent.is_given() && other.is_registered(env));
        for Profile { title, host, .. } in others.map(|other| other.profile()) {
            text::warn(format!(
                "{title} still has the hook; `askgate uninstall --agent {}` removes it",
                host.name
            ));
        }
        Ok(Exit::Success)
    }
}

fn is_present(client: &dyn Setup, env: &Environment) -> bool {
    let Profile { switches, program, .. } = client.profile();
    switches.folder.path(env).is_dir() || files::program(program).is_some()
}

/// Whether the policy is as `policy init` wrote it, and has yet to judge a call.
fn is_unused_starter(policy: &Source, files: &Files, env: &Environment) -> bool {
    STARTERS.iter().any(|(_, text)| *text == policy.text)
        && !files.db.exists()
        && !SETUPS.iter().any(|client| client.is_registered(env))
}
