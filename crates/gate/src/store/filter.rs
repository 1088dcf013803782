//! Finding the calls that match a filter, by indexes alone wherever there is one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
use askgate_analysis::{Disk, Environment, FileSystem};
use askgate_common::glob;
use askgate_policy::Effect;
use jiff::SignedDuration;
use rusqlite::types::Value;
use rusqlite::{Connection, Row, params_from_iter};

use crate::time::Time;

/// Every row id.
pub(super) const ALL: RangeInclusive<i64> = 0..=i64::MAX;
/// SQLite takes at most 500 terms in a compound query.
const MOST_TERMS: usize = 256;
/// How many calls are read in one transaction.
const PAGE: usize = 256;
const LARGEST_SETBACK: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct AuditFilter {
    /// Only calls since then: 2h, 7d, 2026-09-23 or a timestamp
    #[arg(long, value_name = "WHEN")]
    pub since: Option<Time>,
    /// Only calls before then
    #[arg(long, value_name = "WHEN")]
    pub until: Option<Time>,
    /// Only calls of this session: its id, or the short one that the summary prints
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Only calls in this project: its folder, or that folder's name. A repository's worktrees count too
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Only calls of this tool, or of those that a glob matches
    #[arg(long, value_name = "NAME", value_parser = |text: &str| glob::validate(text).map(|()| text.to_owned()))]
    pub tool: Option<String>,
    /// Only calls with this outcome: allow, deny, ask or pass
    #[arg(long)]
    pub effect: Option<Effect>,
    /// Only calls that a person was asked about, however they ended
    #[arg(long)]
    pub asked: bool,
    /// Only calls whose request expired
    #[arg(long)]
    pub expired: bool,
    /// Only calls with this in the RULE column: a rule, a grant, a reason code, or all of it
    #[arg(long, value_name = "ID")]
    pub rule: Option<String>,
    /// Only calls whose masked input contains this text, in either case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub search: Option<String>,
    /// At most this many calls [default: 50 in a table, all with --json]
    #[arg(long, value_name = "N")]
    pub limit: Option<u32>,
}

/// An indexed column, and the values that it may have.
type Wanted = (&'static str, Vec<String>);

/// What the RULE column shows: `rule (reason)`, or one of the two.
#[derive(Default)]
struct Grounds<'t> {
    rule: Option<&'t str>,
    reason: Option<&'t str>,
}

impl<'t> Grounds<'t> {
    fn of(db: &Connection, text: &'t str) -> Result<Self> {
        let is_rule = db.prepare_cached("SELECT 1 FROM calls WHERE rule_id = ?")?.exists([text])?;
        Ok(match text.strip_suffix(')').and_then(|both| both.rsplit_once(" (")) {
            _ if is_rule => Self { rule: Some(text), reason: None },
            Some((rule, reason)) => Self { rule: Some(rule), reason: Some(reason) },
            None => Self { rule: None, reason: Some(text) },
        })
    }
}

impl AuditFilter {
    /// Runs `lookup` with the id of each matching call among `ids`, latest first, and hands `each` what `read`
    /// makes of its row.
    ///
    /// No query is open while `each` runs. It may stall on a pipe, and an open one keeps the log from being emptied.
    pub(super) fn scan<T>(
        &self,
        db: &Connection,
        ids: RangeInclusive<i64>,
        lookup: &str,
        read: impl Fn(&Row) -> rusqlite::Result<T>,
        mut each: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let grounds = self.rule.as_deref().map(|text| Grounds::of(db, text)).transpose()?.unwrap_or_default();
        let wanted = self.wanted(db, &grounds)?;
        if wanted.iter().any(|(_, values)| values.is_empty()) {
            return Ok(());
        }
        let (query, mut values) = self.query(wanted, &grounds, ids)?;
        let (mut query, mut lookup) = (db.prepare_cached(&query)?, db.prepare_cached(lookup)?);
        let mut left = self.limit.map_or(usize::MAX, |limit| limit as usize);
        while left > 0 {
            let (mut page, length) = (Vec::new(), left.min(PAGE));
            let mut found = query.query(params_from_iter(&values))?;
            while page.len() < length
                && let Some(id) = found.next()?
            {
                let id: i64 = id.get(0)?;
                // The next page starts below it.
                values[1] = (id - 1).into();
                // An id is never before its time, but it is later if the clock has been set back.
                if let Some(row) = lookup.query([id])?.next()?
                    && row.get::<_, Time>("at").map(|at| {
                        self.since.is_none_or(|since| at >= since)
                            && self.until.is_none_or(|until| at < until)
                    })?
                {
                    page.push(read(row)?);
                }
            }
            drop(found);
            left = if page.len() < length { 0 } else { left - length };
            page.into_iter().try_for_each(&mut each)?;
        }
        Ok(())
    }

    /// From the column that is likely to match most calls to the one that is likely to match fewest.
    fn wanted(&self, db: &Connection, grounds: &Grounds) -> Result<Vec<Wanted>> {
        let mut wanted = Vec::new();
        wanted.extend(self.effect.map(|effect| ("effect", vec![effect.to_string()])));
        if let Some(pattern) = &self.tool {
            wanted.push(values_of(db, "tool", |tool| glob::matches_text(pattern, tool))?);
        }
        if let Some(named) = &self.project {
            wanted.push(("project", projects(db, named)?));
        }
        wanted.extend(grounds.rule.map(|rule| ("rule_id", vec![rule.to_owned()])));
        if let Some(named) = &self.session {
            wanted.push(("session_id", sessions(db, named)?));
        }
        Ok(wanted)
    }

