//! A policy as it is written.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU32;

use anyhow::Result;
use askgate_analysis::{Access, Statement, Treatment};
use askgate_common::address::Address;
use askgate_common::names::Principal;
use askgate_common::{json, text_enum};
use schemars::JsonSchema;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::condition::Condition;
use crate::{
    Effect, Input, Lifetime, OpeningsSpec, OrFalse, Retention, SandboxSpec, Source, UndoSpec, launchers,
};

/// An askgate policy.
// With `R = Rule` each rule is checked as it is read, so that an error carries its place in the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a policy object")]
#[schemars(rename = "Policy")]
pub struct Document<R = RuleSpec> {
    /// Where an editor finds this schema.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// Your own revision number, copied to every record.
    pub version: NonZeroU32,
    /// What the file is for, in a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What happens when no rule matches; `ask` if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Fallback>,
    /// How long a request waits for its answer: at most 24h, and 15m if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires_after: Option<Lifetime>,
    /// How much of the audit to keep. It counts only in the user's policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<Retention>,
    /// `false` stops saving files before a call, and an object sets the limits. It counts only in the user's and the system's policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undo: Option<UndoSpec>,
    /// Confine shell commands, and run those that no rule decides without asking. It counts only in the user's policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<OrFalse<SandboxSpec>>,
    /// Deny an MCP or custom tool whose schema is not stored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_schema: bool,
    /// A program and its arguments, run for each new request. It has no effect in a project's policy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notify: Vec<String>,
    /// Run `notify` once more when a request has ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub notify_end: bool,
    /// `false` stops the desktop notification for each new request. It has no effect in a project's policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notify_desktop: Option<bool>,
    /// The server whose decisions count for the rules that name `approvers`, here and in included files.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub server: Option<Address>,
    /// Packs by name, and files by a path from this one. Their rules, wrappers and tests join this file's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// Included rules or packs to switch off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disable: Vec<String>,
    /// Commands that run the rest of their arguments as a program, such as `uv run`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wrappers: Vec<String>,
    #[serde(default = "Vec::new")]
    #[schemars(!default)]
    pub rules: Vec<R>,
    /// Calls and their expected outcomes, for `askgate policy test`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<TestCase>,
}

text_enum! {
    /// From the loosest to the strictest.
    pub enum Fallback {
        Allow = "allow",
        Pass = "pass",
        /// Pass while a person is at a client that judges for itself, and else ask.
        Host = "host",
        Ask = "ask",
        Deny = "deny",
    }
}

impl Fallback {
    pub fn effect(self, is_attended: bool) -> Effect {
        match self {
            Self::Allow => Effect::Allow,
            Self::Pass => Effect::Pass,
            Self::Host if is_attended => Effect::Pass,
            Self::Host | Self::Ask => Effect::Ask,
            Self::Deny => Effect::Deny,
        }
    }
}

