//! A call as its host presents it, and as the database keeps it.

use std::path::{Path, PathBuf};

use askgate_analysis::{Actions, Environment};
use askgate_common::text_enum;
use askgate_policy::{Call, Input, Lifetime};
use ring::digest::{Context as Digest, SHA256, digest};
use serde_json::Value;

use crate::{Sandbox, Time};

/// Starts the `tool_use_id` that askgate makes for a call that came without one.
pub(crate) const MADE_ID: &str = "askgate_";

#[derive(Clone, Debug)]
pub struct HostCall {
    pub id: CallId,
    pub call: Call,
    pub options: HostOptions,
}

/// A `tool_use_id` is unique only within its session and agent.
#[derive(Clone, Debug)]
pub struct CallId {
    pub host: Host,
    pub session: String,
    /// Empty for the main agent.
    pub agent: String,
    pub tool_use_id: String,
}

/// What the host can do about a call.
#[derive(Clone, Debug)]
pub struct HostOptions {
    /// How long it will wait for a person; `None` if nobody can answer.
    pub max_wait: Option<Lifetime>,
    /// The client process behind the call, if there is one.
    pub client_pid: Option<i32>,
    /// It can show the dialog of a tool that is a question to the user.
    pub has_dialog: bool,
    /// If not, an allow would override a deny of its own, so it is told nothing instead.
    pub takes_allow: bool,
    /// Says whether a person is at it, and it would judge a call that askgate passes.
    pub decides: fn(&Environment) -> bool,
    /// Names a rule of the host's own by which it is sure to refuse the call, whatever a person says.
    pub refuses: fn(&Call, &Actions) -> Option<String>,
    pub transcript: Option<Transcript>,
    pub sandbox: Option<Sandbox>,
    /// The id of the shell call that this one was found in.
    pub parent: Option<String>,
}

/// The host's record of a session. It is read only for a call that is held.
#[derive(Clone, Debug)]
pub struct Transcript {
    pub file: PathBuf,
    pub title: fn(&Path) -> Option<String>,
}

impl HostOptions {
    /// For a host that has no rules of its own and no client process.
    pub fn plain(max_wait: Option<Lifetime>, has_dialog: bool) -> Self {
        Self {
            max_wait,
            client_pid: None,
            has_dialog,
            takes_allow: true,
            decides: |_| false,
            refuses: |_, _| None,
            transcript: None,
            sandbox: None,
            parent: None,
        }
    }
}

/// A call from the database. Its host can make it a [`Call`] again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StoredCall {
    pub host: Host,
    pub tool: String,
    pub external: bool,
    pub input: Input,
    pub cwd: PathBuf,
    /// Empty if the host did not tell.
    pub project: PathBuf,
}

text_enum! {
    /// Where a call comes from.
    pub enum Host {
        ClaudeCode = "claude-code",
        /// A shell command in the text of a Claude Code skill.
        Skill = "claude-code-skill",
        AgentSdk = "agent-sdk",
        ManagedAgents = "managed-agents",
        Codex = "codex",
        Gemini = "gemini",
        Copilot = "copilot",
    }
}

impl Host {
    /// Whether the host says when a call has run. If it does not, a released call counts as run.
    pub(crate) fn reports_finish(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex | Self::Gemini | Self::Copilot)
    }

    /// Whether it starts a process for each call, and decides by itself when askgate has no opinion. The others
    /// come to askgate only when they cannot decide.
    pub(crate) fn runs_a_hook(self) -> bool {
        !matches!(self, Self::AgentSdk | Self::ManagedAgents)
    }

    /// The actor on record for what the host settles.
    pub(crate) fn actor(self) -> String {
        format!("host:{}", if self == Self::Skill { Self::ClaudeCode } else { self })
    }
}

impl CallId {
    /// A `tool_use_id` for a call that came without one.
    pub fn make() -> String {
        format!("{MADE_ID}{}", ulid::Ulid::generate())
    }

    /// The same, by which [`crate::Gate::has_judged`] can find the call from its session and its time.
    pub fn make_at(session: &str, at: Time) -> String {
        format!("{}{}", id_start(session, at), ulid::Ulid::generate())
    }
}

pub(crate) fn id_start(session: &str, at: Time) -> String {
    let both = digest(&SHA256, format!("{} {session}", at.millis()).as_bytes());
    format!("{MADE_ID}{}", hex::encode(&both.as_ref()[..6]))
}

/// Equal for two calls of one tool with one input, whatever the order of their keys.
pub(crate) fn fingerprint(tool: &str, input: &Input) -> Vec<u8> {
    let mut digest = Digest::new(&SHA256);
    feed(&mut digest, b't', tool.as_bytes());
    feed_object(&mut digest, input);
    digest.finish().as_ref().to_vec()
}

fn feed(digest: &mut Digest, tag: u8, bytes: &[u8]) {
    digest.update(&[tag]);
    digest.update(&(bytes.len() as u64).to_le_bytes());
    digest.update(bytes);
}

fn feed_object(digest: &mut Digest, object: &Input) {
    let mut fields: Vec<_> = object.iter().collect();
    fields.sort_by_key(|(key, _)| *key);
    feed(digest, b'{', &(fields.len() as u64).to_le_bytes());
    for (key, value) in fields {
        feed(digest, b'k', key.as_bytes());
        feed_value(digest, value);
    }
}

fn feed_value(digest: &mut Digest, value: &Value) {
    match value {
        Value::Object(object) => feed_object(digest, object),
        Value::Array(items) => {
            feed(digest, b'[', &(items.len() as u64).to_le_bytes());
            items.iter().for_each(|item| feed_value(digest, item));
        }
        Value::String(text) => feed(digest, b's', text.as_bytes()),
        scalar => feed(digest, b'v', scalar.to_string().as_bytes()),
    }
}
