//! What a button sends back: a request's id, an answer, and a secret that is good for just those.

use askgate_gate::{Phone, Request, Time};
use jiff::SignedDuration;
use ring::digest::{SHA256, digest};
use ring::hmac;
use serde_json::json;

use super::ntfy::Action;

/// How long a request's buttons work.
const LIFETIME: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Button {
    Approve,
    Deny,
    /// With the digest of what the message said that this allows.
    ApproveForSession(String),
}

/// A message on the topic for answers. Anyone who knows that topic can have written it.
pub(super) struct Press<'t> {
    pub request: &'t str,
    answer: &'t str,
    secret: Vec<u8>,
}

impl Button {
    pub fn for_session(offer: &[String]) -> Self {
        Self::ApproveForSession(hex::encode(
            &digest(&SHA256, json!(offer).to_string().as_bytes()).as_ref()[..12],
        ))
    }

    pub fn on(&self, request: &Request, phone: &Phone) -> Action {
        let (label, answer) = match self {
            Self::Approve => ("Approve", "approve".into()),
            Self::Deny => ("Deny", "deny".into()),
            Self::ApproveForSession(offer) => ("Approve for the session", format!("session:{offer}")),
        };
        let secret = hmac::sign(&key(phone), &signed(request, &answer));
        action(phone, label, format!("{} {answer} {}", request.record.id, hex::encode(secret)))
    }
}

impl<'t> Press<'t> {
    pub fn parse(text: &'t str) -> Option<Self> {
        let [request, answer, secret] = text.split(' ').collect::<Vec<_>>().try_into().ok()?;
        Some(Self { request, answer, secret: hex::decode(secret).ok()? })
    }

    /// The button that was pressed, if this machine made it for this very request and it still works.
    pub fn verify(&self, request: &Request, phone: &Phone, now: Time) -> Option<Button> {
        hmac::verify(&key(phone), &signed(request, self.answer), &self.secret).ok()?;
        let button = match self.answer {
            "approve" => Button::Approve,
            "deny" => Button::Deny,
            other => Button::ApproveForSession(other.strip_prefix("session:")?.to_owned()),
        };
        has_buttons(request, now).then_some(button)
    }
}

/// Whether the request can be answered from the phone now. One that names approvers is answered on the server only.
pub(super) fn has_buttons(request: &Request, now: Time) -> bool {
    // A request from the future shows that the clock was set back.
    let age = now.since(request.record.created_at);
    request.is_unanswered(now)
        && request.context.quorum.is_empty()
        && (SignedDuration::from_mins(-1)..LIFETIME).contains(&age)
}

/// A button that publishes `body` to the topic for answers.
pub(super) fn action(phone: &Phone, label: &str, body: String) -> Action {
    let login = phone
        .buttons_need_token
        .then(|| ("Authorization".into(), format!("Bearer {}", phone.route.token).into()));
    let url = format!("{}/{}", phone.route.url, phone.answers);
    Action {
        action: "http".into(),
        label: label.into(),
        url,
        body,
        headers: login.into_iter().collect(),
        clear: true,
    }
}

fn key(phone: &Phone) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, phone.key.as_bytes())
}

fn signed(Request { record, cwd, .. }: &Request, answer: &str) -> Vec<u8> {
    json!([record.id, answer, record.tool_name, record.input, cwd.to_string_lossy()]).to_string().into()
}
