//! The HTTP proxy that the person's own environment names, if there is one.

use std::ffi::OsString;

use base64::Engine;
use percent_encoding::percent_decode_str;
use url::Url;

#[derive(Clone, Debug, Default)]
pub(super) struct Upstreams {
    for_tunnels: Option<Url>,
    for_plain: Option<Url>,
    exempt: Vec<String>,
}

impl Upstreams {
    pub fn named_in(variables: &[(OsString, OsString)]) -> Self {
        let value = |name: &str| {
            let find =
                |name: &str| variables.iter().find(|(other, value)| other == name && !value.is_empty());
            find(name).or_else(|| find(&name.to_uppercase())).and_then(|(_, value)| value.to_str())
        };
        let url = |name: &str| {
            let text = value(name).or_else(|| value("all_proxy"))?;
            let url = if text.contains("://") { text.parse() } else { format!("http://{text}").parse() };
            url.ok().filter(|url: &Url| url.scheme() == "http")
        };
        let exempt = value("no_proxy").unwrap_or_default().split([',', ' ']).filter(|name| !name.is_empty());
        Self {
            for_tunnels: url("https_proxy"),
            for_plain: url("http_proxy"),
            exempt: exempt.map(|name| name.trim_start_matches(['*', '.']).to_lowercase()).collect(),
        }
    }

    pub fn choose(&self, host: &str, is_tunnel: bool) -> Option<&Url> {
        // A lone `*` has become the empty name.
        let exempts = |name: &String| name.is_empty() || host == name || host.ends_with(&format!(".{name}"));
        if is_tunnel { &self.for_tunnels } else { &self.for_plain }
            .as_ref()
            .filter(|_| !self.exempt.iter().any(exempts))
    }
}

/// The header line for the login in a proxy's URL, or nothing. Confined code never sees that login.
pub(super) fn login_header(proxy: &Url) -> String {
    if proxy.username().is_empty() {
        return String::new();
    }
    let login = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
    let bytes: Vec<u8> = percent_decode_str(&login).collect();
    format!("Proxy-Authorization: Basic {}\r\n", base64::engine::general_purpose::STANDARD.encode(bytes))
}
