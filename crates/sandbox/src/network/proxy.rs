//! An HTTP proxy for the open hosts. It tunnels HTTPS without looking inside.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use url::{Position, Url};

use super::hosts::Target;
use super::relay::{Server, pass_on, relay};
use super::upstream::{Upstreams, login_header};
use crate::keeper::Shared;
use crate::lock;

const LARGEST_HEAD: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LOCAL: &str = "localhost,127.0.0.1,::1,0.0.0.0,.localhost";

pub(crate) struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
    upstreams: Mutex<Upstreams>,
    server: OnceLock<Server>,
}

/// The head of a request to the proxy.
struct Head {
    method: String,
    target: Target,
    /// A tunnel has none.
    url: Option<Url>,
    /// The lines to pass on.
    headers: Vec<u8>,
    /// `None` for a body that is sent in chunks.
    body_length: Option<u64>,
    /// What has been read beyond the head.
    rest: Vec<u8>,
}

impl Proxy {
    pub fn start(listener: TcpListener, shared: &Arc<Shared>) -> Result<Arc<Self>> {
        let port = listener.local_addr()?.port();
        let proxy = Arc::new(Self {
            port,
            shared: Arc::clone(shared),
            upstreams: Mutex::default(),
            server: OnceLock::new(),
        });
        let serving = Arc::clone(&proxy);
        _ = proxy.server.set(Server::start(listener, move |client| {
            if let Err(why) = serving.serve(&client) {
                answer(&client, "502 Bad Gateway", &format!("askgate: {why:#}"));
            }
        })?);
        Ok(proxy)
    }

    /// Points a call's programs to this proxy, and this proxy to the one that the call's `variables` name.
    pub fn take_over(&self, command: &mut Command, variables: &[(OsString, OsString)]) {
        *lock(&self.upstreams) = Upstreams::named_in(variables);
        let port = self.port;
        let url = format!("http://127.0.0.1:{port}");
        // Tools have variables of their own, such as `npm_config_https_proxy`, which win over the usual ones.
        for name in variables.iter().filter_map(|(name, _)| name.to_str()) {
            let lower = name.to_lowercase();
            if ["http_proxy", "https_proxy", "all_proxy", "config_proxy", "pip_proxy"]
                .iter()
                .any(|end| lower.ends_with(end))
            {
                command.env(name, &url);
            } else if lower.ends_with("no_proxy") || lower.ends_with("noproxy") {
                command.env(name, LOCAL);
            }
        }
        for name in
            ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"]
        {
            command.env(name, &url);
        }
        command.env("no_proxy", LOCAL).env("NO_PROXY", LOCAL).env("NODE_USE_ENV_PROXY", "1");
        // Java reads no such variable.
        let java =
            ["http", "https"].map(|kind| format!(" -D{kind}.proxyHost=127.0.0.1 -D{kind}.proxyPort={port}"));
        for name in ["MAVEN_OPTS", "GRADLE_OPTS"] {
            let mut options =
                variables.iter().find(|(other, _)| other == name).cloned().unwrap_or_default().1;
            options.push(java.concat());
            command.env(name, options);
        }
    }

    fn serve(&self, mut client: &TcpStream) -> Result<()> {
        let head = Head::read(client)?;
        let plan = lock(&self.shared.state).plan.clone().context("no call has started")?;
        let addresses = match head.target.addresses(&plan.walls) {
            Ok(addresses) => addresses,
            Err(refusal) => {
                self.shared.journal.refuse(refusal.clone());
                answer(client, "403 Forbidden", &refusal.to_string());
                return Ok(());
            }
        };
        let upstream = lock(&self.upstreams).choose(&head.target.name(), head.url.is_none()).cloned();
        if let Some(upstream) = upstream {
            return forward(client, &head, &upstream);
        }
        let mut server =
            connect(&addresses).with_context(|| format!("cannot reach {}", head.target.name()))?;
        match &head.url {
            Some(url) => {
                server.write_all(&head.with(&url[Position::BeforePath..Position::AfterQuery], ""))?
            }
            None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
        }
        server.write_all(&head.rest)?;
        relay(client, &server);
        Ok(())
    }
}

