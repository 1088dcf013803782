//! People's side of undo: finding a call in the store, and restoring what it changed.

use std::env;

use anyhow::{Result, bail, ensure};
use askgate_undo::{Entry, Restore, Restored, Store, Target};

use crate::{Audit, AuditRecord, Files, Time};

pub struct Undo {
    pub store: Store,
    audit: Audit,
    /// If an agent runs this process: the sessions that it belongs to.
    own_sessions: Option<Vec<String>>,
}

impl Undo {
    /// `None` if nothing has ever been saved.
    pub fn open(files: &Files) -> Result<Option<Self>> {
        let audit = Audit::open_or_empty(files)?;
        let Some(store) = files.open_undo_if_made()? else { return Ok(None) };
        let own = audit.sessions_of_this_process(Time::now())?;
        let own_sessions = (files.is_run_by_an_agent() || !own.is_empty()).then_some(own);
        Ok(Some(Self { store, audit, own_sessions }))
    }

    /// Looks for what has changed since the last call: in the calls that never reported finishing, and in the
    /// project around the current folder.
    pub fn catch_up(&self) -> Result<()> {
        self.store.end_open_calls(None)?;
        env::current_dir().map_or(Ok(()), |folder| self.store.catch_up_around(&folder))
    }

    /// The calls that may have changed something, the latest first. An agent sees only its own session's.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = self.store.entries()?;
        entries.retain(|entry| self.may_show(entry.session.as_deref()));
        Ok(entries)
    }

    pub fn may_show(&self, session: Option<&str>) -> bool {
        self.own_sessions.as_ref().is_none_or(|own| own.iter().any(|own| Some(own.as_str()) == session))
    }

    pub fn record_of(&self, entry: &Entry) -> Result<Option<AuditRecord>> {
        entry.session.as_ref().map_or(Ok(None), |session| self.audit.saved_call(session, &entry.target.id()))
    }

    /// The call that `id` names: the end of an id in the list, a `tool_use_id`, or a request's id as for `show`.
    pub fn find_call(&self, id: &str) -> Result<Target> {
        let known = self.audit.undo_ids(id)?;
        let end = id.to_uppercase();
        let is_meant = |own: &String| {
            known.contains(&Some(own.clone())) || end.len() >= 4 && own.to_uppercase().ends_with(&end)
        };
        let found =
            self.entries()?.into_iter().map(|entry| entry.target).filter(|target| is_meant(&target.id()));
        match (only(found.collect(), id)?, known.as_slice()) {
            (Some(target), _) => Ok(target),
            (None, []) => bail!("no call has the id {id:?}; `askgate undo` lists those that can be undone"),
            (None, _) => {
                bail!("there is nothing to undo for {id}: the call changed no saved file, or is too old")
            }
        }
    }

    /// The session whose id is `id`, or starts with it.
    pub fn find_session(&self, id: &str) -> Result<Target> {
        let mut found: Vec<_> = self.entries()?.into_iter().filter_map(|entry| entry.session).collect();
        let is_whole = found.iter().any(|own| own == id);
        found.retain(|own| own == id || !is_whole && !id.is_empty() && own.starts_with(id));
        found.sort();
        found.dedup();
        match only(found.into_iter().map(Target::Session).collect(), id)? {
            Some(target) => Ok(target),
            None => {
                bail!("no session {id:?} has changed a saved file; `askgate undo` lists the calls that have")
            }
        }
    }

    /// Fails if an agent has started this process. Even a dry run is refused, since it shows what files held.
    pub fn check_person(&self) -> Result<()> {
        ensure!(
            self.own_sessions.is_none(),
            "an agent cannot restore files; run this command in another terminal"
        );
        Ok(())
    }

    pub fn restore(&self, request: &Restore) -> Result<Restored> {
        self.check_person()?;
        self.store.restore(request)
    }
}

fn only(mut found: Vec<Target>, id: &str) -> Result<Option<Target>> {
    let ids: Vec<_> = found.iter().take(5).map(Target::id).collect();
    ensure!(found.len() <= 1, "{id:?} fits several ({}); give a whole id", ids.join(", "));
    Ok(found.pop())
}
