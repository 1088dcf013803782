//! The back end for macOS: `sandbox-exec` with a profile for each call. It is compiled on Linux too, for its tests.

#![cfg_attr(not(target_os = "macos"), allow(dead_code))]

mod profile;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use rustix::process::Pid;

use crate::keeper::{Backend, Plan, Started};
use crate::layout::Layout;
use crate::lock;

/// The session shares the machine's loopback. Its servers may be on any port, so the profile closes the ports that
/// others listen on when a call starts.
pub(crate) struct Seatbelt {
    proxy_port: u16,
    closed_ports: Mutex<BTreeSet<u16>>,
}

impl Seatbelt {
    pub fn new(proxy_port: u16) -> Self {
        Self { proxy_port, closed_ports: Mutex::default() }
    }
}

impl Backend for Seatbelt {
    fn wrapper(&self, plan: &Plan, groups: &[Pid]) -> Result<Vec<OsString>> {
        let sockets = Command::new("/usr/sbin/netstat")
            .args(["-an", "-p", "tcp"])
            .output()
            .context("cannot run netstat")?;
        ensure!(sockets.status.success(), "netstat cannot list the machine's ports");
        let own = ports_of(groups);
        let mut closed = listening_by_netstat(&String::from_utf8_lossy(&sockets.stdout));
        closed.retain(|port| {
            *port != self.proxy_port && !own.contains(port) && !plan.walls.ports.contains(port)
        });
        let profile = profile::write(&plan.walls, &plan.layout, &closed)?;
        *lock(&self.closed_ports) = closed;
        Ok(vec!["/usr/bin/sandbox-exec".into(), "-p".into(), profile.into()])
    }

    fn start(&self, mut command: Command, plan: &Arc<Plan>) -> Result<Started> {
        if !plan.walls.secrets {
            set_placeholders(&mut command, plan);
        }
        Ok(Started { shell: command.spawn().context("cannot run sandbox-exec")?, namespace: None })
    }

    fn wrapper_outside(&self, plan: &Plan) -> Result<Vec<OsString>> {
        Ok(vec!["/usr/bin/sandbox-exec".into(), "-p".into(), profile::outside(&plan.layout)?.into()])
    }

    fn start_outside(&self, mut command: Command, _plan: &Plan, _confined: &Layout) -> Result<Started> {
        Ok(Started { shell: command.spawn().context("cannot run sandbox-exec")?, namespace: None })
    }

    fn closed_ports(&self, plan: &Plan) -> BTreeSet<u16> {
        lock(&self.closed_ports).iter().copied().filter(|port| !plan.walls.own_ports.contains(port)).collect()
    }
}

/// An env file cannot be replaced by a copy here, so it is closed, and the top folder's `.env` and `.env.local`
/// are given as variables. `sandbox-exec` starts unconfined with them, so none may steer a loader.
fn set_placeholders(command: &mut Command, Plan { walls, layout, .. }: &Plan) {
    for name in [".env.local", ".env"] {
        let files = layout
            .env_files
            .iter()
            .filter(|file| file.copy.is_some() && file.path == walls.project.join(name));
        for (name, value) in files.flat_map(|file| &file.variables) {
            let is_set = command.get_envs().any(|(other, _)| other == name.as_str());
            if !is_set
                && !["DYLD_", "Malloc", "BASH_", "ENV", "ZDOTDIR"].iter().any(|start| name.starts_with(start))
            {
                command.env(name, value);
            }
        }
    }
}

/// If `lsof` fails, the session's own servers count as foreign, and stay closed.
fn ports_of(groups: &[Pid]) -> BTreeSet<u16> {
    if groups.is_empty() {
        return BTreeSet::new();
    }
    let groups: Vec<String> = groups.iter().map(|group| group.as_raw_nonzero().to_string()).collect();
    let mut lsof = Command::new("/usr/sbin/lsof");
    let output = lsof.args(["-nP", "-a", "-iTCP", "-sTCP:LISTEN", "-Fn", "-g", &groups.join(",")]).output();
    listening_by_lsof(&String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default()))
}

fn listening_by_netstat(table: &str) -> BTreeSet<u16> {
    let listening = table.lines().filter(|line| line.trim_end().ends_with("LISTEN"));
    listening.filter_map(|line| line.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok()).collect()
}

fn listening_by_lsof(fields: &str) -> BTreeSet<u16> {
    fields.lines().filter_map(|line| line.strip_prefix('n')?.rsplit(':').next()?.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listening_ports_are_read_from_both_tools() {
        let netstat = "Proto Recv-Q Send-Q  Local Address    Foreign Address  (state)\n\
            tcp4       0      0  127.0.0.1.5432   *.*              LISTEN     \n\
            tcp6       0      0  ::1.6379         *.*              LISTEN\n\
            tcp4       0      0  127.0.0.1.50000  127.0.0.1.5432   ESTABLISHED\n";
        assert_eq!(listening_by_netstat(netstat), [5432, 6379].into());
        assert_eq!(listening_by_lsof("p41\ng41\nf12\nn*:3000\nf13\nn[::1]:5173\n"), [3000, 5173].into());
    }
}
