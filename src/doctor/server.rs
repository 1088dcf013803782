//! Checks the connection to a server.

use anyhow::Result;
use askgate_gate::{Connection, Files};

use super::Check;
use crate::relay::{Client, block_on};

const CHECK: &str = "server";

/// `None` if this machine is not connected.
pub(super) fn check(files: &Files) -> Option<Check> {
    let checked = Connection::read(&files.db).transpose()?.and_then(|connection| ask(&connection));
    Some(checked.unwrap_or_else(|why| {
        let cure =
            "start the server, or run `askgate connect` again; until then requests are answered only here";
        Check::warn(CHECK, format!("{why:#}"), cure)
    }))
}

fn ask(Connection { route, key, .. }: &Connection) -> Result<Check> {
    let me = block_on(Client::new(route)?.me())??;
    Ok(if me.key.0 == *key {
        Check::ok(CHECK, format!("connected to {} as {}, which belongs to {}", route.url, me.name, me.owner))
    } else {
        let finding =
            format!("{} has another key than when you connected, so its decisions are ignored", route.url);
        Check::fail(CHECK, finding, "make sure that it is your server, then run `askgate connect` again")
    })
}
