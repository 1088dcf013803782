//! Lends a file to a program that a stub starts: the program changes a copy, and the keeper writes that back.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};

use crate::paths::{open_exactly, read_exactly};

pub(super) struct Loan<'o> {
    file: &'o Path,
    copy: &'o Path,
    before: Option<Vec<u8>>,
}

impl<'o> Loan<'o> {
    pub fn of(file: &'o Path, copy: &'o Path) -> Result<Self> {
        let before = read_exactly(file);
        before.iter().try_for_each(|content| fs::write(copy, content))?;
        Ok(Self { file, copy, before })
    }

    /// Writes in place, since replacing the file would lift the mount that keeps it read-only.
    pub fn take_back(&self) -> Result<()> {
        let after = fs::read(self.copy).ok();
        if after == self.before {
            return Ok(());
        }
        let added = after
            .as_deref()
            .zip(self.before.as_deref())
            .and_then(|(after, before)| after.strip_prefix(before));
        let after = match (read_exactly(self.file), added) {
            (now, _) if now == self.before => after.clone(),
            // Two pushes at once each add a branch's section.
            (Some(now), Some(added)) => Some([&now, added].concat()),
            _ => bail!("{} changed while it ran, so its own change there is not saved", self.file.display()),
        };
        let (folder, name) =
            self.file.parent().zip(self.file.file_name()).context("a folder cannot be lent")?;
        let folder = open_exactly(folder, OFlags::DIRECTORY)?;
        let Some(after) = after else {
            return Ok(unlinkat(folder, name, AtFlags::empty())?);
        };
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let mut file = File::from(openat(folder, name, flags, Mode::from_raw_mode(0o666))?);
        file.write_all(&after)?;
        Ok(file.set_len(after.len() as u64)?)
    }
}
