//! An answer that has had its first key and waits for `Enter`, and what that then does.

use std::time::Instant;

use anyhow::Result;
use askgate_authoring::Breadth;
use askgate_common::text::counted;
use askgate_gate::{Choice, Request, Review, Settled, Time};

use super::detail::Detail;
use super::state::Notice;
use askgate_review::view;
use askgate_review::{Approver, Offer, Reach};

pub(super) struct Prompt {
    /// Fixed at the first key: nothing that arrives later is answered.
    pub requests: Vec<Request>,
    pub answer: Answer,
}

pub(super) enum Answer {
    Once,
    /// With the message so far.
    Deny(String),
    Lasting(Lasting),
}

/// An approval that reaches beyond its calls.
pub(super) struct Lasting {
    pub reach: Reach,
    pub breadth: Breadth,
    /// The offers in words.
    pub detail: Detail,
    pub drawn_at: Option<Instant>,
    offers: Vec<Offer>,
}

impl Lasting {
    pub fn new(approver: &Approver, requests: &[Request], reach: Reach, breadth: Breadth) -> Self {
        let tried: Vec<(&Request, Result<Offer>)> = requests
            .iter()
            .map(|request| (request, Offer::new(&approver.judge, request, reach, breadth)))
            .collect();
        let detail = Detail::of_offers(&tried);
        let mut offers: Vec<Offer> = Vec::new();
        for offer in tried.into_iter().filter_map(|(_, offer)| offer.ok()) {
            if !offers.iter().any(|earlier| earlier.is_like(&offer)) {
                offers.push(offer);
            }
        }
        Self { reach, breadth, detail, drawn_at: None, offers }
    }
}

impl Prompt {
    /// `7QK2MD`, or `3 requests`.
    pub fn subject(&self) -> String {
        subject(&self.requests.iter().collect::<Vec<_>>())
    }

    pub fn carry_out(&self, approver: &Approver) -> Notice {
        let done = match &self.answer {
            Answer::Once => self.settle(approver, Review::new(Choice::Allow, &approver.actor)),
            Answer::Deny(message) => {
                let message = Some(message.trim().to_owned()).filter(|message| !message.is_empty());
                self.settle(approver, Review { message, ..Review::new(Choice::Deny, &approver.actor) })
            }
            Answer::Lasting(lasting) => self.apply(approver, lasting),
        };
        done.unwrap_or_else(|why| Notice::Warning(format!("Not answered: {why:#}")))
    }

    fn apply(&self, approver: &Approver, Lasting { offers, .. }: &Lasting) -> Result<Notice> {
        let ((applied, settled), covered) = approver.covering(|| {
            let applied = offers.iter().map(|offer| approver.apply(offer)).collect::<Result<Vec<_>>>()?;
            Ok((applied, self.settle(approver, Review::new(Choice::Allow, &approver.actor))?))
        })?;
        let applied = match applied.as_slice() {
            [] => " Nothing more is allowed.".to_owned(),
            [one] => format!(" {one}"),
            _ => " What was shown is allowed.".to_owned(),
        };
        let covered = match covered.len() {
            0 => String::new(),
            count => format!(" That covers {} more.", counted(count, "waiting request")),
        };
        Ok(match settled {
            Notice::Done(text) => Notice::Done(format!("{text}{covered}{applied}").trim().to_owned()),
            Notice::Warning(text) => Notice::Warning(format!("{text}{covered}{applied}")),
        })
    }

    fn settle(&self, approver: &Approver, review: Review) -> Result<Notice> {
        let (mut answered, mut late, mut is_unheard, mut resume) = (Vec::new(), None, false, None);
        for request in self.requests.iter().filter(|request| request.is_unanswered(Time::now())) {
            match approver.approvals.answer(request, &review, Time::now())? {
                Settled::Now { is_awaited, .. } => {
                    is_unheard |= !is_awaited;
                    answered.push(request);
                }
                Settled::Late(_) => {
                    resume = Some(view::resume_command(request));
                    answered.push(request);
                }
                Settled::Already(request) => late = Some(request),
            }
        }
        let done = if answered.is_empty() {
            String::new()
        } else {
            format!("{} {}.", view::verb(review.choice), subject(&answered))
        };
        Ok(match late {
            Some(request) if done.is_empty() => {
                Notice::Warning(format!("Too late: {}.", view::standing(&request)))
            }
            Some(request) => Notice::Warning(format!(
                "{done} Too late for {}: {}.",
                view::short_id(&request),
                view::standing(&request)
            )),
            None if let Some(resume) = resume => Notice::Done(format!("{done} Go on with `{resume}`.")),
            None if is_unheard => Notice::Warning(format!(
                "{done} Nobody waits now; the call gets this answer if it comes again."
            )),
            None => Notice::Done(done),
        })
    }
}

fn subject(requests: &[&Request]) -> String {
    if let [one] = requests { view::short_id(one).to_owned() } else { counted(requests.len(), "request") }
}
