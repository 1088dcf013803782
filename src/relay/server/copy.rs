//! What leaves the machine: a request in words and lines, with its credentials masked.

use anyhow::Result;
use askgate_common::patch;
use askgate_common::text::shortened;
use askgate_gate::{Context, FindingRecord, Request, Status, Time};
use askgate_policy::{Effect, Match};
use askgate_review::layout::{self, Body};
use askgate_review::masked::{self, MaskedInput};
use askgate_review::view;
use askgate_server::protocol::{Action, Block, Call, Detail, Heading, LARGEST_BODY, Mark, Submission};

use crate::relay::queue::LONGEST_OFFER;

const LONGEST_NAME: usize = 200;

pub(super) fn submission(request: &Request, offer: Vec<String>) -> Result<Submission> {
    let (record, [repository, branch, title]) = (&request.record, view::session(request));
    let MaskedInput { blocks, is_masked, is_whole } = MaskedInput::of(request);
    let name = |text: &str| shortened(text, LONGEST_NAME).into_owned();
    let heading = Heading {
        session_id: name(&record.session_id),
        tool_use_id: name(&record.tool_use_id),
        tool_name: name(&record.tool_name),
        repository: name(&repository.unwrap_or_default()),
        branch: branch.as_deref().map(name),
        matched_rule: record.matched_rule.as_deref().map(name),
        leaves_sandbox: request.leaves_sandbox(),
        summary: Some(masked::summary(request)),
        title,
    };
    let detail = Detail {
        folder: request.cwd.display().to_string(),
        reasons: layout::reasons(request),
        input: Some(blocks.into_iter().chain(layout::pushed(request)).filter_map(block).collect()),
        is_masked,
        actions: request.context.findings.iter().map(|found| action(found, &request.context)).collect(),
    };
    let mut call = Call { heading, detail, approvers: request.context.quorum.approvers.clone() };
    // Part of a call is never shown for the whole.
    if serde_json::to_vec(&call)?.len() > LARGEST_BODY - 8 * LONGEST_OFFER || !is_whole {
        call.detail.input = None;
    }
    let left = record.expires_at.since(Time::now()).as_secs().try_into().ok();
    let seconds_left = left.filter(|_| record.status == Status::Pending).unwrap_or(0);
    Ok(Submission { call, offer, seconds_left, has_agent_gone: false })
}

fn action(FindingRecord { action, depth, rule, .. }: &FindingRecord, context: &Context) -> Action {
    let verdict = match rule {
        None => "no rule allows this".into(),
        Some((_, id, Match::Maybe)) => format!("might match {id}"),
        Some((Effect::Allow, id, _)) => format!("allowed by {id}"),
        Some((Effect::Pass | Effect::Ask, id, _)) => format!("held by {id}"),
        Some((Effect::Deny, id, _)) => format!("denied by {id}"),
    };
    let is_allowed = matches!(rule, Some((Effect::Allow, ..)));
    Action { words: "↳ ".repeat(*depth) + &context.masked(action), is_allowed, verdict }
}

fn block(layout::Block { label, body }: layout::Block) -> Option<Block> {
    let mark = |mark| match mark {
        patch::Mark::Removed => Mark::Removed,
        patch::Mark::Added => Mark::Added,
        patch::Mark::Kept | patch::Mark::Place => Mark::Kept,
    };
    let lines = match body {
        Body::Text(text) | Body::Command(text) => {
            text.split('\n').map(|line| (Mark::Text, line.to_owned())).collect()
        }
        Body::Change(lines) | Body::File(lines) => {
            lines.into_iter().map(|(own, line)| (mark(own), line)).collect()
        }
        Body::Heading => return None,
    };
    Some(Block { label, lines })
}