/// A rule needs `tool`, or the keys of one kind of action. All its keys must match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a rule object")]
#[schemars(rename = "Rule")]
pub struct RuleSpec {
    /// Names the rule in denials and in the audit.
    pub id: String,
    #[schemars(schema_with = "rule_effects")]
    pub effect: Effect,
    /// Tool names, or globs over them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<OneOrMore>,
    /// With `tool`: only MCP tools that their server marks as read-only, in calls that name no file, URL or secret.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// For each field of the input a condition: `const`, `enum`, `glob`, `has`, or `not` around one of them.
    #[serde(default, deserialize_with = "json::without_repeats", skip_serializing_if = "Option::is_none")]
    pub input: Option<Input>,
    /// The folders whose projects it applies in, from `/` or `~/`. Without it, a rule applies in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<OneOrMore>,
    /// The leading words of a command, such as `git push`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<OneOrMore>,
    /// What may stand before each `command`: a program that starts it, such as `python3 -m`, or a folder that ends in `/`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launchers: Option<OneOrMore>,
    /// Words or globs such as `delete`, among the first operands of `command`, or of any program that askgate does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subcommand: Option<OneOrMore>,
    /// `command` gives all the words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    /// Options that must all be given (`-f|--force`) or absent (`!--dry-run`).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flags: Option<OneOrMore>,
    /// The branches on which a `git push` would land, as globs; the last match wins, and a `!` makes an exception.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<OneOrMore>,
    /// The remotes to which a `git push` would go, as globs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<OneOrMore>,
    /// Whether a `git push` would land on the remote's default branch, or on one such as `main` or `release/*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protected: Option<bool>,
    /// The repositories that a `git push` or a `gh pr create`, `edit` or `comment` would write to, as globs such as `github.com/acme/*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<OneOrMore>,
    /// Whether a `git push` would send a change to CI's own files, such as `.github/workflows`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes_ci: Option<bool>,
    /// Whether the program is handed code that is in no file, in an argument or on its standard input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inline: Option<bool>,
    /// Patterns much as in `.gitignore`; the last match wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<OneOrMore>,
    /// Which uses of `path` the rule is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<OneOrMore<Access>>,
    /// Narrows `access` to reads that may show the file to the model, or to writes that replace all of its content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Treatment>,
    /// Looks only at existing files whose present content git does not have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncommitted: bool,
    /// Whether the action would lose work that git cannot give back. With `path`, only those files are looked at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loses: Option<bool>,
    /// `false` looks only at the files that git does not ignore; `true` needs it to ignore all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<bool>,
    /// Whether the path is in a git checkout, other than the home folder and its hidden folders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<bool>,
    /// Only paths outside the project, in a worktree that `git worktree add` made in the project's repository.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
    /// Host names, or globs such as `*.python.org`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<OneOrMore>,
    /// With `host`: the ports. A URL that names none has the usual one of its scheme.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<OneOrMore<u16>>,
    /// With `host`: globs over `host:port/path?query`, decoded and in lower case. A `!` makes an exception.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<OneOrMore>,
    /// HTTP methods, with `host` or `command`. A `GET` or `HEAD` is one only if it is literal and has no body.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<OneOrMore>,
    /// Names of variables set for a program, or globs such as `RUST_*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub env: Option<OneOrMore>,
    /// With `env`: the values, or globs over them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<OneOrMore>,
    /// With `env`: whether a variable that can load code, such as `NODE_OPTIONS`, has a value that is known not to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vetted: Option<bool>,
    /// Names of variables whose value the call would print, or globs such as `*_TOKEN`. A `!` makes an exception.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prints: Option<OneOrMore>,
    /// Kinds of statement that a database client would send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<OneOrMore<Statement>>,
    /// On an allow: the ask rules or packs that do not apply to what it matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overrides: Option<OneOrMore>,
    /// On an allow: what the sandbox opens for the commands that it matches, or `false` to run them outside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<OrFalse<OpeningsSpec>>,
    /// On an ask: how long its requests wait, in place of the policy's `expires_after`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub expires_after: Option<Lifetime>,
    /// On an ask: the people or `group:NAME`s of whom one must approve, on the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvers: Option<OneOrMore<Principal>>,
    /// With `approvers`: the agent's owner does not count as one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub others_only: bool,
    /// A short code for the model and the audit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason_code: Option<String>,
    /// Advice for the model, added to a denial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

fn rule_effects(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "enum": [Effect::Allow, Effect::Ask, Effect::Deny] })
}

