//! The sandbox as the policy sees it. A host builds it, and says whether it stands.

mod defaults;
mod need;
mod steering;
mod walls;

pub use defaults::caches;
pub(crate) use need::{Need, Openings};
use schemars::JsonSchema;
use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize};
pub(crate) use steering::fixed_variables;
pub use walls::{Gap, Place, Walls};

/// What confined commands may reach beside the project, the caches and the package registries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a sandbox object")]
#[schemars(rename = "Sandbox")]
pub struct SandboxSpec {
    /// Folders that they may write, from `/` or `~/`.
    #[serde(default, deserialize_with = "folders", skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
    /// Hosts that they may send anything to, such as `api.example.com` or `*.example.com`.
    #[serde(default, deserialize_with = "hosts", skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

/// Where a shell call runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In the sandbox, on which its decision does not rest.
    Inside,
    /// The same, though it will probably fail there, and why.
    Kept(String),
    /// It is allowed only because it is confined, which is to be checked as it starts. With why it may fail there.
    Checked(Option<String>),
    Outside {
        /// What it needs that the sandbox lacks.
        why: String,
        /// To be set for it, so that it finds nothing that confined code has planted.
        variables: Vec<(String, String)>,
        /// How confined code may have steered it all the same. Only a person lets such a call out.
        risk: Option<String>,
    },
    /// It was judged as without a sandbox, and why.
    Unproven(String),
}

impl Placement {
    /// What a person or the model should know of it.
    pub fn note(&self) -> Option<String> {
        match self {
            Self::Inside | Self::Checked(None) => None,
            Self::Kept(why) | Self::Checked(Some(why)) => {
                Some(format!("It may fail in the sandbox, since {why}."))
            }
            Self::Outside { why, risk: None, .. } => {
                Some(format!("It would run outside the sandbox, since {why}."))
            }
            Self::Outside { why, risk: Some(risk), .. } => {
                Some(format!("It would run outside the sandbox, since {why}. Take care: {risk}."))
            }
            Self::Unproven(why) => Some(format!("askgate does not rely on the sandbox: {why}.")),
        }
    }
}

/// Whether a sandbox takes this for a host: a name, or `*.` before one of at least two labels.
pub fn is_host(text: &str) -> bool {
    let name = text.strip_prefix("*.").unwrap_or(text);
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    name.split('.').all(is_label) && (name.contains('.') || text.eq_ignore_ascii_case("localhost"))
}

fn hosts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    checked(
        from,
        is_host,
        r#"is no host; write it as "example.com" or "*.example.com", without scheme, port or path"#,
    )
}

fn folders<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let is_folder = |text: &str| {
        (text.starts_with('/') || text.starts_with("~/"))
            && !text.trim_end_matches("/**").contains(askgate_common::glob::is_special)
    };
    checked(from, is_folder, "is no folder; write it from / or ~/, without wildcards")
}

fn checked<'de, D: Deserializer<'de>>(
    from: D,
    is_valid: fn(&str) -> bool,
    cure: &str,
) -> Result<Vec<String>, D::Error> {
    let list = Vec::<String>::deserialize(from)?;
    match list.iter().find(|text| !is_valid(text)) {
        Some(bad) => Err(D::Error::custom(format!("{bad:?} {cure}"))),
        None => Ok(list),
    }
}
