//! The one function that gives a call its verdict.

mod facts;
mod host_denies;

use askgate_analysis::{Access, Action, Actions};
pub use facts::{Confinement, HostFacts, Records, ReusedId, SchemaCheck, SessionSandbox};
pub use host_denies::{Denied, HostDeny};

use crate::layers::Setting;
use crate::{Call, Decision, Effect, Layers, Opening, Placement, Quorum, Revision, Ruling, Tool, ToolKind};

/// The reason code of a call that must be sent again, as one that may leave its host's own sandbox.
pub const HOST_SANDBOX: &str = "host_sandbox";

/// What is to become of a call. Only [`judge`] makes one, and nothing can change it afterwards.
#[derive(Debug)]
pub struct Verdict {
    ruling: Ruling,
    quorum: Quorum,
}

/// Judges a call whose `actions` came from [`Layers::actions`]. The hook, `explain` and the check of an approval all
/// call this function, so they cannot disagree.
pub fn judge(layers: &Layers, records: &Records, call: &Call, actions: Actions, host: &HostFacts) -> Verdict {
    let marked = matches!(records.schema, SchemaCheck::Valid { is_read_only: true })
        .then(|| Call { tool: Tool { is_marked_read_only: true, ..call.tool.clone() }, ..call.clone() });
    let call = marked.as_ref().unwrap_or(call);
    let setting = Setting { is_attended: host.is_attended, ..Setting::default() };
    let mut ruling = layers.rule(call, actions, setting);
    let reuse = records.reused_id.map(|reuse| match reuse {
        ReusedId::HasRun => Decision::because(Effect::Deny, "already_executed"),
        ReusedId::OtherInput => Decision::because(Effect::Deny, "input_mismatch"),
    });
    if let Some(decision) =
        reuse.or_else(|| invalid_input_or_dialog(layers, records, call, &ruling.decision, host))
    {
        return Verdict { ruling: Ruling { decision, ..ruling }, quorum: Quorum::default() };
    }

    ruling = layers.apply_grants_and_sandbox(&records.grants, call, ruling, host);
    ruling = layers.allow_open_read(call, ruling, host);
    if let Some(why) = &records.saving_failure
        && ruling.decision.effect < Effect::Ask
        && ruling.actions.destroyed().any(|(access, _)| access == Access::Delete)
    {
        let advice = Some(format!("It deletes files, and nothing could be saved for undo: {why}."));
        ruling.decision = Decision { advice, ..Decision::because(Effect::Ask, "saving_failed") };
    }
    if ruling.decision.effect == Effect::Pass && !host.can_pass {
        ruling.decision.effect = Effect::Ask;
    }
    if ruling.decision.effect != Effect::Ask {
        return Verdict { ruling, quorum: Quorum::default() };
    }

    // Nobody is asked if their answer could change nothing.
    if let Some(deny) = host.denies.iter().find(|deny| deny.surely_matches(call, &ruling.actions)) {
        let advice = format!("The client's own rule {} refuses it.", deny.name);
        ruling.decision = denial("host_denied", advice);
        return Verdict { ruling, quorum: Quorum::default() };
    }
    if let Some(advice) = host.way_out.as_ref().filter(|_| needs_more_than_files(&ruling)) {
        ruling.decision = denial(HOST_SANDBOX, advice);
        return Verdict { ruling, quorum: Quorum::default() };
    }
    let quorum = layers.quorum(call, &ruling, host.is_attended);
    if let Some(denial) = quorum.unreachable_from(records.server.as_ref()) {
        ruling.decision = denial;
    } else if quorum.is_empty() && records.is_approved_in_parent {
        ruling.decision = Decision::because(Effect::Allow, "approved_in_shell");
    }
    Verdict { ruling, quorum }
}

/// The decision for a call that no grant or approval bears on. A malformed input is denied, and a tool that is itself
/// a question to the user is left to the host.
fn invalid_input_or_dialog(
    layers: &Layers,
    records: &Records,
    Call { tool, .. }: &Call,
    by_rules: &Decision,
    host: &HostFacts,
) -> Option<Decision> {
    let is_denied_by_rule = by_rules.effect == Effect::Deny && by_rules.rule_id.is_some();
    match &records.schema {
        SchemaCheck::Invalid(faults) => Some(denial("schema_invalid", faults)),
        SchemaCheck::Missing if tool.external && layers.requires_schema() => {
            Some(denial("schema_missing", "The user must first run `askgate schemas sync`."))
        }
        SchemaCheck::Missing | SchemaCheck::Valid { .. } if !tool.is(ToolKind::Dialog) => None,
        _ if !host.shows_questions => {
            Some(denial("own_dialog", "This app cannot show the tool's dialog; ask in plain text."))
        }
        _ if is_denied_by_rule => Some(by_rules.clone()),
        _ => Some(Decision::because(Effect::Pass, "own_dialog")),
    }
}

/// Whether a host's own sandbox is likely to stop the call. Such a sandbox keeps git's folder read-only.
fn needs_more_than_files(Ruling { placement, actions, .. }: &Ruling) -> bool {
    let by_placement = match placement {
        Some(Placement::Outside { .. }) => true,
        Some(Placement::Inside { openings, stubs, .. }) => {
            !stubs.is_empty() || openings.iter().any(Opening::lasts)
        }
        Some(Placement::Unconfined(_)) | None => false,
    };
    by_placement
        || actions.runs().any(|run| run.name() == "git")
        || actions.steps.iter().any(|step| matches!(step.action, Action::Host(_)))
}

fn denial(reason_code: &str, advice: impl Into<String>) -> Decision {
    Decision { advice: Some(advice.into()), ..Decision::because(Effect::Deny, reason_code) }
}

impl Verdict {
    pub fn effect(&self) -> Effect {
        self.ruling.decision.effect
    }

    /// The effect, with the rule or the reason behind it.
    pub fn decision(&self) -> &Decision {
        &self.ruling.decision
    }

    /// The other ask rules that surely hold the call.
    pub fn other_rules(&self) -> impl Iterator<Item = &Decision> {
        let is_other =
            |other: &&Decision| other.rule_id.is_some() && other.rule_id != self.decision().rule_id;
        self.ruling.asking.iter().filter(is_other)
    }

    /// The policy that decided.
    pub fn revision(&self) -> &Revision {
        &self.ruling.revision
    }

    pub fn actions(&self) -> &Actions {
        &self.ruling.actions
    }

    /// Where the call is to run. `None` if it is denied, or if no sandbox has a part in it.
    pub fn placement(&self) -> Option<&Placement> {
        self.ruling.placement.as_ref().filter(|_| self.effect() != Effect::Deny)
    }

    /// The approvers that rules name for a held call, also if it is denied because they cannot be reached.
    pub fn quorum(&self) -> &Quorum {
        &self.quorum
    }

    /// For judging the same call again without analysing it again.
    pub fn into_actions(self) -> Actions {
        self.ruling.actions
    }
}
