//! The file tools' reads, where the policy has a sandbox. Asking about a file that any confined `cat` may show
//! would protect nothing.

use askgate_analysis::{Action, FileUse, Step};

use super::{Layers, Ruling, Setting};
use crate::{
    Call, Confinement, Decision, Effect, Fallback, HostFacts, OneOrMore, Rule, RuleSpec, SandboxSpec,
    Strength, below,
};

const REASON: &str = "open_in_sandbox";

impl Layers {
    /// Allows a read that only the user's default holds, if the sandbox leaves all that it reaches open.
    pub(crate) fn allow_open_read(&self, call: &Call, judged: Ruling, host: &HostFacts) -> Ruling {
        let is_held = match judged.decision.effect {
            Effect::Ask => true,
            Effect::Pass => self.user.document.default == Some(Fallback::Host),
            Effect::Allow | Effect::Deny => false,
        };
        let is_confined =
            matches!(&host.confinement, Confinement::Available(it) if it.strength != Strength::Partial);
        if !is_held || !is_confined || !self.only_reads_open_files(call, &judged) {
            return judged;
        }
        let any_tool = RuleSpec {
            tool: Some(OneOrMore::one("*".into())),
            ..RuleSpec::new(REASON.into(), Effect::Allow)
        };
        let added = Vec::from_iter(Rule::try_from(any_tool));
        let setting = Setting { added: &added, walls: None, is_attended: host.is_attended };
        let allowed = self.rule(call, judged.actions.clone(), setting);
        match allowed.decision.effect {
            Effect::Allow => Ruling { decision: Decision::because(Effect::Allow, REASON), ..allowed },
            Effect::Pass | Effect::Ask | Effect::Deny => judged,
        }
    }

    fn only_reads_open_files(&self, call: &Call, judged: &Ruling) -> bool {
        let (env, steps) = (&call.env, &judged.actions.steps);
        if !call.only_reads() || !self.sandbox().is_some_and(SandboxSpec::runs_unasked) || steps.is_empty() {
            return false;
        }
        let Some(walls) = self.walls(&call.tool, env) else { return false };
        let closed = || walls.unreadable.iter().map(|(place, _)| place);
        // A search of a folder also reaches the closed places in it.
        let is_open = |path: &str| {
            // The walls know where the user's own home keeps its secrets, and not where the machine or another user does.
            below(&env.folders.home.real, path).is_some()
                && closed()
                    .all(|place| !place.contains(path, &env.folders) && below(path, place.glob()).is_none())
        };
        steps.iter().all(|Step { action, .. }| {
            matches!(action, Action::File(FileUse { access, path: Some(path), .. })
                if !access.is_write() && path.spellings().all(is_open))
        })
    }
}
