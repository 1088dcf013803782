//! A stretch of the audit, session by session.

use std::collections::HashMap;

use anyhow::Result;
use askgate_policy::Effect;
use rusqlite::Row;
use serde::Serialize;

use super::filter::{ALL, AuditFilter};
use super::requests::{EXPIRED, Request, json};
use super::{Audit, Parsed};
use crate::gist;
use crate::time::Time;

/// Only a denied call's input is read. A call that was merely observed was not stopped, and one that was given a late
/// answer asked nobody.
const FACTS: &str = "SELECT at, session_id, project, iif(enforced, effect, 'pass') effect, ran, rule_id, reason_code,
    iif(reason_code IS 'answered_late', NULL, approval_id), tool, iif(effect = 'deny', input, '{}') input FROM calls WHERE id = ? AND input IS NOT NULL";

/// Whoever names the kinds of the requests must judge each anew, which takes a millisecond.
const MOST_REQUESTS: usize = 400;

#[derive(Debug, Default)]
pub struct Summary {
    /// The latest to be active first.
    pub sessions: Vec<Session>,
    /// The latest of the requests that these calls made, the latest first.
    pub requests: Vec<Request>,
}

#[derive(Debug, Serialize)]
pub struct Session {
    pub session_id: String,
    pub project: String,
    /// These two are known if it has made a request.
    pub branch: Option<String>,
    pub title: Option<String>,
    pub last: Time,
    pub calls: usize,
    /// Those that are known to have run.
    pub ran: usize,
    pub asked: usize,
    pub denied: usize,
    pub expired: usize,
    /// The denied and expired calls, each once, the latest first.
    pub stopped: Vec<Stopped>,
}

#[derive(Debug, Serialize)]
pub struct Stopped {
    /// The tool, and the gist of its masked input.
    pub call: String,
    pub is_expired: bool,
    pub rule_id: Option<String>,
    pub reason_code: Option<String>,
    pub times: usize,
}

struct Facts {
    at: Time,
    session: String,
    project: String,
    has_run: bool,
    request: Option<String>,
    stopped: Option<Stopped>,
}

impl Audit {
    pub fn summary(&self, filter: &AuditFilter, now: Time) -> Result<Summary> {
        self.0.catch_up(now)?;
        let (mut summary, mut sessions, mut stops) = (Summary::default(), HashMap::new(), HashMap::new());
        filter.scan(
            &self.0.db,
            ALL,
            FACTS,
            facts,
            |Facts { at, session, project, has_run, request, stopped }| {
                let place = *sessions.entry(session).or_insert_with_key(|id| {
                    summary.sessions.push(Session::new(id, project, at));
                    summary.sessions.len() - 1
                });
                let session = &mut summary.sessions[place];
                session.calls += 1;
                session.ran += usize::from(has_run);
                session.asked += usize::from(request.is_some());
                let has_room = summary.requests.len() < MOST_REQUESTS;
                let wanted = request.filter(|_| has_room || session.asked == 1);
                if let Some(request) = wanted.map(|id| self.0.request(&id)).transpose()?.flatten() {
                    session.branch = session.branch.take().or_else(|| request.context.branch.clone());
                    session.title = session.title.take().or_else(|| request.context.title.clone());
                    summary.requests.extend(has_room.then_some(request));
                }
                if let Some(stopped) = stopped {
                    *if stopped.is_expired { &mut session.expired } else { &mut session.denied } += 1;
                    let at = *stops.entry((place, stopped.call.clone(), stopped.is_expired)).or_insert_with(
                        || {
                            session.stopped.push(stopped);
                            session.stopped.len() - 1
                        },
                    );
                    session.stopped[at].times += 1;
                }
                Ok(())
            },
        )?;
        Ok(summary)
    }
}

impl Session {
    fn new(id: &str, project: String, last: Time) -> Self {
        let (branch, title, calls, ran, asked, denied, expired, stopped) = Default::default();
        Self {
            session_id: id.to_owned(),
            project,
            branch,
            title,
            last,
            calls,
            ran,
            asked,
            denied,
            expired,
            stopped,
        }
    }
}

// By position, since finding a column by its name would take most of the time.
fn facts(row: &Row) -> rusqlite::Result<Facts> {
    let (Parsed(effect), has_run) =
        (row.get::<_, Parsed<Effect>>(3)?, row.get::<_, Option<bool>>(4)? == Some(true));
    let stopped = (effect == Effect::Deny && !has_run).then(|| -> rusqlite::Result<_> {
        let (reason_code, tool): (Option<String>, String) = (row.get(6)?, row.get(8)?);
        Ok(Stopped {
            call: format!("{tool} {}", gist(&tool, &json(row, "input")?)),
            is_expired: reason_code.as_deref() == Some(EXPIRED),
            rule_id: row.get(5)?,
            reason_code,
            times: 0,
        })
    });
    Ok(Facts {
        at: row.get(0)?,
        session: row.get(1)?,
        project: row.get(2)?,
        has_run,
        request: row.get(7)?,
        stopped: stopped.transpose()?,
    })
}
