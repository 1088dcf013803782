//! Gets a call into the sandbox: what the machine can build, the walls of a verdict, and the ticket.

mod registries;
pub mod stubs;
mod walls;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use askgate_analysis::{Action, Actions, Environment, FileUse, Word};
use askgate_common::files::beside;
use askgate_policy::{
    Call, Confinement, Effect, Input, Opening, Placement, SANDBOXED, SessionSandbox, Strength, below,
    local_ports,
};
use askgate_sandbox::{Found, Level, Sandbox, Ticket, Trial, Walls};
use askgate_undo::Tree;

use crate::judge::Judged;
use crate::{Adapter, Files, HostCall, ancestry, process};

/// The first argument of `askgate-hook` on a call's way into the sandbox.
pub const ENTER: &str = "sandbox";
/// The first argument of `askgate` as a session's keeper.
pub const KEEP: &str = "sandbox-keeper";
/// The field of a shell tool's input that holds the command.
const COMMAND: &str = "command";
/// The most lines that askgate puts before a command.
const MOST_LINES: usize = 4;

/// Serves the line that comes before a confined command.
pub fn enter(folder: &Path, arguments: &[OsString]) -> ExitCode {
    sandbox_in(folder).map_or(ExitCode::FAILURE, |sandbox| askgate_sandbox::run(&sandbox, arguments))
}

/// The sandbox whose state is in `folder`, run by the binaries beside this one.
fn sandbox_in(folder: &Path) -> Result<Sandbox> {
    let own = std::env::current_exe().context("cannot find askgate's binaries")?;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    Ok(Sandbox {
        folder: folder.to_owned(),
        program: vec![text(&own.with_file_name("askgate-hook")), ENTER.into(), text(folder)],
        keeper: vec![text(&own.with_file_name("askgate")), KEEP.into()],
    })
}

impl Files {
    pub(crate) fn sandbox(&self) -> Result<Sandbox> {
        sandbox_in(&beside(&self.db, "-sandbox"))
    }

    /// The words that start the program in the lines before a confined command.
    pub fn sandbox_program(&self) -> Result<Vec<String>> {
        Ok(self.sandbox()?.program)
    }

    /// Finds out which walls this machine gives, and stores that for the hook.
    pub fn try_sandbox(&self) -> Result<Trial> {
        // The user's hook could not write in a folder that root has made.
        if process::is_by_sudo() {
            return Ok(sandbox_in(tempfile::tempdir()?.path())?.trial());
        }
        Ok(self.sandbox()?.trial())
    }

    /// Whether a new session's shell calls can be confined. Nothing is tried or stored, and a machine that has had no
    /// trial is taken to give all the walls.
    pub fn confinement(&self, env: &Environment) -> Result<Confinement> {
        self.confinement_in(None, env, &Actions::default())
    }

    /// Whether a call with these actions can be confined in its session.
    pub(crate) fn confinement_in(
        &self,
        session: Option<&str>,
        env: &Environment,
        actions: &Actions,
    ) -> Result<Confinement> {
        let unavailable = |why: &str| Ok(Confinement::Unavailable(why.into()));
        if below(&env.folders.project.real, &env.folders.home.real).is_some() {
            return unavailable(
                "confined code could write the whole home folder; start the session in a project",
            );
        }
        let sandbox = self.sandbox()?;
        let Some(trial) = sandbox.last_trial().or_else(|| session.map(|_| sandbox.trial())) else {
            return Ok(Confinement::Available(SessionSandbox::default()));
        };
        let strength = match trial.level {
            None => return unavailable("none can be built on this machine, and `askgate doctor` says why"),
            Some(Level::Namespaces) => Strength::Isolated,
            Some(Level::Seatbelt) => Strength::Shared,
            Some(Level::Landlock) => Strength::Partial,
        };
        let session = session.map(|id| sandbox.session(id));
        if let Some(why) = session.as_ref().and_then(|session| session.failure()) {
            return unavailable(&why);
        }
        let Some(session) = session else {
            return Ok(Confinement::Available(SessionSandbox { strength, ..SessionSandbox::default() }));
        };
        // Listing the machine's sockets takes milliseconds, and few calls name a port.
        let ports = local_ports(actions);
        Ok(Confinement::Available(SessionSandbox {
            strength,
            openings: openings(session.openings()).collect(),
            is_search_complete: true,
            closed_ports: if ports.is_empty() { ports } else { &ports & &session.closed_ports() },
            has_used_placeholders: session.has_used_placeholders(),
        }))
    }
}

fn openings(open: askgate_sandbox::Openings) -> impl Iterator<Item = Opening> {
    (open.folders.into_iter().map(|folder| Opening::Write(folder.to_string_lossy().into())))
        .chain(open.hosts.into_iter().map(Opening::Host))
        .chain(open.ports.into_iter().map(Opening::Port))
}

