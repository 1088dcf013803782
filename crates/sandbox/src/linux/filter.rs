//! The system calls that confined code may not make. Each filter holds for the calling thread and what it starts.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The call has this number on every architecture, and `libc` has no name for it.
const OPEN_TREE_ATTR: i64 = 467;

/// Stops a program from pushing keystrokes into a terminal, where the person's shell would run them.
pub(super) fn forbid_typing() -> Result<()> {
    let requests = vec![argument(1, Eq, libc::TIOCSTI as _)?, argument(1, Eq, libc::TIOCLINUX as _)?];
    deny([(libc::SYS_ioctl, requests)], libc::EPERM)
}

/// For where nothing else closes the machine's sockets. Pairs of sockets still work.
pub(super) fn forbid_unix_sockets() -> Result<()> {
    deny([(libc::SYS_socket, vec![argument(0, Eq, libc::AF_UNIX as u64)?])], libc::EPERM)
}

pub(super) fn close_what_namespaces_leave_open() -> Result<()> {
    forbid_typing()?;
    let new_mounts = libc::CLONE_NEWNS as u64;
    let makes_mounts = argument(0, MaskedEq(new_mounts), new_mounts)?;
    let forbidden = [
        // In a mount namespace of its own, a process could move a folder out of the keeper's sight.
        (libc::SYS_unshare, vec![makes_mounts.clone()]),
        (libc::SYS_clone, vec![makes_mounts]),
        // Since Linux 7.0, these can make a mount namespace too.
        (libc::SYS_open_tree, Vec::new()),
        (OPEN_TREE_ATTR, Vec::new()),
        (libc::SYS_fsmount, Vec::new()),
        // These sockets lead to a virtual machine's host, from any network namespace.
        (libc::SYS_socket, vec![argument(0, Eq, libc::AF_VSOCK as u64)?]),
    ];
    deny(forbidden, libc::EPERM)?;
    // A filter cannot see the arguments of these, and programs do without them.
    let opaque = [libc::SYS_clone3, libc::SYS_io_uring_setup];
    let keyring = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    deny(opaque.into_iter().chain(keyring).map(|call| (call, Vec::new())), libc::ENOSYS)
}

fn argument(index: u8, test: SeccompCmpOp, value: u64) -> Result<SeccompRule> {
    Ok(SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value)?])?)
}

/// A call with no rules is denied whatever its arguments.
fn deny(calls: impl IntoIterator<Item = (i64, Vec<SeccompRule>)>, error: i32) -> Result<()> {
    let mut calls = BTreeMap::from_iter(calls);
    if cfg!(target_arch = "x86_64") {
        // The x32 interface has each call again under another number, and `ioctl` under one of its own.
        let x32 = |call| 0x4000_0000 | if call == libc::SYS_ioctl { 514 } else { call };
        calls.extend(calls.clone().into_iter().map(|(call, rules)| (x32(call), rules)));
    }
    let denied = SeccompAction::Errno(error as u32);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, denied, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
