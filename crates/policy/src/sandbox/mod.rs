//! The sandbox as the policy sees it: which walls a call gets, and whether it runs within them.

mod defaults;
mod need;
mod opening;
mod spec;
mod steering;
mod walls;

pub(crate) use need::{Need, Reach};
pub use opening::{Opening, Openings};
use serde::{Deserialize, Serialize};
pub use spec::{OpeningsSpec, SandboxSpec};
pub(crate) use steering::{fixed_variables, is_plain};
pub use walls::{Gap, Place, Walls};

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
        /// Why the call may fail there.
        obstacle: Option<String>,
    },
    Outside {
        /// What it needs that the sandbox lacks.
        why: String,
        /// To be set for it, so that it finds nothing that confined code has planted.
        variables: Vec<(String, String)>,
        /// How confined code may have steered it all the same. Only a person lets such a call out.
        risk: Option<String>,
    },
    /// The policy asks for a sandbox, and there is none, for this reason.
    Unconfined(String),
}

impl Placement {
    /// What a person should know of it.
    pub fn note(&self) -> Option<String> {
        let sentences: Vec<String> = match self {
            Self::Inside { openings, obstacle, .. } => {
                let lasting = Opening::in_words(openings.iter().filter(|opening| opening.lasts()));
                let opens = (!lasting.is_empty())
                    .then(|| format!("It would open {lasting} in the sandbox, for the rest of the session."));
                let secrets =
                    openings.contains(&Opening::Secrets).then(|| "It would get the real secrets.".into());
                let fails = obstacle.as_ref().map(|why| format!("It may fail in the sandbox, since {why}."));
                [opens, secrets, fails].into_iter().flatten().collect()
            }
            Self::Outside { why, risk, .. } => [format!("It would run outside the sandbox, since {why}.")]
                .into_iter()
                .chain(risk.iter().map(|risk| format!("Take care: {risk}.")))
                .collect(),
            Self::Unconfined(why) => vec![format!("It would run without a sandbox: {why}.")],
        };
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}
