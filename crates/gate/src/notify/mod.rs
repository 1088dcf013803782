//! Tells the desktop and the policy's `notify` program of a request, and keeps their exit status.

pub mod desktop;

use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, ensure};
use askgate_common::{files, text};
use askgate_policy::{Layers, Notifier};
use nix::unistd::{AccessFlags, access};

use crate::store::{Approvals, Request, RequestRecord, Status};
use crate::{Connection, Files, Time, gist, mask, process};

/// The hook may end before the program does, so a shell waits for it and prints its status. It expands no argument.
const SUPERVISOR: &str = r#"(exec "$@") >/dev/null; echo $?"#;
/// How often the end of a request is looked for.
const POLL: Duration = Duration::from_millis(200);

/// Starts each notifier and leaves it running. A failure is reported and changes nothing else.
pub(crate) fn announce(layers: &Layers, request: &Request, files: &Files) {
    if layers.notifies_desktop()
        && let Err(why) = desktop::show(request, files)
    {
        text::warn(format!("cannot show a desktop notification: {why}"));
    }
    for (layer, Notifier { command, hears_end }) in layers.notifiers().enumerate() {
        let Some(program) = command.first() else { continue };
        let watch = Watch {
            request: request.record.id.clone(),
            layer,
            home: files.home(),
            command: command.to_vec(),
        };
        let started = watch.tell("requested", request, files);
        if let Err(why) = started.and_then(|()| if hears_end { watch.start(files) } else { Ok(()) }) {
            text::warn(format!("cannot run the notify program {program}: {why}"));
        }
    }
}

// One notifier's interest in one request. clap would print a doc comment.
#[derive(Debug, clap::Args)]
pub struct Watch {
    request: String,
    layer: usize,
    home: PathBuf,
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl Watch {
    /// Waits for the request to end, and tells the notifier how.
    pub fn run(&self, files: &Files) -> Result<()> {
        let approvals = Approvals::open(files)?;
        loop {
            let request = approvals.find(&self.request, Time::now())?;
            if request.record.status != Status::Pending {
                return self.tell("ended", &request, files);
            }
            thread::sleep(POLL);
        }
    }

    /// Has another process do that. Any process may end a request, and when one expires there may be none.
    fn start(&self, Files { db, hosts, .. }: &Files) -> Result<()> {
        let mut askgate = Command::new(env::current_exe()?.with_file_name("askgate"));
        askgate
            .arg("--db")
            .arg(db)
            .args(["notify-end", &self.request, &self.layer.to_string()])
            .arg(&self.home);
        askgate.arg("--").args(&self.command).stdin(Stdio::null()).current_dir(&self.home);
        Ok(process::detach(&mut askgate, Stdio::null(), hosts)?)
    }

    fn tell(&self, event: &str, request: &Request, Files { db, hosts, .. }: &Files) -> Result<()> {
        let Some((program, args)) = self.command.split_first() else { return Ok(()) };
        let record = RequestRecord {
            input: mask::input(&request.record.tool_name, &request.record.input),
            ..request.record.clone()
        };
        // A file and not a pipe, so that a program that never reads cannot hold up the call.
        let mut stdin = tempfile::tempfile()?;
        writeln!(stdin, "{}", serde_json::to_string(&record)?)?;
        stdin.rewind()?;
        let page = Connection::read(db).ok().flatten().map(|server| server.public_url.page_of(&record.id));
        // Beside the record and not in it, since its schema admits no other field.
        let variables = [
            ("ASKGATE_EVENT", event.to_owned()),
            ("ASKGATE_URL", page.unwrap_or_default()),
            ("ASKGATE_PROJECT", request.project.display().to_string()),
            ("ASKGATE_BRANCH", request.context.branch.clone().unwrap_or_default()),
            ("ASKGATE_SUMMARY", format!("{} {}", record.tool_name, gist(&record.tool_name, &record.input))),
            (
                "ASKGATE_ACTOR",
                request.decision.as_ref().map(|decision| decision.actor.clone()).unwrap_or_default(),
            ),
        ];

        let mut command = supervised(&expanded(program, &self.home), &self.home);
        command.args(args).envs(variables.map(|(name, value)| (name, text::visible(&value).into_owned())));
        process::detach(
            command.stdin(stdin),
            new_report(&report_file(db, self.layer), &self.command),
            hosts,
        )?;
        // Only now, so that this failure is on record too.
        ensure!(is_runnable(program, &self.home), "it is missing or not executable");
        Ok(())
    }
}

/// A command that runs `program` and then prints its exit status.
fn supervised(program: &Path, home: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    // The hook starts in the project, where the agent could plant whatever a relative name finds.
    command.args(["-c", SUPERVISOR, "askgate-notify"]).arg(program).current_dir(home);
    command
}

/// The exit status of `command`, if it failed for the latest request.
pub fn last_failure(db: &Path, command: &[String]) -> Option<u8> {
    let mut reports = (0..).map_while(|layer| {
        let report = files::read_if_present(&report_file(db, layer)).ok()?;
        // The user's policy comes first, and may have no notifier.
        report.or_else(|| (layer == 0).then(String::new))
    });
    reports.find_map(|report| status_in(&report, command)).filter(|status| *status != 0)
}

/// `None` if the report is of another command, or that command still runs.
fn status_in(report: &str, command: &[String]) -> Option<u8> {
    report.strip_prefix(&serde_json::to_string(command).ok()?)?.trim().parse().ok()
}

/// Whether the program can be started, as a notifier is: from the home folder.
pub fn is_runnable(program: &str, home: &Path) -> bool {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    if program.contains('/') {
        is_program(&home.join(expanded(program, home)))
    } else {
        env::split_paths(&path).any(|folder| is_program(&home.join(folder).join(program)))
    }
}

fn is_program(file: &Path) -> bool {
    file.is_file() && access(file, AccessFlags::X_OK).is_ok()
}

fn expanded(program: &str, home: &Path) -> PathBuf {
    program.strip_prefix("~/").map_or(program.into(), |rest| home.join(rest))
}

fn report_file(db: &Path, layer: usize) -> PathBuf {
    files::beside(db, &format!("-notify{layer}"))
}

/// A line with the command, for the status to follow. It is a new file, so an earlier run cannot write to it.
fn new_report(path: &Path, command: &[String]) -> Stdio {
    let create = || -> Result<File> {
        let mut report = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        writeln!(report, "{}", serde_json::to_string(command)?)?;
        Ok(report.persist(path)?)
    };
    create().map_or_else(|_| Stdio::null(), Stdio::from)
}
