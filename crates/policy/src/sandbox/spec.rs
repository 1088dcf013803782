//! The `sandbox` keys of a policy and of a rule, as they are written.

use schemars::JsonSchema;
use serde::de::{Deserializer, Error};
use serde::{Deserialize, Serialize};

use super::{Opening, Openings};
use crate::OrFalse;

/// What confined commands may reach beside the project, the caches and the package registries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Sandbox")]
pub struct SandboxSpec {
    /// Folders that they may write, from `/` or `~/`.
    #[serde(default, deserialize_with = "folders", skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
    /// Hosts that they may send anything to, such as `api.example.com` or `*.example.com`.
    #[serde(default, deserialize_with = "hosts", skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// Ports of servers on this machine, such as a database's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    /// With `false`, a command that no rule decides is asked about although it is confined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unasked: Option<bool>,
}

/// What the sandbox opens for the commands that a rule allows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Openings")]
pub struct OpeningsSpec {
    /// Folders, from `/` or `~/`. They stay open for the session.
    #[serde(default, deserialize_with = "folders", skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<String>,
    /// Hosts. They stay open for the session.
    #[serde(default, deserialize_with = "hosts", skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// Ports of servers on this machine. They stay open for the session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    /// The command gets the real env files and secret variables.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secrets: bool,
}

impl SandboxSpec {
    pub fn openings(&self) -> Openings {
        let Self { write, hosts, ports, .. } = self.clone();
        OrFalse::Object(OpeningsSpec { write, hosts, ports, secrets: false }).openings()
    }

    pub fn runs_unasked(&self) -> bool {
        self.unasked != Some(false)
    }
}

impl OrFalse<OpeningsSpec> {
    /// How a rule says these openings.
    pub fn of(openings: &Openings) -> Self {
        let mut spec = OpeningsSpec::default();
        for opening in openings {
            match opening {
                Opening::Write(folder) => spec.write.push(folder.clone()),
                Opening::Host(host) => spec.hosts.push(host.clone()),
                Opening::Port(port) => spec.ports.push(*port),
                Opening::Secrets => spec.secrets = true,
                Opening::Outside => return Self::False,
            }
        }
        Self::Object(spec)
    }

    pub fn openings(&self) -> Openings {
        let Self::Object(OpeningsSpec { write, hosts, ports, secrets }) = self else {
            return [Opening::Outside].into();
        };
        (write.iter().map(|folder| Opening::Write(folder.trim_end_matches("/**").into())))
            .chain(hosts.iter().map(|host| Opening::Host(host.to_lowercase())))
            .chain(ports.iter().copied().map(Opening::Port))
            .chain(secrets.then_some(Opening::Secrets))
            .collect()
    }
}

/// Whether a sandbox takes this for a host: a name, or `*.` before one of at least two labels.
pub(super) fn is_host(text: &str) -> bool {
    let name = text.strip_prefix("*.").unwrap_or(text);
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    name.split('.').all(is_label) && (name.contains('.') || text.eq_ignore_ascii_case("localhost"))
}

pub(super) fn is_folder(text: &str) -> bool {
    (text.starts_with('/') || text.starts_with("~/"))
        && !text.trim_end_matches("/**").contains(askgate_common::glob::is_special)
}

fn hosts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    checked(
        from,
        is_host,
        r#"is no host; write it as "example.com" or "*.example.com", without scheme, port or path"#,
    )
}

fn folders<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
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
