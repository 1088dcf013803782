//! The sandbox as the policy sees it: which walls a call gets, and whether it runs within them.

mod defaults;
mod need;
mod opening;
mod servers;
mod spec;
mod stubs;
mod walls;

use std::collections::BTreeSet;

pub(crate) use need::{Need, Reach, is_plain, named};
pub use opening::{Opening, Openings};
use serde::{Deserialize, Serialize};
pub use servers::local_ports;
pub use spec::{OpeningsSpec, SandboxSpec};
pub(crate) use stubs::likely_words;
pub use stubs::{Alone, GitRepository, GitUse, Program, Way};
pub use walls::{Gap, Place, Walls};

use crate::HeldCommand;

/// How much of the walls a machine can build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    /// All of them. A session has processes and a loopback of its own, and env files hold placeholders.
    #[default]
    Isolated,
    /// Files and hosts are walled off. Processes and the loopback are the machine's, and env files are closed.
    Shared,
    /// Only the files outside the project are walled off, so no verdict rests on the walls.
    Partial,
}

/// Where a shell call runs.
#[derive(Clone, Debug)]
pub enum Placement {
    Inside {
        /// With the openings in them.
        walls: Box<Walls>,
        /// What the call gets that its session has not had.
        openings: Openings,
        /// Those among them that rules and grants give, and so are no part of a person's answer.
        preapproved: Openings,
        /// The programs that get a stub.
        stubs: BTreeSet<String>,
        /// The commands that a stub runs once each although no rule allows them, if a person approves the call.
        held: Vec<HeldCommand>,
        /// Why the call may fail there.
        obstacle: Option<String>,
    },
    Outside {
        /// What it needs that the sandbox lacks.
        why: String,
        /// The step of the program that needs that, if a program does.
        program: Option<usize>,
        /// The session has run programs that got placeholders for its secrets.
        follows_placeholders: bool,
    },
    /// The policy asks for a sandbox, and there is none, for this reason.
    Unconfined(String),
}

impl Placement {
    /// What a person should know of it.
    pub fn note(&self) -> Option<String> {
        let sentences: Vec<String> = match self {
            Self::Inside { openings, preapproved, held, obstacle, .. } => {
                let lasting =
                    Opening::in_words(openings.difference(preapproved).filter(|opening| opening.lasts()));
                let opens = (!lasting.is_empty())
                    .then(|| format!("It would open {lasting} in the sandbox, for the rest of the session."));
                let secrets =
                    openings.contains(&Opening::Secrets).then(|| "It would get the real secrets.".into());
                let repeated = held.iter().find_map(HeldCommand::repeated_program);
                let repeats =
                    repeated.map(|name| format!("`{name}` is in a loop, so it may run any number of times."));
                let fails = obstacle.as_ref().map(|why| format!("It may fail in the sandbox, since {why}."));
                [opens, secrets, repeats, fails].into_iter().flatten().collect()
            }
            Self::Outside { why, follows_placeholders, .. } => {
                let leaves = format!("The whole line would run outside the sandbox, since {why}.");
                let stale =
                    "Take care: what this session has built may hold placeholders instead of your secrets.";
                [leaves].into_iter().chain(follows_placeholders.then(|| stale.into())).collect()
            }
            Self::Unconfined(why) => vec![format!("It would run without a sandbox: {why}.")],
        };
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}
