//! Which hosts and addresses the proxy may connect to.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};

use askgate_common::glob;
use url::Host;

use crate::{Refusal, Walls};

/// A host as `url` has normalised it: in lower case, and with an address in its usual spelling.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    pub fn name(&self) -> String {
        self.host.to_string().trim_matches(['[', ']']).trim_end_matches('.').to_owned()
    }

    /// The addresses to connect to. A closed name is never looked up, since a lookup can carry data out.
    /// The list is empty if the name does not resolve here, though an upstream proxy may know it.
    pub fn addresses(&self, walls: &Walls) -> Result<Vec<SocketAddr>, Refusal> {
        let name = self.name();
        let is_in = |list: &[String], text: &str| {
            list.iter().any(|listed| glob::matches(&listed.to_lowercase(), text))
        };
        let may_be_private = is_in(&walls.private_hosts, &name)
            || is_in(&walls.private_hosts, &format!("{name}:{}", self.port))
            // Whoever opens an address knows where it leads. Loopback is opened by port.
            || name.parse().is_ok_and(|address| !is_this_machine(address)) && walls.hosts.contains(&name);
        if is_in(&walls.denied_hosts, &name) || !may_be_private && !is_in(&walls.hosts, &name) {
            return Err(Refusal::Host(name));
        }
        let addresses: Vec<SocketAddr> =
            (name.as_str(), self.port).to_socket_addrs().into_iter().flatten().collect();
        let is_open = |address: &SocketAddr| match may_be_private {
            true => !(is_this_machine(address.ip()) && walls.own_ports.contains(&self.port)),
            false => is_public(address.ip()),
        };
        if addresses.iter().all(is_open) { Ok(addresses) } else { Err(Refusal::PrivateHost(name)) }
    }
}

fn is_this_machine(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || address.to_canonical().is_unspecified()
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => match address.octets() {
            // This network, carriers' shared addresses, protocol assignments, benchmarks, multicast and reserved.
            [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..] => false,
            _ => !(address.is_loopback() || address.is_private() || address.is_link_local()),
        },
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 addresses stand for an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_of_the_internet_are_public() {
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1 \
            :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        let public = "203.0.113.7 172.32.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107";
        for (addresses, expected) in [(private, false), (public, true)] {
            addresses
                .split(' ')
                .for_each(|text| assert_eq!(is_public(text.parse().unwrap()), expected, "{text}"));
        }
    }

    #[test]
    fn an_address_is_open_only_if_it_is_named_and_loopback_never_as_a_host() {
        let hosts = ["10.0.0.5", "127.0.0.1", "10.0.1.*"].map(String::from).to_vec();
        let walls = Walls { hosts, ..Walls::default() };
        let is_open = |host| Target { host: Host::parse(host).unwrap(), port: 80 }.addresses(&walls).is_ok();
        assert!(is_open("10.0.0.5"));
        for host in ["10.0.0.6", "10.0.1.1", "127.0.0.1", "0x7f.1", "2130706433", "[::1]"] {
            assert!(!is_open(host), "{host}");
        }
    }
}
