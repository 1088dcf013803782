//! Setting up a phone: secret topics, and a test of the way there and back.

use anyhow::{Result, anyhow};
use askgate_gate::{Phone, Route};
use reqwest::StatusCode;
use ring::rand::{SecureRandom, SystemRandom};

use super::ntfy::{Message, Ntfy, Refusal};
use super::{LONGEST_PAUSE, button, pause_after};
use crate::relay::Backoff;

/// Makes new topics on the route's server. `ask_for_token` is called only if the server refuses strangers.
pub(crate) async fn pair(route: Route, ask_for_token: impl FnOnce() -> Result<String>) -> Result<Phone> {
    // Short enough to type on a phone, and far too long to guess by asking a server.
    let topic = || secret::<12>().map(|name| format!("askgate-{name}"));
    let mut phone =
        Phone { route, topic: topic()?, answers: topic()?, key: secret::<32>()?, buttons_need_token: false };
    let stranger = Ntfy::new(&phone.route)?;
    let trial = Message { topic: phone.answers.clone(), message: "trial".into(), ..Message::default() };
    phone.buttons_need_token = is_refused(stranger.publish(&trial).await)?;
    if phone.buttons_need_token || is_refused(stranger.cached(&phone.topic).await)? {
        phone.route.token = ask_for_token()?;
    }
    Ok(phone)
}

/// Sends a test message, and gives the wait for its button.
pub(crate) async fn send_test(phone: &Phone) -> Result<impl Future<Output = ()>> {
    let (ntfy, pressed) = (Ntfy::new(&phone.route)?, format!("test {}", secret::<16>()?));
    ntfy.cached(&phone.answers).await?;
    ntfy.publish(&Message {
        topic: phone.topic.clone(),
        title: "askgate".into(),
        message: "Press the button to finish setting up this phone.".into(),
        actions: vec![button::action(phone, "It works", pressed.clone())],
        ..Message::default()
    })
    .await?;
    Ok(async move {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        while let Err(why) = await_text(&ntfy, &phone.answers, &pressed).await {
            pause_after(&why, &mut backoff).await;
        }
    })
}

/// Checks that the server is there and takes the token. It sends the phone nothing.
pub(crate) async fn check(phone: &Phone) -> Result<()> {
    Ntfy::new(&phone.route)?.cached(&phone.answers).await.map(drop)
}

async fn await_text(ntfy: &Ntfy, topic: &str, text: &str) -> Result<()> {
    let mut stream = ntfy.subscribe(topic).await?;
    while stream.next().await?.ok_or_else(|| anyhow!("the stream has ended"))?.message != text {}
    Ok(())
}

fn is_refused<T>(reply: Result<T>) -> Result<bool> {
    match reply {
        Err(why) if Refusal::is_among(&why, [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN]) => Ok(true),
        other => other.map(|_| false),
    }
}

fn secret<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| anyhow!("the system gives no random numbers"))?;
    Ok(hex::encode(bytes))
}
