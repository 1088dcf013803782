//! Confined code reaches other hosts only through the keeper's proxy.

mod hosts;
mod proxy;
mod relay;
mod upstream;

pub(crate) use self::proxy::Proxy;
#[cfg(target_os = "linux")]
pub(crate) use self::relay::{Server, relay};
