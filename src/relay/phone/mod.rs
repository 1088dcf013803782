//! Keeps a phone's messages in step with the queue, through ntfy, and brings the buttons' answers back.

mod button;
mod message;
mod ntfy;
pub(crate) mod pairing;

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use askgate_gate::{Choice, Phone, Request, Review, Status, Time, Unanswered};
use button::{Button, Press, has_buttons};
use jiff::SignedDuration;
use message::Draft;
use ntfy::{Ntfy, Refusal};
use reqwest::StatusCode;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::sleep;

use super::queue::Queue;
use super::{Backoff, LINGER, SLOW_POLL};

pub(crate) const PUBLIC_SERVER: &str = "https://ntfy.sh";
/// The `actor` of an answer from the phone.
const ACTOR: &str = "phone:ntfy";
/// How long a person at the client's dialog has to answer there before their phone rings.
const DIALOG_FIRST: SignedDuration = SignedDuration::from_mins(1);
/// ntfy gives a visitor a new request every five seconds, once they have used up sixty.
const RATE_LIMITED: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
/// A daily limit may be shared with other programs behind the same address, so it can lift sooner than the server says.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);

pub(super) struct PhoneRelay {
    queue: Rc<Queue>,
    phone: Phone,
    ntfy: Ntfy,
    /// When the phone last had a message with buttons. `None` once it is known to have none.
    has_shown: Cell<Option<Instant>>,
}

/// What the relay knows of the phone. It can all be learnt again.
#[derive(Default)]
struct Screen {
    /// The title of each message that has buttons, by its request. `None` until the server has been asked.
    titles: Option<HashMap<String, String>>,
    /// The unanswered requests. They may be large, so each is read again only when its state changes.
    requests: Vec<(Unanswered, Request)>,
    listener: Option<JoinHandle<()>>,
}

impl PhoneRelay {
    pub fn start(queue: &Rc<Queue>, phone: &Phone) -> Result<Rc<Self>> {
        let (ntfy, phone) = (Ntfy::new(&phone.route)?, phone.clone());
        let relay = Rc::new(Self { queue: Rc::clone(queue), phone, ntfy, has_shown: Cell::new(None) });
        spawn_local(Rc::clone(&relay).keep_current());
        Ok(relay)
    }

    /// Whether a message may still have to be withdrawn.
    pub fn is_busy(&self) -> bool {
        self.has_shown.get().is_some_and(|at| at.elapsed() < LINGER)
    }

    /// One message goes out at a time, and each try starts from the queue as it is by then.
    async fn keep_current(self: Rc<Self>) {
        let (mut screen, mut backoff) = (Screen::default(), Backoff::up_to(LONGEST_PAUSE));
        loop {
            match self.update(&mut screen).await {
                Ok(()) => backoff = Backoff::up_to(LONGEST_PAUSE),
                Err(why) => pause_after(&why, &mut backoff).await,
            }
            sleep(SLOW_POLL).await;
        }
    }

    async fn update(self: &Rc<Self>, screen: &mut Screen) -> Result<()> {
        self.read_queue(&mut screen.requests)?;
        let due: Vec<_> =
            screen.requests.iter().filter(|(_, request)| is_due(request, Time::now())).collect();
        if !due.is_empty() {
            self.has_shown.set(Some(Instant::now()));
            screen.listener.get_or_insert_with(|| spawn_local(Rc::clone(self).listen()));
        } else if self.has_shown.get().is_none() {
            // So a call that is answered at its dialog causes no traffic at all.
            return Ok(());
        }
        let titles = match &mut screen.titles {
            Some(titles) => titles,
            unknown => unknown.insert(self.titles_on_server().await?),
        };
        for (Unanswered { id, has_agent_gone, .. }, request) in &due {
            let title = message::title(request, *has_agent_gone);
            // The request may have ended since it was read, and its waiter have left for that reason.
            if titles.get(id) != Some(&title)
                && self.queue.request(id)?.record.status == request.record.status
            {
                let draft = Draft { request, phone: &self.phone, title, is_update: titles.contains_key(id) };
                self.show(&draft).await?;
                titles.insert(id.clone(), draft.title);
            }
        }
        let ended: Vec<String> =
            titles.keys().filter(|id| due.iter().all(|(open, _)| open.id != **id)).cloned().collect();
        for id in ended {
            let request = self.queue.approvals().get(&id)?;
            let is_unanswered = request.as_ref().is_some_and(|request| request.is_unanswered(Time::now()));
            self.ntfy.publish(&message::ending(&id, request.as_ref(), &self.phone, is_unanswered)).await?;
            titles.remove(&id);
        }
        if due.is_empty() {
            self.has_shown.set(None);
            screen.listener.take().inspect(JoinHandle::abort);
        }
        Ok(())
    }

