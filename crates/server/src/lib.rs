//! `askgate serve`: the web inbox, its API and its database.
//!
//! The server holds copies of requests and signs people's decisions. It knows nothing of shells and policies: a
//! machine sends a call ready to be shown, and judges the decision itself when that comes back.

#![deny(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod error;
mod http;
mod keys;
mod oidc;
pub mod protocol;
mod push;
mod server;
mod settings;
mod store;

pub use keys::{PublicKey, Secret};
pub use oidc::{Admission, Oidc};
pub use server::Server;
pub use settings::Settings;
pub use store::{Database, Store};
