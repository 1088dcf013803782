//! Rules' tests on connections: `host`, `port`, `method` and `url`.

use askgate_analysis::HostUse;
use askgate_common::glob;

use crate::command::has_method;
use crate::decide::Match;
use crate::rule::{globs, is_among};
use crate::{OneOrMore, RuleSpec};

/// An empty list asks nothing.
#[derive(Clone, Debug)]
pub(crate) struct HostTest {
    pub names: Box<[String]>,
    ports: Box<[u16]>,
    methods: Box<[String]>,
    urls: Box<[String]>,
}

impl HostTest {
    pub fn new(names: &[String], spec: &mut RuleSpec) -> Result<Self, String> {
        Ok(Self {
            names: names.iter().map(|name| host_pattern(name)).collect::<Result<_, _>>()?,
            ports: spec.port.take().map(OneOrMore::into_vec).unwrap_or_default().into(),
            methods: globs(&mut spec.method)?,
            urls: globs(&mut spec.url)?,
        })
    }

    /// Whether the test matches every request to its hosts.
    pub fn is_whole(&self) -> bool {
        self.ports.is_empty() && self.methods.is_empty() && self.urls.is_empty()
    }

    pub fn matches(&self, HostUse { name, port, method, url }: &HostUse) -> Match {
        let is_named = |name: &str| self.names.iter().any(|pattern| glob::matches_text(pattern, name));
        let is_listed = |url: &str| {
            let last =
                self.urls.iter().rfind(|pattern| glob::matches_text(pattern.trim_start_matches('!'), url));
            last.is_some_and(|pattern| !pattern.starts_with('!'))
        };
        Match::all([
            is_among(&self.names, name.as_deref(), is_named),
            is_among(&self.ports, *port, |port| self.ports.contains(&port)),
            has_method(&self.methods, method.as_deref()),
            is_among(&self.urls, url.as_deref(), is_listed),
        ])
    }
}

/// A host pattern in the form that parsed URLs have: lower case, Punycode, no final dot.
fn host_pattern(written: &str) -> Result<String, String> {
    let name = written.trim().trim_end_matches('.');
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "*?.-_".contains(c);
    if !name.is_empty() && name.chars().all(is_plain) {
        return Ok(name.to_ascii_lowercase());
    }
    match url::Host::parse(name) {
        Ok(url::Host::Domain(domain)) => Ok(domain),
        Ok(address) => Ok(glob::escape(&address.to_string())),
        Err(_) => Err(format!(
            "{written:?} is no host name; leave out the scheme, port and path; a port goes in \"port\""
        )),
    }
}
