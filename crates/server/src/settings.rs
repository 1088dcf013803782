//! How a server is set up.

use std::net::SocketAddr;
use std::path::PathBuf;

use askgate_common::address::Address;
use jiff::SignedDuration;

#[derive(Clone, Debug)]
pub struct Settings {
    pub listen: SocketAddr,
    /// Where people and machines find it, if not at `listen`.
    pub public_url: Option<Address>,
    /// A certificate chain and its key, in PEM files.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// How long after a request has ended its input is dropped.
    pub keep_inputs: SignedDuration,
    /// Push services that are accepted beside the browsers' own.
    pub push_services: Vec<Address>,
}