/// The upstream proxy would serve any host, so it must never get a second request on the same connection.
fn forward(mut client: &TcpStream, head: &Head, upstream: &Url) -> Result<()> {
    let addresses = upstream.socket_addrs(|| None).unwrap_or_default();
    let mut server = connect(&addresses).context("cannot reach the upstream proxy")?;
    let Some(url) = &head.url else {
        let authority = format!("{}:{}", head.target.host, head.target.port);
        write!(
            server,
            "CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{}\r\n",
            login_header(upstream)
        )?;
        let (status, early) = read_head(&server, |bytes| {
            let mut headers = [httparse::EMPTY_HEADER; 128];
            let mut response = httparse::Response::new(&mut headers);
            let parsed = response.parse(bytes)?;
            Ok(parsed.is_complete().then(|| (response.code.unwrap_or_default(), bytes.to_vec())))
        })?;
        ensure!(status == 200, "the upstream proxy answered {status}");
        client.write_all(&early)?;
        server.write_all(&head.rest)?;
        relay(client, &server);
        return Ok(());
    };
    let length =
        head.body_length.context("a chunked upload over plain HTTP cannot pass the upstream proxy")?;
    server.write_all(&head.with(url.as_str(), &login_header(upstream)))?;
    io::copy(&mut head.rest.as_slice().chain(client).take(length), &mut server)?;
    pass_on(&server, client);
    Ok(())
}

impl Head {
    fn read(client: &TcpStream) -> Result<Self> {
        read_head(client, |bytes| {
            let mut headers = [httparse::EMPTY_HEADER; 128];
            let mut request = httparse::Request::new(&mut headers);
            let httparse::Status::Complete(length) = request.parse(bytes)? else { return Ok(None) };
            Self::new(&request, &bytes[length..]).map(Some)
        })
    }

    fn new(request: &httparse::Request, rest: &[u8]) -> Result<Self> {
        let (method, path) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
        let is_tunnel = method == "CONNECT";
        let url: Url = if is_tunnel { format!("https://{path}").parse() } else { path.parse() }?;
        ensure!(is_tunnel || url.scheme() == "http", "the proxy takes only http URLs and CONNECT");
        let host = url.host().context("the request names no host")?.to_owned();
        let target = Target { host, port: url.port_or_known_default().unwrap_or_default() };

        let mut headers =
            format!("Host: {}\r\n", &url[Position::BeforeHost..Position::AfterPort]).into_bytes();
        let mut lengths = Vec::new();
        for header in request.headers.iter() {
            match header.name.to_ascii_lowercase().as_str() {
                "host" | "connection" | "keep-alive" | "proxy-connection" | "proxy-authorization" => continue,
                "content-length" => lengths.push(Some(str::from_utf8(header.value)?.parse()?)),
                "transfer-encoding" => lengths.push(None),
                _ => {}
            }
            headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        ensure!(lengths.len() <= 1, "the request gives its length twice");
        let (url, body_length) = ((!is_tunnel).then_some(url), lengths.pop().unwrap_or(Some(0)));
        Ok(Self { method: method.to_owned(), target, url, headers, body_length, rest: rest.to_vec() })
    }

    /// The head to send on. The connection closes after it, since the client's next request may be for another host.
    fn with(&self, target: &str, more_headers: &str) -> Vec<u8> {
        let start = format!("{} {target} HTTP/1.1\r\n{more_headers}Connection: close\r\n", self.method);
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

/// Reads until `parse` has enough.
fn read_head<T>(mut stream: &TcpStream, parse: impl Fn(&[u8]) -> Result<Option<T>>) -> Result<T> {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 2048]);
    while bytes.len() < LARGEST_HEAD {
        let count = stream.read(&mut chunk)?;
        ensure!(count > 0, "the connection closed in the middle of its headers");
        bytes.extend(&chunk[..count]);
        if let Some(parsed) = parse(&bytes)? {
            return Ok(parsed);
        }
    }
    bail!("the headers are longer than {LARGEST_HEAD} bytes")
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let unknown = Err(io::Error::other("its name does not resolve"));
    addresses
        .iter()
        .fold(unknown, |done, address| done.or_else(|_| TcpStream::connect_timeout(address, CONNECT_TIMEOUT)))
}

fn answer(mut client: &TcpStream, status: &str, text: &str) {
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\nContent-Length: ");
    _ = client.write_all(format!("{head}{}\r\n\r\n{text}\n", text.len() + 1).as_bytes());
}
