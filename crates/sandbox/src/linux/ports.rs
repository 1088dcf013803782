//! The two bridges between the session's loopback and the machine's: opened ports lead out, and published ones
//! lead in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;

use super::init::Init;
use crate::network::{Server, relay};
use crate::paths::entries;
use crate::{Refusal, Session, Walls};

const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// A test suite may listen on thousands of ports, and each published one costs two threads.
const MOST_PUBLISHED: usize = 64;

pub(super) struct Ports {
    init: Arc<Init>,
    opened: BTreeMap<u16, Vec<Server>>,
    published: BTreeMap<u16, Vec<Server>>,
    /// The model has been told of these.
    taken: BTreeSet<u16>,
    /// The proxy's port.
    pub reserved: Option<u16>,
}

impl Ports {
    pub fn new(init: &Arc<Init>) -> Self {
        let (opened, published, taken) = Default::default();
        Self { init: Arc::clone(init), opened, published, taken, reserved: None }
    }

    /// While one of the session's own servers holds such a port inside, the port leads to that server.
    pub fn open(&mut self, walls: &Walls) {
        self.opened.retain(|port, _| walls.ports.contains(port));
        for &port in &walls.ports {
            self.published.remove(&port);
            if !self.opened.contains_key(&port)
                && let Ok(listeners) = self.init.in_network(|| listen(port))
            {
                self.opened.insert(port, bridge(listeners, move || connect(port)));
            }
        }
    }

    /// Makes the machine's loopback follow what the session listens on. Returns each port newly found taken.
    pub fn publish(&mut self, walls: &Walls, is_busy: bool) -> Vec<Refusal> {
        let own_sockets = self.opened.values().flatten().count() + 1;
        let net = self.init.proc().join("net");
        // Listing the sockets takes milliseconds, and counting them does not.
        let mut wanted =
            if is_busy && count_sockets(&net) > own_sockets { listening(&net) } else { BTreeSet::new() };
        wanted.retain(|port| Some(*port) != self.reserved && !walls.ports.contains(port));
        self.published.retain(|port, _| wanted.contains(port) && !walls.own_ports.contains(port));
        self.taken.retain(|port| wanted.contains(port));

        let mut news = Vec::new();
        for port in wanted.into_iter().take(MOST_PUBLISHED) {
            if self.published.contains_key(&port) {
                continue;
            }
            match Some(port).filter(|port| !walls.own_ports.contains(port)).and_then(|port| listen(port).ok())
            {
                Some(listeners) => {
                    let init = Arc::clone(&self.init);
                    self.published.insert(port, bridge(listeners, move || init.in_network(|| connect(port))));
                }
                None => news.extend(self.taken.insert(port).then_some(Refusal::Unpublished(port))),
            }
        }
        news
    }

    pub fn closed(&self, walls: &Walls) -> BTreeSet<u16> {
        let mut outside = listening("/proc/net".as_ref());
        outside.retain(|port| {
            !self.published.contains_key(port)
                && !walls.ports.contains(port)
                && !walls.own_ports.contains(port)
        });
        outside
    }
}

/// See [`Session::closed_ports`]. Each keeper leaves a link into its network's folder in `/proc`.
pub(crate) fn closed_ports(session: &Session) -> BTreeSet<u16> {
    let links = entries(&session.folder).filter(|link| link.extension() == Some("sockets".as_ref()));
    let own = links.filter_map(|link| Some(listening(fs::read_link(link).ok()?.parent()?)));
    own.fold(listening("/proc/net".as_ref()), |closed, own| &closed - &own)
}

/// Listens on both loopback addresses, since `localhost` may mean either. A machine may lack IPv6.
fn listen(port: u16) -> io::Result<Vec<TcpListener>> {
    let four = TcpListener::bind((LOOPBACK[0], port))?;
    match TcpListener::bind((LOOPBACK[1], port)) {
        Err(why) if why.kind() == ErrorKind::AddrInUse => Err(why),
        six => Ok([four].into_iter().chain(six).collect()),
    }
}

fn connect(port: u16) -> io::Result<TcpStream> {
    TcpStream::connect(&LOOPBACK.map(|address| SocketAddr::new(address, port))[..])
}

fn bridge(
    listeners: Vec<TcpListener>,
    connect: impl Fn() -> io::Result<TcpStream> + Clone + Send + 'static,
) -> Vec<Server> {
    let serve = |listener| {
        let connect = connect.clone();
        Server::start(listener, move |near| _ = connect().map(|far| relay(&near, &far))).ok()
    };
    listeners.into_iter().filter_map(serve).collect()
}

/// The TCP ports in a `/proc/net` folder that something listens on.
fn listening(net: &Path) -> BTreeSet<u16> {
    const LISTEN: &str = "0A";
    let port = |line: &str| match line.split_whitespace().take(4).collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    let tables = ["tcp", "tcp6"].map(|name| fs::read_to_string(net.join(name)).unwrap_or_default());
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}

/// From the lines `TCP: inuse N …` and `TCP6: inuse N`.
fn count_sockets(net: &Path) -> usize {
    let tables = ["sockstat", "sockstat6"].map(|name| fs::read_to_string(net.join(name)).unwrap_or_default());
    let lines = tables.iter().flat_map(|table| table.lines()).filter(|line| line.starts_with("TCP"));
    lines.filter_map(|line| line.split_whitespace().nth(2)?.parse::<usize>().ok()).sum()
}
