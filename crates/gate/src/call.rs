//! A call as its host presents it, and as the database keeps it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use askgate_analysis::{Environment, Variables};
use askgate_policy::{Call, HostFacts, Input, Lifetime};
use ring::digest::{Context as Digest, SHA256};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Host;
use crate::created::Created;

/// Starts the `tool_use_id` that askgate makes for a call that came without one.
pub(crate) const MADE_ID: &str = "askgate_";

#[derive(Clone, Debug)]
pub struct HostCall {
    pub id: CallId,
    pub call: Call,
    /// What the event itself tells. An [`crate::Adapter`] adds what the host's settings do.
    pub facts: HostFacts,
    pub options: HostOptions,
    pub(crate) created: Rc<Created>,
}

/// A `tool_use_id` is unique only within its session and agent.
#[derive(Clone, Debug)]
pub struct CallId {
    pub host: &'static Host,
    pub session: String,
    /// Empty for the main agent.
    pub agent: String,
    pub tool_use_id: String,
    /// For a host that presents one call twice, the second time with no id: a text that is equal for both.
    pub key: Option<String>,
}

/// How the host wants a call handled. None of this has a say in the verdict's rules.
#[derive(Clone, Debug, Default)]
pub struct HostOptions {
    /// How long the host will wait for a person; `None` if nobody can answer.
    pub max_wait: Option<Lifetime>,
    /// The client process behind the call, if there is one.
    pub client_pid: Option<i32>,
    /// The client's command line, if the client has hidden it from the system.
    pub client_arguments: Option<Vec<String>>,
    /// A held call also opens the client's own dialog.
    pub opens_dialog: bool,
    /// The call is only judged and recorded, and the host is told nothing.
    pub is_observed: bool,
    /// An allow would override a limit of the host's own, so the host is told nothing instead.
    pub withholds_allow: bool,
    /// The call is a shell command before which the host lets askgate put lines.
    pub can_confine: bool,
    /// The input as the host has it, if askgate's lines have been taken off the call's own.
    pub rewritten: Option<Input>,
    pub parent: Option<Parent>,
    /// How long a finished call ran, if the host tells.
    pub duration: Option<Duration>,
}

/// The shell call that another call was found in.
#[derive(Clone, Debug)]
pub struct Parent {
    pub tool_use_id: String,
    /// The field of the parent's input that must hold all of `text`.
    pub field: &'static str,
    pub text: String,
}

/// A call from the database. Its host can make it a [`Call`] again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StoredCall {
    pub host: String,
    pub tool: String,
    pub external: bool,
    pub input: Input,
    pub cwd: PathBuf,
    /// Empty if the host did not tell.
    pub project: PathBuf,
    /// Only a request keeps this.
    pub environment: Option<StoredEnvironment>,
}

/// The hook's environment, as far as judging a call has used it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StoredEnvironment {
    home: String,
    is_home_unsure: bool,
    tmp: String,
    variables: BTreeMap<String, String>,
}

impl StoredEnvironment {
    pub(crate) fn of(Environment { folders, variables, .. }: &Environment) -> Self {
        Self {
            home: folders.home.written().to_owned(),
            is_home_unsure: folders.is_home_unsure,
            tmp: folders.tmp.written().to_owned(),
            variables: variables.seen(),
        }
    }

    /// Puts it in the place of this process's own.
    pub fn apply_to(self, env: &mut Environment) {
        env.folders.home = env.resolve(self.home.as_ref());
        env.folders.tmp = env.resolve(self.tmp.as_ref());
        env.folders.is_home_unsure = self.is_home_unsure;
        env.variables = Variables::stored(self.variables);
    }
}

impl HostCall {
    pub fn new(id: CallId, mut call: Call, options: HostOptions) -> Self {
        let created = Rc::new(Created::by(&id.session));
        call.env.created = created.clone();
        id.host.marks.all().for_each(|mark| call.env.variables.assume_set(mark));
        let facts = HostFacts { can_pass: id.host.runs_a_hook, ..HostFacts::default() };
        Self { id, call, created, facts, options }
    }

    /// Of the input that the host runs.
    pub(crate) fn sent_fingerprint(&self) -> Vec<u8> {
        fingerprint(&self.call.tool.name, self.options.rewritten.as_ref().unwrap_or(&self.call.input))
    }
}

impl CallId {
    /// A call that came without a `tool_use_id` gets a new one.
    pub fn new(
        host: &'static Host,
        session: String,
        agent: Option<String>,
        tool_use_id: Option<String>,
    ) -> Self {
        let tool_use_id = tool_use_id.unwrap_or_else(made_id);
        Self { host, session, agent: agent.unwrap_or_default(), tool_use_id, key: None }
    }

    /// `None` for an app that names no sessions. All of its calls are then recorded under the host's name.
    pub(crate) fn named_session(&self) -> Option<&str> {
        Some(&*self.session).filter(|session| *session != self.host.name)
    }

    pub(crate) fn key_digest(&self) -> Option<Vec<u8>> {
        self.key.as_ref().map(|key| fingerprint(key, &Input::new()))
    }
}

pub(crate) fn made_id() -> String {
    format!("{MADE_ID}{}", ulid::Ulid::generate())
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
