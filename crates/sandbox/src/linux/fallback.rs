//! Landlock alone, where namespaces are refused. Its rules can only open, so it cannot close or protect a path
//! inside a writable folder. It leaves the network and other processes as they are.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};

use super::init::on_own_thread;
use crate::keeper::{Backend, Plan, Shared, Started};
use crate::layout::{Layer, Layout};
use crate::paths::{Route, entries};

/// The first version that can stop a file from being truncated. Linux 6.2 has it.
const VERSION: ABI = ABI::V3;
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

pub(crate) struct LandlockAlone(Arc<Shared>);

impl LandlockAlone {
    pub fn new(shared: &Arc<Shared>) -> Result<Self> {
        ruleset()?;
        Ok(Self(Arc::clone(shared)))
    }
}

impl Backend for LandlockAlone {
    fn start(&self, mut command: Command, plan: &Arc<Plan>) -> Result<Started> {
        let (layout, state) = (&plan.layout, Route::of(self.0.session.state()).real);
        let with = |wanted: Layer| {
            layout.layers.iter().filter(move |(_, layer)| **layer == wanted).map(|(path, _)| path)
        };
        ensure!(
            with(Layer::Writable).all(|folder| !state.starts_with(folder)),
            "Landlock alone cannot close {} inside a writable folder",
            state.display()
        );
        let mut readable: Vec<_> = with(Layer::Reopened).cloned().collect();
        add_readable("/".as_ref(), layout, &mut readable);
        let no_devices: BitFlags<_> =
            AccessFs::from_all(VERSION) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        on_own_thread(move || {
            ruleset()?
                .set_compatibility(CompatLevel::BestEffort)
                .create()?
                .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
                .add_rules(path_beneath_rules(readable, AccessFs::from_read(VERSION)))?
                .add_rules(path_beneath_rules(DEVICES, no_devices))?
                .add_rules(path_beneath_rules(with(Layer::Writable), no_devices))?
                .restrict_self()?;
            super::filter::forbid_typing()?;
            Ok(Started { shell: command.spawn().context("cannot start the shell")?, namespace: None })
        })
    }
}

fn ruleset() -> Result<Ruleset> {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    required
        .handle_access(AccessFs::from_all(VERSION))
        .ok()
        .context("Landlock is off, or older than in Linux 6.2")
}

/// Opens all of `path` that is not closed, by opening each neighbour of the way to a closed path.
fn add_readable(path: &Path, layout: &Layout, readable: &mut Vec<std::path::PathBuf>) {
    let mut closed = layout.layers.iter().filter(|(_, layer)| **layer == Layer::Closed);
    match layout.layers.get(path) {
        Some(Layer::Closed | Layer::Writable) => {}
        // A rule on a symlink would open its target.
        _ if path.is_symlink() => {}
        // Root could read a closed file from the disk's device.
        _ if path == "/dev" => readable.extend(["/dev/random", "/dev/urandom"].map(Into::into)),
        _ if closed.any(|(closed, _)| closed.starts_with(path)) => {
            entries(path).for_each(|entry| add_readable(&entry, layout, readable));
        }
        _ => readable.push(path.to_owned()),
    }
}
