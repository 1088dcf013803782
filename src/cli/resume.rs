//! `resume`: continues a session whose calls were parked.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use askgate_common::files;
use askgate_common::text::{shortened, visible};
use askgate_gate::{Approvals, Choice, Files, Request, Time};
use askgate_hosts::clients;
use askgate_review::view;
use clap::Args;
use serde_json::json;

use super::Exit;
use super::output::{self, cell};

/// Time for a new relay to fetch the answers that were given while none ran.
const RELAY_START: Duration = Duration::from_secs(2);

#[derive(Args)]
pub(super) struct Resume {
    /// A session's id, or a unique start of one [default: list the sessions]
    session: Option<String>,
    /// Show the command that continues the session, and do not run it
    #[arg(long)]
    print: bool,
    /// List one session per line
    #[arg(long, conflicts_with_all = ["session", "print"])]
    json: bool,
}

/// A session that has parked requests, or late answers that it has not had yet.
struct Session {
    latest: Request,
    /// Oldest first, and with the latest.
    requests: Vec<Request>,
}

impl Resume {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        ensure!(!files.is_run_by_an_agent(), "a session cannot resume another; do it from another terminal");
        let approvals = Approvals::open_or_empty(files)?;
        if approvals.revive_relay(files)? {
            thread::sleep(RELAY_START);
        }
        let sessions = Session::all(approvals.left_over(Time::now())?);
        let named = self.session.as_ref().and_then(|name| find(&sessions, name).ok());
        if named.is_some_and(|session| session.requests.iter().all(|request| request.choice().is_none())) {
            askgate_common::text::warn(
                "none of its parked calls has an answer yet; `askgate inbox` shows them",
            );
        }
        match &self.session {
            Some(name) if self.print => output::line(find(&sessions, name)?.shell_line()?)?,
            Some(name) => find(&sessions, name)?.resume(&approvals)?,
            None if self.json => sessions.iter().try_for_each(|session| output::json(&session.record()))?,
            None if sessions.is_empty() => output::line("No session has a parked call.")?,
            None if self.print => {
                sessions.iter().filter_map(|one| one.shell_line().ok()).try_for_each(output::line)?
            }
            None => list(&sessions)?,
        }
        Ok(Exit::Success)
    }
}

fn find<'s>(sessions: &'s [Session], name: &str) -> Result<&'s Session> {
    let fitting: Vec<&Session> =
        sessions.iter().filter(|session| session.session_id().starts_with(name)).collect();
    match (fitting.iter().find(|session| session.session_id() == name), &fitting[..]) {
        (Some(one), _) | (None, [one]) if !name.is_empty() => Ok(one),
        (_, [_, _, ..]) => bail!("{name:?} fits several sessions; give more of the id"),
        _ => bail!("no session with the id {name:?} has a parked call; `askgate resume` lists those that do"),
    }
}

fn list(sessions: &[Session]) -> Result<()> {
    let row = |session: &Session| {
        let counts = [Some(Choice::Allow), Some(Choice::Deny), None]
            .map(|choice| session.with(choice).count().to_string());
        let place = view::session(&session.latest).into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let names = [view::session_name(session.session_id()).to_owned(), session.latest.host.clone()];
        names.into_iter().chain(counts).chain([shortened(&place, 60).into()]).map(cell).collect()
    };
    output::table(&["SESSION", "CLIENT", "APPROVED", "DENIED", "PARKED", "WHERE"], sessions.iter().map(row))?;
    output::line("")?;
    if sessions.iter().any(|session| session.with(None).next().is_some()) {
        output::line("Answer the parked calls in `askgate inbox`.")?;
    }
    output::line("Continue a session with `askgate resume SESSION`.")
}

impl Session {
    fn all(requests: Vec<Request>) -> Vec<Self> {
        let mut sessions: Vec<Self> = Vec::new();
        for request in requests {
            match sessions.iter_mut().find(|session| session.session_id() == request.record.session_id) {
                Some(session) => {
                    session.latest = request.clone();
                    session.requests.push(request);
                }
                None => sessions.push(Self { latest: request.clone(), requests: vec![request] }),
            }
        }
        sessions
    }

    fn session_id(&self) -> &str {
        &self.latest.record.session_id
    }

