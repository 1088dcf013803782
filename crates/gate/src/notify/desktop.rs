//! The desktop notification that a new request raises.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::Result;
use askgate_common::files::{beside, read_if_present};
use askgate_common::text::visible;

use super::{is_program, new_report, status_in, supervised};
use crate::{Files, Request, Status, gist, mask, process};

const IS_MACOS: bool = cfg!(target_os = "macos");
/// The system's own program for notifications.
pub const PROGRAM: &str = if IS_MACOS { "osascript" } else { "notify-send" };
/// Names the file beside the database that has the program's last exit status.
const REPORT: &str = "-desktop";

/// Does nothing on a machine that lacks the program. `doctor` says so.
pub(super) fn show(request: &Request, files: &Files) -> Result<()> {
    let Some(program) = program(&request.project) else { return Ok(()) };
    let (record, project) = (&request.record, request.project.file_name().unwrap_or_default());
    let state = if record.status == Status::Expired { "parked" } else { "waiting" };
    let title = format!("askgate: a call is {state} in {}", project.display());
    let call = gist(&record.tool_name, &mask::input(&record.tool_name, &record.input));
    let body = format!("{} {}\nAnswer in `askgate inbox`.", visible(&record.tool_name), visible(&call));

    let mut command = supervised(&program, &files.home());
    command.args(arguments(&visible(&title), &body)).stdin(Stdio::null());
    Ok(process::detach(&mut command, new_report(&beside(&files.db, REPORT), &[]), &files.hosts)?)
}

/// A model wrote the body, so it is only ever an argument, and never part of a script or of markup.
fn arguments(title: &str, body: &str) -> Vec<String> {
    if IS_MACOS {
        let script =
            "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        return ["-e", script, title, body].map(Into::into).into();
    }
    let body = body.replace('\\', r"\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    ["--app-name=askgate", "--", title, &body].map(Into::into).into()
}

/// Where [`PROGRAM`] is. It runs unconfined, so a folder of the project on the PATH, such as `.venv/bin`, is left out.
pub fn program(project: &Path) -> Option<PathBuf> {
    let is_outside = |path: &Path| {
        let real = path.parent().and_then(|folder| folder.canonicalize().ok());
        let is_inside = |path: &Path| !project.as_os_str().is_empty() && path.starts_with(project);
        path.is_absolute() && !is_inside(path) && real.is_some_and(|real| !is_inside(&real))
    };
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin".into());
    env::split_paths(&path)
        .map(|folder| folder.join(PROGRAM))
        .find(|file| is_program(file) && is_outside(file))
}

/// The exit status of [`PROGRAM`], if it failed for the latest request.
pub fn last_failure(db: &Path) -> Option<u8> {
    status_in(&read_if_present(&beside(db, REPORT)).ok()??, &[]).filter(|status| *status != 0)
}
