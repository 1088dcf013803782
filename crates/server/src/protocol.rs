//! The JSON that machines and the server exchange. Its doc comments are the OpenAPI description's.

use std::time::Duration;

use anyhow::Result;
use askgate_common::address::Address;
use askgate_common::names::{Approvers, Name, Principal};
use askgate_common::text_enum;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keys::{PublicKey, SigningKey, sha256};

/// The most bytes in the body of an HTTP request.
pub const LARGEST_BODY: usize = 1 << 20;
/// The longest that a `GET` waits for a change. Proxies commonly give up on a silent reply after 30 seconds.
pub const LONGEST_WAIT: Duration = Duration::from_secs(25);
/// Starts the `actor` of a decision that was made here.
pub const WEB_ACTOR: &str = "web:";

text_enum! {
    pub enum Status {
        Pending = "pending",
        Approved = "approved",
        Denied = "denied",
        Expired = "expired",
    }
}

text_enum! {
    pub enum Choice {
        Allow = "allow",
        Deny = "deny",
    }
}

/// A machine's copy of a request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Submission {
    pub call: Call,
    /// What an approval for the session would allow from now on, in words. Empty if there can be none.
    pub offer: Vec<String>,
    /// How long it stays open, at most a day. It is not a time, since clocks differ.
    pub seconds_left: u32,
    /// The agent that asked has ended. A repeat of the submission may change this, and nothing else.
    #[serde(default)]
    pub has_agent_gone: bool,
}

/// All that a person is shown of a held call, with credentials masked. It never changes.
// Both sides hash it as they write it. So a new field must be left out while it is empty, or older machines break.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub heading: Heading,
    pub detail: Detail,
    /// Each of these approvals is needed. If there are none, the owner's is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Approvers>,
}

/// What a list shows.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Heading {
    pub session_id: String,
    pub tool_use_id: String,
    pub tool_name: String,
    pub repository: String,
    pub branch: Option<String>,
    pub matched_rule: Option<String>,
    /// An approval has it run outside the sandbox.
    #[serde(default)]
    pub leaves_sandbox: bool,
    /// The call in one line. Null once inputs have been dropped.
    pub summary: Option<String>,
    /// The session's title or first prompt. It is dropped with the inputs.
    pub title: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Detail {
    pub folder: String,
    /// Why the call is held, in sentences.
    pub reasons: Vec<String>,
    /// Every field of the input. Null if it was too large, or masking would hide more than tokens, and then the call cannot be approved here.
    pub input: Option<Vec<Block>>,
    /// Whether credentials in the input were replaced by `***`.
    pub is_masked: bool,
    /// What the call would do.
    pub actions: Vec<Action>,
}

/// A command, a diff or another field of an input.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Block {
    pub label: String,
    pub lines: Vec<(Mark, String)>,
}

text_enum! {
    /// What a line of a block is.
    pub enum Mark {
        Text = "text",
        Kept = "kept",
        Added = "added",
        Removed = "removed",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Action {
    pub words: String,
    pub is_allowed: bool,
    /// What the rules say of it, in words.
    pub verdict: String,
}

/// What a machine's own queue says of a request that has ended. That queue has the last word.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub status: Status,
    pub actor: Option<String>,
    pub run: Run,
    pub reason_code: Option<String>,
    /// The request has expired, and the machine still takes a late decision.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_parked: bool,
}

text_enum! {
    /// Whether a call ran.
    pub enum Run {
        /// It is approved, and no agent has taken the approval yet.
        Held = "held",
        /// The agent was told to go ahead, and has not reported back.
        Released = "released",
        Ran = "ran",
        NotRun = "not_run",
        Unknown = "unknown",
    }
}

/// A person's answer, which is final.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub approval_id: String,
    pub digest: String,
    pub decision: Choice,
    /// `web:NAME`, or several of those with commas between. It is `askgate:server` if nobody could approve.
    pub actor: String,
    /// For the model, with a denial. It is dropped with the inputs.
    pub message: Option<String>,
    /// What was allowed for the rest of the session. It is dropped with the inputs.
    pub grant: Vec<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub decided_at: Timestamp,
}

/// A decision as JSON text, with the server's ES256 signature of that text.
// While the server is down, any program can listen on its port. So a machine believes only the key.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Signed {
    decision: String,
    signature: String,
}

