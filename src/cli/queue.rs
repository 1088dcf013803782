//! `pending` and `show`.

use std::collections::HashSet;
use std::thread;

use anyhow::Result;
use askgate_authoring::Breadth;
use askgate_gate::{Approvals, Files, Judge, Request, Status, Term, Time, process, roughly};
use askgate_hosts::restore;
use clap::Args;
use serde_json::Value;

use super::output::{self, FOLLOW_POLL, cell};
use super::{Exit, explain};
use crate::approver::{Offer, Reach};
use crate::view;

#[derive(Args)]
pub(super) struct Pending {
    /// Keep running, and print each new request as it comes
    #[arg(long, short)]
    follow: bool,
    /// Print one request record per line
    #[arg(long)]
    json: bool,
}

impl Pending {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let approvals =
            if self.follow { Approvals::open_to_follow(files)? } else { Approvals::open_or_empty(files)? };
        if self.follow {
            approvals.watch()?;
        }
        let mut printed = HashSet::new();
        loop {
            let pending = approvals.pending(Time::now())?;
            let new: Vec<&Request> =
                pending.iter().filter(|request| !printed.contains(&request.record.id)).collect();
            match (self.json, new.is_empty()) {
                (true, _) => new.iter().try_for_each(|request| output::json(&request.record))?,
                (false, false) => table(&new)?,
                (false, true) if !self.follow => output::line("No request is waiting.")?,
                (false, true) => {}
            }
            if !self.follow {
                return Ok(Exit::Success);
            }
            printed = pending.into_iter().map(|request| request.record.id).collect();
            thread::sleep(FOLLOW_POLL);
        }
    }
}

fn table(requests: &[&Request]) -> Result<()> {
    let rows = requests.iter().map(|request @ Request { record, project, reason_code, .. }| {
        let rule = record.matched_rule.as_ref().or(reason_code.as_ref()).cloned().unwrap_or_default();
        let left = roughly(record.expires_at.since(Time::now()));
        [record.id.clone(), left, view::folder_name(project), rule, view::call(request)].map(cell).into()
    });
    output::table(&["ID", "LEFT", "PROJECT", "RULE", "CALL"], rows)
}

#[derive(Args)]
pub(super) struct Show {
    /// An approval id, a unique start or end of one, or a tool_use_id
    id: String,
    /// Print the request record
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(&self, files: Files) -> Result<Exit> {
        let approvals = Approvals::open_or_empty(&files)?;
        let request = approvals.find(&self.id, Time::now())?;
        if self.json {
            output::json(&request.record)?;
            return Ok(Exit::Success);
        }

        let record = &request.record;
        let is_unheard = record.status == Status::Pending && !approvals.is_awaited(&request)?;
        let facts = [
            ("Request", Some(record.id.clone())),
            (
                "Status",
                Some(view::standing(&request) + if is_unheard { "; nobody waits for it now" } else { "" }),
            ),
            ("Message", request.message.clone()),
            ("Note", request.note.clone().filter(|_| !process::is_run_by_an_agent())),
            ("Asked", Some(record.created_at.local())),
            ("Rule", Some(view::grounds(record.matched_rule.as_deref(), request.reason_code.as_deref()))),
            ("Needs", view::approvers(&request)),
            ("Advice", request.advice.clone()),
            ("Title", request.context.title.clone()),
            ("Branch", request.context.branch.clone()),
            ("Push", view::pushes(&request)),
            (
                "Session",
                Some(format!("{} on {}, call {}", record.session_id, request.host, record.tool_use_id)),
            ),
            ("Folder", Some(request.cwd.display().to_string())),
            ("Tool", Some(record.tool_name.clone())),
        ];
        for (label, fact) in facts {
            fact.map_or(Ok(()), |fact| output::line(format!("{label:<9}{fact}")))?;
        }
        for (field, value) in &record.input {
            output::line("")?;
            output::line(format!("{field}:"))?;
            let text = if let Value::String(text) = value {
                text.clone()
            } else {
                serde_json::to_string_pretty(&value)?
            };
            // The bar keeps a line of the input from passing for one of askgate's.
            text.split('\n').try_for_each(|line| output::line(format!("  │ {line}")))?;
        }
        output::line("")?;
        let judge = Judge::open(files)?;
        explain::print(&judge, &restore(request.call())?, Some(&record.session_id))?;
        if let Ok(offer) = Offer::new(&judge, &request, Reach::Grant(Term::Session), Breadth::Usual)
            && record.status == Status::Pending
            && !offer.kinds.is_empty()
        {
            output::line(format!(
                "With `approve --for session`, the session may go on to {}.",
                offer.words().join("; ")
            ))?;
        }
        Ok(Exit::Success)
    }
}
