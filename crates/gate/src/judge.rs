//! Judges a call, and records nothing.

use anyhow::{Context, Result};
use askgate_analysis::{Actions, Environment};
use askgate_policy::{Call, Decision, Effect, Explanation, Layers, Tool, ToolKind};

use crate::store::Store;
use crate::{Files, Time, schema};

pub struct Judge {
    pub(crate) files: Files,
    pub(crate) store: Store,
}

impl Judge {
    pub fn open(files: Files) -> Result<Self> {
        Ok(Self { store: Store::open_or_empty(&files)?, files })
    }

    /// Read anew for every decision, so that an edit applies at once.
    pub fn layers(&self, env: &Environment) -> Result<Layers> {
        let user = self.files.protect(self.files.load_user_policy()?);
        user.with_other_layers(&self.files.system_policy, env, |digest| {
            self.store.is_trusted(&env.repository(), digest)
        })
    }

    /// Checks the call against its tool's schema, then against the rules.
    pub fn judge(&self, layers: &Layers, call: &Call) -> Result<Explanation> {
        if let Some(decision) = self.check_schema(layers, call)? {
            return Ok(Explanation {
                decision,
                revision: layers.user().revision.clone(),
                actions: Actions::default(),
                placement: None,
            });
        }
        let mut explanation = layers.judge(call);
        let Decision { effect, rule_id, .. } = &explanation.decision;
        if call.tool.is(ToolKind::Dialog) && (*effect != Effect::Deny || rule_id.is_none()) {
            explanation.decision = Decision::because(Effect::Pass, "own_dialog");
        }
        Ok(explanation)
    }

    /// The same in the host's sandbox, and under the grants that hold in the call's repository and in `session`.
    pub fn judge_with_grants(
        &self,
        layers: &Layers,
        call: &Call,
        session: Option<&str>,
    ) -> Result<Explanation> {
        let judged = self.judge(layers, call)?;
        // Most calls are allowed, and those pay nothing for grants.
        let is_open =
            matches!(judged.decision.effect, Effect::Ask | Effect::Pass) && !call.tool.is(ToolKind::Dialog);
        let grants =
            is_open.then(|| self.store.grants(&call.env.repository(), session, Time::now())).transpose()?;
        Ok(layers.apply(&grants.unwrap_or_default(), call, judged))
    }

    /// The project's policy, if it was trusted once and has changed since.
    pub fn lapsed_trust(&self, layers: &Layers, env: &Environment) -> Option<String> {
        let mut untrusted = layers.untrusted().map(|policy| &policy.revision.name);
        let name = untrusted.find(|name| **name != self.files.system_policy.display().to_string());
        name.filter(|_| self.store.was_trusted(&env.repository()).unwrap_or(false)).cloned()
    }

    pub fn has_schema(&self, tool: &Tool) -> Result<bool> {
        Ok(self.store.schema_of(tool)?.is_some())
    }

    fn check_schema(&self, layers: &Layers, Call { tool, input, .. }: &Call) -> Result<Option<Decision>> {
        let name = &tool.name;
        let broken =
            || format!("the stored schema of {name} is broken; replace it with `askgate schemas add`");
        let refusal = match if tool.built_in.is_none() { self.store.schema_of(tool)? } else { None } {
            Some(schema) => {
                schema::faults(&schema, input).with_context(broken)?.map(|faults| ("schema_invalid", faults))
            }
            None if tool.external && layers.requires_schema() => {
                Some(("schema_missing", "The user must first run `askgate schemas sync`.".into()))
            }
            None => None,
        };
        Ok(refusal
            .map(|(code, advice)| Decision { advice: Some(advice), ..Decision::because(Effect::Deny, code) }))
    }
}
