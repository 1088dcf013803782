//! What a wider sandbox would have let through.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askgate_analysis::Environment;
use askgate_common::address::SERVER_PORT;
use askgate_common::glob;
use askgate_gate::Blocked;
use askgate_policy::{Opening, Walls, below};

/// One more entry for the policy's `sandbox`.
#[derive(Debug)]
pub struct Widening {
    pub opening: Opening,
    /// How often it was blocked.
    pub times: usize,
}

/// The hosts, ports and folders that are still closed, the most often blocked first. What a rule closes is left out, and so
/// is what could let confined code out: the home folder, the user's settings and the folders on `PATH`.
pub fn widenings(blocked: BTreeMap<Blocked, usize>, walls: &Walls, env: &Environment) -> Vec<Widening> {
    let (home, search_path) = (&env.folders.home.real, env.variable("PATH").unwrap_or_default());
    let offered = |path: &str| {
        let folder = &env.resolve(path.as_ref()).real;
        let mut vital = search_path.split(':').chain([home.as_str()]);
        let is_safe = !vital.any(|vital| below(folder, vital).is_some())
            && below(&format!("{home}/.config"), folder).is_none();
        let is_open = walls.can_write(folder, &env.folders);
        let is_offered =
            is_safe && !is_open && !walls.closes(folder, &env.folders) && !folder.contains(glob::is_special);
        is_offered.then(|| below(home, folder).map_or_else(|| folder.to_owned(), |rest| format!("~/{rest}")))
    };
    let mut counts: BTreeMap<Opening, usize> = BTreeMap::new();
    for (blocked, times) in blocked {
        let entry = match blocked {
            Blocked::Host(host) => {
                let is_settled =
                    walls.hosts.iter().chain(&walls.denied_hosts).any(|listed| glob::matches(listed, &host));
                (!is_settled).then_some(Opening::Host(host))
            }
            Blocked::Write(path) => offered(&path).map(Opening::Write),
            Blocked::Port(port) => {
                (!walls.ports.contains(&port) && port != SERVER_PORT).then_some(Opening::Port(port))
            }
        };
        entry.into_iter().for_each(|entry| *counts.entry(entry).or_default() += times);
    }
    let mut all: Vec<Widening> =
        counts.into_iter().map(|(opening, times)| Widening { opening, times }).collect();
    all.sort_by_key(|widening| Reverse(widening.times));
    all
}
