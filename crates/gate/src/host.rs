//! All that the gate knows of a host.

use std::env;

use askgate_policy::{Call, HostFacts};
use askgate_sandbox::{Ticket, Walls};

use crate::{HostOptions, Restriction, process};

/// A program that sends calls to the gate.
#[derive(Debug, PartialEq, Eq)]
pub struct Host {
    /// As the audit has it.
    pub name: &'static str,
    /// What the host settles by itself is on record as settled by `host:ACTOR`.
    pub actor: &'static str,
    /// The host starts a hook for each call, and that process ends once it has answered.
    pub runs_a_hook: bool,
    /// The host says when a call has run. If it does not, a released call counts as run.
    pub reports_finish: bool,
    /// A person can let a held call run in the host's own dialog, and askgate hears of it only afterwards.
    pub has_dialog: bool,
    pub marks: Marks,
    /// A session that was started with one of these flags is resumed with it too.
    pub restrictions: &'static [Restriction],
}

/// The environment variables that a host sets for the processes which it starts.
#[derive(Debug, PartialEq, Eq)]
pub struct Marks {
    /// Set in every such process.
    pub agent: Option<&'static str>,
    /// These hold the id of the session.
    pub session: &'static [&'static str],
    /// This holds the pid of the host.
    pub pid: Option<&'static str>,
}

/// The work that only a host's own code can do for a call. Each step reads files, so the gate asks only if it must.
pub trait Adapter {
    /// Adds what the host's settings say.
    fn read_settings(&self, _facts: &mut HostFacts, _call: &Call) {}

    /// Adds what the host itself needs of a confined call's walls.
    fn add_walls(&self, _walls: &mut Walls) {}

    /// The lines that take the host's shell into the sandbox.
    fn entry(&self, ticket: &Ticket) -> String {
        ticket.line()
    }

    /// The line that puts the call's stubs first on `PATH`.
    fn stubs_line(&self) -> String {
        Ticket::stubs_line()
    }

    /// What a person who is asked should know of how the host runs the call.
    fn note(&self) -> Option<&'static str> {
        None
    }

    /// What the session is about, for the person who is asked.
    fn title(&self) -> Option<String> {
        None
    }
}

/// For a host whose settings askgate does not read.
pub struct NoSettings;

impl Adapter for NoSettings {}

impl Host {
    /// A client that runs a hook before and after each call.
    pub const fn client(name: &'static str, marks: Marks) -> Self {
        Self {
            name,
            actor: name,
            runs_a_hook: true,
            reports_finish: true,
            has_dialog: false,
            marks,
            restrictions: &[],
        }
    }

    /// An app that comes to askgate only for the calls that it cannot decide.
    pub const fn app(name: &'static str) -> Self {
        let marks = Marks { agent: None, session: &[], pid: None };
        Self { runs_a_hook: false, reports_finish: false, ..Self::client(name, marks) }
    }

    /// The restrictions on the command line of the client that has started this hook.
    pub(crate) fn restrictions_on(&self, options: &HostOptions) -> Vec<String> {
        if self.restrictions.is_empty() {
            return Vec::new();
        }
        let from_system = || process::client_arguments(options.client_pid);
        Restriction::among(self.restrictions, &options.client_arguments.clone().unwrap_or_else(from_system))
    }

    pub(crate) fn recorded_actor(&self) -> String {
        format!("host:{}", self.actor)
    }
}

impl Marks {
    /// Whether the host has started this process, itself or through others.
    pub fn are_set(&self) -> bool {
        self.agent.is_some_and(|mark| env::var_os(mark).is_some())
    }

    /// The pid of the host that has started this process.
    pub fn host_pid(&self) -> Option<i32> {
        env::var(self.pid?).ok()?.parse().ok().filter(|pid| *pid > 0)
    }

    pub(crate) fn name_session(&self, session: &str) -> bool {
        self.session.iter().any(|mark| env::var(mark).is_ok_and(|own| own == session))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &'static str> {
        self.agent.into_iter().chain(self.session.iter().copied()).chain(self.pid)
    }
}