impl RuleSpec {
    /// A rule that still lacks what it is about.
    pub fn new(id: String, effect: Effect) -> Self {
        Self {
            id,
            effect,
            tool: None,
            read_only: false,
            input: None,
            command: None,
            launchers: None,
            exact: false,
            flags: None,
            path: None,
            access: None,
            when: None,
            uncommitted: false,
            subcommand: None,
            project: None,
            branch: None,
            remote: None,
            protected: None,
            repository: None,
            changes_ci: None,
            inline: None,
            checkout: None,
            worktree: false,
            method: None,
            sql: None,
            overrides: None,
            sandbox: None,
            ignored: None,
            loses: None,
            prints: None,
            host: None,
            port: None,
            url: None,
            env: None,
            value: None,
            vetted: None,
            expires_after: None,
            approvers: None,
            others_only: false,
            reason_code: None,
            message: None,
        }
    }

    /// Replaces `launchers` with the commands that they stand for.
    pub(crate) fn spell_out_launchers(&mut self) {
        if let (Some(commands), Some(launchers)) = (&self.command, self.launchers.take()) {
            self.command = OneOrMore::of(launchers::spelled_out(commands, &launchers));
        }
    }

    /// Whether it allows nothing, and only opens the sandbox.
    pub fn only_opens(&self) -> bool {
        let about = [&self.tool, &self.command, &self.path, &self.host, &self.env, &self.prints];
        self.sandbox.is_some() && self.sql.is_none() && about.iter().all(|key| key.is_none())
    }

    /// The input fields whose condition askgate does not know, and so takes for a maybe.
    pub fn unknown_conditions(&self) -> impl Iterator<Item = &String> {
        let is_unknown = |written: &Value| {
            let mut condition = Condition::new(written.clone());
            while let Ok(Condition::Not(inner)) = condition {
                condition = Ok(*inner);
            }
            matches!(condition, Ok(Condition::Unknown))
        };
        self.input.iter().flatten().filter(move |(_, written)| is_unknown(written)).map(|(field, _)| field)
    }
}

/// A shell `command`, or a `tool` with its `input`, and the outcome that it should have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a test object")]
pub struct TestCase {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Input>,
    pub expect: Effect,
}

impl Document {
    /// A first version, with nothing but a default and rules.
    pub fn new(default: Fallback, rules: Vec<RuleSpec>) -> Self {
        Self {
            schema: None,
            version: NonZeroU32::MIN,
            description: None,
            include: Vec::new(),
            disable: Vec::new(),
            default: Some(default),
            expires_after: None,
            retention: None,
            undo: None,
            sandbox: None,
            require_schema: false,
            notify: Vec::new(),
            notify_end: false,
            notify_desktop: None,
            server: None,
            wrappers: Vec::new(),
            rules,
            tests: Vec::new(),
        }
    }
}

impl<R: DeserializeOwned> Document<R> {
    pub fn parse(source: &Source) -> Result<Self> {
        Ok(json::parse(&source.name, &source.text)?)
    }
}

/// A value, or a list of at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct OneOrMore<T = String>(Vec<T>);

impl<T> OneOrMore<T> {
    pub fn one(item: T) -> Self {
        Self(vec![item])
    }

    /// `None` for an empty list.
    pub fn of(items: impl IntoIterator<Item = T>) -> Option<Self> {
        Some(Self(items.into_iter().collect())).filter(|list| !list.is_empty())
    }

    pub fn into_vec(self) -> Vec<T> {
        self.0
    }
}

impl<T> std::ops::Deref for OneOrMore<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Serialize> Serialize for OneOrMore<T> {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [one] => one.serialize(to),
            more => more.serialize(to),
        }
    }
}

// By hand, because an untagged enum would say only that no variant matched.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(de::value::StrDeserializer::new(text))?])
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(de::value::U64Deserializer::new(number))?])
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
            }
        }

        let items = from.deserialize_any(Visitor(std::marker::PhantomData))?;
        if items.is_empty() {
            return Err(de::Error::custom("an empty list matches nothing; fill it or remove it"));
        }
        Ok(Self(items))
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMore<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMore{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let item = generator.subschema_for::<T>();
        schemars::json_schema!({ "anyOf": [item, { "type": "array", "items": item, "minItems": 1 }] })
    }
}
