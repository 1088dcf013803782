//! What a wider sandbox would have let through.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use askgate_analysis::Environment;
use askgate_common::glob;
use askgate_gate::Blocked;
use askgate_policy::{Walls, below};

/// One more entry for the policy's `sandbox`.
#[derive(Debug)]
pub struct Widening {
    /// `hosts` or `write`.
    pub key: &'static str,
    pub entry: String,
    /// How often it was blocked.
    pub times: usize,
}

/// The hosts and folders that are still closed, the most often blocked first. What a rule closes is left out, and so
/// is what could let confined code out: the home folder, the user's settings and the folders on `PATH`.
pub fn widenings(blocked: BTreeMap<Blocked, usize>, walls: &Walls, env: &Environment) -> Vec<Widening> {
    let (home, search_path) = (&env.folders.home.real, env.variable("PATH").unwrap_or_default());
    let folder_of = |path: &str| {
        let real = env.resolve(path.as_ref()).real;
        let folder = Path::new(&real).parent()?.to_str()?;
        // A cache is made on first use, so the path may be that of the folder itself.
        let is_common = below(folder, home).is_some()
            || ["/.cache", "/Caches", "/.local/share", "/.local/state"]
                .iter()
                .any(|end| folder.ends_with(end));
        let is_file = Path::new(&real).extension().is_some()
            || env.fs.is_folder(real.as_ref()) == Some(false) && env.fs.kind(real.as_ref()).is_some();
        let folder = if is_common && !is_file { real.as_str() } else { folder };
        let mut vital = search_path.split(':').chain([home.as_str()]);
        let is_safe = !vital.any(|vital| below(folder, vital).is_some())
            && below(&format!("{home}/.config"), folder).is_none();
        let is_open = walls
            .writable
            .iter()
            .chain([&env.folders.project.real])
            .any(|open| below(open, folder).is_some());
        let is_offered =
            is_safe && !is_open && !walls.closes(&real, &env.folders) && !folder.contains(glob::is_special);
        is_offered.then(|| below(home, folder).map_or_else(|| folder.to_owned(), |rest| format!("~/{rest}")))
    };
    let mut counts: BTreeMap<(&str, String), usize> = BTreeMap::new();
    for (blocked, times) in blocked {
        let entry = match blocked {
            Blocked::Host(host) => {
                let is_settled =
                    walls.hosts.iter().chain(&walls.denied_hosts).any(|listed| glob::matches(listed, &host));
                (!is_settled).then_some(("hosts", host))
            }
            Blocked::Write(path) => folder_of(&path).map(|folder| ("write", folder)),
        };
        entry.into_iter().for_each(|entry| *counts.entry(entry).or_default() += times);
    }
    let mut all: Vec<Widening> =
        counts.into_iter().map(|((key, entry), times)| Widening { key, entry, times }).collect();
    all.sort_by_key(|widening| Reverse(widening.times));
    all
}
