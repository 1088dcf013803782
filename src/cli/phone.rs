//! `phone`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use askgate_common::address::Address;
use askgate_gate::{Approvals, Files, Phone};
use clap::Args;
use tokio::time::timeout;

use super::connect::{RouteFlags, check_is_person, read_token};
use super::{Exit, output};
use crate::relay::block_on;
use crate::relay::phone::{PUBLIC_SERVER, pairing};

/// Long enough to install the app.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

#[derive(Args)]
pub(super) struct PhoneCommand {
    /// The ntfy server. If it needs an access token, that is read from stdin
    #[arg(long, value_name = "URL", default_value = PUBLIC_SERVER)]
    ntfy: Address,
    #[command(flatten)]
    route: RouteFlags,
    /// Stop sending requests to the phone
    #[arg(long, conflicts_with_all = ["ntfy", "ca", "proxy"])]
    off: bool,
}

impl PhoneCommand {
    pub fn run(self, files: &Files) -> Result<Exit> {
        check_is_person(files)?;
        if self.off {
            output::line(match Phone::remove(&files.db)? {
                true => "Requests no longer go to your phone, and its buttons answer nothing.",
                false => "No phone is set up.",
            })?;
            return Ok(Exit::Success);
        }
        if self.ntfy.to_string() == PUBLIC_SERVER {
            ask_consent()?;
        }
        let route = self.route.to(self.ntfy)?;
        let phone = block_on(async {
            let phone =
                pairing::pair(route, || read_token("an access token of the ntfy server", "ntfy token add"))
                    .await?;
            let pressed = pairing::send_test(&phone).await?;
            print_steps(&phone)?;
            timeout(PATIENCE, pressed)
                .await
                .ok()
                .context("the button was not pressed, so nothing has changed; try again")?;
            anyhow::Ok(phone)
        })??;
        phone.write(&files.db)?;
        Approvals::open(files)?.revive_relay(files)?;
        output::line("It works. From now on, requests go to your phone; `askgate phone --off` stops that.")?;
        Ok(Exit::Success)
    }
}

fn ask_consent() -> Result<()> {
    output::line(format!(
        "This sends each held call through the public server {PUBLIC_SERVER}. Credentials are masked, but some can be missed."
    ))?;
    output::line("Its operator, and anyone who learns your topic, can read those calls and answer them.")?;
    let agrees =
        output::confirm("To use a server of your own, give --ntfy URL. Go on with the public one?", false)?;
    ensure!(agrees, "nothing was set up, and nothing was sent");
    Ok(())
}

fn print_steps(Phone { route, topic, buttons_need_token, .. }: &Phone) -> Result<()> {
    let url = route.url.url();
    // The Android app subscribes when it opens this link.
    let insecure = if url.scheme() == "http" { "&secure=false" } else { "" };
    output::qr_code(&format!("ntfy://{}/{topic}?display=askgate{insecure}", url.authority()))?;
    let login = if route.token.is_empty() { "" } else { ", and sign in to your server there" };
    output::line(format!("1. Install the ntfy app on your phone{login}."))?;
    output::line(format!("2. Scan this code on Android, or subscribe by hand to {}/{topic}", route.url))?;
    output::line("3. Press \"It works\" in the message that is waiting there.")?;
    output::line("")?;
    if route.url.is_loopback() {
        output::line("A phone cannot reach this address; give the one by which others reach the server.")?;
    }
    if *buttons_need_token {
        output::line("The buttons carry your token, so whoever can read the topic learns it.")?;
    }
    output::line("Keep the topic to yourself. Waiting for the button…")
}
