//! What a host tells the gate about a call or a session, and needs no answer to.

use std::path::Path;
use std::slice;

use anyhow::Result;
use askgate_common::text;
use askgate_policy::{Decision, Effect};

use crate::store::{Finished, Store};
use crate::{Blocked, Files, Host, HostCall, Time, confine, saving};

#[derive(Debug)]
pub enum Report<'r> {
    /// For a host whose calls do not tell where their session started.
    SessionStarted { session: &'r str, root: &'r Path },
    /// A call has run. The text has its output somewhere in it.
    Finished(&'r HostCall, &'r str),
    /// The host could not read a call, and has refused it.
    Unreadable(&'r HostCall),
    /// A host that replays its history no longer waits on a call, whichever process queued that call.
    Closed(&'r HostCall, Closed),
    /// An agent has moved on from these calls, so their requests are cancelled.
    TurnEnded { host: &'r Host, session: &'r str, agent: &'r str, calls: &'r [String] },
    /// The session's requests are cancelled, and its grants and its sandbox end.
    SessionEnded { host: &'r Host, session: &'r str },
}

/// How a call that its host no longer waits on has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closed {
    DeniedByHost,
    Ran,
    /// The call is not known to have run.
    Dropped,
}

impl Report<'_> {
    pub(crate) fn record(self, store: &Store, files: &Files, now: Time) -> Result<()> {
        let refuse = |call, reason_code| store.refuse(call, &Decision::because(Effect::Deny, reason_code));
        match self {
            Self::SessionStarted { session, root } => store.start_session(session, root, now),
            Self::Finished(call, output) => {
                for Finished { undo_id, ticket } in store.finish(call, now)? {
                    match ticket {
                        Some(ticket) => note_walls_met(store, files, &call.id.session, &ticket, output)?,
                        None => confine::accept_files_of(call, files)?,
                    }
                    if let Some(id) = undo_id {
                        saving::with_store(files, |undo| undo.finish(&id, call.options.duration));
                    }
                }
                Ok(())
            }
            Self::Unreadable(call) => refuse(call, "unreadable_call"),
            Self::Closed(call @ HostCall { id, .. }, how) => match store.is_finished(id)? {
                None if how == Closed::DeniedByHost => refuse(call, "host_denied"),
                None | Some(true) => Ok(()),
                Some(false) => {
                    if how == Closed::Ran {
                        store.finish(call, now)?;
                    }
                    store.abandon(
                        id.host,
                        &id.session,
                        Some((&id.agent, slice::from_ref(&id.tool_use_id))),
                        now,
                    )
                }
            },
            Self::TurnEnded { host, session, agent, calls } => {
                store.abandon(host, session, Some((agent, calls)), now)?;
                if store.has_unfinished_saving(session, calls)? {
                    saving::with_store(files, |undo| undo.end_open_calls(Some(session)));
                }
                Ok(())
            }
            Self::SessionEnded { host, session } => {
                files.sandbox()?.session(session).end().unwrap_or_else(|why| text::warn(format!("{why:#}")));
                store.end_grants(session, now)?;
                store.abandon(host, session, None, now)?;
                store.note_session_ended(session, now)?;
                saving::with_store(files, |undo| undo.end_open_calls(Some(session)));
                Ok(())
            }
        }
    }
}

/// Records what the sandbox has refused the session's calls so far, and whether this one found no sandbox at all.
fn note_walls_met(store: &Store, files: &Files, session: &str, ticket: &str, output: &str) -> Result<()> {
    let sandbox = files.sandbox()?.session(session);
    if sandbox.find_failure(ticket, output)? {
        return store.note_unconfined(session, ticket);
    }
    let refusals = sandbox.take_refusals().into_iter();
    refusals
        .filter_map(|(ticket, refusal)| Some((ticket, Blocked::of(refusal)?)))
        .try_for_each(|(ticket, blocked)| store.note_blocked(session, &ticket, &blocked))
}
