//! Where a server is.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// Where `askgate serve` listens unless it is told otherwise.
pub const SERVER_PORT: u16 = 7465;

/// The origin of a server that is safe to send a secret to: one with TLS, or one on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address(Url);

impl Address {
    /// The origin of `url`.
    pub fn of(url: &Url) -> Result<Self, String> {
        let origin = url.origin().ascii_serialization();
        match url.scheme() {
            "http" if !url.host().is_some_and(|host| is_loopback(&host)) => Err(format!(
                "{origin} is plain HTTP to another machine, which anyone between could read; use https"
            )),
            "http" | "https" => origin.parse().map(Self).map_err(|why: url::ParseError| why.to_string()),
            _ => Err("write the address with its scheme, as in https://askgate.example.com".into()),
        }
    }

    pub fn url(&self) -> &Url {
        &self.0
    }

    pub fn is_loopback(&self) -> bool {
        self.0.host().is_some_and(|host| is_loopback(&host))
    }

    /// The page that shows a request, on the server at this address.
    pub fn page_of(&self, request: &str) -> String {
        format!("{self}/#/requests/{request}")
    }
}

fn is_loopback(host: &Host<&str>) -> bool {
    match host {
        Host::Domain(name) => *name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text)
            .map_err(|why| format!("it is no address ({why}); write one like https://askgate.example.com"))?;
        let address = Self::of(&url)?;
        if address.0 != url {
            return Err(format!("an address has no path or login; write {address}"));
        }
        Ok(address)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_stays_on_this_machine() {
        for (text, expected) in [
            ("HTTPS://Gate.Example.com:443/", Some("https://gate.example.com")),
            ("http://127.0.0.1:7465", Some("http://127.0.0.1:7465")),
            ("http://[::1]:1", Some("http://[::1]:1")),
            ("http://localhost", Some("http://localhost")),
            ("http://localhost.example.com", None),
            ("http://127.0.0.1@example.com", None),
            ("http://192.0.2.1", None),
            ("https://example.com/askgate", None),
            ("example.com:443", None),
        ] {
            assert_eq!(
                text.parse().map(|read: Address| read.to_string()).ok().as_deref(),
                expected,
                "{text}"
            );
        }
    }
}
