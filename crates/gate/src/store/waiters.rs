//! Tells whether any process waits for a call's answer.
//!
//! A waiter holds a shared lock on one byte of a file, at the offset of the call's row. The kernel drops the
//! lock when the process dies, however it dies, which no record in the database could promise.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use super::calls::RowId;
use super::{Approvals, Store};

/// Where a second range of bytes starts, far past any row. It marks the waiters that stand behind a dialog.
const AT_DIALOG: i64 = 1 << 62;
/// No call has this row. Those who watch the whole queue lock it.
const WHOLE_QUEUE: RowId = RowId(0);
/// Nor this one, which the process that maintains the database locks.
const MAINTENANCE: RowId = RowId(1);
/// Nor this one, which the relay locks.
const RELAY: RowId = RowId(2);

pub(super) struct Waiters {
    path: PathBuf,
    /// Opened once: closing any descriptor of a file drops all of a process's locks on it.
    file: OnceCell<File>,
    /// The kernel shows a process only the locks of others.
    own: RefCell<BTreeSet<i64>>,
}

impl Waiters {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: OnceCell::new(), own: RefCell::default() }
    }

    pub fn join(&self, row: RowId) -> Result<()> {
        fcntl(self.file()?, FcntlArg::F_SETLK(&byte(row, libc::F_RDLCK as _)))?;
        self.own.borrow_mut().insert(row.0);
        Ok(())
    }

    pub fn leave(&self, row: RowId) -> Result<()> {
        fcntl(self.file()?, FcntlArg::F_SETLK(&byte(row, libc::F_UNLCK as _)))?;
        self.own.borrow_mut().remove(&row.0);
        Ok(())
    }

    /// Whether another process waits.
    pub fn any(&self, row: RowId) -> Result<bool> {
        let mut probe = byte(row, libc::F_WRLCK as _);
        fcntl(self.file()?, FcntlArg::F_GETLK(&mut probe))?;
        Ok(probe.l_type != libc::F_UNLCK as libc::c_short)
    }

    /// Whether this process or another waits.
    pub fn any_or_own(&self, row: RowId) -> Result<bool> {
        Ok(self.own.borrow().contains(&row.0) || self.any(row)?)
    }

    /// Marks this process, until it ends, as the one behind the call's dialog.
    pub fn join_at_dialog(&self, row: RowId) -> Result<()> {
        self.join(RowId(AT_DIALOG + row.0))
    }

    pub fn any_at_dialog(&self, row: RowId) -> Result<bool> {
        self.any(RowId(AT_DIALOG + row.0))
    }

    /// Says whether this process is now the one that maintains the database.
    pub fn claim_maintenance(&self) -> bool {
        self.claim(MAINTENANCE)
    }

    fn claim(&self, row: RowId) -> bool {
        self.file().is_ok_and(|file| fcntl(file, FcntlArg::F_SETLK(&byte(row, libc::F_WRLCK as _))).is_ok())
    }

    pub fn is_maintained(&self) -> bool {
        self.any(MAINTENANCE).unwrap_or(false)
    }

    fn file(&self) -> Result<&File> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = super::private_file(&self.path)?;
        Ok(self.file.get_or_init(|| file))
    }
}

impl Approvals {
    /// Marks this process, until it ends, as one that shows each new request to somebody.
    pub fn watch(&self) -> Result<()> {
        self.0.waiters.join(WHOLE_QUEUE)
    }

    /// Says whether this process is the one that relays requests to the server, until this is dropped.
    pub fn claim_relay(&self) -> bool {
        self.0.waiters.claim(RELAY)
    }
}

impl Store {
    pub fn is_watched(&self) -> Result<bool> {
        self.waiters.any(WHOLE_QUEUE)
    }

    pub fn has_relay(&self) -> Result<bool> {
        self.waiters.any(RELAY)
    }
}

fn byte(row: RowId, kind: libc::c_short) -> libc::flock {
    libc::flock { l_type: kind, l_whence: libc::SEEK_SET as _, l_start: row.0, l_len: 1, l_pid: 0 }
}
