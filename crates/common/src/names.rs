//! The names of people and groups, as a policy and a server both write them.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const GROUP: &str = "group:";
const LONGEST: usize = 100;

/// The name of a person or a group. It is ASCII and lower case, so two that look alike are the same.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Name(String);

/// A person, or with `group:` before its name a group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Principal {
    Person(Name),
    Group(Name),
}

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-+@/'#&=".contains(c);
        if text.is_empty() || text.len() > LONGEST || !text.chars().all(is_plain) {
            let text = crate::text::shortened(text, LONGEST);
            return Err(format!(
                "{text:?} is no name; use 1 to {LONGEST} ASCII letters, digits and . _ - + @ / ' # & ="
            ));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

impl FromStr for Principal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_at_checked(GROUP.len()) {
            Some((start, name)) if start.eq_ignore_ascii_case(GROUP) => name.parse().map(Self::Group),
            _ => text.parse().map(Self::Person),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Person(name) => write!(f, "{name}"),
            Self::Group(name) => write!(f, "{GROUP}{name}"),
        }
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl TryFrom<String> for Principal {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Principal> for String {
    fn from(principal: Principal) -> Self {
        principal.to_string()
    }
}

/// One approval that a request needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approvers {
    /// The rule that names them, if one does.
    pub rule: Option<String>,
    /// Any one of these can give it. If there is none, it is the owner's to give.
    pub any_of: Vec<Principal>,
    /// The agent's owner cannot, even if they are among those.
    pub others_only: bool,
}

impl Approvers {
    pub const OWNER: Self = Self { rule: None, any_of: Vec::new(), others_only: false };

    /// `dana or group:ops, and group:security`.
    pub fn in_words(all: &[Self]) -> String {
        let one = |needed: &Self| {
            let names = needed.any_of.iter().map(Principal::to_string).collect::<Vec<_>>().join(" or ");
            match needed.others_only {
                _ if names.is_empty() => "the agent's owner".into(),
                true => format!("{names} (not the agent's owner)"),
                false => names,
            }
        };
        all.iter().map(one).collect::<Vec<_>>().join(", and ")
    }
}
