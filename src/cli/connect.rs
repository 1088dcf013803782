//! `connect`, `disconnect`, and the relay that they are for.

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use askgate_common::address::Address;
use askgate_common::{files, text};
use askgate_gate::{Connection, Files, Route};
use askgate_server::protocol::TokenKind;
use clap::Args;

use super::{Exit, output};
use crate::relay::{self, Client, block_on};

const LONGEST_TOKEN: u64 = 1000;

#[derive(Args)]
pub(super) struct Connect {
    /// The server's address
    url: Address,
    #[command(flatten)]
    route: RouteFlags,
}

// clap would print a doc comment.
#[derive(Args)]
pub(super) struct RouteFlags {
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Reach the server through this HTTP proxy; the relay reads no HTTPS_PROXY
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
}

impl RouteFlags {
    /// The route has no token yet.
    pub fn to(self, url: Address) -> Result<Route> {
        let ca =
            self.ca.as_deref().map(files::read_named).transpose()?.map(|pem| text::without_bom(&pem).into());
        let has_own_roots =
            ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().any(|name| files::variable(name).is_some());
        if has_own_roots && ca.is_none() && url.url().scheme() == "https" {
            text::warn(
                "the relay ignores SSL_CERT_FILE and SSL_CERT_DIR; if the server's certificate needs them, connect with --ca",
            );
        }
        Ok(Route { url, ca, proxy: self.proxy, token: String::new() })
    }
}

impl Connect {
    pub fn run(self, files: &Files) -> Result<Exit> {
        check_is_person(files)?;
        let mut route = self.route.to(self.url)?;
        route.token = read_token("the machine's token", "askgate serve token")?;
        let me = block_on(Client::new(&route)?.me())??;
        ensure!(
            me.kind == TokenKind::Machine,
            "that token is a person's, and could approve requests; make a machine's with `askgate serve token NAME --owner {}`",
            me.owner
        );
        let done = format!("Connected to {} as {}, which belongs to {}.", route.url, me.name, me.owner);
        Connection { route, public_url: me.public_url, key: me.key.0 }.write(&files.db)?;
        output::line(done).map(|()| Exit::Success)
    }
}

pub(super) fn disconnect(files: &Files) -> Result<Exit> {
    check_is_person(files)?;
    output::line(match Connection::remove(&files.db)? {
        true => "Disconnected. The token works until it is revoked on the server's settings page.",
        false => "This machine is not connected.",
    })?;
    Ok(Exit::Success)
}

#[derive(Args)]
pub(super) struct Relay {
    /// The policy is in its usual place, where the starter stands in for a missing one
    #[arg(long)]
    or_starter: bool,
}

impl Relay {
    pub fn run(&self, files: Files) -> Result<Exit> {
        relay::run(&Files { policy_is_named: !self.or_starter, policy_may_be_pipe: false, ..files })?;
        Ok(Exit::Success)
    }
}

/// A second defence, beside self-protection.
pub(super) fn check_is_person(files: &Files) -> Result<()> {
    ensure!(
        !files.is_run_by_an_agent(),
        "a session cannot change who may answer; do it from another terminal"
    );
    Ok(())
}

/// `made_by` is the command that prints such a token.
pub(super) fn read_token(what: &str, made_by: &str) -> Result<String> {
    if io::stdin().is_terminal() {
        text::warn(format!("paste {what}, and press Enter"));
    }
    let mut line = Vec::new();
    io::stdin().lock().take(LONGEST_TOKEN).read_until(b'\n', &mut line)?;
    let token = text::without_bom(&String::from_utf8_lossy(&line)).trim().to_owned();
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "stdin holds no token; send it the one that `{made_by}` prints"
    );
    Ok(token)
}