    /// The query for the ids. It has a term per index and value, which SQLite merges in the order of ids;
    /// joined by `AND`, they would read the table's row for every entry of one index.
    fn query(
        &self,
        mut wanted: Vec<Wanted>,
        grounds: &Grounds,
        ids: RangeInclusive<i64>,
    ) -> Result<(String, Vec<Value>)> {
        let first = self.since.map_or(0, |since| since.millis().saturating_mul(1000)).max(*ids.start());
        // An id runs ahead of its time only while the clock catches up after being set back.
        let last =
            self.until.map_or(i64::MAX, |until| until.plus(LARGEST_SETBACK).millis().saturating_mul(1000));
        let mut values = vec![Value::from(first), Value::from(last.min(*ids.end()))];
        let mut bind = |text: String| {
            values.push(text.into());
            format!("?{}", values.len())
        };
        let select = "SELECT id FROM calls WHERE id BETWEEN ?1 AND ?2";
        let text = self.search.as_deref().map(containing).transpose()?;
        // These have no index.
        let search = [
            text.map(|text| format!(" AND input LIKE {} ESCAPE '!'", bind(text))),
            grounds.reason.map(|code| format!(" AND reason_code = {}", bind(code.to_owned()))),
            self.asked.then(|| " AND approval_id NOT NULL".to_owned()),
            self.expired.then(|| " AND reason_code = 'approval_expired'".to_owned()),
        ];
        let search: String = search.into_iter().flatten().collect();

        // Compound operators bind from the left, so only the first column can be a union.
        wanted.sort_by_key(|(_, values)| Reverse(values.len()));
        let mut columns = Vec::new();
        for (place, (column, values)) in wanted.iter().enumerate() {
            let per_term = if place == 0 { values.len().div_ceil(MOST_TERMS) } else { values.len() };
            let search = if place + 1 == wanted.len() { &search } else { "" };
            let term = |values: &[String]| {
                let marks: Vec<_> = values.iter().cloned().map(&mut bind).collect();
                format!("{select} AND {column} IN ({}){search}", marks.join(", "))
            };
            columns.push(values.chunks(per_term).map(term).collect::<Vec<_>>().join(" UNION ALL "));
        }
        if columns.is_empty() {
            columns.push(format!("{select}{search}"));
        }
        Ok((columns.join(" INTERSECT ") + " ORDER BY id DESC", values))
    }
}

/// The session `named`, and those whose id is a UUID with that as its first group.
fn sessions(db: &Connection, named: &str) -> Result<Vec<String>> {
    // A dot sorts just after a dash.
    let longer = "SELECT DISTINCT session_id FROM calls
        WHERE length(?1) = 8 AND session_id > ?1 || '-' AND session_id < ?1 || '.' AND length(session_id) = 36";
    let mut query = db.prepare_cached(longer)?;
    Ok(query.query_map([named], |row| row.get(0))?.chain([Ok(named.to_owned())]).collect::<Result<_, _>>()?)
}

/// The projects on record that are `named`, or whose repository is.
fn projects(db: &Connection, named: &Path) -> Result<Vec<String>> {
    let folder = <dyn FileSystem>::resolve(&Disk, &path::absolute(named)?).real;
    let fits = |project: &str| project == folder || Path::new(project).ends_with(named);
    let known: HashMap<String, String> = db
        .prepare_cached("SELECT project, repository FROM worktrees")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let repository = |project: &str| {
        // The first release kept no list of worktrees.
        let (root, at) = (Path::new("/"), Path::new(project));
        known
            .get(project)
            .cloned()
            .unwrap_or_else(|| Environment::new(Rc::new(Disk), |_| None, at, at, root, root).repository())
    };
    Ok(values_of(db, "project", |project| {
        fits(project) || fits(repository(project).trim_end_matches("/.git"))
    })?
    .1)
}

/// The values of an indexed column that `fit`. It takes one step through the index for each value.
fn values_of(db: &Connection, column: &'static str, fit: impl Fn(&str) -> bool) -> Result<Wanted> {
    let mut query = db.prepare_cached(&format!(
        "WITH RECURSIVE seen (value) AS (SELECT min({column}) FROM calls
            UNION ALL SELECT (SELECT min({column}) FROM calls WHERE {column} > value) FROM seen WHERE value NOT NULL)
         SELECT value FROM seen WHERE value NOT NULL"
    ))?;
    let mut values: Vec<String> = query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    values.retain(|value| fit(value));
    Ok((column, values))
}

/// The `LIKE` pattern for JSON that has `text` in one of its strings.
fn containing(text: &str) -> Result<String> {
    let quoted = serde_json::to_string(text)?;
    let escaped = quoted[1..quoted.len() - 1].replace('!', "!!").replace('%', "!%").replace('_', "!_");
    Ok(format!("%{escaped}%"))
}
