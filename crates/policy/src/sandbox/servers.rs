//! The servers that a call's text shows it will talk to. Rules see only the sure ones, such as those of `curl`. A person
//! is better asked about a likely one in advance than after the call has failed.

use std::collections::BTreeSet;

use askgate_analysis::{Action, Actions, HostUse, Run, is_utility};
use askgate_common::text::is_among;
use url::Url;

use super::Program;

/// Programs, the option that names their server's port, and the usual port. The last two kinds use TCP by default.
const CLIENTS: [(&str, &str, u16); 4] = [
    ("psql pg_isready pg_dump pg_restore createdb dropdb", "-p", 5432),
    ("mysql mariadb mysqldump", "-P", 3306),
    ("redis-cli valkey-cli", "-p", 6379),
    ("mongosh", "--port", 27017),
];

pub(super) struct Server {
    pub host: String,
    pub port: u16,
    /// The sandbox's proxy can lead there.
    pub is_on_the_web: bool,
}

impl Server {
    pub fn of(action: &Action) -> Vec<Self> {
        match action {
            Action::Host(HostUse { name: Some(host), port, .. }) => {
                vec![Self {
                    host: host.clone(),
                    port: port.unwrap_or_default(),
                    is_on_the_web: port.is_some(),
                }]
            }
            Action::Run(run) if !is_utility(run.name()) && Program::named(run.name()).is_none() => {
                let in_urls: Vec<Self> =
                    run.args.iter().filter_map(|arg| Self::in_url(arg.word.text()?)).collect();
                if in_urls.is_empty() { Vec::from_iter(Self::in_options(run)) } else { in_urls }
            }
            _ => Vec::new(),
        }
    }

    pub fn is_local(&self) -> bool {
        is_loopback(&self.host)
    }

    /// For an argument that is a URL, or an option with one as its value.
    fn in_url(word: &str) -> Option<Self> {
        let text = word.split_once('=').filter(|_| word.starts_with('-')).map_or(word, |(_, value)| value);
        let url = Url::parse(text).ok().filter(|_| !text.contains(char::is_whitespace))?;
        let usual = match url.scheme() {
            "http" => 80,
            "https" | "git+https" => 443,
            "postgres" | "postgresql" => CLIENTS[0].2,
            "mysql" => CLIENTS[1].2,
            "redis" => CLIENTS[2].2,
            "mongodb" => CLIENTS[3].2,
            _ => return None,
        };
        let (host, port) = (url.host_str()?.to_lowercase(), url.port().unwrap_or(usual));
        Some(Self { host, port, is_on_the_web: url.scheme().contains("http") })
    }

    fn in_options(run: &Run) -> Option<Self> {
        let at = CLIENTS.iter().position(|(programs, ..)| is_among(programs, run.name()))?;
        let (_, port_option, usual) = CLIENTS[at];
        let words = || run.args.iter().map(|arg| arg.word.start());
        let value = |option: &str| {
            let mut pairs = words().zip(words().skip(1).chain([""]));
            let (rest, next) = pairs.find_map(|(word, next)| Some((word.strip_prefix(option)?, next)))?;
            Some(if rest.is_empty() { next } else { rest.trim_start_matches('=') })
        };
        let host = value("--host").or_else(|| value("-h")).or((at >= 2).then_some("localhost"));
        let port =
            value("--port").or_else(|| value(port_option)).map_or(Some(usual), |port| port.parse().ok())?;
        let host = host.filter(|host| !host.is_empty() && !host.starts_with('/'))?;
        Some(Self { host: host.to_lowercase(), port, is_on_the_web: false })
    }
}

/// Whether `run` is a client of a database.
pub(super) fn is_client(run: &Run) -> bool {
    CLIENTS.iter().any(|(programs, ..)| is_among(programs, run.name()))
}

/// The ports on this machine that the text names.
pub fn local_ports(actions: &Actions) -> BTreeSet<u16> {
    let servers = actions.steps.iter().flat_map(|step| Server::of(&step.action));
    servers.filter(Server::is_local).map(|server| server.port).collect()
}

pub(super) fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "[::1]" | "0.0.0.0")
        || host.ends_with(".localhost")
        || host.parse::<std::net::Ipv4Addr>().is_ok_and(|address| address.is_loopback())
}
