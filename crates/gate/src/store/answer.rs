//! What a host is told. Only the store makes an allow, so nothing is allowed without its record.

use std::borrow::Cow;

use anyhow::Result;
use askgate_policy::{Decision, HOST_SANDBOX, Input};
use serde::Serialize;

use super::calls::RowId;
use super::{Store, Survives};
use crate::context::{NOT_SAVED, SANDBOX_CHANGED, SCRIPT_CHANGED};
use crate::{Dispatch, HostCall};

#[derive(Debug)]
pub enum Answer<'c> {
    Allow(Permit<'c>),
    /// With the message for the model.
    Deny(String),
    /// The host's own rules decide. If they allow the call, it must run with this input in place of its own.
    Pass(Option<Input>),
}

/// Shows that an allow was recorded. A host's allow reply holds one, and in JSON it is the input that was allowed.
#[must_use]
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Permit<'c> {
    input: Cow<'c, Input>,
    #[serde(skip)]
    by_person: bool,
    #[serde(skip)]
    is_rewritten: bool,
    #[serde(skip)]
    obstacle: Option<String>,
}

/// An answer on record that has yet to reach its host.
#[must_use]
#[derive(Debug)]
pub struct Recorded<'c> {
    pub(super) row: RowId,
    pub(super) answer: Answer<'c>,
}

impl Recorded<'_> {
    pub(crate) fn is_denial(&self) -> bool {
        matches!(self.answer, Answer::Deny(_))
    }
}

impl Permit<'_> {
    pub fn by_person(&self) -> bool {
        self.by_person
    }

    /// Why the call may fail in the sandbox.
    pub fn obstacle(&self) -> Option<&str> {
        self.obstacle.as_deref()
    }

    /// Whether the host must run this input in place of the model's.
    pub fn is_rewritten(&self) -> bool {
        self.is_rewritten
    }
}

impl<'c> Answer<'c> {
    pub(super) fn allow(
        HostCall { call, options, .. }: &'c HostCall,
        dispatch: Dispatch,
        by_person: bool,
    ) -> Self {
        if options.withholds_allow {
            return Self::Pass(None);
        }
        let Dispatch { input, obstacle, .. } = dispatch;
        let (is_rewritten, input) = (input.is_some(), input.map_or(Cow::Borrowed(&call.input), Cow::Owned));
        Self::Allow(Permit { input, by_person, is_rewritten, obstacle })
    }

    pub(super) fn deny(decision: &Decision) -> Self {
        Self::Deny(Self::denial_text(decision))
    }

    /// A rule id, a reason code and advice meant for the model: a denial tells it nothing else.
    pub(crate) fn denial_text(decision: &Decision) -> String {
        let by = decision.rule_id.as_ref().map_or_else(|| "askgate".to_owned(), |id| format!("rule {id}"));
        let reason = decision.reason_code.as_ref().map_or_else(String::new, |code| format!(" ({code})"));
        let next = match decision.reason_code.as_deref() {
            Some(SCRIPT_CHANGED | SANDBOX_CHANGED | NOT_SAVED) => "Send the call again if you still want it.",
            Some(HOST_SANDBOX) => "It has not run.",
            _ => "Do not retry this call.",
        };
        advised(format!("Denied by {by}{reason}. {next}"), decision)
    }

    pub(super) fn refused(decision: &Decision) -> Self {
        Self::Deny(advised(
            format!("A person refused this call{}. Do not retry it.", grounds(decision)),
            decision,
        ))
    }

    /// The id of a parked request is all that `askgate resume` can later name the call by.
    pub(super) fn unanswered(decision: &Decision, parked_as: Option<&str>, has_waited: bool) -> Self {
        let cause = if has_waited { "Nobody answered in time" } else { "The user is away" };
        let parked = parked_as
            .map(|id| format!(" It is parked as {id}, for the user to answer later."))
            .unwrap_or_default();
        let text = format!(
            "{cause}, so this call did not run{}. Do not retry it. Go on with other work, and mention this call when you report at the end.{parked}",
            grounds(decision)
        );
        Self::Deny(advised(text, decision))
    }
}

fn advised(text: String, decision: &Decision) -> String {
    decision.advice.iter().fold(text, |text, advice| format!("{text} {advice}"))
}

/// ` (rule ask-publish, publishes)`. That no rule matched is nothing that a model can act on.
fn grounds(Decision { rule_id, reason_code, .. }: &Decision) -> String {
    let rule = rule_id.iter().map(|id| format!("rule {id}"));
    let parts: Vec<String> = rule.chain(reason_code.clone().filter(|code| code != "default")).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

impl Store {
    pub fn deliver<T>(
        &self,
        Recorded { row, answer }: Recorded,
        send: impl FnOnce(Answer) -> Result<T>,
    ) -> Result<T> {
        let is_silence = matches!(answer, Answer::Pass(_));
        let sent = send(answer)?;
        let mark =
            || self.write_one(Survives::Crash, "UPDATE calls SET wrote_back = 1 WHERE id = ?", [row.0]);
        // The host has its answer, and failing now would contradict it.
        if !is_silence && let Err(why) = mark() {
            askgate_common::text::warn(why);
        }
        Ok(sent)
    }
}