    fn read_queue(&self, requests: &mut Vec<(Unanswered, Request)>) -> Result<()> {
        let mut known = std::mem::take(requests);
        let unanswered = self.queue.approvals().poll_unanswered(Time::now())?;
        for state in unanswered {
            requests.push(match known.iter().position(|(known, _)| *known == state) {
                Some(place) => known.swap_remove(place),
                None => (state.clone(), self.queue.request(&state.id)?),
            });
        }
        Ok(())
    }

    /// What an earlier relay has left on the phone.
    async fn titles_on_server(&self) -> Result<HashMap<String, String>> {
        let cached = self.ntfy.cached(&self.phone.topic).await?.into_iter();
        let latest: HashMap<_, _> = cached.map(|message| (message.sequence_id.clone(), message)).collect();
        let open =
            latest.into_iter().filter(|(id, message)| id.starts_with("apr_") && !message.actions.is_empty());
        Ok(open.map(|(id, message)| (id, message.title)).collect())
    }

    async fn show(&self, draft: &Draft<'_>) -> Result<()> {
        match self.ntfy.publish(&draft.fullest(&self.queue.offer(draft.request))).await {
            // The server has a lower limit on size than the usual one.
            Err(why) if Refusal::is_among(&why, [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE]) => {
                self.ntfy.publish(&draft.for_denying()).await
            }
            published => published,
        }?;
        // Somebody would hear of a request now, so one that cannot have a dialog too stays in the queue.
        self.queue.approvals().watch()
    }

    async fn listen(self: Rc<Self>) {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            let started = Instant::now();
            let Err(why) = self.take_answers().await;
            if started.elapsed() > LONGEST_PAUSE {
                backoff = Backoff::up_to(LONGEST_PAUSE);
            }
            pause_after(&why, &mut backoff).await;
        }
    }

    async fn take_answers(&self) -> Result<std::convert::Infallible> {
        let mut stream = self.ntfy.subscribe(&self.phone.answers).await?;
        loop {
            self.take(&stream.next().await?.context("the stream has ended")?.message)?;
        }
    }

    /// Anything but a genuine press of a button that still works is ignored.
    fn take(&self, text: &str) -> Result<()> {
        let Some(press) = Press::parse(text) else { return Ok(()) };
        let Some(request) = self.queue.approvals().to_relay(press.request)? else { return Ok(()) };
        let Some(button) = press.verify(&request, &self.phone, Time::now()) else { return Ok(()) };
        let review = Review::new(if button == Button::Deny { Choice::Deny } else { Choice::Allow }, ACTOR);
        self.queue.answer(&request, &review, |offer| button == Button::for_session(offer))
    }
}

fn is_due(request: &Request, now: Time) -> bool {
    let is_at_dialog = request.context.has_dialog && request.record.status == Status::Pending;
    has_buttons(request, now) && !(is_at_dialog && now.since(request.record.created_at) < DIALOG_FIRST)
}

async fn pause_after(failure: &anyhow::Error, backoff: &mut Backoff) {
    if let Some(Refusal { status: StatusCode::TOO_MANY_REQUESTS, retry_after, .. }) = failure.downcast_ref() {
        sleep(retry_after.unwrap_or(RATE_LIMITED).min(LONGEST_RETRY_AFTER)).await;
    }
    backoff.pause().await;
}
