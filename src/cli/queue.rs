//! `pending` and `show`.

use std::collections::HashSet;
use std::thread;

use anyhow::Result;
use askgate_authoring::Breadth;
use askgate_gate::{Approvals, Files, Judge, Request, Status, Term, Time, roughly};
use askgate_hosts::restore;
use askgate_review::layout::{self, Block, Body};
use clap::Args;

use super::output::{self, FOLLOW_POLL, cell};
use super::{Exit, explain};
use askgate_review::view;
use askgate_review::{Offer, Reach};

#[derive(Args)]
pub(super) struct Pending {
    /// Keep running, and print each new request as it comes
    #[arg(long, short)]
    follow: bool,
    /// List only the parked requests, which --json leaves out otherwise
    #[arg(long)]
    parked: bool,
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
            let now = Time::now();
            let open = match (self.parked, self.json) {
                (true, _) => approvals.parked(now)?,
                (false, true) => approvals.pending(now)?,
                (false, false) => approvals.unanswered(now)?,
            };
            let open: Vec<Request> = open.into_iter().map(|request| for_reader(request, files)).collect();
            let new: Vec<&Request> =
                open.iter().filter(|request| !printed.contains(&request.record.id)).collect();
            match (self.json, new.is_empty()) {
                (true, _) => new.iter().try_for_each(|request| output::json(&request.record))?,
                (false, false) => tables(&new, &approvals)?,
                (false, true) if !self.follow => output::line("No request is waiting.")?,
                (false, true) => {}
            }
            if !self.follow {
                return Ok(Exit::Success);
            }
            printed = open.into_iter().map(|request| request.record.id).collect();
            thread::sleep(FOLLOW_POLL);
        }
    }
}

/// An agent may look at the queue, but the requests of other sessions can hold secrets.
fn for_reader(request: Request, files: &Files) -> Request {
    if files.is_run_by_an_agent() { request.masked() } else { request }
}

/// The pending requests, and below them the parked ones.
fn tables(requests: &[&Request], approvals: &Approvals) -> Result<()> {
    let row = |request @ Request { record, project, reason_code, parked_until, .. }: &Request| {
        let rule = record.matched_rule.as_ref().or(reason_code.as_ref()).cloned().unwrap_or_default();
        let left = roughly(parked_until.unwrap_or(record.expires_at).since(Time::now()));
        let gone = if approvals.has_agent_gone(request)? { " (its agent has gone)" } else { "" };
        Ok([record.id.clone(), left + gone, view::folder_name(project), rule, view::call(request)]
            .map(cell)
            .into())
    };
    for (index, alike) in requests.chunk_by(|one, next| one.record.status == next.record.status).enumerate() {
        if index > 0 {
            output::line("")?;
        }
        let first = if alike[0].record.status == Status::Pending { "ID" } else { "PARKED" };
        let rows: Vec<_> = alike.iter().copied().map(row).collect::<Result<_>>()?;
        output::table(&[first, "LEFT", "PROJECT", "RULE", "CALL"], rows)?;
    }
    Ok(())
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
        let request = for_reader(approvals.find(&self.id, Time::now())?, &files);
        if self.json {
            output::json(&request.record)?;
            return Ok(Exit::Success);
        }

        let record = &request.record;
        let is_unanswered = request.is_unanswered(Time::now());
        let has_gone = is_unanswered && approvals.has_agent_gone(&request)?;
        let facts = [
            ("Request", Some(record.id.clone())),
            ("Status", Some(view::standing(&request) + if has_gone { "; its agent has gone" } else { "" })),
            ("Asked", Some(record.created_at.local())),
            ("Title", request.context.title.clone()),
            ("Branch", request.context.branch.clone()),
            (
                "Session",
                Some(format!("{} on {}, call {}", record.session_id, request.host, record.tool_use_id)),
            ),
            ("Tool", Some(record.tool_name.clone())),
        ];
        for (label, fact) in
            facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))).chain(layout::facts(&request))
        {
            output::line(format!("{label:<9}{fact}"))?;
        }
        layout::blocks(&request, &record.input)
            .iter()
            .chain(&layout::pushed(&request))
            .try_for_each(print_block)?;
        output::line("")?;
        let (is_masked, judge, call) =
            (files.is_run_by_an_agent(), Judge::open(files)?, restore(request.call()));
        if is_masked {
            // The stored actions are masked too, and those of the scripts that the call runs would not be.
            return explain::print_findings(request.context.findings).map(|()| Exit::Success);
        }
        explain::print(
            &judge,
            &judge.layers(&call.env)?,
            &call,
            Some(&record.session_id),
            &request.context.host,
        )?;
        if is_unanswered {
            layout::warning(&request, &judge).map_or(Ok(()), output::line)?;
        }
        if let Ok(offer) = Offer::new(&judge, &request, Reach::Grant(Term::Session), Breadth::Usual)
            && is_unanswered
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

fn print_block(Block { label, body }: &Block) -> Result<()> {
    output::line("")?;
    output::line(format!("{label}:"))?;
    // The margin keeps a line of the input from passing for one of askgate's.
    match body {
        Body::Text(text) | Body::Command(text) => {
            text.split('\n').try_for_each(|line| output::line(format!("  │ {line}")))
        }
        Body::Change(lines) | Body::File(lines) => lines
            .iter()
            .try_for_each(|(mark, line)| output::line(format!("  {} {line}", layout::sign(*mark)))),
        Body::Heading => Ok(()),
    }
}
