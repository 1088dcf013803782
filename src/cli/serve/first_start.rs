//! What a plain `askgate serve` does so that one person needs only that command.

use std::io::{self, IsTerminal};

use anyhow::Result;
use askgate_common::address::Address;
use askgate_common::names::{Name, Principal};
use askgate_common::text;
use askgate_gate::{Connection, Files, Route, process};
use askgate_server::{Server, Store};

use super::print_link;
use crate::cli::output;

/// The name on the server of whoever runs this command.
pub(super) fn user() -> Result<Name> {
    let user = process::actor().trim_start_matches("user:").parse().or_else(|_| "owner".parse());
    user.map_err(anyhow::Error::msg)
}

/// Makes a server its user's at its first start, and keeps this machine's connection to it current. Gives that user
/// until they have signed in.
pub(super) async fn settle_in(
    server: &Server,
    store: &Store,
    files: &Files,
    is_first: bool,
) -> Result<Option<Name>> {
    let (url, public_url, key) = (server.local_url().clone(), server.public_url().clone(), server.key().0);
    let user = user()?;
    if is_first {
        store.add_admin(&user).await?;
    }
    match Connection::read(&files.db)? {
        Some(old) if old.key == key => {
            Connection { route: Route { url, ..old.route }, public_url, key }.write(&files.db)?;
        }
        Some(other) => {
            text::warn(format!("this machine stays connected to another server, {}", other.route.url))
        }
        None if is_first => {
            let machine = nix::unistd::gethostname()?.to_string_lossy().into_owned();
            let token =
                store.add_machine(&machine, &Principal::Person(user.clone()), &user).await?.expose().into();
            Connection { route: Route { url, token, ca: None, proxy: None }, public_url, key }
                .write(&files.db)?;
        }
        None => text::warn(format!(
            "this machine is not connected; run `askgate serve token NAME --owner {user} | askgate connect {url}`"
        )),
    }
    Ok(store.is_locked_out(&user).await?.then_some(user))
}

pub(super) async fn greet(owner: &Name, url: &Address, store: &Store, files: &Files) -> Result<()> {
    // A log or a pipe may be read by an agent.
    if !io::stdout().is_terminal() || files.is_run_by_an_agent() {
        return output::line(format!("To sign in, run `askgate serve invite {owner}` in a terminal."));
    }
    output::line(format!("Open this link to sign in as {owner}. It works once, within a day."))?;
    print_link(owner, url, store).await
}
