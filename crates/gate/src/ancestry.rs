//! Tells whether a process was started from within the session that made a request.

use std::process::Command;
use std::{fs, iter};

use askgate_common::text::is_among;
use rusqlite::types::{FromSql, FromSqlResult, ToSql, ToSqlOutput, ValueRef};

use crate::process::is_alive;
use crate::{Host, Marks};

const INIT: i32 = 1;

/// A client's process. Its pid alone names another process in each pid namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ClientProcess {
    /// In its own namespace.
    pid: i32,
    /// The low bits of the clock tick at which it started, if it could be seen.
    started: Option<i32>,
}

impl ClientProcess {
    /// The client with this pid, as the hook that it started finds it.
    pub fn find(pid: i32, marks: &Marks) -> Self {
        // All processes descend from init, so it is the client only if those between carry its mark.
        let mut line = ancestors()
            .take_while(|above| pid != INIT || above.own_pid == pid || above.is_marked_by(pid, marks));
        Self { pid, started: line.find(|above| above.own_pid == pid).and_then(|client| client.started()) }
    }

    /// A client in another pid namespace cannot be seen, and counts as ended.
    pub fn is_running(self) -> bool {
        let process = Process { pid: self.pid, own_pid: self.pid };
        is_alive(self.pid) && self.started.is_none_or(|tick| process.started() == Some(tick))
    }

    fn is(self, process: &Process) -> bool {
        process.own_pid == self.pid
            && self.started.map_or(self.pid != INIT, |tick| process.started() == Some(tick))
    }
}

/// Whether this process was started from within the given session.
pub(crate) fn belongs_to(session: &str, client: Option<ClientProcess>, hosts: &[&Host]) -> bool {
    // What askgate itself starts, a notifier, is the user's program and not the session's, so the line ends there.
    let own = crate::files::binaries();
    let is_askgate = |above: &Process| {
        fs::read_link(format!("/proc/{}/exe", above.pid)).is_ok_and(|program| own.contains(&program))
    };
    hosts.iter().any(|host| host.marks.name_session(session))
        || client.is_some_and(|client| {
            hosts.iter().any(|host| host.marks.host_pid() == Some(client.pid))
                || ancestors().take_while(|above| !is_askgate(above)).any(|above| client.is(&above))
        })
}

/// The pid of the client that has started this hook, itself or through a shell, if it runs `program`.
pub fn client_named(program: &str) -> Option<i32> {
    let runs_it = |above: &Process| {
        let line = fs::read_to_string(format!("/proc/{}/cmdline", above.pid)).unwrap_or_default();
        let mut names =
            line.split('\0').filter(|word| !word.starts_with('-')).filter_map(|word| word.rsplit('/').next());
        let name = names.next().and_then(|first| if first == "node" { names.next() } else { Some(first) });
        name.is_some_and(|name| name.trim_end_matches(".js") == program)
    };
    ancestors().take(2).find(runs_it).map(|client| client.own_pid)
}

/// The process with whose end a session's sandbox ends: the client, or else the nearest one above that is no shell.
pub(crate) fn session_process(client: Option<i32>) -> i32 {
    let is_shell = |pid: &i32| {
        let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok().or_else(|| ps("comm=", *pid));
        name.is_some_and(|name| {
            is_among("sh bash dash zsh", name.trim().rsplit('/').next().unwrap_or_default())
        })
    };
    let parent = |pid: &i32| status(pid, "PPid:").or_else(|| ps("ppid=", *pid)?.trim().parse().ok());
    let own_parent = nix::unistd::getppid().as_raw();
    client
        .filter(|pid| is_alive(*pid))
        .or_else(|| iter::successors(Some(own_parent), parent).find(|pid| !is_shell(pid)))
        .unwrap_or(own_parent)
}

/// The command line of the client that has started this hook. On macOS, an argument with spaces comes in pieces.
pub fn client_arguments(client: Option<i32>) -> Vec<String> {
    let pid = session_process(client);
    match fs::read(format!("/proc/{pid}/cmdline")) {
        Ok(line) => String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect(),
        Err(_) => ps("args=", pid).unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
    }
}

/// macOS has no `/proc`.
fn ps(field: &str, pid: i32) -> Option<String> {
    String::from_utf8(
        Command::new("/bin/ps").args(["-o", field, "-p", &pid.to_string()]).output().ok()?.stdout,
    )
    .ok()
}

struct Process {
    /// As `/proc` numbers it.
    pid: i32,
    /// As it numbers itself.
    own_pid: i32,
}

impl Process {
    fn started(&self) -> Option<i32> {
        let stat = fs::read(format!("/proc/{}/stat", self.pid)).ok()?;
        // The 22nd field. The second is a name in brackets, which may hold anything.
        let tick: u64 =
            String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
        i32::try_from(tick % (1 << 30) + 1).ok()
    }

    fn is_marked_by(&self, client: i32, marks: &Marks) -> bool {
        let Some(mark) = marks.pid.map(|name| format!("{name}={client}")) else { return false };
        fs::read(format!("/proc/{}/environ", self.pid))
            .is_ok_and(|variables| variables.split(|byte| *byte == 0).any(|one| one == mark.as_bytes()))
    }
}

/// This process's parents. Without `/proc` only the first is known.
fn ancestors() -> impl Iterator<Item = Process> {
    let first = status("self", "PPid:").unwrap_or_else(|| nix::unistd::getppid().as_raw());
    iter::successors(Some(first), |pid| status(pid, "PPid:"))
        .map(|pid| Process { pid, own_pid: status(pid, "NSpid:").unwrap_or(pid) })
}

/// The last number on a line of a process's status.
fn status(process: impl std::fmt::Display, label: &str) -> Option<i32> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| line.strip_prefix(label)?.split_whitespace().last()?.parse().ok())
}

// One integer, with the start in its upper half, so that a bare pid from an earlier release reads as itself.
impl ToSql for ClientProcess {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok((i64::from(self.started.unwrap_or(0)) << 32 | i64::from(self.pid)).into())
    }
}

impl FromSql for ClientProcess {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let both = value.as_i64()?;
        Ok(Self { pid: both as i32, started: Some((both >> 32) as i32).filter(|tick| *tick != 0) })
    }
}