/// All that a confined call needs for its ticket.
pub(crate) struct Entry {
    level: Level,
    walls: Walls,
    found: Found,
    /// If not, `found` has only the secret files at the top of the project.
    pub is_search_complete: bool,
}

impl Entry {
    /// `None` for a call that does not run inside. `tree` is undo's look at the disk, which spares a second one.
    pub fn prepare(
        presented @ HostCall { call, options, .. }: &HostCall,
        Judged { verdict, facts, records, .. }: &Judged,
        adapter: &dyn Adapter,
        files: &Files,
        tree: Option<&Tree>,
    ) -> Result<Option<Self>> {
        let Some(Placement::Inside { walls, openings, stubs, held, .. }) =
            verdict.placement().filter(|_| !options.is_observed)
        else {
            return Ok(None);
        };
        let level = match walls.strength {
            Strength::Isolated => Level::Namespaces,
            Strength::Shared => Level::Seatbelt,
            Strength::Partial => Level::Landlock,
        };
        let mut walls = walls::of(walls, verdict.actions(), &call.env, records.server.as_ref(), files)?;
        walls::make_last(&mut walls, openings, &call.env);
        adapter.add_walls(&mut walls);
        if let Some(nesting) = &mut walls.nesting {
            // There is no proxy there, so a verdict that may rest on the walls gets no network at all.
            let rests_on_walls = verdict.effect() == Effect::Ask
                || verdict.decision().reason_code.as_deref() == Some(SANDBOXED);
            nesting.keeps_network = !rests_on_walls && !walls.secrets;
        }
        if let Confinement::Available(sandbox) = &facts.confinement
            && level != Level::Landlock
        {
            stubs::add(&mut walls, presented, verdict.actions(), (stubs, held), sandbox.clone(), files)?;
        }
        let found = match tree.filter(|tree| tree.has_all_of(&walls.project)) {
            // No verdict rests on these walls, and they can close no file in the project.
            _ if level == Level::Landlock => Ok(Found::at_top(&walls)),
            Some(tree) => Ok(Found::among(&walls, tree.files(), tree.folders())),
            None => Found::search(&walls),
        };
        let (is_search_complete, found) = (found.is_ok(), found.unwrap_or_else(|_| Found::at_top(&walls)));
        Ok(Some(Self { level, walls, found, is_search_complete }))
    }

    pub fn has_stubs(&self) -> bool {
        self.walls.stubs.is_some()
    }

    pub fn issue(&self, HostCall { id, options, .. }: &HostCall, files: &Files) -> Result<Ticket> {
        let client = ancestry::session_process(options.client_pid);
        files.sandbox()?.session(&id.session).issue(
            client.cast_unsigned(),
            self.level,
            &self.walls,
            &self.found,
        )
    }
}

/// The call's input with `lines` before its command. `None` if it has no command, and so runs nothing.
pub(crate) fn with_lines(call: &Call, lines: &str) -> Option<Input> {
    let (command, mut input) = (call.input.get(COMMAND)?.as_str()?, call.input.clone());
    input.insert(COMMAND.into(), format!("{lines}\n{command}").into());
    Some(input)
}

/// The inputs that `sent` could have been made from, by putting askgate's lines before its command.
pub(crate) fn without_lines(sent: &Input) -> impl Iterator<Item = Input> {
    let command = sent.get(COMMAND).and_then(|command| command.as_str()).unwrap_or_default();
    command.match_indices('\n').take(MOST_LINES).map(move |(end, _)| {
        let mut input = sent.clone();
        input.insert(COMMAND.into(), command[end + 1..].into());
        input
    })
}

/// Keeps the keeper from setting aside the files that a call outside the walls has made, such as an approved `.mcp.json`.
pub(crate) fn accept_files_of(HostCall { id, call, .. }: &HostCall, files: &Files) -> Result<()> {
    let session = files.sandbox()?.session(&id.session);
    if call.only_reads() || !session.has_had_walls() {
        return Ok(());
    }
    for step in &call.actions(&[]).steps {
        match &step.action {
            Action::File(FileUse { path: Some(path), access, guessed: false, .. }) if access.is_write() => {
                session.accept(path.real.as_ref())?
            }
            Action::Run(run)
                if run.name() == "git"
                    && matches!(run.operands().next().map(Word::start), Some("init" | "clone")) =>
            {
                let git = Path::new(&call.env.folders.project.real).join(".git");
                ["config", "hooks"].iter().try_for_each(|name| session.accept(&git.join(name)))?
            }
            _ => {}
        }
    }
    Ok(())
}
