//! `approve` and `deny`.

use anyhow::{Result, bail, ensure};
use askgate_authoring::Breadth;
use askgate_common::text;
use askgate_gate::{Approvals, Choice, Files, Request, Review, Settled, Term, Time, process};
use clap::{ArgGroup, Args};

use super::Exit;
use super::offers::{self, Choices};
use super::output;
use askgate_review::view;
use askgate_review::{Approver, Offer, Reach};

#[derive(Args)]
#[command(group = ArgGroup::new("reach"))]
pub(super) struct Approve {
    #[command(flatten)]
    answer: ReviewArgs,
    /// Also allow this kind of call: to its `session`, or in its repository for a time such as 2h
    #[arg(long = "for", value_name = "session|DURATION", group = "reach")]
    term: Option<Term>,
    /// Also allow this kind of call, by a rule in your policy
    #[arg(long, group = "reach")]
    always: bool,
    /// Write that rule to the project's policy, which stays trusted
    #[arg(long, requires = "always", conflicts_with = "term")]
    project: bool,
    /// Allow no more than this very command, file or input
    #[arg(long, requires = "reach")]
    narrower: bool,
    /// Allow more: the whole program, folder, host or MCP server
    #[arg(long, requires = "reach", conflicts_with = "narrower")]
    wider: bool,
    /// Show what each choice would allow, and change nothing
    #[arg(long, requires = "reach")]
    dry_run: bool,
}

impl Approve {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        let always =
            self.always.then_some(if self.project { Reach::ProjectPolicy } else { Reach::UserPolicy });
        let Some(reach) = self.term.map(Reach::Grant).or(always) else {
            return self.answer.run(Choice::Allow, files);
        };
        let approver = Approver::new(Approvals::open_or_empty(files)?, files, process::actor())?;
        if self.dry_run {
            return self.answer.each(&approver.approvals, |request| self.preview(&approver, request, reach));
        }
        let all = || self.answer.each(&approver.approvals, |request| self.approve(&approver, request, reach));
        let (outcome, covered) = approver.covering(all)?;
        covered.iter().try_for_each(|request| self.answer.say(also_approved(request)))?;
        Ok(outcome)
    }

    fn breadth(&self) -> Breadth {
        offers::breadth(self.narrower, self.wider)
    }

    fn approve(&self, approver: &Approver, request: &Request, reach: Reach) -> Result<Exit> {
        let id = &request.record.id;
        approver.approvals.check_approver(request)?;
        check_not_denied(request)?;
        // Before the call is released, so that the agent's next one finds it in place.
        let applied = Offer::new(&approver.judge, request, reach, self.breadth())
            .and_then(|offer| Ok((approver.apply(&offer)?, offer)));
        let settled = approver.approvals.answer(request, &self.answer.review(Choice::Allow), Time::now())?;
        let is_approved_now = !matches!(settled, Settled::Already(_));
        let once = match settled {
            // It has expired, or another approval has just covered it.
            Settled::Already(request) if request.choice() != Some(Choice::Deny) => {
                self.answer.say(format!("{id} stays {}.", view::state(&request))).map(|()| Exit::Success)?
            }
            settled => self.answer.report(request, settled)?,
        };
        let (done, offer) = match applied {
            Ok(applied) => applied,
            Err(why) if is_approved_now => {
                bail!("{id} is approved this once, and no more: {why:#}")
            }
            Err(why) => bail!("nothing is allowed for {id}: {why:#}"),
        };
        offers::account(&offer, done, reach).into_iter().try_for_each(|line| self.answer.say(line))?;
        Ok(once)
    }

    fn preview(&self, approver: &Approver, request: &Request, reach: Reach) -> Result<Exit> {
        check_not_denied(request)?;
        let offer = |breadth| Offer::new(&approver.judge, request, reach, breadth);
        let (id, chosen) = (&request.record.id, offer(self.breadth())?);
        let choices = Choices::new(self.breadth(), offer);
        if self.answer.json {
            for mut record in choices.records() {
                record["approval_id"] = id.as_str().into();
                output::json(&record)?;
            }
        } else if chosen.kinds.is_empty() {
            output::line(format!("Your policy allows the call of {id} already."))?;
        } else {
            output::line(format!("{id}: {}", view::call(request)))?;
            choices.preview(&chosen)?;
        }
        Ok(Exit::Success)
    }
}

fn check_not_denied(request: &Request) -> Result<()> {
    ensure!(
        request.choice() != Some(Choice::Deny),
        "{} is already settled: {}",
        request.record.id,
        view::standing(request)
    );
    Ok(())
}

/// For a waiting request that a new grant or rule covers.
pub(super) fn also_approved(request: &Request) -> String {
    format!("Also approved {}: {}", request.record.id, view::call(request))
}

#[derive(Args)]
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
    pub fn run(&self, choice: Choice, files: &Files) -> Result<Exit> {
        let approvals = Approvals::open_or_empty(files)?;
        self.each(&approvals, |request| {
            self.report(request, approvals.answer(request, &self.review(choice), Time::now())?)
        })
    }

    /// Acts on each request that it can, whatever is wrong with the others.
    fn each(&self, approvals: &Approvals, act: impl Fn(&Request) -> Result<Exit>) -> Result<Exit> {
        let mut outcome = Exit::Success;
        for id in &self.ids {
            outcome = outcome.max(match approvals.find(id, Time::now()).and_then(|request| act(&request)) {
                Ok(exit) => exit,
                Err(why) if output::has_lost_reader(&why) => return Err(why),
                Err(why) => {
                    text::warn(format!("{why:#}"));
                    Exit::Failure
                }
            });
        }
        Ok(outcome)
    }

    fn review(&self, choice: Choice) -> Review {
        let Self { reason_code, message, note, .. } = self;
        Review {
            reason_code: reason_code.clone(),
            message: message.clone(),
            note: note.clone(),
            ..Review::new(choice, &process::actor())
        }
    }

    fn report(&self, request: &Request, settled: Settled) -> Result<Exit> {
        let record = &request.record;
        let (decision, remark) = match settled {
            Settled::Now { decision, is_awaited: true } => (decision, None),
            Settled::Now { decision, is_awaited: false } => {
                let (id, end) = (&record.id, record.expires_at.local());
                (
                    decision,
                    Some(format!(
                        "nobody waits for {id} now; the call gets this answer if it comes again before {end}"
                    )),
                )
            }
            Settled::Late(decision) => {
                let (id, resume) = (&record.id, view::resume_command(request));
                (
                    decision,
                    Some(format!(
                        "{id} was parked; its call gets this answer if it comes again within a day. Go on with `{resume}`"
                    )),
                )
            }
            Settled::Already(request) => {
                text::warn(format!("{} is already settled: {}", record.id, view::standing(&request)));
                return Ok(Exit::Failure);
            }
        };
        if self.json {
            output::json(&decision)?;
        } else {
            output::line(format!(
                "{} {}: {}",
                view::verb(decision.decision),
                record.id,
                view::call(request)
            ))?;
        }
        remark.into_iter().for_each(text::warn);
        Ok(Exit::Success)
    }

    fn say(&self, line: String) -> Result<()> {
        output::remark(line, self.json)
    }
}
