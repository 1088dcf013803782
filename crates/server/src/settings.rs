//! How a server is set up.

use std::net::SocketAddr;
use std::path::PathBuf;

use askgate_common::address::Address;
use jiff::SignedDuration;

use crate::Oidc;

#[derive(Clone)]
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
    pub oidc: Option<Oidc>,
    /// Where to serve `/metrics`, if anywhere.
    pub metrics: Option<SocketAddr>,
}