    fn with(&self, choice: Option<Choice>) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(move |request| request.choice() == choice)
    }

    fn ids(&self, choice: Option<Choice>) -> Vec<&str> {
        self.with(choice).map(|request| request.record.id.as_str()).collect()
    }

    fn folder(&self) -> &Path {
        let Request { project, cwd, .. } = &self.latest;
        if project.as_os_str().is_empty() { cwd } else { project }
    }

    fn record(&self) -> serde_json::Value {
        json!({
            "session_id": self.session_id(), "host": self.latest.host, "folder": self.folder().to_string_lossy(),
            "approved": self.ids(Some(Choice::Allow)), "denied": self.ids(Some(Choice::Deny)), "parked": self.ids(None),
        })
    }

    /// The client takes this for the user's own words, so it must hold nothing that a model or another person wrote.
    fn first_message(&self) -> String {
        let verdicts = [
            (
                Some(Choice::Allow),
                "Approved:",
                "Send each approved call again, once, exactly as before and from the same folder.",
            ),
            (Some(Choice::Deny), "Refused:", "Do not retry a refused call."),
            (None, "Not answered:", "Leave an unanswered call for now."),
        ];
        let verdicts = verdicts.into_iter().filter_map(|(choice, verdict, next)| {
            let ids = self.ids(choice);
            (!ids.is_empty()).then(|| format!("{verdict} {}. {next}", ids.join(", ")))
        });
        let advice =
            self.with(Some(Choice::Deny)).filter_map(|Request { record, decision, message, .. }| {
                let message = message
                    .as_ref()
                    .filter(|_| decision.iter().any(|given| given.actor.starts_with("user:")))?;
                Some(format!("My advice on {}: {}", record.id, visible(message)))
            });
        let opening = "I have looked at the calls that askgate parked. Go on with the task.".to_owned();
        [opening].into_iter().chain(verdicts).chain(advice).collect::<Vec<_>>().join(" ")
    }

    /// The client's program, and its arguments.
    fn command(&self) -> Result<(&'static str, Vec<String>)> {
        let (id, message) = (self.session_id(), self.first_message());
        let client = self.requests.iter().find_map(|request| clients::named(&request.host));
        let client = client.filter(|_| !id.starts_with('-')).with_context(|| {
            format!(
                "askgate cannot start this session of {}; continue it there, and tell it: {message}",
                self.latest.host
            )
        })?;
        let restrictions = self.latest.context.restrictions.clone();
        Ok((client.profile().program, [restrictions, client.resume_arguments(id, &message)].concat()))
    }

    /// What to tell the person if the client cannot be given the message.
    fn request_to_paste(&self, arguments: &[String]) -> Option<String> {
        let message = self.first_message();
        (!arguments.contains(&message))
            .then(|| format!("Once the session has loaded, send it this message: {message}"))
    }

    fn shell_line(&self) -> Result<String> {
        let (program, arguments) = self.command()?;
        let request = self.request_to_paste(&arguments);
        let echo = request
            .map(|text| shlex::try_quote(&text).map(|text| format!("printf '%s\\n' {text} && ")))
            .transpose()?
            .unwrap_or_default();
        let (folder, arguments) = (self.folder().to_string_lossy(), arguments.iter().map(String::as_str));
        Ok(format!("cd {} && {echo}{program} {}", shlex::try_quote(&folder)?, shlex::try_join(arguments)?))
    }

    /// Turns this process into the session's client.
    fn resume(&self, approvals: &Approvals) -> Result<()> {
        let hand_over = || {
            approvals.come_back(Time::now())?;
            approvals.note_told(self.with(Some(Choice::Deny)))
        };
        // A second process would fork the conversation.
        if self.latest.is_session_running() == Some(true) {
            output::line("The session is still running. Send it this message:")?;
            output::line(self.first_message())?;
            return hand_over();
        }
        let ((name, arguments), folder) = (self.command()?, self.folder());
        ensure!(folder.is_dir(), "the session's folder, {}, is gone", folder.display());
        let program = files::program(name)
            .with_context(|| format!("{name} is not on the PATH; --print shows the command"))?;
        let mut client = Command::new(std::path::absolute(program)?);
        if let Some(request) = self.request_to_paste(&arguments) {
            output::line(request)?;
            // The client clears the screen.
            if io::stdin().is_terminal() {
                output::line("Copy it, and press Enter.")?;
                io::stdin().read_line(&mut String::new())?;
            }
        }
        hand_over()?;
        Err(client.args(arguments).current_dir(folder).env("PWD", folder).exec())
            .with_context(|| format!("cannot start {name}"))
    }
}
