//! `pending`, `show`, `approve` and `deny`.

use std::collections::HashSet;
use std::thread;

use anyhow::Result;
use askgate_common::text;
use askgate_gate::{
    Approvals, Choice, Files, Judge, Request, Review, Settled, Status, Time, process, roughly,
};
use askgate_hosts::restore;
use clap::Args;
use serde_json::Value;

use super::output::{self, FOLLOW_POLL, cell};
use super::{Exit, explain};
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
    let rows = requests.iter().map(|Request { record, project, reason_code, .. }| {
        let rule = record.matched_rule.as_ref().or(reason_code.as_ref()).cloned().unwrap_or_default();
        let left = roughly(record.expires_at.since(Time::now()));
        let call = format!("{} {}", record.tool_name, view::gist(&record.tool_name, &record.input));
        [record.id.clone(), left, view::folder_name(project), rule, call].map(cell).into()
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
        explain::print(&Judge::open(files)?, &restore(request.call())?)?;
        Ok(Exit::Success)
    }
}

#[derive(Args)]
pub(super) struct Approve {
    #[command(flatten)]
    answer: ReviewArgs,
    /// Also add the narrowest rules that allow this call to your policy
    #[arg(long)]
    always: bool,
}

impl Approve {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        if !self.always {
            return self.answer.run(Choice::Allow, files);
        }
        let mut outcome = Exit::Success;
        for id in &self.answer.ids {
            // Only one who may approve the request gets to write a rule for it.
            let once =
                ReviewArgs { ids: vec![id.clone()], ..self.answer.clone() }.run(Choice::Allow, files)?;
            if once == Exit::Failure {
                outcome = once;
            } else if let Err(why) = super::policy::allow_always(id, self.answer.json, files) {
                text::warn(format!("{id} is approved this once, and no rule was added: {why:#}"));
                outcome = Exit::Failure;
            }
        }
        Ok(outcome)
    }
}

#[derive(Args, Clone)]
pub(super) struct ReviewArgs {
    /// Approval ids, unique starts or ends of them, or tool_use_ids
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// The reason on record, in place of the rule's
    #[arg(long, value_name = "CODE")]
    reason_code: Option<String>,
    /// Advice that the model reads with a denial
    #[arg(long, short, value_name = "TEXT")]
    message: Option<String>,
    /// A private remark, which never reaches the model
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Print one decision record per line
    #[arg(long)]
    json: bool,
}

impl ReviewArgs {
    /// Answers each request that can be, whatever is wrong with the others.
    pub fn run(&self, choice: Choice, files: &Files) -> Result<Exit> {
        let approvals = Approvals::open_or_empty(files)?;
        let Self { reason_code, message, note, .. } = self;
        let review = Review {
            reason_code: reason_code.clone(),
            message: message.clone(),
            note: note.clone(),
            ..Review::new(choice, &process::actor())
        };
        let mut outcome = Exit::Success;
        for id in &self.ids {
            match approvals.find(id, Time::now()).and_then(|request| {
                approvals.answer(&request, &review, Time::now()).map(|settled| (request, settled))
            }) {
                Ok((request, settled)) => outcome = outcome.max(self.report(&request, settled)?),
                Err(why) => {
                    text::warn(why);
                    outcome = Exit::Failure;
                }
            }
        }
        Ok(outcome)
    }

    fn report(&self, request: &Request, settled: Settled) -> Result<Exit> {
        let record = &request.record;
        let (decision, is_awaited) = match settled {
            Settled::Now { decision, is_awaited } => (decision, is_awaited),
            Settled::Already(request) => {
                text::warn(format!("{} is already settled: {}", record.id, view::standing(&request)));
                return Ok(Exit::Failure);
            }
        };
        if self.json {
            output::json(&decision)?;
        } else {
            let verb = view::verb(decision.decision);
            output::line(format!(
                "{verb} {}: {} {}",
                record.id,
                record.tool_name,
                view::gist(&record.tool_name, &record.input)
            ))?;
        }
        if !is_awaited {
            text::warn(format!(
                "nobody waits for {} now; the call gets this answer if it comes again before {}",
                record.id,
                record.expires_at.local()
            ));
        }
        Ok(Exit::Success)
    }
}
