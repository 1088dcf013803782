//! The walls of a program that a stub starts: a mount namespace of its own, and the machine's network and processes.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::fs::{Mode, fstat, stat};

use super::init::on_own_thread;
use super::launcher::limit_capabilities;
use super::mounts;
use crate::keeper::{Plan, Started};
use crate::layout::{Layer, Layout};
use crate::paths::{Route, entries};
use crate::sys;

pub(super) fn start(mut command: Command, plan: &Plan, confined: &Layout) -> Result<Started> {
    let mut layout =
        Layout { layers: plan.layout.layers.clone(), pins: plan.layout.pins.clone(), ..Layout::default() };
    for file in ssh_includes() {
        _ = fs::read(&file).map(|content| layout.layers.insert(Route::of(&file).real, Layer::Copy(content)));
    }
    on_own_thread(move || {
        sys::unshare_folders()?;
        sys::unshare_mounts()?;
        rustix::process::umask(Mode::from_raw_mode(0o022));
        mounts::lay_out_outside(&layout, confined)?;
        rustix::process::umask(plan.umask);
        limit_capabilities()?;
        Ok(Started { shell: command.spawn().context("cannot start the program")?, namespace: None })
    })
}

/// In a user namespace root's files belong to nobody, and ssh refuses to include such a file. A copy is the user's own.
fn ssh_includes() -> impl Iterator<Item = PathBuf> {
    entries("/etc/ssh/ssh_config.d").chain(["/etc/crypto-policies/back-ends/openssh.config".into()])
}

/// Each call has a mount namespace of its own, which confined code can neither leave nor enter.
pub(super) fn is_in(namespace: &OwnedFd, caller: &UnixStream) -> Option<bool> {
    let process = rustix::net::sockopt::socket_peercred(caller).ok()?.pid;
    Some(
        stat(format!("/proc/{}/ns/mnt", process.as_raw_nonzero())).ok()?.st_ino
            == fstat(namespace).ok()?.st_ino,
    )
}
