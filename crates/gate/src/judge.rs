//! Gathers what a verdict depends on from the disk and the database. It records nothing.

use anyhow::{Context, Result};
use askgate_analysis::{Actions, Environment};
use askgate_policy::{Call, Effect, HostFacts, Layers, Records, SchemaCheck, Verdict, judge};

use crate::confine::Entry;
use crate::saving::Saving;
use crate::store::{Declaration, Store};
use crate::{Adapter, Connection, Files, HostCall, Request, Time};

pub struct Judge {
    pub(crate) files: Files,
    pub(crate) store: Store,
}

/// A verdict, with all that it was made from.
pub(crate) struct Judged {
    pub layers: Layers,
    pub records: Records,
    pub facts: HostFacts,
    pub verdict: Verdict,
    /// What has been saved for undo.
    pub saving: Option<Saving>,
    /// For a call that runs in the sandbox.
    pub entry: Option<Entry>,
}

impl Judge {
    pub fn open(files: Files) -> Result<Self> {
        Ok(Self { store: Store::open_or_empty(&files)?, files })
    }

    /// Read anew for every verdict, so that an edit applies at once.
    pub fn layers(&self, env: &Environment) -> Result<Layers> {
        self.layers_in(&self.files, env)
    }

    /// The verdict under the grants that hold in the call's repository and in `session`.
    pub fn verdict(
        &self,
        layers: &Layers,
        call: &Call,
        session: Option<&str>,
        host: &HostFacts,
    ) -> Result<Verdict> {
        let mut records = Records { schema: self.check_schema(call)?, ..Records::default() };
        self.add_grants_and_server(&mut records, call, session)?;
        Ok(judge(layers, &records, call, layers.actions(call), host))
    }

    /// The verdict that a request's call gets now, from the host that sent it as that host was then.
    pub fn verdict_on(&self, request: &Request, layers: &Layers, call: &Call) -> Result<Verdict> {
        self.verdict(layers, call, Some(&request.record.session_id), &request.context.host)
    }

    /// The project's policy, if it was trusted once and has changed since.
    pub fn lapsed_trust(&self, layers: &Layers, env: &Environment) -> Option<String> {
        let mut untrusted = layers.untrusted().map(|policy| &policy.revision.name);
        let name = untrusted.find(|name| **name != self.files.system_policy.display().to_string());
        name.filter(|_| self.store.was_trusted(&env.repository()).unwrap_or(false)).cloned()
    }

    pub fn check_schema(&self, Call { tool, input, .. }: &Call) -> Result<SchemaCheck> {
        let stored = if tool.built_in.is_none() { self.store.schema_of(tool)? } else { None };
        let Some(Declaration { schema, is_read_only }) = stored else { return Ok(SchemaCheck::Missing) };
        let broken =
            || format!("the stored schema of {} is broken; replace it with `askgate schemas add`", tool.name);
        Ok(askgate_schema::faults(&schema, input)
            .with_context(broken)?
            .map_or(SchemaCheck::Valid { is_read_only }, SchemaCheck::Invalid))
    }

    /// Judges a call as its host presents it.
    pub(crate) fn judge(&self, presented: &HostCall, adapter: &dyn Adapter) -> Result<Judged> {
        presented.created.locate(&self.files);
        let HostCall { id, call, options, .. } = presented;
        let (layers, mut facts) = (self.layers(&call.env)?, presented.facts.clone());
        let records = Records { schema: self.check_schema(call)?, ..Records::default() };
        let mut actions = layers.actions(call);

        if options.can_confine && layers.sandbox().is_some() {
            facts.confinement = self.files.confinement_in(Some(&id.session), &call.env, &actions)?;
        } else {
            // Most calls get a verdict that neither a grant nor the host's settings could change, and do not read them.
            let verdict = judge(&layers, &records, call, actions, &facts);
            let may_be_open = call.only_reads() && id.host.runs_a_hook && layers.sandbox().is_some();
            let is_final = match verdict.effect() {
                Effect::Allow => true,
                Effect::Deny => verdict.quorum().is_empty(),
                Effect::Pass if may_be_open => false,
                Effect::Pass => {
                    self.store.grants(&call.env.repository(), Some(&id.session), Time::now())?.is_empty()
                }
                Effect::Ask => false,
            };
            if is_final {
                return Ok(Judged { layers, records, facts, verdict, saving: None, entry: None });
            }
            actions = verdict.into_actions();
            if may_be_open {
                facts.confinement = self.files.confinement_in(Some(&id.session), &call.env, &actions)?;
            }
        }
        self.judge_in_full(presented, adapter, layers, actions, records, facts)
    }

    /// Judges a call after its records or its facts have changed.
    pub(crate) fn judge_again(
        &self,
        presented: &HostCall,
        adapter: &dyn Adapter,
        judged: Judged,
    ) -> Result<Judged> {
        let Judged { layers, records, facts, verdict, .. } = judged;
        self.judge_in_full(presented, adapter, layers, verdict.into_actions(), records, facts)
    }

    /// Reads the grants and the host's settings too.
    fn judge_in_full(
        &self,
        presented @ HostCall { id, call, .. }: &HostCall,
        adapter: &dyn Adapter,
        layers: Layers,
        actions: Actions,
        mut records: Records,
        mut facts: HostFacts,
    ) -> Result<Judged> {
        self.add_grants_and_server(&mut records, call, Some(&id.session))?;
        records.is_approved_in_parent = self.store.is_approved_in_parent(presented)?;
        adapter.read_settings(&mut facts, call);
        let verdict = judge(&layers, &records, call, actions, &facts);
        Ok(Judged { layers, records, facts, verdict, saving: None, entry: None })
    }

    /// Whether a person has given a grant or changed a policy since the call was judged.
    pub(crate) fn has_new_rules(
        &self,
        judged: &Judged,
        HostCall { id, call, .. }: &HostCall,
    ) -> Result<bool> {
        let grants = self.store.grants(&call.env.repository(), Some(&id.session), Time::now())?;
        let is_new = |id: &String| judged.records.grants.iter().all(|known| known.id != *id);
        // A pipe cannot be read a second time, and a policy that has become unreadable allows nothing new.
        let layers = self.layers_in(&Files { policy_may_be_pipe: false, ..self.files.clone() }, &call.env);
        Ok(grants.iter().any(|grant| is_new(&grant.id))
            || layers.is_ok_and(|layers| layers.versions() != judged.layers.versions()))
    }

    fn layers_in(&self, files: &Files, env: &Environment) -> Result<Layers> {
        let is_trusted = |digest: &str| self.store.is_trusted(&env.repository(), digest);
        files.protect(files.load_user_policy()?)?.with_other_layers(&files.system_policy, env, is_trusted)
    }

    fn add_grants_and_server(&self, records: &mut Records, call: &Call, session: Option<&str>) -> Result<()> {
        records.grants = self.store.grants(&call.env.repository(), session, Time::now())?;
        // A damaged connection counts as none, which matters only to the rules that name approvers.
        records.server =
            Connection::read(&self.files.db).ok().flatten().map(|connection| connection.route.url);
        Ok(())
    }
}