/// A request on the server.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub id: String,
    /// Names the call as it was sent. A decision must repeat it.
    pub digest: String,
    pub status: Status,
    /// Who ended it, here or on its machine.
    pub actor: Option<String>,
    pub machine: String,
    /// The person or the group that gets the machine's requests.
    pub owner: Principal,
    /// Whose agents run on the machine.
    pub person: Option<Name>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created_at: Timestamp,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
    #[serde(flatten)]
    pub heading: Heading,
    /// Null in a list, for a machine, and once inputs have been dropped.
    pub detail: Option<Detail>,
    /// Empty wherever `detail` is null.
    pub offer: Vec<String>,
    /// The approvals that it still needs.
    pub waits_for: Vec<Approvers>,
    /// Those who have given theirs.
    pub approved_by: Vec<Name>,
    /// It has expired, and can still be decided. Its call then runs once if its session sends it again within a day.
    #[serde(default)]
    pub is_parked: bool,
    /// The agent that asked has ended, so a decision reaches it only once its session is resumed.
    #[serde(default)]
    pub has_agent_gone: bool,
    /// Whether the caller could approve it now.
    pub may_approve: bool,
    pub decision: Option<Decision>,
    /// Only for the machine that waits.
    pub signed: Option<Signed>,
    pub outcome: Option<Outcome>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Requests {
    /// The latest first.
    pub requests: Vec<Request>,
    /// Whether there are older ones, which `before` gives.
    pub has_more: bool,
}

text_enum! {
    pub enum TokenKind {
        /// It submits, watches and withdraws its own requests, and nothing else.
        Machine = "machine",
        /// A person's sign-in on one device.
        Device = "device",
        /// A person's, for scripts.
        Personal = "personal",
        /// Good once, for a sign-in.
        Link = "link",
    }
}

/// Whom a token stands for, and what server this is.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    pub token_id: String,
    pub kind: TokenKind,
    pub name: String,
    pub owner: Principal,
    pub groups: Vec<Name>,
    pub is_admin: bool,
    #[schemars(with = "String")]
    pub public_url: Address,
    /// The key that signs decisions.
    pub key: PublicKey,
    /// The `applicationServerKey` for Web Push.
    pub push_key: PublicKey,
}

/// The body of every reply that is an error.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    pub error: String,
}

impl Call {
    pub fn digest(&self, id: &str) -> Result<String> {
        Ok(sha256(&serde_json::to_vec(&(id, self))?))
    }
}

impl Signed {
    pub(crate) fn new(decision: &Decision, key: &SigningKey) -> Result<Self> {
        let decision = serde_json::to_string(decision)?;
        Ok(Self { signature: key.sign(decision.as_bytes())?, decision })
    }

    /// The decision, if that key signed it for this very request and digest.
    pub fn verify(&self, key: &PublicKey, id: &str, digest: &str) -> Option<Decision> {
        let text = Some(&self.decision).filter(|text| key.has_signed(text.as_bytes(), &self.signature))?;
        let decision: Decision = serde_json::from_str(text).ok()?;
        (decision.approval_id == id && decision.digest == digest).then_some(decision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decision_counts_only_under_its_key_for_its_request_and_digest() {
        let [key, other] = [(); 2].map(|()| SigningKey::parse(&SigningKey::generate().unwrap()).unwrap());
        let denial = Decision {
            approval_id: "apr_1".into(),
            digest: "abc".into(),
            decision: Choice::Deny,
            actor: "web:dana".into(),
            message: None,
            grant: Vec::new(),
            decided_at: Timestamp::UNIX_EPOCH,
        };
        let signed = Signed::new(&denial, &key).unwrap();
        assert_eq!(signed.verify(&key.public(), "apr_1", "abc").unwrap().actor, "web:dana");

        let turned = Signed { decision: signed.decision.replace("deny", "allow"), ..signed.clone() };
        assert!(turned.verify(&key.public(), "apr_1", "abc").is_none());
        assert!(signed.verify(&other.public(), "apr_1", "abc").is_none());
        assert!(signed.verify(&key.public(), "apr_2", "abc").is_none());
        assert!(signed.verify(&key.public(), "apr_1", "abd").is_none());
    }
}
